//! Commits a batch as one transaction, and takes it apart when one of its writes spoils that.

use std::fmt::Display;
use std::slice;
use std::time::{Duration, Instant};

use machine_runtime::store::{StoreError, StoreErrorKind, Verdict, Write};

use crate::Driver;

/// A server takes a statement of twice this size with its default settings, so bytes may travel as hex.
const MAX_TRANSACTION_BYTES: usize = 4 << 20;

/// The database picks a victim of each deadlock, so the same write rarely loses twice.
const RACE_ATTEMPTS: usize = 8;

/// How long to wait for a row that another transaction holds, when no other instance's write waits too.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// Why a transaction gave no answer.
#[derive(Clone, Debug)]
pub enum Failure {
    /// It changed nothing.
    Failed(StoreError),
    /// It was rolled back after a deadlock or a lost race, and can be run again at once.
    Raced(StoreError),
    /// It changed nothing, since another transaction held one of its rows for too long.
    Blocked(StoreError),
    /// It may have been committed.
    Unknown(StoreError),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        let (Failure::Failed(error) | Failure::Raced(error) | Failure::Blocked(error) | Failure::Unknown(error)) =
            failure;
        error
    }
}

/// As `Store::commit`.
pub async fn commit(driver: &impl Driver, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
    let patience = if writes.len() == 1 { PATIENCE } else { Duration::ZERO };
    let mut verdicts = Vec::with_capacity(writes.len());
    // The writes before this index were in a transaction that failed, and now go one at a time.
    let mut suspects = 0;
    while let rest @ [next, ..] = &writes[verdicts.len()..] {
        let part = if verdicts.len() < suspects { slice::from_ref(next) } else { fitting(rest, size) };
        let failure = match persist(patience, || driver.apply(part)).await {
            Ok(answers) => {
                verdicts.extend(answers);
                continue;
            }
            Err(failure) => failure,
        };
        match failure {
            Failure::Failed(error) if error.kind() != StoreErrorKind::Rejected && verdicts.is_empty() => {
                return Err(error);
            }
            // Earlier writes may be applied, which `Err` would deny. These verdicts have the engine send the rest again.
            Failure::Failed(error) if error.kind() != StoreErrorKind::Rejected => {
                verdicts.resize(writes.len(), Verdict::Unknown(error));
            }
            Failure::Unknown(error) => verdicts.resize(writes.len(), Verdict::Unknown(error)),
            _ if part.len() > 1 => suspects = verdicts.len() + part.len(),
            Failure::Failed(error) => verdicts.push(Verdict::Rejected(error)),
            Failure::Raced(error) | Failure::Blocked(error) if writes.len() == 1 => return Err(error),
            Failure::Raced(error) | Failure::Blocked(error) => verdicts.push(Verdict::Unknown(error)),
        }
    }
    Ok(verdicts)
}

/// The answer of an action's transaction, from its write and then its `COMMIT` or `ROLLBACK`.
pub fn conclude(written: Result<Verdict, Failure>, ended: Result<(), Failure>) -> Result<Verdict, StoreError> {
    let error = match (written, ended) {
        (Ok(Verdict::Applied(_)), Err(Failure::Unknown(error))) => return Ok(Verdict::Unknown(error)),
        (Ok(Verdict::Applied(_)), Err(failure)) | (Err(failure), _) => StoreError::from(failure),
        (Ok(verdict), _) => return Ok(verdict),
    };
    if error.kind() == StoreErrorKind::Rejected { Ok(Verdict::Rejected(error)) } else { Err(error) }
}

/// The failure of an action's transaction that ended before its write. Its rows may have landed, so it is no conflict.
pub fn ended_early(cause: impl Display) -> Failure {
    let message = format!("the action's transaction ended early, by an error or by the action's own SQL: {cause}");
    Failure::Failed(StoreError::new(StoreErrorKind::Configuration, message))
}

/// Runs a transaction again when it loses a race, and when it is blocked for as long as `patience` lasts.
pub(crate) async fn persist<T, F: Future<Output = Result<T, Failure>>>(
    patience: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let (start, mut races) = (Instant::now(), 1);
    loop {
        match attempt().await {
            Err(Failure::Raced(_)) if races < RACE_ATTEMPTS => races += 1,
            Err(Failure::Blocked(_)) if start.elapsed() < patience => {}
            result => return result,
        }
    }
}

/// As many of the first items as fit one transaction, and at least one.
pub(crate) fn fitting<T>(items: &[T], size: impl Fn(&T) -> usize) -> &[T] {
    let mut total = 0;
    let fit = items.iter().take_while(|item| {
        total += size(item);
        total <= MAX_TRANSACTION_BYTES
    });
    &items[..fit.count().max(1)]
}

fn size(write: &Write) -> usize {
    let record = write.context.as_ref().map_or(0, Vec::len) + write.body.len() + write.page.len();
    let receipts: usize = write.receipts.iter().map(|receipt| receipt.body.len()).sum();
    let letters: usize = write.letters.iter().map(|letter| letter.body.len() + letter.receipt.len()).sum();
    let changes: usize = write.changes.iter().map(|change| change.body.len()).sum();
    record + receipts + letters + changes + write.spawns.iter().map(size).sum::<usize>()
}
