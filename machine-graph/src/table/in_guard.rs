//! The `in(State)` of a guard. It is no Rust: the stepper reads it, and the proofs follow it exactly.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;

use super::cursor::{Cursor, Parsed};
use super::parser::Parser;
use super::{Fragment, Name};
use crate::{Error, Location, Tag, print};

/// A condition on the active states.
#[derive(Clone, Debug)]
pub enum InTest {
    /// `in(State)`
    In(Name),
    /// `!`
    Not(Box<InTest>),
    /// `&&`
    All(Vec<InTest>),
    /// `||`
    Any(Vec<InTest>),
}

impl InTest {
    /// The states that it names.
    #[must_use]
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::In(name) => vec![name],
            Self::Not(test) => test.names(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::names).collect(),
        }
    }
}

impl Parser<'_> {
    /// Gathers what `conditions` ask of states into one, which it puts last.
    pub(super) fn gather_in_tests(&mut self, conditions: &mut Vec<Fragment>) -> Parsed<Option<InTest>> {
        if !conditions.iter().any(|condition| condition.mentions("in") && find_in(&condition.tokens).is_some()) {
            return Ok(None);
        }
        let (mut tests, mut written) = (Vec::new(), Vec::new());
        for condition in std::mem::take(conditions) {
            let whole = condition.tokens.clone();
            let parts = if split(&whole, '|').len() == 1 { split(&whole, '&') } else { vec![whole] };
            let (about_states, others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| find_in(part).is_some());
            if about_states.is_empty() {
                conditions.push(condition);
                continue;
            }
            conditions.extend((!others.is_empty()).then(|| conjunction(&others)));
            for part in about_states {
                tests.push(self.in_test(&part, &part)?);
                written.push(part);
            }
        }
        if written.len() > 1 {
            written.iter_mut().filter(|part| split(part, '|').len() > 1).for_each(|part| *part = quote!((#part)));
        }
        conditions.push(conjunction(&written));
        Ok(if tests.len() == 1 { tests.pop() } else { Some(InTest::All(tests)) })
    }

    /// Reads `tokens`, which are a part of `whole`.
    fn in_test(&mut self, tokens: &TokenStream, whole: &TokenStream) -> Parsed<InTest> {
        for (symbol, join) in [('|', InTest::Any as fn(_) -> _), ('&', InTest::All)] {
            if let parts @ [_, _, ..] = &split(tokens, symbol)[..] {
                return parts.iter().map(|part| self.in_test(part, whole)).collect::<Parsed<_>>().map(join);
            }
        }
        let (input, mut is_negated) = (&mut Cursor::new(tokens.clone(), Span::call_site()), false);
        while input.eat_punct('!') {
            is_negated = !is_negated;
        }
        let is_state = input.eat_word("in");
        let Some(group) = input.eat_group(Delimiter::Parenthesis).filter(|_| input.is_empty()) else {
            let at = find_in(whole).unwrap_or_else(Span::call_site);
            return Err(Error::new(Tag::Misuse, at, "`in(..)` can be joined to other conditions only with `&&`")
                .note("the proofs follow it exactly, which they cannot do with the rest")
                .help("write a row for each case, or combine it with `!` and `||` among other `in(..)` alone")
                .into());
        };
        let test = if is_state {
            let inner = &mut Cursor::inside(&group);
            let name = self.name(inner, "a state")?;
            if !inner.is_empty() {
                return Err(inner.expected("`)`", "name one state in each: `in(A) || in(B)`"));
            }
            InTest::In(name)
        } else {
            self.in_test(&group.stream(), whole)?
        };
        Ok(if is_negated { InTest::Not(Box::new(test)) } else { test })
    }
}

fn conjunction(parts: &[TokenStream]) -> Fragment {
    let tokens = quote!(#(#parts)&&*);
    Fragment { text: print::expression(&tokens), location: Location::of(&tokens), tokens }
}

/// The parts between each `&&`, or each `||`.
fn split(tokens: &TokenStream, symbol: char) -> Vec<TokenStream> {
    let (input, mut parts, mut start) = (&mut Cursor::new(tokens.clone(), Span::call_site()), Vec::new(), 0);
    while !input.is_empty() {
        if input.position > start && input.is_pair(0, symbol, symbol) {
            parts.push(input.stream_since(start));
            input.position += 2;
            start = input.position;
        } else {
            input.position += 1;
        }
    }
    parts.push(input.stream_since(start));
    parts
}

/// The first `in` that stands where an operand would. That of a `for` loop follows its pattern.
fn find_in(tokens: &TokenStream) -> Option<Span> {
    let mut starts_operand = true;
    tokens.clone().into_iter().find_map(|token| {
        let is_operator = matches!(&token, TokenTree::Punct(punct) if "!&|=".contains(punct.as_char()));
        match (std::mem::replace(&mut starts_operand, is_operator), token) {
            (true, TokenTree::Ident(word)) if word == "in" => Some(word.span()),
            (true, TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => find_in(&group.stream()),
            _ => None,
        }
    })
}
