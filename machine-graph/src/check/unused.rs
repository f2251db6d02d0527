//! `unused`: a declaration that nothing uses.

use super::findings::{Findings, Slips, Subject};
use crate::graph::Graph;
use crate::table::{Name, Table, Trigger, Versions, in_version};
use crate::{Error, Tag};

/// Returns the names that these errors explain.
pub(super) fn states_and_actions(table: &Table, graphs: &[Graph], findings: &mut Findings) -> Slips {
    let mut slips = Slips::new(table.symbols);
    states(table, graphs, &mut slips, findings);
    actions(table, graphs, &mut slips, findings);
    slips
}

pub(super) fn events(table: &Table, findings: &mut Findings) {
    let Some(events) = &table.events else { return };
    let takes_any = table.rows.iter().any(|row| matches!(row.trigger, Trigger::AnyEvent));
    let mut used = vec![takes_any; table.symbols];
    for row in &table.rows {
        if let Trigger::Event { name, .. } = &row.trigger {
            used[name.symbol] = true;
        }
        // An automatic event with no row is reported where it is fired.
        row.auto_event.iter().chain(&row.fail_auto_event).for_each(|event| used[event.value.symbol] = true);
    }
    for name in events.iter().map(|event| &event.name).filter(|name| !used[name.symbol]) {
        findings.add(Tag::Unused, Subject::Name(name.symbol, "event"), |tag| {
            Error::new(tag, name, format!("no row has the event `{name}`"))
                .help("add a row for it, or remove it from `events`")
        });
    }
}

/// For each symbol, the versions whose graph has it among its `names`.
struct Uses(Vec<Vec<u32>>);

impl Uses {
    fn new<'a, Names>(table: &Table, graphs: &'a [Graph], names: impl Fn(&'a Graph) -> Names) -> Self
    where
        Names: Iterator<Item = &'a Name>,
    {
        let mut uses = vec![Vec::new(); table.symbols];
        graphs.iter().for_each(|graph| names(graph).for_each(|name| uses[name.symbol].push(graph.version)));
        Self(uses)
    }

    fn has(&self, name: &Name, versions: &Versions) -> bool {
        self.0[name.symbol].iter().any(|&version| in_version(versions, version))
    }
}

fn these_versions(versions: &Versions) -> &'static str {
    if versions.is_some() { " in these versions" } else { "" }
}

fn states(table: &Table, graphs: &[Graph], slips: &mut Slips, findings: &mut Findings) {
    if table.states.is_empty() {
        return;
    }
    let uses = Uses::new(table, graphs, |graph| graph.states.iter().map(|state| &state.name));
    for state in table.states.iter().filter(|state| !uses.has(&state.name, &state.versions)) {
        let name = &state.name;
        // A terminal state is reported as unreachable, and a child with its parent.
        if table.terminal_names().contains(name) || state.parent.as_ref().is_some_and(|parent| !uses.has(parent, &None))
        {
            continue;
        }
        let undeclared = graphs.iter().flat_map(|graph| &graph.states).filter(|state| state.declaration.is_none());
        let near = findings.nearest(name, undeclared.map(|state| &state.name));
        near.into_iter().chain([name]).for_each(|name| slips.add(name));
        findings.add(Tag::Unused, Subject::Name(name.symbol, "state"), |tag| {
            let remedy = || "add a row that leads to it, or remove it from `states`".into();
            Error::new(tag, name, format!("no row names the state `{name}`{}", these_versions(&state.versions)))
                .help(near.map_or_else(remedy, |near| format!("did you mean `{near}`?")))
        });
    }
}

fn actions(table: &Table, graphs: &[Graph], slips: &mut Slips, findings: &mut Findings) {
    if table.actions.is_empty() {
        return;
    }
    let uses = Uses::new(table, graphs, |graph| graph.actions.iter().map(|action| &action.name));
    // What an unused state would run is not a second mistake, and nor is the undo of an unused action.
    let mut excused = vec![false; table.symbols];
    for state in table.states.iter().filter(|state| !graphs.is_empty() && slips.has(&state.name)) {
        state.entry.iter().chain(&state.exit).for_each(|call| excused[call.name.symbol] = true);
    }
    table.actions.iter().flat_map(|action| &action.undo).for_each(|undo| excused[undo.symbol] = true);
    for action in
        table.actions.iter().filter(|action| !uses.has(&action.name, &action.versions) && !excused[action.name.symbol])
    {
        let name = &action.name;
        let undeclared = graphs.iter().flat_map(|graph| &graph.actions).filter(|action| action.declaration.is_none());
        let near = findings.nearest(name, undeclared.map(|action| &action.name));
        near.into_iter().chain([name]).chain(&action.undo).for_each(|name| slips.add(name));
        findings.add(Tag::Unused, Subject::Name(name.symbol, "action"), |tag| match near {
            Some(near) => Error::new(tag, near, format!("`{near}` is run here, but the declared `{name}` never is"))
                .help(format!("did you mean `{name}`?")),
            None => {
                Error::new(tag, name, format!("nothing runs the action `{name}`{}", these_versions(&action.versions)))
                    .help(format!("add `action: {name}` to a row, or remove it from `actions`"))
            }
        });
    }
}
