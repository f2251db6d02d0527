//! The path by which the prover says that a rule is broken, as a script for running code.

use std::collections::VecDeque;

use machine_graph::Graph;
use machine_graph::rules::Counterexample;
use machine_step::Mishap;
use machine_step::explore::{self, Happening, Transition};

use crate::ledger::Fate;
use crate::table::{Name, Rule, name};

/// A path that should break a rule.
#[derive(Clone, Debug)]
pub struct Path {
    /// That rule.
    pub rule: Rule,
    /// The version on which the instance is created.
    pub version: u32,
    /// Whether the compiler only warns of it.
    pub is_warning: bool,
    /// What is done to the instance after its creation.
    pub inputs: Vec<Input>,
    /// The answers to its questions, in order.
    pub cues: VecDeque<Cue>,
}

/// Something that is done to an instance from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// An event comes.
    Event(Name),
    /// An event comes that the state would put aside if it came by mail.
    DeferredEvent(Name),
    /// The timer of the row with this index comes due.
    Timer(usize),
    /// An operator retries.
    Retry,
    /// The owner of a plain machine resumes it.
    Resume,
}

/// The answer to one question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Whether the guard of the row with this index holds.
    Guard(usize, bool),
    /// How each attempt at this action or undo ends.
    Call(Name, Fate),
    /// Each attempt at this action times out.
    Timeout(Name),
}

impl Path {
    pub(crate) fn new(graph: &Graph, rule: Rule, Counterexample { breach, is_warning }: &Counterexample) -> Self {
        let (mut cues, mut undoes_needed) = (VecDeque::new(), false);
        let action_name = |action: usize| name(&graph.actions[action].name.text);
        for &happening in breach.path.iter().flat_map(|transition| &transition.happenings) {
            match happening {
                Happening::Guard { row, holds } => cues.push_back(Cue::Guard(graph.rows[row].written.index, holds)),
                Happening::Starts { action, undoes, .. } => {
                    undoes_needed = matches!(rule, Rule::Needs(..)) && undoes.is_some() && undoes == breach.watched;
                    cues.push_back(Cue::Call(action_name(action), Fate::Done));
                }
                Happening::Fails { action, mishap } => {
                    cues.pop_back();
                    // A call in doubt has done nothing, unless its having landed is what breaks the rule.
                    cues.push_back(match mishap {
                        Mishap::Permanent => Cue::Call(action_name(action), Fate::Refused),
                        Mishap::InDoubt if undoes_needed => Cue::Call(action_name(action), Fate::LostAnswer),
                        Mishap::InDoubt => Cue::Call(action_name(action), Fate::LostRequest),
                        Mishap::TimedOut => Cue::Timeout(action_name(action)),
                    });
                }
                _ => {}
            }
        }
        let inputs = breach.path.iter().filter_map(|transition| input(graph, transition)).collect();
        Self { rule, version: graph.version, is_warning: *is_warning, inputs, cues }
    }

    /// Each feature that any path can have, and whether this one has it.
    #[must_use]
    pub fn features(&self) -> [(&'static str, bool); 7] {
        let a_cue = |test: fn(&Cue) -> bool| self.cues.iter().any(test);
        [
            ("a path against `never_twice`", matches!(self.rule, Rule::NeverTwice(_))),
            ("a path against `needs`", matches!(self.rule, Rule::Needs(..))),
            ("a path against `clean`", matches!(self.rule, Rule::Clean(_))),
            ("a path that is an error", !self.is_warning),
            ("a path that is a warning", self.is_warning),
            ("a path with a guard that refuses", a_cue(|cue| matches!(cue, Cue::Guard(_, false)))),
            ("a path with a call that fails", a_cue(|cue| matches!(cue, Cue::Call(_, Fate::Refused)))),
        ]
    }
}

fn input(graph: &Graph, transition: &Transition) -> Option<Input> {
    Some(match transition.input {
        explore::Input::Create | explore::Input::Automatic => return None,
        explore::Input::Adopt(_) => unreachable!("no random table has an external state"),
        explore::Input::Event(event) => {
            let is_deferred = graph.defers(graph.groups[transition.group?].source, event);
            let event = name(&graph.events[event].name.text);
            if is_deferred { Input::DeferredEvent(event) } else { Input::Event(event) }
        }
        explore::Input::Timer(timer) => Input::Timer(graph.timers[timer].row),
        explore::Input::Retry => Input::Retry,
        explore::Input::Resume => Input::Resume,
        _ => unreachable!("no such table has regions, interrupts or children"),
    })
}
