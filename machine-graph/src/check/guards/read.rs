//! From a guard's tokens to a formula over comparisons.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::formula::Formula;
use super::term::{self, Constant, Term};
use super::tokens::{Kind, Token, is_loose, is_tight, split, unwrapped};
use crate::table::Binding;

/// A formula over indices of [`Reader::atoms`].
pub(super) type Condition = Formula<usize>;

/// The smallest part of a guard that is true or false.
pub(super) struct Atom<'a> {
    /// Which of the group's rows it stands in.
    pub row: usize,
    pub subject: Term<'a>,
    pub claim: Claim<'a>,
}

pub(super) enum Claim<'a> {
    /// The subject is true.
    Holds,
    /// The subject is less than, equal to or greater than `other`.
    Compares { ordering: Ordering, other: Term<'a>, constant: Option<Constant> },
    /// `matches!` finds this variant.
    Matches { variant: Term<'a>, has_fields: bool },
    /// `call` is `is_some()` or one of its kin, which asks for the variant `name`.
    Asks { call: Term<'a>, variant: usize, name: &'static str },
}

#[derive(Default)]
pub(super) struct Reader<'a> {
    pub atoms: Vec<Atom<'a>>,
    /// The first term that may have another value each time that it is read.
    pub changing: Option<Term<'a>>,
    ids: HashMap<String, usize>,
    row: usize,
    bindings: &'a [Binding],
}

impl<'a> Reader<'a> {
    /// The guard of one row. An `opaque` one is a single truth value for each expression.
    pub fn guard(
        &mut self,
        row: usize,
        bindings: &'a [Binding],
        expressions: &'a [Vec<Token>],
        opaque: bool,
    ) -> Condition {
        (self.row, self.bindings) = (row, bindings);
        Formula::all(expressions.iter().map(|tokens| self.expression(tokens, opaque)).collect())
    }

    fn expression(&mut self, tokens: &'a [Token], opaque: bool) -> Condition {
        let tokens = unwrapped(tokens);
        if is_loose(tokens) {
            return self.holds(tokens);
        }
        let nots = tokens.iter().take_while(|token| token.is("!")).count();
        if nots > 0 && is_tight(&tokens[nots..]) {
            let inner = self.expression(&tokens[nots..], opaque);
            return if nots % 2 == 0 { inner } else { inner.negated() };
        }
        if opaque {
            return self.holds(tokens);
        }
        for (operator, join) in [("||", Formula::any as fn(_) -> _), ("&&", Formula::all)] {
            if tokens.iter().any(|token| token.is_infix(operator)) {
                return join(split(tokens, operator).into_iter().map(|part| self.expression(part, false)).collect());
            }
        }
        self.test(tokens).unwrap_or_else(|| self.holds(tokens))
    }

    fn test(&mut self, tokens: &'a [Token]) -> Option<Condition> {
        let is_comparison =
            |token: &Token| token.kind == Kind::Infix && matches!(&*token.text, "==" | "!=" | "<" | "<=" | ">" | ">=");
        if let Some(at) = tokens.iter().position(is_comparison) {
            let (left, right) = (&tokens[..at], &tokens[at + 1..]);
            let is_plain = !left.is_empty() && !right.is_empty() && !right.iter().any(is_comparison);
            return is_plain.then(|| self.comparison(left, &tokens[at].text, right));
        }
        match tokens {
            [word] if word.is("true") || word.is("false") => Some(Formula::Constant(word.is("true"))),
            [path @ .., name, bang, arguments] if name.is("matches") && bang.is("!") => {
                let is_standard = path.iter().all(|token| matches!(&*token.text, "::" | "core" | "std"));
                let comma = arguments.inner.iter().position(|token| token.is_infix(",")).filter(|_| is_standard)?;
                let (subject, pattern) = (&arguments.inner[..comma], &arguments.inner[comma + 1..]);
                let pattern = if pattern.last()?.is(",") { &pattern[..pattern.len() - 1] } else { pattern };
                let is_plain = !is_loose(subject) && !term::may_change(subject);
                (is_plain && !pattern.iter().any(|token| token.is("if"))).then(|| self.pattern(subject, pattern))
            }
            [range, dot, method, call] if range.is("(") && dot.is(".") && method.is("contains") && call.is("(") => {
                let ends = ends(&range.inner).filter(|ends| ends.iter().all(|(_, end)| !is_loose(end)))?;
                (!is_loose(&call.inner)).then(|| self.between(&call.inner, ends))
            }
            [receiver @ .., dot, method, call] if dot.is(".") && call.is("(") && call.inner.is_empty() => {
                let name = match &*method.text {
                    "is_some" => "Some",
                    "is_none" => "None",
                    "is_ok" => "Ok",
                    "is_err" => "Err",
                    _ => return None,
                };
                (is_tight(receiver) && receiver[0].kind != Kind::Prefix).then(|| {
                    let (subject, call, variant) =
                        (self.term(receiver), self.term(tokens), self.id(format!("{name} ")));
                    self.atom(subject, Claim::Asks { call, variant, name })
                })
            }
            _ => None,
        }
    }

    fn comparison(&mut self, left: &'a [Token], operator: &str, right: &'a [Token]) -> Condition {
        let (mut subject, mut other) = (self.term(left), self.term(right));
        let (on_left, mut constant) = (term::constant(subject.tokens), term::constant(other.tokens));
        let mut ordering = if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater };
        if constant.is_none() && (on_left.is_some() || other.id < subject.id) {
            (subject, other, constant, ordering) = (other, subject, on_left, ordering.reverse());
        }
        let mut compares =
            |ordering| self.atom(subject, Claim::Compares { ordering, other, constant: constant.clone() });
        match operator {
            "==" => compares(Ordering::Equal),
            "!=" => compares(Ordering::Equal).negated(),
            "<" | ">" => compares(ordering),
            _ => Formula::any(vec![compares(ordering), compares(Ordering::Equal)]),
        }
    }

    fn between(&mut self, subject: &'a [Token], ends: Ends<'a>) -> Condition {
        Formula::all(ends.into_iter().map(|(operator, end)| self.comparison(subject, operator, end)).collect())
    }

    fn pattern(&mut self, subject: &'a [Token], pattern: &'a [Token]) -> Condition {
        let alternatives = unwrapped(pattern).split(|token| token.is("|")).filter(|part| !part.is_empty());
        Formula::any(alternatives.map(|alternative| self.alternative(subject, alternative)).collect())
    }

    fn alternative(&mut self, subject: &'a [Token], pattern: &'a [Token]) -> Condition {
        let is_literal = |tokens| term::constant(tokens).is_some_and(|constant| constant != Constant::Variant);
        if let Some(ends) = ends(pattern).filter(|ends| ends.iter().all(|(_, end)| is_literal(end))) {
            return self.between(subject, ends);
        }
        match (unwrapped(subject), pattern) {
            (_, [wildcard]) if wildcard.is("_") => Formula::Constant(true),
            _ if is_literal(pattern) => self.comparison(subject, "==", pattern),
            _ if term::is_path(pattern) => self.variant(subject, pattern, false),
            (_, [path @ .., fields]) if fields.kind == Kind::Group && term::is_path(path) => {
                let variant = self.variant(subject, path, true);
                let takes_all = fields.inner.iter().all(|token| matches!(&*token.text, "_" | ".." | ","));
                if takes_all { variant } else { Formula::all(vec![variant, self.opaque_pattern(subject, pattern)]) }
            }
            ([values], [patterns])
                if values.is("(")
                    && patterns.is("(")
                    && let (values, patterns) = (split(&values.inner, ","), split(&patterns.inner, ","))
                    && values.len() == patterns.len()
                    && !values.iter().any(|value| is_loose(value)) =>
            {
                Formula::all(values.into_iter().zip(patterns).map(|(value, part)| self.pattern(value, part)).collect())
            }
            _ => self.opaque_pattern(subject, pattern),
        }
    }

    fn variant(&mut self, subject: &'a [Token], path: &'a [Token], has_fields: bool) -> Condition {
        let (subject, variant) = (self.term(subject), self.term(path));
        self.atom(subject, Claim::Matches { variant, has_fields })
    }

    /// A pattern that only the same tokens are known to match alike.
    fn opaque_pattern(&mut self, subject: &'a [Token], pattern: &'a [Token]) -> Condition {
        let subject = self.term(subject);
        let other = Term { id: self.id(format!("matches {}", term::key(pattern, &[]))), tokens: pattern };
        self.atom(subject, Claim::Compares { ordering: Ordering::Equal, other, constant: None })
    }

    fn holds(&mut self, tokens: &'a [Token]) -> Condition {
        let subject = self.term(tokens);
        self.atom(subject, Claim::Holds)
    }

    fn atom(&mut self, subject: Term<'a>, claim: Claim<'a>) -> Condition {
        self.atoms.push(Atom { row: self.row, subject, claim });
        Formula::Leaf(self.atoms.len() - 1)
    }

    fn term(&mut self, tokens: &'a [Token]) -> Term<'a> {
        let tokens = term::bare(tokens);
        if term::may_change(tokens) {
            let term = Term { id: self.id(format!("\0\0{}", self.ids.len())), tokens };
            self.changing.get_or_insert(term);
            return term;
        }
        Term { id: self.id(term::key(tokens, self.bindings)), tokens }
    }

    fn id(&mut self, key: String) -> usize {
        let next = self.ids.len();
        *self.ids.entry(key).or_insert(next)
    }
}

/// The ends that a range has, each with how a value inside compares with it.
type Ends<'a> = Vec<(&'static str, &'a [Token])>;

fn ends(range: &[Token]) -> Option<Ends<'_>> {
    let at = range.iter().position(|token| token.is("..") || token.is("..="))?;
    let below = if range[at].is("..") { "<" } else { "<=" };
    Some([(">=", &range[..at]), (below, &range[at + 1..])].into_iter().filter(|(_, end)| !end.is_empty()).collect())
}
