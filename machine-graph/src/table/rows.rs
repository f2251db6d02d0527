//! `ATTRS FROM [+ TRIGGER] => TO [{ OPTIONS }]`

use std::collections::HashSet;
use std::rc::Rc;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::cursor::{Cursor, Parsed};
use super::parser::{Key, Parser, split_doc};
use super::{Binding, Call, Fragment, Guard, History, Name, Row, Setting, Source, Table, Trigger, values};
use crate::{Error, Tag};

const HELP: &str = "a row reads `From + Event => To { guard: .., action: .. }`";
const KEYS: [&str; 12] = [
    "guard",
    "priority",
    "action",
    "fail_state",
    "error_state",
    "timeout_state",
    "auto_event",
    "fail_auto_event",
    "reenter",
    "interrupts",
    "id",
    "versions",
];
const PASS_KEYS: [&str; 2] = ["guard", "versions"];

impl Parser<'_> {
    pub(super) fn rows(&mut self, section: &Group, table: &mut Table) {
        self.items(section, skip_row, |parser, input| parser.row(input, table));
    }

    fn row(&mut self, input: &mut Cursor, table: &mut Table) -> Parsed<()> {
        let (doc, attributes) = if input.is_punct(0, '#') {
            split_doc(self.attributes(input))
        } else {
            (String::new(), TokenStream::new())
        };
        let first = input.span();
        let source = self.source(input)?;
        let mut triggers = self.triggers(input)?;
        self.arrow(input)?;
        let is_pass = input.eat_word("super");
        let target = if is_pass || input.eat_word("_") { None } else { Some(self.name(input, "a state or `_`")?) };
        let history = if target.is_some() { self.history(input)? } else { None };
        let values = if target.is_some() { self.data_values(input) } else { Vec::new() };
        let rows = if is_pass { &mut table.passes } else { &mut table.rows };
        let mut row = Row {
            index: rows.len(),
            first_alternative: rows.len(),
            doc,
            attributes,
            location: input.location_from(first),
            source,
            trigger: Trigger::Arrival,
            target,
            history,
            values,
            scope: Vec::new(),
            reenter: None,
            interrupts: None,
            guard: None,
            in_test: None,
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
            let (what, keys) = if is_pass { ("option of `super`", &PASS_KEYS[..]) } else { ("row option", &KEYS[..]) };
            self.options(&block, what, keys, |parser, key, input| parser.row_option(key, input, &mut row));
        }
        let last = triggers.pop();
        let mut alternatives: Vec<_> = triggers.into_iter().map(|trigger| (row.clone(), trigger)).collect();
        alternatives.extend(last.map(|trigger| (row, trigger)));
        for (row, trigger) in alternatives {
            let row = with_pattern(Row { index: rows.len(), trigger, ..row })?;
            if is_pass {
                check_pass(&row)?;
            }
            check_interrupt(&row)?;
            rows.push(Rc::new(row));
        }
        Ok(())
    }

    fn history(&mut self, input: &mut Cursor) -> Parsed<Option<Setting<History>>> {
        if !input.eat_punct('.') {
            return Ok(None);
        }
        let key = self.key(input, "kind of history", &["history", "deep_history"])?;
        Ok(key.set(if key.word == "history" { History::Shallow } else { History::Deep }, input))
    }

    /// Reads the failure state of a row.
    fn failure_state(&mut self, key: Key, input: &mut Cursor) -> Parsed<Option<Setting<Name>>> {
        let state = self.name(input, "a state")?;
        if input.is_punct(0, '.') {
            return Err(input.expected("`,`", "a failure cannot enter a history: lead to a state whose own row does"));
        }
        Ok(key.set(state, input))
    }

    /// Reads the `(a, b)` that may follow a state which is entered.
    pub(super) fn data_values(&mut self, input: &mut Cursor) -> Vec<Fragment> {
        let values = self.expressions(input);
        for value in values.iter().filter(|value| reads_ctx(value.tokens.clone())) {
            let error = Error::new(Tag::Misuse, value.location, "a state's data cannot be built from `ctx`");
            self.errors.push(error.help("the state's guards and actions have the context already: read it there"));
        }
        values
    }

    fn expressions(&mut self, input: &mut Cursor) -> Vec<Fragment> {
        match input.eat_group(Delimiter::Parenthesis) {
            Some(group) => self.separated(&group, |parser, input| parser.expression(input, "remove the extra comma")),
            None => Vec::new(),
        }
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
            "`_` stands alone: write another row for the events that you name"
        } else if input.is_punct(0, ',') {
            "join several states with `|`, and events too, as in `A | B + Stop | Abort => To`"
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

    fn row_option(&mut self, key: Key, input: &mut Cursor, row: &mut Row) -> Parsed<()> {
        if matches!(key.word, "timeout_state" | "interrupts") {
            self.needs_durable(key.word, key.span);
        }
        match key.word {
            "guard" => {
                let mut guard = self.guard(input)?;
                if let Guard::All(conditions) = &mut guard {
                    row.in_test = self.gather_in_tests(conditions)?;
                }
                row.guard = key.set(guard, input);
            }
            "interrupts" => row.interrupts = values::boolean(input)?.then(|| input.location_from(key.span)),
            "priority" => row.priority = key.set(values::number(input)?, input),
            "action" => row.actions = self.list(input, Self::call)?,
            "fail_state" => row.fail_state = self.failure_state(key, input)?,
            "error_state" => row.error_state = self.failure_state(key, input)?,
            "timeout_state" => row.timeout_state = self.failure_state(key, input)?,
            "auto_event" => row.auto_event = key.set(self.name(input, "an event")?, input),
            "fail_auto_event" => row.fail_auto_event = key.set(self.name(input, "an event")?, input),
            "reenter" => row.reenter = values::boolean(input)?.then(|| input.location_from(key.span)),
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
        let child = if &*name.text == "cancel" { self.cancelled_child(input) } else { None };
        let arguments = if child.is_some() { Vec::new() } else { self.expressions(input) };
        for argument in arguments.iter().filter(|argument| reads_ctx(argument.tokens.clone())) {
            let error = Error::new(Tag::Misuse, argument.location, "an argument cannot read `ctx`");
            self.errors.push(error.help(format!("`{name}` is given the context: read it there")));
        }
        self.calls += 1;
        Ok(Rc::new(Call { index: self.calls - 1, name, arguments, child }))
    }

    /// Reads the `(Parcel)` of `cancel(Parcel)`, if that is a child.
    fn cancelled_child(&mut self, input: &mut Cursor) -> Option<Name> {
        let inner = &mut Cursor::inside(input.peek_group(Delimiter::Parenthesis)?);
        let (child, name) = self.child_name(inner).filter(|_| inner.is_empty())?;
        input.position += 1;
        if self.children[child].cancel.is_none() {
            let error = Error::new(Tag::Misuse, &name, format!("`{name}` has no `cancel` event"));
            self.errors.push(error.help(format!("name one of its events: `children {{ {name} {{ cancel: Stop }} }}`")));
        }
        Some(name)
    }
}

/// Gives `row` the names of its trigger's pattern, and puts the pattern's test first in its guard.
fn with_pattern(mut row: Row) -> Parsed<Row> {
    row.scope = Vec::from_iter(row.notice().map(|(_, name)| Binding { name: name.clone(), field: "0".into() }));
    let Trigger::Event { pattern: Some(pattern), .. } = &row.trigger else { return Ok(row) };
    row.scope = pattern.bindings.iter().chain(&pattern.subjects).cloned().collect();
    let Some(test) = pattern.test.clone() else { return Ok(row) };
    let guard = row.guard.get_or_insert(Setting { location: test.location, value: Guard::All(Vec::new()) });
    let Guard::All(conditions) = &mut guard.value else {
        let error = Error::new(Tag::Misuse, guard.location, "a row with a pattern that can fail cannot be `else`");
        return Err(error.help("the pattern is its guard: remove `else`, or match every payload").into());
    };
    conditions.insert(0, test);
    Ok(row)
}

fn check_pass(row: &Row) -> Parsed<()> {
    let (location, message, help) = match (&row.source, &row.trigger, row.conditions()) {
        (Source::Wildcard { span, .. }, ..) => {
            ((*span).into(), "a wildcard has nothing to pass an event on to", "name the states that pass it on")
        }
        (_, Trigger::Timer(timer), _) => {
            (timer.location, "a timer cannot be passed on", "write the timer's row for the parent")
        }
        (_, Trigger::Child(_), _) => {
            (row.location, "news of children cannot be passed on", "write a row with `guard: else` for this state")
        }
        (.., [condition, ..]) => (
            condition.location,
            "`super` takes no pattern, and no guard but `else`",
            "guard the rows that keep the event, and write `guard: else` here",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(Tag::Misuse, location, message).help(help).into())
}

fn check_interrupt(row: &Row) -> Parsed<()> {
    let is_from_outside = match &row.trigger {
        Trigger::Event { .. } | Trigger::AnyEvent | Trigger::Timer(_) => true,
        Trigger::Arrival | Trigger::Done | Trigger::Child(_) => false,
    };
    row.interrupts.filter(|_| !is_from_outside).map_or(Ok(()), |location| Err(cannot_interrupt(location).into()))
}

pub(super) fn cannot_interrupt(location: crate::Location) -> Error {
    Error::new(Tag::Misuse, location, "only an event or a timer can interrupt")
        .help("remove this: the row's turn comes when the work before it has ended")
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
