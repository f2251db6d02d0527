//! Making one attempt at an action, and putting its result in the draft.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::transaction::Open;
use super::{Chain, Completed, LastCommit, TAKEN_OVER, store_failed};
use crate::ActionError;
use crate::api::action::{FailureKind, StepFacts, StepKey};
use crate::api::input;
use crate::engine::limits::{Admission, is_limited};
use crate::engine::program::ActionOutput;
use crate::engine::tasks::CALLERS;
use crate::format::event::IncomingEvent;
use crate::format::journal::Cause;
use crate::graph::Action;
use crate::step::{Completion, Failure, Invocation, Mishap, Spawned};
use crate::store::{InstanceKey, Letter};
use crate::sync::panic_message;

/// What each pause that spends no retry takes from a caller's patience, at the least.
const PATIENCE_A_PAUSE: Duration = Duration::from_millis(100);

/// How an attempt ended.
pub(super) enum Attempted {
    Succeeded(Box<ActionOutput>, Option<Open>),
    Failed(ActionError),
    /// Its transaction lost to another, or could not begin, for this reason.
    Conflicted(String),
    /// The record is no longer this engine's.
    Stale,
}

impl Chain<'_, '_> {
    /// `None` if it has not completed. `Err` is why the chain cannot go on.
    pub(super) async fn attempt(
        &mut self,
        call: Invocation,
        pause: Option<Duration>,
        last: LastCommit,
    ) -> Result<Option<Completed>, String> {
        if let Some(pause) = pause {
            self.driver.time.sleep(pause).await;
        }
        let declared = self.plan.action(&call.action);
        if let Some(action) = declared.filter(|action| is_limited(action))
            && !Box::pin(self.has_turn(action, call.key)).await
        {
            return Ok(None);
        }
        let is_fresh = pause.is_none() && last.fresh_until.is_some_and(|until| Instant::now() < until);
        if !is_fresh && !self.lock.confirm().await.map_err(|error| store_failed(&error))? {
            return Err(TAKEN_OVER.into());
        }
        let facts = self.facts(&call, last);
        let key = facts.key.clone();
        let attempted = if declared.is_some_and(|action| action.transactional) {
            Box::pin(self.act_in_transaction(&call, facts)).await
        } else {
            let result = self.act(&call, facts).await;
            result.map_or_else(Attempted::Failed, |output| Attempted::Succeeded(Box::new(output), None))
        };
        match attempted {
            Attempted::Succeeded(output, open) => return self.complete(call, &key, *output, open).await,
            Attempted::Failed(error) => self.fail_with(&call, error)?,
            Attempted::Conflicted(reason) => self.repeat_after_conflict(&call, reason)?,
            Attempted::Stale => return Err(TAKEN_OVER.into()),
        }
        Ok(None)
    }

    /// If the action's limits do not let the attempt begin, the draft says when to look again.
    async fn has_turn(&mut self, action: &'static Action, key: u64) -> bool {
        match self.driver.limits.admit(action, self.draft.wait_of(key), self.draft.now).await {
            Admission::Now(slot) => {
                self.slot = slot;
                self.draft.end_wait(key);
                true
            }
            Admission::Later { pause, start } => {
                self.draft.wait_for_turn(key, start, pause);
                false
            }
        }
    }

    fn facts(&self, call: &Invocation, last: LastCommit) -> StepFacts {
        let key = |serial| StepKey::new(&self.draft.instance, self.draft.stamp.incarnation, serial);
        StepFacts {
            id: self.draft.instance.id.clone(),
            key: key(call.key),
            undoes: call.undoes.map(key),
            attempt: call.attempt,
            now: self.driver.time.now(self.draft.now, last.answered),
            max_bytes: self.driver.settings.max_bytes,
            source: call.source.clone(),
            target: call.target.clone(),
            actor: self.draft.actor().map(Into::into),
            may_spawn: Some(self.plan.action(&call.action).map_or(&[], |action| action.spawns)),
            transaction: None,
        }
    }

    pub(super) async fn act(&mut self, call: &Invocation, facts: StepFacts) -> Result<ActionOutput, ActionError> {
        let mut callers = CALLERS.try_with(Clone::clone).unwrap_or_default();
        callers.push(self.draft.instance.clone());
        // The action may leave the context half changed, so it takes this copy, and a failure decodes another.
        let ctx = std::mem::replace(&mut self.ctx, Box::new(()));
        let action = AssertUnwindSafe(self.driver.program.act(call, ctx, facts)).catch_unwind();
        let action = CALLERS.scope(callers, action).instrument(self.observer.action_span(&self.draft, call));
        let result = match self.plan.action(&call.action).and_then(|action| action.timeout) {
            Some(limit) => timeout(limit, action).await.unwrap_or_else(|_| Ok(Err(ActionError::timed_out()))),
            None => action.await,
        };
        result.unwrap_or_else(|panic| Err(ActionError::from(panic_message(&*panic))))
    }

    async fn complete(
        &mut self,
        call: Invocation,
        key: &StepKey,
        ActionOutput { context, ctx, outbox, reply, spawns }: ActionOutput,
        open: Option<Open>,
    ) -> Result<Option<Completed>, String> {
        let spawned = if spawns.is_empty() { Ok(Vec::new()) } else { Box::pin(self.spawned(spawns)).await? };
        let checked = match spawned {
            Ok(spawned) => self.undeliverable(&outbox, &spawned).await?.map_or(Ok(spawned), Err),
            failed => failed,
        };
        let spawned = match checked {
            Ok(spawned) => spawned,
            Err(problem) => {
                self.roll_back(open).await;
                return self.fail(Failure::in_doubt(&call.action, problem)).map(|()| None);
            }
        };
        let transaction = open.map(|open| Box::new((open, self.draft.clone())));
        let letter = |(index, (instance, mut incoming)): (usize, (_, IncomingEvent))| {
            incoming.trace = self.draft.trace().cloned();
            incoming.letter(instance, format!("~{key}.{index}")).0
        };
        let letters = outbox.into_iter().enumerate().map(letter).collect();
        if self.runner().complete(Completion { context, letters, reply, spawned }) {
            self.ctx = ctx;
        } else {
            self.runner().restore_context()?;
        }
        Ok(Some(Completed { call, is_in_transaction: transaction.is_some(), transaction }))
    }

    fn fail_with(&mut self, call: &Invocation, error: ActionError) -> Result<(), String> {
        let mishap = match error.kind {
            FailureKind::Ordinary => Mishap::InDoubt,
            FailureKind::Permanent => Mishap::Permanent,
            FailureKind::TimedOut => Mishap::TimedOut,
            FailureKind::RetryAfter(pause) => {
                let is_stored = pause >= self.patience;
                self.patience = self.patience.saturating_sub(pause.max(PATIENCE_A_PAUSE));
                self.runner().put_off(pause, is_stored);
                return self.runner().restore_context();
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
        self.fail(Failure { cause, mishap, typed })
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
