//! Rows that differ only in their source, event and target. Where most rows are such, each kind gets its code once, and a
//! table gives the kind and the target. That leaves rustc far less to check, and the program is smaller.

use std::collections::HashMap;

use machine_graph::Graph;
use machine_graph::graph::{Callee, Group, Row, Trigger};
use machine_graph::table::{self, Fragment, Name};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::choice::is_dense;
use crate::fire::SMALL_TABLE;
use crate::model::{Model, number};

/// The table keeps a kind in a byte, in which 0 stands for none.
const MOST_KINDS: usize = 255;
/// A table with more rows than this has only the first of several equal guards checked.
const MOST_ROWS_CHECKED_ALONE: usize = 200;

pub struct Alike<'a> {
    /// The first row of each kind.
    kinds: Vec<&'a Row>,
    /// By row: its position there, plus one.
    kind_of: Vec<u8>,
    /// By written row: all the events that its code serves, if it is the first of a kind.
    events: HashMap<usize, Vec<&'a Name>>,
    /// By written row: whether other code stands in for its guard everywhere.
    is_spare: Vec<bool>,
}

/// All that a row's code depends on: its payload's type and pattern, its conditions, and its calls.
type Key<'a> = (Option<(&'a str, &'a str)>, Vec<&'a str>, Vec<(usize, Vec<&'a str>)>);

impl<'a> Alike<'a> {
    /// `None` if too few rows are alike. Only the state may change on a row, and no data or timers.
    pub fn find(model: &Model, graph: &'a Graph) -> Option<Self> {
        let groups = graph.groups.iter().filter(|group| matches!(group.trigger, Trigger::Event(_)));
        if graph.rows.iter().filter(|row| row.is_guarded || !row.calls.is_empty()).count() <= SMALL_TABLE {
            return None;
        }
        let (mut known, mut sets) = (HashMap::new(), Vec::<Vec<usize>>::new());
        for (key, row) in groups.clone().filter_map(|group| Some((key(graph, group)?, group.rows.start))) {
            let set = *known.entry(key).or_insert(sets.len());
            sets.resize_with(sets.len().max(set + 1), Vec::new);
            sets[set].push(row);
        }
        sets.retain(|set| set.len() > 1);
        sets.truncate(MOST_KINDS);
        let shared: usize = sets.iter().map(Vec::len).sum();
        if shared < groups.count() / 2 || !is_dense(model, graph, shared) {
            return None;
        }
        let mut alike = Self {
            kinds: sets.iter().map(|set| &graph.rows[set[0]]).collect(),
            kind_of: vec![0; graph.rows.len()],
            events: HashMap::new(),
            is_spare: vec![model.table.rows.len() > MOST_ROWS_CHECKED_ALONE; model.table.rows.len()],
        };
        for (set, kind) in sets.iter().zip(1..=u8::MAX) {
            let events = alike.events.entry(graph.rows[set[0]].written.index).or_default();
            for &row in set {
                alike.kind_of[row] = kind;
                if let table::Trigger::Event { name, .. } = &graph.rows[row].written.trigger
                    && graph.rows[row].written.pattern().is_some()
                    && !events.contains(&name)
                {
                    events.push(name);
                }
            }
        }
        let alone = graph.rows.iter().zip(&alike.kind_of).filter(|&(_, &kind)| kind == 0).map(|(row, _)| row);
        alone.chain(alike.kinds.iter().copied()).for_each(|row| alike.is_spare[row.written.index] = false);
        Some(alike)
    }

    pub fn has(&self, group: &Group) -> bool {
        self.kind_of[group.rows.start] > 0
    }

    pub fn events_of(&self, row: &table::Row) -> Option<&[&'a Name]> {
        self.events.get(&row.index).map(Vec::as_slice)
    }

    pub fn is_spare(&self, row: &table::Row) -> bool {
        self.is_spare[row.index]
    }

    pub fn table(&self, model: &Model, graph: &Graph) -> TokenStream {
        let mut bytes = Vec::new();
        for (row, &kind) in graph.rows.iter().zip(&self.kind_of).filter(|&(_, &kind)| kind > 0) {
            bytes.extend(model.cell(graph, row).into_iter().chain([kind]));
        }
        let (state, bytes) = (&model.state, Literal::byte_string(&bytes));
        let (states, events) = (number(model.leaves.len()), number(graph.events.len()));
        quote! {
            impl #state {
                const __KINDS: &'static [[(u8, Self); #events]; #states] = &__machine::kinds(&Self::ALL, #bytes);
            }
        }
    }

    /// An arm for each kind, with what `code` gives for its first row. That finds the target in `__target`.
    pub fn arms(&self, code: impl Fn(&'a Row) -> TokenStream) -> TokenStream {
        let (kinds, codes) = ((1..).map(number), self.kinds.iter().map(|row| code(row)));
        quote!(#(#kinds => { #codes })*)
    }
}

/// Runs the one of the `arms` that `state` and `__index` have, or else the `others`.
pub fn dispatch(model: &Model, arms: Option<&TokenStream>, others: TokenStream) -> TokenStream {
    let (Some(arms), state) = (arms, &model.state) else { return others };
    quote! {
        let (__kind, __target) = #state::__KINDS[state as usize][__index];
        match __kind { #arms _ => { #others } }
    }
}

/// `None` if the group's code depends on where it leads.
fn key<'a>(graph: &'a Graph, group: &Group) -> Option<Key<'a>> {
    let ([row], Trigger::Event(event)) = (graph.rows_of(group), group.trigger) else { return None };
    let written = &row.written;
    let arguments = row.calls.iter().flat_map(|call| &call.written.arguments);
    if !graph.is_one_plain_step(group)
        || !written.attributes.is_empty()
        || written.rust_conditions().iter().chain(arguments).any(may_tell_its_place)
    {
        return None;
    }
    let texts = |fragments: &'a [Fragment]| fragments.iter().map(|fragment| &*fragment.text).collect::<Vec<_>>();
    let payload = graph.events[event].payload().zip(written.pattern());
    let calls = row.calls.iter().filter_map(|call| {
        let Callee::Action(action) = call.callee else { return None };
        Some((action, texts(&call.written.arguments)))
    });
    Some((
        payload.map(|(payload, pattern)| (&*payload.text, &*pattern.written.text)),
        texts(written.conditions()),
        calls.collect(),
    ))
}

/// Whether it calls a macro, which could be `line!()`.
fn may_tell_its_place(expression: &Fragment) -> bool {
    let mut names = expression.text.match_indices('!').map(|(bang, _)| &expression.text[..bang]);
    names.any(|before| before.ends_with(char::is_alphanumeric) && !before.ends_with("matches"))
}
