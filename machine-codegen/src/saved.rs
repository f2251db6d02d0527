//! The saved form of a machine whose header says `saved`: all that it holds but its context.

use machine_graph::Table;
use machine_graph::table::Kind;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::generics::Scope;
use crate::model::Model;
use crate::value;

pub fn derives(table: &Table) -> Option<TokenStream> {
    let traits = table.saved.as_ref()?.iter().map(|name| &name.tokens);
    Some(quote!(#[derive(#(#traits),*)]))
}

fn name(model: &Model) -> Option<Ident> {
    let table = model.table;
    (table.saved.is_some() && table.kind != Kind::Durable).then(|| format_ident!("{}Saved", table.name.ident))
}

pub fn definition(model: &Model) -> Option<TokenStream> {
    let (table, saved, place) = (model.table, name(model)?, model.place_type());
    let (visibility, derives) = (&table.visibility, derives(table));
    let doc = format!("All that a `{}` holds but its context.", table.name);
    let progress =
        value::progress(model).into_iter().map(|value::Field { doc, name, ty }| quote!(#[doc = #doc] pub #name: #ty,));
    let Scope { parameters, bounds, .. } = &model.scopes.data;
    Some(quote! {
        #[doc = #doc] #derives
        #visibility struct #saved #parameters #bounds {
            /// The state that it is in.
            pub state: #place,
            #(#progress)*
        }
    })
}

pub fn methods(model: &Model) -> Option<TokenStream> {
    let (saved, arguments, context) = (name(model)?, &model.scopes.data.arguments, &model.context);
    let progress: Vec<_> = value::progress(model).into_iter().map(|field| field.name).collect();
    let (place, marker) = (model.place_type(), value::marker(model));
    let (lent, taken, put) = if model.has_data {
        let taken = quote!(self.data.unwrap_or_else(|| __machine::data_lost()));
        (quote!(self.data()), taken, quote!(data: __machine::Some(saved.state)))
    } else {
        (quote!(&self.state), quote!(self.state), quote!(state: saved.state))
    };
    Some(quote! {
        /// A copy of all that it holds but its context.
        #[must_use]
        pub fn save(&self) -> #saved #arguments where for<'__any> #place: ::core::clone::Clone {
            #saved { state: ::core::clone::Clone::clone(#lent), #(#progress: self.#progress,)* }
        }

        /// Takes it apart, into what `from_saved` needs.
        #[must_use]
        pub fn into_saved(self) -> (#saved #arguments, #context) {
            (#saved { state: #taken, #(#progress: self.#progress,)* }, self.ctx)
        }

        /// The machine as it was when it was saved. Nothing runs.
        #[must_use]
        pub fn from_saved(saved: #saved #arguments, ctx: #context) -> Self {
            Self { #put, ctx, #(#progress: saved.#progress,)* #marker }
        }
    })
}
