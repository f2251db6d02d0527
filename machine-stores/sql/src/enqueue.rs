//! Enqueues a batch of letters as one transaction, and takes it apart when one of them spoils that.

use std::time::Duration;

use machine_runtime::store::{Enqueued, Letter, StoreError, StoreErrorKind};

use crate::commit::{PATIENCE, fitting, persist};
use crate::{Driver, Failure};

/// As `Store::enqueue`.
pub async fn one(driver: &impl Driver, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
    all(driver, &[(letter.clone(), capacity)]).await.remove(0)
}

/// As `Store::enqueue_all`.
pub async fn all(driver: &impl Driver, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
    let patience = if letters.len() == 1 { PATIENCE } else { Duration::ZERO };
    let mut answers = Vec::with_capacity(letters.len());
    // The letters before this index were in a transaction that failed, and now go one at a time.
    let mut suspects = 0;
    while let rest @ [(next, _), ..] = &letters[answers.len()..] {
        let size = |(letter, _): &(Letter, u32)| letter.body.len() + letter.receipt.len();
        let part = if answers.len() < suspects { &rest[..1] } else { fitting(rest, size) };
        match persist(patience, || driver.enqueue(part)).await {
            Ok(enqueued) => answers.extend(enqueued.into_iter().map(Ok)),
            Err(Failure::Failed(error)) if error.kind() != StoreErrorKind::Rejected => {
                answers.resize(letters.len(), Err(error));
            }
            Err(Failure::Unknown(error)) => answers.resize(letters.len(), Err(error)),
            Err(_) if part.len() > 1 => suspects = answers.len() + part.len(),
            Err(Failure::Failed(error)) => answers.push(Err(error)),
            // The instance's later letters would wait as long, and must not overtake this one.
            Err(Failure::Raced(error) | Failure::Blocked(error)) => {
                let held_up = rest.iter().take_while(|(letter, _)| letter.instance == next.instance);
                answers.extend(held_up.map(|_| Err(error.clone())));
            }
        }
    }
    answers
}
