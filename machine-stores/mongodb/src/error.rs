//! What the driver's errors mean to an engine.

use std::fmt;

use machine_runtime::store::{StoreError, StoreErrorKind};
use mongodb::error::{Error, ErrorKind, TRANSIENT_TRANSACTION_ERROR, WriteFailure};

/// Why an attempt gave no answer.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// Nothing was applied, and another attempt may work at once: most often, another transaction was in the way.
    Transient(StoreError),
    /// Nothing was applied.
    Certain(StoreError),
    /// It may have been applied, or may yet be.
    Uncertain(StoreError),
}

impl Failure {
    /// A failure that the server reported under this code.
    pub(crate) fn of_code(code: i32, message: impl fmt::Display) -> Self {
        match code {
            // WriteConflict, DuplicateKey, and Interrupted: a rival took this session for abandoned, and killed it
            112 | 11000 | 11601 => Self::Transient(error(StoreErrorKind::Unavailable, message)),
            // Unauthorized, AuthenticationFailed, IllegalOperation, InvalidNamespace, AtlasError
            13 | 18 | 20 | 73 | 8000 => Self::Certain(error(StoreErrorKind::Configuration, message)),
            // DocumentValidationFailure, TransactionTooLarge, TransactionTooLargeForCache, and documents too large
            121 | 257 | 388 | 10334 | 17419 | 17420 => Self::Certain(error(StoreErrorKind::Rejected, message)),
            _ => Self::Certain(error(StoreErrorKind::Unavailable, message)),
        }
    }
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        let failure = match &*cause.kind {
            // The driver has already waited for a server as long as it may.
            ErrorKind::ServerSelection { message, .. } => {
                return Self::Certain(error(StoreErrorKind::Unavailable, message));
            }
            ErrorKind::Authentication { message, .. } => {
                Self::Certain(error(StoreErrorKind::Configuration, format!("the user or password is wrong: {message}")))
            }
            kind @ (ErrorKind::InvalidTlsConfig { .. }
            | ErrorKind::IncompatibleServer { .. }
            | ErrorKind::InvalidArgument { .. }) => Self::Certain(error(StoreErrorKind::Configuration, kind)),
            ErrorKind::Command(command) => Self::of_code(command.code, &command.message),
            ErrorKind::Write(WriteFailure::WriteError(write)) => Self::of_code(write.code, &write.message),
            kind => Self::Certain(error(StoreErrorKind::Unavailable, kind)),
        };
        if cause.contains_label(TRANSIENT_TRANSACTION_ERROR) { Self::Transient(failure.into()) } else { failure }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        let (Failure::Transient(error) | Failure::Certain(error) | Failure::Uncertain(error)) = failure;
        error
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Certain(error)
    }
}

pub(crate) fn error(kind: StoreErrorKind, message: impl fmt::Display) -> StoreError {
    StoreError::new(kind, format!("MongoDB: {message}"))
}
