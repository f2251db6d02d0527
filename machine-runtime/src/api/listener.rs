//! Being told of transitions as they happen.

use std::sync::Arc;

use crate::Machine;
use crate::format::journal::Cause;
use crate::graph::Row;

/// Hears of the transitions that its engine makes. Give it to [`Builder::listener`](crate::Builder::listener).
///
/// It is told after the commit, on the task that drives the instance, so it should be quick. A crash in between loses
/// the notice: what must happen belongs in an action. A panic in a listener is logged, and changes nothing.
#[allow(unused_variables)]
pub trait Listener<M: Machine>: Send + Sync + 'static {
    /// A row was found for the trigger.
    fn on_start(&self, transition: &Transition<'_, M>) {}

    /// The transition reached its target.
    fn on_success(&self, transition: &Transition<'_, M>) {}

    /// One of the transition's actions failed for good. Any compensation follows.
    fn on_failure(&self, transition: &Transition<'_, M>, cause: &Cause) {}

    /// No guard held. `guard` is the first expression that did not, as written.
    fn on_guard_rejected(&self, transition: &Transition<'_, M>, guard: &str) {}

    /// An undo completed, or gave up.
    fn on_compensation(&self, transition: &Transition<'_, M>, undo: &str, result: Result<(), &Cause>) {}

    /// The rejected or failed transition reached its failure state, which is its `target` here.
    fn on_failure_state(&self, transition: &Transition<'_, M>, cause: &Cause) {}

    /// A letter was used up, and no row took it to a state. Its event is the `trigger` here.
    fn on_dropped(&self, transition: &Transition<'_, M>, cause: &Cause) {}

    /// The instance was parked, and waits for an operator.
    fn on_parked(&self, id: &str, state: M::State, cause: &Cause) {}
}

/// The transition that a [`Listener`] is told of.
#[non_exhaustive]
pub struct Transition<'a, M: Machine> {
    /// The instance's id.
    pub id: &'a str,
    /// The version of the graph that the instance runs on.
    pub version: u32,
    /// The state that it leaves.
    pub source: M::State,
    /// The state that it is bound for; the source, if it stays.
    pub target: M::State,
    /// The event's name, or a timer as written. A triggerless row has none.
    pub trigger: Option<&'a str>,
    /// The event, if the trigger is one.
    pub event: Option<&'a M::Event>,
    /// The context, as last committed.
    pub ctx: &'a M::Context,
    /// The row, unless the transition began before this engine took it up.
    pub row: Option<&'static Row>,
}

impl<M: Machine> std::fmt::Debug for Transition<'_, M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Transition");
        fields.field("id", &self.id).field("source", &self.source).field("target", &self.target);
        fields.field("trigger", &self.trigger).finish_non_exhaustive()
    }
}

impl<M: Machine, L: Listener<M> + ?Sized> Listener<M> for Arc<L> {
    fn on_start(&self, transition: &Transition<'_, M>) {
        (**self).on_start(transition);
    }

    fn on_success(&self, transition: &Transition<'_, M>) {
        (**self).on_success(transition);
    }

    fn on_failure(&self, transition: &Transition<'_, M>, cause: &Cause) {
        (**self).on_failure(transition, cause);
    }

    fn on_guard_rejected(&self, transition: &Transition<'_, M>, guard: &str) {
        (**self).on_guard_rejected(transition, guard);
    }

    fn on_compensation(&self, transition: &Transition<'_, M>, undo: &str, result: Result<(), &Cause>) {
        (**self).on_compensation(transition, undo, result);
    }

    fn on_failure_state(&self, transition: &Transition<'_, M>, cause: &Cause) {
        (**self).on_failure_state(transition, cause);
    }

    fn on_dropped(&self, transition: &Transition<'_, M>, cause: &Cause) {
        (**self).on_dropped(transition, cause);
    }

    fn on_parked(&self, id: &str, state: M::State, cause: &Cause) {
        (**self).on_parked(id, state, cause);
    }
}
