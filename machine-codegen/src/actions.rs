//! The trait that the user implements, with a method for each action and undo, and the actions written in the table.

use machine_graph::graph::Action;
use machine_graph::table::Kind;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use crate::generics::{Scope, angled, in_methods, lasts_one_call, uses};
use crate::model::{Model, doc_unless_given};

pub fn definition(model: &Model) -> TokenStream {
    let Model { table, actions_trait, .. } = model;
    let (visibility, name) = (&table.visibility, &table.name);
    let implementor = if table.kind == Kind::Durable { "the service that the engine is given" } else { "the context" };
    let doc = format!("The actions of `{name}`. Implement it for {implementor}.");
    let message = format!("`{{Self}}` does not have the actions of machine `{name}`");
    let note = format!("write `impl {actions_trait} for {{Self}}`, with a method for each action and undo");
    let methods = model.actions.iter().map(|action| {
        let attributes = action.declaration.as_ref().map(|action| action.attributes.clone()).unwrap_or_default();
        let what = if action.is_undo { "undo" } else { "action" };
        let doc = doc_unless_given(&attributes, &format!("The {what} `{}`.", action.name));
        let signature = signature(model, action);
        quote!(#doc #attributes #signature;)
    });
    let observer = table.observer.as_ref().map(|observer| {
        let (method, state) = (&observer.ident, &model.state);
        quote! {
            /// Told of each transition once it is complete. `trigger` is the event's name, the timer as written, or empty.
            fn #method(&mut self, source: #state, trigger: &'static str, target: #state);
        }
    });
    let Scope { parameters, bounds, .. } = &model.scopes.actions;
    quote! {
        #[doc = #doc]
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        #[allow(async_fn_in_trait, unused_parens, clippy::missing_errors_doc, clippy::too_many_arguments)]
        #visibility trait #actions_trait #parameters #bounds { #(#methods)* #observer }
    }
}

pub fn parameter_names(action: &Action) -> impl Iterator<Item = &Ident> {
    action.parameters.iter().filter_map(|parameter| Some(&parameter.name.as_ref()?.ident))
}

pub fn parameter_types(action: &Action) -> impl Iterator<Item = &TokenStream> {
    action.parameters.iter().map(|parameter| &parameter.ty.tokens)
}

pub fn signature(model: &Model, action: &Action) -> TokenStream {
    let Model { table, runtime, .. } = model;
    let (method, machine) = (&action.name.ident, &table.name.ident);
    let (names, types) = (parameter_names(action), parameter_types(action));
    if table.kind == Kind::Durable {
        return quote! {
            fn #method(&self, step: &mut #runtime::Step<#machine>, #(#names: #types),*)
                -> impl ::core::future::Future<Output = #runtime::ActionResult> + ::core::marker::Send
        };
    }
    let io = table.io.as_ref().map(|io| &io.value);
    let lifetimes = table.generics.parameters.iter().filter(|lifetime| {
        let mut types = action.parameters.iter().map(|parameter| &parameter.ty).chain(io);
        lasts_one_call(table, lifetime) && types.any(|ty| uses(ty, lifetime))
    });
    let lifetimes = angled(lifetimes.map(|lifetime| lifetime.bare.clone()));
    let result = table.error.as_ref().map(|error| {
        let error = &error.value.tokens;
        quote!(::core::result::Result<(), #error>)
    });
    let io = io.map(|io| &io.tokens).into_iter();
    let head = quote!(fn #method #lifetimes(&mut self, #(io: &mut (#io),)* #(#names: #types),*));
    if table.send && table.kind == Kind::Async {
        let output = result.unwrap_or(quote!(()));
        return quote!(#head -> impl ::core::future::Future<Output = #output> + ::core::marker::Send);
    }
    let (asyncness, result) = ((table.kind == Kind::Async).then(|| quote!(async)), result.into_iter());
    quote!(#asyncness #head #(-> #result)*)
}

/// The function of the machine that holds the body of `action`.
pub fn inline_name(action: &Action) -> Ident {
    format_ident!("__action_{}", &*action.name.text)
}

/// A function for each action whose body is written in the table.
pub fn inline_functions(model: &Model) -> TokenStream {
    let (table, ctx, context) = (model.table, model.ctx(), &model.context);
    let functions = model.inline_actions.iter().filter_map(|action| {
        let (body, declaration, name) = (action.body()?, action.declaration.as_ref()?, inline_name(action));
        let io = table.io.as_ref().map(|ty| {
            let io = body.variable("io").unwrap_or_else(|| Ident::new("io", Span::call_site()));
            let ty = in_methods(table, &ty.value);
            quote!(#io: &mut (#ty),)
        });
        // An undo that names no parameters has those of its action.
        let parameters = if declaration.parameters.is_empty() { &action.parameters } else { &declaration.parameters };
        let names = parameters.iter().flat_map(|parameter| &parameter.name).map(|name| &name.ident);
        let types = parameters.iter().map(|parameter| in_methods(table, &parameter.ty));
        let (attributes, body, lifetimes) = (&declaration.attributes, &body.tokens, &model.scopes.call);
        Some(quote!(#attributes #[inline] fn #name #lifetimes(#ctx: &mut #context, #io #(#names: #types),*) { #body; }))
    });
    functions.collect()
}
