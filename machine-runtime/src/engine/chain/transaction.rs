//! An action that works in the store's transaction, which its step's write then joins.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Attempted};
use super::{Chain, Driver, LastCommit};
use crate::api::action::FailureKind;
use crate::api::transaction::{ASKED_TWICE, HeldTurn, Overrun, TransactionSlot, Turn, Usage};
use crate::engine::gateway::CommitError;
use crate::step::{Draft, Failure, Invocation, Lease};
use crate::store::transaction::{Handback, OpenTransaction};
use crate::store::{StoreError, StoreErrorKind};

/// So many conflicts of one call spend no retry.
const FREE_CONFLICTS: u32 = 10;
/// More are free if it is the step's own write that loses, as those of siblings do that all tell one parent.
const FREE_ROLLBACKS: u32 = 50;
const FIRST_CONFLICT_PAUSE: Duration = Duration::from_millis(2);

/// For the test kit, whose records are not in the action's database: makes a transaction commit its step's write there.
pub(crate) type Bridge = Arc<dyn Fn(Box<dyn OpenTransaction>) -> Box<dyn OpenTransaction> + Send + Sync>;

/// A transaction that its action has handed back.
pub(super) struct Open {
    transaction: Box<dyn OpenTransaction>,
    turn: HeldTurn,
}

impl Driver {
    /// A transaction is left open only if the attempt succeeded.
    pub(super) async fn act_in_transaction(
        &self,
        mut attempt: Attempt,
        turn: Arc<Turn>,
        given_up: impl Future<Output = ()>,
    ) -> Attempted {
        let (settings, bridge) = (&self.settings, self.bridge.as_ref());
        // The lease is not renewed meanwhile, and has about three quarters of its time left.
        let time_limit = settings.lease / 2;
        let slot = TransactionSlot::new(bridge.is_none().then(|| attempt.instance.clone()), turn, time_limit);
        attempt.facts.transaction = Some(slot.clone());
        let ended = tokio::select! {
            biased;
            result = self.act(attempt, given_up) => Ok(result),
            overrun = slot.overrun(settings.store_timeout) => Err(overrun),
        };
        let Usage { requests, ticket } = slot.take_usage();
        let (mut open, mut trouble) = (None, None);
        if let Some((stub, turn)) = ticket {
            match stub.redeem() {
                Handback::Open(transaction) => {
                    let transaction = match bridge {
                        Some(bridge) => bridge(transaction),
                        None => transaction,
                    };
                    open = Some(Open { transaction, turn });
                }
                handback => trouble = judge(handback),
            }
        }
        let attempted = match (trouble, ended) {
            (Some(trouble), _) => trouble,
            _ if requests > 1 => Attempted::Failed(ASKED_TWICE.into()),
            (None, Ok(Ok(output))) => return Attempted::Succeeded(Box::new(output), open),
            (None, Ok(Err(error))) => {
                let is_conflict = open.as_ref().is_some_and(|open| open.transaction.is_conflict(&*error.cause));
                match error.kind {
                    FailureKind::Ordinary if is_conflict => Attempted::Conflicted(error.message()),
                    _ => Attempted::Failed(error),
                }
            }
            (None, Err(Overrun::Beginning)) => {
                Attempted::Conflicted(format!("its transaction could not begin within {:?}", settings.store_timeout))
            }
            (None, Err(Overrun::Transaction)) => {
                Attempted::Failed(format!("its transaction was open for {time_limit:?}, half of the `lease`").into())
            }
        };
        self.roll_back(open).await;
        attempted
    }

    /// One that does not answer has been dropped, which rolls it back too.
    pub(super) async fn roll_back(&self, open: Option<Open>) {
        if let Some(Open { transaction, turn: _turn }) = open {
            let rollback = async {
                transaction.rollback().await;
                Ok(())
            };
            drop(self.gateway.bounded(rollback).await);
        }
    }
}

impl Chain<'_, '_> {
    pub(super) fn repeat_after_conflict(&mut self, call: &Invocation, reason: String) -> Result<(), String> {
        self.repeat(call, reason, FREE_CONFLICTS)
    }

    pub(super) fn repeat_after_rollback(&mut self, call: &Invocation, reason: String) -> Result<(), String> {
        self.repeat(call, reason, FREE_ROLLBACKS)
    }

    fn repeat(&mut self, call: &Invocation, reason: String, free: u32) -> Result<(), String> {
        if self.conflicts >= free {
            return self.fail(Failure::in_doubt(&call.action, reason));
        }
        tracing::debug!(id = &*self.draft.instance.id, action = call.action, reason, "repeating a transaction");
        // A longer pause would be left to the scheduler, which begins the count again.
        let longest = FIRST_CONFLICT_PAUSE * 2_u32.pow(self.conflicts.min(FREE_CONFLICTS - 1));
        self.conflicts += 1;
        self.draft.pause_for(longest.mul_f64(self.driver.random.fraction()), false);
        self.runner().restore_context()
    }

    /// Commits the draft in the action's transaction. If that is rolled back, the draft is `before` again.
    pub(super) async fn commit_in_transaction(
        &mut self,
        (Open { transaction, mut turn }, before): (Open, Draft),
        lease: Option<Lease>,
    ) -> Result<LastCommit, CommitError> {
        let gateway = &self.driver.gateway;
        let (write, token, sequel) = self.write(lease);
        let error = match gateway.commit_in(transaction, &write).await {
            Ok(committed) => {
                turn.committed(write.stamp);
                return Ok(self.committed(&committed, sequel));
            }
            Err(error) => error,
        };
        turn.leave_transaction();
        let after = std::mem::replace(&mut self.draft, before);
        let CommitError::Unknown(lost) = error else { return Err(error) };
        // Sent again, the write would land without the action's rows. An empty commit at its revision shuts it out.
        match self.commit_in_turn(self.own_lease(true), self.owed(), Some(&mut turn)).await {
            Ok(_) => Err(CommitError::Failed(StoreError::new(StoreErrorKind::Unavailable, lost))),
            Err(CommitError::Stale) => {
                let committed = gateway.find_in_journal(&write, token).await?;
                self.draft = after;
                turn.committed(write.stamp);
                Ok(self.committed(&committed, sequel))
            }
            Err(_) => Err(CommitError::Unknown(lost)),
        }
    }
}

/// How the attempt has ended if it did not hand a transaction back, whatever the action made of that.
fn judge(handback: Handback) -> Option<Attempted> {
    match handback {
        Handback::Open(_) | Handback::Unused => None,
        Handback::Stale => Some(Attempted::Stale),
        Handback::Kept => {
            Some(Attempted::Failed("its transaction's guard outlived it; drop that before the action returns".into()))
        }
        Handback::Failed(error) => {
            let reason = format!("its transaction could not begin: {error}");
            let may_pass = error.kind() == StoreErrorKind::Unavailable;
            Some(if may_pass { Attempted::Conflicted(reason) } else { Attempted::Failed(reason.into()) })
        }
    }
}
