//! Why a request was not answered.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use machine_runtime::Error;

use crate::secret;

pub(super) type Answer<T = axum::Json<serde_json::Value>> = Result<T, Refusal>;

/// A status, and plain text for the page to show.
pub(super) struct Refusal(pub StatusCode, pub String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotFound { .. } => StatusCode::NOT_FOUND,
            Error::InvalidName { .. } | Error::InvalidIndexValue { .. } | Error::TooLarge { .. } => {
                StatusCode::BAD_REQUEST
            }
            Error::Store { .. } | Error::OutcomeUnknown { .. } => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self(status, secret::hide(&error.to_string()))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
