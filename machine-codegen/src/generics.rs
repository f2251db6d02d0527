//! Which of the header's generic parameters each generated item takes: only those that it uses.

use machine_graph::Table;
use machine_graph::graph::Action;
use machine_graph::table::{Fragment, GenericKind, GenericParameter};
use proc_macro2::TokenStream;
use quote::quote;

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
    /// The event enum's arguments, with `'_` for each lifetime that lasts one call.
    pub event_in_methods: TokenStream,
}

impl Scopes {
    pub fn new(table: &Table, actions: &[&Action]) -> Self {
        let payloads = || table.events.iter().flatten().flat_map(|event| &event.fields).map(|field| &field.ty);
        let in_payload = |parameter: &GenericParameter| payloads().any(|ty| uses(ty, parameter));
        let in_trait = |parameter: &GenericParameter| {
            let parameters = actions.iter().flat_map(|action| &action.parameters).map(|field| &field.ty);
            let error = table.error.iter().map(|error| &error.value);
            !lasts_one_call(table, parameter) && parameters.chain(error).any(|ty| uses(ty, parameter))
        };
        let per_call =
            table.generics.parameters.iter().filter(|parameter| in_payload(parameter)).map(|parameter| {
                if lasts_one_call(table, parameter) { quote!('_) } else { parameter.argument.clone() }
            });
        Self {
            machine: scope(table, |_| true),
            event: scope(table, in_payload),
            actions: scope(table, in_trait),
            event_in_methods: angled(per_call),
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

/// A lifetime that only payloads and parameters use. Tying it to the machine would make every event outlive it.
pub fn lasts_one_call(table: &Table, parameter: &GenericParameter) -> bool {
    let mut held = table.context.iter().chain(&table.error).map(|ty| &ty.value).chain(&table.generics.predicates);
    parameter.kind == GenericKind::Lifetime && !held.any(|ty| uses(ty, parameter))
}
