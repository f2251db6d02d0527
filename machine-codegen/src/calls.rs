//! One call of an action, and the names that its arguments use.

use machine_graph::Graph;
use machine_graph::graph::{Action, Call, Place, StateId};
use machine_graph::table::{self, Field, Fragment, Name, Passing};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::model::Model;
use crate::{actions, chart, state_data};

/// The arguments of `call`, given the names of `row` and the `data` in scope, which are references. A bare one is
/// cloned, unless the parameter asks for that reference.
pub fn arguments(
    model: &Model,
    (call, parameters): (&table::Call, &[Field]),
    row: Option<&table::Row>,
    data: &[&Name],
) -> Vec<TokenStream> {
    let argument = |(index, argument): (usize, &Fragment)| {
        let Fragment { tokens, location, .. } = argument;
        let mut names = row.into_iter().flat_map(table::Row::payload_names).chain(data.iter().copied());
        let passed = argument.passes().and_then(|(how, text)| Some((how, names.find(|name| *name.text == *text)?)));
        let span = Span::call_site().located_at(location.first);
        match passed {
            Some((Passing::Bare, _)) if !parameters.get(index).is_some_and(is_reference) => {
                quote_spanned!(span=> ::core::clone::Clone::clone(#tokens))
            }
            Some((Passing::Bare, name)) if row.and_then(|row| field(model, row, name)).is_some_and(is_reference) => {
                quote_spanned!(span=> &**#tokens)
            }
            // To lend the reference again, and not a reference to it, lets the other arguments still read through it.
            Some((Passing::LentMutably, _)) => tokens.clone().into_iter().skip(2).collect(),
            Some((Passing::Moved, name)) => {
                let mut owner = owner(name);
                owner.set_span(span);
                quote!(#owner)
            }
            _ => tokens.clone(),
        }
    };
    call.arguments.iter().enumerate().map(argument).collect()
}

fn is_reference(field: &Field) -> bool {
    field.ty.text.starts_with('&')
}

/// The field of the payload that `row` binds whole to `name`.
fn field<'a>(model: &Model<'a>, row: &table::Row, name: &Name) -> Option<&'a Field> {
    let table::Trigger::Event { name: event, .. } = &row.trigger else { return None };
    let bound = &*row.bindings().iter().find(|binding| binding.name == *name)?.field;
    let fields = &model.events.iter().find(|other| other.name == *event)?.declaration.as_ref()?.fields;
    let named = fields.iter().find(|field| field.name.as_ref().is_some_and(|name| *name.text == *bound));
    named.or_else(|| fields.get(bound.parse::<usize>().ok()?))
}

/// The variable that holds a part of the payload while `name` is a reference to it.
pub fn owner(name: &Name) -> Ident {
    format_ident!("__owned_{}", &*name.text)
}

/// Binds the names of the row's pattern, if it has a use for them. It takes the event apart only if something moves.
pub fn bind_payload(model: &Model, row: &table::Row) -> Option<TokenStream> {
    let pattern = model.pattern(row).filter(|_| row.arguments().chain(&row.values).next().is_some())?;
    if !row.takes_payload() {
        return Some(quote!(let #pattern = &event else { __machine::other_event() };));
    }
    let names: Vec<_> = row.payload_names().map(|name| &name.ident).collect();
    let owners: Vec<_> = row.payload_names().map(owner).collect();
    Some(quote! {
        let #pattern = event else { __machine::other_event() };
        #(let #owners = #names; let #names = &#owners;)*
    })
}

/// Where a row's calls run.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The leaf that the machine is still in.
    pub leaf: StateId,
    /// The row whose payload is bound.
    pub row: Option<&'a table::Row>,
}

/// Runs `action` with the arguments of `call`.
pub fn invoke(model: &Model, graph: &Graph, site: Site, action: &Action, call: &Call) -> TokenStream {
    let row = site.row.filter(|_| call.place == Place::Row);
    let is_used = |name: &&Name| call.written.arguments.iter().any(|argument| argument.mentions(&name.text));
    let data: Vec<_> = match call.place {
        Place::Exit(state) => state_data::names(&graph.states[state]).filter(is_used).collect(),
        _ => row.into_iter().flat_map(table::Row::data_names).filter(is_used).collect(),
    };
    let (arguments, io) = (arguments(model, (&call.written, &action.parameters), row, &data), model.io());
    let invocation = if action.body().is_some() {
        let function = actions::inline_name(action);
        quote!(Self::#function(&mut self.ctx, #io #(#arguments),*))
    } else {
        let (actions, method, wait) = (&model.actions_trait, &action.name.ident, model.wait());
        quote!(#actions::#method(&mut self.ctx, #io #(#arguments),*) #wait)
    };
    if data.is_empty() {
        return invocation;
    }
    if model.chart.is_some() {
        let state = if let Place::Exit(state) = call.place { state } else { site.leaf };
        let bind = chart::data::bind(graph, state, &data, &quote!(&mut self.data));
        return quote!({ #bind #invocation });
    }
    let pattern = state_data::pattern(model, &graph.states[site.leaf].name, &data);
    quote!({
        let __machine::Some(#pattern) = &mut self.data else { __machine::other_state() };
        #invocation
    })
}
