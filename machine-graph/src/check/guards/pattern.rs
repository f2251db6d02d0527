//! From a pattern to tests of the parts that it looks at.

use std::cmp::Ordering;
use std::rc::Rc;

use super::formula::Formula;
use super::read::{Claim, Condition, Premise, Reader, ends};
use super::term::{self, Form, Position, Step, Term};
use super::tokens::{Kind, Token, is_loose, split};

/// In a slice up to this long, an element that is counted from the end is known to be one counted from the start.
const SHORT_SLICE: usize = 8;

/// The comma-separated items of a pattern or a constructor, each with its place.
pub(super) struct Fields<'a> {
    pub items: Vec<(Position<'a>, &'a [Token])>,
    /// The `..` or `name @ ..` among them.
    pub rest: Option<&'a [Token]>,
}

impl<'a> Fields<'a> {
    /// `None` if generic arguments or attributes might hide where an item ends.
    pub fn of(group: &'a Token) -> Option<Self> {
        if group.inner.iter().any(|token| token.is("<") || token.is("#")) {
            return None;
        }
        let parts: Vec<_> = group.inner.split(|token| token.is(",")).filter(|part| !part.is_empty()).collect();
        let mut fields = Self { items: Vec::new(), rest: None };
        for (index, &part) in parts.iter().enumerate() {
            let item = match part {
                [.., dots] if dots.is("..") && (part.len() == 1 || part[part.len() - 2].is("@")) => {
                    fields.rest = Some(part);
                    continue;
                }
                [name, colon, value @ ..] if group.is("{") && colon.is(":") => (Position::Named(name), value),
                [.., name] if group.is("{") => (Position::Named(name), part),
                _ if fields.rest.is_some() => (Position::FromEnd(parts.len() - 1 - index), part),
                _ => (Position::FromStart(index), part),
            };
            fields.items.push(item);
        }
        Some(fields)
    }

    fn has_suffix(&self) -> bool {
        self.items.iter().any(|(position, _)| matches!(position, Position::FromEnd(_)))
    }
}

impl<'a> Reader<'a> {
    /// A pattern with no `if`. A lone name would be of no use there as a binding, so it is read as a constant.
    pub fn whole_pattern(&mut self, subject: &Term<'a>, pattern: &'a [Token]) -> Condition {
        let read = |alternative: &'a [Token]| match alternative {
            [name] if self.is_deep() && is_binding(name) && !name.text.starts_with('_') => {
                self.variant(subject, alternative, false)
            }
            _ => self.alternative(subject, alternative),
        };
        Formula::any(alternatives(pattern).map(read).collect())
    }

    pub fn pattern(&mut self, subject: &Term<'a>, pattern: &'a [Token]) -> Condition {
        let bound = self.bound.len();
        let parts: Vec<_> = alternatives(pattern).map(|alternative| self.alternative(subject, alternative)).collect();
        if parts.len() > 1 {
            // Which part a name stands for depends on the alternative that matched.
            self.bound[bound..].iter_mut().for_each(|(_, value)| *value = None);
        }
        Formula::any(parts)
    }

    fn alternative(&mut self, subject: &Term<'a>, pattern: &'a [Token]) -> Condition {
        let is_end = |end| term::literal(end).is_some() || self.is_deep() && term::is_path(end);
        if let Some(ends) = ends(pattern).filter(|ends| ends.iter().all(|(_, end)| is_end(end))) {
            return self.between(subject, ends);
        }
        let known = match pattern {
            [wildcard] if wildcard.is("_") => Some(Formula::Constant(true)),
            _ if term::literal(pattern).is_some() => {
                let value = self.term(pattern);
                Some(self.comparison(subject, "==", &value))
            }
            _ if term::is_path(pattern) => Some(self.variant(subject, pattern, false)),
            [path @ .., group] if group.kind == Kind::Group && term::is_path(path) => {
                let variant = self.variant(subject, path, true);
                let fields = self.variant_fields(subject, path, group).unwrap_or_else(|| self.opaque(subject, pattern));
                Some(Formula::all(vec![variant, fields]))
            }
            [group] if is_grouping(group) => Some(self.pattern(subject, &group.inner)),
            [group] if group.is("(") => self.tuple(subject, group),
            _ if self.is_deep() => self.deep_alternative(subject, pattern),
            _ => None,
        };
        known.unwrap_or_else(|| self.opaque(subject, pattern))
    }

    fn deep_alternative(&mut self, subject: &Term<'a>, pattern: &'a [Token]) -> Option<Condition> {
        let is_prefix = |token: &&Token| matches!(&*token.text, "&" | "&&" | "ref" | "mut");
        let prefixes = pattern.iter().take_while(is_prefix).count();
        match pattern {
            _ if prefixes > 0 => Some(self.alternative(subject, &pattern[prefixes..])),
            [name] if is_binding(name) => {
                self.assume(Premise::Binds(name));
                self.bind(name, Some(subject.clone()));
                Some(Formula::Constant(true))
            }
            [name, at, inner @ ..] if at.is("@") && !inner.iter().any(|token| token.is("@")) => {
                self.bind(name, Some(subject.clone()));
                Some(self.alternative(subject, inner))
            }
            [group] if group.is("[") => Fields::of(group).map(|fields| self.slice(subject, &fields)),
            _ if term::is_any_path(pattern) => Some(self.variant(subject, pattern, false)),
            _ => term::byte_string(pattern).map(|bytes| {
                let subject = self.sliced(subject);
                self.has_bytes(&subject, &bytes, "==")
            }),
        }
    }

    fn bind(&mut self, name: &'a Token, value: Option<Term<'a>>) {
        self.bound.push((name.text.trim_start_matches("r#"), value));
    }

    /// In a pattern, a path is never a local.
    pub fn path(&mut self, path: &'a [Token]) -> Term<'a> {
        Term { id: self.id(&term::key(path, &[])), form: Form::Written(path) }
    }

    pub fn variant(&mut self, subject: &Term<'a>, path: &'a [Token], has_fields: bool) -> Condition {
        let variant = self.path(path);
        self.atom(subject, Claim::Matches { variant, has_fields })
    }

    fn variant_fields(&mut self, subject: &Term<'a>, path: &'a [Token], group: &'a Token) -> Option<Condition> {
        if group.inner.iter().all(|token| matches!(&*token.text, "_" | ".." | ",")) {
            return Some(Formula::Constant(true));
        }
        let fields = Fields::of(group).filter(|_| self.is_deep())?;
        let variant = Rc::new(self.path(path));
        Some(self.fields(subject, Some(&variant), &fields))
    }

    fn fields(&mut self, subject: &Term<'a>, variant: Option<&Rc<Term<'a>>>, fields: &Fields<'a>) -> Condition {
        let owner = (subject.id, variant.map(|variant| variant.id));
        if fields.rest.is_none() {
            self.arities.insert(owner, fields.items.len());
        }
        let arity = self.arities.get(&owner).copied();
        self.lacked_arity |= arity.is_none() && fields.has_suffix();
        self.parts(subject, &fields.items, |position| Step::Field(variant.cloned(), position.among(arity)))
    }

    fn tuple(&mut self, subject: &Term<'a>, group: &'a Token) -> Option<Condition> {
        let fields = Fields::of(group)?;
        let Some(values) = tuple_values(subject) else {
            return self.is_deep().then(|| self.fields(subject, None, &fields));
        };
        let value = |position| match position {
            Position::FromStart(index) => values.get(index).copied(),
            Position::FromEnd(index) => values.iter().rev().nth(index).copied(),
            Position::Named(_) => None,
        };
        // The values are read before any part of the pattern binds a name that they use.
        let values: Option<Vec<_>> = fields.items.iter().map(|item| Some(self.term(value(item.0)?))).collect();
        Some(Formula::all(values?.iter().zip(&fields.items).map(|(value, item)| self.pattern(value, item.1)).collect()))
    }

    fn slice(&mut self, subject: &Term<'a>, fields: &Fields<'a>) -> Condition {
        let subject = &self.sliced(subject);
        let count = fields.items.len();
        if let Some([.., name, _, _]) = fields.rest {
            self.bind(name, None);
        }
        // Patterns within patterns would multiply the cases below at each level.
        let is_nested = fields.items.iter().any(|(_, item)| item.iter().any(|token| token.kind == Kind::Group));
        if !fields.has_suffix() || is_nested {
            let fits = self.has_length(subject, if fields.rest.is_some() { ">=" } else { "==" }, count);
            return Formula::all(vec![fits, self.parts(subject, &fields.items, Step::Element)]);
        }
        let bound = self.bound.len();
        let is_long = self.has_length(subject, ">=", count.max(SHORT_SLICE + 1));
        let mut cases = vec![Formula::all(vec![is_long, self.parts(subject, &fields.items, Step::Element)])];
        for length in count..=SHORT_SLICE {
            let element = |position: Position<'a>| Step::Element(position.among(Some(length)));
            let fits = self.has_length(subject, "==", length);
            cases.push(Formula::all(vec![fits, self.parts(subject, &fields.items, element)]));
        }
        self.bound[bound..].iter_mut().for_each(|(_, value)| *value = None);
        Formula::any(cases)
    }

    fn parts(
        &mut self,
        subject: &Term<'a>,
        items: &[(Position<'a>, &'a [Token])],
        step: impl Fn(Position<'a>) -> Step<'a>,
    ) -> Condition {
        let read = |&(position, pattern): &(Position<'a>, &'a [Token])| {
            let part = self.part(subject, step(position));
            self.pattern(&part, pattern)
        };
        Formula::all(items.iter().map(read).collect())
    }

    /// A pattern that only the same tokens are known to match alike. It may bind any name.
    fn opaque(&mut self, subject: &Term<'a>, pattern: &'a [Token]) -> Condition {
        self.lost_pattern = true;
        let id = self.id(&format!("matches {}", term::key(pattern, &[])));
        let other = Term { id, form: Form::Written(pattern) };
        self.atom(subject, Claim::Compares { ordering: Ordering::Equal, other, constant: None })
    }
}

/// The values of a term that is written as a tuple.
pub(super) fn tuple_values<'a>(term: &Term<'a>) -> Option<Vec<&'a [Token]>> {
    let [group] = term.tokens() else { return None };
    let values = split(&group.inner, ",");
    (group.is("(") && !values.iter().any(|value| is_loose(value))).then_some(values)
}

fn is_binding(name: &Token) -> bool {
    name.kind == Kind::Word && !name.text.starts_with(char::is_uppercase) && !name.is("true") && !name.is("false")
}

/// Whether its parentheses only group, and make no tuple.
fn is_grouping(group: &Token) -> bool {
    let is_tuple = match &group.inner[..] {
        [] => true,
        [dots] if dots.is("..") => true,
        inner => inner.iter().any(|token| token.is(",")),
    };
    group.is("(") && !is_tuple
}

fn alternatives(pattern: &[Token]) -> impl Iterator<Item = &[Token]> {
    pattern.split(|token| token.is("|")).filter(|part| !part.is_empty())
}
