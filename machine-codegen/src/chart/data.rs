//! The data of a chart's states: a struct with an `Option` for each state that has any, since several may be active.

use machine_graph::Graph;
use machine_graph::graph::{self, Row, StateId, entered_by, own_data};
use machine_graph::table::{Field, Fragment, Name};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::Chart;
use crate::generics::Scope;
use crate::model::{Model, number, unlinted};
use crate::{calls, saved};

/// One item alone, and several as a tuple.
fn tuple(items: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    match <[_; 1]>::try_from(Vec::from_iter(items)) {
        Ok([only]) => only,
        Err(items) => quote!((#(#items),*)),
    }
}

fn field(graph: &Graph, state: StateId) -> Ident {
    unlinted(&graph.states[state].name.ident)
}

fn holders(graph: &Graph) -> impl Iterator<Item = StateId> {
    (0..graph.states.len()).filter(|&state| !own_data(graph, state).is_empty())
}

pub fn definition(model: &Model) -> Option<TokenStream> {
    let Model { table, data, .. } = Some(model).filter(|model| model.has_data)?;
    let mut inherited = vec![0; table.symbols];
    let fields = table.states.iter().filter_map(|state| {
        inherited[state.name.symbol] = state.data.len();
        let own = state.data.get(state.parent.as_ref().map_or(0, |parent| inherited[parent.symbol])..)?;
        let names: Vec<_> = own.iter().flat_map(|field| &field.name).map(|name| format!("`{name}`")).collect();
        let doc = format!("The {} of `{}`, while that is active.", names.join(", "), state.name);
        let (name, ty) = (unlinted(&state.name.ident), tuple(own.iter().map(|field| field.ty.tokens.clone())));
        (!own.is_empty()).then(|| quote!(#[doc = #doc] pub #name: ::core::option::Option<#ty>,))
    });
    let (visibility, derives) = (&table.visibility, saved::derives(table));
    let doc = format!("The data of the active states of `{}`.", table.name);
    let Scope { parameters, bounds, .. } = &model.scopes.data;
    Some(quote!(#[doc = #doc] #derives #visibility struct #data #parameters #bounds { #(#fields)* }))
}

/// A pattern for the data of `state` that binds those of `names` that it has, unless it has none of them.
fn pattern(graph: &Graph, state: StateId, names: &[&Name]) -> Option<TokenStream> {
    let bound = |field: &Field| names.iter().find(|name| field.name.as_ref() == Some(name)).map(|name| &name.ident);
    let fields = Some(own_data(graph, state)).filter(|fields| fields.iter().any(|field| bound(field).is_some()))?;
    Some(tuple(fields.iter().map(|field| bound(field).map_or(quote!(_), |name| quote!(#name)))))
}

/// Binds `names`, which are data of `state` or its parents, from `data`, which is borrowed as in `&mut self.data`.
pub fn bind(graph: &Graph, state: StateId, names: &[&Name], data: &TokenStream) -> TokenStream {
    let bindings = graph.ancestry(state).filter_map(|holder| {
        let (pattern, field) = (pattern(graph, holder, names)?, field(graph, holder));
        Some(quote!(let __machine::Some(#pattern) = #data.#field else { __machine::data_lost() };))
    });
    bindings.collect()
}

/// The field of each of the `entered` states that has data, and what `values` give it.
fn built(graph: &Graph, entered: &[StateId], values: &[Fragment]) -> Vec<(Ident, TokenStream)> {
    let mut values = values.iter().map(|value| value.tokens.clone());
    let holders = entered.iter().map(|&state| (state, own_data(graph, state).len())).filter(|&(_, count)| count > 0);
    holders.map(|(state, count)| (field(graph, state), tuple(values.by_ref().take(count)))).collect()
}

/// The data of a machine that has just come to its initial state.
pub(super) fn initial(model: &Model, graph: &Graph) -> TokenStream {
    let entered = entered_by(graph, graph::Border { within: None, only: None }, graph.initial);
    let (fields, values): (Vec<_>, Vec<_>) = built(graph, &entered, &model.table.initial_values).into_iter().unzip();
    let (data, absent) = (&model.data, holders(graph).filter(|state| !entered.contains(state)));
    let absent = absent.map(|state| field(graph, state));
    quote!(#data { #(#fields: __machine::Some(#values),)* #(#absent: __machine::None,)* })
}

/// Gives the states that `row` enters their data. Its values own the payload and the data being left.
pub(super) fn build(graph: &Graph, row: &Row) -> Option<TokenStream> {
    let (written, target) = (&row.written, row.target.filter(|_| !row.written.values.is_empty())?);
    let border = graph.border(row.source, row.within, target);
    let is_read = |name: &&Name| written.values.iter().any(|value| value.mentions(&name.text));
    let read: Vec<_> = written.data_names().filter(is_read).collect();
    let old = graph.ancestry(row.source).filter_map(|holder| {
        let (pattern, field) = (pattern(graph, holder, &read)?, field(graph, holder));
        let data =
            if graph.is_inside(holder, border) { quote!(self.data.#field.take()) } else { quote!(&self.data.#field) };
        Some(quote!(let __machine::Some(#pattern) = #data else { __machine::data_lost() };))
    });
    let payload = written.payload_names().filter(|name| !written.moves(name)).filter(is_read).map(|name| {
        let (owner, name) = (calls::owner(name), &name.ident);
        quote!(let #name = #owner;)
    });
    let (fields, values): (Vec<_>, Vec<_>) =
        built(graph, &entered_by(graph, border, target), &written.values).into_iter().unzip();
    let new: Vec<_> = (0..fields.len()).map(|index| format_ident!("__new_{index}")).collect();
    Some(quote! {
        #(#old)* #(#payload)*
        #(let #new = __machine::Some(#values);)*
        #(self.data.#fields = #new;)*
    })
}

impl Chart<'_> {
    /// Drops the data of the states that are no longer active, innermost first.
    pub(super) fn drop_data(&self) -> TokenStream {
        let graph = self.graph();
        let mut holders: Vec<_> = holders(graph).collect();
        holders.sort_by_key(|&state| std::cmp::Reverse(graph.ancestry(state).count()));
        let drops = holders.into_iter().map(|state| {
            let (node, field) = (number(self.nodes[state]), field(graph, state));
            quote!(if !self.position.is_in(&__data::CHART, #node) { self.data.#field = __machine::None; })
        });
        drops.collect()
    }
}
