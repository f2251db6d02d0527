//! A graph in which the regions that a search does not follow are summed up, so that they do not multiply it.
//!
//! To the rest of a machine, such regions can only finish, leave their fork, or have an exit or an entry fail. One small
//! region does all that at any moment, so whatever the followed regions can do in the graph, they can do in its view.

use crate::Mishap;
use crate::configuration::Arrival;
use crate::explore::{Happening, Input, Transition};
use crate::graph::{
    ActionId, Call, Callee, Details, Failure, Graph, Group, History, Nature, Route, Row, RowId, State, StateId, Trigger,
};

/// What the regions that are not followed are taken to be able to do.
#[derive(Clone, PartialEq)]
pub(super) struct Abilities {
    /// For each row, whether it can be taken.
    pub takes: Vec<bool>,
    /// For each row that is the first of its group, whether all their guards can fail.
    pub rejects: Vec<bool>,
    /// For each region, whether it can complete.
    pub completes: Vec<bool>,
    /// For each region, whether it can come to a state from which it never leaves its fork.
    pub settles_in: Vec<bool>,
}

impl Abilities {
    /// Everything that is written. `settles_in` only takes ways away, so a proof about all paths can do without it.
    pub fn all<D: Details>(graph: &Graph<D>, settles_in: bool) -> Self {
        let mut completes = vec![false; graph.states.len()];
        let completing = (0..graph.states.len()).filter(|&state| graph.states[state].completes);
        completing.filter_map(|state| graph.region_of(state)).for_each(|region| completes[region] = true);
        let rows = vec![true; graph.rows.len()];
        Self { takes: rows.clone(), rejects: rows, completes, settles_in: vec![settles_in; graph.states.len()] }
    }
}

/// One way in which a row leaves a region.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Taken,
    Rejected,
    Failed(Mishap),
}

/// The ways, among those that `abilities` allow, in which the rows of `state` leave `region`.
pub(super) fn ways_out<'a, D: Details>(
    graph: &'a Graph<D>,
    abilities: &Abilities,
    state: StateId,
    region: StateId,
) -> Vec<(RowId, Way, Option<&'a Failure<D>>)> {
    let leaves = |edge: &&Failure<D>| {
        !graph.covers(Some(region), graph.home(graph.border(state, edge.routes[0].within, edge.target)))
    };
    let mut ways = Vec::new();
    for group in graph.groups_of(state) {
        let rejection = group.on_reject.as_ref().filter(|_| abilities.rejects[group.rows.start]).filter(leaves);
        ways.extend(rejection.map(|edge| (group.rows.start, Way::Rejected, Some(edge))));
        for row in group.rows.clone().filter(|&row| abilities.takes[row]) {
            if !graph.covers(Some(region), graph.home_of(row)) {
                ways.push((row, Way::Taken, None));
                continue;
            }
            for (edge, mishap) in
                [(&graph.rows[row].on_error, Mishap::Permanent), (&graph.rows[row].on_timeout, Mishap::TimedOut)]
            {
                ways.extend(edge.as_ref().filter(leaves).map(|edge| (row, Way::Failed(mishap), Some(edge))));
            }
        }
    }
    ways
}

pub(super) struct View<'a, D: Details> {
    whole: &'a Graph<D>,
    /// It has the whole graph's parts under the same indices, and its own after them.
    pub graph: Graph<D>,
    /// For each state of the whole graph that is not followed, the state in which its fork's summary starts.
    stand_ins: Vec<Option<StateId>>,
    /// For each row of its own, the way out that it stands for.
    origins: Vec<Option<(RowId, Way)>>,
}

/// What a search can tell of a way out.
#[derive(PartialEq)]
struct Outline {
    calls: Vec<Result<Callee, (Nature, bool)>>,
    ends: Vec<Option<Arrival>>,
    row: Option<(Option<History>, bool)>,
}

impl<'a, D: Details> View<'a, D> {
    /// `None` if every region is `followed`. Actions that do not `matter` are not told apart.
    pub fn new(
        whole: &'a Graph<D>,
        followed: &[bool],
        abilities: &Abilities,
        matters: &dyn Fn(ActionId) -> bool,
    ) -> Option<Self> {
        let is_followed = |state| whole.region_of(state).is_none_or(|region| followed[region]);
        let has_unseen =
            |&fork: &StateId| is_followed(fork) && whole.states[fork].regions.iter().any(|&it| !followed[it]);
        let forks: Vec<_> = (0..whole.states.len()).filter(has_unseen).collect();
        if forks.is_empty() || whole.rows.is_empty() {
            return None;
        }
        let mut view =
            Self { whole, graph: whole.clone(), stand_ins: vec![None; whole.states.len()], origins: Vec::new() };
        let summaries: Vec<_> = forks.iter().map(|&fork| view.hide_regions(fork, followed)).collect();
        for (&fork, start) in forks.iter().zip(summaries) {
            let unseen: Vec<_> = whole.states[fork].regions.iter().copied().filter(|&it| !followed[it]).collect();
            view.add_rows(start, &unseen, abilities, matters);
        }
        view.lead_to_stand_ins();
        view.graph.link();
        view.graph.survey.first_unseen = whole.states.len();
        Some(view)
    }

    /// Leaves one region in place of each run of unseen ones, since exits and entries run in order. The first gets four
    /// states: under way, completed, and each of those with no way out any more. Returns the first of them.
    fn hide_regions(&mut self, fork: StateId, followed: &[bool]) -> StateId {
        let (whole, start) = (self.whole, self.graph.states.len());
        let (mut kept, mut summary) = (Vec::new(), None);
        for run in whole.states[fork].regions.chunk_by(|&left, &right| !followed[left] && !followed[right]) {
            if followed[run[0]] {
                kept.push(run[0]);
                continue;
            }
            let is_inside = |&state: &StateId| run.iter().any(|&region| whole.contains(region, state));
            let inside: Vec<_> = (0..whole.states.len()).filter(is_inside).collect();
            let frailest = |calls: fn(&State<D>) -> &[Call<D>]| {
                let calls = inside.iter().flat_map(|&state| calls(&whole.states[state]));
                Vec::from_iter(
                    calls.filter(|call| whole.can_fail(call)).max_by_key(|call| whole.can_time_out(call)).cloned(),
                )
            };
            let (entry, exit) = (frailest(|state| &state.entry), frailest(|state| &state.exit));
            for &state in &inside {
                self.stand_ins[state] = Some(start);
                self.graph.states[state] = blank(&whole.states[state]);
            }
            if summary.is_none() || !entry.is_empty() || !exit.is_empty() {
                kept.push(run[0]);
                let region = &mut self.graph.states[run[0]];
                (region.entry, region.exit, region.completes) = (entry, exit, true);
                summary.get_or_insert(run[0]);
            }
        }
        self.graph.states[fork].regions = kept;
        let region = summary.unwrap_or(fork);
        self.graph.states[region].initial = Some(start);
        let is_external =
            (0..whole.states.len()).any(|it| self.stand_ins[it] == Some(start) && whole.states[it].external);
        for offset in 0..4 {
            let (completes, external) = (offset % 2 == 1, is_external && offset == 0);
            self.graph.states.push(State { parent: Some(region), completes, external, ..blank(&whole.states[region]) });
        }
        start
    }

    fn add_rows(
        &mut self,
        start: StateId,
        unseen: &[StateId],
        abilities: &Abilities,
        matters: &dyn Fn(ActionId) -> bool,
    ) {
        let whole = self.whole;
        let [under_way, completed, settled, settled_and_completed] = [0, 1, 2, 3].map(|offset| start + offset);
        let (mut ways, mut last_ways, mut can_go_back) = (Vec::new(), Vec::new(), false);
        for &region in unseen {
            for state in (0..whole.states.len()).filter(|&state| whole.contains(region, state)) {
                let found = ways_out(whole, abilities, state, region);
                let is_completing =
                    |outer: StateId| whole.states[outer].completes && whole.region_of(outer) == Some(region);
                if whole.ancestry(state).any(is_completing) {
                    let rows = whole.groups_of(state).iter().flat_map(|group| group.rows.clone());
                    can_go_back |= rows.filter(|&row| abilities.takes[row] && !whole.leaves_region(row)).any(|row| {
                        let row = &whole.rows[row];
                        row.target.is_some() || row.on_error.is_some() || row.on_timeout.is_some()
                    }) || whole.groups_of(state).iter().any(|group| group.on_reject.is_some());
                    last_ways.extend(&found);
                }
                ways.extend(found);
            }
        }
        let completes = unseen.iter().all(|&region| abilities.completes[region]);
        let settles = !ways.is_empty() && unseen.iter().all(|&region| abilities.settles_in[region]);
        // Any move has the rows that wait for an `in(..)` tried again.
        let stirs = whole.groups.iter().any(|group| whole.can_wait(group));
        let moves = [
            (under_way, vec![(completed, completes), (settled, settles), (under_way, stirs)], ways),
            (completed, vec![(under_way, can_go_back)], last_ways),
            (settled, vec![(settled_and_completed, completes), (settled, stirs)], Vec::new()),
        ];
        for (source, targets, ways) in moves {
            let first_group = self.graph.groups.len();
            for (target, _) in targets.into_iter().filter(|&(_, is_possible)| is_possible) {
                self.add_group(Row { target: Some(target), ..self.blank_row(source) }, None, None);
            }
            let mut known = Vec::new();
            for (row, way, edge) in ways {
                let outline = self.outline(row, edge, matters);
                if !known.contains(&outline) {
                    known.push(outline);
                    self.add_way(source, row, way, edge);
                }
            }
            self.graph.states[source].groups = first_group..self.graph.groups.len();
        }
    }

    fn outline(&self, id: RowId, edge: Option<&Failure<D>>, matters: &dyn Fn(ActionId) -> bool) -> Outline {
        let (whole, row) = (self.whole, &self.whole.rows[id]);
        let end = |edge: &Failure<D>| Arrival {
            target: Some(edge.target),
            within: edge.routes[0].within,
            auto_event: edge.auto_event,
        };
        if let Some(edge) = edge {
            return Outline { calls: Vec::new(), ends: vec![Some(end(edge))], row: None };
        }
        let kind = |call: &Call<D>| match call.callee {
            Callee::Action(action) if !matters(action) && !whole.actions[action].is_undo => {
                Err((whole.nature(action), whole.actions[action].has_timeout))
            }
            callee => Ok(callee),
        };
        let own = Some(Arrival { target: row.target, within: row.within, auto_event: row.auto_event });
        Outline {
            calls: whole.own_calls(id).iter().map(kind).collect(),
            ends: vec![own, row.on_error.as_ref().map(end), row.on_timeout.as_ref().map(end)],
            row: Some((row.history, row.interrupts)),
        }
    }

    /// A way to a failure state becomes a rejection, which takes the same route.
    fn add_way(&mut self, source: StateId, id: RowId, way: Way, edge: Option<&Failure<D>>) {
        let blank = self.blank_row(source);
        if edge.is_some() {
            return self.add_group(Row { is_guarded: true, ..blank }, edge.cloned(), Some((id, way)));
        }
        let mut row =
            Row { source, trigger: blank.trigger, is_guarded: false, in_guard: None, ..self.whole.rows[id].clone() };
        for edge in row.on_error.iter_mut().chain(&mut row.on_timeout) {
            if edge.routes[0].within.is_some_and(|within| self.stand_ins[within].is_some()) {
                edge.routes = vec![Route { completed: 0, within: blank.within, calls: Vec::new() }];
            }
        }
        self.add_group(row, None, Some((id, way)));
    }

    /// A row that stays and does nothing, for an event that nothing else has.
    fn blank_row(&self, source: StateId) -> Row<D> {
        Row {
            source,
            trigger: Trigger::Event(self.whole.events.len() + self.origins.len()),
            is_guarded: false,
            in_guard: None,
            priority: None,
            interrupts: false,
            target: None,
            history: None,
            within: self.graph.states[source].parent,
            calls: Vec::new(),
            own_calls: 0..0,
            auto_event: None,
            on_error: None,
            on_timeout: None,
            details: self.whole.rows[0].details.clone(),
        }
    }

    fn add_group(&mut self, row: Row<D>, on_reject: Option<Failure<D>>, origin: Option<(RowId, Way)>) {
        let rows = self.graph.rows.len()..self.graph.rows.len() + 1;
        self.graph.groups.push(Group { source: row.source, trigger: row.trigger, rows, on_reject });
        self.graph.rows.push(row);
        self.origins.push(origin);
    }

    fn lead_to_stand_ins(&mut self) {
        let stand_in = |state: StateId| self.stand_ins.get(state).copied().flatten();
        let lead = |target: &mut StateId, auto_event: &mut Option<usize>| {
            if let Some(stand_in) = stand_in(*target) {
                (*target, *auto_event) = (stand_in, None);
            }
        };
        lead(&mut self.graph.initial, &mut None);
        let is_seen = |source| stand_in(source).is_none();
        for row in self.graph.rows.iter_mut().filter(|row| is_seen(row.source)) {
            row.target.iter_mut().for_each(|target| lead(target, &mut row.auto_event));
            row.history.take_if(|history| stand_in(history.state).is_some());
            row.on_error.iter_mut().chain(&mut row.on_timeout).for_each(|it| lead(&mut it.target, &mut it.auto_event));
        }
        let rejections = self.graph.groups.iter_mut().filter_map(|group| group.on_reject.as_mut());
        rejections.for_each(|edge| lead(&mut edge.target, &mut edge.auto_event));
    }

    /// Whether a state of the view is one of the whole graph's that is followed.
    pub fn shows(&self, state: StateId) -> bool {
        self.stand_ins.get(state).is_some_and(Option::is_none)
    }

    /// A path of the view, told with the whole graph's states and rows.
    pub fn translate(&self, mut path: Vec<Transition>) -> Vec<Transition> {
        let (whole, first_row) = (self.whole, self.whole.rows.len());
        let state =
            |state: StateId| if state < whole.states.len() { state } else { self.graph.parent(state).unwrap_or(0) };
        let origin = |row: RowId| row.checked_sub(first_row).map_or(Some((row, Way::Taken)), |own| self.origins[own]);
        let mut row_in_turn = None;
        for transition in &mut path {
            let mut told = Vec::new();
            for happening in std::mem::take(&mut transition.happenings) {
                if let Happening::Turn { row, .. } = happening {
                    row_in_turn = row.filter(|&row| row >= first_row);
                }
                let Some(own) = row_in_turn else {
                    told.push(match happening {
                        Happening::Enters { state, .. } if !self.shows(state) => continue,
                        Happening::Arrives { target, within, watched } => {
                            Happening::Arrives { target: target.map(state), within, watched }
                        }
                        happening => happening,
                    });
                    continue;
                };
                let Some((row, way)) = origin(own) else { continue };
                match (happening, way) {
                    (Happening::Turn { .. }, _) => {
                        told.push(Happening::Turn { source: whole.rows[row].source, row: Some(row) })
                    }
                    (Happening::Guard { .. }, _) => {}
                    (Happening::Takes(_), _) => told.push(Happening::Takes(row)),
                    (Happening::Cut(_), _) => told.push(Happening::Cut(row)),
                    (Happening::Rejected, Way::Failed(mishap)) => {
                        let fallible = whole.rows[row].calls.iter().filter(|call| whole.can_fail(call));
                        let mut actions =
                            fallible.filter_map(|it| if let Callee::Action(it) = it.callee { Some(it) } else { None });
                        told.push(Happening::Takes(row));
                        told.extend(actions.next().map(|action| Happening::Fails { action, mishap }));
                    }
                    (Happening::Enters { state, .. }, _) if !self.shows(state) => {}
                    (Happening::Arrives { target, within, watched }, _) => {
                        told.push(Happening::Arrives { target: target.map(state), within, watched });
                    }
                    _ => told.push(happening),
                }
            }
            transition.happenings = told;
            transition.group = transition.group.filter(|&group| group < whole.groups.len());
            if let Input::Answer(lane) | Input::Adopt(lane) = &mut transition.input {
                *lane = state(*lane);
            }
        }
        path
    }
}

/// The same state, with nothing in it and nothing to do.
fn blank<D: Details>(state: &State<D>) -> State<D> {
    State {
        parent: state.parent,
        initial: None,
        regions: Vec::new(),
        terminal: false,
        completes: false,
        entry: Vec::new(),
        exit: Vec::new(),
        external: false,
        timeout: None,
        defer: Vec::new(),
        timers: Vec::new(),
        groups: 0..0,
        details: state.details.clone(),
    }
}
