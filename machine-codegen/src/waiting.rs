//! Where a durable instance can wait and would refuse an event. A parent that cancels it with that event asks `GRAPH`.

use machine_graph::Graph;
use machine_graph::graph::{EventId, StateId, Trigger};
use machine_step::graph::trigger_after;

pub struct Waiting<'a> {
    graph: &'a Graph,
    /// Each state in which an instance can wait, with its region.
    states: Vec<(Option<StateId>, StateId)>,
}

impl<'a> Waiting<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let failures = graph.rows.iter().flat_map(|row| row.on_error.iter().chain(&row.on_timeout));
        let failures = failures.chain(graph.groups.iter().flat_map(|group| &group.on_reject));
        let ways_in = graph.rows.iter().filter_map(|row| Some((row.target?, row.auto_event)));
        let ways_in = ways_in.chain(failures.map(|failure| (failure.target, failure.auto_event)));
        let is_entered_otherwise = |&state: &StateId| {
            state == graph.initial || graph.states[state].external || graph.has_regions() || graph.has_history()
        };
        let mut waits = vec![false; graph.states.len()];
        for (state, event) in ways_in.chain((0..waits.len()).filter(is_entered_otherwise).map(|state| (state, None))) {
            let follower = trigger_after(Some(state), event).and_then(|trigger| graph.group(state, trigger));
            let always_leaves = follower.is_some_and(|group| {
                let rows = graph.rows_of(group);
                let is_total =
                    graph.must_be_total(group) || group.on_reject.is_some() || !rows[rows.len() - 1].is_guarded;
                is_total && rows.iter().all(|row| row.target.is_some())
            });
            waits[state] |= !always_leaves && graph.states[state].is_leaf() && !graph.states[state].terminal;
        }
        let states = (0..waits.len()).filter(|&state| waits[state]).map(|state| (graph.region_of(state), state));
        Self { graph, states: states.collect() }
    }

    /// A state that neither has rows for `event` nor defers it, if there is one.
    pub fn refuses(&self, event: EventId) -> Option<StateId> {
        self.refuses_in(None, event)
    }

    /// It is enough for one of a state's regions to take the event wherever it waits.
    fn refuses_in(&self, region: Option<StateId>, event: EventId) -> Option<StateId> {
        let graph = self.graph;
        let mut states = self.states.iter().filter(|(of, _)| *of == region).map(|&(_, state)| state);
        states.find(|&state| {
            graph.group(state, Trigger::Event(event)).is_none()
                && !graph.defers(state, event)
                && graph.states[state].regions.iter().all(|&region| self.refuses_in(Some(region), event).is_some())
        })
    }
}
