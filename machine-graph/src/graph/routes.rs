//! The exits and entries that a move runs, on the way to its target or to a failure state.

use super::lower::{Lowering, TooLarge};
use super::{Call, Failure, Origin, Place, Route, Row, StateId, details};
use crate::sort;
use crate::table::Name;

impl Lowering<'_> {
    /// The innermost parent that `row` does not leave on its way to `name`, which ends in the leaf `target`.
    pub(super) fn within(&self, row: &Row, name: &Name, target: StateId) -> Option<StateId> {
        let written_for = if let Origin::Parent(parent) = row.origin { parent } else { row.source };
        let outer = self.graph.states[written_for].parent;
        if self.state(name) == written_for {
            return outer;
        }
        // Which child a history enters is not known yet, so the row leaves them all.
        let goal =
            if row.history.is_some() && row.written.target.as_ref() == Some(name) { self.state(name) } else { target };
        let stays_in_source = row.origin == Origin::Named && self.graph.contains(row.source, self.state(name));
        let mut around = self.graph.ancestry(row.source).skip(usize::from(!stays_in_source));
        around.find(|&parent| self.graph.contains(parent, goal))
    }

    /// What `within` is for a row that says `reenter`, if it is between a state and one that holds it.
    pub(super) fn outside_both(&self, row: &Row, name: &Name) -> Option<Option<StateId>> {
        let written_for = if let Origin::Parent(parent) = row.origin { parent } else { row.source };
        let named = self.state(name);
        let outer =
            [(written_for, named), (named, written_for)].into_iter().find(|&(a, b)| self.graph.contains(a, b))?.0;
        Some(self.graph.states[outer].parent)
    }

    /// `leaf` and its parents inside `within`, from the inside out.
    fn path(&self, leaf: StateId, within: Option<StateId>) -> Vec<StateId> {
        self.graph.ancestry(leaf).take_while(|&state| Some(state) != within).collect()
    }

    fn exits_of(&self, state: StateId) -> impl Iterator<Item = Call> {
        let written = self.graph.states[state].declaration.iter().flat_map(|declaration| &declaration.exit);
        written.map(move |call| self.call(call, Place::Exit(state)))
    }

    fn exits(&self, leaf: StateId, within: Option<StateId>) -> Vec<Call> {
        self.path(leaf, within).into_iter().flat_map(|state| self.exits_of(state)).collect()
    }

    pub(super) fn entries(&self, within: Option<StateId>, leaf: StateId) -> Vec<Call> {
        let mut calls = Vec::new();
        for state in self.path(leaf, within).into_iter().rev() {
            let written = self.graph.states[state].declaration.iter().flat_map(|declaration| &declaration.entry);
            calls.extend(written.map(|call| self.call(call, Place::Entry(state))));
        }
        calls
    }

    pub(super) fn calls(&self, row: &Row) -> Vec<Call> {
        let own = row.written.actions.iter().map(|call| self.call(call, Place::Row));
        match row.target {
            Some(target) if !self.table.states.is_empty() => self
                .exits(row.source, row.within)
                .into_iter()
                .chain(own)
                .chain(self.entries(row.within, target))
                .collect(),
            _ if row.written.actions.is_empty() => Vec::new(),
            _ => own.collect(),
        }
    }

    /// The edge from `row` to the failure state `name`, for a failure of any of the row's first `calls` calls.
    pub(super) fn failure(&mut self, row: &Row, name: &Name, calls: usize) -> Result<Failure, TooLarge> {
        let target = self.enter(name);
        self.check_crossing(row.source, name);
        let within = self.within(row, name, target);
        let mut routes: Vec<Route> = Vec::new();
        for completed in 0..calls {
            if completed > 0 && row.calls[completed - 1].place == Place::Row {
                continue;
            }
            let route = self.route(row, completed, target, within);
            self.spend(1 + completed + route.calls.len())?;
            let indices = |route: &Route| route.calls.iter().map(|call| call.written.index).collect::<Vec<_>>();
            if routes.last().is_none_or(|last| last.within != route.within || indices(last) != indices(&route)) {
                routes.push(route);
            }
        }
        let auto_event = row.written.fail_auto_event.as_ref().map(|event| self.event_ids[event.value.symbol]);
        let details = details::Failure { written: row.written.clone(), name: name.clone() };
        Ok(Failure { target, auto_event, routes, details })
    }

    /// Every exit and entry runs once, and a state whose entries have all run is exited unless it holds `target`.
    fn route(&self, row: &Row, completed: usize, target: StateId, direct: Option<StateId>) -> Route {
        let (done, to_do) = row.calls.split_at(completed);
        // The parent that the row is still inside: a state is left once one of its exits has run.
        let inside = done.iter().rev().find_map(|call| match call.place {
            Place::Entry(_) => Some(row.within),
            Place::Exit(state) => Some(self.graph.states[state].parent),
            Place::Row => None,
        });
        let is_outer = |parent: &Option<StateId>| {
            parent.is_none_or(|parent| direct.is_some_and(|direct| self.graph.contains(parent, direct)))
        };
        let within = inside.filter(is_outer).unwrap_or(direct);
        let stays_entered = |state| within == row.within && self.graph.contains(state, target);
        let mut done_indices: Vec<_> = done.iter().map(|call| call.written.index).collect();
        sort::ascending(&mut done_indices);
        let is_done = |call: &Call| done_indices.binary_search(&call.written.index).is_ok();

        let mut calls = Vec::new();
        if let Some(Place::Entry(innermost)) = done.last().map(|call| call.place) {
            let half_entered = to_do.first().is_some_and(|call| call.place == Place::Entry(innermost));
            let entered = self.path(innermost, row.within).into_iter().skip(usize::from(half_entered));
            calls.extend(entered.filter(|&state| !stays_entered(state)).flat_map(|state| self.exits_of(state)));
        }
        calls.extend(self.exits(row.source, within).into_iter().filter(|call| !is_done(call)));
        let is_kept = |call: &Call| is_done(call) && matches!(call.place, Place::Entry(state) if stays_entered(state));
        calls.extend(self.entries(within, target).into_iter().filter(|call| !is_kept(call)));
        Route { completed, within, calls }
    }
}
