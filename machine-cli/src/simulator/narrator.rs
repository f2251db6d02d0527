//! The stepper's host in a simulation. Its values are words, and it tells what happens as the timeline would.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use machine_graph::diagram::outline::Outcome;
use machine_graph::graph::{ActionId, Call, Kind, RowId, StateId, TimerId, Trigger, Written, trigger_text};
use machine_graph::{Graph, Table};
use machine_step::configuration::{Alarm, Reason, Task, Work};
use machine_step::graph::ChildId;
use machine_step::{Configuration, Data, Host, News, Obstacle};
use serde::Serialize;

use crate::timeline::{Heading, Tone};

#[derive(Clone, Debug)]
pub struct Words;

impl Data for Words {
    type Payload = ();
    /// As written.
    type Arguments = String;
    type Cause = Cause;
    type Due = Deadline;
}

#[derive(Clone, Debug)]
pub struct Cause {
    text: String,
    /// The edge that a row which ends this way takes.
    outcome: Outcome,
    /// The state whose timeout this is.
    pub overstayed: Option<StateId>,
}

impl Cause {
    pub fn new(text: String, outcome: Outcome) -> Self {
        Self { text, outcome, overstayed: None }
    }
}

/// What is known of a deadline when any time may pass between two answers.
///
/// One that follows the context is set anew after each answer, so it may always have moved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deadline {
    /// How many answers had been given when it was set.
    set_at: usize,
    /// `None` if only the user's code knows.
    delay: Option<Duration>,
}

impl Deadline {
    pub fn is_never_after(self, other: Self) -> bool {
        self.set_at <= other.set_at && self.delay.zip(other.delay).is_some_and(|(own, other)| own <= other)
    }
}

#[derive(Serialize)]
pub struct Chapter {
    heading: Heading,
    notes: Vec<(String, Tone)>,
}

pub struct Narrator<'a> {
    pub graph: &'a Graph,
    pub chapters: Vec<Chapter>,
    pub visited: Vec<&'a str>,
    /// Each row that has led somewhere, and how it ended.
    pub taken: Vec<(RowId, Outcome)>,
    /// The timers that have fired since their states were entered.
    pub fired: Vec<TimerId>,
    /// The region of the lane that is being told of.
    pub lane: Option<StateId>,
    /// Each lane's latest chapter.
    latest: HashMap<Option<StateId>, usize>,
    /// The lanes whose latest chapter has yet to end.
    under_way: Vec<Option<StateId>>,
    answers: usize,
    table: &'a Table,
}

/// That of an engine or a plain machine which sets none.
const USUAL_STEP_LIMIT: u32 = 1000;

impl<'a> Narrator<'a> {
    pub fn new(table: &'a Table, graph: &'a Graph) -> Self {
        Self {
            graph,
            table,
            lane: None,
            latest: HashMap::new(),
            under_way: Vec::new(),
            chapters: Vec::new(),
            visited: Vec::new(),
            taken: Vec::new(),
            fired: Vec::new(),
            answers: 0,
        }
    }

    pub fn let_time_pass(&mut self) {
        self.answers += 1;
    }

    pub fn state(&self, state: StateId) -> &'a str {
        &self.graph.states[state].name.text
    }

    pub fn child(&self, child: ChildId) -> &'a str {
        self.table.children.get(child).map_or("child", |child| &child.name.text)
    }

    /// `mail("receipt")`
    pub fn call(&self, action: ActionId, arguments: &str) -> String {
        let name = &self.graph.actions[action].name;
        if arguments.is_empty() { name.to_string() } else { format!("{name}({arguments})") }
    }

    pub fn open(&mut self, title: &str, state: StateId, tone: Tone) {
        let heading = Heading { title: title.into(), way: format!("in {}", self.state(state)), tone, cause: None };
        self.latest.insert(self.lane, self.chapters.len());
        self.chapters.push(Chapter { heading, notes: Vec::new() });
        self.visited.push(self.state(state));
    }

    /// Opens the lane's chapter for a trigger, and says whether it had none under way.
    pub fn begin(&mut self, reason: &Reason<()>, state: StateId) -> bool {
        if self.under_way.contains(&self.lane) {
            return false;
        }
        self.under_way.push(self.lane);
        match reason.trigger() {
            None => self.open("Created", state, Tone::Good),
            Some(Trigger::Arrival) => self.open("Automatic step", state, Tone::Open),
            Some(trigger) => self.open(trigger_text(self.graph, trigger), state, Tone::Open),
        }
        if let Reason::Timer(timer) = *reason {
            self.fired.push(timer);
        }
        true
    }

    fn chapter(&mut self) -> Option<&mut Chapter> {
        let last = self.chapters.len().checked_sub(1)?;
        self.chapters.get_mut(self.latest.get(&self.lane).copied().unwrap_or(last))
    }

    pub fn note(&mut self, text: String, tone: Tone) {
        if let Some(chapter) = self.chapter() {
            chapter.notes.push((text, tone));
        }
    }

    fn conclude(&mut self, source: StateId, target: Option<StateId>, tone: Tone) {
        let way = Heading::arrival(self.state(source), target.map(|target| self.state(target)));
        if let Some(Chapter { heading, .. }) = self.chapter() {
            (heading.way, heading.tone) = (way, tone);
        }
    }

    /// Ends the chapters of the lanes that have read their guards, and have taken no row.
    pub fn end_idle(&mut self, instance: &Configuration<Words>) {
        for lane in instance.lanes().filter(|lane| instance.offer.is_none() && !lane.is_busy()) {
            self.lane = lane.region;
            if self.under_way.contains(&lane.region) {
                self.conclude(lane.state, None, Tone::Bad);
            }
        }
        let is_busy = |region| instance.lanes().any(|lane| lane.region == region && lane.is_busy());
        self.under_way.retain(|&region| instance.offer.is_some() || is_busy(region));
        self.lane = instance.region;
    }

    /// The person has not been asked about an `in(..)`, so only the cause tells of that.
    fn reject(&mut self, state: StateId, cause: &Cause) {
        self.conclude(state, None, Tone::Bad);
        if self.chapter().is_some_and(|chapter| chapter.notes.is_empty()) {
            self.note(cause.text.clone(), Tone::Bad);
        }
    }

    fn refused(&mut self, state: StateId, cause: &Cause) {
        if !self.under_way.contains(&self.lane) {
            self.open("Refused", state, Tone::Bad);
        }
        self.reject(state, cause);
    }

    fn stop(&mut self, state: StateId, cause: &Cause) {
        if self.under_way.contains(&self.lane) {
            self.conclude(state, None, Tone::Bad);
        }
        self.open(if self.graph.kind == Kind::Durable { "Parked" } else { "Stopped" }, state, Tone::Bad);
        self.note(cause.text.clone(), Tone::Bad);
    }

    fn completed(&mut self, work: &Work<Words>, now: &Configuration<Words>) {
        let Some(attempt) = &work.attempt else { return };
        let arguments = if let Some(Task::Act { arguments, .. }) = work.tasks.front() { arguments } else { "" };
        let call = self.call(attempt.action, arguments);
        match attempt.undoes.and_then(|key| now.effect(key)) {
            Some(effect) => {
                let doubt = if effect.in_doubt { ", in case it had taken effect" } else { "" };
                let undone = self.call(effect.action, &effect.arguments);
                self.note(format!("`{call}` undid `{undone}`{doubt}"), Tone::Undo);
            }
            None => self.note(format!("`{call}` completed"), Tone::Good),
        }
    }

    fn arrived(&mut self, work: &Work<Words>, source: StateId) {
        let (Some(row), Some(arrival), graph) = (work.row, work.arrival, self.graph) else { return };
        let outcome = work.failure.as_ref().map_or(Outcome::Taken, |cause| cause.outcome);
        self.conclude(source, arrival.target, if outcome == Outcome::Taken { Tone::Good } else { Tone::Bad });
        self.taken.push((row, outcome));
        if arrival.target.is_some() {
            let is_kept = |state| arrival.within.is_some_and(|within| graph.ancestry(within).any(|kept| kept == state));
            let is_beside = |state| graph.are_concurrent(state, source) && work.scope.home.is_some();
            self.fired.retain(|&timer| is_kept(graph.timers[timer].state) || is_beside(graph.timers[timer].state));
        }
    }
}

impl Host<Written, Words> for Narrator<'_> {
    fn step_limit(&self) -> u32 {
        self.table.step_limit.as_ref().map_or(USUAL_STEP_LIMIT, |limit| limit.value)
    }

    fn arguments(&mut self, call: &Call, _: Option<&()>) -> Result<String, Cause> {
        Ok(call.written.arguments_text())
    }

    fn deadline(&mut self, alarm: Alarm) -> Result<Option<Deadline>, Cause> {
        let delay = match alarm {
            Alarm::Timer(timer) => self.graph.timers[timer].delay,
            Alarm::Timeout(state) => self.graph.states[state].timeout,
        };
        Ok(Some(Deadline { set_at: self.answers, delay }))
    }

    /// Arguments that are written differently may still be equal, so they do not tell calls apart here.
    fn name_call(&self, action: ActionId, place: Option<(StateId, &String)>) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one((action, place.map(|(state, _)| state)))
    }

    fn cause(&self, obstacle: Obstacle) -> Cause {
        let text = obstacle.describe(|state| self.state(state), |action| &self.graph.actions[action].name);
        let overstayed = if let Obstacle::StateTimedOut(state) = obstacle { Some(state) } else { None };
        Cause { overstayed, ..Cause::new(text, Outcome::Failed) }
    }

    fn hear(&mut self, news: News<'_, Words>, now: &Configuration<Words>) {
        self.lane = now.region;
        if let News::Started(work) | News::Rejected(work, _) = news {
            self.begin(&work.firing.reason, now.state);
        }
        let is_end = matches!(news, News::Arrived(_) | News::Abandoned(_) | News::Refused(..) | News::Parked(_));
        match news {
            News::Refused(_, cause) => self.refused(now.state, cause),
            News::MustWait => self.open("It must wait for the action", now.state, Tone::Warn),
            News::Cut(_, cause) => self.note(cause.text.clone(), Tone::Warn),
            News::CancelsChildren(child) => {
                self.note(format!("Each live {} is cancelled", self.child(child)), Tone::Undo)
            }
            News::Completed(work) => self.completed(work, now),
            News::GaveUp(_, cause) => self.note(cause.text.clone(), Tone::Bad),
            News::InDoubt(_) => self.note("It may have taken effect, and has no undo".into(), Tone::Warn),
            News::NothingToUndo(undo) => {
                self.note(format!("`{}` has nothing to undo", self.call(undo, "")), Tone::Undo)
            }
            News::Settled(_) => self.note("`settle` leaves nothing in effect".into(), Tone::Good),
            News::Rejected(_, cause) => self.reject(now.state, cause),
            News::Abandoned(_) => self.conclude(now.state, None, Tone::Bad),
            News::Arrived(work) => self.arrived(work, now.state),
            News::Entered => self.visited.extend(Vec::from_iter(now.lanes().map(|lane| self.state(lane.state)))),
            News::Parked(cause) | News::CutShort(cause) => self.stop(now.state, cause),
            _ => {}
        }
        self.under_way.retain(|&lane| !is_end || lane != now.region);
    }
}
