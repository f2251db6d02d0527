//! The path on which the proofs find a rule broken, as the answers that lead a simulation along it.

use machine_graph::rules::{BUDGET, counterexample};
use machine_graph::table::RuleKind;
use machine_graph::{Graph, Table};
use machine_step::configuration::Alarm;
use machine_step::explore::{Happening, Input, Transition};
use serde::Serialize;

use super::prompt::{About, Answer};
use super::{Setup, Simulation};

#[derive(Clone, Serialize)]
pub struct BrokenRule {
    /// As written.
    rule: String,
    /// What is wrong where the path ends.
    complaint: String,
    is_warning: bool,
    /// The state in which the path's instance is adopted.
    adopted: Option<String>,
    /// The answers of a thorough simulation.
    answers: Vec<usize>,
    /// Whether they reach the path's end. The proofs let guards and timers go ways that a simulation may rule out.
    is_whole: bool,
}

/// The rules of `table` that this version of it breaks.
pub fn broken_rules(table: &Table, graph: &Graph) -> Vec<BrokenRule> {
    let mut budget = BUDGET;
    let broken = table.rules.iter().filter_map(|rule| {
        let found = counterexample(graph, rule, &mut budget).ok()??;
        let path = found.breach.path;
        let adopted = if let Input::Adopt(state) = path.first()?.input { Some(state) } else { None };
        let (answers, is_whole) = follow(Simulation::new(table, graph, Setup { adopted, is_thorough: true }), &path);
        let watched = found.breach.watched.map_or("", |action| &graph.actions[action].name.text);
        let (rule, complaint) = match &rule.kind {
            RuleKind::NeverTwice(action) => {
                (format!("never_twice({action})"), format!("`{action}` starts while it is in effect"))
            }
            RuleKind::Needs(action, needed) => {
                (format!("needs({action}, {needed})"), format!("`{action}` starts while `{needed}` is not in effect"))
            }
            RuleKind::Clean(state) => {
                (format!("clean({state})"), format!("`{state}` is reached with `{watched}` in effect"))
            }
        };
        let adopted = adopted.map(|state| graph.states[state].name.to_string());
        Some(BrokenRule { rule, complaint, is_warning: found.is_warning, adopted, answers, is_whole })
    });
    broken.collect()
}

/// The answers that keep a simulation on `path`, and whether they take it to the end.
fn follow(mut simulation: Simulation, path: &[Transition]) -> (Vec<usize>, bool) {
    let mut endings: Vec<_> = path.iter().map(|transition| transition.happenings.iter().filter_map(ending)).collect();
    let (graph, mut answers) = (simulation.graph, Vec::new());
    while let (Some(prompt), Some(transition)) = (&simulation.prompt, path.get(simulation.transitions)) {
        let wanted = match (prompt.about, prompt.options.first().map(|option| option.answer)) {
            (About::Action, _) => endings[simulation.transitions].next(),
            (_, Some(Answer::Condition(text, _))) => Some(Answer::Condition(text, must_hold(graph, transition, text))),
            _ => trigger(transition.input),
        };
        // The path ends with the start of the action that breaks the rule.
        let Some(wanted) = wanted else { return (answers, simulation.transitions + 1 == path.len()) };
        match prompt.options.iter().position(|option| option.answer == wanted) {
            Some(option) if simulation.choose(option) => answers.push(option),
            _ => return (answers, false),
        }
    }
    let is_whole = simulation.transitions >= path.len();
    (answers, is_whole)
}

fn trigger<'a>(input: Input) -> Option<Answer<'a>> {
    match input {
        Input::Event(event) => Some(Answer::Event(event)),
        Input::Timer(timer) => Some(Answer::Alarm(Alarm::Timer(timer))),
        Input::Retry => Some(Answer::Retry),
        Input::Resume => Some(Answer::Resume),
        _ => None,
    }
}

fn ending<'a>(happening: &Happening) -> Option<Answer<'a>> {
    match *happening {
        Happening::Completes(_) => Some(Answer::Completes),
        Happening::Fails { mishap, .. } => Some(Answer::Fails(mishap)),
        _ => None,
    }
}

/// Whether the row that the transition takes has this condition.
fn must_hold(graph: &Graph, transition: &Transition, condition: &str) -> bool {
    transition.happenings.iter().any(|happening| match *happening {
        Happening::Takes(row) => graph.rows[row].written.conditions().iter().any(|each| each.text == condition),
        _ => false,
    })
}
