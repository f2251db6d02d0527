//! One version of a graph, indexed for stepping.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use crate::format::definition::Definition;
use crate::format::journal::Cause;
use crate::format::json::stable_hash;
use crate::graph::{Action, Graph, Row, State, Timer, Trigger};

pub(crate) struct Plan {
    pub graph: &'static Graph,
    pub definition: Definition,
    nodes: HashMap<&'static str, Node>,
    actions: HashMap<&'static str, &'static Action>,
    undos: HashSet<&'static str>,
    /// A hash of each row's structure.
    structures: Vec<u64>,
}

pub(super) struct Node {
    pub state: &'static State,
    /// The state and its parents, inside out.
    pub lineage: Vec<&'static State>,
    /// Indexes of rows, in the order that their guards are tried.
    pub groups: HashMap<Trigger, Vec<usize>>,
    pub timers: Vec<TimerPlan>,
}

#[derive(Clone)]
pub(super) struct TimerPlan {
    /// The same in every program that has this version, whatever the order of rows and the timer's expression.
    pub key: String,
    pub state: &'static str,
    pub kind: TimerKind,
}

#[derive(Clone, Copy)]
pub(super) enum TimerKind {
    Rows(usize, &'static Timer),
    StateTimeout(Duration),
}

pub(super) const STATE_TIMEOUT: &str = "timeout";

impl TimerPlan {
    pub fn text(&self) -> &'static str {
        match self.kind {
            TimerKind::Rows(_, timer) => timer.text,
            TimerKind::StateTimeout(_) => STATE_TIMEOUT,
        }
    }
}

impl Plan {
    pub fn new(graph: &'static Graph) -> Self {
        let definition = Definition::of(graph);
        let structures: Vec<_> = definition.rows.iter().map(|row| stable_hash(&[&row.structure()])).collect();
        let states: HashMap<_, _> = graph.states.iter().map(|state| (state.name, state)).collect();
        let timers = timers_by_state(graph, &structures);
        let node = |state: &'static State| {
            let lineage: Vec<_> =
                std::iter::successors(Some(state), |state| states.get(state.parent?).copied()).collect();
            let timers = lineage.iter().filter_map(|state| timers.get(state.name)).flatten().cloned().collect();
            (state.name, Node { state, lineage, groups: HashMap::new(), timers })
        };
        let mut nodes: HashMap<_, _> = graph.states.iter().map(node).collect();
        for (index, row) in graph.rows.iter().enumerate() {
            if let Some(node) = nodes.get_mut(row.source) {
                node.groups.entry(row.trigger).or_default().push(index);
            }
        }
        let actions = graph.actions.iter().map(|action| (action.name, action)).collect();
        let undos = graph.actions.iter().filter_map(|action| action.undo).collect();
        Self { graph, definition, nodes, actions, undos, structures }
    }

    pub(super) fn node(&self, state: &str) -> Result<&Node, Cause> {
        let missing = || Cause::fault(format!("version {} has no state `{state}`", self.graph.version));
        self.nodes.get(state).ok_or_else(missing)
    }

    pub fn action(&self, name: &str) -> Option<&'static Action> {
        self.actions.get(name).copied()
    }

    pub(super) fn is_undo(&self, name: &str) -> bool {
        self.undos.contains(name)
    }

    pub(super) fn structure(&self, row: usize) -> u64 {
        self.structures[row]
    }

    pub(super) fn row_with_structure(&self, structure: u64) -> Option<&'static Row> {
        self.structures.iter().position(|&known| known == structure).map(|index| &self.graph.rows[index])
    }
}

impl Node {
    pub fn event_group(&self, name: &str) -> Option<&[usize]> {
        let named = |trigger: &Trigger| matches!(trigger, Trigger::Event(event) if *event == name);
        self.groups.iter().find(|(trigger, _)| named(trigger)).map(|(_, rows)| rows.as_slice())
    }

    pub fn defers(&self, event: &str) -> bool {
        self.lineage.iter().any(|state| state.defer.contains(&event))
    }
}

/// Numbers each state's timers by what their rows do. Two that do the same are ordered by their text.
fn timers_by_state(graph: &'static Graph, structures: &[u64]) -> BTreeMap<&'static str, Vec<TimerPlan>> {
    let mut order: Vec<_> = graph.timers.iter().enumerate().map(|(index, timer)| (0_u64, timer, index)).collect();
    for (row, &structure) in graph.rows.iter().zip(structures) {
        if let Trigger::Timer(index) = row.trigger
            && let Some((sum, ..)) = order.get_mut(index)
        {
            *sum = sum.wrapping_add(structure);
        }
    }
    order.sort_by_key(|&(sum, timer, _)| (sum, timer.text));

    let mut by_state = BTreeMap::<_, Vec<_>>::new();
    for (_, timer, index) in order {
        let timers = by_state.entry(timer.state).or_default();
        let key = format!("{}#{}", timer.state, timers.len());
        timers.push(TimerPlan { key, state: timer.state, kind: TimerKind::Rows(index, timer) });
    }
    for state in graph.states {
        by_state.entry(state.name).or_default().extend(state.timeout.map(|timeout| TimerPlan {
            key: format!("{}#{STATE_TIMEOUT}", state.name),
            state: state.name,
            kind: TimerKind::StateTimeout(timeout),
        }));
    }
    by_state
}
