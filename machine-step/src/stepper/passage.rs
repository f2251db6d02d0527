//! The exits and entries of a composed row, which depend on where the other regions are and on what is remembered.

use super::Stepper;
use crate::configuration::Work;
use crate::graph::{Border, Call, Details, Failure, History, StateId};
use crate::{Data, Host};

/// A call, with where it is written.
pub(super) struct Listed<'a, D: Details> {
    pub call: &'a Call<D>,
    place: Place,
    /// Its position there.
    position: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Row,
    Exit(StateId),
    Entry(StateId),
}

/// How a composed row gets to a failure state from where it has come to.
pub(super) struct Diversion<'a, D: Details> {
    pub border: Border,
    pub entered: Vec<StateId>,
    pub calls: Vec<Listed<'a, D>>,
}

fn list<D: Details>(calls: &[Call<D>], place: Place) -> impl Iterator<Item = Listed<'_, D>> {
    calls.iter().enumerate().map(move |(position, call)| Listed { call, place, position })
}

/// Calls that were listed when the graph was made.
pub(super) fn as_listed<D: Details>(calls: &[Call<D>]) -> Vec<Listed<'_, D>> {
    list(calls, Place::Row).collect()
}

impl<'a, D: Details, T: Data, H: Host<D, T>> Stepper<'a, D, T, H> {
    /// The calls that the work began with, unless the graph no longer has its row.
    pub(super) fn calls_of(&self, work: &Work<T>) -> Option<Vec<Listed<'a, D>>> {
        let graph = self.graph;
        let Some(id) = work.row else {
            let entered = &work.scope.entered;
            return Some(if entered.is_empty() { as_listed(&graph.start) } else { self.entries(entered).collect() });
        };
        let row = graph.rows.get(id)?;
        if !graph.is_composed(id) {
            return Some(as_listed(&row.calls));
        }
        let left = row.target.map(|target| self.left_by(graph.border(row.source, row.within, target)));
        let own = list(graph.own_calls(id), Place::Row);
        Some(self.exits(&left.unwrap_or_default()).chain(own).chain(self.entries(&work.scope.entered)).collect())
    }

    /// Tells a call from the others of its row, even if the row is taken again with the other regions in other states.
    pub(super) fn number(&self, listed: &Listed<D>) -> usize {
        let (state, kind) = match listed.place {
            Place::Row => return listed.position,
            Place::Exit(state) => (state, 1),
            Place::Entry(state) => (state, 2),
        };
        (u64::from(self.host.name_state(state)) << 20 | kind << 18 | listed.position as u64) as usize
    }

    fn exits(&self, states: &[StateId]) -> impl Iterator<Item = Listed<'a, D>> {
        let graph = self.graph;
        states.iter().filter_map(|&id| Some(list(&graph.states.get(id)?.exit, Place::Exit(id)))).flatten()
    }

    fn entries(&self, states: &[StateId]) -> impl Iterator<Item = Listed<'a, D>> {
        let graph = self.graph;
        states.iter().filter_map(|&id| Some(list(&graph.states.get(id)?.entry, Place::Entry(id)))).flatten()
    }

    /// The active states inside the border: inner before outer, and regions in the order declared.
    pub(super) fn left_by(&self, border: Border) -> Vec<StateId> {
        let (graph, mut left, mut open) = (self.graph, Vec::new(), Vec::new());
        for lane in self.instance.lanes() {
            let fork = lane.region.and_then(|region| graph.parent(region));
            while let Some(closed) = open.pop_if(|&mut state| Some(state) != fork) {
                left.push(closed);
            }
            let first = open.len();
            open.extend(graph.in_lane(lane.state));
            open[first..].reverse();
        }
        left.extend(open.into_iter().rev());
        left.retain(|&state| graph.is_inside(state, border));
        left
    }

    /// The states inside the border that a move to the `goals` enters: outer before inner, and regions in the order
    /// declared. Where no goal lies, it follows the history and then `initial`.
    pub(super) fn entered_by(&self, border: Border, goals: &[StateId], history: Option<History>) -> Vec<StateId> {
        let graph = self.graph;
        let children = |parent: Option<StateId>| match parent.map(|parent| (parent, &graph.states[parent])) {
            Some((_, state)) if !state.regions.is_empty() => state.regions.iter().rev().copied().collect(),
            state => {
                let named = goals.iter().find_map(|&goal| graph.child_towards(parent, goal));
                let unnamed = || state.and_then(|(id, state)| self.recalled(id, history).or(state.initial));
                Vec::from_iter(named.or_else(unnamed))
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

    /// The child that `parent` is or was last in, if this history goes back to it.
    fn recalled(&self, parent: StateId, history: Option<History>) -> Option<StateId> {
        let (graph, History { state, is_deep }) = (self.graph, history?);
        let is_own_region = graph.is_region(parent) && graph.parent(parent) == Some(state);
        if !(parent == state || is_own_region || (is_deep && graph.contains(state, parent))) {
            return None;
        }
        let active = self.instance.lanes().find_map(|lane| graph.child_towards(Some(parent), lane.state));
        active.or_else(|| self.instance.history.iter().copied().find(|&child| graph.parent(child) == Some(parent)))
    }

    /// The border of the way to a failure state, once the row has run the calls that are `done`.
    pub(super) fn diverted_border(&self, work: &Work<T>, done: &[Listed<D>], edge: &Failure<D>) -> Border {
        let (graph, source) = (self.graph, self.instance.state);
        let direct = graph.border(source, edge.routes[0].within, edge.target);
        let row = work.row.map(|row| &graph.rows[row]).filter(|_| done.iter().any(|call| call.place != Place::Row));
        let own = row.and_then(|row| Some(graph.border(source, row.within, row.target?)));
        let is_wider = |own: &Border| {
            (own.within == direct.within && own.only.is_none())
                || direct.within.is_some_and(|within| graph.is_inside(within, *own))
        };
        own.filter(is_wider).unwrap_or(direct)
    }

    /// Every exit and entry runs once, and a state whose entries have all run is exited unless the edge enters it too.
    pub(super) fn diversion(&self, work: &Work<T>, edge: &Failure<D>) -> Diversion<'a, D> {
        let (graph, mut done) = (self.graph, self.calls_of(work).unwrap_or_default());
        let to_do = done.split_off(work.completed.min(done.len()));
        let border = self.diverted_border(work, &done, edge);
        let entered = self.entered_by(border, &[edge.target], None);
        let row = work.row.map(|row| &graph.rows[row]);
        let own_border = row.and_then(|row| Some(graph.border(row.source, row.within, row.target?)));
        let is_kept = |state| own_border == Some(border) && entered.contains(&state);
        let is_done = |call: &Listed<D>| done.iter().any(|it| (it.place, it.position) == (call.place, call.position));

        let mut to_exit = Vec::new();
        if let Some(&Listed { place: Place::Entry(last), .. }) = done.last() {
            to_exit.extend(work.scope.entered.iter().take_while(|&&state| state != last));
            to_exit.extend(to_do.first().is_none_or(|next| next.place != Place::Entry(last)).then_some(last));
            to_exit.retain(|&state| !is_kept(state));
            to_exit.reverse();
        }
        let mut calls: Vec<_> = self.exits(&to_exit).collect();
        calls.extend(self.exits(&self.left_by(border)).filter(|call| !is_done(call)));
        let stands = |call: &Listed<D>| is_done(call) && matches!(call.place, Place::Entry(state) if is_kept(state));
        calls.extend(self.entries(&entered).filter(|call| !stands(call)));
        Diversion { border, entered, calls }
    }
}
