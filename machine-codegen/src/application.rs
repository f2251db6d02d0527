//! What a durable machine has only if its table asks for it: inline actions, indexes, a reply, children and regions.

use machine_graph::graph::{Action, regions_within};
use machine_graph::table::{Child, Fragment};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::actions::{inline_name, parameter_types};
use crate::model::{Model, number};
use crate::static_graph::region_code;
use crate::{durable, guards};

/// Items of `impl Machine`.
pub fn methods(model: &Model) -> TokenStream {
    [inline(model), indexes(model), children(model), notices(model), writes(model)].into_iter().flatten().collect()
}

/// The traits beside `Machine`.
pub fn implementations(model: &Model) -> TokenStream {
    let (runtime, name) = (&model.runtime, &model.table.name.ident);
    let reply = model.table.reply.iter().map(|reply| &reply.tokens);
    let (children, positions) = (model.table.children.iter().map(|child| &child.name.ident), (0..).map(number));
    let cancels = model.table.children.iter().filter_map(|child| check_cancel(model, child));
    quote! {
        #(#cancels)*
        #(impl #runtime::Replies for #name { type Reply = #reply; })*
        #(impl #runtime::Spawns<#children> for #name { const CHILD: usize = #positions; })*
    }
}

/// Has rustc see that the child has its `cancel` event, with no payload, and heeds it wherever it can wait.
fn check_cancel(model: &Model, Child { name, cancel, .. }: &Child) -> Option<TokenStream> {
    let (runtime, child, event) = (&model.runtime, &name.ident, &cancel.as_ref()?.ident);
    let (child_name, event_name) = (&*name.text, &*cancel.as_ref()?.text);
    let message = format_ident!("__message");
    let refuse = quote_spanned!(event.span()=> ::core::panic!("{}", #message.as_str()));
    Some(quote! {
        const _: () = {
            type __Event = <#child as #runtime::Machine>::Event;
            let _ = || -> __Event { __Event::#event };
            let __graph = <#child as #runtime::Machine>::GRAPH;
            if let __machine::Some(#message) = __machine::unheeded_cancel(__graph, #child_name, #event_name) { #refuse }
        };
    })
}

/// Reads the action's arguments from `__json`, into the variables that it also gives.
pub fn decode_arguments(action: &Action) -> (Option<TokenStream>, TokenStream) {
    let values: Vec<_> = (0..action.parameters.len()).map(|index| format_ident!("value{index}")).collect();
    let types = parameter_types(action);
    let decode =
        (!values.is_empty()).then(|| quote!(let (#(#values,)*): (#(#types,)*) = __machine::parameters(__json)?;));
    (decode, quote!(#(#values),*))
}

fn inline(model: &Model) -> Option<TokenStream> {
    let actions = Some(&model.inline_actions).filter(|actions| model.sound && !actions.is_empty())?;
    let arms = actions.iter().map(|action| {
        let (name, function, (decode, values)) = (&*action.name.text, inline_name(action), decode_arguments(action));
        quote!(#name => { #decode Self::#function(ctx, #values); })
    });
    let context = &model.context;
    Some(quote! {
        fn inline(__action: &str, ctx: &mut #context, __json: &str) -> __machine::Result<(), ::std::string::String> {
            match __action {
                #(#arms)*
                _ => return __machine::Err(::std::string::String::from("this program has no such action")),
            }
            __machine::Ok(())
        }
    })
}

fn indexes(model: &Model) -> Option<TokenStream> {
    let indexes = Some(&model.table.indexes).filter(|indexes| !indexes.is_empty())?;
    let arms = indexes.iter().zip((0..).map(number)).map(|(index, position)| {
        let (value, span) = (&index.value.tokens, Span::call_site().located_at(index.value.location.first));
        let runtime = &model.runtime;
        let encode = quote_spanned!(span=> #runtime::__private::index_value(&(#value)));
        quote!(#position => #encode,)
    });
    let (ctx, context) = (model.ctx(), &model.context);
    Some(quote! {
        fn index(__position: usize, #ctx: &#context) -> __machine::Result<::std::string::String, ::std::string::String> {
            match __position {
                #(#arms)*
                _ => __machine::Err(::std::string::String::from("this program has no such index")),
            }
        }
    })
}

fn children(model: &Model) -> Option<TokenStream> {
    let children = Some(&model.table.children).filter(|children| !children.is_empty())?;
    let types: Vec<_> = children.iter().map(|child| &child.name.ident).collect();
    let positions: Vec<_> = (0..types.len()).map(number).collect();
    let runtime = &model.runtime;
    Some(quote! {
        fn child(__position: usize) -> __machine::Option<&'static #runtime::graph::Graph> {
            match __position {
                #(#positions => __machine::Some(<#types as #runtime::Machine>::GRAPH),)*
                _ => __machine::None,
            }
        }

        fn notice(__child: usize, __id: &str, __state: &str, __json: &[u8])
            -> __machine::Result<__machine::AnyNotice, ::std::string::String>
        {
            match __child {
                #(#positions => __machine::notice::<#types>(__id, __state, __json),)*
                _ => __machine::Err(::std::string::String::from("this program has no such child")),
            }
        }
    })
}

/// The guards and arguments that read a child's notice.
fn notices(model: &Model) -> Option<TokenStream> {
    let rows: Vec<_> = model.table.rows.iter().filter(|row| row.notice().is_some()).collect();
    if rows.is_empty() || !model.sound {
        return None;
    }
    let guards = rows.iter().filter(|row| !row.rust_conditions().is_empty()).map(|row| {
        let (code, guard) = (number(row.index), guards::name(row));
        quote!(#code => Self::#guard(__notice.downcast_ref(), ctx),)
    });
    let actions = model.actions_by_symbol();
    let calls =
        rows.iter().flat_map(|row| row.actions.iter().map(move |call| (call, row))).filter_map(|(call, row)| {
            let (code, ty, name) = (number(call.index), guards::trigger_type(model, row), model.pattern(row));
            let encoded = durable::encode_arguments(model, &actions, call, Some(row))?;
            Some(quote! {
                #code => match __notice.downcast_ref::<#ty>() {
                    __machine::Some(#name) => #encoded,
                    __machine::None => __machine::Err(::std::string::String::from("the notice does not fit the row")),
                },
            })
        });
    let context = &model.context;
    Some(quote! {
        fn notice_guard(__code: u32, __notice: &dyn ::core::any::Any, ctx: &#context) -> __machine::Option<&'static str> {
            let __miss: __machine::Option<__machine::Miss> = match __code {
                #(#guards)*
                _ => return Self::guard(__code, __machine::None, ctx),
            };
            __miss.map(|__miss| __data::NAMES.condition(__miss).unwrap_or("the notice is of this child"))
        }

        fn notice_arguments(__code: u32, __notice: &dyn ::core::any::Any)
            -> __machine::Result<::std::string::String, ::std::string::String>
        {
            match __code { #(#calls)* _ => Self::arguments(__code, __machine::None) }
        }
    })
}

fn writes(model: &Model) -> Option<TokenStream> {
    let mut arms = TokenStream::new();
    for graph in model.graphs.iter().filter(|graph| graph.has_regions()) {
        for region in (0..graph.states.len()).filter(|&state| graph.is_region(state)) {
            let declarations =
                regions_within(graph, region).filter_map(|inner| graph.states[inner].declaration.as_ref());
            let mut fields: Vec<&Fragment> = declarations.flat_map(|it| &it.region).flat_map(|it| &it.writes).collect();
            // To swap a field twice would be not to swap it.
            fields.sort_by(|left, right| left.text.cmp(&right.text));
            fields.dedup_by(|part, whole| whole.holds_field(part));
            let (code, fields) = (number(region_code(model.table, graph, region)), fields.iter().map(|it| &it.tokens));
            arms.extend(quote!(#code => { #(::core::mem::swap(&mut __a.#fields, &mut __b.#fields);)* }));
        }
    }
    let context = &model.context;
    (!arms.is_empty()).then(|| {
        quote! {
            fn swap_writes(__code: u32, __a: &mut #context, __b: &mut #context) {
                match __code { #arms _ => {} }
            }
        }
    })
}
