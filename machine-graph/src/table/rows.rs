//! `ATTRS FROM [+ TRIGGER] => TO [{ OPTIONS }]`

use std::collections::HashSet;
use std::rc::Rc;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::cursor::{Cursor, Parsed};
use super::parser::{Key, Parser, split_doc};
use super::{Binding, Call, Deadline, Fragment, Guard, Name, Pattern, Row, Source, Timer, Trigger, fragment, values};
use crate::{Error, Tag, print};

const HELP: &str = "a row reads `From + Event => To { guard: .., action: .. }`";
const PATTERN_HELP: &str =
    "bind fields by name, as in `Pay(amount, _)` or `Pay { amount, .. }`, and test them in a `guard`";
const KEYS: [&str; 10] = [
    "guard",
    "priority",
    "action",
    "fail_state",
    "error_state",
    "timeout_state",
    "auto_event",
    "fail_auto_event",
    "id",
    "versions",
];

impl Parser<'_> {
    pub(super) fn rows(&mut self, section: &Group, rows: &mut Vec<Rc<Row>>) {
        self.items(section, skip_row, |parser, input| parser.row(input, rows.len()).map(|row| rows.push(Rc::new(row))));
    }

    fn row(&mut self, input: &mut Cursor, index: usize) -> Parsed<Row> {
        let (doc, attributes) = if input.is_punct(0, '#') {
            split_doc(self.attributes(input))
        } else {
            (String::new(), TokenStream::new())
        };
        let first = input.span();
        let source = self.source(input)?;
        let trigger = if input.eat_punct('+') { self.trigger(input)? } else { Trigger::Arrival };
        self.arrow(input)?;
        let target = if input.eat_word("_") { None } else { Some(self.name(input, "a state or `_`")?) };
        let mut row = Row {
            index,
            doc,
            attributes,
            location: input.location_from(first),
            source,
            trigger,
            target,
            guard: None,
            priority: None,
            actions: Vec::new(),
            fail_state: None,
            error_state: None,
            timeout_state: None,
            auto_event: None,
            fail_auto_event: None,
            id: None,
            versions: None,
        };
        if let Some(block) = input.eat_group(Delimiter::Brace) {
            self.options(&block, "row option", &KEYS, |parser, key, input| parser.row_option(key, input, &mut row));
        }
        Ok(row)
    }

    fn arrow(&mut self, input: &mut Cursor) -> Parsed<()> {
        if input.eat_pair('=', '>') {
            return Ok(());
        }
        let first = input.span();
        if input.eat_pair('-', '>') || input.eat_punct('=') {
            self.errors.push(Error::new(Tag::Syntax, input.location_from(first), "a row's arrow is `=>`").help(HELP));
            return Ok(());
        }
        let help = if input.is_punct(0, '|') {
            "write a row for each event"
        } else if input.is_punct(0, ',') {
            "join several states with `|`, as in `A | B + Event => To`, and write a row for each event"
        } else if input.is_word("if") || input.peek_group(Delimiter::Bracket).is_some() {
            "put the condition after the target, as in `=> To { guard: ctx.ready }`"
        } else {
            HELP
        };
        Err(input.expected("`=>`", help))
    }

    fn source(&mut self, input: &mut Cursor) -> Parsed<Source> {
        let span = input.span();
        if input.is_punct(0, '*') {
            return Err(
                input.expected("a state", "write `_` for every state; the first state is the header's `initial`")
            );
        }
        if !input.eat_word("_") {
            return Ok(Source::States(self.alternatives(input)?));
        }
        let except = if input.eat_word("except") { self.alternatives(input)? } else { Vec::new() };
        Ok(Source::Wildcard { span, except })
    }

    fn alternatives(&mut self, input: &mut Cursor) -> Parsed<Vec<Name>> {
        let mut names = vec![self.name(input, "a state")?];
        while input.eat_punct('|') {
            names.push(self.name(input, "a state")?);
        }
        Ok(self.without_repeats(names, |name| Some(name)))
    }

    /// Reports and drops the items whose name an earlier one has.
    pub(super) fn without_repeats<T>(&mut self, mut items: Vec<T>, name: fn(&T) -> Option<&Name>) -> Vec<T> {
        if items.len() > 1 {
            let mut seen = HashSet::new();
            items.retain(|item| {
                let Some(repeat) = name(item).filter(|name| !seen.insert(name.symbol)) else { return true };
                self.errors.push(
                    Error::new(Tag::Misuse, repeat, format!("`{repeat}` is listed twice")).help("remove or rename one"),
                );
                false
            });
        }
        items
    }

    fn trigger(&mut self, input: &mut Cursor) -> Parsed<Trigger> {
        let name = self.name(input, "an event")?;
        let Some(group) = input.eat_group(Delimiter::Parenthesis).or_else(|| input.eat_group(Delimiter::Brace)) else {
            return Ok(Trigger::Event { name, pattern: None });
        };
        if group.delimiter() == Delimiter::Parenthesis && matches!(&*name.text, "after" | "at") {
            return Ok(Trigger::Timer(Rc::new(self.timer(&name, &group)?)));
        }
        Ok(Trigger::Event { name, pattern: Some(self.pattern(&group)?) })
    }

    fn timer(&mut self, keyword: &Name, group: &Group) -> Parsed<Timer> {
        const HELP: &str = "write `after(15min)`, `after(ctx.window)` or `at(ctx.renews_at)`";
        let location = crate::Location::from(keyword).to(group.span());
        self.needs_durable(&format!("{keyword}(..)"), location);
        let input = &mut Cursor::inside(group);
        // A number starts an expression only if an operator follows, as in `2 * ctx.window`.
        let is_literal = matches!(
            (input.peek(), input.peek_at(1)),
            (Some(TokenTree::Literal(_)), None | Some(TokenTree::Ident(_) | TokenTree::Literal(_)))
        );
        let (inner, deadline) = match (&*keyword.text, is_literal) {
            ("after", true) => {
                let duration = values::duration(input)?;
                (print::expression(&input.stream_since(0)), Deadline::Fixed(duration))
            }
            ("after", false) => self.expression(input, HELP).map(|wait| (wait.text.clone(), Deadline::After(wait)))?,
            (_, true) => return Err(input.expected("a time", HELP)),
            (_, false) => self.expression(input, HELP).map(|time| (time.text.clone(), Deadline::At(time)))?,
        };
        if !input.is_empty() {
            return Err(input.expected("`)`", HELP));
        }
        Ok(Timer { text: format!("{keyword}({inner})"), location, deadline })
    }

    fn pattern(&mut self, group: &Group) -> Parsed<Pattern> {
        let input = &mut Cursor::inside(group);
        let (mut bindings, mut listed, mut open) = (Vec::new(), 0, false);
        while !input.is_empty() && !open {
            open = input.eat_pair('.', '.');
            if !open {
                let named = group.delimiter() == Delimiter::Brace;
                let field = if named && input.is_key() { Some(self.name(input, "a field")?) } else { None };
                input.position += usize::from(field.is_some());
                if !input.eat_word("_") {
                    let name = self.binding(input)?;
                    let field =
                        if named { field.as_ref().unwrap_or(&name).text.clone() } else { listed.to_string().into() };
                    bindings.push(Binding { name, field });
                }
                listed += 1;
            }
            if !input.eat_punct(',') {
                break;
            }
        }
        if !input.is_empty() {
            return Err(input.expected("the end of the pattern", PATTERN_HELP));
        }
        let tokens = TokenTree::from(group.clone()).into();
        fragment::check_depth(group.stream(), 0)?;
        let written = Fragment { text: print::expression(&tokens), tokens, location: group.span().into() };
        let count = bindings.len();
        let bindings = self.without_repeats(bindings, |binding| Some(&binding.name));
        Ok(Pattern { written, fits: bindings.len() == count, bindings, listed, open })
    }

    fn binding(&mut self, input: &mut Cursor) -> Parsed<Name> {
        let name = self.name(input, "a name").ok().ok_or_else(|| input.expected("a name or `_`", PATTERN_HELP))?;
        // rustc would read such a name as a constant or variant to match, which the proofs cannot see.
        if name.text.starts_with(char::is_uppercase) {
            let error = Error::new(Tag::Syntax, &name, format!("a trigger cannot match on `{name}`"));
            return Err(error.help(PATTERN_HELP).into());
        }
        if &*name.text == "ctx" {
            return Err(Error::new(Tag::Misuse, &name, "`ctx` names the context")
                .help("give the binding another name")
                .into());
        }
        Ok(name)
    }

    fn row_option(&mut self, key: Key, input: &mut Cursor, row: &mut Row) -> Parsed<()> {
        if key.word == "timeout_state" {
            self.needs_durable(key.word, key.span);
        }
        match key.word {
            "guard" => row.guard = key.set(self.guard(input)?, input),
            "priority" => row.priority = key.set(values::number(input)?, input),
            "action" => row.actions = self.list(input, Self::call)?,
            "fail_state" => row.fail_state = key.set(self.name(input, "a state")?, input),
            "error_state" => row.error_state = key.set(self.name(input, "a state")?, input),
            "timeout_state" => row.timeout_state = key.set(self.name(input, "a state")?, input),
            "auto_event" => row.auto_event = key.set(self.name(input, "an event")?, input),
            "fail_auto_event" => row.fail_auto_event = key.set(self.name(input, "an event")?, input),
            "id" => row.id = key.set(values::key(input)?, input),
            _ => row.versions = self.item_versions(key, input)?,
        }
        Ok(())
    }

    fn guard(&mut self, input: &mut Cursor) -> Parsed<Guard> {
        const HELP: &str = "write a condition such as `ctx.balance >= *amount`, a list of them, or `else` alone";
        if input.eat_word("else") {
            return Ok(Guard::Else);
        }
        let empty = input.peek_group(Delimiter::Bracket).is_some_and(|list| list.stream().is_empty());
        if empty {
            return Err(Error::new(Tag::Syntax, input.span(), "this guard has no condition").help(HELP).into());
        }
        let conditions = self.list(input, |parser, input| {
            if input.is_word("else") {
                Err(input.expected("a condition", HELP))
            } else if input.is_punct(0, '|') {
                Err(input.expected("a condition", "leave out the closure: `ctx` and the bindings are in scope"))
            } else {
                parser.expression(input, HELP)
            }
        })?;
        Ok(Guard::All(conditions))
    }

    pub(super) fn call(&mut self, input: &mut Cursor) -> Parsed<Rc<Call>> {
        input.open_invisible();
        let name = self.name(input, "an action")?;
        if matches!(&*name.text, "rollback" | "settle") {
            self.needs_durable(&name.text, &name);
        }
        let arguments = match input.eat_group(Delimiter::Parenthesis) {
            Some(group) => self.separated(&group, |parser, input| parser.expression(input, "remove the extra comma")),
            None => Vec::new(),
        };
        for argument in arguments.iter().filter(|argument| reads_ctx(argument.tokens.clone())) {
            let error = Error::new(Tag::Misuse, argument.location, "an argument cannot read `ctx`");
            self.errors.push(error.help(format!("`{name}` is given the context: read it there")));
        }
        self.calls += 1;
        Ok(Rc::new(Call { index: self.calls - 1, name, arguments }))
    }
}

fn reads_ctx(tokens: TokenStream) -> bool {
    let mut after_dot = false;
    tokens.into_iter().any(|token| {
        let is_member =
            std::mem::replace(&mut after_dot, matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.'));
        match token {
            TokenTree::Ident(ident) => !is_member && ident == "ctx",
            TokenTree::Group(group) => reads_ctx(group.stream()),
            _ => false,
        }
    })
}

/// Moves to the next comma, or past the braces that follow an arrow.
fn skip_row(input: &mut Cursor) {
    // Braces before the arrow are a payload's, and do not end the row.
    let mut is_past_arrow = false;
    while !input.is_empty() && !input.is_punct(0, ',') {
        is_past_arrow |= input.is_pair(0, '=', '>') || input.is_pair(0, '-', '>');
        if input.eat_group(Delimiter::Brace).is_none() {
            input.position += 1;
        } else if is_past_arrow {
            return;
        }
    }
}
