//! The sections `indexes` and `children`, and what the `actions` of a durable machine say of one another.

use proc_macro2::{Delimiter, Group};

use super::cursor::{Cursor, Parsed};
use super::parser::{Parser, skip_item};
use super::{Action, Fragment, Name, Table, values};
use crate::error::nearest;
use crate::{Error, Errors, Location, Tag, limits};

/// An item of `indexes`.
#[derive(Clone, Debug)]
pub struct Index {
    /// Its name.
    pub name: Name,
    /// `unique`
    pub unique: bool,
    /// What it reads from the context.
    pub value: Fragment,
}

/// An item of `children`.
#[derive(Clone, Debug)]
pub struct Child {
    /// The machine's type.
    pub name: Name,
    /// `cancel`: one of that machine's events.
    pub cancel: Option<Name>,
    /// `detach`
    pub detach: bool,
}

impl Parser<'_> {
    pub(super) fn indexes(&mut self, section: &Group, indexes: &mut Vec<Index>) {
        let read = self.separated(section, Self::index);
        *indexes = self.without_repeats([std::mem::take(indexes), read].concat(), |index| Some(&index.name));
        if let Some(index) = indexes.get(limits::INDEXES) {
            let message = format!("a machine has at most {} indexes", limits::INDEXES);
            let help = "each is read at every commit: keep the others in a table of your own";
            self.errors.push(Error::new(Tag::Limit, &index.name, message).help(help));
        }
    }

    fn index(&mut self, input: &mut Cursor) -> Parsed<Index> {
        const HELP: &str = "write `customer: ctx.customer`, or `unique intent: ctx.intent`";
        self.attributes(input);
        let unique = !input.is_key() && input.eat_word("unique");
        let name = self.name(input, "the index's name")?;
        if !input.eat_punct(':') {
            return Err(input.expected("`:`", HELP));
        }
        if name.text.len() > limits::INDEX_NAME {
            let message = format!("an index's name has at most {} bytes", limits::INDEX_NAME);
            self.errors.push(Error::new(Tag::Limit, &name, message).help("shorten it"));
        }
        Ok(Index { name, unique, value: self.expression(input, HELP)? })
    }

    pub(super) fn children(&mut self, section: &Group) {
        let mut children = std::mem::take(&mut self.children);
        self.items(section, skip_item, |parser, input| {
            parser.attributes(input);
            let mut child = Child { name: parser.name(input, "a child machine")?, cancel: None, detach: false };
            if let Some(block) = input.eat_group(Delimiter::Brace) {
                parser.options(&block, "child option", &["cancel", "detach"], |parser, key, input| {
                    match key.word {
                        "cancel" => child.cancel = Some(parser.name(input, "one of the child's events")?),
                        _ => child.detach = values::boolean(input)?,
                    }
                    Ok(())
                });
            }
            children.push(child);
            Ok(())
        });
        self.children = self.without_repeats(children, |child| Some(&child.name));
    }

    /// Reads the name of one of the children, if that stands next, and also gives its position among them.
    pub(super) fn child_name(&mut self, input: &mut Cursor) -> Option<(usize, Name)> {
        let position = self.children.iter().position(|child| input.is_word(&child.name.ident.to_string()))?;
        Some((position, self.name(input, "a child machine").ok()?))
    }
}

impl Table {
    /// The position of `name` in `children`.
    #[must_use]
    pub fn child(&self, name: &Name) -> Option<usize> {
        self.children.iter().position(|child| child.name == *name)
    }
}

pub(crate) fn unknown_child(children: &[Child], name: &str, at: impl Into<Location>) -> Error {
    let near = nearest(name, children.iter().map(|child| &*child.name.text));
    Error::new(Tag::UnknownName, at, format!("`{name}` is not in `children`"))
        .help(near.map_or(format!("declare it: `children {{ {name} }}`"), |near| format!("did you mean `{near}`?")))
}

/// The machine that `arguments` seem to name, as those of `ended(Parcel, parcel)` and `cancel(Parcel)` do.
pub(crate) fn meant_child(arguments: &str) -> Option<&str> {
    let first = arguments.trim_start_matches('(').split([',', ')']).next()?;
    let is_type = first.starts_with(char::is_uppercase) && first.contains(char::is_lowercase);
    (is_type && first.chars().all(char::is_alphanumeric)).then_some(first)
}

/// Tells whether a mistake cost the table anything.
pub(super) fn validate(table: &Table, errors: &mut Errors) -> bool {
    let mut first: Vec<Option<&Action>> = vec![None; table.symbols];
    for action in &table.actions {
        let first = *first[action.name.symbol].get_or_insert(action);
        let [body, first_body] = [action, first].map(|action| action.body.as_ref().map(|body| &body.text));
        if body != first_body {
            let message = format!("`{}` must have the same body in all versions, or none", action.name);
            let error = Error::new(Tag::Misuse, &action.name, message).help("give the new one another name");
            errors.push(error.also(&first.name, "the other declaration is here"));
        }
    }
    for action in table.actions.iter().filter(|action| action.is_transactional()) {
        let Some(undo) = action.undo.as_ref().and_then(|undo| first[undo.symbol]) else { continue };
        let opts_out = undo.transactional.as_ref().filter(|setting| !setting.value).map(|setting| setting.location);
        if let Some(location) = undo.body.as_ref().map(|body| body.location).or(opts_out) {
            let message =
                format!("`{}` undoes the transactional `{}`, so it is transactional too", undo.name, action.name);
            errors.push(Error::new(Tag::Misuse, location, message).help("remove this, and implement it as a method"));
        }
    }
    let spawned = || table.actions.iter().flat_map(|action| &action.spawns);
    let unknown: Vec<_> = spawned().filter(|name| table.child(name).is_none()).collect();
    if !table.incomplete {
        unknown.iter().for_each(|name| errors.push(unknown_child(&table.children, &name.text, *name)));
    }
    if !table.incomplete && unknown.is_empty() {
        for Child { name, .. } in table.children.iter().filter(|child| spawned().all(|name| *name != child.name)) {
            let error = Error::new(Tag::Unused, name, format!("no action spawns `{name}`"));
            errors.push(
                error.help(format!("declare the one that does, as in `actions {{ split {{ spawns: {name} }} }}`")),
            );
        }
    }
    !unknown.is_empty()
}
