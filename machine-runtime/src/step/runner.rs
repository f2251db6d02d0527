//! Taking a draft from one commit to the next, with the user's code.

use machine_step::configuration::Admission;
use machine_step::graph::{RowId, Trigger};
use machine_step::{Mishap, Question};

use super::host::{Program, Stepper, kept_bytes};
use super::translate::Payload;
use super::{Code, Draft, Plan, Policy, Spawned, Value, backoff};
use crate::format::index::CheckedContext;
use crate::format::journal::Cause;
use crate::format::json::Json;
use crate::format::receipt::TypedError;
use crate::format::record::Name;
use crate::graph::State;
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
    /// The region whose `writes` are all that it may change, unless its row is in none or leaves them all.
    pub region: Option<&'static State>,
    pub chain: u64,
}

/// What an attempt that succeeded leaves.
#[derive(Clone)]
pub(crate) struct Completion {
    pub context: CheckedContext,
    pub letters: Vec<Letter>,
    pub reply: Option<Json>,
    pub spawned: Vec<Spawned>,
}

/// An attempt that failed.
#[derive(Clone)]
pub(crate) struct Failure {
    pub cause: Cause,
    pub mishap: Mishap,
    pub typed: Option<TypedError>,
    /// Whether a retry would be of no use, though the attempt may have taken effect.
    pub is_final: bool,
}

impl Failure {
    pub fn in_doubt(action: &str, message: impl Into<String>) -> Self {
        Self { cause: Cause::action_failed(action, message), mishap: Mishap::InDoubt, typed: None, is_final: false }
    }
}

impl Runner<'_> {
    pub(super) fn step<R>(&mut self, change: impl FnOnce(&mut Stepper) -> R) -> R {
        let Self { plan, code, policy, .. } = *self;
        let ctx = &*self.ctx;
        self.draft.step(Some(Program { plan, code, ctx, policy }), change)
    }

    /// Goes on until an action has to run, or the instance rests or is parked. The draft is then ready to commit.
    ///
    /// Where there are lanes, it returns only inline actions, and the [outlook](Self::outlook) has the others.
    pub fn advance(&mut self) -> Option<Invocation> {
        self.draft.body.unreadable = 0;
        if self.draft.has_lanes {
            self.draft.keep_pause();
        }
        self.advance_after(|_| {})
    }

    /// The same, once the stepper has been given an `answer`.
    pub(super) fn advance_after(&mut self, answer: impl FnOnce(&mut Stepper)) -> Option<Invocation> {
        let next = self.step(|stepper| {
            answer(stepper);
            next_invocation(stepper)
        });
        match &next {
            Some(call) if self.draft.has_lanes => self.draft.turn_to(call),
            Some(_) => {}
            None => {
                self.recall_deferred();
                if self.draft.has_lanes { self.draft.settle_lanes() } else { self.draft.close_chain() }
            }
        }
        next
    }

    /// The attempt has broken a rule of the table, and may have taken effect. The instance parks at it.
    pub fn fault(&mut self, cause: Cause) {
        self.step(|stepper| stepper.fault(cause));
    }

    /// The attempt succeeded.
    pub fn complete(&mut self, call: &Invocation, completion: Completion) {
        let answer = self.keep(call, completion);
        self.step(answer);
    }

    /// [`complete`](Self::complete) and then [`advance`](Self::advance), for the price of one step. It is for a table
    /// with no lanes, and `ctx` must already be the context that goes on.
    pub fn complete_and_advance(&mut self, call: &Invocation, completion: Completion) -> Option<Invocation> {
        let answer = self.keep(call, completion);
        self.draft.body.unreadable = 0;
        self.advance_after(answer)
    }

    /// Puts what an attempt has left in the draft, and returns the answer for the stepper.
    fn keep(&mut self, call: &Invocation, completion: Completion) -> impl FnOnce(&mut Stepper) + use<> {
        let Completion { context, letters, reply, spawned } = completion;
        self.draft.changes.letters.extend(letters);
        if reply.is_some() {
            self.draft.chain().reply = reply;
        }
        if call.keeps_context {
            self.draft.set_context(context);
        }
        let counts = self.adopt_children(spawned);
        |stepper| {
            counts.into_iter().for_each(|(child, count)| stepper.spawned(child, count));
            stepper.complete();
            stepper.host.kept_bytes = kept_bytes(stepper.instance);
        }
    }

    /// The attempt failed. `jitter` is a random number from 0 to 1.
    pub fn fail(&mut self, Failure { cause, mishap, typed, is_final }: Failure, jitter: f64) {
        let is_first = self.draft.chain().first_failure.is_none();
        self.draft.changes.pause = self.step(|stepper| {
            if is_final {
                stepper.fail_action(cause, mishap);
                return None;
            }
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
            Question::Guard(row) => answer_guard(stepper, row),
            Question::Action(_) if !stepper.host.draft.has_lanes => return invocation(stepper),
            Question::Action(action) if stepper.graph.actions.get(action).is_some_and(|it| it.inline) => {
                return invocation(stepper);
            }
            Question::Between => {}
            Question::Action(_) if withdraw_cut_attempt(stepper) => {}
            Question::Action(_) | Question::Rests if fire_callers_event(stepper) => {}
            Question::Action(_) | Question::Rests | Question::Parked => return None,
        }
    }
}

pub(super) fn answer_guard(stepper: &mut Stepper, row: RowId) {
    let payload = stepper.instance.firing().and_then(|firing| firing.reason.payload());
    match stepper.host.guard(row, payload) {
        Ok(None) => stepper.guard_holds(),
        Ok(Some(guard)) => stepper.guard_rejects(Cause::GuardRejected { guard: guard.into() }),
        Err(fault) => stepper.guard_fails(fault),
    }
}

/// The attempt of the lane whose turn it is.
pub(super) fn invocation(stepper: &Stepper) -> Option<Invocation> {
    let (graph, instance, names) = (stepper.graph, &*stepper.instance, &stepper.host.names);
    let (work, attempt) = (instance.work()?, instance.attempt()?);
    Some(Invocation {
        action: names.action_name(attempt.action).into(),
        arguments: instance.arguments().cloned().flatten(),
        key: attempt.key,
        undoes: attempt.undoes,
        attempt: attempt.failures.saturating_add(1),
        source: names.state_name(instance.state),
        target: names.state_name(work.target().unwrap_or(instance.state)),
        is_inline: graph.actions.get(attempt.action).is_some_and(|action| action.inline),
        keeps_context: attempt.undoes.and_then(|key| instance.effect(key)).is_none_or(|it| !it.in_doubt),
        region: work.scope.home.and_then(|region| graph.states.get(region)).map(|region| region.details),
        chain: work.firing.chain,
    })
}

/// A backoff or a wait for a turn ends at once when its row is cut. Says whether there was one.
fn withdraw_cut_attempt(stepper: &mut Stepper) -> bool {
    let running = &stepper.host.draft.body.lanes.running;
    let lane = stepper.instance.lanes().position(|lane| {
        lane.is_acting()
            && lane.work().is_some_and(|work| work.cutting().is_some())
            && lane.attempt().is_some_and(|attempt| !running.contains(&attempt.key))
    });
    let Some(lane) = lane else { return false };
    stepper.instance.turn = lane;
    stepper.put_off();
    true
}

/// Says whether there was one to fire. That of a create-and-fire is meant for an instance whose creation went well.
fn fire_callers_event(stepper: &mut Stepper) -> bool {
    let (graph, instance, host) = (stepper.graph, &*stepper.instance, &mut *stepper.host);
    let waiting = host.draft.body.chains().find(|chain| chain.incoming.is_some() && chain.first_failure.is_none());
    let Some((chain, incoming)) = waiting.and_then(|chain| Some((chain.id, chain.incoming.as_ref()?))) else {
        return false;
    };
    let event = host.names.event(&incoming.name);
    let is_ready = if host.draft.has_lanes {
        // A call that has only just come has been seen to be admitted.
        let is_new = chain >= host.draft.next_step() && host.draft.stamp.revision > 0;
        !instance.can_go_on(graph)
            && instance.firings().all(|firing| firing.chain != chain)
            && (is_new || instance.admission(graph, Trigger::Event(event)) == Admission::Now)
    } else {
        instance.next.is_none() && instance.parked.is_none()
    };
    if !is_ready {
        return false;
    }
    host.draft.turn_to_chain(chain);
    let Some(incoming) = host.draft.chain().incoming.take() else { return false };
    stepper.instance.chain = chain;
    stepper.fire_event(event, Payload { incoming, is_letter: false });
    true
}
