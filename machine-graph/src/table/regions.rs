//! What only a region has, and the words that are special only in a state with regions.

use std::rc::Rc;

use proc_macro2::TokenTree;

use super::cursor::{Cursor, Parsed};
use super::rows::cannot_interrupt;
use super::{Fragment, Name, Source, Table, Trigger};
use crate::{Error, Errors, Tag};

/// An item of `regions`.
#[derive(Clone, Debug, Default)]
pub struct Region {
    /// `terminal`
    pub terminal: Vec<Name>,
    /// `writes`: fields of the context, such as `risk`, `0` or `payment.id`.
    pub writes: Vec<Fragment>,
}

impl Fragment {
    /// Whether `field` is this one or a part of it.
    #[must_use]
    pub fn holds_field(&self, field: &Self) -> bool {
        field.text.strip_prefix(&self.text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// Reads an item of `writes`.
pub(super) fn field(input: &mut Cursor) -> Parsed<Fragment> {
    const HELP: &str = "name a field of the context alone, as in `writes: [risk, payment.id]`";
    let (start, first, mut parts) = (input.position, input.span(), Vec::new());
    if input.is_word("ctx") && input.is_punct(1, '.') {
        return Err(input.expected("a field", HELP));
    }
    loop {
        let Some(part @ (TokenTree::Ident(_) | TokenTree::Literal(_))) = input.peek() else {
            return Err(input.expected("a field", HELP));
        };
        parts.push(part.to_string().trim_start_matches("r#").to_owned());
        input.position += 1;
        if !input.eat_punct('.') {
            let location = input.location_from(first);
            return Ok(Fragment { tokens: input.stream_since(start), text: parts.join("."), location });
        }
    }
}

/// Turns the event `done` into the trigger, in each row from a state with regions. Tells whether it reported anything.
pub(super) fn resolve_done(table: &mut Table, errors: &mut Errors) -> bool {
    if !table.states.iter().any(|state| state.has_regions) {
        return false;
    }
    let (mut has_regions, mut is_region) = (vec![false; table.symbols], vec![false; table.symbols]);
    for state in &table.states {
        has_regions[state.name.symbol] |= state.has_regions;
        is_region[state.name.symbol] |= state.region.is_some();
    }
    let is_event = table.events.iter().flatten().any(|event| &*event.name.text == "done");
    let before = errors.len();
    for row in &mut table.rows {
        let (Source::States(sources), Trigger::Event { name, pattern: None }) = (&row.source, &row.trigger) else {
            continue;
        };
        let is_meant = |source: &Name| has_regions[source.symbol] || is_region[source.symbol] && !is_event;
        if &*name.text != "done" || !sources.iter().any(is_meant) {
            continue;
        }
        if let Some(source) = sources.iter().find(|source| !has_regions[source.symbol]) {
            errors.push(done_without_regions(source));
        }
        row.interrupts.iter().for_each(|&location| errors.push(cannot_interrupt(location)));
        Rc::make_mut(row).trigger = Trigger::Done;
    }
    errors.len() > before
}

pub(crate) fn done_without_regions(state: &Name) -> Error {
    Error::new(Tag::Misuse, state, format!("`{state}` has no regions, so it is never `done`"))
        .help("write the row for the state that has the regions; to wait for one of them, use `guard: in(State)`")
}
