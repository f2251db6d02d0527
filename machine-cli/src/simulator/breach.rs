//! The path on which the proofs find a rule broken, as the answers that lead a simulation along it.

use machine_graph::graph::RowId;
use machine_graph::rules::{BUDGET, counterexample};
use machine_graph::table::RuleKind;
use machine_graph::{Graph, Table};
use machine_step::configuration::{Alarm, Notice};
use machine_step::explore::{Happening, Input, Transition};
use serde::Serialize;

use super::prompt::Answer;
use super::{Setup, Simulation, can_fail};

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
    let (graph, mut answers) = (simulation.graph, Vec::new());
    let mut moves = path.iter().flat_map(|transition| moves(graph, transition)).peekable();
    // The search and the simulation are asked about the same guards, in the same order.
    let guards = path.iter().flat_map(|transition| {
        transition.happenings.iter().filter_map(move |happening| match *happening {
            Happening::Guard { row, .. } => Some((transition, row)),
            _ => None,
        })
    });
    let guards: Vec<_> = guards.collect();
    while let Some(prompt) = &simulation.prompt {
        let wanted = match prompt.options.first().map(|option| option.answer) {
            Some(Answer::Condition(text, _)) => {
                let guard = guards.get(simulation.guards);
                guard.map(|&(transition, row)| Answer::Condition(text, must_hold(graph, transition, row, text)))
            }
            _ => {
                moves.next_if_eq(&Some(Answer::Turn(simulation.instance.state)));
                moves.peek().copied().flatten().inspect(|_| _ = moves.next())
            }
        };
        let Some(wanted) = wanted else { break };
        match prompt.options.iter().position(|option| option.answer == wanted) {
            Some(option) if simulation.choose(option) => answers.push(option),
            _ => return (answers, false),
        }
    }
    (answers, moves.next().is_none())
}

/// What a person does to make a transition, apart from saying how guards go. `None` is what nobody can do.
fn moves<'a>(graph: &Graph, transition: &Transition) -> Vec<Option<Answer<'a>>> {
    let mut moves = match transition.input {
        Input::Create | Input::Adopt(_) | Input::Automatic => vec![],
        Input::Event(event) => vec![Some(Answer::Event(event))],
        Input::Timer(timer) => vec![Some(Answer::Alarm(Alarm::Timer(timer)))],
        Input::Retry => vec![Some(Answer::Retry)],
        Input::Resume => vec![Some(Answer::Resume)],
        Input::Answer(state) => vec![Some(Answer::Turn(state))],
        Input::Ended(child) => vec![Some(Answer::Notice(child, Notice::Ended))],
        Input::Parked(child) => vec![Some(Answer::Notice(child, Notice::Parked))],
        Input::Unseen(_) => vec![None],
    };
    let mut spawned = None;
    for happening in &transition.happenings {
        match *happening {
            Happening::Spawns(child) => spawned = Some(child),
            Happening::Completes(action) if can_fail(graph, action) => {
                moves.push(Some(spawned.take().map_or(Answer::Completes, Answer::Spawns)));
            }
            Happening::Fails { mishap, .. } => moves.push(Some(Answer::Fails(mishap))),
            _ => {}
        }
    }
    moves
}

/// Whether the row that the transition takes in the group of the `asked` one has this condition.
fn must_hold(graph: &Graph, transition: &Transition, asked: RowId, condition: &str) -> bool {
    transition.happenings.iter().any(|happening| match *happening {
        Happening::Takes(row) if graph.group_of(asked).rows.contains(&row) => {
            graph.rows[row].written.rust_conditions().iter().any(|each| each.text == condition)
        }
        _ => false,
    })
}
