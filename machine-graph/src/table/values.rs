//! The values of options: numbers, strings, durations, ranges and constants.

use std::ops::RangeInclusive;
use std::time::Duration;

use proc_macro2::TokenTree;
use syn::Lit;

use super::Fragment;
use super::cursor::{Cursor, Parsed};
use super::parser::Parser;
use crate::limits::LONGEST_DAYS;
use crate::print::UNITS;
use crate::{Error, Tag};

const DURATION_HELP: &str = "a duration is one integer and one unit: `200ms`, `5s`, `15min`, `2h` or `14d`";

/// A number or a duration, which a constant may give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<T> {
    /// As written.
    Literal(T),
    /// An index of [`Table::constants`](super::Table::constants).
    Constant(usize),
}

impl Value<u32> {
    /// The number. Only rustc knows a constant's, so 1 stands in for it: one retry can do all that more can.
    #[must_use]
    pub fn or_stand_in(self) -> u32 {
        if let Self::Literal(number) = self { number } else { 1 }
    }
}

impl Value<Duration> {
    /// The duration. Zero, which no timeout is, stands in for a constant's.
    #[must_use]
    pub fn or_stand_in(self) -> Duration {
        if let Self::Literal(duration) = self { duration } else { Duration::ZERO }
    }
}

/// A constant expression in an option.
#[derive(Clone, Debug)]
pub struct Constant {
    /// The expression.
    pub expression: Fragment,
    /// What its value must be.
    pub quantity: Quantity,
}

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// A whole number.
    Count,
    /// A whole number other than zero.
    PositiveCount,
    /// A duration.
    Duration,
    /// A duration other than zero.
    PositiveDuration,
}

impl Parser<'_> {
    /// Reads a constant, or else what `literal` takes.
    pub(super) fn value<T>(
        &mut self,
        input: &mut Cursor,
        quantity: Quantity,
        literal: fn(&mut Cursor) -> Parsed<T>,
    ) -> Parsed<Value<T>> {
        let is_constant = match input.peek() {
            Some(TokenTree::Ident(word)) => {
                !UNITS.iter().any(|(unit, _)| word == unit) && word != "true" && word != "false"
            }
            Some(TokenTree::Group(_)) => true,
            _ => input.is_pair(0, ':', ':') || input.is_punct(0, '<'),
        };
        if !is_constant {
            return literal(input).map(Value::Literal);
        }
        let expression = self.expression(input, "write a literal or a constant")?;
        if let Some(ctx) = expression.variable("ctx") {
            let error = Error::new(Tag::Misuse, ctx.span(), "this option is the same for every instance");
            return Err(error.help("write a literal or a constant: it cannot read `ctx`").into());
        }
        self.constants.push(Constant { expression, quantity });
        Ok(Value::Constant(self.constants.len() - 1))
    }

    pub(super) fn timeout(&mut self, input: &mut Cursor) -> Parsed<Value<Duration>> {
        let timeout = self.value(input, Quantity::PositiveDuration, duration)?;
        if timeout == Value::Literal(Duration::ZERO) {
            let error = Error::new(Tag::Misuse, input.previous_span(), "a timeout of zero would expire at once");
            return Err(error.help("for no timeout, leave `timeout` out").into());
        }
        Ok(timeout)
    }
}

/// Reads a literal that `accept` takes.
fn literal<T>(input: &mut Cursor, accept: impl FnOnce(Lit) -> Option<T>) -> Option<T> {
    let Some(TokenTree::Literal(token)) = input.peek() else { return None };
    let value = accept(Lit::new(token.clone()))?;
    input.position += 1;
    Some(value)
}

pub(super) fn number(input: &mut Cursor) -> Parsed<u32> {
    let value = literal(input, |lit| match lit {
        Lit::Int(int) if int.suffix().is_empty() => int.base10_parse().ok(),
        _ => None,
    });
    value.ok_or_else(|| input.expected("a whole number", format!("write a number from 0 to {}", u32::MAX)))
}

pub(super) fn string(input: &mut Cursor) -> Parsed<String> {
    let value = literal(input, |lit| if let Lit::Str(text) = lit { Some(text.value()) } else { None });
    value.ok_or_else(|| input.expected("a string", "put the text in double quotes"))
}

/// A string that a store keeps as a key.
pub(super) fn key(input: &mut Cursor) -> Parsed<String> {
    let text = string(input)?;
    if text.is_empty() || text.len() > 255 || text.contains(char::is_control) {
        let error = Error::new(Tag::Misuse, input.previous_span(), "this text cannot serve as a name");
        return Err(error.help("use 1 to 255 bytes, with no control characters").into());
    }
    Ok(text)
}

pub(super) fn boolean(input: &mut Cursor) -> Parsed<bool> {
    let value = input.eat_word("true");
    if value || input.eat_word("false") {
        Ok(value)
    } else {
        Err(input.expected("a boolean", "write `true` or `false`"))
    }
}

pub(super) fn duration(input: &mut Cursor) -> Parsed<Duration> {
    let millis = literal(input, |lit| {
        let Lit::Int(int) = lit else { return None };
        let (_, size) = UNITS.into_iter().find(|(unit, _)| *unit == int.suffix())?;
        Some(int.base10_parse().unwrap_or(u64::MAX).saturating_mul(size))
    });
    let duration = Duration::from_millis(millis.ok_or_else(|| input.expected("a duration", DURATION_HELP))?);
    if duration > Duration::from_hours(LONGEST_DAYS * 24) {
        let error = Error::new(Tag::Limit, input.previous_span(), "this duration is over a hundred years");
        return Err(error.help(format!("the longest is `{LONGEST_DAYS}d`")).into());
    }
    Ok(duration)
}

/// `2`, `2..`, `..=3`, `1..3` or `1..=2`. An open end is that of `all`.
pub(super) fn versions(input: &mut Cursor, all: &RangeInclusive<u32>) -> Parsed<RangeInclusive<u32>> {
    let first = input.span();
    let low = if input.is_pair(0, '.', '.') { *all.start() } else { number(input)? };
    let high = if !input.eat_pair('.', '.') {
        low
    } else if input.eat_punct('=') {
        number(input)?
    } else if matches!(input.peek(), Some(TokenTree::Literal(_))) {
        number(input)?.saturating_sub(1)
    } else {
        low.max(*all.end())
    };
    if low == 0 || low > high {
        let message = if low == 0 { "there is no version 0" } else { "this range holds no version" };
        let error = Error::new(Tag::Misuse, input.location_from(first), message);
        return Err(error.help("versions count from 1, as in `1..=2`").into());
    }
    Ok(low..=high)
}
