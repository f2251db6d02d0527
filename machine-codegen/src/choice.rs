//! Choosing a row: the guards, the lookup table, `next` and `permitted`.

use machine_graph::graph::{Group, Row, Trigger};
use machine_graph::{Assertion, Graph, diagram, table};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::dispatch::{Dispatch, Split};
use crate::model::{Model, number, stand_in};

pub fn implementation(model: &Model, assertions: &[Assertion]) -> TokenStream {
    let Model { table, state, context, runtime, .. } = model;
    let (header, bounds, event) = (model.impl_machine(), &model.scopes.machine.bounds, model.event_type());
    let newest = model.graphs.last().filter(|_| model.sound);
    let mermaid = newest.map(|graph| diagram::mermaid(table, graph)).unwrap_or_default();
    let graph = model.body(|_| quote!(__data::Lazy::GRAPH));
    let guards = guards(model, assertions);
    let Split { body, helpers } = newest.map_or(Split::whole(stand_in()), |graph| choose(model, graph));
    let choosers = [(format_ident!("__choose"), body)].into_iter().chain(helpers).map(|(name, body)| {
        quote! {
            #[inline]
            fn #name(state: #state, __index: usize, event: __machine::Option<&#event>, ctx: &#context)
                -> __machine::Result<#state, __machine::Miss>
            {
                #body
            }
        }
    });
    let targets = newest.filter(|graph| has_lookup_table(model, graph)).map(|graph| lookup_table(model, graph));
    let events = number(model.events.len());
    quote! {
        #targets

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
            pub fn next(state: #state, event: &#event, ctx: &#context) -> ::core::result::Result<#state, #runtime::Rejection> {
                let __index = event.__index();
                Self::__choose(state, __index, __machine::Some(event), ctx)
                    .map_err(|__miss| __data::NAMES.rejection(state as usize, __index, __miss))
            }

            /// For each event, whether a row would take it in `state`.
            #[must_use]
            pub fn permitted(state: #state, ctx: &#context) -> [#runtime::Permit; #events] {
                ::core::array::from_fn(|__index| {
                    __data::NAMES.permit(state as usize, __index, &Self::__choose(state, __index, __machine::None, ctx))
                })
            }

            #(#choosers)*
            #guards
        }
    }
}

pub fn guard_name(row: &table::Row) -> Ident {
    format_ident!("__guard_{}", row.index)
}

/// A function for each guard, so that rustc checks it once. It gives the first condition that does not hold.
fn guards(model: &Model, assertions: &[Assertion]) -> TokenStream {
    let (ctx, context, event) = (model.ctx(), &model.context, model.event_type());
    let mut assumed = vec![Vec::new(); model.table.rows.len()];
    assertions.iter().for_each(|assertion| assumed[assertion.row.index].push(&assertion.tokens));
    let (mut functions, mut conditions) = (TokenStream::new(), 0..);
    for row in model.table.rows.iter().filter(|row| row.guard.is_some()) {
        let pattern = model.pattern(row);
        let mut unbound = pattern.as_ref();
        let mut body = TokenStream::new();
        for (condition, index) in row.conditions().iter().zip(&mut conditions) {
            // Conditions before the first that reads the payload can refuse the event in `permitted`.
            if row.bindings().iter().any(|binding| condition.mentions(&binding.name.text))
                && let Some(pattern) = unbound.take()
            {
                body.extend(quote! {
                    let __machine::Some(#pattern) = event else { return __machine::Some(__machine::Miss::NEEDS_PAYLOAD) };
                });
            }
            let (tokens, index) = (&condition.tokens, number(index));
            let ty = quote_spanned!(Span::call_site().located_at(condition.location.first)=> bool);
            // Without the closure, a `?` or `return` in the condition would leave this function as if all held.
            body.extend(quote! {
                let __holds = || -> #ty { #tokens };
                if !__holds() { return __machine::Some(__machine::Miss(#index)); }
            });
        }
        let assumed = &assumed[row.index];
        let misfit = matches!(&row.trigger, table::Trigger::Event { pattern: Some(pattern), .. } if !pattern.fits);
        if misfit || body.is_empty() && assumed.is_empty() {
            continue;
        }
        let pattern = pattern.unwrap_or(quote!(_));
        let assumed = (!assumed.is_empty())
            .then(|| quote!(if false { if let __machine::Some(#pattern) = event { #({ #assumed })* } }));
        let (name, attributes) = (guard_name(row), &row.attributes);
        functions.extend(quote! {
            #attributes
            #[inline]
            fn #name(event: __machine::Option<&#event>, #ctx: &#context) -> __machine::Option<__machine::Miss> {
                #assumed
                #body
                __machine::None
            }
        });
    }
    functions
}

/// The event and the row of a group that has one row, with no guard.
pub fn unguarded<'a>(graph: &'a Graph, group: &Group) -> Option<(usize, &'a Row)> {
    let (Trigger::Event(event), row) = (group.trigger, &graph.rows[group.rows.start]) else { return None };
    row.written.conditions().is_empty().then_some((event, row))
}

/// A table has a cell for each state and event, so a large graph with few rows does better with a `match`.
pub fn has_lookup_table(model: &Model, graph: &Graph) -> bool {
    let rows = graph.groups.iter().filter(|group| unguarded(graph, group).is_some()).count();
    rows > 0 && model.leaves.len() * graph.events.len() <= (rows * 32).max(1024)
}

fn lookup_table(model: &Model, graph: &Graph) -> TokenStream {
    let mut bytes = Vec::new();
    for (event, row) in graph.groups.iter().filter_map(|group| unguarded(graph, group)) {
        let [source, target] =
            [row.source, row.target.unwrap_or(row.source)].map(|leaf| model.position(&graph.states[leaf].name));
        for index in [source, event, target] {
            bytes.extend_from_slice(&u16::try_from(index).expect("the number of names is limited").to_be_bytes());
        }
    }
    let (state, bytes) = (&model.state, Literal::byte_string(&bytes));
    let (states, events) = (number(model.leaves.len()), number(graph.events.len()));
    quote! {
        impl #state {
            const __TARGETS: &'static [[__machine::Option<Self>; #events]; #states] = &__machine::targets(&Self::ALL, #bytes);
        }
    }
}

/// Tries the rows of `group` in order, and runs `take` for the first that holds. `miss` keeps why none did.
pub fn try_rows(
    graph: &Graph,
    group: &Group,
    inputs: &TokenStream,
    mut take: impl FnMut(&Row) -> TokenStream,
) -> TokenStream {
    let mut tokens = TokenStream::new();
    for row in graph.rows_of(group) {
        let body = take(row);
        if row.written.conditions().is_empty() {
            tokens.extend(body);
            break;
        }
        let guard = guard_name(&row.written);
        tokens.extend(quote!(if __miss.holds(Self::#guard(#inputs)) { #body }));
    }
    tokens
}

fn choose(model: &Model, graph: &Graph) -> Split {
    let (state, has_table, inputs) = (&model.state, has_lookup_table(model, graph), quote!(event, ctx));
    let groups = Dispatch::new(model, graph, |group| {
        (!has_table || unguarded(graph, group).is_none()).then(|| {
            try_rows(graph, group, &inputs, |row| {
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
    let around = |groups| quote!(let mut __miss = __machine::Miss::NO_ROW; #groups #rest);
    groups.split("choose", &quote!(state), around, |helper| quote!(Self::#helper(state, __index, event, ctx)))
}
