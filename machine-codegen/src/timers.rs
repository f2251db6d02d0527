//! The timers of a plain machine: an array of the time that each has left.
//!
//! A state's timers take the slots after those of its parents, so states that exclude each other share slots.

use machine_graph::graph::{StateId, TimerId, Trigger};
use machine_graph::table::{self, Deadline, Kind};
use machine_graph::{Graph, Table};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::model::{Model, number};

/// The most timers that run at once in a plain machine.
pub fn slots(table: &Table, graphs: &[Graph]) -> usize {
    let Some(graph) = graphs.last().filter(|graph| table.kind != Kind::Durable && !graph.timers.is_empty()) else {
        return 0;
    };
    (0..graph.states.len()).map(|state| slots_in(graph, Some(state))).max().unwrap_or(0)
}

/// How many slots `state` and its parents take.
fn slots_in(graph: &Graph, state: Option<StateId>) -> usize {
    state.into_iter().flat_map(|state| graph.ancestry(state)).map(|state| graph.states[state].timers.len()).sum()
}

pub fn slot(graph: &Graph, timer: TimerId) -> usize {
    let state = &graph.states[graph.timers[timer].state];
    slots_in(graph, state.parent)
        + in_order(graph, graph.timers[timer].state).iter().take_while(|&&it| it != timer).count()
}

/// The timers of `state` in the order of their slots. The lowest wins a tie, which the order of rows must not decide.
pub fn in_order(graph: &Graph, state: StateId) -> Vec<TimerId> {
    let mut timers = graph.states[state].timers.clone();
    timers.sort_by_key(|&timer| (graph.timers[timer].delay, &graph.timers[timer].written.text));
    timers
}

/// The timer in each slot while the machine is in `leaf`. Those of a parent do not run in its terminal children.
fn running(graph: &Graph, leaf: StateId) -> Vec<Option<TimerId>> {
    let mut states: Vec<_> = graph.ancestry(leaf).collect();
    states.reverse();
    let timers = states.into_iter().flat_map(|state| in_order(graph, state));
    timers.map(|timer| graph.group(leaf, Trigger::Timer(timer)).map(|_| timer)).collect()
}

/// What a slot holds when `timer` starts.
pub fn started(graph: &Graph, timer: Option<TimerId>, ctx: &TokenStream) -> TokenStream {
    let Some(timer) = timer.map(|timer| &graph.timers[timer]) else { return quote!(__machine::None) };
    match timer.delay {
        Some(delay) => {
            let millis = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX);
            quote!(__machine::Some(::core::time::Duration::from_millis(#millis)))
        }
        None => {
            let function = format_ident!("__delay_{}", timer.row);
            quote!(__machine::Some(Self::#function(#ctx)))
        }
    }
}

/// Cancels the timers of the states that a move leaves, and starts those of the states that it enters.
pub fn restart(graph: &Graph, source: StateId, target: StateId, within: Option<StateId>) -> TokenStream {
    let (old, new, kept) = (running(graph, source), running(graph, target), slots_in(graph, within));
    let changes = (0..old.len().max(new.len())).filter_map(|slot| {
        let [old, new] = [&old, &new].map(|timers| timers.get(slot).copied().flatten());
        let (value, index) = (started(graph, new, &quote!(&self.ctx)), number(slot));
        (old != new || slot >= kept && new.is_some()).then(|| quote!(self.timers[#index] = #value;))
    });
    changes.collect()
}

/// The array for a machine that has just entered `state`, whose context is `ctx`.
pub fn fresh(model: &Model, graph: &Graph, state: &TokenStream) -> TokenStream {
    let arms = (0..graph.states.len()).filter(|&state| graph.states[state].is_leaf()).filter_map(|leaf| {
        let timers = Some(running(graph, leaf)).filter(|timers| !timers.is_empty())?;
        let values =
            (0..model.timer_slots).map(|slot| started(graph, timers.get(slot).copied().flatten(), &quote!(&ctx)));
        let variant = model.variant(graph, leaf);
        Some(quote!(#variant => [#(#values),*],))
    });
    let slots = number(model.timer_slots);
    quote!(match #state { #(#arms)* _ => [__machine::None; #slots] })
}

/// A function for each delay that is read from the context.
pub fn delay_functions(model: &Model) -> Vec<TokenStream> {
    let (ctx, context) = (model.ctx(), &model.context);
    let functions = model.table.rows.iter().filter_map(|row| {
        let table::Trigger::Timer(timer) = &row.trigger else { return None };
        let Deadline::After(table::Fragment { tokens, .. }) = &timer.deadline else { return None };
        let name = format_ident!("__delay_{}", row.index);
        Some(quote!(fn #name(#ctx: &#context) -> ::core::time::Duration { #tokens }))
    });
    functions.collect()
}
