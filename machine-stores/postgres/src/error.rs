//! What PostgreSQL's errors mean for the engine.

use machine_runtime::store::StoreErrorKind::{Configuration, Incompatible, Rejected, Unavailable};
use machine_sql::server::Fate;
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

pub(crate) fn fate(error: &dyn DatabaseError) -> Fate {
    let Some(error) = error.try_downcast_ref::<PgDatabaseError>() else { return Fate::Unknown };
    let code = error.code();
    match (code.get(..2).unwrap_or_default(), code) {
        // A refused login or an unknown database. PgBouncer has one code for all of its errors.
        ("28" | "3D", _) => Fate::Failed(Configuration),
        ("08", _) if error.message().contains("authentication failed") => Fate::Failed(Configuration),
        // An error that ends the session can follow a commit, as when it was waiting for a standby.
        _ if error.severity() != PgSeverity::Error => Fate::Unknown,
        ("08", _) | (_, "40003") => Fate::Unknown,
        ("40", _) => Fate::Raced,
        (_, "55P03") => Fate::Blocked,
        // Bad data, a constraint, a limit of size, or an exception in a user's trigger.
        ("21" | "22" | "23" | "54" | "P0", _) => Fate::Failed(Rejected),
        // An action or a user has overlooked an error that spoilt the transaction, and would do so again.
        (_, "25P02") => Fate::Failed(Configuration),
        ("3F", _) | (_, "42501") => Fate::Failed(Configuration),
        ("42", _) | (_, "XX001" | "XX002") => Fate::Failed(Incompatible),
        _ => Fate::Failed(Unavailable),
    }
}
