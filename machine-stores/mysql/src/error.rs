//! What MySQL's errors mean for the engine.

use machine_runtime::store::StoreErrorKind::{Configuration, Incompatible, Rejected, Unavailable};
use machine_sql::server::Fate;
use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;

pub(crate) fn fate(error: &dyn DatabaseError) -> Fate {
    let Some(error) = error.try_downcast_ref::<MySqlDatabaseError>() else { return Fate::Unknown };
    match (error.number(), error.code().and_then(|state| state.get(..2))) {
        // A deadlock, a cluster's conflict at commit, or a key or name that a rival took after it was seen to be free.
        (1213 | 3101 | 1062 | 1050, _) => Fate::Raced,
        (1205, _) => Fate::Blocked,
        // A refused login, a missing right or database, a binary log that forbids it, or a trigger whose user is gone.
        (1044 | 1045 | 1046 | 1049 | 1130 | 1142 | 1143 | 1227 | 1419 | 1449 | 1665 | 1698 | 3159, _) => {
            Fate::Failed(Configuration)
        }
        // A missing table or column.
        (1054 | 1146 | 1176, _) => Fate::Failed(Incompatible),
        // A packet or a transaction that is too large, a check, bad data, a constraint, or a signal from a user's trigger.
        (1153 | 1197 | 3819, _) | (_, Some("22" | "23" | "45")) => Fate::Failed(Rejected),
        // A full table, or a server that only reads.
        (1114 | 1290 | 1792, _) => Fate::Failed(Unavailable),
        _ => Fate::Unknown,
    }
}
