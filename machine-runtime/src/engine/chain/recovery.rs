//! Going on after a write that was not applied.

use super::{Chain, Completed, End, TAKEN_OVER, store_failed};
use crate::engine::gateway::{CommitError, Urgency};
use crate::step::{Draft, Failure, Invocation};
use crate::store::{StoreErrorKind, Taken};

/// Why the store will never take a write.
pub(super) struct Refusal {
    pub reason: String,
    is_final: bool,
}

impl Refusal {
    pub fn of(error: &CommitError) -> Option<Self> {
        let (reason, is_final) = match error {
            CommitError::Rejected(error) => (error.to_string(), false),
            CommitError::Taken(taken) => (taken.to_string(), matches!(taken, Taken::Id(_))),
            _ => return None,
        };
        Some(Self { reason: format!("the store will not take its result: {reason}"), is_final })
    }

    /// The action has run to its end, so its undo is owed.
    pub fn into_failure(self, call: &Invocation) -> Failure {
        Failure { is_final: self.is_final, ..Failure::in_doubt(&call.action, self.reason) }
    }
}

impl Chain<'_, '_> {
    /// Makes another draft to commit, if there is any use in that, and returns the attempt that follows it.
    pub(super) async fn recover(
        &mut self,
        error: CommitError,
        completed: &mut Option<Completed>,
        urgency: Urgency,
    ) -> Result<Option<Invocation>, End> {
        let (refusal, before_inline) = (Refusal::of(&error), self.before_inline.take());
        self.commits_inline |= refusal.is_some() && before_inline.is_some();
        let recovered = match (refusal, before_inline, completed.take(), error) {
            (_, _, _, CommitError::Stale) if urgency != Urgency::Optional => Err(TAKEN_OVER.into()),
            (refusal, before_inline, Some(Completed { call, is_in_transaction: true, .. }), error) => {
                self.after_rollback(&call, refusal, before_inline.is_some(), error).map(|()| self.advance())
            }
            (Some(_), Some(before_inline), still_completed, _) => {
                let call;
                ((self.draft, call), *completed) = (*before_inline, still_completed);
                self.runner().restore_context().map(|()| Some(call))
            }
            (.., error) if urgency == Urgency::Optional => return Err(End::NotStarted(error)),
            (Some(refusal), None, Some(Completed { call, .. }), _) => self.blame(&call, refusal).await,
            (.., error) => Err(format!("the store failed: {error}")),
        };
        recovered.map_err(|reason| self.interrupted(reason))
    }

    /// The action's rows went with the write, so its attempt is made again or has failed.
    fn after_rollback(
        &mut self,
        call: &Invocation,
        refusal: Option<Refusal>,
        ran_inline: bool,
        error: CommitError,
    ) -> Result<(), String> {
        match (refusal, error) {
            (Some(_), _) if ran_inline => self.runner().restore_context(),
            (Some(refusal), _) => self.fail(refusal.into_failure(call)),
            (None, CommitError::Failed(error)) => {
                let reason = format!("its transaction failed: {error}");
                match error.kind() {
                    StoreErrorKind::Unavailable => self.repeat_after_rollback(call, reason),
                    _ => self.fail(Failure::in_doubt(&call.action, reason)),
                }
            }
            (None, error) => Err(format!("the store failed: {error}")),
        }
    }

    /// The store will not take the action's result, so go back to the last commit and fail the action.
    async fn blame(&mut self, call: &Invocation, refusal: Refusal) -> Result<Option<Invocation>, String> {
        let (gateway, instance) = (&self.driver.gateway, self.lock.instance);
        let loaded = gateway.persist(|| gateway.load(instance, None)).await.map_err(|error| store_failed(&error))?;
        let record = loaded.record.filter(|record| record.stamp == self.draft.stamp).ok_or(TAKEN_OVER)?;
        self.draft = Draft::open(instance.clone(), &record, loaded.now)?;
        if call.is_inline {
            self.runner().restore_context()?;
            return Ok(self.runner().fault_inline(call, &refusal.reason));
        }
        self.fail(refusal.into_failure(call)).map(|()| self.advance())
    }
}
