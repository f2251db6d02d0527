//! From a guard's tokens to a formula over comparisons.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;

use super::formula::Formula;
use super::term::{self, Constant, Form, Position, Step, Term};
use super::tokens::{Kind, Token, is_loose, is_tight, split, unwrapped};
use crate::table::{Binding, Generics, Row};

/// A formula over indices of [`Reader::atoms`].
pub(super) type Condition = Formula<usize>;

/// How far into a guard the reader looks. A deeper reading asks more of rustc, so it is tried only when it is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// Each expression is one truth value.
    Opaque,
    /// Comparisons, and the outermost variant of a pattern. This is what release 0.1.0 read.
    Flat,
    /// Also what is inside patterns and constructors, named constants, and the bounds of types.
    Nested,
    /// Also how a collection's length goes with what it holds.
    Measured,
}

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
    /// A pattern finds this variant or constant.
    Matches { variant: Term<'a>, has_fields: bool },
    /// `call` is `is_some()` or one of its kin, which asks for `variant`.
    Asks { call: Term<'a>, variant: Term<'a> },
}

/// What a deep reading took for granted, which rustc must confirm.
pub(super) enum Premise<'a> {
    /// This name in a pattern is a binding, and no constant.
    Binds(&'a Token),
    /// It is an `Option` or a `Result`.
    Optional(Term<'a>),
    /// It is one of the standard library's collections.
    Collection(Term<'a>),
    /// It is a tuple.
    Tuple(Term<'a>),
    /// `==` compares the subject with `value`, which is `path` and its fields, as a pattern would.
    Derived { subject: Term<'a>, path: &'a [Token], value: &'a [Token] },
}

pub(super) struct Reader<'a> {
    pub depth: Depth,
    pub atoms: Vec<Atom<'a>>,
    /// Each with the row that it was taken for.
    pub premises: Vec<(usize, Premise<'a>)>,
    /// The first term that may have another value each time that it is read.
    pub changing: Option<Term<'a>>,
    /// Whether [`Depth::Measured`] would read more.
    pub could_measure: bool,
    /// The names that a closure or a pattern has bound, with their values if those are known.
    locals: Vec<(&'a str, Option<Term<'a>>)>,
    /// Those of the pattern that is being read, which are not in scope until it ends.
    pub bound: Vec<(&'a str, Option<Term<'a>>)>,
    /// Whether a pattern was read whose bindings are not known.
    pub lost_pattern: bool,
    /// Whether a term has depended on one of the `locals` in a way that the atoms do not show.
    lost_local: bool,
    /// How many fields each term has as each variant or as a tuple, where a pattern has listed them all.
    pub arities: HashMap<(usize, Option<usize>), usize>,
    /// Whether a field was counted from the end before its term's arity was known.
    pub lacked_arity: bool,
    generics: &'a Generics,
    ids: HashMap<Rc<str>, usize>,
    keys: Vec<Rc<str>>,
    row: usize,
    bindings: &'a [Binding],
}

impl<'a> Reader<'a> {
    pub fn new(depth: Depth, generics: &'a Generics) -> Self {
        Self {
            depth,
            atoms: Vec::new(),
            premises: Vec::new(),
            changing: None,
            could_measure: false,
            locals: Vec::new(),
            bound: Vec::new(),
            lost_pattern: false,
            lost_local: false,
            arities: HashMap::new(),
            lacked_arity: false,
            generics,
            ids: HashMap::new(),
            keys: Vec::new(),
            row: 0,
            bindings: &[],
        }
    }

    /// The guard of each of `rows`, whose conditions are cut into `expressions`.
    pub fn guards(&mut self, rows: &[&'a Rc<Row>], expressions: &'a [Vec<Vec<Token>>]) -> Vec<Condition> {
        let read_all = |reader: &mut Self| {
            let read = |row: usize| {
                (reader.row, reader.bindings) = (row, rows[row].bindings());
                Formula::all(expressions[row].iter().map(|tokens| reader.expression(tokens)).collect())
            };
            (0..rows.len()).map(read).collect()
        };
        let guards = read_all(self);
        if !self.lacked_arity {
            return guards;
        }
        self.atoms.clear();
        self.premises.clear();
        read_all(self)
    }

    pub fn is_deep(&self) -> bool {
        self.depth >= Depth::Nested
    }

    fn expression(&mut self, tokens: &'a [Token]) -> Condition {
        let tokens = unwrapped(tokens);
        if is_loose(tokens) {
            return self.holds(tokens);
        }
        let nots = tokens.iter().take_while(|token| token.is("!")).count();
        if nots > 0 && is_tight(&tokens[nots..]) {
            let inner = self.expression(&tokens[nots..]);
            return if nots % 2 == 0 { inner } else { inner.negated() };
        }
        if self.depth == Depth::Opaque {
            return self.holds(tokens);
        }
        for (operator, join) in [("||", Formula::any as fn(_) -> _), ("&&", Formula::all)] {
            if tokens.iter().any(|token| token.is_infix(operator)) {
                return join(split(tokens, operator).into_iter().map(|part| self.expression(part)).collect());
            }
        }
        self.test(tokens).unwrap_or_else(|| self.holds(tokens))
    }

    fn test(&mut self, tokens: &'a [Token]) -> Option<Condition> {
        let is_comparison =
            |token: &Token| token.kind == Kind::Infix && matches!(&*token.text, "==" | "!=" | "<" | "<=" | ">" | ">=");
        if let Some(at) = tokens.iter().position(is_comparison) {
            let (left, right) = (&tokens[..at], &tokens[at + 1..]);
            if left.is_empty() || right.is_empty() || right.iter().any(is_comparison) {
                return None;
            }
            let (left, right) = (self.term(left), self.term(right));
            return Some(match &*tokens[at].text {
                "==" => self.equality(&left, &right),
                "!=" => self.equality(&left, &right).negated(),
                operator => self.comparison(&left, operator, &right),
            });
        }
        match tokens {
            [word] if word.is("true") || word.is("false") => Some(Formula::Constant(word.is("true"))),
            [path @ .., name, bang, arguments] if name.is("matches") && bang.is("!") => {
                let is_standard = path.iter().all(|token| matches!(&*token.text, "::" | "core" | "std"));
                is_standard.then(|| self.matches(tokens, &arguments.inner))?
            }
            [range, dot, method, call] if range.is("(") && dot.is(".") && method.is("contains") && call.is("(") => {
                let ends = ends(&range.inner).filter(|ends| ends.iter().all(|(_, end)| !is_loose(end)))?;
                (!is_loose(&call.inner)).then(|| {
                    let subject = self.term(&call.inner);
                    self.between(&subject, ends)
                })
            }
            [receiver @ .., dot, method, call] if dot.is(".") && call.is("(") => {
                let is_plain = is_tight(receiver) && receiver[0].kind != Kind::Prefix;
                is_plain.then(|| self.method(tokens, receiver, &method.text, &call.inner))?
            }
            _ => None,
        }
    }

    /// `call` is `matches!(arguments)`.
    fn matches(&mut self, call: &'a [Token], arguments: &'a [Token]) -> Option<Condition> {
        let comma = arguments.iter().position(|token| token.is_infix(","))?;
        let (subject, rest) = (&arguments[..comma], &arguments[comma + 1..]);
        let rest = if rest.last()?.is(",") { &rest[..rest.len() - 1] } else { rest };
        let condition_at = rest.iter().position(|token| token.is("if"));
        if is_loose(subject) || term::may_change(subject) || condition_at.is_some() && !self.is_deep() {
            return None;
        }
        let subject = self.term(subject);
        if let Some(at) = condition_at {
            return Some(self.matches_and(&subject, &rest[..at], &rest[at + 1..], call));
        }
        let matches = self.whole_pattern(&subject, rest);
        self.bound.clear();
        Some(matches)
    }

    /// Whether `subject` matches `pattern` and then `condition` holds. `stand_in` takes the place of a condition that
    /// does more with the pattern's bindings than test them.
    fn matches_and(
        &mut self,
        subject: &Term<'a>,
        pattern: &'a [Token],
        condition: &'a [Token],
        stand_in: &'a [Token],
    ) -> Condition {
        let locals = self.locals.len();
        self.lost_pattern = false;
        let matches = self.pattern(subject, pattern);
        let lost_pattern = self.lost_pattern;
        self.locals.append(&mut self.bound);
        let lost_outer = std::mem::take(&mut self.lost_local);
        let (atoms, premises) = (self.atoms.len(), self.premises.len());
        let mut holds = self.expression(condition);
        self.locals.truncate(locals);
        if std::mem::replace(&mut self.lost_local, lost_outer) || lost_pattern {
            self.atoms.truncate(atoms);
            self.premises.truncate(premises);
            holds = self.holds(stand_in);
        }
        Formula::all(vec![matches, holds])
    }

    /// `call` is `receiver.name(arguments)`.
    fn method(
        &mut self,
        call: &'a [Token],
        receiver: &'a [Token],
        name: &str,
        arguments: &'a [Token],
    ) -> Option<Condition> {
        let variant = match name {
            "is_some" | "is_some_and" | "is_none_or" => "Some",
            "is_none" => "None",
            "is_ok" | "is_ok_and" => "Ok",
            "is_err" | "is_err_and" => "Err",
            _ => return self.collection_method(receiver, name, arguments),
        };
        let takes_closure = name.ends_with("_and") || name.ends_with("_or");
        if takes_closure == arguments.is_empty() || takes_closure && !self.is_deep() {
            return None;
        }
        let subject = self.term(receiver);
        let variant = Term { id: self.id(&format!("{variant} ")), form: Form::Prelude(variant) };
        if !takes_closure {
            let call = self.term(call);
            return Some(self.atom(&subject, Claim::Asks { call, variant }));
        }
        self.assume(Premise::Optional(subject.clone()));
        let inside = self.part(&subject, Step::Field(Some(Rc::new(variant.clone())), Position::FromStart(0)));
        let has_value = self.atom(&subject, Claim::Matches { variant, has_fields: true });
        let holds = match arguments {
            [open, parameter, close, body @ ..] if open.is("|") && close.is("|") => {
                self.matches_and(&inside, std::slice::from_ref(parameter), body, call)
            }
            _ => self.holds(call),
        };
        Some(match name {
            "is_none_or" => Formula::any(vec![has_value.negated(), holds]),
            _ => Formula::all(vec![has_value, holds]),
        })
    }

    pub fn comparison(&mut self, left: &Term<'a>, operator: &str, right: &Term<'a>) -> Condition {
        let (mut subject, mut other) = (left, right);
        let (on_left, mut constant) = (self.constant(left), self.constant(right));
        let mut ordering = if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater };
        if constant.is_none() && (on_left.is_some() || other.id < subject.id) {
            (subject, other, constant, ordering) = (other, subject, on_left, ordering.reverse());
        }
        if let Some(Constant::Integer(value)) = &mut constant {
            *value = term::wrapped(*value, subject.tokens());
        }
        let mut compares = |ordering| {
            self.atom(subject, Claim::Compares { ordering, other: other.clone(), constant: constant.clone() })
        };
        match operator {
            "==" => compares(Ordering::Equal),
            "<" | ">" => compares(ordering),
            _ => Formula::any(vec![compares(ordering), compares(Ordering::Equal)]),
        }
    }

    pub fn constant(&self, term: &Term) -> Option<Constant> {
        if let Form::Number(number) = term.form {
            return Some(Constant::Integer(number));
        }
        let tokens = term.tokens();
        let last = tokens.last()?;
        let is_variant = match term::owner(tokens) {
            Some(_) => self.is_deep() || term::is_path(tokens) && !last.text.contains('_'),
            None => tokens.len() == 1 && last.is("None"),
        };
        if is_variant && !(self.is_deep() && self.is_generic(tokens)) {
            return Some(Constant::Variant);
        }
        let is_named = || self.is_deep() && term::is_named_constant(tokens) && !self.is_generic(tokens);
        term::literal(tokens).or_else(|| is_named().then_some(Constant::Named))
    }

    /// Whether it names a parameter of the machine, or a binding, which no `const` item can.
    pub fn is_generic(&self, tokens: &[Token]) -> bool {
        let parameters = self.generics.parameters.iter().map(|parameter| &parameter.name);
        let names = parameters.chain(self.bindings.iter().map(|binding| &binding.name));
        names.map(|name| &*name.text).chain(["Self"]).any(|name| term::mentions(tokens, name))
    }

    pub fn between(&mut self, subject: &Term<'a>, ends: Ends<'a>) -> Condition {
        let compare = |(operator, end)| {
            let end = self.term(end);
            self.comparison(subject, operator, &end)
        };
        Formula::all(ends.into_iter().map(compare).collect())
    }

    fn holds(&mut self, tokens: &'a [Token]) -> Condition {
        let subject = self.term(tokens);
        self.atom(&subject, Claim::Holds)
    }

    pub fn atom(&mut self, subject: &Term<'a>, claim: Claim<'a>) -> Condition {
        self.atoms.push(Atom { row: self.row, subject: subject.clone(), claim });
        Formula::Leaf(self.atoms.len() - 1)
    }

    pub fn assume(&mut self, premise: Premise<'a>) {
        self.premises.push((self.row, premise));
    }

    pub fn term(&mut self, tokens: &'a [Token]) -> Term<'a> {
        let tokens = term::bare(tokens);
        if let Some((_, value)) = self.locals.iter().rev().find(|(name, _)| term::mentions(tokens, name)) {
            match (value, tokens) {
                (Some(value), [name]) if name.kind == Kind::Word => return value.clone(),
                (Some(value), [star, name]) if star.is("*") && name.kind == Kind::Word => return value.clone(),
                _ => self.lost_local = true,
            }
        }
        if term::may_change(tokens) {
            let term = Term { id: self.id(&format!("\0\0{}", self.ids.len())), form: Form::Written(tokens) };
            self.changing.get_or_insert_with(|| term.clone());
            return term;
        }
        Term { id: self.id(&term::key(tokens, self.bindings)), form: Form::Written(tokens) }
    }

    pub fn number(&mut self, number: usize) -> Term<'a> {
        Term { id: self.id(&format!("{number} ")), form: Form::Number(number as i128) }
    }

    pub fn part(&mut self, whole: &Term<'a>, step: Step<'a>) -> Term<'a> {
        let outer = &self.keys[whole.id];
        let key = match &step {
            // This is the key of `whole.len()` as a guard would write it.
            Step::Length if is_tight(whole.tokens()) && !outer.starts_with(['*', '&', '!', '-']) => {
                format!("{outer}. len () ")
            }
            Step::Length => format!("\0\0length of {}", whole.id),
            Step::Element(position) => format!("\0\0element {} of {}", position.key(), whole.id),
            Step::Field(variant, position) => {
                let variant = variant.as_ref().map(|variant| variant.id);
                format!("\0\0field {} of {} as {variant:?}", position.key(), whole.id)
            }
        };
        Term { id: self.id(&key), form: Form::Part(Rc::new(whole.clone()), step) }
    }

    pub fn id(&mut self, key: &str) -> usize {
        if let Some(&id) = self.ids.get(key) {
            return id;
        }
        let key = Rc::<str>::from(key);
        self.ids.insert(Rc::clone(&key), self.keys.len());
        self.keys.push(key);
        self.keys.len() - 1
    }
}

/// The ends that a range has, each with how a value inside compares with it.
pub(super) type Ends<'a> = Vec<(&'static str, &'a [Token])>;

pub(super) fn ends(range: &[Token]) -> Option<Ends<'_>> {
    let at = range.iter().position(|token| token.is("..") || token.is("..="))?;
    let below = if range[at].is("..") { "<" } else { "<=" };
    Some([(">=", &range[..at]), (below, &range[at + 1..])].into_iter().filter(|(_, end)| !end.is_empty()).collect())
}
