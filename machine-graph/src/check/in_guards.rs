//! `in(..)` for the proofs of guards, to which each expression is a truth value of its own.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::quote;

use crate::graph::{Graph, InTest, Row, StateId};
use crate::table::{self, Guard, Setting};

/// The `rows` as written, with each `in(..)` joined to what it implies of the others while all their sources are active.
pub(super) fn spelled_out(graph: &Graph, rows: &[&Row]) -> Vec<Rc<table::Row>> {
    let mut named: Vec<_> = rows.iter().flat_map(|row| &row.in_guard).flat_map(|guard| guard.test.states()).collect();
    named.sort_unstable();
    named.dedup();
    let states = States { graph, rows, named };
    let spell_out = |row: &&Row| {
        let Some(guard) = &row.in_guard else { return row.written.clone() };
        let mut written = table::Row::clone(&row.written);
        if let Some(Setting { value: Guard::All(conditions), .. }) = &mut written.guard
            && let Some(condition) = conditions.last_mut()
        {
            condition.tokens = states.test(&guard.test);
            condition.text = condition.tokens.to_string();
        }
        Rc::new(written)
    };
    rows.iter().map(spell_out).collect()
}

struct States<'a> {
    graph: &'a Graph,
    rows: &'a [&'a Row],
    named: Vec<StateId>,
}

impl States<'_> {
    fn test(&self, test: &InTest) -> TokenStream {
        let all = |tests: &[InTest]| tests.iter().map(|test| self.test(test)).collect::<Vec<_>>();
        match test {
            InTest::In(state) => self.known(*state).map_or_else(|| self.implied(*state), |holds| quote!(#holds)),
            InTest::Not(test) => {
                let test = self.test(test);
                quote!(!(#test))
            }
            InTest::All(tests) => {
                let tests = all(tests);
                quote!(true #(&& (#tests))*)
            }
            InTest::Any(tests) => {
                let tests = all(tests);
                quote!(false #(|| (#tests))*)
            }
        }
    }

    /// Whether `state` is active, if that follows from the rows' sources.
    fn known(&self, state: StateId) -> Option<bool> {
        let graph = self.graph;
        // A region is active whenever the state that has it is.
        let state = graph.states[state].parent.filter(|_| graph.is_region(state)).unwrap_or(state);
        let verdict =
            |source| graph.contains(state, source).then_some(true).or(self.excludes(state, source).then_some(false));
        self.rows.iter().find_map(|row| verdict(row.source))
    }

    fn excludes(&self, left: StateId, right: StateId) -> bool {
        let graph = self.graph;
        !graph.contains(left, right) && !graph.contains(right, left) && !graph.are_concurrent(left, right)
    }

    fn implied(&self, state: StateId) -> TokenStream {
        let facts = self.named.iter().filter(|&&other| self.known(other).is_none()).filter_map(|&other| {
            let name = &self.graph.states[other].name.ident;
            let is_around = self.graph.contains(other, state);
            is_around.then(|| quote!(in(#name))).or_else(|| self.excludes(state, other).then(|| quote!(!in(#name))))
        });
        quote!(#(#facts)&&*)
    }
}
