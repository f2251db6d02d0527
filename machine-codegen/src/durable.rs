//! What the engine needs of a durable machine: the `Machine` trait, and its actions with their types erased.

use machine_graph::graph::Action;
use machine_graph::table::{self, Deadline};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::actions::{inline_functions, parameter_names, parameter_types, signature};
use crate::model::{Model, number};
use crate::{application, calls, guards};

pub fn marker(model: &Model) -> TokenStream {
    let (visibility, name) = (&model.table.visibility, &model.table.name.ident);
    if model.table.generics.parameters.is_empty() {
        quote!(#visibility struct #name;)
    } else {
        crate::value::definition(model)
    }
}

pub fn implementation(model: &Model) -> TokenStream {
    let Model { table, state, event, context, actions_trait, runtime, .. } = model;
    if !table.generics.parameters.is_empty() {
        return TokenStream::new();
    }
    let (name, ctx) = (&table.name.ident, model.ctx());
    let forwarded = model.actions.iter().map(|action| {
        let (signature, method, names) = (signature(model, action), &action.name.ident, parameter_names(action));
        quote!(#signature { <__A as #actions_trait>::#method(self, step, #(#names),*) })
    });
    let bound = (!model.actions.is_empty()).then(|| quote!(#actions_trait +));
    // A mistaken parameter has been reported, and serde would report it again.
    let actions = if model.sound { &model.actions[..] } else { &[] };
    let erased = actions.iter().map(|action| erased(model, action));
    let inline_actions = model.inline_actions.iter().filter(|_| model.sound);
    let checks = actions.iter().chain(inline_actions).map(|action| check_arguments(action));
    let (guard, arguments) = (model.body(|_| guard(model)), model.body(|_| arguments(model)));
    let deadlines = table.rows.iter().filter_map(|row| deadline(model, row));
    let (inline, optional) = (inline_functions(model), application::methods(model));
    let traits = application::implementations(model);
    quote! {
        impl<__A: #actions_trait + ?::core::marker::Sized> #actions_trait for ::std::sync::Arc<__A> { #(#forwarded)* }

        impl #name {
            /// Begins an engine that keeps this machine's instances in `store`, and runs its actions on `actions`.
            pub fn engine(
                store: impl #runtime::store::Store,
                actions: impl #bound ::core::marker::Send + ::core::marker::Sync + 'static,
            ) -> #runtime::Builder<Self> {
                __machine::builder::<Self, _>(store, actions, &[#(#erased),*])
            }

            #inline
        }

        #traits

        impl #runtime::Machine for #name {
            type State = #state;
            type Event = #event;
            type Context = #context;

            const GRAPH: &'static #runtime::graph::Graph = __data::Lazy::GRAPH;

            fn event_name(event: &#event) -> &'static str {
                event.name()
            }

            fn guard(__code: u32, event: __machine::Option<&#event>, ctx: &#context) -> __machine::Option<&'static str> {
                #guard
            }

            fn arguments(__code: u32, event: __machine::Option<&#event>)
                -> __machine::Result<::std::string::String, ::std::string::String>
            {
                #arguments
            }

            fn check_arguments(__action: &str, __json: &str) -> __machine::Result<(), ::std::string::String> {
                match __action {
                    #(#checks)*
                    _ => __machine::Err(::std::string::String::from("this program has no such action")),
                }
            }

            fn deadline(__code: u32, #ctx: &#context) -> __machine::Deadline {
                match __code { #(#deadlines)* _ => __machine::Deadline::Never }
            }

            #optional
        }
    }
}

/// One small boxing function for each action: one async `match` over hundreds would overflow the stack.
fn erased(model: &Model, action: &Action) -> TokenStream {
    let (actions_trait, method, name) = (&model.actions_trait, &action.name.ident, &*action.name.text);
    let (decode, values) = application::decode_arguments(action);
    quote! {
        (#name, |__actions, __step, __json| {
            #decode
            __machine::Ok(::std::boxed::Box::pin(#actions_trait::#method(__actions, __step, #values)))
        })
    }
}

fn check_arguments(action: &Action) -> TokenStream {
    let (name, types) = (&*action.name.text, parameter_types(action));
    if action.parameters.is_empty() {
        return quote!(#name => __machine::Ok(()),);
    }
    quote!(#name => __machine::parameters::<(#(#types,)*)>(__json).map(::core::mem::drop),)
}

fn guard(model: &Model) -> TokenStream {
    let arms =
        model.table.rows.iter().filter(|row| !row.rust_conditions().is_empty() && row.notice().is_none()).map(|row| {
            let (code, guard) = (number(row.index), guards::name(row));
            quote!(#code => Self::#guard(event, ctx),)
        });
    quote! {
        let __miss: __machine::Option<__machine::Miss> = match __code { #(#arms)* _ => __machine::None };
        __miss.map(|__miss| __data::NAMES.condition(__miss).unwrap_or("the event has a payload"))
    }
}

fn arguments(model: &Model) -> TokenStream {
    let actions = model.actions_by_symbol();
    let rows = model.table.rows.iter().filter(|row| row.notice().is_none());
    let of_rows = rows.flat_map(|row| row.actions.iter().map(move |call| (call, Some(&**row))));
    let of_states =
        model.table.states.iter().flat_map(|state| state.entry.iter().chain(&state.exit)).map(|call| (call, None));
    let arms = of_rows.chain(of_states).filter_map(|(call, row)| {
        let (code, encoded) = (number(call.index), encode_arguments(model, &actions, call, row)?);
        let event =
            row.and_then(|row| model.pattern(row)).map_or(quote!(_), |pattern| quote!(__machine::Some(#pattern)));
        Some(quote!((#code, #event) => #encoded,))
    });
    quote! {
        match (__code, event) {
            #(#arms)*
            _ => __machine::Err(::std::string::String::from("the event does not fit the row")),
        }
    }
}

/// The JSON of the call's arguments, if it has any. `actions` is by symbol.
pub fn encode_arguments(
    model: &Model,
    actions: &[Option<&Action>],
    call: &table::Call,
    row: Option<&table::Row>,
) -> Option<TokenStream> {
    let action = actions[call.name.symbol].filter(|_| !call.arguments.is_empty())?;
    let (types, values) = (parameter_types(action), calls::arguments(model, (call, &action.parameters), row, &[]));
    Some(quote!(__machine::arguments::<(#(#types,)*)>(&(#(#values,)*))))
}

fn deadline(model: &Model, row: &table::Row) -> Option<TokenStream> {
    let table::Trigger::Timer(timer) = &row.trigger else { return None };
    let deadline = match &timer.deadline {
        Deadline::Fixed(wait) => {
            let millis = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
            quote!(__machine::Deadline::After(::core::time::Duration::from_millis(#millis)))
        }
        Deadline::After(table::Fragment { tokens, .. }) => quote!(__machine::Deadline::After(#tokens)),
        Deadline::At(table::Fragment { tokens, location, .. }) => {
            let (runtime, span) = (&model.runtime, Span::call_site().located_at(location.first));
            quote_spanned!(span=> #runtime::__private::DeadlineTime::deadline(&(#tokens)))
        }
    };
    let code = number(row.index);
    Some(quote!(#code => #deadline,))
}
