//! What a person is asked.
//!
//! An address holds each answer as its place among the options, and people keep addresses. So no option may change
//! its place: a new kind goes after all the others, and one that cannot be chosen is barred and stays.

use machine_graph::Graph;
use machine_graph::graph::{ActionId, EventId, Kind, Trigger, trigger_text};
use machine_step::configuration::{Alarm, RunningTimer};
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

    pub fn action(graph: &Graph, action: ActionId, call: String) -> Self {
        let options = [
            (true, "Succeeds", Answer::Completes),
            (true, "Fails", Answer::Fails(Mishap::Permanent)),
            (graph.actions[action].has_timeout, "Times out", Answer::Fails(Mishap::TimedOut)),
            (graph.kind == Kind::Durable, "Its answer is lost", Answer::Fails(Mishap::InDoubt)),
        ];
        let options =
            options.into_iter().filter(|option| option.0).map(|(_, label, answer)| Choice::new(label, answer));
        Self { about: About::Action, subject: Some(call), options: options.collect() }
    }

    pub fn parked() -> Self {
        Self { about: About::Parked, subject: None, options: vec![Choice::new("Retry", Answer::Retry)] }
    }

    /// First each event and each way that a timer is written, then a timeout. All other alarms and `resume` follow.
    pub fn trigger(narrator: &Narrator, instance: &Configuration<Words>) -> Self {
        let (graph, alarms) = (narrator.graph, Alarms::of(narrator, instance));
        let mut options = Vec::<Choice>::new();
        for group in graph.groups_of(instance.state) {
            let text = trigger_text(graph, group.trigger);
            let is_alike = |alarm| matches!(alarm, Alarm::Timer(timer) if graph.timers[timer].written.text == text);
            match group.trigger {
                Trigger::Event(event) => options.push(Choice::new(text, Answer::Event(event))),
                Trigger::Timer(timer) if !narrator.fired.contains(&timer) => {
                    let is_new = |choice: &Choice| options.iter().all(|known| known.answer != choice.answer);
                    options.extend(alarms.earliest(is_alike).filter(is_new));
                }
                _ => {}
            }
        }
        options.extend(alarms.earliest(|alarm| matches!(alarm, Alarm::Timeout(_))));
        for timer in &alarms.running {
            if options.iter().all(|known| known.answer != Answer::Alarm(timer.alarm)) {
                options.push(alarms.choice(timer));
            }
        }
        if graph.kind != Kind::Durable && graph.group(instance.state, Trigger::Arrival).is_some() {
            options.push(Choice::new("resume", Answer::Resume));
        }
        Self { about: About::Trigger, subject: None, options }
    }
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
            Alarm::Timer(timer) => narrator.graph.group(instance.state, Trigger::Timer(timer)).is_some(),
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
