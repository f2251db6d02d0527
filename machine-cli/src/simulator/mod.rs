//! Runs the stepper with a person's answers in place of the world and the user's code.

mod breach;
mod narrator;
mod prompt;

use std::collections::HashMap;

use machine_graph::diagram::outline::Outcome;
use machine_graph::graph::{ActionId, Kind, RowId, StateId, Written};
use machine_graph::{Graph, Table};
use machine_step::configuration::{Alarm, Reason, Task};
use machine_step::graph::Nature;
use machine_step::{Configuration, Host, Mishap, Question, Stepper};

pub use self::breach::{BrokenRule, broken_rules};
use self::narrator::{Cause, Narrator, Words};
use self::prompt::{Answer, Prompt};
use crate::timeline::Tone;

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
    /// How many guards have been answered for.
    guards: usize,
}

impl<'a> Simulation<'a> {
    pub fn new(table: &'a Table, graph: &'a Graph, setup: Setup) -> Self {
        let mut narrator = Narrator::new(table, graph);
        let instance = match setup.adopted {
            Some(state) => {
                narrator.open("Adopted", state, Tone::Good);
                Configuration::adopted(state)
            }
            None => {
                narrator.begin(&Reason::Creation, graph.initial);
                Configuration::created(graph.initial)
            }
        };
        let mut simulation =
            Self { graph, setup, instance, narrator, prompt: None, conditions: HashMap::new(), guards: 0 };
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
        let answer = option.answer;
        self.answer(answer);
        // The stepper itself always asks first about the first lane that acts.
        let turned = self.instance.attempt().filter(|_| matches!(answer, Answer::Turn(_))).map(|it| it.action);
        self.prompt = turned.and_then(|action| self.try_action(action)).or_else(|| self.advance());
        true
    }

    pub fn state(&self) -> &'a str {
        self.narrator.state(self.instance.main.state)
    }

    /// The states that its regions are in.
    pub fn active(&self) -> impl Iterator<Item = &'a str> {
        self.instance.regions.iter().map(|lane| self.narrator.state(lane.state))
    }

    pub fn status(&self) -> &'static str {
        match self.instance.cause() {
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
            let question = self.stepper().advance();
            self.narrator.end_idle(&self.instance);
            let prompt = match question {
                Question::Guard(row) => self.try_guard(row),
                Question::Action(action) => self.try_action(action),
                Question::Between => None,
                Question::Rests if self.graph.is_terminal(self.instance.main.state) => return None,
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
        let firing = self.instance.offer.as_ref().map(|offer| &offer.firing).or(self.instance.firing());
        if firing.is_some_and(|firing| self.narrator.begin(&firing.reason, self.instance.state)) {
            self.conditions.clear();
        }
        let mut conditions = self.graph.rows[row].written.rust_conditions().iter().map(|condition| &*condition.text);
        match conditions.find(|condition| self.conditions.get(condition) != Some(&true)) {
            None => self.stepper().guard_holds(),
            Some(condition) if self.conditions.contains_key(condition) => {
                self.stepper().guard_rejects(Cause::new(format!("`{condition}` does not hold"), Outcome::Rejected));
            }
            Some(condition) => return Some(Prompt::condition(condition)),
        }
        self.guards += 1;
        None
    }

    /// Completes an action that cannot fail, or that this setup does not ask about.
    fn try_action(&mut self, action: ActionId) -> Option<Prompt<'a>> {
        let is_rollback = matches!(self.instance.work()?.tasks.front(), Some(Task::Rollback(_)));
        if !can_fail(self.graph, action) || (is_rollback && !self.setup.is_thorough) {
            self.stepper().complete();
            return None;
        }
        Some(Prompt::action(&self.narrator, &self.instance, action, self.call()))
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
            Answer::Notice(child, notice) => self.stepper().fire_notice(child, notice, ()),
            Answer::Turn(state) => {
                let lane = self.instance.lanes().position(|lane| lane.state == state);
                self.instance.turn = lane.unwrap_or(0);
                self.narrator.lane = self.instance.region;
            }
            Answer::Spawns(child) => {
                self.stepper().spawned(child, 1);
                self.stepper().complete();
            }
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

fn can_fail(graph: &Graph, action: ActionId) -> bool {
    graph.kind != Kind::Infallible && graph.nature(action) != Nature::Inline
}
