//! A function for each guard, so that rustc checks it once. It gives the first condition that does not hold.

use machine_graph::graph::StateId;
use machine_graph::table::{self, Name};
use machine_graph::{Assertion, Graph};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};

use crate::model::{Model, number, unlinted};
use crate::{chart, state_data};

pub fn name(row: &table::Row) -> Ident {
    format_ident!("__guard_{}", row.index)
}

/// `data: &OrderData`, if the states have any. With regions, the row's source says whose data is meant.
pub fn data_parameter(model: &Model) -> Option<TokenStream> {
    let (data, state) = (model.place_type(), &model.state);
    let source = model.chart.is_some().then(|| quote!(__source: #state,));
    model.has_data.then(|| quote!(#source data: &#data))
}

/// The event enum, or the notice that `row` binds.
pub fn trigger_type(model: &Model, row: &table::Row) -> TokenStream {
    let Some((child, _)) = row.notice() else { return model.event_type() };
    let (runtime, child) = (&model.runtime, &model.table.children[child].name.ident);
    quote!(#runtime::Notice<#child>)
}

pub fn functions(model: &Model, assertions: &[Assertion]) -> TokenStream {
    let (ctx, context, data) = (model.ctx(), &model.context, data_parameter(model));
    let mut assumed = vec![Vec::new(); model.table.rows.len()];
    assertions.iter().for_each(|assertion| assumed[assertion.row.index].push(&assertion.tokens));
    let mut leaves = vec![Vec::new(); model.table.rows.len()];
    for graph in model.graphs.iter().filter(|_| model.has_data) {
        graph.rows.iter().for_each(|row| leaves[row.written.index].push((graph, row.source)));
    }
    let (mut functions, mut first_condition) = (TokenStream::new(), 0);
    for row in model.table.rows.iter().filter(|row| row.guard.is_some()) {
        let first = first_condition;
        first_condition += row.conditions().len();
        if assumed[row.index].is_empty() && model.alike.as_ref().is_some_and(|alike| alike.is_spare(row)) {
            continue;
        }
        let body = conditions(model, row, first);
        let (assumed, leaves) = (confirm(model, row, &assumed[row.index]), &leaves[row.index]);
        let misfit = row.pattern().is_some_and(|pattern| !pattern.fits);
        // A row that covers no state has been reported, and has no data to read.
        if misfit || body.is_empty() && assumed.is_none() || model.has_data && leaves.is_empty() {
            continue;
        }
        let (name, attributes, bind) = (name(row), &row.attributes, bind_data(model, row, leaves));
        let (event, constants) = (trigger_type(model, row), find_constants(row));
        functions.extend(quote! {
            #attributes
            #[inline]
            fn #name(event: __machine::Option<&#event>, #ctx: &#context, #data) -> __machine::Option<__machine::Miss> {
                #constants
                #bind
                #assumed
                #body
                __machine::None
            }
        });
    }
    functions
}

fn bind_data(model: &Model, row: &table::Row, leaves: &[(&Graph, StateId)]) -> Option<TokenStream> {
    let is_read = |name: &&Name| row.conditions().iter().any(|condition| condition.mentions(&name.text));
    let names = Some(row.data_names().filter(is_read).collect::<Vec<_>>()).filter(|names| !names.is_empty())?;
    if model.chart.is_some() {
        let idents: Vec<_> = names.iter().map(|name| &name.ident).collect();
        let arms = leaves.iter().map(|&(graph, leaf)| {
            let (state, bind) = (model.variant(graph, leaf), chart::data::bind(graph, leaf, &names, &quote!(&data)));
            quote!(#state => { #bind (#(#idents,)*) })
        });
        return Some(quote!(let (#(#idents,)*) = match __source { #(#arms)* _ => __machine::other_state() };));
    }
    let patterns = leaves.iter().map(|&(graph, leaf)| state_data::pattern(model, &graph.states[leaf].name, &names));
    Some(quote!(let (#(#patterns)|*) = data else { __machine::other_state() };))
}

/// Has rustc find each capitalised name in the trigger's pattern. It would bind one that is misspelt, and match anything.
fn find_constants(row: &table::Row) -> TokenStream {
    // Release 0.1.0 took such a name for a binding, so one that the row uses may be that.
    let is_used = |name: &str| row.conditions().iter().skip(1).chain(row.arguments()).any(|it| it.mentions(name));
    let names = row.pattern().map(|pattern| lone_capitals(pattern.written.tokens.clone())).unwrap_or_default();
    let lookups = names.iter().filter(|name| !is_used(&name.to_string())).map(|name| {
        // A variant of a generic enum, such as `None`, is no expression without its type.
        let (is_variant, name) = (name.to_string().contains(char::is_lowercase), unlinted(name));
        if is_variant { quote!({ use #name as _; }) } else { quote!(let _ = #name;) }
    });
    lookups.collect()
}

/// The names in `pattern` that start with a capital, and are neither part of a path nor a field.
fn lone_capitals(pattern: TokenStream) -> Vec<Ident> {
    let (tokens, mut names): (Vec<_>, _) = (pattern.into_iter().collect(), Vec::new());
    let is_sign =
        |at: usize, signs: &str| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if signs.contains(it.as_char()));
    for (at, token) in tokens.iter().enumerate() {
        let ends_path = at >= 2 && is_sign(at - 2, ":") && is_sign(at - 1, ":");
        let is_argument = is_sign(at + 1, ">") || at >= 1 && is_sign(at - 1, "<");
        let goes_on = is_argument || is_sign(at + 1, ":!@<") || matches!(tokens.get(at + 1), Some(TokenTree::Group(_)));
        match token {
            TokenTree::Group(group) => names.extend(lone_capitals(group.stream())),
            TokenTree::Ident(name) if !ends_path && !goes_on && name.to_string().starts_with(char::is_uppercase) => {
                names.push(name.clone());
            }
            _ => {}
        }
    }
    names
}

/// Has rustc check what the proofs `assumed`.
fn confirm(model: &Model, row: &table::Row, assumed: &[&TokenStream]) -> Option<TokenStream> {
    let assumed = Some(assumed).filter(|assumed| !assumed.is_empty())?;
    let pattern = match &row.trigger {
        table::Trigger::Event { name, pattern: Some(pattern) } if model.pattern(row).is_some() => {
            let (event, variant, fields) = (&model.event, &name.ident, &pattern.with_subjects);
            quote!(#event::#variant #fields)
        }
        _ => model.pattern(row).unwrap_or(quote!(_)),
    };
    Some(quote!(if false { if let __machine::Some(#pattern) = event { #({ #assumed })* } }))
}

/// Tests the row's conditions, which are numbered from `first`.
fn conditions(model: &Model, row: &table::Row, first: usize) -> TokenStream {
    let (mut unbound, mut body) = (model.pattern(row), TokenStream::new());
    let needs_payload = quote!(return __machine::Some(__machine::Miss::NEEDS_PAYLOAD));
    let mut conditions = row.rust_conditions().iter().zip((first..).map(number));
    if row.pattern().is_some_and(|pattern| pattern.test.is_some())
        && let (Some(pattern), Some((_, index))) = (unbound.take(), conditions.next())
    {
        body.extend(quote! {
            let __machine::Some(event) = event else { #needs_payload };
            let #pattern = event else { return __machine::Some(__machine::Miss(#index)) };
        });
    }
    for (condition, index) in conditions {
        // Conditions before the first that reads the payload can refuse the event in `permitted`.
        if row.payload_names().any(|name| condition.mentions(&name.text))
            && let Some(pattern) = unbound.take()
        {
            body.extend(quote!(let __machine::Some(#pattern) = event else { #needs_payload };));
        }
        let tokens = &condition.tokens;
        let ty = quote_spanned!(Span::call_site().located_at(condition.location.first)=> bool);
        // Without the closure, a `?` or `return` in the condition would leave this function as if all held.
        body.extend(quote! {
            let __holds = || -> #ty { #tokens };
            if !__holds() { return __machine::Some(__machine::Miss(#index)); }
        });
    }
    body
}
