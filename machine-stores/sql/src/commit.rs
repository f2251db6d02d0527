//! Commits a batch as one transaction, and takes it apart when one of its writes spoils that.

use std::slice;

use machine_runtime::store::{StoreError, StoreErrorKind, Verdict, Write};

use crate::Driver;

/// A server takes a statement of twice this size with its default settings, so bytes may travel as hex.
const MAX_TRANSACTION_BYTES: usize = 4 << 20;

/// The database picks a victim of each deadlock, so the same write rarely loses twice.
const DEADLOCK_ATTEMPTS: usize = 4;

/// Why a transaction gave no answer.
#[derive(Clone, Debug)]
pub enum Failure {
    /// It changed nothing.
    Failed(StoreError),
    /// It was rolled back to make way for another, and can be run again at once.
    Deadlock(StoreError),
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
        let (Failure::Failed(error) | Failure::Deadlock(error) | Failure::Blocked(error) | Failure::Unknown(error)) =
            failure;
        error
    }
}

/// How long a transaction waits for a row that another holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Briefly, since other instances' writes wait with it.
    Brief,
    /// For seconds.
    Long,
}

/// As `Store::commit`.
pub async fn commit(driver: &impl Driver, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
    let patience = if writes.len() == 1 { Patience::Long } else { Patience::Brief };
    let mut verdicts = Vec::with_capacity(writes.len());
    // The writes before this index were in a transaction that failed, and now go one at a time.
    let mut suspects = 0;
    while let rest @ [next, ..] = &writes[verdicts.len()..] {
        let part = if verdicts.len() < suspects { slice::from_ref(next) } else { fitting(rest) };
        let failure = match apply(driver, part, patience).await {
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
            Failure::Deadlock(error) | Failure::Blocked(error) if writes.len() == 1 => return Err(error),
            Failure::Deadlock(error) | Failure::Blocked(error) => verdicts.push(Verdict::Unknown(error)),
        }
    }
    Ok(verdicts)
}

async fn apply(driver: &impl Driver, writes: &[Write], patience: Patience) -> Result<Vec<Verdict>, Failure> {
    for _ in 1..DEADLOCK_ATTEMPTS {
        match driver.apply(writes, patience).await {
            Err(Failure::Deadlock(_)) => {}
            result => return result,
        }
    }
    driver.apply(writes, patience).await
}

/// As many of the first writes as fit one transaction, and at least one.
fn fitting(writes: &[Write]) -> &[Write] {
    let mut total = 0;
    let fit = writes.iter().take_while(|write| {
        total += write.context.as_ref().map_or(0, Vec::len) + write.body.len() + write.page.len();
        total += write.receipts.iter().map(|receipt| receipt.body.len()).sum::<usize>();
        total += write.letters.iter().map(|letter| letter.body.len() + letter.receipt.len()).sum::<usize>();
        total <= MAX_TRANSACTION_BYTES
    });
    &writes[..fit.count().max(1)]
}
