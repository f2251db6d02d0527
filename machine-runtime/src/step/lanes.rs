//! Stepping an instance whose table has regions or interrupts.
//!
//! Its record says which attempts are running, and when each of the others may begin. So whoever commits can tell what
//! is due, and leaves the lease with its holder.

use std::time::Duration;

use machine_step::configuration::{Admission, Cut};

use super::admission::admission_of_alarm;
use super::deadlines::wake_for;
use super::host::Stepper;
use super::runner::invocation;
use super::{Draft, DueWork, Invocation, Runner};
use crate::format::journal::{Cause, EntryKind};
use crate::format::lanes::Pause;
use crate::format::record::{Chain, Due, Name, STATE_TIMEOUT};
use crate::store::{Mail, Status, Timestamp, Wake};

/// What an instance is doing, and what it can do next.
pub(crate) struct Outlook {
    /// Whether there is a step to take that needs nothing from outside.
    pub can_go_on: bool,
    pub attempts: Vec<Awaited>,
    /// The chains that wait for the attempts of others.
    pub dependent_chains: Vec<u64>,
    /// The first timer that need not wait for a busy lane, if it is due.
    timer: Option<(Timestamp, Name)>,
    /// When such a timer is due, or a pause ends.
    pub wake: Wake,
}

/// An attempt that is running or is to be made.
pub(crate) struct Awaited {
    pub call: Invocation,
    pub cut: Option<Cut>,
    pub is_running: bool,
    /// Whether it may begin now.
    pub is_ready: bool,
    /// How long it has yet to wait, if that is short enough for a caller ever to wait with it.
    pub short_pause: Option<Duration>,
}

impl Outlook {
    /// The timer or the letter that goes first.
    pub fn due_work(&self, now: Timestamp, mail: Option<(Mail, Option<Vec<u8>>)>) -> Option<DueWork> {
        DueWork::first_of(self.timer.as_ref().map(|(due, key)| (*due, &**key)), mail, now)
    }

    pub fn ready(&self) -> impl Iterator<Item = &Invocation> {
        self.attempts.iter().filter(|attempt| attempt.is_ready).map(|attempt| &attempt.call)
    }
}

impl Draft {
    /// The keys of the attempts that the record's lease is for. A table with one lane has no need to list them.
    pub fn running(&self) -> Vec<u64> {
        if !self.body.lanes.running.is_empty() || self.lease.is_none() {
            return self.body.lanes.running.clone();
        }
        self.body.works().filter_map(|work| Some(work.attempt.as_ref()?.key)).collect()
    }

    /// The token of the record's lease, and whether that has run out.
    pub fn lease(&self) -> Option<(u64, bool)> {
        Some((self.lease?, self.wake_at.is_none_or(|end| end <= self.now)))
    }

    /// Whether the record asks for a visit.
    pub fn is_awake(&self) -> bool {
        self.lease.is_none() && self.wake_at.is_some_and(|time| time <= self.now)
    }

    pub fn mark_running(&mut self, key: u64) {
        self.body.lanes.running.push(key);
        self.body.lanes.pauses.retain(|pause| pause.key != key);
    }

    /// Whether the next commit needs a lease.
    pub fn has_running(&self) -> bool {
        !self.body.lanes.running.is_empty()
    }

    /// Sets the wake time of a commit that has no lease.
    pub fn wake_by(&mut self, outlook: &Outlook) {
        let is_due = outlook.can_go_on || outlook.ready().next().is_some();
        self.changes.wake = Some(if is_due { Wake { at: None, after: Some(Duration::ZERO) } } else { outlook.wake });
    }

    /// Has the answers that follow be about this attempt.
    pub fn turn_to(&mut self, call: &Invocation) {
        self.turn = Some(call.key);
        self.turn_to_chain(call.chain);
    }

    pub fn stop_running(&mut self, key: u64) {
        self.body.lanes.running.retain(|&running| running != key);
    }

    /// Whether all that these changes do is to set a letter aside until a lane is idle.
    pub fn only_postpones_mail(&self) -> bool {
        self.changes.postpones_mail
    }

    /// Notes the pause that the last answer has asked for.
    pub(super) fn keep_pause(&mut self) {
        let Some((pause, key)) = self.changes.pause.take().zip(self.turn) else { return };
        let (due, is_long) = (Due::In(Timestamp::delay_millis(pause).unsigned_abs()), self.changes.stores_pause);
        self.body.lanes.pauses.retain(|pause| pause.key != key);
        self.body.lanes.pauses.push(Pause { key, due, is_long });
        self.changes.stores_pause = false;
    }

    /// Parks the instance once no attempt is running, and ends the chains that have come to rest.
    pub(super) fn settle_lanes(&mut self) {
        let keys: Vec<_> = self.body.works().filter_map(|work| Some(work.attempt.as_ref()?.key)).collect();
        self.body.lanes.pauses.retain(|pause| keys.contains(&pause.key));
        self.body.waits.retain(|wait| keys.contains(&wait.key));
        let Some((region, cause, _)) = self.body.parked_lane() else {
            let has_rested = |draft: &Self, chain: &Chain| {
                (chain.incoming.is_none() || chain.first_failure.is_some())
                    && draft.body.firings().all(|firing| firing.chain != chain.id)
            };
            return self.close_chains(has_rested, None);
        };
        if self.has_running() {
            return;
        }
        let (state, cause) = (region.map(|region| self.body.lanes.regions[region].state.clone()), cause.clone());
        if !self.listing.status.is_parked() {
            self.listing.status = Status::parked_by(&cause);
            let entry = self.note(EntryKind::Parked);
            entry.cause = Some(cause.clone());
            state.into_iter().for_each(|state| entry.source = state.into());
        }
        let is_unfinished = |draft: &Self, chain: &Chain| {
            chain.incoming.is_some() || draft.body.firings().any(|firing| firing.chain == chain.id)
        };
        self.close_chains(is_unfinished, Some(&Cause::fault(format!("another region has parked: {cause}"))));
        self.close_chains(|_, _| true, None);
    }
}

impl Status {
    pub(super) fn parked_by(cause: &Cause) -> Self {
        if cause.is_timeout() { Self::TimedOut } else { Self::Failed }
    }
}

impl Runner<'_> {
    /// The engine that was making these attempts is gone.
    pub fn take_over(&mut self, keys: &[u64]) {
        for &key in keys {
            self.draft.turn = Some(key);
            self.draft.stop_running(key);
            self.step(|stepper| {
                if stepper.instance.attempt().is_some_and(|attempt| attempt.key == key) {
                    stepper.take_over();
                }
            });
        }
    }

    pub fn outlook(&mut self) -> Outlook {
        let (mut outlook, alarms) = self.step(|stepper| {
            let (graph, is_parked) = (stepper.graph, stepper.instance.cause().is_some());
            let (mut attempts, mut dependent_chains) = (Vec::new(), Vec::new());
            for lane in 0..=stepper.instance.regions.len() {
                stepper.instance.turn = lane;
                let call = invocation(stepper).filter(|call| stepper.instance.is_acting() && !call.is_inline);
                let (instance, draft) = (&*stepper.instance, &*stepper.host.draft);
                let firings = instance.lane(lane).firings().skip(usize::from(call.is_some()));
                dependent_chains.extend(firings.map(|firing| firing.chain));
                let Some(call) = call else { continue };
                let pause = draft.body.lanes.pauses.iter().find(|pause| pause.key == call.key);
                let left = pause.map_or(Duration::ZERO, |pause| draft.now.until(pause.due.resolve(draft.now)));
                let is_running = draft.body.lanes.running.contains(&call.key);
                attempts.push(Awaited {
                    cut: instance.work().and_then(|work| work.cutting()),
                    is_running,
                    is_ready: !is_running && !is_parked && left.is_zero(),
                    short_pause: (left.is_zero() || pause.is_some_and(|pause| !pause.is_long)).then_some(left),
                    call,
                });
            }
            let can_go_on = stepper.instance.can_go_on(graph);
            let running = stepper.instance.timers.iter().enumerate().filter(|(_, timer)| !timer.spent);
            let alarms: Vec<_> =
                running.map(|(index, timer)| (index, admission_of_alarm(stepper, timer.alarm))).collect();
            (Outlook { can_go_on, attempts, dependent_chains, timer: None, wake: Wake::default() }, alarms)
        });
        let waiting = self.draft.body.chains().filter(|chain| chain.incoming.is_some());
        outlook.dependent_chains.extend(waiting.map(|chain| chain.id));
        // It may have been cut by a commit that could not tell whether it was running.
        outlook.can_go_on |= outlook.attempts.iter().any(|attempt| attempt.cut.is_some() && !attempt.is_running);

        let (now, mut timers) = (self.draft.now, Vec::new());
        for (index, admission) in alarms {
            let is_due = self.draft.body.timers[index].due.resolve(now) <= now;
            let fire = |stepper: &mut Stepper| stepper.fire_alarm(stepper.instance.timers[index].alarm);
            if if is_due { self.is_taken(admission, fire) } else { admission != Admission::Later } {
                timers.push(index);
            }
        }
        let timers = timers.iter().map(|&index| &self.draft.body.timers[index]);
        let first = timers.clone().min_by_key(|timer| (timer.due.resolve(now), timer.text == STATE_TIMEOUT));
        outlook.timer = first.map(|timer| (timer.due.resolve(now), timer.key.clone())).filter(|&(due, _)| due <= now);
        let pauses = self.draft.body.lanes.pauses.iter().filter(|_| self.draft.body.parked_lane().is_none());
        outlook.wake = wake_for(timers.map(|timer| timer.due).chain(pauses.map(|pause| pause.due)));
        outlook
    }
}
