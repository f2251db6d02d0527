//! A model of the timers: each fires once, never early, never after its state was left, and before later events.

use std::time::Duration;

use machine_runtime::EntryKind::{Adopted, Completed, Diverted, Migrated, Moved, Parked, Retried, Skipped, Started};
use machine_runtime::store::Timestamp;
use machine_runtime::{Cause, Entry};

use super::Verdict;
use super::life::{Life, Step};
use super::mail::fired_by;
use crate::trace::{Fault, Place, Trace};
use crate::trip::lineage;

const TIMEOUT: &str = "timeout";
const ALARM: &str = "at(ctx.alarm)";

struct Timer {
    state: &'static str,
    text: &'static str,
    started: Place,
    due: i64,
    spent: bool,
}

impl Timer {
    /// A deadline that has fired stays spent until it moves, or the instance waits in another state.
    fn is_spent_alarm(&self) -> bool {
        self.spent && self.text == ALARM
    }
}

#[derive(Default)]
struct Model {
    timers: Vec<Timer>,
    /// An operator has put the instance somewhere, and its timers start with the next engine's commit.
    resuming: bool,
    /// The timer whose transition is under way.
    firing: Option<&'static str>,
    /// Whether an operator has since asked for that transition again.
    may_repeat: bool,
    timed_out: bool,
}

/// `letters` says, for each step, where the letter that was next in line was sent.
pub fn check(trace: &Trace, life: &Life<'_>, letters: &[Option<Place>]) -> Verdict {
    let mut model = Model::default();
    for ((before, step), &letter) in life.pairs().zip(letters) {
        if let Some(before) = before.filter(|_| !step.is_operators() && !step.leaves_unread()) {
            model.check_turn(trace, step, letter)?;
            if std::mem::take(&mut model.resuming) {
                model.start(step, &before.listing.state);
            }
        }
        for entry in &step.entries {
            model.entry(trace, step, entry, letter)?;
        }
        if step.takes_mail && !model.resuming {
            model.follow_alarm(step);
        }
    }
    if let Some(timer) = model.timers.iter().find(|timer| !timer.spent) {
        require!(life.end_unless_parked().is_none(), timer.started, "`{}` starts and never fires", timer.text);
    }
    Ok(())
}

/// Where time went back or a load was torn, the engine may have seen another order than the trace has.
fn order_is_blurred(trace: &Trace, from: Place, to: Place) -> bool {
    trace.injected(from..to, |fault| matches!(fault, Fault::ClockBack | Fault::TornLoad))
}

impl Model {
    /// A timer that was due when an event was fired or sent goes before it.
    fn check_turn(&self, trace: &Trace, step: &Step<'_>, letter: Option<Place>) -> Verdict {
        let offered = if step.consume.is_some() { letter } else { fired_by(trace, step) };
        let Some(offered) = offered.filter(|&place| !order_is_blurred(trace, place, step.place)) else { return Ok(()) };
        let passed_over = self.timers.iter().any(|timer| !timer.spent && timer.due <= trace.facts[offered].clock);
        require!(!passed_over, step.place, "an event goes before a timer that was due");
        Ok(())
    }

    fn entry(&mut self, trace: &Trace, step: &Step<'_>, entry: &Entry, letter: Option<Place>) -> Verdict {
        let timer = step.graph().timers.iter().find(|timer| Some(timer.text) == entry.event.as_deref());
        if let Some(text) = timer.map(|timer| timer.text) {
            let is_under_way = self.firing == Some(text);
            if (entry.kind == Started && !(is_under_way && self.may_repeat))
                || (entry.kind == Completed && !is_under_way)
            {
                self.fire(trace, step, text, letter)?;
            }
            if entry.kind == Started {
                (self.firing, self.may_repeat) = (Some(text), false);
            }
        }
        match entry.kind {
            Parked if matches!(entry.cause, Some(Cause::StateTimedOut { .. })) => {
                self.fire(trace, step, TIMEOUT, letter)?;
                self.timed_out = true;
            }
            Completed | Diverted => {
                self.firing = None;
                if let Some(target) = &entry.target {
                    // No row leads to the one parent itself, so only leaving it ends its timer.
                    self.timers.retain(|timer| timer.state == "Open" || timer.is_spent_alarm());
                    self.start(step, target);
                }
            }
            Adopted => self.start(step, &entry.source),
            Moved => *self = Self { resuming: true, ..Self::default() },
            Migrated => self.resuming = true,
            Retried | Skipped => {
                self.may_repeat = true;
                if std::mem::take(&mut self.timed_out) && entry.kind == Retried {
                    self.timers.retain(|timer| timer.text != TIMEOUT);
                    self.start(step, &entry.source);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn fire(&mut self, trace: &Trace, step: &Step<'_>, text: &str, letter: Option<Place>) -> Verdict {
        let timer = self.timers.iter_mut().find(|timer| timer.text == text && !timer.spent);
        let timer = timer.ok_or_else(|| format!("at #{}, `{text}` fires, and is not running", step.place))?;
        require!(trace.latest_clock(timer.started, step.place) >= timer.due, step.place, "`{text}` fires early");
        if let Some(sent) = letter.filter(|_| !order_is_blurred(trace, timer.started, step.place)) {
            require!(trace.facts[sent].clock >= timer.due, step.place, "`{text}` beats a letter that came in time");
        }
        timer.spent = true;
        Ok(())
    }

    /// Leaves the timers of `state` and its parents, and no others.
    fn start(&mut self, step: &Step<'_>, state: &str) {
        let (graph, mut kept) = (step.graph(), std::mem::take(&mut self.timers));
        for state in lineage(graph, state) {
            let delay = |text| Duration::from_millis(if text == "after(600ms)" { 600 } else { step.data.window_ms });
            let rows = graph.timers.iter().filter(|timer| timer.state == state.name);
            let all =
                rows.map(|timer| (timer.text, delay(timer.text))).chain(state.timeout.map(|after| (TIMEOUT, after)));
            for (text, after) in all {
                let due = Timestamp::from_millis(step.clock).after(after).millis();
                let new = (text != ALARM).then_some(Timer {
                    state: state.name,
                    text,
                    started: step.place,
                    due,
                    spent: false,
                });
                self.timers.extend(kept.extract_if(.., |timer| timer.text == text).next().or(new));
            }
        }
        self.timers.extend(kept.into_iter().filter(Timer::is_spent_alarm));
    }

    fn follow_alarm(&mut self, step: &Step<'_>) {
        if step.listing.state != "Idle" {
            return self.timers.retain(|timer| timer.text != ALARM);
        }
        let due = step.data.alarm.map(|time| Timestamp::from(time).millis());
        self.timers.retain(|timer| Some(timer.due) == due);
        if let Some(due) = due.filter(|_| self.timers.is_empty()) {
            self.timers.push(Timer { state: "Idle", text: ALARM, started: step.place, due, spent: false });
        }
    }
}
