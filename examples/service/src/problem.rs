//! The engine's errors as HTTP responses.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header::RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use machine_runtime::Error;
use serde_json::json;

use crate::order::{OrderState, Refusal};

pub struct Problem {
    status: StatusCode,
    message: String,
    state: Option<OrderState>,
    worth_repeating: bool,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), state: None, worth_repeating: false }
    }
}

impl From<Error<OrderState>> for Problem {
    fn from(error: Error<OrderState>) -> Self {
        let told = |status| Self { state: error.state().copied(), ..Self::new(status, error.to_string()) };
        // What a database says is for the log, and not for clients.
        let logged = |status, message| {
            tracing::error!(error = error.to_string(), "a request failed");
            Self::new(status, message)
        };
        match error.typed() {
            Some(Refusal::Declined) => return told(StatusCode::PAYMENT_REQUIRED),
            Some(Refusal::OutOfStock { .. }) => return told(StatusCode::CONFLICT),
            None => {}
        }
        match error {
            Error::InvalidName { .. } | Error::InvalidIndexValue { .. } | Error::TooLarge { .. } => {
                told(StatusCode::BAD_REQUEST)
            }
            Error::NotFound { .. } => told(StatusCode::NOT_FOUND),
            Error::AlreadyExists { .. } | Error::InvalidTransition { .. } | Error::Finished { .. } => {
                told(StatusCode::CONFLICT)
            }
            Error::Conflict { .. } | Error::InProgress { .. } => {
                Self { worth_repeating: true, ..told(StatusCode::CONFLICT) }
            }
            Error::GuardRejected { .. } | Error::ActionFailed { .. } | Error::KeyReused { .. } => {
                told(StatusCode::UNPROCESSABLE_ENTITY)
            }
            Error::Parked { .. } => told(StatusCode::LOCKED),
            Error::Interrupted { .. } => logged(StatusCode::ACCEPTED, "the request will be finished in the background"),
            Error::OutcomeUnknown { .. }
            | Error::Store { .. }
            | Error::UnknownVersion { .. }
            | Error::ShutDown { .. } => Self {
                worth_repeating: true,
                ..logged(StatusCode::SERVICE_UNAVAILABLE, "repeat the request with the same Idempotency-Key")
            },
            _ => logged(StatusCode::INTERNAL_SERVER_ERROR, "the service failed"),
        }
    }
}

impl From<JsonRejection> for Problem {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let retry_after = self.worth_repeating.then_some([(RETRY_AFTER, "1")]);
        (self.status, retry_after, Json(json!({ "error": self.message, "state": self.state }))).into_response()
    }
}
