//! The shapes that every section shares: names, attributes, lists of items and blocks of options.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

use super::cursor::{Cursor, Parsed};
use super::{Child, Constant, Kind, Name, Setting, Table, Versions, fragment, validate, values};
use crate::error::nearest;
use crate::{Error, Errors, Location, Tag, limits};

const SECTIONS: [&str; 7] = ["events", "states", "actions", "transitions", "rules", "indexes", "children"];

pub(super) struct Parser<'a> {
    pub errors: &'a mut Errors,
    pub kind: Kind,
    pub versions: RangeInclusive<u32>,
    pub ctx: Option<Span>,
    pub calls: usize,
    pub incomplete: bool,
    pub constants: Vec<Constant>,
    pub children: Vec<Child>,
    symbols: HashMap<Rc<str>, usize>,
}

/// The key of an option, spelled right.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub word: &'static str,
    pub span: Span,
}

impl Key {
    /// The setting whose value has just been read from `input`.
    pub fn set<T>(self, value: T, input: &Cursor) -> Option<Setting<T>> {
        Some(Setting { location: input.location_from(self.span), value })
    }
}

/// Reads a table, going on after each mistake. `None` if there is no machine to speak of.
pub(crate) fn parse(tokens: TokenStream, errors: &mut Errors) -> Option<Table> {
    let mut input = Cursor::new(tokens, Span::call_site());
    let mut parser = Parser {
        errors,
        kind: Kind::Plain,
        versions: 1..=1,
        ctx: None,
        calls: 0,
        incomplete: false,
        constants: Vec::new(),
        children: Vec::new(),
        symbols: HashMap::new(),
    };
    let header = parser.header(&mut input);
    let mut table = parser.recover(header)?;
    parser.sections(&mut input, &mut table);
    table.ctx = parser.ctx.unwrap_or(table.ctx);
    table.symbols = parser.symbols.len();
    table.incomplete = parser.incomplete;
    table.constants = parser.constants;
    table.children = parser.children;
    if table.symbols > limits::NAMES {
        let message = format!("machine `{}` has more than {} different names", table.name, limits::NAMES);
        errors.push(Error::new(Tag::Limit, &table.name, message).help("split it into several machines"));
        return None;
    }
    validate::validate(&mut table, errors);
    Some(table)
}

impl Parser<'_> {
    fn sections(&mut self, input: &mut Cursor, table: &mut Table) {
        self.children_first(input);
        let mut seen = Vec::new();
        while !input.is_empty() {
            let section = self.section(input, table, &mut seen);
            if self.recover(section).is_none() {
                while !input.is_empty() && input.eat_group(Delimiter::Brace).is_none() {
                    input.position += 1;
                }
            }
            input.eat_punct(',');
        }
        if table.rows.is_empty() && !self.incomplete {
            let error = Error::new(Tag::Syntax, &table.name, format!("machine `{}` has no rows", table.name));
            self.lose(error.help("after the header, write `transitions { From + Event => To }`"));
        }
    }

    /// Reads `children` ahead of its turn, since `ended`, `cancel` and the like are special only for its names.
    fn children_first(&mut self, input: &mut Cursor) {
        let start = input.position;
        while !input.is_empty() {
            if !input.eat_word("children") {
                input.position += 1;
                continue;
            }
            input.eat_punct(':');
            if let Some(body) = input.eat_group(Delimiter::Brace) {
                self.children(&body);
            }
        }
        input.position = start;
    }

    fn section(&mut self, input: &mut Cursor, table: &mut Table, seen: &mut Vec<&'static str>) -> Parsed<()> {
        let attributes = self.attributes(input);
        let key = self.key(input, "section", &SECTIONS)?;
        if input.eat_punct(':') {
            let error = Error::new(Tag::Syntax, input.previous_span(), "a section takes no `:`");
            self.errors.push(error.help(format!("write `{} {{ .. }}`", key.word)));
        }
        let help = format!("write `{} {{ .. }}`", key.word);
        let body = input.eat_group(Delimiter::Brace).ok_or_else(|| input.expected("`{`", help))?;
        if seen.contains(&key.word) {
            let error = Error::new(Tag::Misuse, key.span, format!("there are two `{}` sections", key.word));
            self.errors.push(error.help("move these items to the first"));
        }
        seen.push(key.word);
        match key.word {
            "events" => {
                table.event_attributes.extend(attributes);
                self.events(&body, table.events.get_or_insert_default());
                return Ok(());
            }
            "states" => {
                table.state_attributes.extend(attributes);
                self.states(&body, &mut table.states, None, 1);
                return Ok(());
            }
            "actions" => self.actions(&body, &mut table.actions),
            "transitions" => self.rows(&body, table),
            "rules" => self.rules(&body, &mut table.rules),
            "indexes" => {
                self.needs_durable(key.word, key.span);
                self.indexes(&body, &mut table.indexes);
            }
            _ => {
                self.needs_durable(key.word, key.span);
                // A misspelt name was not seen ahead.
                self.incomplete |= self.children.is_empty() && !body.stream().is_empty();
            }
        }
        if let (_, others) = split_doc(attributes)
            && !others.is_empty()
        {
            let error = Error::new(Tag::Misuse, Location::of(&others), format!("`{}` takes no attributes", key.word));
            self.errors.push(error.help("attributes go before the header, `events`, `states` or one item"));
        }
        Ok(())
    }

    /// Reports a mistake that cost the table something.
    pub(super) fn lose(&mut self, error: Error) {
        self.incomplete = true;
        self.errors.push(error);
    }

    pub(super) fn recover<T>(&mut self, result: Parsed<T>) -> Option<T> {
        result.map_err(|error| self.lose(*error)).ok()
    }

    pub(super) fn intern(&mut self, ident: Ident, text: &str) -> Name {
        let text = text.strip_prefix("r#").unwrap_or(text);
        if let Some((text, &symbol)) = self.symbols.get_key_value(text) {
            return Name { ident, text: text.clone(), symbol };
        }
        let name = Name { ident, text: text.into(), symbol: self.symbols.len() };
        self.symbols.insert(name.text.clone(), name.symbol);
        name
    }

    /// `what` is "a state", "an event" or the like.
    pub(super) fn name(&mut self, input: &mut Cursor, what: &str) -> Parsed<Name> {
        let Some(TokenTree::Ident(ident)) = input.peek() else {
            return Err(input.expected(what, "write its name alone, with no quotes"));
        };
        let text = ident.to_string();
        let may_be_keyword = !text.as_bytes()[0].is_ascii_uppercase() || text == "Self";
        if may_be_keyword && syn::parse2::<Ident>(TokenTree::from(ident.clone()).into()).is_err() {
            let help = match &*text {
                "_" | "self" | "Self" | "super" | "crate" => "write a name here".into(),
                _ => format!("`{text}` is a keyword: choose another name, or write `r#{text}`"),
            };
            return Err(input.expected(what, help));
        }
        if input.is_pair(1, ':', ':') {
            return Err(input.expected(what, format!("write its name alone, without `{text}::`")));
        }
        let name = self.intern(ident.clone(), &text);
        input.position += 1;
        Ok(name)
    }

    pub(super) fn attributes(&mut self, input: &mut Cursor) -> TokenStream {
        let mut attributes = TokenStream::new();
        while input.is_punct(0, '#')
            && let Some(TokenTree::Group(body)) = input.peek_at(1)
            && body.delimiter() == Delimiter::Bracket
        {
            let (start, first, conditional) = (input.position, input.span(), is_cfg(body));
            input.position += 2;
            if conditional {
                let error = Error::new(Tag::Misuse, input.location_from(first), "`#[cfg]` cannot stand inside a table");
                let error = error.note("the proof would be of another graph than the one that is built");
                self.errors.push(error.help("put it on the whole `state_machine!` call, or use `cfg!(..)` in a guard"));
            } else {
                attributes.extend(input.stream_since(start));
            }
        }
        attributes
    }

    /// Reads the items of `group`, which are separated as `match` arms are. After a mistake in one, `skip` moves from
    /// its start to its end.
    pub(super) fn items(
        &mut self,
        group: &Group,
        skip: fn(&mut Cursor),
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Parsed<()>,
    ) {
        let input = &mut Cursor::inside(group);
        while !input.is_empty() {
            let start = input.position;
            let result = item(self, input).and_then(|()| self.separator(input));
            if self.recover(result).is_none() {
                input.position = start;
                skip(input);
                if !input.eat_punct(',') && input.position == start {
                    input.position += 1;
                }
            }
        }
    }

    fn separator(&mut self, input: &mut Cursor) -> Parsed<()> {
        if input.eat_punct(',') || input.is_empty() {
            return Ok(());
        }
        if input.is_punct(0, ';') {
            self.errors.push(*input.expected("`,`", "items are separated by commas"));
            input.position += 1;
        } else if input.follows_braces() {
        } else if input.is_punct(0, '#') || matches!(input.peek(), Some(TokenTree::Ident(_))) {
            let error = Error::new(Tag::Syntax, input.previous_span(), "a comma is missing after this");
            self.errors.push(error.help("add `,`: it is optional only after a `}`"));
        } else {
            return Err(input.expected("`,`", "the item ends before this: remove it, or start a new item"));
        }
        Ok(())
    }

    /// Reads `[a, b]`, or one item without brackets.
    pub(super) fn list<T>(
        &mut self,
        input: &mut Cursor,
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        // Brackets that something follows are the start of one expression, as in `[1, 2].contains(n)`.
        let starts_expression =
            matches!(input.peek_at(1), Some(TokenTree::Punct(p)) if !matches!(p.as_char(), ',' | ';'));
        if !starts_expression && let Some(group) = input.eat_group(Delimiter::Bracket) {
            return Ok(self.separated(&group, item));
        }
        Ok(vec![item(self, input)?])
    }

    /// Reads the comma-separated values of `group`.
    pub(super) fn separated<T>(
        &mut self,
        group: &Group,
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Parsed<T>,
    ) -> Vec<T> {
        let mut values = Vec::new();
        self.items(group, skip_item, |parser, input| item(parser, input).map(|value| values.push(value)));
        values
    }

    /// Reads one of `keys`. A near miss is reported, and read as what was meant.
    pub(super) fn key(&mut self, input: &mut Cursor, what: &str, keys: &[&'static str]) -> Parsed<Key> {
        let choices = || format!("write one of `{}`", keys.join("`, `"));
        let Some(TokenTree::Ident(ident)) = input.peek() else {
            return Err(input.expected(&format!("the next {what}"), choices()));
        };
        let (text, span) = (ident.to_string(), ident.span());
        input.position += 1;
        if let Some(word) = keys.iter().find(|key| **key == text) {
            return Ok(Key { word, span });
        }
        let error = Error::new(Tag::UnknownName, span, format!("unknown {what} `{text}`"));
        let Some(word) = nearest(&text, keys.iter().copied()) else { return Err(error.help(choices()).into()) };
        self.errors.push(error.help(format!("write `{word}`")));
        Ok(Key { word, span })
    }

    /// Reads a block of `key: value`. `value` is called just after each key's colon.
    pub(super) fn options(
        &mut self,
        block: &Group,
        what: &str,
        keys: &[&'static str],
        mut value: impl FnMut(&mut Self, Key, &mut Cursor) -> Parsed<()>,
    ) {
        let mut seen = Vec::new();
        self.items(block, skip_option, |parser, input| {
            parser.attributes(input);
            let key = parser.key(input, what, keys)?;
            if !input.eat_punct(':') && !matches!(key.word, "states" | "regions") {
                return Err(input.expected("`:`", format!("write `{}: ..`", key.word)));
            }
            if seen.contains(&key.word) {
                let help = match key.word {
                    "guard" | "action" | "entry" | "exit" | "defer" => format!("list them: `{}: [a, b]`", key.word),
                    _ => "remove one".into(),
                };
                return Err(Error::new(Tag::Misuse, key.span, format!("`{}` is set twice", key.word))
                    .help(help)
                    .into());
            }
            seen.push(key.word);
            if !matches!(key.word, "guard" | "context" | "error" | "io" | "reply") {
                input.open_invisible();
            }
            value(parser, key, input)
        });
    }

    /// Reports `what` unless the machine is durable.
    pub(super) fn needs_durable(&mut self, what: &str, location: impl Into<Location>) {
        if self.kind != Kind::Durable {
            let error = Error::new(Tag::Misuse, location, format!("`{what}` needs a durable machine"));
            self.lose(
                error.help("write `durable machine` in the header, or remove this: it takes an engine and a store"),
            );
        }
    }

    /// Reports `what` if the machine is durable.
    pub(super) fn needs_plain(&mut self, what: &str, location: impl Into<Location>, help: &str) {
        if self.kind == Kind::Durable {
            self.lose(Error::new(Tag::Misuse, location, format!("`{what}` is not for a durable machine")).help(help));
        }
    }

    /// The `versions` of a row or declaration.
    pub(super) fn item_versions(&mut self, key: Key, input: &mut Cursor) -> Parsed<Versions> {
        self.needs_durable(key.word, key.span);
        let range = values::versions(input, &self.versions)?;
        if self.kind != Kind::Durable {
            return Ok(None);
        }
        let (oldest, newest) = (*self.versions.start(), *self.versions.end());
        // Versions that were dropped from the header may still be named; those yet to come may not.
        let (message, help) = if *range.end() > newest {
            (
                format!("the table has no version {}", range.end()),
                format!("add it to the header: `versions: {oldest}..={}`", range.end()),
            )
        } else if *range.end() < oldest {
            (format!("the table no longer has version {}", range.end()), "remove this item".into())
        } else {
            return Ok(key.set(range, input));
        };
        self.lose(Error::new(Tag::Misuse, input.location_from(key.span), message).help(help));
        Ok(key.set(range, input))
    }
}

/// Moves to the next comma, or past the next braces.
pub(super) fn skip_item(input: &mut Cursor) {
    while !input.is_empty() && !input.is_punct(0, ',') && input.eat_group(Delimiter::Brace).is_none() {
        input.position += 1;
    }
}

fn skip_option(input: &mut Cursor) {
    input.position += 1;
    while !input.is_empty() && !input.is_key() {
        input.position += 1;
        fragment::skip_expression(input);
    }
}

fn is_cfg(attribute: &Group) -> bool {
    let mut body = Cursor::inside(attribute);
    body.open_invisible();
    if body.eat_word("cfg_attr")
        && let Some(arguments) = body.eat_group(Delimiter::Parenthesis)
    {
        return arguments.stream().into_iter().any(|token| matches!(token, TokenTree::Ident(word) if word == "cfg"));
    }
    body.is_word("cfg")
}

/// The text of the doc comments among `attributes`, and the other attributes.
pub(super) fn split_doc(attributes: TokenStream) -> (String, TokenStream) {
    let (mut lines, mut others) = (Vec::new(), TokenStream::new());
    let mut tokens = attributes.into_iter();
    while let (Some(pound), Some(TokenTree::Group(attribute))) = (tokens.next(), tokens.next()) {
        let mut body = Cursor::inside(&attribute);
        body.open_invisible();
        if body.eat_word("doc") && body.eat_punct('=') {
            lines.extend(values::string(&mut body).map(|line| line.trim().to_owned()));
        } else {
            others.extend([pound, attribute.into()]);
        }
    }
    (lines.join("\n"), others)
}
