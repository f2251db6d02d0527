//! What the generators share: the names of the generated items, and the states and actions of all versions together.

use machine_graph::graph::{Action, Event, Group, Row, StateId, Trigger};
use machine_graph::sort;
use machine_graph::table::{self, Name};
use machine_graph::{Graph, Table};
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};

use crate::alike::Alike;
use crate::chart::Chart;
use crate::generics::{Scopes, in_methods};
use crate::{step_limit, timers};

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
    /// Whether a state has data. The machine then holds a `data` enum in place of its `state`.
    pub has_data: bool,
    /// The length of a plain machine's field `timers`, which it lacks if this is zero.
    pub timer_slots: usize,
    /// What a table with regions or history is run by, in place of code for each row.
    pub chart: Option<Chart<'a>>,
    /// The rows of a plain machine that share their code, if most do.
    pub alike: Option<Alike<'a>>,
    pub state: Ident,
    pub data: Ident,
    pub event: Ident,
    pub actions_trait: Ident,
    pub context: TokenStream,
    /// The variants of the state enum.
    pub leaves: Vec<&'a Name>,
    pub events: &'a [Event],
    /// The actions that are methods of the trait, and not written in the table.
    pub actions: Vec<&'a Action>,
    /// The others.
    pub inline_actions: Vec<&'a Action>,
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
        let actions = actions.filter(|action| !std::mem::replace(&mut seen[action.name.symbol], true));
        let (actions, inline_actions): (Vec<_>, Vec<_>) = actions.partition(|action| action.body().is_none());
        let name = &table.name.ident;
        let chart = table.has_configurations().then(|| Chart::new(graphs.last(), leaves.len(), &positions));
        let mut model = Self {
            table,
            graphs,
            runtime,
            sound,
            stored,
            has_pending: sound
                && chart.is_none()
                && table.kind != table::Kind::Durable
                && graphs.last().is_some_and(|graph| step_limit::keeps_pending_step(table, graph)),
            has_data: table.has_data(),
            timer_slots: timers::slots(table, graphs),
            data: format_ident!("{}Data", name),
            state: format_ident!("{}State", name),
            event: format_ident!("{}Event", name),
            actions_trait: format_ident!("{}Actions", name),
            context: table.context.as_ref().map_or(quote!(()), |context| context.value.tokens.clone()),
            leaves,
            events: graphs.last().map_or(&[], |graph| &graph.events),
            scopes: Scopes::new(table, &actions),
            actions,
            inline_actions,
            positions,
            chart,
            alike: None,
        };
        let can_share =
            sound && table.kind != table::Kind::Durable && model.chart.is_none() && model.changes_only_state();
        model.alike = graphs.last().filter(|_| can_share).and_then(|graph| Alike::find(&model, graph));
        model
    }

    /// Whether a row, beside running its calls, only sets the state.
    pub fn changes_only_state(&self) -> bool {
        !self.has_data && self.timer_slots == 0 && self.table.observer.is_none()
    }

    /// Whether the code of `group` is that of a kind.
    pub fn is_shared(&self, group: &Group) -> bool {
        self.alike.as_ref().is_some_and(|alike| alike.has(group))
    }

    /// A row's source, event and target, as a lookup table's bytes.
    pub fn cell(&self, graph: &Graph, row: &Row) -> Vec<u8> {
        let [source, target] =
            [row.source, row.target.unwrap_or(row.source)].map(|leaf| self.position(&graph.states[leaf].name));
        let event = if let Trigger::Event(event) = row.trigger { event } else { 0 };
        let bytes = |index| u16::try_from(index).expect("the number of names is limited").to_be_bytes();
        [source, event, target].map(bytes).concat()
    }

    /// The body that `build` makes from the newest version, or a stand-in if the table has a mistake.
    pub fn body(&self, build: impl FnOnce(&'a Graph) -> TokenStream) -> TokenStream {
        self.graphs.last().filter(|_| self.sound).map_or(stand_in(), build)
    }

    pub fn actions_by_symbol(&self) -> Vec<Option<&'a Action>> {
        let mut actions = vec![None; self.table.symbols];
        self.actions.iter().chain(&self.inline_actions).for_each(|&action| actions[action.name.symbol] = Some(action));
        actions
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

    /// What says where the machine is: the data enum if it has one, and else the state enum.
    pub fn place_type(&self) -> TokenStream {
        let (state, data, arguments) = (&self.state, &self.data, &self.scopes.data.arguments);
        if self.has_data { quote!(#data #arguments) } else { quote!(#state) }
    }

    /// The state of `self`.
    pub fn current(&self) -> TokenStream {
        if self.has_data || self.chart.is_some() { quote!(self.state()) } else { quote!(self.state) }
    }

    /// `io: &mut Type,` for a method of the machine, or nothing.
    pub fn io_parameter(&self) -> Option<TokenStream> {
        let ty = in_methods(self.table, &self.table.io.as_ref()?.value);
        Some(quote!(io: &mut (#ty),))
    }

    /// `io,` or nothing.
    pub fn io(&self) -> Option<TokenStream> {
        self.table.io.as_ref().map(|_| quote!(io,))
    }

    /// `.await`, or nothing.
    pub fn wait(&self) -> Option<TokenStream> {
        (self.table.kind == table::Kind::Async).then(|| quote!(.await))
    }

    /// The type of `fire`'s error.
    pub fn error_type(&self) -> TokenStream {
        let (runtime, state) = (&self.runtime, &self.state);
        let error = self.table.error.iter().map(|error| &error.value.tokens);
        quote!(#runtime::FireError<#state #(, #error)*>)
    }

    /// Whether the table marks something as deprecated, which the generated code must use all the same.
    pub fn deprecates_a_name(&self) -> bool {
        let table = self.table;
        let events = table.events.iter().flatten();
        let events =
            events.flat_map(|event| event.fields.iter().map(|field| &field.attributes).chain([&event.attributes]));
        let states = table.states.iter().map(|state| &state.attributes);
        let actions = table.actions.iter().map(|action| &action.attributes);
        let sections = [&table.attributes, &table.event_attributes, &table.state_attributes];
        events.chain(states).chain(actions).chain(sections).any(|attributes| has_attribute(attributes, "deprecated"))
    }

    /// `impl<..> Order<..>`, to be followed by the machine's `where` clause.
    pub fn impl_machine(&self) -> TokenStream {
        let (name, scope) = (&self.table.name.ident, &self.scopes.machine);
        let (parameters, arguments) = (&scope.parameters, &scope.arguments);
        quote!(impl #parameters #name #arguments)
    }

    /// `OrderEvent::Pay(amount)`, or the name of a child's notice, if `row` binds or tests anything.
    pub fn pattern(&self, row: &table::Row) -> Option<TokenStream> {
        if let Some((_, Name { ident, .. })) = row.notice() {
            return Some(quote!(#ident));
        }
        let table::Trigger::Event { name, pattern: Some(pattern) } = &row.trigger else { return None };
        let (event, variant, fields) = (&self.event, &name.ident, &pattern.written.tokens);
        let shared = self.alike.as_ref().and_then(|alike| alike.events_of(row)).filter(|events| events.len() > 1);
        (!pattern.bindings.is_empty() || pattern.test.is_some()).then(|| match shared {
            Some(events) => {
                let variants = events.iter().map(|name| &name.ident);
                quote!((#(#event::#variants #fields)|*))
            }
            None => quote!(#event::#variant #fields),
        })
    }

    /// The name of the context in guards and timers.
    pub fn ctx(&self) -> Ident {
        Ident::new("ctx", self.table.ctx)
    }
}

pub fn number(number: usize) -> Literal {
    Literal::usize_unsuffixed(number)
}

/// `#[doc = fallback]`, unless `attributes` have a doc comment.
pub fn doc_unless_given(attributes: &TokenStream, fallback: &str) -> Option<TokenStream> {
    (!has_attribute(attributes, "doc")).then(|| quote!(#[doc = #fallback]))
}

fn has_attribute(attributes: &TokenStream, name: &str) -> bool {
    let is_it = |token| {
        let TokenTree::Group(attribute) = token else { return false };
        matches!(attribute.stream().into_iter().next(), Some(TokenTree::Ident(word)) if word == name)
    };
    !attributes.is_empty() && attributes.clone().into_iter().any(is_it)
}

/// `ident` as if the macro had written it, where lints on names and dead code do not look.
pub fn unlinted(ident: &Ident) -> Ident {
    let mut ident = ident.clone();
    ident.set_span(Span::call_site().located_at(ident.span()));
    ident
}

/// The body of a function in a table with a mistake, which never runs.
pub fn stand_in() -> TokenStream {
    quote!(::core::unreachable!())
}
