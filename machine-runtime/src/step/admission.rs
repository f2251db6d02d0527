//! Whether an event, a letter or a timer can be taken while the instance may be busy.

use machine_step::Question;
use machine_step::configuration::{Admission, Alarm};
use machine_step::graph::Trigger;

use super::family::fire_mail;
use super::host::Stepper;
use super::runner::answer_guard;
use super::translate::Payload;
use super::{Draft, Plan, Runner};
use crate::format::event::IncomingEvent;
use crate::format::family::NoticeName;
use crate::format::record::DeferredQueue;

impl Draft {
    /// Whether mail with this event waits for another state, or for a version that has the event.
    pub(super) fn holds_back(&self, plan: &Plan, event: &str) -> bool {
        let regions = self.body.lanes.regions.iter().map(|region| &*region.state);
        let mut held = regions.chain([&*self.listing.state]).map(|state| plan.holds_back(state, event));
        // One region is enough to hear a notice, as it is to defer an event.
        if NoticeName::parse(event).is_some() { held.all(|it| it) } else { held.any(|it| it) }
    }
}

pub(super) fn trigger_of(stepper: &mut Stepper, event: &str) -> Trigger {
    match NoticeName::parse(event) {
        Some(name) => name.notice().trigger(stepper.host.names.child(name.child)),
        None => Trigger::Event(stepper.host.names.event(event)),
    }
}

pub(super) fn admission_of_alarm(stepper: &Stepper, alarm: Alarm) -> Admission {
    match alarm {
        Alarm::Timer(timer) => stepper.instance.admission(stepper.graph, Trigger::Timer(timer)),
        Alarm::Timeout(state) if stepper.instance.admits_timeout(stepper.graph, state) => Admission::Now,
        Alarm::Timeout(_) => Admission::Later,
    }
}

impl Runner<'_> {
    /// Whether a caller's event would be taken or refused now, and need not wait.
    pub fn admits_call(&mut self, incoming: &IncomingEvent) -> bool {
        let admission = self.step(|stepper| {
            let trigger = trigger_of(stepper, &incoming.name);
            stepper.instance.admission(stepper.graph, trigger)
        });
        // A caller is told of a guard that fails.
        if admission == Admission::Now {
            return true;
        }
        self.is_taken(admission, |stepper| {
            let event = stepper.host.names.event(&incoming.name);
            stepper.fire_event(event, Payload { incoming: Box::new(incoming.clone()), is_letter: false });
        })
    }

    /// The same for the letter with this key.
    pub(super) fn admits_letter(&mut self, incoming: &IncomingEvent, key: &str) -> bool {
        let queue = self.draft.body.deferred_queues.iter().find(|queue| queue.first.key == key);
        let since = queue.map_or(u64::MAX, |queue| queue.first.since);
        let (admission, drops_failed_mail) =
            (self.admission_of_mail(&incoming.name, since), self.policy.drops_failed_mail);
        self.is_taken(admission, |stepper| fire_mail(stepper, incoming.clone(), drops_failed_mail))
    }

    /// Mail that has waited `since` that revision stays behind older mail that concerns one of its regions, unless it
    /// interrupts.
    pub(super) fn admission_of_mail(&mut self, event: &str, since: u64) -> Admission {
        let (draft, plan) = (&*self.draft, self.plan);
        let is_ahead = |queue: &&DeferredQueue| queue.first.since < since && !draft.holds_back(plan, &queue.event);
        let ahead: Vec<_> = draft.body.deferred_queues.iter().filter(is_ahead).map(|it| it.event.clone()).collect();
        self.step(|stepper| {
            let trigger = trigger_of(stepper, event);
            let others: Vec<_> = ahead.iter().map(|event| trigger_of(stepper, event)).collect();
            let (graph, instance) = (stepper.graph, &*stepper.instance);
            let groups = instance.lanes().filter_map(|lane| graph.group(lane.state, trigger));
            let overtakes = instance.is_busy() && groups.flat_map(|it| graph.rows_of(it)).any(|row| row.interrupts);
            let shares_a_region = |other| {
                instance
                    .concerned(graph, other)
                    .into_iter()
                    .zip(instance.concerned(graph, trigger))
                    .any(|(a, b)| a && b)
            };
            let is_behind = others.into_iter().any(|other| other == trigger || (!overtakes && shares_a_region(other)));
            if is_behind { Admission::Later } else { instance.admission(graph, trigger) }
        })
    }

    /// While a lane is busy, the guards are read on a copy first: they may choose no interrupt, or fail.
    pub(super) fn is_taken(&mut self, admission: Admission, fire: impl FnOnce(&mut Stepper)) -> bool {
        if admission == Admission::Later || (admission == Admission::Now && !self.draft.body.has_next()) {
            return admission == Admission::Now;
        }
        let mut copy = self.draft.clone();
        Runner { draft: &mut copy, ctx: self.ctx, ..*self }.step(|stepper| {
            fire(stepper);
            while stepper.instance.offer.is_some() {
                let Question::Guard(row) = stepper.advance() else { break };
                answer_guard(stepper, row);
            }
        });
        !copy.changes.must_wait
    }
}
