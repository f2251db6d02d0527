//! The literal values of options: numbers, strings, durations and ranges.

use std::ops::RangeInclusive;
use std::time::Duration;

use proc_macro2::{Delimiter, TokenTree};
use syn::Lit;

use super::Backoff;
use super::cursor::{Cursor, Parsed};
use crate::print::UNITS;
use crate::{Error, Tag};

const DURATION_HELP: &str = "a duration is one integer and one unit: `200ms`, `5s`, `15min`, `2h` or `14d`";
/// Far beyond any use, and well within what every store's clock can add.
const LONGEST_DAYS: u64 = 36_500;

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

pub(super) fn timeout(input: &mut Cursor) -> Parsed<Duration> {
    let duration = duration(input)?;
    if duration.is_zero() {
        let error = Error::new(Tag::Misuse, input.previous_span(), "a timeout of zero would expire at once");
        return Err(error.help("for no timeout, leave `timeout` out").into());
    }
    Ok(duration)
}

pub(super) fn backoff(input: &mut Cursor) -> Parsed<Backoff> {
    const HELP: &str = "write `exponential(100ms)` or `fixed(1s)`";
    let policy = if input.eat_word("fixed") {
        Backoff::Fixed
    } else if input.eat_word("exponential") {
        Backoff::Exponential
    } else {
        return Err(input.expected("`exponential` or `fixed`", HELP));
    };
    let mut inner =
        Cursor::inside(&input.eat_group(Delimiter::Parenthesis).ok_or_else(|| input.expected("`(`", HELP))?);
    let pause = duration(&mut inner)?;
    if inner.is_empty() { Ok(policy(pause)) } else { Err(inner.expected("`)`", HELP)) }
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
