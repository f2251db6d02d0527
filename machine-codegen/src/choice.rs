//! Choosing a row: the lookup table, `next` and `permitted`.

use machine_graph::graph::{Group, Row, Trigger};
use machine_graph::{Assertion, Graph, diagram};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use crate::dispatch::{Dispatch, Split};
use crate::model::{Model, number, stand_in};
use crate::{alike, guards};

pub fn implementation(model: &Model, assertions: &[Assertion]) -> TokenStream {
    let Model { table, state, context, runtime, .. } = model;
    let (header, bounds, event) = (model.impl_machine(), &model.scopes.machine.bounds, model.event_type());
    let newest = model.graphs.last().filter(|_| model.sound);
    let mermaid = newest.map(|graph| diagram::mermaid(table, graph)).unwrap_or_default();
    let (graph, guards) = (model.body(|_| quote!(__data::Lazy::GRAPH)), guards::functions(model, assertions));
    let Choosing { place, next, permitted, helpers } =
        model.chart.as_ref().map_or_else(|| by_state(model), |chart| chart.choosing(model));
    let targets = newest.filter(|graph| model.chart.is_none() && has_lookup_table(model, graph));
    let (targets, events) = (targets.map(|graph| lookup_table(model, graph)), number(model.events.len()));
    let kinds = model.alike.as_ref().zip(newest).map(|(alike, graph)| alike.table(model, graph));
    quote! {
        #targets
        #kinds

        #header #bounds {
            /// The newest version's diagram, as Mermaid source.
            pub const MERMAID: &'static str = #mermaid;

            /// The whole graph as static data.
            pub const GRAPH: &'static #runtime::graph::Graph = #graph;

            /// The target of the row that `event` takes in `state`. It runs no action and follows no automatic step.
            ///
            /// # Errors
            ///
            /// If the state has no row for the event, or no guard holds.
            #[inline]
            pub fn next(state: #place, event: &#event, ctx: &#context) -> ::core::result::Result<#state, #runtime::Rejection> {
                #next
            }

            /// For each event, whether a row would take it in `state`.
            #[must_use]
            pub fn permitted(state: #place, ctx: &#context) -> [#runtime::Permit; #events] {
                #permitted
            }

            #helpers
            #guards
        }
    }
}

/// What `next` and `permitted` are made of.
pub struct Choosing {
    /// The type of their parameter `state`.
    pub place: TokenStream,
    pub next: TokenStream,
    pub permitted: TokenStream,
    /// The functions that they call.
    pub helpers: TokenStream,
}

fn by_state(model: &Model) -> Choosing {
    let Model { state, context, .. } = model;
    let (event, data_parameter, place) = (model.event_type(), guards::data_parameter(model), model.place_type());
    // Where states have data, the guards need that too.
    let (place, split, data) = match model.has_data {
        true => (quote!(&#place), quote!(let (state, data) = (state.state(), state);), quote!(data)),
        false => (place, quote!(), quote!()),
    };
    let newest = model.graphs.last().filter(|_| model.sound);
    let Split { body, helpers } = newest.map_or(Split::whole(stand_in()), |graph| choose(model, graph));
    let choosers = [(format_ident!("__choose"), body)].into_iter().chain(helpers).map(|(name, body)| {
        quote! {
            #[inline]
            fn #name(state: #state, __index: usize, event: __machine::Option<&#event>, ctx: &#context, #data_parameter)
                -> __machine::Result<#state, __machine::Miss>
            {
                #body
            }
        }
    });
    let next = quote! {
        #split
        let __index = event.__index();
        Self::__choose(state, __index, __machine::Some(event), ctx, #data)
            .map_err(|__miss| __data::NAMES.rejection(state as usize, __index, __miss))
    };
    let permitted = quote! {
        #split
        ::core::array::from_fn(|__index| {
            __data::NAMES.permit(state as usize, __index, &Self::__choose(state, __index, __machine::None, ctx, #data))
        })
    };
    Choosing { place, next, permitted, helpers: choosers.collect() }
}

/// The row of an event's group that has one row, with no guard.
pub fn unguarded<'a>(graph: &'a Graph, group: &Group) -> Option<&'a Row> {
    Some(&graph.rows[group.rows.start]).filter(|row| matches!(row.trigger, Trigger::Event(_)) && !row.is_guarded)
}

/// A table has a cell for each state and event, so a large graph with few `rows` does better with a `match`.
pub fn is_dense(model: &Model, graph: &Graph, rows: usize) -> bool {
    rows > 0 && model.leaves.len() * graph.events.len() <= (rows * 32).max(1024)
}

pub fn has_lookup_table(model: &Model, graph: &Graph) -> bool {
    model.alike.is_none()
        && is_dense(model, graph, graph.groups.iter().filter_map(|group| unguarded(graph, group)).count())
}

fn lookup_table(model: &Model, graph: &Graph) -> TokenStream {
    let rows = graph.groups.iter().filter_map(|group| unguarded(graph, group));
    let bytes: Vec<_> = rows.flat_map(|row| model.cell(graph, row)).collect();
    let (state, bytes) = (&model.state, Literal::byte_string(&bytes));
    let (states, events) = (number(model.leaves.len()), number(graph.events.len()));
    quote! {
        impl #state {
            const __TARGETS: &'static [[__machine::Option<Self>; #events]; #states] = &__machine::targets(&Self::ALL, #bytes);
        }
    }
}

/// Tries the `rows` of a group in order, and runs `take` for the first that holds. `miss` keeps why none did.
pub fn try_rows(rows: &[Row], inputs: &TokenStream, mut take: impl FnMut(&Row) -> TokenStream) -> TokenStream {
    let mut tokens = TokenStream::new();
    for row in rows {
        let body = take(row);
        if row.written.conditions().is_empty() {
            tokens.extend(body);
            break;
        }
        let guard = guards::name(&row.written);
        tokens.extend(quote!(if __miss.holds(Self::#guard(#inputs)) { #body }));
    }
    tokens
}

fn choose(model: &Model, graph: &Graph) -> Split {
    let data = model.has_data.then(|| quote!(data));
    let (state, has_table, inputs) = (&model.state, has_lookup_table(model, graph), quote!(event, ctx, #data));
    let groups = Dispatch::new(model, graph, |group| {
        (!model.is_shared(group) && (!has_table || unguarded(graph, group).is_none())).then(|| {
            try_rows(graph.rows_of(group), &inputs, |row| {
                let target = model.variant(graph, row.target.unwrap_or(row.source));
                quote!(return __machine::Ok(#target);)
            })
        })
    });
    let rest = if has_table {
        quote!(#state::__TARGETS[state as usize][__index].ok_or(__miss))
    } else {
        quote!(__machine::Err(__miss))
    };
    let shared = model.alike.as_ref().map(|alike| {
        alike.arms(|row| try_rows(std::slice::from_ref(row), &inputs, |_| quote!(return __machine::Ok(__target);)))
    });
    let around = |groups| {
        let groups = alike::dispatch(model, shared.as_ref(), groups);
        quote!(let mut __miss = __machine::Miss::NO_ROW; #groups #rest)
    };
    groups.split("choose", &quote!(state), around, |helper| quote!(Self::#helper(state, __index, #inputs)))
}
