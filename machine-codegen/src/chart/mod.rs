//! A machine with regions, history or `in(..)`. Which exits and entries its rows run depends on where it is, so it gets
//! static tables for the runtime's `chart` to walk, and code only for what the user wrote.

pub mod data;
mod place;
mod run;
mod tables;

use machine_graph::Graph;
use machine_graph::graph::StateId;
use proc_macro2::TokenStream;
use quote::quote;

pub use place::initial;
pub use run::{catch_up, fire, resume, start, time_out};

use crate::model::{Model, number};
use crate::timers;

/// The numbers by which the runtime knows the parts of the newest version.
#[derive(Default)]
pub struct Chart<'a> {
    /// `None` if the table names no state.
    graph: Option<&'a Graph>,
    /// Each state's node. The variants of the state enum come first.
    nodes: Vec<usize>,
    node_count: usize,
    /// The regions: outer before inner, and in the order declared. Each has the lane after its position here.
    regions: Vec<StateId>,
    /// The parents whose last child is kept.
    remembered: Vec<StateId>,
    /// Each timer's slot. States that exclude each other share slots.
    slots: Vec<usize>,
    slot_count: usize,
    /// The most states, of any kind, that are active at once.
    breadth: usize,
}

impl<'a> Chart<'a> {
    /// `positions` are those of the `leaves` in the state enum, by symbol.
    pub fn new(graph: Option<&'a Graph>, leaves: usize, positions: &[usize]) -> Self {
        let mut chart = Self { graph, node_count: leaves, ..Self::default() };
        let Some(graph) = graph else { return chart };
        let mut children = vec![Vec::new(); graph.states.len()];
        for (id, state) in graph.states.iter().enumerate() {
            chart.nodes.push(if state.is_leaf() { positions[state.name.symbol] } else { chart.node_count });
            chart.node_count += usize::from(!state.is_leaf());
            state.parent.iter().for_each(|&parent| children[parent].push(id));
        }
        chart.slots = vec![0; graph.timers.len()];
        for state in (0..graph.states.len()).filter(|&state| graph.states[state].parent.is_none()) {
            let (breadth, slots) = chart.survey(graph, &children, state, 0);
            (chart.breadth, chart.slot_count) = (chart.breadth.max(breadth), chart.slot_count.max(slots));
        }
        let histories: Vec<_> = graph.rows.iter().filter_map(|row| row.history).collect();
        chart.remembered.extend((0..graph.states.len()).filter(|&state| {
            let owner = graph.states[state].parent.filter(|_| graph.is_region(state));
            let mut reaching = histories.iter().filter(|_| !graph.states[state].is_leaf());
            reaching
                .any(|it| it.state == state || Some(it.state) == owner || it.is_deep && graph.contains(it.state, state))
        }));
        chart
    }

    /// Numbers the regions and timers in `state`, from `first_slot` on. Gives its breadth, and the slot after its last.
    fn survey(
        &mut self,
        graph: &Graph,
        children: &[Vec<StateId>],
        state: StateId,
        first_slot: usize,
    ) -> (usize, usize) {
        let timers = timers::in_order(graph, state);
        timers.iter().zip(first_slot..).for_each(|(&timer, slot)| self.slots[timer] = slot);
        let own_end = first_slot + timers.len();
        let (mut breadth, mut end) = (0, own_end);
        for &region in &graph.states[state].regions {
            self.regions.push(region);
            let inner = self.survey(graph, children, region, end);
            (breadth, end) = (breadth + inner.0, inner.1);
        }
        for &child in children[state].iter().filter(|_| !graph.is_fork(state)) {
            let inner = self.survey(graph, children, child, own_end);
            (breadth, end) = (breadth.max(inner.0), end.max(inner.1));
        }
        (breadth + 1, end)
    }

    fn graph(&self) -> &'a Graph {
        self.graph.expect("a table with no mistake has a graph")
    }

    fn lanes(&self) -> usize {
        self.regions.len() + 1
    }

    /// Written in full, for outside the block that names `__machine`.
    fn position_type(&self, model: &Model) -> TokenStream {
        let [lanes, memories, timers] = [self.lanes(), self.remembered.len(), self.slot_count].map(number);
        let runtime = &model.runtime;
        quote!(#runtime::__private::chart::Position<#lanes, #memories, #timers>)
    }

    pub fn run_type(&self, model: &Model) -> TokenStream {
        let (state, error, [lanes, breadth]) =
            (&model.state, error_type(model), [self.lanes(), self.breadth].map(number));
        quote!(__machine::chart::Run<#state, #error, #lanes, #breadth>)
    }

    pub fn move_type(&self, model: &Model) -> TokenStream {
        let (error, breadth) = (error_type(model), number(self.breadth));
        quote!(__machine::chart::Move<#error, #breadth>)
    }
}

fn error_type(model: &Model) -> TokenStream {
    model.table.error.as_ref().map_or(quote!(::core::convert::Infallible), |error| error.value.tokens.clone())
}
