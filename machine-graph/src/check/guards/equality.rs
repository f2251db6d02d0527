//! `==` beside a tuple, a constructor or a byte string, and the methods of collections, as tests of parts.

use std::rc::Rc;

use super::formula::Formula;
use super::pattern::{Fields, tuple_values};
use super::read::{Condition, Depth, Premise, Reader};
use super::term::{self, Constant, Position, Step, Term};
use super::tokens::{Kind, Token, is_loose, is_tight};

impl<'a> Reader<'a> {
    pub fn equality(&mut self, left: &Term<'a>, right: &Term<'a>) -> Condition {
        let by_parts = self.is_deep().then(|| self.by_parts(left, right).or_else(|| self.by_parts(right, left)));
        by_parts.flatten().unwrap_or_else(|| self.comparison(left, "==", right))
    }

    fn by_parts(&mut self, subject: &Term<'a>, value: &Term<'a>) -> Option<Condition> {
        match value.tokens() {
            [group] if group.is("(") => self.equals_tuple(subject, value),
            [path @ .., group] if (group.is("(") || group.is("{")) && term::is_path(path) => {
                self.equals_constructor(subject, path, value.tokens())
            }
            tokens => match term::literal(tokens) {
                Some(Constant::Text(text)) => {
                    let collection = self.collection(subject)?;
                    let fits = self.has_length(&collection, "==", text.len());
                    Some(if text.is_empty() {
                        fits
                    } else {
                        Formula::all(vec![fits, self.comparison(subject, "==", value)])
                    })
                }
                _ => self.holds_bytes(subject, tokens, "=="),
            },
        }
    }

    fn equals_tuple(&mut self, subject: &Term<'a>, tuple: &Term<'a>) -> Option<Condition> {
        let values = tuple_values(tuple)?;
        let parts: Vec<_> = match tuple_values(subject) {
            Some(parts) => parts.into_iter().map(|part| self.term(part)).collect(),
            None => {
                self.assume(Premise::Tuple(subject.clone()));
                (0..values.len())
                    .map(|index| self.part(subject, Step::Field(None, Position::FromStart(index))))
                    .collect()
            }
        };
        Some(self.all_equal(parts.into_iter().zip(values).collect()))
    }

    /// `value` is `path` and its fields.
    fn equals_constructor(&mut self, subject: &Term<'a>, path: &'a [Token], value: &'a [Token]) -> Option<Condition> {
        let fields = Fields::of(value.last()?)?;
        if fields.rest.is_some() || fields.items.iter().any(|(_, field)| is_loose(field)) {
            return None;
        }
        if is_prelude(path) {
            self.assume(Premise::Optional(subject.clone()));
        } else if is_constant(value) && !self.is_generic(value) {
            self.assume(Premise::Derived { subject: subject.clone(), path, value });
        } else {
            return None;
        }
        let variant = Rc::new(self.path(path));
        let part = |(position, field)| (self.part(subject, Step::Field(Some(Rc::clone(&variant)), position)), field);
        let parts = fields.items.into_iter().map(part).collect();
        Some(Formula::all(vec![self.variant(subject, path, true), self.all_equal(parts)]))
    }

    fn all_equal(&mut self, pairs: Vec<(Term<'a>, &'a [Token])>) -> Condition {
        let equal = |(part, value)| {
            let value = self.term(value);
            self.equality(&part, &value)
        };
        Formula::all(pairs.into_iter().map(equal).collect())
    }

    /// `receiver.name(arguments)`, if collections have such a method.
    pub fn collection_method(
        &mut self,
        receiver: &'a [Token],
        name: &str,
        arguments: &'a [Token],
    ) -> Option<Condition> {
        if !self.is_deep() || !matches!(name, "is_empty" | "starts_with") {
            return None;
        }
        let subject = self.term(receiver);
        if name == "starts_with" {
            return self.holds_bytes(&subject, term::bare(arguments), ">=");
        }
        let collection = self.collection(&subject).filter(|_| arguments.is_empty())?;
        Some(self.has_length(&collection, "==", 0))
    }

    /// Whether `subject` is, or with `>=` starts with, the byte string or array of numbers in `value`.
    fn holds_bytes(&mut self, subject: &Term<'a>, value: &'a [Token], operator: &str) -> Option<Condition> {
        let byte = |(_, item): (Position, &[Token])| match term::literal(item)? {
            Constant::Integer(number) => u8::try_from(number).ok(),
            _ => None,
        };
        let bytes = match value {
            [array] if array.is("[") => Fields::of(array)?.items.into_iter().map(byte).collect(),
            [star, string @ ..] if star.is("*") => term::byte_string(string),
            _ => term::byte_string(value),
        }?;
        let collection = self.collection(subject)?;
        Some(self.has_bytes(&collection, &bytes, operator))
    }

    /// Whether `subject` starts with `bytes`, and its length compares with theirs as `operator` says.
    pub fn has_bytes(&mut self, subject: &Term<'a>, bytes: &[u8], operator: &str) -> Condition {
        let mut tests = vec![self.has_length(subject, operator, bytes.len())];
        for (index, &byte) in bytes.iter().enumerate() {
            let element = self.part(subject, Step::Element(Position::FromStart(index)));
            let byte = self.number(byte.into());
            tests.push(self.comparison(&element, "==", &byte));
        }
        Formula::all(tests)
    }

    /// `operator` is `==` or `>=`. Either is one atom, from which a slice pattern can be made again.
    pub fn has_length(&mut self, subject: &Term<'a>, operator: &str, count: usize) -> Condition {
        let (operator, count) = match (operator, count) {
            (">=", 0) => return Formula::Constant(true),
            (">=", _) => (">", count - 1),
            other => other,
        };
        let (length, count) = (self.part(subject, Step::Length), self.number(count));
        self.comparison(&length, operator, &count)
    }

    /// The collection that `subject` is or shows, if the reading is deep enough to assume one.
    fn collection(&mut self, subject: &Term<'a>) -> Option<Term<'a>> {
        self.could_measure = true;
        if self.depth < Depth::Measured {
            return None;
        }
        let collection = viewed(subject.tokens()).map_or_else(|| subject.clone(), |whole| self.term(whole));
        self.assume(Premise::Collection(collection.clone()));
        Some(collection)
    }

    /// What a slice pattern on `subject` looks at.
    pub fn sliced(&mut self, subject: &Term<'a>) -> Term<'a> {
        viewed(subject.tokens()).and_then(|_| self.collection(subject)).unwrap_or_else(|| subject.clone())
    }
}

/// The `x` of `x[..]` or `x.as_slice()`.
fn viewed(tokens: &[Token]) -> Option<&[Token]> {
    let whole = match tokens {
        [whole @ .., index] if index.is("[") && matches!(&index.inner[..], [dots] if dots.is("..")) => whole,
        [whole @ .., dot, method, _] if dot.is(".") && method.is("as_slice") => whole,
        _ => return None,
    };
    (is_tight(whole) && whole[0].kind != Kind::Prefix).then_some(whole)
}

pub(super) fn is_prelude(path: &[Token]) -> bool {
    matches!(path, [name] if matches!(&*name.text, "Some" | "None" | "Ok" | "Err"))
}

/// Whether it is made of literals, names of constants and constructors alone.
fn is_constant(tokens: &[Token]) -> bool {
    match tokens {
        [path @ .., group] if group.kind == Kind::Group && (path.is_empty() || term::is_path(path)) => {
            Fields::of(group).is_some_and(|fields| fields.items.iter().all(|(_, item)| is_constant(item)))
        }
        _ => term::literal(tokens).is_some() || term::is_named_constant(tokens),
    }
}
