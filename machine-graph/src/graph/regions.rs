//! Regions, history and `in(..)` in one version, and what a move among them leaves and enters.

use std::rc::Rc;

use super::lower::Lowering;
use super::{Border, Call, Graph, History, InGuard, InTest, Place, Row, StateId};
use crate::error::nearest;
use crate::table::{self, Field, Name};
use crate::{Error, Tag};

impl Lowering<'_> {
    /// Gives each state its regions in the order `declared`, and marks where each region is complete.
    pub(super) fn connect_regions(&mut self, declared: &[&Rc<table::State>]) {
        for declaration in declared.iter().filter(|state| state.region.is_some()) {
            let Some(region) = self.state_ids[declaration.name.symbol] else { continue };
            let Some(fork) = self.graph.states[region].parent else { continue };
            self.graph.states[fork].regions.push(region);
        }
        self.graph.link();
        if !self.graph.has_regions() {
            return;
        }
        let mut is_listed = vec![false; self.graph.states.len()];
        for declaration in declared {
            let Some(region) = self.state_ids[declaration.name.symbol] else { continue };
            for name in declaration.region.iter().flat_map(|region| &region.terminal) {
                match self.state_ids[name.symbol] {
                    Some(state) if state != region && self.graph.region_of(state) == Some(region) => {
                        is_listed[state] = true;
                    }
                    // One that no row names is unused, or another version's.
                    None if self.table.states.iter().any(|state| state.name == *name) => {}
                    _ => self.report_stray_terminal(name, region),
                }
            }
        }
        for state in 0..self.graph.states.len() {
            let completes = self.graph.in_lane(state).any(|outer| is_listed[outer]);
            self.graph.states[state].completes = completes;
        }
        self.check_ends_outside_regions();
    }

    fn report(&mut self, error: Error) {
        if !self.table.incomplete {
            self.errors.push(error);
        }
        self.lost = true;
    }

    fn report_stray_terminal(&mut self, name: &Name, region: StateId) {
        let own = (0..self.graph.states.len()).filter(|&state| self.graph.region_of(state) == Some(region));
        let near = nearest(&name.text, own.map(|state| &*self.graph.states[state].name.text));
        let help = near.map_or("name one of the region's `states`".into(), |near| format!("did you mean `{near}`?"));
        let message = format!("`{name}` is not a state of region `{}`", self.graph.states[region].name);
        self.report(Error::new(Tag::UnknownName, name, message).help(help));
    }

    /// The machine ends only as a whole, and a wildcard covers a state with regions only so.
    fn check_ends_outside_regions(&mut self) {
        let table = self.table;
        for name in table.terminal_names() {
            let Some(state) = self.state_ids[name.symbol] else { continue };
            if self.graph.region_of(state).is_some() {
                let error =
                    Error::new(Tag::Misuse, name, format!("the machine cannot end in `{name}`, inside a region"));
                self.report(error.help("list it in the region's own `terminal`, and go on with a row for `done`"));
            } else if regions_within(&self.graph, state).next().is_some() {
                let error = Error::new(Tag::Misuse, name, format!("`{name}` is terminal, so it cannot hold regions"));
                self.report(error.help("nothing happens in a terminal state: lead to another with a row for `done`"));
            }
        }
        for row in self.written.clone() {
            let table::Source::Wildcard { except, .. } = &row.source else { continue };
            for name in except {
                let Some(state) = self.state_ids[name.symbol].filter(|&it| self.graph.region_of(it).is_some()) else {
                    continue;
                };
                let fork = &self.graph.states[self.graph.outermost(state)].name;
                let error = Error::new(Tag::Misuse, name, format!("`_` covers `{fork}` as a whole, and not `{name}`"));
                self.report(error.help(format!("leave out `{fork}`, or add `guard: !in({name})`")));
            }
        }
    }

    /// Gives each state its entries and exits, of which the stepper makes the lists that depend on more than one state.
    pub(super) fn list_entries_and_exits(&mut self) {
        for state in 0..self.graph.states.len() {
            let Some(declaration) = self.graph.states[state].declaration.clone() else { continue };
            let entry = declaration.entry.iter().map(|call| self.call(call, Place::Entry(state))).collect();
            let exit = declaration.exit.iter().map(|call| self.call(call, Place::Exit(state))).collect();
            (self.graph.states[state].entry, self.graph.states[state].exit) = (entry, exit);
        }
    }

    pub(super) fn history(&mut self, written: &table::Row) -> Option<History> {
        let (history, name) = (written.history.as_ref()?, written.target.as_ref()?);
        let state = self.state(name);
        if self.graph.states[state].is_leaf() && !self.graph.is_fork(state) {
            let error = Error::new(Tag::Misuse, history.location, format!("`{name}` has no states to go back to"));
            self.report(error.help("name the parent whose last child should be entered, or remove this"));
            return None;
        }
        Some(History { state, is_deep: history.value == table::History::Deep })
    }

    pub(super) fn in_guard(&mut self, written: &table::Row) -> Option<InGuard> {
        Some(InGuard { test: self.in_test(written.in_test.as_ref()?), is_whole: written.rust_conditions().is_empty() })
    }

    /// An instance is never in a state that its version lacks.
    fn in_test(&self, test: &table::InTest) -> InTest {
        let all = |tests: &[table::InTest]| tests.iter().map(|test| self.in_test(test)).collect();
        match test {
            table::InTest::In(name) => self.state_ids[name.symbol].map_or(InTest::Any(Vec::new()), InTest::In),
            table::InTest::Not(test) => InTest::Not(Box::new(self.in_test(test))),
            table::InTest::All(tests) => InTest::All(all(tests)),
            table::InTest::Any(tests) => InTest::Any(all(tests)),
        }
    }

    /// Reports a move from `source` to `name` in another region of the same state.
    pub(super) fn check_crossing(&mut self, source: StateId, name: &Name) {
        let (graph, target) = (&self.graph, self.state(name));
        if !graph.has_regions() || !graph.are_concurrent(source, target) {
            return;
        }
        let region = |own, other| {
            let apart = graph.ancestry(own).take_while(|&outer| !graph.contains(outer, other));
            &graph.states[apart.last().unwrap_or(own)].name
        };
        let (from, to) = (region(source, target), region(target, source));
        let error =
            Error::new(Tag::CrossRegion, name, format!("this leads from region `{from}` into its sibling `{to}`"));
        self.report(
            error.help(format!("let `{to}` move by a row of its own: on the same event, or with `guard: in(..)`")),
        );
    }
}

/// The regions that are `state` or lie in it.
pub fn regions_within(graph: &Graph, state: StateId) -> impl Iterator<Item = StateId> {
    (0..graph.states.len()).filter(move |&region| graph.is_region(region) && graph.contains(state, region))
}

/// The states inside `border` that a move to `target` enters if nothing is remembered, in the order of their entries.
#[must_use]
pub fn entered_by(graph: &Graph, border: Border, target: StateId) -> Vec<StateId> {
    let children = |parent: Option<StateId>| match parent.map(|parent| &graph.states[parent]) {
        Some(fork) if !fork.regions.is_empty() => fork.regions.iter().rev().copied().collect(),
        state => {
            let named = graph.ancestry(target).find(|&outer| graph.states[outer].parent == parent);
            Vec::from_iter(named.or_else(|| state?.initial))
        }
    };
    let mut to_enter = border.only.map_or_else(|| children(border.within), |region| vec![region]);
    let mut entered = Vec::new();
    while let Some(state) = to_enter.pop() {
        entered.push(state);
        to_enter.extend(children(Some(state)));
    }
    entered
}

/// The states that `row` may enter, whatever is remembered.
pub(super) fn possibly_entered(graph: &Graph, row: &Row) -> Vec<StateId> {
    let Some(target) = row.target else { return Vec::new() };
    let mut entered = entered_by(graph, graph.border(row.source, row.within, target), target);
    if let Some(history) = row.history {
        entered.retain(|&state| state == history.state || !graph.contains(history.state, state));
        let is_inside = |&state: &StateId| state != history.state && graph.contains(history.state, state);
        entered.extend((0..graph.states.len()).filter(is_inside));
    }
    entered
}

/// Each call that `row` may run on the way to its target, wherever the other regions are and whatever is remembered.
#[must_use]
pub fn possible_calls<'a>(graph: &'a Graph, row: &'a Row) -> Vec<&'a Call> {
    let mut calls: Vec<_> = row.calls.iter().collect();
    if let Some(target) = row.target.filter(|_| graph.has_regions() || row.history.is_some()) {
        let border = graph.border(row.source, row.within, target);
        let may_be_left = |&state: &StateId| {
            !graph.states[state].exit.is_empty()
                && graph.is_inside(state, border)
                && (graph.contains(row.source, state) || graph.are_concurrent(row.source, state))
        };
        calls.extend((0..graph.states.len()).filter(may_be_left).flat_map(|state| &graph.states[state].exit));
        calls.extend(possibly_entered(graph, row).into_iter().flat_map(|state| &graph.states[state].entry));
    }
    calls
}

/// The data that `state` declares, without that of its parents.
#[must_use]
pub fn own_data(graph: &Graph, state: StateId) -> &[Field] {
    let inherited = graph.states[state].parent.map_or(0, |parent| graph.states[parent].data().len());
    graph.states[state].data().get(inherited..).unwrap_or_default()
}
