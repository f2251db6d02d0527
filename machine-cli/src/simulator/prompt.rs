//! What a person is asked.
//!
//! An address holds each answer as its place among the options, and people keep addresses. So no option may change
//! its place: a new kind goes after all the others, and one that cannot be chosen is barred and stays.

use machine_graph::graph::{ActionId, EventId, Kind, StateId, Trigger, trigger_text};
use machine_step::configuration::{Admission, Alarm, Notice, RunningTimer};
use machine_step::graph::{ChildId, Nature};
use machine_step::{Configuration, Mishap};
use serde::Serialize;

use super::narrator::{Narrator, Words};

#[derive(Serialize)]
pub struct Prompt<'a> {
    pub about: About,
    /// The condition or the call.
    subject: Option<String>,
    pub options: Vec<Choice<'a>>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    Trigger,
    Guard,
    Action,
    Parked,
}

#[derive(Serialize)]
pub struct Choice<'a> {
    label: String,
    /// Why it cannot be chosen.
    pub barred: Option<String>,
    #[serde(skip)]
    pub answer: Answer<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer<'a> {
    Event(EventId),
    Alarm(Alarm),
    Resume,
    Retry,
    /// Whether this part of a guard holds.
    Condition(&'a str, bool),
    Completes,
    Fails(Mishap),
    /// The action completes, and has spawned one child.
    Spawns(ChildId),
    Notice(ChildId, Notice),
    /// The action of the lane that is in this state ends before the one that was asked about.
    Turn(StateId),
}

impl Answer<'_> {
    fn trigger(self) -> Option<Trigger> {
        match self {
            Self::Event(event) => Some(Trigger::Event(event)),
            Self::Alarm(Alarm::Timer(timer)) => Some(Trigger::Timer(timer)),
            Self::Notice(child, notice) => Some(notice.trigger(child)),
            _ => None,
        }
    }
}

impl<'a> Choice<'a> {
    fn new(label: &str, answer: Answer<'a>) -> Self {
        Self { label: label.into(), barred: None, answer }
    }
}

impl<'a> Prompt<'a> {
    pub fn condition(condition: &'a str) -> Self {
        let choice = |(label, holds)| Choice::new(label, Answer::Condition(condition, holds));
        let options = [("Holds", true), ("Does not hold", false)].map(choice).into();
        Self { about: About::Guard, subject: Some(condition.into()), options }
    }

    /// How the action may end, and then what else may happen while it runs.
    pub fn action(narrator: &Narrator, instance: &Configuration<Words>, action: ActionId, call: String) -> Self {
        let graph = narrator.graph;
        let can_be_in_doubt = graph.kind == Kind::Durable && graph.nature(action) == Nature::Ordinary;
        let options = [
            (true, "Succeeds", Answer::Completes),
            (true, "Fails", Answer::Fails(Mishap::Permanent)),
            (graph.actions[action].has_timeout, "Times out", Answer::Fails(Mishap::TimedOut)),
            (can_be_in_doubt, "Its answer is lost", Answer::Fails(Mishap::InDoubt)),
        ];
        let options =
            options.into_iter().filter(|option| option.0).map(|(_, label, answer)| Choice::new(label, answer));
        let mut options: Vec<_> = options.collect();
        for &child in &graph.actions[action].spawns {
            options.push(Choice::new(&format!("Spawns a {}", narrator.child(child)), Answer::Spawns(child)));
        }
        if graph.kind == Kind::Durable && graph.is_concurrent() {
            for lane in instance.lanes().filter(|lane| lane.is_acting() && lane.region != instance.region) {
                let call = lane.attempt().map(|attempt| narrator.call(attempt.action, "")).unwrap_or_default();
                let label = format!("{call} of {} ends first", narrator.state(lane.state));
                options.push(Choice::new(&label, Answer::Turn(lane.state)));
            }
            let is_admitted = |trigger| instance.admission(graph, trigger) != Admission::Later;
            let triggers = Self::trigger(narrator, instance).options.into_iter();
            let admitted = triggers.filter(|choice| choice.answer.trigger().is_some_and(is_admitted));
            options.extend(admitted.map(|choice| Choice { label: format!("Meanwhile {}", choice.label), ..choice }));
        }
        Self { about: About::Action, subject: Some(call), options }
    }

    pub fn parked() -> Self {
        Self { about: About::Parked, subject: None, options: vec![Choice::new("Retry", Answer::Retry)] }
    }

    /// First each event and each way that a timer is written, then a timeout. All other alarms and `resume` follow.
    pub fn trigger(narrator: &Narrator, instance: &Configuration<Words>) -> Self {
        let (graph, alarms) = (narrator.graph, Alarms::of(narrator, instance));
        let mut options = Vec::<Choice>::new();
        for group in instance.lanes().flat_map(|lane| graph.groups_of(lane.state)) {
            let text = trigger_text(graph, group.trigger);
            let is_alike = |alarm| matches!(alarm, Alarm::Timer(timer) if graph.timers[timer].written.text == text);
            let choice = match group.trigger {
                Trigger::Event(event) => Some(Choice::new(text, Answer::Event(event))),
                Trigger::Timer(timer) if !narrator.fired.contains(&timer) => alarms.earliest(is_alike),
                _ => None,
            };
            options.extend(choice.filter(|choice| options.iter().all(|known| known.answer != choice.answer)));
        }
        options.extend(alarms.earliest(|alarm| matches!(alarm, Alarm::Timeout(_))));
        for timer in &alarms.running {
            if options.iter().all(|known| known.answer != Answer::Alarm(timer.alarm)) {
                options.push(alarms.choice(timer));
            }
        }
        if graph.kind != Kind::Durable && has_group(narrator, instance, Trigger::Arrival) {
            options.push(Choice::new("resume", Answer::Resume));
        }
        for &(child, _) in instance.live.iter().filter(|&&(child, _)| instance.hears(graph, child)) {
            for (notice, word) in [(Notice::Ended, "ends"), (Notice::Parked, "parks")] {
                options
                    .push(Choice::new(&format!("a {} {word}", narrator.child(child)), Answer::Notice(child, notice)));
            }
        }
        Self { about: About::Trigger, subject: None, options }
    }
}

fn has_group(narrator: &Narrator, instance: &Configuration<Words>, trigger: Trigger) -> bool {
    instance.lanes().any(|lane| narrator.graph.group(lane.state, trigger).is_some())
}

/// What can come due in one state.
struct Alarms<'a> {
    narrator: &'a Narrator<'a>,
    /// In the order in which an engine fires those that are due at the same moment.
    running: Vec<&'a RunningTimer<Words>>,
}

impl<'a> Alarms<'a> {
    fn of(narrator: &'a Narrator, instance: &'a Configuration<Words>) -> Self {
        let does_something = |alarm| match alarm {
            Alarm::Timer(timer) => has_group(narrator, instance, Trigger::Timer(timer)),
            Alarm::Timeout(_) => true,
        };
        let mut running: Vec<_> = instance.timers.iter().filter(|it| !it.spent && does_something(it.alarm)).collect();
        running.sort_by_key(|timer| matches!(timer.alarm, Alarm::Timeout(_)));
        Self { narrator, running }
    }

    /// An alarm that is sure to fire before `timer`.
    fn ahead_of(&self, timer: &RunningTimer<Words>) -> Option<Alarm> {
        let place = self.running.iter().position(|other| other.alarm == timer.alarm)?;
        let is_ahead = |(index, other): &(usize, &&RunningTimer<Words>)| {
            other.due.is_never_after(timer.due) && (other.due != timer.due || *index < place)
        };
        self.running.iter().enumerate().find(is_ahead).map(|(_, other)| other.alarm)
    }

    /// Of the alarms that are `wanted`, one that can fire first, or else any.
    fn earliest<'b>(&self, wanted: impl Fn(Alarm) -> bool) -> Option<Choice<'b>> {
        let choices = self.running.iter().filter(|timer| wanted(timer.alarm)).map(|timer| self.choice(timer));
        choices.min_by_key(|choice| choice.barred.is_some())
    }

    fn choice<'b>(&self, timer: &RunningTimer<Words>) -> Choice<'b> {
        let barred = self.ahead_of(timer).map(|first| format!("{} comes first", self.label(first)));
        Choice { label: self.label(timer.alarm), barred, answer: Answer::Alarm(timer.alarm) }
    }

    /// An alarm names its state only where another reads the same.
    fn label(&self, alarm: Alarm) -> String {
        let graph = self.narrator.graph;
        let words = |alarm| match alarm {
            Alarm::Timer(timer) => (&*graph.timers[timer].written.text, graph.timers[timer].state),
            Alarm::Timeout(state) => ("the state's timeout", state),
        };
        let (text, state) = words(alarm);
        if self.running.iter().any(|other| other.alarm != alarm && words(other.alarm).0 == text) {
            format!("{text} of {}", self.narrator.state(state))
        } else {
            text.into()
        }
    }
}
