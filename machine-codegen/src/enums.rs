//! The enums of states, parents and events.

use machine_graph::graph::Event;
use machine_graph::table::Name;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::generics::Scope;
use crate::model::{Model, doc_unless_given, number, unlinted};
use crate::state_data::named_fields;

pub fn definitions(model: &Model) -> TokenStream {
    let Model { table, state, event, runtime, .. } = model;
    let (visibility, name) = (&table.visibility, &table.name);
    let lints = quote!(#[allow(clippy::enum_variant_names, clippy::upper_case_acronyms)]);
    let derives =
        quote!(::core::clone::Clone, ::core::marker::Copy, ::core::cmp::PartialEq, ::core::cmp::Eq, ::core::hash::Hash);

    let state_attributes = &table.state_attributes;
    let state_doc = doc_unless_given(state_attributes, &format!("The states of `{name}`."));
    let leaves = variants(model, &model.leaves);

    let parents = parents(model);
    let parents = (!parents.is_empty()).then(|| {
        let (parent, variants) = (parent_enum(model), variants(model, &parents));
        let doc = format!("The states of `{name}` that have states nested in them.");
        quote! {
            #[doc = #doc] #[derive(#derives, ::core::fmt::Debug)] #lints
            #visibility enum #parent { #variants }
        }
    });

    let event_attributes = &table.event_attributes;
    let event_doc = doc_unless_given(event_attributes, &format!("The events of `{name}`."));
    let events = model.events.iter().map(|event| event_variant(model, event));
    // serde takes its own path as a string, in which `$crate` cannot stand.
    let serde = model.stored.then(|| {
        let alias = Ident::new(&format!("__serde_of_{name}"), proc_macro2::Span::call_site());
        let path = alias.to_string();
        quote! {
            use #runtime::__private::serde as #alias;
            #[derive(#runtime::__private::serde::Serialize, #runtime::__private::serde::Deserialize)]
            #[serde(crate = #path)]
        }
    });
    let Scope { parameters, bounds, .. } = &model.scopes.event;
    quote! {
        #[derive(#derives)] #lints #state_doc #state_attributes
        #visibility enum #state { #leaves }

        #parents

        #serde #lints #event_doc #event_attributes
        #visibility enum #event #parameters #bounds { #(#events,)* }
    }
}

fn event_variant(model: &Model, event: &Event) -> TokenStream {
    let (declaration, name) = (event.declaration.as_deref(), unlinted(&event.name.ident));
    let attributes = declaration.map(|event| &event.attributes);
    let doc = variant_doc(model, &event.name, attributes);
    let payload = declaration.and_then(|event| {
        let payload = event.payload.as_ref()?;
        Some(if payload.text.starts_with('{') { named_fields(&event.fields) } else { payload.tokens.clone() })
    });
    quote!(#doc #attributes #name #payload)
}

/// Only a `pub` enum can be asked for docs, and each costs rustc time.
fn variant_doc(model: &Model, name: &Name, attributes: Option<&TokenStream>) -> Option<TokenStream> {
    let is_public = !model.table.visibility.is_empty();
    is_public.then(|| doc_unless_given(attributes.unwrap_or(&TokenStream::new()), &format!("`{name}`"))).flatten()
}

fn parent_enum(model: &Model) -> Ident {
    format_ident!("{}Parent", model.table.name.ident)
}

fn parents<'a>(model: &Model<'a>) -> Vec<&'a Name> {
    let mut seen = vec![false; model.table.symbols];
    let parents =
        model.table.states.iter().filter(|state| state.is_parent || state.has_regions).map(|state| &state.name);
    parents.filter(|name| !std::mem::replace(&mut seen[name.symbol], true)).collect()
}

/// Each name with the attributes of its last declaration.
fn variants(model: &Model, names: &[&Name]) -> TokenStream {
    let mut attributes = vec![None; model.table.symbols];
    for state in model.table.states.iter().filter(|state| !state.attributes.is_empty()) {
        attributes[state.name.symbol] = Some(&state.attributes);
    }
    let mut tokens = TokenStream::new();
    let comma = proc_macro2::Punct::new(',', proc_macro2::Spacing::Alone);
    for name in names {
        variant_doc(model, name, attributes[name.symbol]).to_tokens(&mut tokens);
        attributes[name.symbol].to_tokens(&mut tokens);
        unlinted(&name.ident).to_tokens(&mut tokens);
        comma.to_tokens(&mut tokens);
    }
    tokens
}

pub fn implementations(model: &Model) -> TokenStream {
    let Model { state, event, runtime, .. } = model;
    let (count, leaves) = (number(model.leaves.len()), model.leaves.iter().map(|leaf| &leaf.ident));
    let mut terminal = vec![false; model.leaves.len()];
    for leaf in model.graphs.iter().flat_map(|graph| &graph.states).filter(|state| state.is_leaf()) {
        terminal[model.position(&leaf.name)] = leaf.terminal;
    }
    let terminal = model.leaves.iter().zip(terminal).filter(|(_, terminal)| *terminal).map(|(leaf, _)| &leaf.ident);
    let is_terminal = is_one_of(terminal);
    let is_in = is_in(model);
    let serde = model.stored.then(|| serde(model));
    let indices = model.events.iter().enumerate().map(|(index, event)| {
        let (variant, index) = (&event.name.ident, number(index));
        // To bind a field of a tuple is to read it, as the lint on dead code sees it.
        let unnamed = event.declaration.iter().flat_map(|event| &event.fields).filter(|field| field.name.is_none());
        let fields = (0..unnamed.count()).map(|field| (number(field), format_ident!("_field{field}")));
        let fields = fields.map(|(position, name)| quote!(#position: ref #name,));
        quote!(Self::#variant { #(#fields)* .. } => #index,)
    });
    let Scope { parameters, arguments, bounds } = &model.scopes.event;
    quote! {
        impl #state {
            /// Every state, the initial one first.
            pub const ALL: [Self; #count] = [#(Self::#leaves),*];

            /// The name, as `Display` writes it and `FromStr` reads it.
            #[must_use]
            pub const fn name(self) -> &'static str {
                __data::NAMES.states[self as usize]
            }

            /// Whether the machine ends here.
            #[must_use]
            #[inline]
            pub const fn is_terminal(self) -> bool {
                #is_terminal
            }

            #is_in
        }

        impl ::core::fmt::Display for #state {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl ::core::fmt::Debug for #state {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl ::core::str::FromStr for #state {
            type Err = #runtime::ParseStateError;

            fn from_str(__text: &str) -> __machine::Result<Self, #runtime::ParseStateError> {
                __data::NAMES.parse(&Self::ALL, __text)
            }
        }

        #serde

        impl #parameters #event #arguments #bounds {
            /// The name of the variant.
            #[must_use]
            pub const fn name(&self) -> &'static str {
                __data::NAMES.events[self.__index()]
            }

            #[inline(always)]
            const fn __index(&self) -> usize {
                match *self { #(#indices)* }
            }
        }
    }
}

fn is_one_of<'a>(leaves: impl Iterator<Item = &'a Ident>) -> TokenStream {
    let leaves: Vec<_> = leaves.collect();
    if leaves.is_empty() { quote!(false) } else { quote!(::core::matches!(self, #(Self::#leaves)|*)) }
}

fn is_in(model: &Model) -> Option<TokenStream> {
    let parents = Some(parents(model)).filter(|parents| !parents.is_empty())?;
    // Where versions nest a leaf differently, the newest that has it decides.
    let (mut seen, mut inside) = (vec![false; model.table.symbols], vec![Vec::new(); model.table.symbols]);
    for graph in model.graphs.iter().rev() {
        for (id, leaf) in graph.states.iter().enumerate().filter(|(_, state)| state.is_leaf()) {
            if !std::mem::replace(&mut seen[leaf.name.symbol], true) {
                graph
                    .ancestry(id)
                    .skip(1)
                    .for_each(|parent| inside[graph.states[parent].name.symbol].push(&leaf.name.ident));
            }
        }
    }
    let parent = parent_enum(model);
    let tests = parents.iter().map(|name| is_one_of(inside[name.symbol].iter().copied()));
    let names = parents.iter().map(|name| &name.ident);
    Some(quote! {
        /// Whether this state is nested in `parent`, at any depth.
        #[must_use]
        pub const fn is_in(self, parent: #parent) -> bool {
            match parent { #(#parent::#names => #tests,)* }
        }
    })
}

/// Through the name table: serde's derive takes seconds for a thousand states.
fn serde(model: &Model) -> TokenStream {
    let state = &model.state;
    quote! {
        impl __machine::serde::Serialize for #state {
            fn serialize<__S: __machine::serde::Serializer>(&self, __to: __S) -> __machine::Result<__S::Ok, __S::Error> {
                __to.serialize_str(self.name())
            }
        }

        impl<'de> __machine::serde::Deserialize<'de> for #state {
            fn deserialize<__D: __machine::serde::Deserializer<'de>>(__from: __D) -> __machine::Result<Self, __D::Error> {
                let __name: ::std::string::String = __machine::serde::Deserialize::deserialize(__from)?;
                __name.parse().map_err(|__error| __machine::serde::de::Error::custom(::core::format_args!("{__name:?} is {__error}")))
            }
        }
    }
}
