//! Runs the stepper with a person's answers in place of the world and the user's code.

mod breach;
mod narrator;
mod prompt;

use std::collections::HashMap;

use machine_graph::diagram::outline::Outcome;
use machine_graph::graph::{ActionId, Kind, RowId, StateId, Written};
use machine_graph::{Graph, Table};
use machine_step::configuration::{Alarm, Next, Task};
use machine_step::{Configuration, Host, Mishap, Question, Stepper};

pub use self::breach::{BrokenRule, broken_rules};
use self::narrator::{Cause, Narrator, Words};
use self::prompt::{Answer, Prompt};
use crate::timeline::Tone;

/// That of an engine or a plain machine which sets none.
const USUAL_STEP_LIMIT: u32 = 1000;
/// One answer can set off a thousand transitions, so a long address is followed only this far.
const MOST_CHAPTERS: usize = 10_000;

/// How a simulation begins, and what it asks about.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// The external state in which the instance is adopted, or else it is created.
    pub adopted: Option<StateId>,
    /// Whether events come as mail and every undo may fail, as the proofs assume.
    pub is_thorough: bool,
}

/// One instance, stopped at the first question that has no answer yet.
pub struct Simulation<'a> {
    graph: &'a Graph,
    setup: Setup,
    instance: Configuration<Words>,
    pub narrator: Narrator<'a>,
    /// `None` once nothing more can happen.
    pub prompt: Option<Prompt<'a>>,
    /// What has been said of each condition of the group being tried. Rows may share one, and it is asked once.
    conditions: HashMap<&'a str, bool>,
    /// How many transitions have ended.
    transitions: usize,
}

impl<'a> Simulation<'a> {
    pub fn new(table: &Table, graph: &'a Graph, setup: Setup) -> Self {
        let mut narrator =
            Narrator::new(graph, table.step_limit.as_ref().map_or(USUAL_STEP_LIMIT, |limit| limit.value));
        let instance = match setup.adopted {
            Some(state) => {
                narrator.open("Adopted", state, Tone::Good);
                Configuration::adopted(state)
            }
            None => Configuration::created(graph.initial),
        };
        let mut simulation =
            Self { graph, setup, instance, narrator, prompt: None, conditions: HashMap::new(), transitions: 0 };
        simulation.prompt = simulation.advance();
        simulation
    }

    /// Gives the answer at this place among the prompt's options. Says whether there is one that can be given.
    pub fn choose(&mut self, option: usize) -> bool {
        let option = self.prompt.as_ref().and_then(|prompt| prompt.options.get(option));
        let Some(option) = option.filter(|option| option.barred.is_none()) else { return false };
        if self.narrator.chapters.len() > MOST_CHAPTERS {
            return false;
        }
        self.answer(option.answer);
        self.prompt = self.advance();
        true
    }

    pub fn state(&self) -> &'a str {
        self.narrator.state(self.instance.state)
    }

    pub fn status(&self) -> &'static str {
        match &self.instance.parked {
            Some(_) => "parked",
            None if self.prompt.is_none() => "finished",
            None => "running",
        }
    }

    /// The calls in effect, oldest first.
    pub fn effects(&self) -> impl Iterator<Item = String> {
        self.instance.effects.iter().map(|effect| self.narrator.call(effect.action, &effect.arguments))
    }

    fn stepper(&mut self) -> Stepper<'_, Written, Words, Narrator<'a>> {
        Stepper { graph: self.graph, instance: &mut self.instance, host: &mut self.narrator }
    }

    /// Goes on to the next question that is a person's to answer.
    fn advance(&mut self) -> Option<Prompt<'a>> {
        loop {
            if let (Some(Next::Fire(firing)), None) = (&self.instance.next, &self.instance.parked) {
                self.narrator.open_firing(&firing.reason, self.instance.state);
                self.conditions.clear();
            }
            let question = self.stepper().advance();
            self.transitions += usize::from(!matches!(question, Question::Guard(_) | Question::Action(_)));
            let prompt = match question {
                Question::Guard(row) => self.try_guard(row),
                Question::Action(action) => self.try_action(action),
                Question::Between => None,
                Question::Rests if self.graph.is_terminal(self.instance.state) => return None,
                Question::Rests => Some(Prompt::trigger(&self.narrator, &self.instance)),
                Question::Parked if self.graph.kind != Kind::Durable && self.instance.next.is_none() => return None,
                Question::Parked => Some(Prompt::parked()),
            };
            if prompt.is_some() {
                return prompt;
            }
        }
    }

    /// Answers for a guard, unless one of its conditions has yet to be asked about.
    fn try_guard(&mut self, row: RowId) -> Option<Prompt<'a>> {
        let mut conditions = self.graph.rows[row].written.conditions().iter().map(|condition| &*condition.text);
        match conditions.find(|condition| self.conditions.get(condition) != Some(&true)) {
            None => self.stepper().guard_holds(),
            Some(condition) if self.conditions.contains_key(condition) => {
                self.stepper().guard_rejects(Cause::new(format!("`{condition}` does not hold"), Outcome::Rejected));
            }
            Some(condition) => return Some(Prompt::condition(condition)),
        }
        None
    }

    /// Completes an action that cannot fail, or that this setup does not ask about.
    fn try_action(&mut self, action: ActionId) -> Option<Prompt<'a>> {
        let is_rollback = matches!(self.instance.work()?.tasks.front(), Some(Task::Rollback(_)));
        if self.graph.kind == Kind::Infallible || (is_rollback && !self.setup.is_thorough) {
            self.stepper().complete();
            return None;
        }
        Some(Prompt::action(self.graph, action, self.call()))
    }

    /// The call that is being attempted.
    fn call(&self) -> String {
        let arguments = self.instance.arguments().map_or("", String::as_str);
        self.instance.attempt().map(|attempt| self.narrator.call(attempt.action, arguments)).unwrap_or_default()
    }

    fn answer(&mut self, answer: Answer<'a>) {
        self.narrator.let_time_pass();
        match answer {
            Answer::Event(event) if self.setup.is_thorough && self.graph.kind == Kind::Durable => {
                self.stepper().fire_letter(event, ());
            }
            Answer::Event(event) => self.stepper().fire_event(event, ()),
            Answer::Alarm(alarm) => self.stepper().fire_alarm(alarm),
            Answer::Resume => self.stepper().resume(),
            Answer::Retry => self.retry(),
            Answer::Condition(condition, holds) => {
                let (words, tone) = if holds { ("holds", Tone::Good) } else { ("does not hold", Tone::Bad) };
                self.narrator.note(format!("`{condition}` {words}"), tone);
                self.conditions.insert(condition, holds);
            }
            Answer::Completes => drop(self.stepper().complete()),
            Answer::Fails(mishap) => {
                let (words, outcome) = match mishap {
                    Mishap::Permanent => ("failed", Outcome::Failed),
                    Mishap::InDoubt => ("failed with no answer", Outcome::Failed),
                    Mishap::TimedOut => ("timed out", Outcome::TimedOut),
                };
                let cause = Cause::new(format!("`{}` {words}", self.call()), outcome);
                self.stepper().fail_action(cause, mishap);
            }
        }
    }

    fn retry(&mut self) {
        self.narrator.open("Retried", self.instance.state, Tone::Operator);
        match self.instance.parked.as_ref().and_then(|cause| cause.overstayed) {
            Some(state) => {
                let due = self.narrator.deadline(Alarm::Timeout(state)).ok().flatten();
                self.stepper().wait_again(state, due);
            }
            None => self.stepper().retry(),
        }
    }
}
