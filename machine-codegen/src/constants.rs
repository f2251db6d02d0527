//! The constants in a table's options. They are worked out where the user's names are in scope, and `GRAPH` refers to them.

use machine_graph::limits::LONGEST_DAYS;
use machine_graph::table::{Constant, Quantity};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::model::Model;

pub fn name(index: usize) -> Ident {
    format_ident!("CONSTANT_{index}")
}

/// Each constant, and a use of it, so that `cargo check` tests its range.
pub fn definitions(model: &Model) -> Option<TokenStream> {
    let constants = Some(&model.table.constants).filter(|constants| !constants.is_empty())?;
    let definitions = constants.iter().enumerate().map(|(index, constant)| definition(&name(index), constant));
    let names = (0..constants.len()).map(name);
    Some(quote! {
        impl __data::Lazy { #(#definitions)* }
        const _: () = { #(let _ = __data::Lazy::#names;)* };
    })
}

fn definition(name: &Ident, Constant { expression, quantity }: &Constant) -> TokenStream {
    let (tokens, span) = (&expression.tokens, Span::call_site().located_at(expression.location.first));
    let least = i128::from(matches!(quantity, Quantity::PositiveCount | Quantity::PositiveDuration));
    let (ty, number, most, value, range) = match quantity {
        Quantity::Count | Quantity::PositiveCount => (
            quote!(u32),
            quote_spanned!(span=> (#tokens) as i128),
            i128::from(u32::MAX),
            quote!(__number as u32),
            format!("a number from {least} to {}", u32::MAX),
        ),
        Quantity::Duration | Quantity::PositiveDuration => (
            quote!(::core::time::Duration),
            quote_spanned!(span=> { let __time: ::core::time::Duration = #tokens; __time.as_millis() as i128 }),
            i128::from(LONGEST_DAYS) * 86_400_000,
            quote!(#tokens),
            format!("a duration from `{least}ms` to `{LONGEST_DAYS}d`"),
        ),
    };
    let message = format!("`{}` is out of range: this option takes {range} [misuse]", expression.text);
    let check = quote_spanned!(expression.location.first=> ::core::panic!("{}", #message));
    quote! {
        const #name: #ty = {
            let __number = #number;
            if __number < #least || __number > #most { #check }
            #value
        };
    }
}
