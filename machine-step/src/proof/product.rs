//! [`Reach`] for a graph that has regions, interrupts, history or children.
//!
//! A small product of regions is searched whole. Otherwise each set of regions that depend on one another is searched in
//! a [`View`] of its own, which takes the others to do all that their own searches have not ruled out.

use std::collections::HashMap;

use super::clusters::Clusters;
use super::view::{Abilities, View, ways_out};
use super::{Method, Reach, Standstill, TooLong, Visit};
use crate::explore::{Explorer, Happening, Input, Position, Precision, Transition};
use crate::graph::{Details, Graph, Kind, RowId, StateId, Trigger};

/// The transitions that all the searches of one graph may take, each counted once for each of its lanes: a few seconds of
/// an unoptimised macro.
const BUDGET: usize = 150_000;
/// Regions with no more combinations of states than this are searched together.
const SMALL_PRODUCT: usize = 150;

type CanAnswer<'a> = &'a dyn Fn(RowId, bool) -> bool;

pub(super) fn reach<D: Details>(graph: &Graph<D>, can_answer: CanAnswer, method: Method) -> Result<Reach, TooLong> {
    let mut budget = BUDGET;
    let is_whole = method == Method::Whole || (method == Method::Fastest && combinations(graph) <= SMALL_PRODUCT);
    let sets = if is_whole { Vec::new() } else { followed_sets(graph) };
    let mut abilities = Abilities::all(graph, true);
    loop {
        let mut reach = Reach { visits: Vec::new(), fired: vec![false; graph.groups.len()], standstills: Vec::new() };
        let mut shown = abilities.clone();
        for followed in &sets {
            let Some(view) = View::new(graph, followed, &abilities, &|_| false) else { break };
            let can_answer = |row, holds| row >= graph.rows.len() || can_answer(row, holds);
            let map = Map::explore(&view.graph, &can_answer, &mut budget)?;
            map.narrow(&view, followed, &mut shown);
            map.add_to(&mut reach, Some(&view));
        }
        if reach.visits.is_empty() {
            Map::explore(graph, can_answer, &mut budget)?.add_to(&mut reach, None);
            return Ok(reach);
        }
        if !differ_to_others(graph, &shown, &abilities) {
            return Ok(reach);
        }
        abilities = shown;
    }
}

/// About how many positions the regions have between them.
pub(super) fn combinations<D: Details>(graph: &Graph<D>) -> usize {
    let mut sizes = vec![0_usize; graph.states.len()];
    (0..graph.states.len()).filter_map(|state| graph.region_of(state)).for_each(|region| sizes[region] += 1);
    // A durable region may be in the middle of a row too.
    let weight = if graph.kind == Kind::Durable { 2 } else { 1 };
    sizes.into_iter().map(|size| (size.saturating_sub(1) * weight).max(1)).fold(1, usize::saturating_mul)
}

/// Enough sets of regions for each region to be in one.
fn followed_sets<D: Details>(graph: &Graph<D>) -> Vec<Vec<bool>> {
    let (clusters, mut sets) = (Clusters::of(graph), Vec::<Vec<bool>>::new());
    for region in (0..graph.states.len()).filter(|&state| graph.is_region(state)) {
        if !sets.iter().any(|set| set[region]) {
            let followed = clusters.followed(graph, [region]);
            sets.retain(|set| set.iter().zip(&followed).any(|(&old, &new)| old && !new));
            sets.push(followed);
        }
    }
    sets
}

/// Whether a region's summary would be another.
fn differ_to_others<D: Details>(graph: &Graph<D>, left: &Abilities, right: &Abilities) -> bool {
    let mut has_ways = false;
    for state in 0..graph.states.len() {
        let Some(region) = graph.region_of(state) else { continue };
        let [left, right] = [left, right].map(|abilities| ways_out(graph, abilities, state, region).len());
        if left != right {
            return true;
        }
        has_ways |= left > 0;
    }
    left.completes != right.completes || (has_ways && left.settles_in != right.settles_in)
}

/// The positions of one graph or view in which no lane is parked. A retry leads nowhere that the first try could not.
struct Map<'a, D: Details> {
    graph: &'a Graph<D>,
    places: Vec<Place>,
    fired: Vec<bool>,
    takes: Vec<bool>,
    rejects: Vec<bool>,
}

struct Place {
    /// The first transition that led here, and from where.
    arrival: Transition,
    before: Option<usize>,
    /// The states of its lanes.
    states: Vec<StateId>,
    /// Where it leads, and whether by the doing of regions that are not followed.
    next: Vec<(usize, bool)>,
}

impl Place {
    fn position(&self) -> &Position {
        self.arrival.to.as_ref().expect("only a transition that leads somewhere makes a place")
    }

    fn rests(&self) -> bool {
        self.position().pending().is_none()
    }
}

impl<'a, D: Details> Map<'a, D> {
    fn explore(graph: &'a Graph<D>, can_answer: CanAnswer, budget: &mut usize) -> Result<Self, TooLong> {
        let explorer = Explorer::new(graph, None, Precision::NoEffects).with_order_of_timers();
        let rows = vec![false; graph.rows.len()];
        let fired = vec![false; graph.groups.len()];
        let mut map = Self { graph, places: Vec::new(), fired, takes: rows.clone(), rejects: rows };
        let (mut known, mut current, mut options) = (HashMap::new(), None::<usize>, explorer.beginnings());
        loop {
            *budget = budget
                .checked_sub(options.len() * current.map_or(1, |it| map.places[it].states.len()))
                .ok_or(TooLong)?;
            let is_possible = |happening: &Happening| match *happening {
                Happening::Guard { row, holds } => can_answer(row, holds),
                _ => true,
            };
            for mut transition in options.into_iter().filter(|option| option.happenings.iter().all(is_possible)) {
                map.note_rows(&transition);
                let Some(to) = transition.to.as_mut().filter(|to| !to.is_parked()) else { continue };
                // A timer with no known delay holds back no other, and each that is remembered doubles the positions.
                to.forget_timers(|timer| graph.timers[timer].delay.is_none());
                let is_unseen = matches!(transition.input, Input::Unseen(_));
                let place = known.get(to).copied().unwrap_or(map.places.len());
                if place == map.places.len() {
                    known.insert(to.clone(), place);
                    let states = to.states();
                    map.places.push(Place { arrival: transition, before: current, states, next: Vec::new() });
                }
                current.into_iter().for_each(|current| map.places[current].next.push((place, is_unseen)));
            }
            let next = current.map_or(0, |place| place + 1);
            let Some(position) = map.places.get(next).map(Place::position) else { return Ok(map) };
            options = Vec::new();
            for input in explorer.inputs(position) {
                explorer.groups_fired_at(position, input).into_iter().for_each(|group| map.fired[group] = true);
                options.extend(explorer.transitions(position, input));
            }
            current = Some(next);
        }
    }

    fn note_rows(&mut self, transition: &Transition) {
        let mut row_in_turn = transition.group.map(|group| self.graph.groups[group].rows.start);
        for happening in &transition.happenings {
            match *happening {
                Happening::Turn { row, .. } => row_in_turn = row,
                Happening::Takes(row) => self.takes[row] = true,
                Happening::Rejected => row_in_turn.into_iter().for_each(|row| self.rejects[row] = true),
                _ => continue,
            }
            if let Some(row) = row_in_turn.map(|row| &self.graph.rows[row]) {
                self.graph.group_index(row.source, row.trigger).into_iter().for_each(|group| self.fired[group] = true);
            }
        }
    }

    /// For each place, whether it is a `goal` or leads to one by steps that `count`.
    fn leads_to(&self, is_goal: impl Fn(&Place) -> bool, counts: impl Fn(&Place, bool) -> bool) -> Vec<bool> {
        let mut before = vec![Vec::new(); self.places.len()];
        for (index, place) in self.places.iter().enumerate() {
            let steps = place.next.iter().filter(|&&(_, is_unseen)| counts(place, is_unseen));
            steps.for_each(|&(next, _)| before[next].push(index));
        }
        let mut leads: Vec<_> = self.places.iter().map(is_goal).collect();
        let mut waiting: Vec<_> = (0..leads.len()).filter(|&place| leads[place]).collect();
        while let Some(place) = waiting.pop() {
            waiting.extend(before[place].iter().filter(|&&earlier| !std::mem::replace(&mut leads[earlier], true)));
        }
        leads
    }

    fn forks(&self) -> impl Iterator<Item = StateId> {
        (0..self.graph.states.len()).filter(|&state| self.graph.is_fork(state))
    }

    /// Takes from `abilities` what the followed regions have not been seen to do.
    fn narrow(&self, view: &View<D>, followed: &[bool], abilities: &mut Abilities) {
        let graph = self.graph;
        for row in (0..abilities.takes.len()).filter(|&row| view.shows(graph.rows[row].source)) {
            abilities.takes[row] &= self.takes[row];
            abilities.rejects[row] &= self.rejects[row];
        }
        let seen = Abilities { takes: self.takes.clone(), rejects: self.rejects.clone(), ..abilities.clone() };
        for fork in self.forks() {
            let regions: Vec<_> =
                graph.states[fork].regions.iter().copied().filter(|&region| followed[region]).collect();
            let is_in_fork = |place: &Place| place.states.contains(&fork);
            let completes = |place: &Place| {
                let completed = place.states.iter().filter(|&&state| graph.states[state].completes);
                completed.filter(|&&state| graph.region_of(state).is_some_and(|it| regions.contains(&it))).count()
                    == regions.len()
            };
            let can_leave: Vec<_> = (0..graph.states.len())
                .map(|state| {
                    let region = regions.iter().find(|&&region| graph.contains(region, state));
                    region.is_some_and(|&region| {
                        state < followed.len() && !ways_out(graph, &seen, state, region).is_empty()
                    })
                })
                .collect();
            let leaves = self.leads_to(
                |place| place.states.iter().any(|&state| can_leave[state]),
                |place, is_unseen| is_in_fork(place) && !is_unseen,
            );
            let can_complete = self.places.iter().any(completes);
            let can_settle = self.places.iter().zip(leaves).any(|(place, leaves)| is_in_fork(place) && !leaves);
            for region in regions {
                abilities.completes[region] &= can_complete;
                abilities.settles_in[region] &= can_settle;
            }
        }
    }

    fn add_to(self, reach: &mut Reach, view: Option<&View<D>>) {
        let shows = |state: &StateId| view.is_none_or(|view| view.shows(*state));
        for (fork, place, waiting) in self.forks().filter_map(|fork| self.standstill(fork)) {
            if reach.standstills.iter().any(|known| known.fork == fork && known.waiting.len() >= waiting.len()) {
                continue;
            }
            let earlier = std::iter::successors(Some(place), |&place| self.places[place].before);
            let mut path: Vec<_> = earlier.map(|place| self.places[place].arrival.clone()).collect();
            path.reverse();
            let path = if let Some(view) = view { view.translate(path) } else { path };
            let active = self.places[place].states[1..].iter().copied().filter(shows).collect();
            reach.standstills.retain(|known| known.fork != fork);
            reach.standstills.push(Standstill { fork, active, waiting, path });
        }
        reach.fired.iter_mut().zip(&self.fired).for_each(|(known, fired)| *known |= fired);
        let first = reach.visits.len();
        reach.visits.extend(self.places.iter().map(|place| Visit {
            state: place.states[0],
            active: place.states[1..].iter().copied().filter(shows).collect(),
            rests: place.rests(),
            next: place.next.iter().map(|&(next, _)| first + next).collect(),
        }));
    }

    /// The fork, a place in it from which its regions never get on, and those of their states that wait for each other.
    fn standstill(&self, fork: StateId) -> Option<(StateId, usize, Vec<StateId>)> {
        let graph = self.graph;
        let is_in_fork = |place: &Place| place.states.contains(&fork);
        let resting = || (0..self.places.len()).filter(|&it| self.places[it].rests() && is_in_fork(&self.places[it]));
        let mut can_move: Vec<(Vec<StateId>, Vec<bool>)> = Vec::new();
        for place in resting() {
            let waiting = self.waiting_for_each_other(&self.places[place], fork);
            if waiting.is_empty() {
                continue;
            }
            let index = can_move.iter().position(|(known, _)| *known == waiting).unwrap_or_else(|| {
                let has_moved = |it: &Place| is_in_fork(it) && waiting.iter().any(|state| !it.states.contains(state));
                can_move.push((waiting.clone(), self.leads_to(has_moved, |place, _| is_in_fork(place))));
                can_move.len() - 1
            });
            if !can_move[index].1[place] {
                return Some((fork, place, waiting));
            }
        }

        let must_finish = graph.states.iter().any(|state| state.terminal);
        if !must_finish && graph.group(fork, Trigger::Done).is_none() {
            return None;
        }
        let is_done = |place: &Place| {
            let is_own =
                |&&state: &&StateId| graph.region_of(state).and_then(|region| graph.parent(region)) == Some(fork);
            !must_finish && place.states.iter().filter(is_own).all(|&state| graph.states[state].completes)
        };
        let escapes = self.leads_to(|place| !is_in_fork(place) || is_done(place), |_, _| true);
        let is_final =
            |place: usize| self.places[place].next.iter().all(|&(next, is_unseen)| next == place || is_unseen);
        resting()
            .filter(|&place| !escapes[place])
            .min_by_key(|&place| !is_final(place))
            .map(|it| (fork, it, Vec::new()))
    }

    /// The states of the place whose triggerless rows wait for another of them, in another region of `fork`.
    fn waiting_for_each_other(&self, place: &Place, fork: StateId) -> Vec<StateId> {
        let graph = self.graph;
        let region = |state| graph.child_towards(Some(fork), state);
        let mut waiting = place.position().waiting();
        loop {
            let waits_for_one = |&state: &StateId| {
                let rows = graph.group(state, Trigger::Arrival).map_or(&[][..], |group| graph.rows_of(group));
                let mut named = rows.iter().flat_map(|row| &row.in_guard).flat_map(|guard| guard.test.states());
                let is_other = |named| region(named).is_some() && region(named) != region(state);
                region(state).is_some()
                    && named.any(|named| is_other(named) && waiting.iter().any(|&other| region(other) == region(named)))
            };
            let still: Vec<_> = waiting.iter().copied().filter(waits_for_one).collect();
            if still.len() == waiting.len() {
                return still;
            }
            waiting = still;
        }
    }
}
