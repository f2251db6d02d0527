//! Keeps the sequences ahead of the rows. Logical replication copies the rows and leaves the sequences at their start.

use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_sql::{Failure, Tables};

use crate::setup::LOCK_KEY;

/// Selects each sequence that is behind and that this user may move, with the highest number in use. Every instance
/// has a page in the journal, whose key finds that number at once.
const BEHIND: &str = "FROM (VALUES
        (pg_get_serial_sequence('@instances', 'number')::regclass, (SELECT max(instance) FROM @journal)),
        (pg_get_serial_sequence('@inbox', 'place')::regclass, (SELECT max(place) FROM @inbox))) s (sequence, highest)
    WHERE CASE WHEN has_sequence_privilege(sequence, 'UPDATE') AND has_sequence_privilege(sequence, 'SELECT, USAGE')
        AND NOT pg_is_in_recovery() THEN coalesce(pg_sequence_last_value(sequence), 0) < highest END";

/// Selects a row if [`catch_up`] has anything to do.
pub(crate) fn find_behind(tables: &Tables) -> String {
    tables.expand(&format!("SELECT 1 {BEHIND}"))
}

/// The lock keeps one process from setting a sequence back after another has moved it.
pub(crate) fn catch_up(tables: &Tables) -> String {
    tables.expand(&format!("SELECT pg_advisory_xact_lock({LOCK_KEY}); SELECT setval(sequence, highest) {BEHIND}"))
}

/// Whether a commit failed because a new instance drew the number of an old one.
pub(crate) fn is_collision(tables: &Tables, error: &StoreError) -> bool {
    error.kind() == StoreErrorKind::Rejected && error.to_string().contains(&tables.expand("#journal_pkey"))
}

/// Adds the cause and the cure to such a failure.
pub(crate) fn explain(tables: &Tables, failure: Failure) -> Failure {
    match failure {
        Failure::Failed(error) if is_collision(tables, &error) => {
            let cure = tables.expand(
                "SELECT setval(pg_get_serial_sequence('@instances', 'number'), max(instance)) FROM @journal; \
                 SELECT setval(pg_get_serial_sequence('@inbox', 'place'), max(place)) FROM @inbox",
            );
            let message =
                format!("{error}; if the tables were copied without their sequences, have their owner run: {cure}");
            Failure::Failed(StoreError::new(error.kind(), message))
        }
        other => other,
    }
}
