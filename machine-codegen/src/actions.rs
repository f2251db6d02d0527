//! The trait that the user implements, with a method for each action and undo.

use machine_graph::graph::Action;
use machine_graph::table::Kind;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::generics::{Scope, angled, lasts_one_call, uses};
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
    let Scope { parameters, bounds, .. } = &model.scopes.actions;
    quote! {
        #[doc = #doc]
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        #[allow(async_fn_in_trait, dead_code, clippy::missing_errors_doc, clippy::too_many_arguments)]
        #visibility trait #actions_trait #parameters #bounds { #(#methods)* }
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
    let lifetimes = table.generics.parameters.iter().filter(|lifetime| {
        lasts_one_call(table, lifetime) && action.parameters.iter().any(|parameter| uses(&parameter.ty, lifetime))
    });
    let lifetimes = angled(lifetimes.map(|lifetime| lifetime.bare.clone()));
    let asyncness = (table.kind == Kind::Async).then(|| quote!(async));
    let result = table.error.as_ref().map(|error| {
        let error = &error.value.tokens;
        quote!(-> ::core::result::Result<(), #error>)
    });
    quote!(#asyncness fn #method #lifetimes(&mut self, #(#names: #types),*) #result)
}
