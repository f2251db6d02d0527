//! Which of the header's generic parameters each generated item takes: only those that it uses.

use machine_graph::Table;
use machine_graph::graph::Action;
use machine_graph::table::{Fragment, GenericKind, GenericParameter};
use proc_macro2::{Group, Punct, Spacing, TokenStream, TokenTree};
use quote::{format_ident, quote};

/// The generics of one item.
pub struct Scope {
    /// `<'a, T, const N: usize>`
    pub parameters: TokenStream,
    /// `<'a, T, N>`
    pub arguments: TokenStream,
    /// `where T: Clone,`, to which more can be added.
    pub bounds: TokenStream,
}

pub struct Scopes {
    pub machine: Scope,
    pub event: Scope,
    pub actions: Scope,
    pub data: Scope,
    /// The event enum's arguments, with `'_` for each lifetime that lasts one call.
    pub event_in_methods: TokenStream,
    /// Those lifetimes, as the parameters of a method that runs actions. An action may tie a payload's to `io`'s.
    pub call: TokenStream,
    /// The event enum's arguments in such a method.
    pub event_in_call: TokenStream,
}

impl Scopes {
    pub fn new(table: &Table, actions: &[&Action]) -> Self {
        let payloads = || table.events.iter().flatten().flat_map(|event| &event.fields).map(|field| &field.ty);
        let in_payload = |parameter: &GenericParameter| payloads().any(|ty| uses(ty, parameter));
        let in_trait = |parameter: &GenericParameter| {
            let parameters = actions.iter().flat_map(|action| &action.parameters).map(|field| &field.ty);
            let error = table.error.iter().map(|error| &error.value);
            let io = table.io.iter().filter(|_| !actions.is_empty()).map(|io| &io.value);
            !lasts_one_call(table, parameter) && parameters.chain(error).chain(io).any(|ty| uses(ty, parameter))
        };
        let event_arguments = |brief: fn(&GenericParameter) -> TokenStream| {
            let parameters = table.generics.parameters.iter().filter(|parameter| in_payload(parameter));
            angled(parameters.map(|it| if lasts_one_call(table, it) { brief(it) } else { it.argument.clone() }))
        };
        Self {
            machine: scope(table, |_| true),
            event: scope(table, in_payload),
            actions: scope(table, in_trait),
            data: scope(table, |parameter| data_types(table).any(|ty| uses(ty, parameter))),
            event_in_methods: event_arguments(|_| quote!('_)),
            call: angled(table.generics.parameters.iter().filter(|it| lasts_one_call(table, it)).map(in_call)),
            event_in_call: event_arguments(in_call),
        }
    }
}

fn scope(table: &Table, takes: impl Fn(&GenericParameter) -> bool) -> Scope {
    let (taken, left): (Vec<_>, Vec<_>) = table.generics.parameters.iter().partition(|parameter| takes(parameter));
    let predicates = table.generics.predicates.iter().filter(|bound| !left.iter().any(|other| uses(bound, other)));
    let predicates = predicates.map(|predicate| &predicate.tokens);
    Scope {
        parameters: angled(taken.iter().map(|parameter| parameter.bare.clone())),
        arguments: angled(taken.iter().map(|parameter| parameter.argument.clone())),
        bounds: quote!(where #(#predicates,)*),
    }
}

/// `<a, b>`, or nothing if there are no items.
pub fn angled(items: impl Iterator<Item = TokenStream>) -> TokenStream {
    let items: Vec<_> = items.collect();
    if items.is_empty() { TokenStream::new() } else { quote!(<#(#items),*>) }
}

pub fn uses(fragment: &Fragment, parameter: &GenericParameter) -> bool {
    let tick = if parameter.kind == GenericKind::Lifetime { "'" } else { "" };
    fragment.mentions(&format!("{tick}{}", parameter.name))
}

/// A lifetime that only payloads, parameters and `io` use. Tying it to the machine would make every event outlive it.
pub fn lasts_one_call(table: &Table, parameter: &GenericParameter) -> bool {
    let held = table.context.iter().chain(&table.error).map(|ty| &ty.value).chain(&table.generics.predicates);
    parameter.kind == GenericKind::Lifetime && !held.chain(data_types(table)).any(|ty| uses(ty, parameter))
}

fn data_types(table: &Table) -> impl Iterator<Item = &Fragment> {
    table.states.iter().flat_map(|state| &state.data).map(|field| &field.ty)
}

/// The name that a method of the machine gives a lifetime that lasts one call.
fn in_call(lifetime: &GenericParameter) -> TokenStream {
    let (tick, name) = (Punct::new('\'', Spacing::Joint), format_ident!("__{}", &*lifetime.name.text));
    quote!(#tick #name)
}

/// A type as a method writes it that declares [`Scopes::call`].
pub fn in_methods(table: &Table, ty: &Fragment) -> TokenStream {
    let brief = table.generics.parameters.iter().filter(|parameter| lasts_one_call(table, parameter));
    rename(ty.tokens.clone(), &brief.map(|lifetime| &*lifetime.name.text).collect::<Vec<_>>())
}

fn rename(tokens: TokenStream, lifetimes: &[&str]) -> TokenStream {
    let mut after_tick = false;
    let rename_token = |token: TokenTree| {
        let is_tick = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (std::mem::replace(&mut after_tick, is_tick), token) {
            (true, TokenTree::Ident(name)) if lifetimes.iter().any(|it| name == it) => {
                format_ident!("__{}", name.to_string()).into()
            }
            (_, TokenTree::Group(group)) => Group::new(group.delimiter(), rename(group.stream(), lifetimes)).into(),
            (_, other) => other,
        }
    };
    tokens.into_iter().map(rename_token).collect()
}
