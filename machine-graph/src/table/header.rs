//! `ATTRS VIS [durable | async] machine NAME<..> where .. { .. }`

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;

use super::cursor::{Cursor, Parsed};
use super::parser::{Key, Parser};
use super::{GenericKind, GenericParameter, Generics, Kind, Table, fragment, values};
use crate::{Error, Tag, limits};

const HELP: &str = "a table starts with its header: `machine Door { initial: Closed, terminal: [Removed] }`";
const KEYS: [&str; 13] = [
    "context",
    "initial",
    "terminal",
    "error",
    "name",
    "versions",
    "strict",
    "step_limit",
    "io",
    "observer",
    "send",
    "saved",
    "reply",
];

impl Parser<'_> {
    pub(super) fn header(&mut self, input: &mut Cursor) -> Parsed<Table> {
        let attributes = self.attributes(input);
        input.open_invisible();
        let start = input.position;
        if input.eat_word("pub") {
            input.eat_group(Delimiter::Parenthesis);
        }
        let visibility = input.stream_since(start);
        self.kind = self.kind(input);
        if !input.eat_word("machine") {
            return Err(input.expected("`machine`", HELP));
        }
        let name = self.name(input, "the machine's name")?;
        let first = input.span();
        let mut generics = self.generics(input)?;
        if self.kind == Kind::Durable && !generics.parameters.is_empty() {
            let error = Error::new(Tag::Misuse, input.location_from(first), "a durable machine cannot be generic");
            self.errors.push(error.help("name concrete, owned types: a store keeps one format under one name"));
        }
        if input.eat_word("where") {
            where_clause(input, &mut generics)?;
        }
        let block = input.eat_group(Delimiter::Brace).ok_or_else(|| input.expected("`{`", HELP))?;
        input.eat_punct(',');
        let mut table = Table {
            attributes,
            visibility,
            kind: self.kind,
            stored_name: name.text.to_string(),
            name,
            generics,
            context: None,
            error: None,
            reply: None,
            io: None,
            observer: None,
            send: false,
            saved: None,
            initial: None,
            initial_values: Vec::new(),
            terminal: None,
            versions: 1..=1,
            strict: false,
            step_limit: None,
            event_attributes: TokenStream::new(),
            events: None,
            state_attributes: TokenStream::new(),
            states: Vec::new(),
            actions: Vec::new(),
            rows: Vec::new(),
            passes: Vec::new(),
            rules: Vec::new(),
            indexes: Vec::new(),
            children: Vec::new(),
            constants: Vec::new(),
            symbols: 0,
            ctx: Span::call_site(),
            incomplete: false,
        };
        self.header_options(&block, &mut table);
        Ok(table)
    }

    fn kind(&mut self, input: &mut Cursor) -> Kind {
        let first = input.span();
        let (before, durable, after) = (input.eat_word("async"), input.eat_word("durable"), input.eat_word("async"));
        if durable && (before || after) {
            let error = Error::new(Tag::Syntax, input.location_from(first), "a durable machine is async already");
            self.errors.push(error.help("write `durable machine`"));
        }
        match (durable, before) {
            (true, _) => Kind::Durable,
            (false, true) => Kind::Async,
            (false, false) => Kind::Plain,
        }
    }

    fn header_options(&mut self, block: &Group, table: &mut Table) {
        self.options(block, "header key", &KEYS, |parser, key, input| parser.header_option(key, input, table));
        self.versions = table.versions.clone();
        if self.incomplete {
            return;
        }
        for (missing, key, help) in [
            (table.initial.is_none(), "initial", "add `initial: State`, the state in which it starts"),
            (table.terminal.is_none(), "terminal", "add `terminal: [State, ..]`, or `terminal: []` if it never ends"),
        ] {
            if missing {
                let message = format!("the header of `{}` has no `{key}`", table.name);
                self.lose(Error::new(Tag::Syntax, &table.name, message).help(help));
            }
        }
    }

    fn header_option(&mut self, key: Key, input: &mut Cursor, table: &mut Table) -> Parsed<()> {
        match key.word {
            "context" => table.context = key.set(fragment::ty(input)?, input),
            "initial" => {
                table.initial = key.set(self.name(input, "a state")?, input);
                table.initial_values = self.data_values(input);
            }
            "reply" => {
                self.needs_durable(key.word, key.span);
                table.reply = Some(fragment::ty(input)?);
            }
            "io" => {
                self.needs_plain(key.word, key.span, "remove it: the actions' service holds what they share");
                table.io = key.set(fragment::ty(input)?, input).filter(|_| self.kind != Kind::Durable);
            }
            "observer" => {
                self.needs_plain(key.word, key.span, "remove it, and give the engine's builder a `listener`");
                table.observer = Some(self.name(input, "a method")?).filter(|_| self.kind != Kind::Durable);
            }
            "saved" => {
                self.needs_plain(key.word, key.span, "remove it: the engine saves each instance");
                table.saved = Some(self.list(input, |_, input| fragment::ty(input))?);
            }
            "send" => {
                table.send = values::boolean(input)?;
                if self.kind != Kind::Async {
                    let error = Error::new(Tag::Misuse, key.span, "`send` is only for an async machine");
                    self.errors
                        .push(error.help("remove it: a plain action has no future, and a durable one's is `Send`"));
                }
            }
            "terminal" => table.terminal = key.set(self.list(input, |p, input| p.name(input, "a state"))?, input),
            "name" => table.stored_name = values::key(input)?,
            "strict" => table.strict = values::boolean(input)?,
            "step_limit" => {
                self.needs_plain(key.word, key.span, "remove it, and call `step_limit` on the engine's builder");
                let limit = values::number(input)?;
                if limit == 0 {
                    let error = Error::new(Tag::Misuse, input.previous_span(), "a limit of zero would allow no step");
                    return Err(error.help("write 1 or more, or leave it out for 1,000").into());
                }
                table.step_limit = key.set(limit, input);
            }
            "error" => {
                table.error = key.set(fragment::ty(input)?, input);
                if self.kind == Kind::Durable {
                    let error = Error::new(Tag::Misuse, key.span, "a durable machine takes no `error` type");
                    self.errors.push(error.help("remove it: its actions return `ActionResult`, which takes any error"));
                }
            }
            _ => {
                self.needs_durable(key.word, key.span);
                let versions = values::versions(input, &(1..=u32::MAX))?;
                if versions.end() - versions.start() >= limits::VERSIONS {
                    let message = format!("a table holds at most {} versions", limits::VERSIONS);
                    let error = Error::new(Tag::Limit, input.location_from(key.span), message);
                    return Err(error.help("name the oldest and newest in use, as in `versions: 3..=5`").into());
                }
                table.versions = versions;
            }
        }
        Ok(())
    }

    fn generics(&mut self, input: &mut Cursor) -> Parsed<Generics> {
        let mut generics = Generics::default();
        if !input.eat_punct('<') {
            return Ok(generics);
        }
        while !input.eat_punct('>') {
            self.generic_parameter(input, &mut generics)?;
            if !input.eat_punct(',') && !input.is_punct(0, '>') {
                return Err(input.expected("`,` or `>`", "write the parameters as on a struct: `<'a, T: Clone>`"));
            }
        }
        Ok(generics)
    }

    fn generic_parameter(&mut self, input: &mut Cursor, generics: &mut Generics) -> Parsed<()> {
        input.open_invisible();
        let kind = if input.eat_word("const") {
            GenericKind::Constant
        } else if input.is_punct(0, '\'') {
            GenericKind::Lifetime
        } else {
            GenericKind::Type
        };
        let start = input.position;
        input.eat_punct('\'');
        let name = self.name(input, "a generic parameter")?;
        let argument = input.stream_since(start);
        let mut bare = argument.clone();
        if input.eat_punct(':') {
            fragment::skip_type(input);
            let bounded = input.stream_since(start);
            match kind {
                GenericKind::Constant => bare = quote!(const #bounded),
                _ => generics.predicates.push(fragment::type_fragment(bounded)?),
            }
        }
        let start = input.position;
        if input.eat_punct('=') && input.eat_group(Delimiter::Brace).is_none() {
            fragment::skip_type(input);
        }
        generics.parameters.push(GenericParameter { name, argument, kind, bare, default: input.stream_since(start) });
        Ok(())
    }
}

fn where_clause(input: &mut Cursor, generics: &mut Generics) -> Parsed<()> {
    while input.peek_group(Delimiter::Brace).is_none() {
        let start = input.position;
        // What is bounded looks like the next option's key, at which a type stops.
        while fragment::ty(input).is_ok() && matches!(input.peek(), Some(TokenTree::Ident(_))) {}
        if input.position == start {
            return Err(input.expected("a bound or `{`", HELP));
        }
        generics.predicates.push(fragment::type_fragment(input.stream_since(start))?);
        input.eat_punct(',');
    }
    Ok(())
}
