//! What the generators share: the names of the generated items, and the states and actions of all versions together.

use machine_graph::graph::{Action, Event, StateId};
use machine_graph::sort;
use machine_graph::table::{self, Name};
use machine_graph::{Graph, Table};
use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use quote::{format_ident, quote};

use crate::generics::Scopes;
use crate::step_limit;

pub struct Model<'a> {
    pub table: &'a Table,
    pub graphs: &'a [Graph],
    /// `$crate`
    pub runtime: TokenTree,
    /// Whether the table has no mistake. One that has gets its types and signatures, with empty bodies.
    pub sound: bool,
    /// Whether the enums implement serde's traits.
    pub stored: bool,
    /// Whether the machine has the field `pending`, for the step at which the step limit stopped it.
    pub has_pending: bool,
    pub state: Ident,
    pub event: Ident,
    pub actions_trait: Ident,
    pub context: TokenStream,
    /// The variants of the state enum.
    pub leaves: Vec<&'a Name>,
    pub events: &'a [Event],
    /// The methods of the actions trait.
    pub actions: Vec<&'a Action>,
    pub scopes: Scopes,
    /// Each leaf's index in `leaves`, by symbol.
    positions: Vec<usize>,
}

impl<'a> Model<'a> {
    pub fn new(table: &'a Table, graphs: &'a [Graph], runtime: TokenTree, sound: bool, stored: bool) -> Self {
        let (mut leaves, mut positions) = (Vec::new(), vec![usize::MAX; table.symbols]);
        let in_graphs = graphs.iter().rev().flat_map(|graph| &graph.states).filter(|state| state.is_leaf());
        // Those that no graph has come from a mistake, and the user's code may still name them.
        let declared = table.states.iter().filter(|state| !state.is_parent).map(|state| &state.name);
        let strays = declared.chain(table.terminal_names()).filter(|_| !sound);
        let initial = graphs.last().map(|graph| &graph.states[graph.initial]);
        let mut in_graphs: Vec<_> = in_graphs.collect();
        // Where `states` lists them all, its order holds however the rows are moved.
        let mut listed = vec![usize::MAX; table.symbols];
        table.states.iter().enumerate().for_each(|(index, state)| listed[state.name.symbol] = index);
        if in_graphs.iter().all(|state| listed[state.name.symbol] != usize::MAX) {
            sort::by_key(&mut in_graphs, |state| listed[state.name.symbol]);
        }
        for name in initial.into_iter().chain(in_graphs).map(|state| &state.name).chain(strays) {
            if positions[name.symbol] == usize::MAX {
                positions[name.symbol] = leaves.len();
                leaves.push(name);
            }
        }
        let mut seen = vec![false; table.symbols];
        let actions = graphs.iter().rev().flat_map(|graph| &graph.actions);
        let actions: Vec<_> =
            actions.filter(|action| !std::mem::replace(&mut seen[action.name.symbol], true)).collect();
        let name = &table.name.ident;
        Self {
            table,
            graphs,
            runtime,
            sound,
            stored,
            has_pending: sound
                && table.kind != table::Kind::Durable
                && graphs.last().is_some_and(|graph| step_limit::keeps_pending_step(table, graph)),
            state: format_ident!("{}State", name),
            event: format_ident!("{}Event", name),
            actions_trait: format_ident!("{}Actions", name),
            context: table.context.as_ref().map_or(quote!(()), |context| context.value.tokens.clone()),
            leaves,
            events: graphs.last().map_or(&[], |graph| &graph.events),
            scopes: Scopes::new(table, &actions),
            actions,
            positions,
        }
    }

    /// The body that `build` makes from the newest version, or a stand-in if the table has a mistake.
    pub fn body(&self, build: impl FnOnce(&'a Graph) -> TokenStream) -> TokenStream {
        self.graphs.last().filter(|_| self.sound).map_or(stand_in(), build)
    }

    /// A leaf's index in the state enum.
    pub fn position(&self, leaf: &Name) -> usize {
        self.positions[leaf.symbol]
    }

    /// `OrderState::Paid`
    pub fn variant(&self, graph: &Graph, leaf: StateId) -> TokenStream {
        let (state, variant) = (&self.state, &graph.states[leaf].name.ident);
        quote!(#state::#variant)
    }

    /// The event enum as a method's parameter has it.
    pub fn event_type(&self) -> TokenStream {
        let (event, arguments) = (&self.event, &self.scopes.event_in_methods);
        quote!(#event #arguments)
    }

    /// `impl<..> Order<..>`, to be followed by the machine's `where` clause.
    pub fn impl_machine(&self) -> TokenStream {
        let (name, scope) = (&self.table.name.ident, &self.scopes.machine);
        let (parameters, arguments) = (&scope.parameters, &scope.arguments);
        quote!(impl #parameters #name #arguments)
    }

    /// `OrderEvent::Pay(amount)`, if `row` binds anything.
    pub fn pattern(&self, row: &table::Row) -> Option<TokenStream> {
        let table::Trigger::Event { name, pattern: Some(pattern) } = &row.trigger else { return None };
        let (event, variant, fields) = (&self.event, &name.ident, &pattern.written.tokens);
        (!pattern.bindings.is_empty()).then(|| quote!(#event::#variant #fields))
    }

    /// The name of the context in guards and timers.
    pub fn ctx(&self) -> Ident {
        Ident::new("ctx", self.table.ctx)
    }
}

/// A call's arguments. A bare binding is a reference, and is cloned.
pub fn arguments(call: &table::Call, row: Option<&table::Row>) -> Vec<TokenStream> {
    let is_binding = |text: &str| {
        let text = text.strip_prefix("r#").unwrap_or(text);
        row.is_some_and(|row| row.bindings().iter().any(|binding| *binding.name.text == *text))
    };
    let argument = |table::Fragment { tokens, text, location }: &table::Fragment| match is_binding(text) {
        true => {
            quote::quote_spanned!(proc_macro2::Span::call_site().located_at(location.first)=> ::core::clone::Clone::clone(#tokens))
        }
        false => tokens.clone(),
    };
    call.arguments.iter().map(argument).collect()
}

pub fn number(number: usize) -> Literal {
    Literal::usize_unsuffixed(number)
}

/// `#[doc = fallback]`, unless `attributes` have a doc comment.
pub fn doc_unless_given(attributes: &TokenStream, fallback: &str) -> Option<TokenStream> {
    let is_doc = |token| {
        let TokenTree::Group(attribute) = token else { return false };
        matches!(attribute.stream().into_iter().next(), Some(TokenTree::Ident(word)) if word == "doc")
    };
    (!attributes.clone().into_iter().any(is_doc)).then(|| quote!(#[doc = #fallback]))
}

/// The body of a function in a table with a mistake, which never runs.
pub fn stand_in() -> TokenStream {
    quote!(::core::unreachable!())
}
