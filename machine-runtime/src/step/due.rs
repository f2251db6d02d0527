//! What a loaded instance needs before it can take a new event.

use std::time::Duration;

use super::family::fire_mail;
use super::{Draft, Runner};
use crate::format::event::IncomingEvent;
use crate::format::journal::{Cause, EntryKind};
use crate::format::receipt::{Claim, ReceiptBody, Stage};
use crate::format::{self, json};
use crate::store::{Mail, Timestamp};

#[derive(Clone)]
pub(crate) enum DueWork {
    /// Go on with work that was left. If it was left in mid-attempt, that is a takeover.
    Continue {
        takeover: bool,
    },
    Timer {
        key: String,
        lag: Duration,
    },
    Mail {
        mail: Mail,
        receipt: Option<Vec<u8>>,
    },
}

impl DueWork {
    /// An answer that came in time wins over the deadline, however late an engine gets to the two.
    pub(super) fn first_of(
        timer: Option<(Timestamp, &str)>,
        mail: Option<(Mail, Option<Vec<u8>>)>,
        now: Timestamp,
    ) -> Option<Self> {
        match mail {
            Some((mail, receipt)) if timer.is_none_or(|(due, _)| mail.sent_at < due) => {
                Some(Self::Mail { mail, receipt })
            }
            _ => timer.map(|(due, key)| Self::Timer { key: key.into(), lag: due.until(now) }),
        }
    }
}

fn unstorable(error: &dyn std::fmt::Display) -> Cause {
    Cause::fault(format!("the store will not take its next step: {error}"))
}

impl Draft {
    /// Whether an engine holds a live lease on the record as it was loaded.
    pub fn is_leased(&self) -> bool {
        self.lease.is_some() && self.is_busy()
    }

    /// Whether an action is running or waits out a backoff.
    pub fn is_busy(&self) -> bool {
        self.body.works().next().is_some() && self.wake_at.is_some_and(|time| time > self.now)
    }

    pub fn due_work(&self, mail: Option<Mail>, receipt: Option<Vec<u8>>) -> Option<DueWork> {
        if self.parked().is_some() || self.is_busy() {
            return None;
        }
        if self.body.has_next() {
            return Some(DueWork::Continue { takeover: self.lease.is_some() });
        }
        DueWork::first_of(self.due_timer(), mail.map(|mail| (mail, receipt)), self.now)
    }

    /// Whether no call with the letter's key has been made since it was sent.
    pub(super) fn is_unanswered(&self, claim: &Claim, receipt: Option<&[u8]>) -> bool {
        receipt.is_none_or(|receipt| matches!(claim.recognise(&self.instance.id, receipt), Ok(Stage::Queued)))
    }

    /// Parks the instance as it was loaded, so that a retry takes up the same work.
    pub fn park_unstorable(&mut self, error: &dyn std::fmt::Display) {
        self.doubt_lapsed_attempt();
        self.park_and_close(unstorable(error));
    }

    /// Parks the instance for a reason that has nothing to do with its table, and tells its callers.
    pub(super) fn park_and_close(&mut self, cause: Cause) {
        self.park(cause.clone());
        self.close_chain();
        self.close_chains(|_, _| true, Some(&cause));
    }

    /// A write without a lease erases the sign that an attempt was cut short.
    pub(super) fn doubt_lapsed_attempt(&mut self) {
        let running = self.running();
        for attempt in self.body.works_mut().filter_map(|work| work.attempt.as_mut()) {
            attempt.in_doubt |= running.contains(&attempt.key);
        }
        self.body.lanes.running.clear();
    }
}

impl Runner<'_> {
    /// `Err` leaves the work to a newer release.
    pub fn take_up(&mut self, due: DueWork) -> Result<(), String> {
        match due {
            DueWork::Continue { takeover: true } => self.step(|stepper| stepper.take_over()),
            DueWork::Continue { takeover: false } => {}
            DueWork::Timer { key, .. } => self.fire_timer(&key),
            DueWork::Mail { mail, receipt } => return self.read(mail, receipt.as_deref()),
        }
        Ok(())
    }

    /// The same as [`Draft::park_unstorable`], for an instance whose running attempts have yet to end.
    pub fn park_unstorable(&mut self, error: &dyn std::fmt::Display) {
        self.draft.body.parked.get_or_insert_with(|| unstorable(error));
        self.draft.settle_lanes();
    }

    fn fire_timer(&mut self, key: &str) {
        if self.draft.has_lanes {
            self.draft.open_chain(None, None);
        }
        self.draft.follow_trace_of_timer(key);
        let position = self.draft.body.timers.iter().position(|timer| timer.key == key);
        self.step(|stepper| {
            let alarm = position.map(|position| stepper.instance.timers[position].alarm);
            alarm.into_iter().for_each(|alarm| stepper.fire_alarm(alarm));
        });
    }

    fn fire_letter(&mut self, incoming: IncomingEvent) {
        let drops_failed_mail = self.policy.drops_failed_mail;
        self.step(|stepper| fire_mail(stepper, incoming, drops_failed_mail));
    }

    fn read(&mut self, mail: Mail, receipt: Option<&[u8]>) -> Result<(), String> {
        let mut incoming: IncomingEvent = match format::decode("a letter", &mail.body) {
            Ok(incoming) => incoming,
            Err(reason) if format::is_newer::<IncomingEvent>(&mail.body) => return Err(reason),
            Err(reason) => {
                let entry = self.draft.note(EntryKind::Dropped);
                entry.payload = Some(json::Json::string(&String::from_utf8_lossy(&mail.body)));
                entry.cause = Some(Cause::fault(reason));
                self.draft.consume(mail.key, receipt);
                return Ok(());
            }
        };
        let claim = Claim::new(mail.key.clone(), Some(&incoming));
        // A `fire` with the same key can commit between a `send` and this reading.
        let stage = receipt.map(|receipt| claim.recognise(&self.draft.instance.id, receipt));
        match stage.transpose() {
            Ok(None | Some(Stage::Queued)) if self.draft.holds_back(self.plan, &incoming.name) => {
                self.defer(claim, &incoming);
                return Ok(());
            }
            Ok(None | Some(Stage::Queued)) if self.draft.has_lanes && !self.admits_letter(&incoming, &mail.key) => {
                self.draft.changes.postpones_mail = true;
                self.defer(claim, &incoming);
                return Ok(());
            }
            Ok(None | Some(Stage::Queued)) => {
                self.draft.open_chain(Some(claim), None);
                self.draft.attribute_chain(incoming.actor.clone(), incoming.trace.take());
                self.fire_letter(incoming);
            }
            Ok(Some(_)) => {}
            Err(crate::Error::Undecodable { reason, .. }) if receipt.is_some_and(format::is_newer::<ReceiptBody>) => {
                return Err(reason);
            }
            Err(error) => self.draft.note_dropped(&incoming, Cause::fault(error.to_string())),
        }
        self.draft.consume(mail.key, receipt);
        Ok(())
    }
}
