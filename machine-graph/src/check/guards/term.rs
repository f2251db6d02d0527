//! The operands of a guard, and when two of them are the same value.

use std::ops::RangeInclusive;
use std::rc::Rc;

use syn::Lit;

use super::tokens::{Kind, Token, is_tight, split, stream, unwrapped};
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

/// A value that the proofs do not look into.
#[derive(Clone)]
pub(super) struct Term<'a> {
    /// Equal for terms that have the same value.
    pub id: usize,
    pub form: Form<'a>,
}

#[derive(Clone)]
pub(super) enum Form<'a> {
    Written(&'a [Token]),
    /// A length, or a byte of a byte string.
    Number(i128),
    /// A variant of `Option` or `Result` that a method asks for.
    Prelude(&'static str),
    /// What a pattern looks at inside another term.
    Part(Rc<Term<'a>>, Step<'a>),
}

/// The way from a value to a part of it.
#[derive(Clone)]
pub(super) enum Step<'a> {
    /// A field of this variant or struct, or of a tuple.
    Field(Option<Rc<Term<'a>>>, Position<'a>),
    Element(Position<'a>),
    Length,
}

#[derive(Clone, Copy)]
pub(super) enum Position<'a> {
    FromStart(usize),
    FromEnd(usize),
    Named(&'a Token),
}

impl<'a> Term<'a> {
    /// Its tokens. There are none unless it was written.
    pub fn tokens(&self) -> &'a [Token] {
        if let Form::Written(tokens) = self.form { tokens } else { &[] }
    }

    /// The tokens of the written term that it is, or is a part of.
    pub fn root(&self) -> &'a [Token] {
        if let Form::Part(whole, _) = &self.form { whole.root() } else { self.tokens() }
    }

    pub fn text(&self) -> String {
        match &self.form {
            Form::Written(tokens) => print::expression(&stream(tokens)),
            Form::Number(number) => number.to_string(),
            Form::Prelude(name) => (*name).into(),
            Form::Part(whole, step) => {
                let whole = whole.text();
                match step {
                    Step::Length => format!("{whole}.len()"),
                    Step::Field(_, Position::FromStart(index)) => format!("{whole}.{index}"),
                    Step::Element(Position::FromStart(index)) => format!("{whole}[{index}]"),
                    Step::Field(_, position) | Step::Element(position) => match position {
                        Position::FromEnd(index) => format!("{whole}[len - {}]", index + 1),
                        _ => format!("{whole}.{}", position.key()),
                    },
                }
            }
        }
    }
}

impl Position<'_> {
    /// The same place counted from the start, if it is known how many there are.
    pub fn among(self, count: Option<usize>) -> Self {
        match (self, count) {
            (Self::FromEnd(index), Some(count)) if index < count => Self::FromStart(count - 1 - index),
            _ => self,
        }
    }

    pub fn key(self) -> String {
        match self {
            Self::FromStart(index) => index.to_string(),
            Self::FromEnd(index) => format!("-{index}"),
            Self::Named(name) => name.text.clone(),
        }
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
    /// `Type::Name` or `None`.
    Variant,
    /// Any other value that the build knows, and a macro does not.
    Named,
}

pub(super) fn literal(tokens: &[Token]) -> Option<Constant> {
    match tokens {
        [word] if word.is("true") || word.is("false") => Some(Constant::Boolean(word.is("true"))),
        [literal] if literal.kind == Kind::Literal => literal_value(literal),
        [minus, literal] if minus.is("-") && literal.kind == Kind::Literal => match literal_value(literal)? {
            Constant::Integer(value) => Some(Constant::Integer(-value)),
            Constant::Float(value) => Some(Constant::Float(-value)),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn byte_string(tokens: &[Token]) -> Option<Vec<u8>> {
    match tokens {
        [literal] if literal.kind == Kind::Literal && literal.text.starts_with('b') => {
            syn::parse2(stream(tokens)).ok().as_ref().map(syn::LitByteStr::value)
        }
        _ => None,
    }
}

/// The `Type` of `Type::Name`.
pub(super) fn owner(path: &[Token]) -> Option<&[Token]> {
    match path {
        [.., ty, _, _] if is_any_path(path) && is_capitalized(ty) => Some(&path[..path.len() - 2]),
        _ => None,
    }
}

/// Whether it is a constant's name, a `Duration`, or arithmetic on those, in which each literal takes their type.
pub(super) fn is_named_constant(tokens: &[Token]) -> bool {
    let is_argument = |tokens: &&[Token]| literal(tokens).is_some() || is_named_constant(tokens);
    let is_operator = |token: &Token| ["+", "-", "*", "/", "|"].iter().any(|operator| token.is_infix(operator));
    match unwrapped(tokens) {
        tokens if tokens.iter().any(is_operator) => {
            tokens.split(is_operator).any(is_named_constant) && tokens.split(is_operator).all(|part| is_argument(&part))
        }
        [value @ .., cast, ty] if cast.is("as") => !ty.is("_") && is_path(value),
        [path @ .., call] if call.is("(") => {
            owner(path).is_some_and(|ty| ty[ty.len() - 1].is("Duration"))
                && split(&call.inner, ",").iter().all(is_argument)
        }
        tokens => is_path(tokens),
    }
}

/// What a literal is beside `subject`, if that is cast to a type too narrow for it. Only a lint refuses `0xFF_i8`.
pub(super) fn wrapped(literal: i128, subject: &[Token]) -> i128 {
    let [operand @ .., cast, ty] = subject else { return literal };
    let (sign, bits) = ty.text.split_at_checked(1).unwrap_or_default();
    match (sign, bits.parse::<u32>()) {
        _ if !cast.is("as") || !is_tight(operand) => literal,
        ("i", Ok(bits @ 8..=64)) => literal << (128 - bits) >> (128 - bits),
        ("u", Ok(bits @ 8..=64)) => literal.rem_euclid(1 << bits),
        _ => literal,
    }
}

/// The values that `x % 4` or `x & 0x0F` can have, if `x` is a primitive integer.
pub(super) struct Limits<'a> {
    pub operand: &'a [Token],
    pub range: RangeInclusive<i128>,
    /// The bits that may be set.
    pub bits: i128,
}

pub(super) fn limits(tokens: &[Token]) -> Option<Limits<'_>> {
    /// A mask with more bits than this is known only by its range.
    const LISTED_BITS: u32 = 6;
    let [operand @ .., operator, _] = tokens else { return None };
    let Constant::Integer(number @ 1..) = literal(&tokens[tokens.len() - 1..])? else { return None };
    let (range, bits) = match &*operator.text {
        "%" => (1 - number..=number - 1, -1),
        "&" => (0..=number, if number.count_ones() <= LISTED_BITS { number } else { -1 }),
        _ => return None,
    };
    (operator.kind == Kind::Infix && is_tight(operand)).then_some(Limits { operand, range, bits })
}

impl Limits<'_> {
    pub fn admit(&self, value: i128) -> bool {
        self.range.contains(&value) && value & self.bits == value
    }

    /// Numbers between any two neighbours of which either all values are admitted, or none.
    pub fn points(&self) -> Vec<i128> {
        if self.bits < 0 {
            return vec![*self.range.start(), *self.range.end()];
        }
        std::iter::successors(Some(self.bits), |&value| (value > 0).then(|| (value - 1) & self.bits)).collect()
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

/// Whether it is a plain path whose last name is spelt as that of a variant or constant is.
pub(super) fn is_path(tokens: &[Token]) -> bool {
    tokens.last().is_some_and(is_capitalized) && is_any_path(tokens)
}

pub(super) fn is_any_path(tokens: &[Token]) -> bool {
    let alternates =
        |(index, token): (usize, &Token)| if index % 2 == 0 { token.kind == Kind::Word } else { token.is("::") };
    !tokens.is_empty() && tokens.iter().rev().enumerate().all(alternates)
}

/// Whether `name` stands in it, or in a string that a format could capture it from.
pub(super) fn mentions(tokens: &[Token], name: &str) -> bool {
    tokens.iter().enumerate().any(|(index, token)| match token.kind {
        Kind::Word => token.text.trim_start_matches("r#") == name && (index == 0 || !tokens[index - 1].is(".")),
        Kind::Literal => token.text.contains('{') && token.text.contains(name),
        _ => mentions(&token.inner, name),
    })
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
