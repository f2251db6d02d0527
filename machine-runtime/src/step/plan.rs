//! One version of a graph, with the names under which its parts are stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use fnv::FnvHashMap;
use machine_step::graph::{RowId, TimerId};

use crate::format::definition::Definition;
use crate::format::family::NoticeName;
use crate::format::json::stable_hash;
use crate::format::record::RowName;
use crate::graph::flat::{Indices, Named};
use crate::graph::{Action, Graph, Row, Trigger};

/// The versions of a table, by their numbers.
pub(crate) type Plans = BTreeMap<u32, Plan>;

pub(crate) struct Plan {
    pub graph: &'static Graph,
    pub definition: Definition,
    pub has_inline: bool,
    pub has_transactional: bool,
    pub(super) flat: machine_step::Graph<Named>,
    pub(super) indices: Indices,
    pub(super) row_names: Vec<RowName>,
    pub(super) rows: FnvHashMap<RowName, RowId>,
    /// The same in every program that has this version, whatever the order of rows and the timer's expression.
    pub(super) timer_keys: Vec<String>,
    pub(super) timers: FnvHashMap<String, TimerId>,
    /// The events that a later version has, and this one lacks.
    later_events: HashSet<&'static str>,
}

impl Plan {
    pub fn all(table: &'static Graph) -> Plans {
        let mut later_events = HashSet::new();
        let plan = |graph: &'static Graph| {
            let mut plan = Self::new(graph);
            let (here, lacking): (HashSet<_>, HashSet<_>) =
                graph.events.iter().map(|event| event.name).partition(|name| graph.has_event(name));
            plan.later_events = &lacking & &later_events;
            later_events.extend(here);
            (graph.version, plan)
        };
        table.versions().rev().map(plan).collect()
    }

    fn new(graph: &'static Graph) -> Self {
        let definition = Definition::of(graph);
        let row_names = name_rows(graph, &definition);
        let indices = Indices::new(graph);
        let mut flat = indices.flat(graph);
        let timer_keys = number_timers(&mut flat, graph, &row_names);
        Self {
            graph,
            definition,
            has_inline: graph.actions.iter().any(|action| action.inline),
            has_transactional: graph.actions.iter().any(|action| action.transactional),
            flat,
            indices,
            rows: row_names.iter().copied().zip(0..).collect(),
            row_names,
            timers: timer_keys.iter().cloned().zip(0..).collect(),
            timer_keys,
            later_events: HashSet::new(),
        }
    }

    /// Whether it has regions or interrupts, so that something may happen while a row is under way.
    pub fn has_lanes(&self) -> bool {
        self.flat.is_concurrent()
    }

    pub fn action(&self, name: &str) -> Option<&'static Action> {
        self.indices.actions.get(name).map(|&action| &self.graph.actions[action])
    }

    /// The timer that is written this way in this state. Keys differ between versions, so a migration goes by that.
    pub(super) fn timer_written(&self, state: &str, text: &str) -> Option<TimerId> {
        let timers = &self.flat.states[*self.indices.states.get(state)?].timers;
        timers.iter().copied().find(|&timer| self.graph.timers[timer].text == text)
    }

    /// Whether mail with this event waits in `state`: for another state, or for a version that has the event.
    pub(super) fn holds_back(&self, state: &str, event: &str) -> bool {
        let Some(&state) = self.indices.states.get(state) else { return false };
        if let Some(notice) = NoticeName::parse(event) {
            return self.holds_back_notice(state, notice);
        }
        let is_deferred = self.indices.events.get(event).is_some_and(|&event| self.flat.defers(state, event));
        is_deferred || (self.later_events.contains(event) && !self.flat.is_terminal(state))
    }
}

/// Rows with one structure differ in their guards, which have done their work by the time that a row needs a name, and
/// perhaps in their arguments.
fn name_rows(graph: &Graph, definition: &Definition) -> Vec<RowName> {
    let structures: Vec<_> = definition.rows.iter().map(|row| stable_hash(&[&row.structure()])).collect();
    let mut counts = HashMap::<_, usize>::new();
    structures.iter().for_each(|&structure| *counts.entry(structure).or_default() += 1);
    let name = |(row, structure): (&Row, u64)| {
        let arguments = || stable_hash(&row.calls.iter().map(|call| call.arguments).collect::<Vec<_>>());
        RowName { structure, twin: if counts[&structure] > 1 { arguments() } else { 0 } }
    };
    graph.rows.iter().zip(structures).map(name).collect()
}

/// Numbers each state's timers by what their rows do. Two that do the same are ordered by their text.
fn number_timers(flat: &mut machine_step::Graph<Named>, graph: &Graph, row_names: &[RowName]) -> Vec<String> {
    let mut sums = vec![0_u64; graph.timers.len()];
    for (row, name) in graph.rows.iter().zip(row_names) {
        if let Trigger::Timer(timer) = row.trigger {
            sums[timer] = sums[timer].wrapping_add(name.structure);
        }
    }
    let mut keys = vec![String::new(); graph.timers.len()];
    for state in &mut flat.states {
        state.timers.sort_by_key(|&timer| (sums[timer], graph.timers[timer].text));
        for (number, &timer) in state.timers.iter().enumerate() {
            keys[timer] = format!("{}#{number}", state.name);
        }
    }
    keys
}
