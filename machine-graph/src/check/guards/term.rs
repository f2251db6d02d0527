//! The operands of a guard, and when two of them are the same value.

use syn::Lit;

use super::tokens::{Kind, Token, is_tight, stream, unwrapped};
use crate::print;
use crate::table::Binding;

/// Calls, modules and orderings that read a clock, a generator or an atomic.
const CHANGING: [&str; 14] = [
    "Acquire",
    "Relaxed",
    "SeqCst",
    "elapsed",
    "fastrand",
    "now",
    "now_local",
    "now_utc",
    "rand",
    "random",
    "rng",
    "thread_rng",
    "today",
    "try_recv",
];

/// An expression that the proofs do not look into.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    /// Equal for terms that have the same value.
    pub id: usize,
    pub tokens: &'a [Token],
}

impl Term<'_> {
    pub fn text(self) -> String {
        print::expression(&stream(self.tokens))
    }
}

/// What is known of a term's value from its tokens alone.
#[derive(Clone, PartialEq, PartialOrd)]
pub(super) enum Constant {
    /// An integer, byte or character.
    Integer(i128),
    Float(f64),
    Text(String),
    Boolean(bool),
    /// `Type::Variant` or `None`.
    Variant,
}

pub(super) fn constant(tokens: &[Token]) -> Option<Constant> {
    match tokens {
        [word] if word.is("true") || word.is("false") => Some(Constant::Boolean(word.is("true"))),
        [word] if word.is("None") => Some(Constant::Variant),
        [literal] if literal.kind == Kind::Literal => literal_value(literal),
        [minus, literal] if minus.is("-") && literal.kind == Kind::Literal => match literal_value(literal)? {
            Constant::Integer(value) => Some(Constant::Integer(-value)),
            Constant::Float(value) => Some(Constant::Float(-value)),
            _ => None,
        },
        [.., ty, _, name] if is_path(tokens) && is_capitalized(ty) && !name.text.contains('_') => {
            Some(Constant::Variant)
        }
        _ => None,
    }
}

fn literal_value(token: &Token) -> Option<Constant> {
    // The ends of `i128` are left out, so that every integer here has a neighbour on each side.
    let integer = |value: i128| (value.unsigned_abs() < i128::MAX.unsigned_abs()).then_some(Constant::Integer(value));
    if let Ok(value) = token.text.parse() {
        return integer(value);
    }
    let float = |digits: &str| digits.parse().ok().filter(|value: &f64| value.is_finite()).map(Constant::Float);
    match syn::parse2(stream(std::slice::from_ref(token))).ok()? {
        Lit::Int(literal) if literal.suffix().starts_with('f') => float(literal.base10_digits()),
        Lit::Int(literal) => integer(literal.base10_parse().ok()?),
        Lit::Float(literal) => float(literal.base10_digits()),
        Lit::Byte(literal) => integer(literal.value().into()),
        Lit::Char(literal) => integer(u32::from(literal.value()).into()),
        Lit::Str(literal) => Some(Constant::Text(literal.value())),
        _ => None,
    }
}

fn is_capitalized(token: &Token) -> bool {
    token.kind == Kind::Word && token.text.starts_with(char::is_uppercase)
}

/// Whether it is a plain path to a variant or constant.
pub(super) fn is_path(tokens: &[Token]) -> bool {
    let alternates =
        |(index, token): (usize, &Token)| if index % 2 == 0 { token.kind == Kind::Word } else { token.is("::") };
    tokens.last().is_some_and(is_capitalized) && tokens.iter().rev().enumerate().all(alternates)
}

/// Whether two evaluations may differ. Guards must be pure, but a proof should not rest on one that plainly is not.
pub(super) fn may_change(tokens: &[Token]) -> bool {
    changes(tokens, false)
}

/// An ordering means an atomic only among a call's arguments: `Mode::Relaxed` alone is some enum's variant.
fn changes(tokens: &[Token], in_brackets: bool) -> bool {
    tokens.iter().enumerate().any(|(index, token)| {
        if token.kind != Kind::Word {
            return changes(&token.inner, true);
        }
        let next = tokens.get(index + 1);
        let is_used = in_brackets && is_capitalized(token) || next.is_some_and(|next| next.is("(") || next.is("::"));
        // A free function with no arguments has nothing to go by but the outside world.
        let is_free = match &tokens[..index] {
            [.., dot] if dot.is(".") => false,
            [.., owner, path] if path.is("::") => owner.kind == Kind::Word && !is_capitalized(owner),
            _ => true,
        };
        is_used && CHANGING.contains(&&*token.text)
            || is_free && next.is_some_and(|next| next.is("(") && next.inner.is_empty())
    })
}

/// Drops what does not change which value is compared: parentheses and a leading `&`.
pub(super) fn bare(tokens: &[Token]) -> &[Token] {
    match unwrapped(tokens) {
        [borrow, rest @ ..] if borrow.is("&") && is_tight(rest) => unwrapped(rest),
        tokens => tokens,
    }
}

/// The tokens as text, with each binding replaced by its field, since rows may name one field differently.
pub(super) fn key(tokens: &[Token], bindings: &[Binding]) -> String {
    let mut key = String::new();
    match tokens {
        [star, name] if star.is("*") && field(name, bindings).is_some() => write_key(&tokens[1..], bindings, &mut key),
        _ => write_key(tokens, bindings, &mut key),
    }
    // In braces or a format string, a name may be a binding although it does not look like one, or the reverse.
    if key.contains('{') {
        bindings.iter().for_each(|binding| key.extend([" ", &binding.name.text, "=", &binding.field]));
    }
    key
}

pub(super) fn field<'a>(token: &Token, bindings: &'a [Binding]) -> Option<&'a str> {
    let name = token.text.strip_prefix("r#").unwrap_or(&token.text);
    bindings.iter().find(|binding| *binding.name.text == *name).map(|binding| &*binding.field)
}

/// Whether `tokens[index]` is the `*` of `total + *amount`, which arithmetic does not need.
fn derefs_operand(tokens: &[Token], index: usize, bindings: &[Binding]) -> bool {
    let is_arithmetic = |token: &Token| ["+", "-", "*", "/", "%"].iter().any(|operator| token.is_infix(operator));
    let (before, after) = (tokens[..index].last(), tokens.get(index + 2));
    tokens[index].kind == Kind::Prefix
        && tokens[index].is("*")
        && tokens.get(index + 1).is_some_and(|name| field(name, bindings).is_some())
        && before.or(after).is_some()
        && before.into_iter().chain(after).all(is_arithmetic)
}

fn write_key(tokens: &[Token], bindings: &[Binding], key: &mut String) {
    for (index, token) in tokens.iter().enumerate() {
        if derefs_operand(tokens, index, bindings) {
            continue;
        }
        let is_member = || index > 0 && matches!(&*tokens[index - 1].text, "." | "::");
        let is_owner = || tokens.get(index + 1).is_some_and(|next| next.is("::") || next.is_infix("!"));
        match field(token, bindings) {
            Some(field) if !is_member() && !is_owner() => key.extend(["\0", field]),
            _ => key.push_str(&token.text),
        }
        if token.kind == Kind::Group {
            write_key(&token.inner, bindings, key);
            key.push(')');
        }
        key.push(' ');
    }
}
