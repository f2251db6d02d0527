//! `rule`: a path that breaks `never_twice`, `needs` or `clean`.

mod search;
mod steps;

use self::search::{Breach, Goal, Search, TooLong};
use self::steps::{Cause, Step, Steps};
use super::findings::{Findings, Subject};
use super::words;
use crate::graph::{ActionId, Call, Callee, Graph};
use crate::sort;
use crate::table::{Kind, Name, Rule, RuleKind, Table};
use crate::{Error, Tag};

/// The steps and calls that the searches of all versions may look at: some seconds of an unoptimised macro.
const BUDGET: usize = 50_000_000;

pub(super) fn check(table: &Table, graph: &Graph, rules: &[(usize, &Rule)], findings: &mut Findings) {
    if rules.is_empty() {
        return;
    }
    let steps = Steps::new(table, graph);
    let mut budget = BUDGET / table.versions.clone().count().max(1);
    for &(index, rule) in rules {
        let run = |(watched, goal)| {
            Ok(Search { graph, steps: &steps, watched, goal }.run(&mut budget)?.map(|breach| (watched, breach)))
        };
        let breaches: Result<Vec<_>, TooLong> = goals(table, graph, rule).into_iter().map(run).collect();
        let Ok(breaches) = breaches else {
            return findings.add(Tag::Limit, Subject::Rule(index), |tag| {
                Error::new(tag, rule.location, "there are too many paths to prove this rule and those after it")
                    .help("split the machine, or remove some rules")
            });
        };
        if let Some((watched, breach)) = breaches.into_iter().flatten().min_by_key(|(_, breach)| breach.path.len()) {
            findings.add(Tag::Rule, Subject::Rule(index), |tag| {
                describe(tag, table, graph, &steps, rule, watched, &breach)
            });
        }
    }
}

/// The searches that could each find a breach of `rule`, with the action that each watches.
fn goals(table: &Table, graph: &Graph, rule: &Rule) -> Vec<(Option<ActionId>, Goal)> {
    let find = |name: &Name| graph.actions.iter().position(|action| action.name == *name);
    match &rule.kind {
        RuleKind::NeverTwice(action) => find(action).map(|action| (Some(action), Goal::Twice)).into_iter().collect(),
        RuleKind::Needs(action, needed) => {
            let (Some(action), needed) = (find(action), find(needed)) else { return Vec::new() };
            // The engine runs a named undo only if there is an effect for it to end.
            let mut undone = (0..graph.actions.len()).filter(|&other| graph.actions[other].undo == Some(action));
            let is_given = table.kind == Kind::Durable
                && graph.actions[action].is_undo
                && undone.all(|other| Some(other) == needed);
            if is_given { Vec::new() } else { vec![(needed, Goal::Without(action))] }
        }
        RuleKind::Clean(name) => {
            let Some(state) = graph.states.iter().position(|state| state.name == *name) else { return Vec::new() };
            let mut undoable: Vec<_> =
                (0..graph.actions.len()).filter(|&action| graph.actions[action].undo.is_some()).collect();
            sort::by_key(&mut undoable, |&action| &graph.actions[action].name.text);
            undoable.into_iter().map(|action| (Some(action), Goal::Dirty(state))).collect()
        }
    }
}

fn describe(
    tag: Tag,
    table: &Table,
    graph: &Graph,
    steps: &Steps,
    rule: &Rule,
    watched: Option<ActionId>,
    breach: &Breach,
) -> Error {
    let path: Vec<_> = breach.path.iter().map(|&step| &steps.list[step]).collect();
    let watched = watched.map(|action| &graph.actions[action]);
    let undo = watched.and_then(|action| action.undo).map(|undo| &graph.actions[undo].name);
    let durable = table.kind == Kind::Durable;
    let (message, help) = match &rule.kind {
        RuleKind::NeverTwice(action) => (
            format!("`{action}` can start while it is in effect, against `never_twice({action})`"),
            match undo {
                Some(undo) => format!("run `{undo}` before it starts again, or lead to a state from which it cannot"),
                None => format!("lead to a state from which it cannot start again, or give `{action}` an `undo`"),
            } + if durable { "; if each run is final, `settle` after it" } else { "" },
        ),
        RuleKind::Needs(action, needed) => (
            format!("`{action}` can start while `{needed}` is not in effect, against `needs({action}, {needed})`"),
            format!("run `{needed}` on this path and keep it in effect, or lead the path away from `{action}`"),
        ),
        RuleKind::Clean(state) => {
            let (action, undo) =
                watched.map(|action| &action.name).zip(undo).expect("`clean` watches actions with an undo");
            let others =
                if durable { " or `rollback` on the way, or `settle` if it is meant to stand" } else { " on the way" };
            (
                format!("`{state}` can be reached with `{action}` in effect, against `clean({state})`"),
                format!("run `{undo}`{others}"),
            )
        }
    };
    let culprit = breach.call.map(|call| &call.written.name).or_else(|| Some(path.last()?.arrival?.name));
    let mut error = Error::new(tag, culprit.map_or(rule.location, Into::into), message);
    for (index, step) in path.iter().enumerate() {
        let stop = breach.call.filter(|_| index + 1 == path.len());
        error = error.note(format!("{}. {}", index + 1, describe_step(graph, step, stop)));
    }
    if let Some((action, undo)) = watched.zip(undo).filter(|_| matches!(rule.kind, RuleKind::Clean(_))) {
        let mut completed = path.iter().flat_map(|step| step.done.iter().chain(step.route)).map(Call::name);
        if completed.rfind(|name| [&action.name, undo].contains(name)) == Some(undo) {
            error = error.note(format!("`{undo}` undoes only the newest effect, and an earlier one remains"));
        }
    }
    if path.iter().filter_map(|step| step.row).any(|row| !row.written.conditions().is_empty()) {
        error = error.note("a rule must hold whichever way the guards go");
    }
    error.help(help)
}

/// `Paid + Ship => Failed: runs pack, ship fails`. It ends early at `stop`, the call that breaks the rule.
fn describe_step(graph: &Graph, step: &Step, stop: Option<&Call>) -> String {
    let arrival = step.arrival.map_or("_", |arrival| &graph.states[arrival.leaf].name.text);
    let head = match (step.cause, step.group()) {
        (_, Some(group)) => format!("{} => {arrival}", words::group(graph, group)),
        (Cause::Adoption, None) => format!("adopted in {arrival}, with nothing in effect"),
        (_, None) => format!("starts in {arrival}"),
    };
    let mut parts: Vec<(Option<&Call>, String)> = Vec::new();
    let runs = |call| (Some(call), format!("runs {}", Call::name(call)));
    if matches!(step.cause, Cause::Rejected(_)) {
        parts.push((None, "no guard holds".into()));
    }
    parts.extend(step.done.iter().map(runs));
    let fails = if matches!(step.cause, Cause::TimedOut(_)) { "times out" } else { "fails" };
    parts.extend(step.failed.map(|call| (Some(call), format!("{} {fails}", call.name()))));
    let is_undoable =
        |call: &Call| matches!(call.callee, Callee::Action(action) if graph.actions[action].undo.is_some());
    if step.is_saga && step.done.iter().any(is_undoable) {
        parts.push((None, "what has an undo is undone".into()));
    }
    parts.extend(step.route.iter().map(runs));
    parts.extend(step.route_failed.map(|call| (Some(call), format!("{} fails", call.name()))));
    if let Some(stop) = stop {
        parts.truncate(parts.iter().take_while(|(call, _)| !call.is_some_and(|call| std::ptr::eq(call, stop))).count());
        parts.push((None, format!("starts {}", stop.name())));
    }
    let parts: Vec<_> = parts.into_iter().map(|(_, text)| text).collect();
    if parts.is_empty() { head } else { format!("{head}: {}", parts.join(", ")) }
}

impl Call {
    fn name(&self) -> &Name {
        &self.written.name
    }
}
