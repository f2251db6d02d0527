//! From a `state_machine!` table to a checked graph and its diagrams.
//!
//! Data goes one way: tokens, [`table`], [`graph`], then checks, code or diagram. [`analyze`] runs the first three.
//! The later phases meet it here:
//!
//! - `check::check(&Table, &[Graph], &mut Errors) -> Vec<Assertion>` reports what the proofs find. It also gets tables
//!   with mistakes, and holds back what might only follow from them when [`Table::incomplete`] is set.
//! - `diagram::mermaid(&Table, &Graph) -> String` is `Order::MERMAID`. Every build calls it, with the newest version.
//! - `diagram::rustdoc(&Table, &[Graph]) -> String` is Markdown for the end of the type's page. Only rustdoc calls it.

mod check;
pub mod diagram;
pub mod error;
pub mod graph;
pub mod limits;
pub mod print;
pub mod rules;
pub mod sort;
pub mod table;

use std::rc::Rc;

use proc_macro2::TokenStream;

pub use error::{Error, Errors, Location, Tag};
pub use graph::Graph;
pub use table::Table;

/// All that is known of one table.
#[derive(Debug)]
pub struct Analysis {
    /// The table as written, or `None` if not even the machine's name could be read.
    pub table: Option<Table>,
    /// A graph for each version, oldest first. Empty only if the table names no state.
    pub graphs: Vec<Graph>,
    /// What the proofs assumed, for rustc to confirm.
    pub assertions: Vec<Assertion>,
    /// Every mistake found.
    pub errors: Errors,
}

/// A fact about a type or a constant on which a proof relies.
#[derive(Clone, Debug)]
pub struct Assertion {
    /// The row whose bindings the statements use.
    pub row: Rc<table::Row>,
    /// The fact in words, such as "`ctx.n` is an integer".
    pub assumption: String,
    /// Statements that compile only if the fact holds. They never run. In scope are `ctx`, the row's bindings, and
    /// `__machine`, which names `machine_runtime::__private`.
    pub tokens: TokenStream,
}

/// Parses, lowers and checks what stands between the braces of `state_machine! { .. }`.
#[must_use]
pub fn analyze(tokens: TokenStream) -> Analysis {
    let mut errors = Errors::default();
    let (table, graphs) = read(tokens, &mut errors);
    let assertions = table.as_ref().map(|table| check::check(table, &graphs, &mut errors)).unwrap_or_default();
    if table.as_ref().is_some_and(|table| table.strict) {
        errors.deny_warnings();
    }
    Analysis { table, graphs, assertions, errors }
}

/// Parses and lowers a table, and proves nothing.
pub fn read(tokens: TokenStream, errors: &mut Errors) -> (Option<Table>, Vec<Graph>) {
    let mut table = table::parse(tokens, errors);
    let graphs = table.as_mut().map(|table| graph::lower(table, errors)).unwrap_or_default();
    (table, graphs)
}
