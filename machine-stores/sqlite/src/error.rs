//! What SQLite's errors mean for the engine.

use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_sql::Failure;
use rusqlite::ErrorCode as Code;

pub(crate) fn store_error(error: rusqlite::Error) -> StoreError {
    let kind = match error.sqlite_error_code() {
        Some(Code::TooBig | Code::ConstraintViolation) => StoreErrorKind::Rejected,
        Some(Code::CannotOpen | Code::PermissionDenied | Code::ReadOnly) => StoreErrorKind::Configuration,
        // `Unknown` is SQLite's generic error, which our statements get only from tables that were altered.
        Some(Code::NotADatabase | Code::DatabaseCorrupt | Code::Unknown) | None => StoreErrorKind::Incompatible,
        Some(_) => StoreErrorKind::Unavailable,
    };
    StoreError::new(kind, error)
}

/// After an I/O error, such as a failed sync, the commit may be in the log for recovery to find.
pub(crate) fn commit_failure(error: rusqlite::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(Code::DiskFull | Code::DatabaseBusy | Code::ConstraintViolation) => Failure::Failed(store_error(error)),
        _ => Failure::Unknown(store_error(error)),
    }
}

pub(crate) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(Code::DatabaseBusy)
}

pub(crate) fn unavailable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, cause)
}
