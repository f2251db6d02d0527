//! Taking a draft from one commit to the next, with the user's code.

use machine_step::{Mishap, Question};

use super::host::{Program, Stepper};
use super::translate::Payload;
use super::{Code, Draft, Plan, Policy, Spawned, Value, backoff};
use crate::format::index::CheckedContext;
use crate::format::journal::Cause;
use crate::format::json::Json;
use crate::format::receipt::TypedError;
use crate::format::record::Name;
use crate::store::Letter;

pub(crate) struct Runner<'a> {
    pub draft: &'a mut Draft,
    pub plan: &'a Plan,
    pub code: &'a dyn Code,
    pub ctx: &'a mut Value,
    pub policy: Policy,
}

/// The attempt to make once the draft is committed.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub action: String,
    pub arguments: Option<Json>,
    pub key: u64,
    pub undoes: Option<u64>,
    pub attempt: u32,
    pub source: Name,
    pub target: Name,
    pub is_inline: bool,
    /// False for the undo of an action whose own changes to the context were dropped.
    pub keeps_context: bool,
}

/// What an attempt that succeeded leaves.
pub(crate) struct Completion {
    pub context: CheckedContext,
    pub letters: Vec<Letter>,
    pub reply: Option<Json>,
    pub spawned: Vec<Spawned>,
}

/// An attempt that failed.
pub(crate) struct Failure {
    pub cause: Cause,
    pub mishap: Mishap,
    pub typed: Option<TypedError>,
}

impl Failure {
    pub fn in_doubt(action: &str, message: impl Into<String>) -> Self {
        Self { cause: Cause::action_failed(action, message), mishap: Mishap::InDoubt, typed: None }
    }
}

impl Runner<'_> {
    pub(super) fn step<R>(&mut self, change: impl FnOnce(&mut Stepper) -> R) -> R {
        let Self { plan, code, policy, .. } = *self;
        let ctx = &*self.ctx;
        self.draft.step(Some(Program { plan, code, ctx, policy }), change)
    }

    /// Goes on until an action has to run, or the instance rests or is parked. The draft is then ready to commit.
    pub fn advance(&mut self) -> Option<Invocation> {
        self.draft.body.unreadable = 0;
        self.advance_after(|_| {})
    }

    /// The same, once the stepper has been given an `answer`.
    pub(super) fn advance_after(&mut self, answer: impl FnOnce(&mut Stepper)) -> Option<Invocation> {
        let next = self.step(|stepper| {
            answer(stepper);
            next_invocation(stepper)
        });
        if next.is_none() {
            self.recall_deferred();
            self.draft.close_chain();
        }
        next
    }

    /// The attempt succeeded. Says whether the context that it produced is kept.
    pub fn complete(&mut self, Completion { context, letters, reply, spawned }: Completion) -> bool {
        self.draft.changes.letters = letters;
        if reply.is_some() {
            self.draft.chain().reply = reply;
        }
        let counts = self.adopt_children(spawned);
        let keeps_context = self.step(|stepper| {
            counts.into_iter().for_each(|(child, count)| stepper.spawned(child, count));
            stepper.complete()
        });
        if keeps_context {
            self.draft.set_context(context);
        }
        keeps_context
    }

    /// The attempt failed. `jitter` is a random number from 0 to 1.
    pub fn fail(&mut self, Failure { cause, mishap, typed }: Failure, jitter: f64) {
        let is_first = self.draft.chain().first_failure.is_none();
        self.draft.changes.pause = self.step(|stepper| {
            let tries_again = stepper.fail_attempt(cause, mishap);
            let attempt = stepper.instance.attempt().filter(|_| tries_again)?;
            let declared = stepper.graph.actions.get(attempt.action);
            let (backoff, cap) = declared.map_or((None, None), |action| (action.backoff, action.max_backoff));
            Some(backoff::pause(backoff, cap, attempt.failures, jitter))
        });
        if is_first && let Some(failure) = &mut self.draft.chain().first_failure {
            failure.typed = typed;
        }
    }
}

fn next_invocation(stepper: &mut Stepper) -> Option<Invocation> {
    fire_callers_event(stepper);
    loop {
        match stepper.advance() {
            Question::Guard(row) => {
                let payload = stepper.instance.firing().and_then(|firing| firing.reason.payload());
                match stepper.host.guard(row, payload) {
                    Ok(None) => stepper.guard_holds(),
                    Ok(Some(guard)) => stepper.guard_rejects(Cause::GuardRejected { guard: guard.into() }),
                    Err(fault) => stepper.guard_fails(fault),
                }
            }
            Question::Action(action) => {
                let (instance, names) = (&*stepper.instance, &stepper.host.names);
                let target = instance.work().and_then(|work| work.target()).unwrap_or(instance.state);
                return instance.attempt().map(|attempt| Invocation {
                    action: names.action_name(action).into(),
                    arguments: instance.arguments().cloned().flatten(),
                    key: attempt.key,
                    undoes: attempt.undoes,
                    attempt: attempt.failures.saturating_add(1),
                    source: names.state_name(instance.state),
                    target: names.state_name(target),
                    is_inline: stepper.graph.actions.get(action).is_some_and(|action| action.details.inline),
                    keeps_context: attempt.undoes.and_then(|key| instance.effect(key)).is_none_or(|it| !it.in_doubt),
                });
            }
            Question::Between => {}
            Question::Rests if fire_callers_event(stepper) => {}
            Question::Rests | Question::Parked => return None,
        }
    }
}

/// Says whether there was one to fire. That of a create-and-fire is meant for an instance whose creation went well.
fn fire_callers_event(stepper: &mut Stepper) -> bool {
    let rests = stepper.instance.next.is_none() && stepper.instance.parked.is_none();
    let chain = stepper.host.draft.chain();
    let Some(incoming) = chain.incoming.take_if(|_| rests && chain.first_failure.is_none()) else { return false };
    let event = stepper.host.names.event(&incoming.name);
    stepper.fire_event(event, Payload { incoming, is_letter: false });
    true
}
