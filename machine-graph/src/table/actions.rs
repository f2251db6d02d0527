//! The `actions` section.

use std::rc::Rc;
use std::time::Duration;

use proc_macro2::{Delimiter, Group, TokenStream};

use super::cursor::{Cursor, Parsed};
use super::parser::{Key, Parser, skip_item};
use super::{Field, Fragment, Name, Quantity, Setting, Value, Versions, values};
use crate::{Error, Location, Tag};

const KEYS: [&str; 9] =
    ["undo", "timeout", "retries", "backoff", "transactional", "concurrency", "rate", "spawns", "versions"];

/// An item of `actions`. An action may have several, for versions that do not overlap.
#[derive(Clone, Debug)]
pub struct Action {
    /// Its attributes and doc comments.
    pub attributes: TokenStream,
    /// Its name.
    pub name: Name,
    /// Its parameters, all named.
    pub parameters: Vec<Field>,
    /// The expression after `=>`, if it is written in the table.
    pub body: Option<Fragment>,
    /// `undo`
    pub undo: Option<Name>,
    /// `timeout`
    pub timeout: Option<Setting<Value<Duration>>>,
    /// `retries`
    pub retries: Option<Setting<Value<u32>>>,
    /// `backoff`
    pub backoff: Option<Setting<Backoff>>,
    /// `transactional`
    pub transactional: Option<Setting<bool>>,
    /// `concurrency`
    pub concurrency: Option<Setting<Value<u32>>>,
    /// `rate`
    pub rate: Option<Setting<Rate>>,
    /// `spawns`
    pub spawns: Vec<Name>,
    /// `versions`
    pub versions: Versions,
}

impl Action {
    /// Whether it says `transactional: true`.
    #[must_use]
    pub fn is_transactional(&self) -> bool {
        self.transactional.as_ref().is_some_and(|setting| setting.value)
    }
}

/// The pause between an action's attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backoff {
    /// `fixed(1s)`
    Fixed(Value<Duration>),
    /// `exponential(100ms)`, or with the longest pause, `exponential(1s, 6h)`
    Exponential(Value<Duration>, Option<Value<Duration>>),
}

impl Backoff {
    /// The longest pause, if one is given.
    #[must_use]
    pub fn cap(self) -> Option<Value<Duration>> {
        if let Self::Exponential(_, cap) = self { cap } else { None }
    }
}

/// `10/1s`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many attempts may start.
    pub count: Value<u32>,
    /// In how long.
    pub per: Value<Duration>,
}

impl Parser<'_> {
    pub(super) fn actions(&mut self, section: &Group, actions: &mut Vec<Rc<Action>>) {
        self.items(section, skip_item, |parser, input| {
            let mut action = Action {
                attributes: parser.attributes(input),
                name: parser.action_name(input)?,
                parameters: Vec::new(),
                body: None,
                undo: None,
                timeout: None,
                retries: None,
                backoff: None,
                transactional: None,
                concurrency: None,
                rate: None,
                spawns: Vec::new(),
                versions: None,
            };
            if let Some(group) = input.eat_group(Delimiter::Parenthesis) {
                action.parameters = parser.fields(&group, true);
            }
            let mut policy = Vec::new();
            if let Some(block) = input.eat_group(Delimiter::Brace) {
                parser.options(&block, "action option", &KEYS, |parser, key, input| {
                    if !matches!(key.word, "undo" | "versions") {
                        parser.needs_durable(key.word, key.span);
                        policy.push(key);
                    }
                    parser.action_option(key, input, &mut action)
                });
            }
            if input.eat_pair('=', '>') {
                action.body = Some(parser.action_body(input)?);
                policy.into_iter().for_each(|key| parser.errors.push(not_for_inline(key, &action.name)));
            }
            actions.push(Rc::new(action));
            Ok(())
        });
    }

    /// As in a `match`, a block ends the body even with no comma after it.
    fn action_body(&mut self, input: &mut Cursor) -> Parsed<Fragment> {
        const HELP: &str = "write the action's body, such as `ctx.count += 1`";
        match input.eat_group(Delimiter::Brace) {
            Some(block) => self.expression(&mut Cursor::new([block.clone().into()], block.span_close()), HELP),
            None => self.expression(input, HELP),
        }
    }

    fn action_name(&mut self, input: &mut Cursor) -> Parsed<Name> {
        let name = self.name(input, "an action")?;
        if matches!(&*name.text, "rollback" | "settle") {
            let error =
                Error::new(Tag::Misuse, &name, format!("`{name}` is built in, so an action cannot have that name"));
            return Err(error.help("give yours another name").into());
        }
        Ok(name)
    }

    fn action_option(&mut self, key: Key, input: &mut Cursor, action: &mut Action) -> Parsed<()> {
        match key.word {
            "undo" => {
                action.undo = Some(self.action_name(input)?);
                if input.peek_group(Delimiter::Parenthesis).is_some() {
                    return Err(input.expected("`,`", "name the undo alone: it has the parameters of its action"));
                }
            }
            "timeout" => action.timeout = key.set(self.timeout(input)?, input),
            "retries" => action.retries = key.set(self.value(input, Quantity::Count, values::number)?, input),
            "backoff" => action.backoff = key.set(self.backoff(input)?, input),
            "transactional" => action.transactional = key.set(values::boolean(input)?, input),
            "concurrency" => action.concurrency = key.set(self.limit(input)?, input),
            "rate" => action.rate = key.set(self.rate(input)?, input),
            "spawns" => {
                let spawns = self.list(input, |parser, input| parser.name(input, "a child machine"))?;
                action.spawns = self.without_repeats(spawns, |name| Some(name));
            }
            _ => action.versions = self.item_versions(key, input)?,
        }
        Ok(())
    }

    fn backoff(&mut self, input: &mut Cursor) -> Parsed<Backoff> {
        const HELP: &str = "write `fixed(1s)`, `exponential(100ms)`, or with the longest pause `exponential(1s, 6h)`";
        let is_fixed = input.eat_word("fixed");
        if !is_fixed && !input.eat_word("exponential") {
            return Err(input.expected("`exponential` or `fixed`", HELP));
        }
        let group = input.eat_group(Delimiter::Parenthesis).ok_or_else(|| input.expected("`(`", HELP))?;
        let inner = &mut Cursor::inside(&group);
        let first = self.value(inner, Quantity::Duration, values::duration)?;
        let has_cap = !is_fixed && inner.eat_punct(',') && !inner.is_empty();
        let cap = has_cap.then(|| self.value(inner, Quantity::Duration, values::duration)).transpose()?;
        if let (Value::Literal(first), Some(Value::Literal(cap))) = (first, cap)
            && cap < first
        {
            let error = Error::new(Tag::Misuse, inner.previous_span(), "the longest pause is shorter than the first");
            return Err(error.help("the first pause comes first, as in `exponential(1s, 6h)`").into());
        }
        if !inner.is_empty() {
            return Err(inner.expected("`)`", HELP));
        }
        Ok(if is_fixed { Backoff::Fixed(first) } else { Backoff::Exponential(first, cap) })
    }

    fn limit(&mut self, input: &mut Cursor) -> Parsed<Value<u32>> {
        let limit = self.value(input, Quantity::PositiveCount, values::number)?;
        if limit == Value::Literal(0) {
            let error = Error::new(Tag::Misuse, input.previous_span(), "with a limit of zero, it would never run");
            return Err(error.help("write 1 or more, or leave the option out for no limit").into());
        }
        Ok(limit)
    }

    fn rate(&mut self, input: &mut Cursor) -> Parsed<Rate> {
        const HELP: &str = "write a number of attempts and a time, as in `10/1s` or `500/1min`";
        let start = input.position;
        while !input.is_empty() && !input.is_punct(0, '/') && !input.is_punct(0, ',') {
            input.position += 1;
        }
        let before = &mut Cursor::new(input.stream_since(start), input.span());
        let count = self.limit(before)?;
        if !before.is_empty() {
            return Err(before.expected("`/`", HELP));
        }
        if !input.eat_punct('/') {
            return Err(Error::new(Tag::Syntax, input.previous_span(), "this rate has no time").help(HELP).into());
        }
        let per = self.value(input, Quantity::PositiveDuration, values::duration)?;
        if per == Value::Literal(Duration::ZERO) {
            return Err(Error::new(Tag::Misuse, input.previous_span(), "a rate's time cannot be zero")
                .help(HELP)
                .into());
        }
        Ok(Rate { count, per })
    }
}

fn not_for_inline(key: Key, action: &Name) -> Error {
    let message = format!("`{}` is not for an action whose body is in the table", key.word);
    Error::new(Tag::Misuse, Location::from(key.span), message)
        .note("such an action only changes the context, cannot fail, and commits with the step around it")
        .help(format!("remove the option, or remove the body and implement `{action}` as a method"))
}
