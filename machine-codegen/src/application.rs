//! What a durable machine has only if its table asks for it: inline actions, indexes, a reply and children.

use machine_graph::graph::Action;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::actions::{inline_name, parameter_types};
use crate::model::{Model, number};

/// Items of `impl Machine`.
pub fn methods(model: &Model) -> TokenStream {
    [inline(model), indexes(model), children(model)].into_iter().flatten().collect()
}

/// The traits beside `Machine`.
pub fn implementations(model: &Model) -> TokenStream {
    let (runtime, name) = (&model.runtime, &model.table.name.ident);
    let reply = model.table.reply.iter().map(|reply| &reply.tokens);
    let (children, positions) = (model.table.children.iter().map(|child| &child.name.ident), (0..).map(number));
    quote! {
        #(impl #runtime::Replies for #name { type Reply = #reply; })*
        #(impl #runtime::Spawns<#children> for #name { const CHILD: usize = #positions; })*
    }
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
