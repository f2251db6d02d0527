//! Taking a draft from one commit to the next, with the user's code.

use machine_step::{Mishap, Question};

use super::host::{Program, Stepper};
use super::translate::Payload;
use super::{Code, Draft, Plan, Policy, Value, backoff};
use crate::format::journal::Cause;
use crate::format::json::Json;
use crate::store::Letter;

pub(crate) struct Runner<'a> {
    pub draft: &'a mut Draft,
    pub plan: &'a Plan,
    pub code: &'a dyn Code,
    pub ctx: &'a Value,
    pub policy: Policy,
}

/// The attempt to make once the draft is committed.
pub(crate) struct Invocation {
    pub action: String,
    pub arguments: Option<Json>,
    pub key: u64,
    pub undoes: Option<u64>,
    pub attempt: u32,
}

impl Runner<'_> {
    pub(super) fn step<R>(&mut self, change: impl FnOnce(&mut Stepper) -> R) -> R {
        let Self { plan, code, ctx, policy, .. } = *self;
        self.draft.step(Some(Program { plan, code, ctx, policy }), change)
    }

    /// Goes on until an action has to run, or the instance rests or is parked. The draft is then ready to commit.
    pub fn advance(&mut self) -> Option<Invocation> {
        self.draft.body.unreadable = 0;
        let next = self.step(next_invocation);
        if next.is_none() {
            self.recall_deferred();
            self.draft.close_chain();
        }
        next
    }

    /// The attempt succeeded. Says whether the context that it produced is kept.
    pub fn complete(&mut self, context: Json, letters: Vec<Letter>) -> bool {
        self.draft.changes.letters = letters;
        let keeps_context = self.step(|stepper| stepper.complete());
        if keeps_context {
            self.draft.set_context(context);
        }
        keeps_context
    }

    /// The attempt failed. `jitter` is a random number from 0 to 1.
    pub fn fail(&mut self, cause: Cause, mishap: Mishap, jitter: f64) {
        self.draft.changes.pause = self.step(|stepper| {
            let tries_again = stepper.fail_attempt(cause, mishap);
            let attempt = stepper.instance.attempt().filter(|_| tries_again)?;
            let declared = stepper.graph.actions.get(attempt.action).and_then(|action| action.backoff);
            Some(backoff::pause(declared, attempt.failures, jitter))
        });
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
                return stepper.instance.attempt().map(|attempt| Invocation {
                    action: stepper.host.names.action_name(action).into(),
                    arguments: stepper.instance.arguments().cloned().flatten(),
                    key: attempt.key,
                    undoes: attempt.undoes,
                    attempt: attempt.failures.saturating_add(1),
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
