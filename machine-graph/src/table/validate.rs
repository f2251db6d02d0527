//! What one part of a table says of another: repeated declarations, unknown names and payload patterns.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::cursor::Cursor;
use super::{
    ChildNews, Event, InTest, Kind, Name, Pattern, Row, Source, Table, Trigger, Versions, application, regions, scope,
};
use crate::error::nearest;
use crate::{Error, Errors, Tag};

/// Past this many, unknown names get no suggestion: each costs a pass over all names.
const SUGGESTIONS: usize = 100;

pub(super) fn validate(table: &mut Table, errors: &mut Errors) {
    let symbols = table.symbols;
    let mut lost = false;
    if let Some(events) = &mut table.events {
        drop_repeats(events, symbols, "event", |event| (&event.name, &None), errors);
    }
    lost |= drop_repeats(&mut table.states, symbols, "state", |state| (&state.name, &state.versions), errors);
    lost |= drop_repeats(&mut table.actions, symbols, "action", |action| (&action.name, &action.versions), errors);
    lost |= regions::resolve_done(table, errors);
    lost |= report_unknown_children(table, errors);
    resolve_events(table, errors);
    lost |= check_states(table, errors);
    lost |= scope::resolve(table, errors);
    check_ids(table, errors);
    check_observer(table, errors);
    if table.kind == Kind::Durable {
        check_wire_format(table, errors);
        check_stored_parameters(table, errors);
        lost |= application::validate(table, errors);
    }
    table.incomplete |= lost;
}

fn overlap(a: &Versions, b: &Versions) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return true };
    a.value.start() <= b.value.end() && b.value.start() <= a.value.end()
}

/// Reports and drops each declaration that shares its name and a version with an earlier one.
fn drop_repeats<T>(
    items: &mut Vec<Rc<T>>,
    symbols: usize,
    what: &str,
    key: fn(&T) -> (&Name, &Versions),
    errors: &mut Errors,
) -> bool {
    let count = items.len();
    let mut kept: Vec<Vec<Rc<T>>> = vec![Vec::new(); if count > 1 { symbols } else { 0 }];
    items.retain(|item| {
        let (name, versions) = key(item);
        let Some(earlier) = kept.get_mut(name.symbol) else { return true };
        if let Some(first) = earlier.iter().find(|first| overlap(key(first).1, versions)) {
            let help = if versions.is_some() { "give them `versions` that do not overlap" } else { "merge the two" };
            let error = Error::new(Tag::Misuse, name, format!("{what} `{name}` is declared twice"));
            errors.push(error.help(help).also(key(first).0, "the first declaration is here"));
            return false;
        }
        earlier.push(item.clone());
        true
    });
    items.len() < count
}

/// The events that exist: those of `events`, or else those that trigger a row.
struct Known {
    names: Vec<Name>,
    exists: Vec<bool>,
    declared: bool,
    /// A mistake in `events` or in a row may be why a name is missing.
    quiet: bool,
}

impl Known {
    /// Reports an unknown event. A near miss becomes the event that was meant, so that nothing follows from it.
    fn resolve(&mut self, name: &mut Name, errors: &mut Errors) {
        if self.exists[name.symbol] {
            return;
        }
        let candidates = self.names.iter().map(|known| &*known.text);
        let near = if errors.len() < SUGGESTIONS { nearest(&name.text, candidates) } else { None };
        let near = self.names.iter().find(|known| Some(&*known.text) == near);
        let (message, remedy) = if self.declared {
            (format!("event `{name}` is not in `events`"), "add it to `events`, which is the whole list")
        } else {
            (format!("no row has the event `{name}`"), "add a row for it, or remove it here")
        };
        let help = near.map_or(remedy.into(), |near| format!("did you mean `{near}`?"));
        if near.is_some() || !self.quiet {
            errors.push(Error::new(Tag::UnknownName, &*name, message).help(help));
        }
        match near {
            Some(near) => (name.text, name.symbol) = (near.text.clone(), near.symbol),
            None => self.exists[name.symbol] = true,
        }
        if let Some(near) = near {
            let span = name.span();
            name.ident = near.ident.clone();
            name.ident.set_span(span);
        }
    }
}

/// Reports each trigger such as `ended(Parcl, parcel)`, which would otherwise be taken for an event's.
fn report_unknown_children(table: &mut Table, errors: &mut Errors) -> bool {
    let is_declared = |name: &Name| table.events.iter().flatten().any(|event| event.name == *name);
    let unknown = |row: &Row| {
        let Trigger::Event { name, pattern: Some(Pattern { written, .. }) } = &row.trigger else { return None };
        ChildNews::named(&name.text).filter(|_| !is_declared(name))?;
        Some(application::unknown_child(&table.children, application::meant_child(&written.text)?, written.location))
    };
    let found: Vec<_> = table.rows.iter().filter_map(|row| Some((row.index, unknown(row)?))).collect();
    let is_any = !found.is_empty();
    for (index, error) in found {
        errors.push(error);
        let row = Rc::make_mut(&mut table.rows[index]);
        (row.trigger, row.guard, row.in_test) = (Trigger::Arrival, None, None);
        row.scope.clear();
    }
    is_any
}

fn resolve_events(table: &mut Table, errors: &mut Errors) {
    let declared = table.events.is_some();
    let exists = vec![false; table.symbols];
    let mut known = Known { names: Vec::new(), exists, declared, quiet: table.incomplete };
    let mut declarations = vec![None; table.symbols];
    for event in table.events.iter().flatten() {
        declarations[event.name.symbol] = Some(&**event);
        known.exists[event.name.symbol] = true;
        known.names.push(event.name.clone());
    }
    for row in &mut table.rows {
        let Row { trigger, auto_event, fail_auto_event, .. } = Rc::make_mut(row);
        if let Trigger::Event { name, pattern } = trigger {
            if declared {
                known.resolve(name, errors);
            } else if !std::mem::replace(&mut known.exists[name.symbol], true) {
                known.names.push(name.clone());
            }
            let event = declarations[name.symbol];
            if let Some(pattern) = pattern
                && let Some(error) = misfit(name, pattern, event)
            {
                pattern.fits = false;
                if !known.quiet && (event.is_some() || !declared) {
                    errors.push(error);
                }
            }
        }
        // Without `events`, an automatic event that has no row is for the proofs to report.
        if declared {
            [auto_event, fail_auto_event]
                .into_iter()
                .flatten()
                .for_each(|event| known.resolve(&mut event.value, errors));
        }
    }
    for pass in &mut table.passes {
        if let Trigger::Event { name, .. } = &mut Rc::make_mut(pass).trigger {
            known.resolve(name, errors);
        }
    }
    for state in table.states.iter_mut().filter(|state| !state.defer.is_empty()) {
        Rc::make_mut(state).defer.iter_mut().for_each(|event| known.resolve(event, errors));
    }
}

fn misfit(name: &Name, pattern: &Pattern, event: Option<&Event>) -> Option<Error> {
    let at = pattern.written.location;
    let Some((payload, fields)) = event.and_then(|event| Some((event.payload.as_ref()?, &event.fields))) else {
        let error = Error::new(Tag::Misuse, at, format!("event `{name}` has no payload to bind"));
        return Some(error.help(format!("declare its payload, as in `events {{ {name}(u32) }}`, or remove this")));
    };
    let named = payload.text.starts_with('{');
    let same_brackets = named == pattern.written.text.starts_with('{');
    let field_names = || fields.iter().filter_map(|field| Some(&*field.name.as_ref()?.text));
    if named
        && same_brackets
        && let Some(unknown) = pattern.fields.iter().find(|listed| field_names().all(|field| *field != *listed.text))
    {
        let error = Error::new(Tag::UnknownName, unknown, format!("event `{name}` has no field `{unknown}`"));
        let near = nearest(&unknown.text, field_names());
        return Some(error.help(
            near.map_or(format!("its payload is `{}`", payload.text), |near| format!("did you mean `{near}`?")),
        ));
    }
    let counts_agree = pattern.listed == fields.len() || pattern.open && pattern.listed < fields.len();
    (!same_brackets || !counts_agree).then(|| {
        let error =
            Error::new(Tag::Misuse, at, format!("this does not fit the payload of `{name}`, `{}`", payload.text));
        error.help("use the same brackets, and list each field or end with `..`")
    })
}

fn check_states(table: &Table, errors: &mut Errors) -> bool {
    let before = errors.len();
    let mut states: Vec<&Name> = table.states.iter().map(|state| &state.name).collect();
    states.extend(table.initial.as_ref().map(|initial| &initial.value));
    let (mut excepted, mut tested) = (Vec::new(), Vec::new());
    for row in &table.rows {
        match &row.source {
            Source::States(names) => states.extend(names),
            Source::Wildcard { except, .. } => excepted.extend(except),
        }
        tested.extend(row.in_test.iter().flat_map(InTest::names));
        states.extend(&row.target);
        states.extend(row.failure_states().map(|state| &state.value));
    }
    states.extend(table.terminal_names());
    let mut exists = vec![false; table.symbols];
    states.retain(|state| !std::mem::replace(&mut exists[state.symbol], true));
    if let Some(state) = states.iter().find(|state| &*state.text == "ALL") {
        let message = format!("a state cannot be named `ALL`, as `{}State::ALL` lists the states", table.name);
        errors.push(Error::new(Tag::Misuse, *state, message).help("write `All`"));
    }
    let excepted = excepted.into_iter().map(|state| (state, "remove it from `except`"));
    let mentioned =
        excepted.chain(tested.into_iter().map(|state| (state, "name one of the table's states or regions")));
    for (unknown, remedy) in mentioned.filter(|(state, _)| !exists[state.symbol] && !table.incomplete) {
        let candidates = states.iter().map(|state| &*state.text);
        let near = if errors.len() < SUGGESTIONS { nearest(&unknown.text, candidates) } else { None };
        let help = near.map_or(remedy.into(), |near| format!("did you mean `{near}`?"));
        errors.push(Error::new(Tag::UnknownName, unknown, format!("there is no state `{unknown}`")).help(help));
    }
    errors.len() > before
}

fn check_ids(table: &Table, errors: &mut Errors) {
    let mut rows: HashMap<&str, Vec<&Row>> = HashMap::new();
    for row in &table.rows {
        let Some(id) = row.id.as_ref().filter(|_| row.index == row.first_alternative) else { continue };
        let earlier = rows.entry(&id.value).or_default();
        match earlier.iter().find(|first| overlap(&first.versions, &row.versions)) {
            Some(first) => {
                let error = Error::new(Tag::Misuse, id.location, format!("two rows have the id {:?}", id.value));
                errors.push(error.help("give each row an id of its own").also(first.location, "the other row is here"));
            }
            None => earlier.push(row),
        }
    }
}

fn check_observer(table: &Table, errors: &mut Errors) {
    let Some(observer) = &table.observer else { return };
    let of_states = table.states.iter().flat_map(|state| state.entry.iter().chain(&state.exit));
    let called = table.rows.iter().flat_map(|row| &row.actions).chain(of_states).map(|call| &call.name);
    if let Some(action) = called.chain(table.actions.iter().flat_map(|action| &action.undo)).find(|it| *it == observer)
    {
        let error = Error::new(Tag::Misuse, action, format!("`{action}` is the observer, so it cannot be an action"));
        errors.push(error.help("give one of them another name"));
    }
}

/// A durable action is given its arguments from the store, perhaps by another process, so they can borrow from nothing.
fn check_stored_parameters(table: &Table, errors: &mut Errors) {
    let types = table.actions.iter().flat_map(|action| &action.parameters).map(|parameter| &parameter.ty);
    for ty in types.filter(|ty| ty.text.starts_with('&')) {
        let error = Error::new(Tag::Misuse, ty.location, "a durable action's parameter cannot be a reference");
        let help =
            "its arguments are stored: take an owned type such as `String`, and pass a literal as `\"text\".into()`";
        errors.push(error.help(help));
    }
}

/// The engine and the command write events as JSON from their names alone, so serde's default form must stay.
fn check_wire_format(table: &Table, errors: &mut Errors) {
    let mut refuse = |attributes: &TokenStream, keys: &[&str]| {
        for token in attributes.clone() {
            let TokenTree::Group(attribute) = token else { continue };
            let mut body = Cursor::inside(&attribute);
            body.open_invisible();
            let arguments = body.eat_word("serde").then(|| body.eat_group(Delimiter::Parenthesis)).flatten();
            for token in arguments.into_iter().flat_map(|arguments| arguments.stream()) {
                if let TokenTree::Ident(key) = token
                    && keys.iter().any(|refused| key == refused)
                {
                    let message = format!("`serde({key})` would change how a durable machine's events are stored");
                    let help =
                        "remove it: an event is stored under its name, and `serde(alias)` keeps an old name readable";
                    errors.push(Error::new(Tag::Misuse, key.span(), message).help(help));
                }
            }
        }
    };
    refuse(&table.event_attributes, &["rename_all", "tag", "untagged"]);
    for event in table.events.iter().flatten() {
        refuse(&event.attributes, &["rename", "untagged", "skip", "skip_serializing", "skip_deserializing"]);
    }
}
