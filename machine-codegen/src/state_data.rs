//! The enum that a machine holds if its states have data: a variant for each leaf, with the data of it and its parents.

use machine_graph::graph::State;
use machine_graph::table::{Field, Name};
use proc_macro2::TokenStream;
use quote::quote;

use crate::generics::Scope;
use crate::model::{Model, doc_unless_given, unlinted};
use crate::saved;

pub fn definition(model: &Model) -> Option<TokenStream> {
    let Model { table, state, data, .. } = Some(model).filter(|model| model.has_data)?;
    let mut fields_of = vec![&[][..]; table.symbols];
    table.states.iter().for_each(|state| fields_of[state.name.symbol] = &state.data);
    let variants = model.leaves.iter().map(|leaf| {
        let (doc, variant, fields) = (format!("In `{leaf}`."), unlinted(&leaf.ident), fields_of[leaf.symbol]);
        let fields = (!fields.is_empty()).then(|| named_fields(fields));
        quote!(#[doc = #doc] #variant #fields)
    });
    let (visibility, derives) = (&table.visibility, saved::derives(table));
    let doc = format!("A state of `{}`, with the data that exists in it.", table.name);
    let leaves = model.leaves.iter().map(|leaf| &leaf.ident);
    let Scope { parameters, arguments, bounds } = &model.scopes.data;
    Some(quote! {
        #[doc = #doc] #derives
        #visibility enum #data #parameters #bounds { #(#variants,)* }

        impl #parameters #data #arguments #bounds {
            /// The state alone.
            #[must_use]
            #[inline(always)]
            pub const fn state(&self) -> #state {
                match *self { #(Self::#leaves { .. } => #state::#leaves,)* }
            }
        }
    })
}

/// `{ name: Type, .. }` for a variant, with a doc comment on each.
pub fn named_fields(fields: &[Field]) -> TokenStream {
    let fields = fields.iter().filter_map(|Field { attributes, name, ty }| {
        let (name, ty) = (name.as_ref()?, &ty.tokens);
        let (doc, name) = (doc_unless_given(attributes, &format!("Its `{name}`.")), unlinted(&name.ident));
        Some(quote!(#doc #attributes #name: #ty))
    });
    quote!({ #(#fields,)* })
}

pub fn names(state: &State) -> impl Iterator<Item = &Name> {
    state.data().iter().flat_map(|field| &field.name)
}

/// `OrderData::Leaf { a, b, .. }`
pub fn pattern(model: &Model, leaf: &Name, names: &[&Name]) -> TokenStream {
    let (data, leaf, names) = (&model.data, &leaf.ident, names.iter().map(|name| &name.ident));
    quote!(#data::#leaf { #(#names,)* .. })
}
