//! Which regions a search must follow together.

use crate::graph::{ActionId, Call, Callee, Details, Graph, StateId, Trigger};

/// The regions of a graph, in sets that have no event in common and do not look at one another.
pub(super) struct Clusters {
    /// For each state that is a region, one of its set. The main lane, which is always followed, is last.
    leaders: Vec<usize>,
}

impl Clusters {
    pub fn of<D: Details>(graph: &Graph<D>) -> Self {
        let main = graph.states.len();
        let mut clusters = Self { leaders: (0..=main).collect() };
        let lane = |state| graph.region_of(state).unwrap_or(main);
        let spawns = |call: &Call<D>| matches!(call.callee, Callee::Action(it) if !graph.actions[it].spawns.is_empty());

        let mut takers = vec![Vec::new(); graph.events.len()];
        for (id, row) in graph.rows.iter().enumerate() {
            let own = lane(row.source);
            for named in row.in_guard.iter().flat_map(|guard| guard.test.states()).filter(|&it| lane(it) != main) {
                clusters.join(own, lane(named));
            }
            match row.trigger {
                Trigger::Event(event) if own != main && !takers[event].contains(&own) => takers[event].push(own),
                Trigger::Ended(_) | Trigger::Parked(_) | Trigger::AllEnded(_) => clusters.join(own, main),
                _ => {}
            }
            if graph.own_calls(id).iter().any(spawns) {
                clusters.join(own, main);
            }
        }
        for regions in &takers {
            for (index, &left) in regions.iter().enumerate() {
                let concurrent = regions[..index].iter().filter(|&&right| graph.are_concurrent(left, right));
                concurrent.for_each(|&right| clusters.join(left, right));
            }
        }
        let order_matters = has_edge_that_turns_back(graph);
        for (id, state) in graph.states.iter().enumerate() {
            // An exit or an entry may run in a row that reaches the effects of every region.
            let reaches_out = |call: &Call<D>| matches!(call.callee, Callee::Rollback | Callee::Settle) || spawns(call);
            if state.entry.iter().chain(&state.exit).any(|call| order_matters || reaches_out(call)) {
                clusters.join(lane(id), main);
            }
        }
        clusters
    }

    fn leader(&self, mut lane: usize) -> usize {
        while self.leaders[lane] != lane {
            lane = self.leaders[lane];
        }
        lane
    }

    fn join(&mut self, left: usize, right: usize) {
        let leader = self.leader(left).max(self.leader(right));
        for lane in [self.leader(left), self.leader(right), left, right] {
            self.leaders[lane] = leader;
        }
    }

    /// For each state, whether it is a region that a search which follows the `wanted` states must follow.
    pub fn followed<D: Details>(&self, graph: &Graph<D>, wanted: impl IntoIterator<Item = StateId>) -> Vec<bool> {
        let main = graph.states.len();
        let mut is_leader_followed = vec![false; main + 1];
        let mut waiting: Vec<_> = wanted.into_iter().filter_map(|state| graph.region_of(state)).chain([main]).collect();
        let regions: Vec<_> = (0..main).filter(|&state| graph.is_region(state)).collect();
        let mut followed = vec![false; main];
        while let Some(lane) = waiting.pop() {
            let leader = self.leader(lane);
            if std::mem::replace(&mut is_leader_followed[leader], true) {
                continue;
            }
            for &region in regions.iter().filter(|&&region| self.leader(region) == leader) {
                followed[region] = true;
                waiting.extend(graph.parent(region).and_then(|fork| graph.region_of(fork)));
            }
        }
        followed
    }
}

/// Whether a row that leaves or enters regions has a failure state short of where it was going. Where that is entered
/// from depends on whether any exit has run.
fn has_edge_that_turns_back<D: Details>(graph: &Graph<D>) -> bool {
    graph.rows.iter().enumerate().any(|(id, row)| {
        let Some(border) = row.target.map(|target| graph.border(row.source, row.within, target)) else { return false };
        let mut withins = row.on_error.iter().chain(&row.on_timeout).filter_map(|edge| edge.routes[0].within);
        withins.any(|within| graph.is_inside(within, border)) && graph.is_composed(id)
    })
}

/// The states whose exits and entries, or whose rows that stay in their region, run an action that `matters`.
pub(super) fn running<D: Details>(graph: &Graph<D>, matters: &dyn Fn(ActionId) -> bool) -> Vec<StateId> {
    let runs = |calls: &[Call<D>]| calls.iter().any(|call| matches!(call.callee, Callee::Action(it) if matters(it)));
    let states = (0..graph.states.len()).filter(|&id| runs(&graph.states[id].entry) || runs(&graph.states[id].exit));
    states
        .chain((0..graph.rows.len()).filter(|&row| runs(graph.own_calls(row))).filter_map(|row| graph.home_of(row)))
        .collect()
}
