//! Making one attempt at an action, and putting its ending in the draft.

use std::collections::BTreeMap;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span};

use super::transaction::Open;
use super::{Chain, Completed, Driver, LastCommit, TAKEN_OVER, store_failed};
use crate::ActionError;
use crate::api::action::{FailureKind, StepFacts, StepKey};
use crate::api::input;
use crate::api::transaction::Turn;
use crate::engine::limits::{Admission, is_limited};
use crate::engine::program::ActionOutput;
use crate::engine::tasks::CALLERS;
use crate::format::event::IncomingEvent;
use crate::format::journal::Cause;
use crate::step::{Completion, Failure, Invocation, Mishap, Spawned, Value};
use crate::store::{InstanceKey, Letter, Timestamp};
use crate::sync::panic_message;

/// What each pause that spends no retry takes from a caller's patience, at the least.
const PATIENCE_A_PAUSE: Duration = Duration::from_millis(100);

/// All that an attempt needs of its instance.
pub(super) struct Attempt {
    pub instance: InstanceKey,
    pub call: Invocation,
    pub ctx: Value,
    pub facts: StepFacts,
    span: Span,
    timeout: Option<Duration>,
    /// Only a transactional action has it.
    turn: Option<Arc<Turn>>,
}

/// What came of an attempt.
pub(super) enum Attempted {
    Succeeded(Box<ActionOutput>, Option<Open>),
    Failed(ActionError),
    /// Its transaction lost to another, or could not begin, for this reason.
    Conflicted(String),
    /// The record has changed since this task's last commit.
    Stale,
}

/// What that means for the instance.
#[derive(Clone)]
pub(super) enum Ending {
    Completed(Box<Completion>),
    Failed(Failure),
    /// It has broken a rule of the table, which is no failure of its row.
    Faulted(Cause),
    RetryAfter(Duration),
    Conflicted(String),
    /// It succeeded, but the step's write did not, and its transaction has gone with that.
    RolledBack(String),
    /// It has not begun, and looks for its turn under its limits again after the pause.
    NoTurn {
        pause: Duration,
        start: Option<Timestamp>,
    },
    /// It has done nothing, and may be made again at once.
    Withdrawn,
}

impl Driver {
    /// The action is dropped once `given_up` returns.
    pub(super) async fn make_attempt(&self, mut attempt: Attempt, given_up: impl Future<Output = ()>) -> Attempted {
        match attempt.turn.take() {
            Some(turn) => Box::pin(self.act_in_transaction(attempt, turn, given_up)).await,
            None => {
                let result = self.act(attempt, given_up).await;
                result.map_or_else(Attempted::Failed, |output| Attempted::Succeeded(Box::new(output), None))
            }
        }
    }

    pub(super) async fn act(
        &self,
        attempt: Attempt,
        given_up: impl Future<Output = ()>,
    ) -> Result<ActionOutput, ActionError> {
        let Attempt { instance, call, ctx, facts, span, timeout: limit, .. } = attempt;
        let mut callers = CALLERS.try_with(Clone::clone).unwrap_or_default();
        callers.push(instance);
        let action = AssertUnwindSafe(self.program.act(&call, ctx, facts)).catch_unwind();
        let action = CALLERS.scope(callers, action).instrument(span);
        let action = async {
            match limit {
                Some(limit) => timeout(limit, action).await.unwrap_or_else(|_| Ok(Err(ActionError::timed_out()))),
                None => action.await,
            }
        };
        tokio::select! {
            biased;
            result = action => result.unwrap_or_else(|panic| Err(ActionError::from(panic_message(&*panic)))),
            () = given_up => Err("it was interrupted, and did not end within the grace period".into()),
        }
    }
}

impl Chain<'_, '_> {
    /// Makes the attempt, notes if it has `completed`, and returns the next. `Err` is why the chain cannot go on.
    pub(super) async fn attempt(
        &mut self,
        call: Invocation,
        pause: Option<Duration>,
        last: LastCommit,
        completed: &mut Option<Completed>,
    ) -> Result<Option<Invocation>, String> {
        if let Some(pause) = pause {
            self.driver.time.sleep(pause).await;
        }
        // This comes before the turn under a rate, since a slow answer would make the attempt late for that.
        let fresh_until = self.confirm_lease(last.fresh_until.filter(|_| pause.is_none())).await?;
        if let Some(action) = self.plan.action(&call.action).filter(|action| is_limited(action)) {
            match Box::pin(self.driver.limits.admit(action, self.draft.wait_of(call.key), self.draft.now)).await {
                Admission::Now(slot) => self.slot = slot,
                Admission::Later { pause, start } => {
                    return self.apply(&call, Ending::NoTurn { pause, start }).map(|()| self.advance());
                }
            }
            self.confirm_lease(Some(fresh_until)).await?;
        }
        // The action may leave the context half changed, so it takes this copy, and a failure decodes another.
        let ctx = std::mem::replace(&mut self.ctx, Box::new(()));
        let attempt = self.prepare(call.clone(), ctx, last);
        let attempted = self.driver.make_attempt(attempt, pending()).await;
        let (ending, ctx, open) = self.ending(&call, attempted).await?;
        let Ending::Completed(completion) = ending else { return self.apply(&call, ending).map(|()| self.advance()) };
        let transaction = open.map(|open| Box::new((open, self.draft.clone())));
        self.draft.end_wait(call.key);
        match ctx.filter(|_| call.keeps_context) {
            Some(ctx) => self.ctx = ctx,
            None => self.runner().restore_context()?,
        }
        let next = self.runner().complete_and_advance(&call, *completion);
        *completed = Some(Completed { call, is_in_transaction: transaction.is_some(), transaction });
        Ok(next.and_then(|next| self.pass_inline(next)))
    }

    /// Renews the lease unless it is still fresh, and says until when it now is.
    async fn confirm_lease(&mut self, fresh_until: Option<Instant>) -> Result<Instant, String> {
        let now = Instant::now();
        match fresh_until {
            Some(until) if now < until => Ok(until),
            _ if self.lock.confirm().await.map_err(|error| store_failed(&error))? => {
                Ok(now + self.driver.settings.lease / 2)
            }
            _ => Err(TAKEN_OVER.into()),
        }
    }

    pub(super) fn prepare(&mut self, call: Invocation, ctx: Value, last: LastCommit) -> Attempt {
        let declared = self.plan.action(&call.action);
        let facts = StepFacts {
            id: self.draft.instance.id.clone(),
            key: self.step_key(call.key),
            undoes: call.undoes.map(|key| self.step_key(key)),
            attempt: call.attempt,
            now: self.driver.time.now(self.draft.now, last.answered),
            max_bytes: self.driver.settings.max_bytes,
            source: call.source.clone(),
            target: call.target.clone(),
            actor: self.draft.actor().map(Into::into),
            may_spawn: Some(declared.map_or(&[], |action| action.spawns)),
            transaction: None,
            cancellation: None,
        };
        Attempt {
            instance: self.draft.instance.clone(),
            span: self.observer.action_span(&self.draft, &call),
            timeout: declared.and_then(|action| action.timeout),
            turn: self.turn.clone().filter(|_| declared.is_some_and(|action| action.transactional)),
            call,
            ctx,
            facts,
        }
    }

    fn step_key(&self, serial: u64) -> StepKey {
        StepKey::new(&self.draft.instance, self.draft.stamp.incarnation, serial)
    }

    /// An attempt that has completed also leaves its context, and perhaps its transaction.
    pub(super) async fn ending(
        &self,
        call: &Invocation,
        attempted: Attempted,
    ) -> Result<(Ending, Option<Value>, Option<Open>), String> {
        let (output, open) = match attempted {
            Attempted::Succeeded(output, open) => (output, open),
            Attempted::Failed(error) => return Ok((self.ending_of_error(call, error), None, None)),
            Attempted::Conflicted(reason) => return Ok((Ending::Conflicted(reason), None, None)),
            Attempted::Stale => return Err(TAKEN_OVER.into()),
        };
        let ActionOutput { context, ctx, outbox, reply, spawns } = *output;
        let spawned = if spawns.is_empty() { Ok(Vec::new()) } else { Box::pin(self.spawned(spawns)).await? };
        let checked = match spawned {
            Ok(spawned) if !outbox.is_empty() => {
                Box::pin(self.undeliverable(&outbox, &spawned)).await?.map_or(Ok(spawned), Err)
            }
            settled => settled,
        };
        let spawned = match checked {
            Ok(spawned) => spawned,
            Err(problem) => {
                self.driver.roll_back(open).await;
                return Ok((Ending::Failed(Failure::in_doubt(&call.action, problem)), None, None));
            }
        };
        let letter = |(index, (instance, mut incoming)): (usize, (_, IncomingEvent))| {
            incoming.trace = self.draft.trace().cloned();
            incoming.letter(instance, format!("~{}.{index}", self.step_key(call.key))).0
        };
        let letters = outbox.into_iter().enumerate().map(letter).collect();
        Ok((Ending::Completed(Box::new(Completion { context, letters, reply, spawned })), Some(ctx), open))
    }

    fn ending_of_error(&self, call: &Invocation, error: ActionError) -> Ending {
        let mishap = match error.kind {
            FailureKind::Ordinary => Mishap::InDoubt,
            FailureKind::Permanent => Mishap::Permanent,
            FailureKind::TimedOut => Mishap::TimedOut,
            FailureKind::RetryAfter(pause) => return Ending::RetryAfter(pause),
            FailureKind::Fault => {
                return Ending::Faulted(Cause::fault(format!("`{}`: {}", call.action, error.message())));
            }
        };
        let (mut message, mut typed) = (error.message(), error.typed);
        let max_bytes = self.driver.settings.max_bytes;
        if let Some(Err(too_large)) = typed.as_ref().map(|typed| input::size("error's value", &typed.value, max_bytes))
        {
            (message, typed) = (format!("({too_large}) {message}"), None);
        }
        let cause = match mishap {
            Mishap::TimedOut => Cause::ActionTimedOut { action: call.action.clone() },
            _ => Cause::action_failed(&call.action, message),
        };
        Ending::Failed(Failure { cause, mishap, typed, is_final: false })
    }

    /// Puts the ending in the draft.
    pub(super) fn apply(&mut self, call: &Invocation, ending: Ending) -> Result<(), String> {
        if !matches!(ending, Ending::NoTurn { .. }) {
            self.draft.end_wait(call.key);
        }
        match ending {
            Ending::Completed(mut completion) => {
                if let Err(failure) = self.merge(call, &mut completion) {
                    return self.fail(failure);
                }
                self.runner().complete(call, *completion);
            }
            Ending::Failed(failure) => return self.fail(failure),
            Ending::Conflicted(reason) => return self.repeat_after_conflict(call, reason),
            Ending::RolledBack(reason) => return self.repeat_after_rollback(call, reason),
            Ending::Faulted(cause) => self.runner().fault(cause),
            Ending::RetryAfter(pause) => {
                let is_stored = pause >= self.patience;
                self.patience = self.patience.saturating_sub(pause.max(PATIENCE_A_PAUSE));
                self.runner().put_off(pause, is_stored);
            }
            Ending::NoTurn { pause, start } => self.draft.wait_for_turn(call.key, start, pause),
            Ending::Withdrawn => {}
        }
        self.runner().restore_context()
    }

    /// Gives the context of a region's action what the other regions have written meanwhile.
    pub(super) fn merge(&self, call: &Invocation, completion: &mut Completion) -> Result<(), Failure> {
        if let Some(region) = call.region.filter(|_| call.keeps_context) {
            let (program, max_bytes) = (&self.driver.program, self.driver.settings.max_bytes);
            let merged = program.merge(region, &completion.context.json, &self.draft.context, max_bytes);
            completion.context = merged.map_err(|reason| Failure::in_doubt(&call.action, reason))?;
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, failure: Failure) -> Result<(), String> {
        self.runner().restore_context()?;
        let jitter = self.driver.random.fraction();
        self.runner().fail(failure, jitter);
        Ok(())
    }

    /// Why the action's mail cannot be sent, if it cannot.
    async fn undeliverable(
        &self,
        outbox: &[(InstanceKey, IncomingEvent)],
        spawned: &[Spawned],
    ) -> Result<Option<String>, String> {
        let (gateway, capacity) = (&self.driver.gateway, self.driver.settings.inbox_capacity);
        let mut addressed = BTreeMap::<_, Vec<_>>::new();
        for (instance, incoming) in outbox {
            addressed.entry(instance).or_default().push(incoming);
        }
        for child in spawned.iter().flat_map(|spawned| &spawned.writes) {
            addressed.remove(&child.instance);
        }
        let loads = addressed.keys().map(|&instance| gateway.persist(move || gateway.load(instance, None)));
        let inboxes = try_join_all(loads).await.map_err(|error| store_failed(&error))?;
        Ok(addressed.into_iter().zip(inboxes).find_map(|((InstanceKey { machine, id }, events), loaded)| {
            let all_fit = |state: &str| {
                events.iter().zip(0..).all(|(incoming, ahead)| {
                    let letter = Letter { deferred_in: incoming.deferred_in.clone(), ..Letter::default() };
                    letter.fits(capacity, state, loaded.inbox_len.saturating_add(ahead), loaded.deferred_len)
                })
            };
            let problem = match &loaded.record {
                None => "there is no such instance",
                Some(record) if !all_fit(&record.listing.state) => "its inbox is full",
                Some(_) => return None,
            };
            Some(format!("it cannot send mail to `{machine}` {id:?}: {problem}"))
        }))
    }
}
