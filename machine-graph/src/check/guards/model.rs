//! Atoms as tests of variables with few values, given what is assumed of their types.
//!
//! With no facts, all that is assumed is what `PartialOrd` promises: two terms are less, equal, greater or unordered.
//! Each fact merges such variables or removes values, so whatever holds of the model holds of the guards.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::facts::{self, Facts, Kind};
use super::formula::{Assignment, Formula, Test};
use super::read::{Atom, Claim};
use super::term::{self, Constant};
use crate::sort;

const LESS: usize = 0;
const EQUAL: usize = 1;
const GREATER: usize = 2;
pub(super) const UNORDERED: usize = 3;

/// What a variable's values stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    /// False and true.
    Truth,
    /// Whether the subject matches this variant: false and true.
    Matches(usize),
    /// How the subject compares with this term.
    Pair(usize),
    /// The stretch below each of [`Variable::points`] and the point itself, the stretch above them all, then NaN.
    Number(Kind),
    /// Each of [`Variable::points`], then any other value.
    OneOf(Kind),
}

pub(super) struct Variable {
    pub sort: Sort,
    /// The atoms that test it.
    pub atoms: Vec<usize>,
    /// The constants that it is compared with, in order.
    pub points: Vec<Constant>,
}

pub(super) struct Model<'a> {
    pub atoms: &'a [Atom<'a>],
    pub variables: Vec<Variable>,
    /// Each atom's variable.
    tested: Vec<usize>,
    by_subject: HashMap<(usize, Sort), usize>,
    /// Each variable's possible values, those that make the plainest witness first.
    pub domains: Vec<Vec<usize>>,
}

impl<'a> Model<'a> {
    pub fn new(atoms: &'a [Atom<'a>], facts: &Facts) -> Self {
        let mut model =
            Self { atoms, variables: Vec::new(), tested: Vec::new(), by_subject: HashMap::new(), domains: Vec::new() };
        for (index, atom) in atoms.iter().enumerate() {
            let (subject, sort) = classify(atom, facts);
            let variable = *model.by_subject.entry((subject, sort)).or_insert(model.variables.len());
            if variable == model.variables.len() {
                model.variables.push(Variable { sort, atoms: Vec::new(), points: Vec::new() });
            }
            model.variables[variable].atoms.push(index);
            if matches!(sort, Sort::Number(_) | Sort::OneOf(_)) {
                model.variables[variable].points.extend(point(atom));
            }
            model.tested.push(variable);
        }
        for variable in &mut model.variables {
            if variable.sort == Sort::Number(Kind::Integer) {
                let limits = limits(&atoms[variable.atoms[0]], facts).map(|limits| limits.points());
                variable.points.extend(limits.into_iter().flatten().chain([0]).map(Constant::Integer));
            }
            sort::by(&mut variable.points, |a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
            variable.points.dedup();
        }
        model.domains = model.variables.iter().map(|variable| model.domain(variable, facts)).collect();
        model
    }

    fn domain(&self, variable: &Variable, facts: &Facts) -> Vec<usize> {
        let (subject, points) = (self.atoms[variable.atoms[0]].subject.id, &variable.points);
        let assumes = |kind| facts.contains_key(&(kind, subject));
        match variable.sort {
            Sort::Truth | Sort::Matches(_) => vec![1, 0],
            Sort::Pair(_) if !self.is_ordered(variable) => vec![EQUAL, UNORDERED],
            Sort::Pair(other) if assumes(Kind::Ordered(other)) => vec![EQUAL, LESS, GREATER],
            Sort::Pair(_) => vec![EQUAL, LESS, GREATER, UNORDERED],
            Sort::OneOf(Kind::Variants) if assumes(Kind::Exhaustive) => (0..points.len()).collect(),
            Sort::OneOf(_) => (0..=points.len()).collect(),
            Sort::Number(Kind::Float) => (0..=2 * points.len() + 1).collect(),
            Sort::Number(_) => {
                let zero = 2 * variable.position(&Constant::Integer(0)) + 1;
                let negative = if assumes(Kind::Unsigned) { 0..0 } else { 0..zero };
                let is_possible = self.possible_integers(variable, facts);
                let has_number = |&value: &usize| matches!(variable.number(value), Some(Constant::Integer(number)) if is_possible(number));
                (zero..=2 * points.len()).chain(negative.rev()).filter(has_number).collect()
            }
        }
    }

    /// Which integers the facts leave possible. The answer changes only at the variable's points.
    fn possible_integers(&self, variable: &Variable, facts: &Facts) -> impl Fn(i128) -> bool {
        let first = &self.atoms[variable.atoms[0]];
        let subject = first.subject.id;
        let bound = |kind| Some(facts::integer(&self.atoms[*facts.get(&(kind, subject))?])?.0);
        let range = bound(Kind::AtLeast).unwrap_or(i128::MIN)..=bound(Kind::AtMost).unwrap_or(i128::MAX);
        let limits = limits(first, facts);
        let shape = facts.get(&(Kind::Fits, subject)).and_then(|_| facts::array_shape(self.atoms, subject));
        move |number| {
            range.contains(&number)
                && limits.as_ref().is_none_or(|limits| limits.admit(number))
                && shape.is_none_or(|(count, ordering)| number.cmp(&count) == ordering)
        }
    }

    pub fn is_ordered(&self, variable: &Variable) -> bool {
        let orders =
            |&atom: &usize| matches!(self.atoms[atom].claim, Claim::Compares { ordering, .. } if ordering.is_ne());
        variable.atoms.iter().any(orders)
    }

    /// The atom at `index`, as tests of variables.
    pub fn test(&self, index: usize) -> Formula<Test> {
        let (atom, variable) = (&self.atoms[index], self.tested[index]);
        let position = || point(atom).map_or(0, |point| self.variables[variable].position(&point));
        let test = |values| Formula::Leaf(Test { variable, values });
        match (self.variables[variable].sort, &atom.claim) {
            (Sort::Truth, Claim::Compares { constant: Some(Constant::Boolean(false)), .. }) => test(0..=0),
            (Sort::OneOf(_), _) => test(position()..=position()),
            (Sort::Number(_), Claim::Compares { ordering, .. }) => match (ordering, 2 * position() + 1) {
                (Ordering::Less, point) => test(0..=point - 1),
                (Ordering::Equal, point) => test(point..=point),
                (Ordering::Greater, point) => test(point + 1..=2 * self.variables[variable].points.len()),
            },
            (Sort::Pair(other), Claim::Compares { ordering, constant, .. }) => {
                let value = [LESS, EQUAL, GREATER][(*ordering as isize + 1).unsigned_abs()];
                let Some(equal) = self.equality(atom, other, constant.as_ref()) else { return test(value..=value) };
                // Another variable says when the two are equal, so this one only says on which side they differ.
                let side = if value == LESS { LESS..=EQUAL } else { GREATER..=GREATER };
                Formula::all(vec![equal.negated(), test(side)])
            }
            _ => test(1..=1),
        }
    }

    /// The test that the subject is this variant or text, if some variable has it as a value.
    fn equality(&self, atom: &Atom, other: usize, constant: Option<&Constant>) -> Option<Formula<Test>> {
        let (kind, point) = match constant? {
            Constant::Variant => (Kind::Variants, variant_point(other)),
            text @ Constant::Text(_) => (Kind::Text, text.clone()),
            _ => return None,
        };
        let variable = *self.by_subject.get(&(atom.subject.id, Sort::OneOf(kind)))?;
        let value = self.variables[variable].position(&point);
        (self.variables[variable].points.get(value) == Some(&point))
            .then_some(Formula::Leaf(Test { variable, values: value..=value }))
    }

    /// An atom for each thing that `assignment` says.
    pub fn tested_atoms(&self, assignment: &Assignment) -> impl Iterator<Item = usize> {
        assignment.iter().flat_map(|&(variable, _)| self.variables[variable].atoms.iter().copied())
    }
}

impl Variable {
    fn position(&self, point: &Constant) -> usize {
        self.points.partition_point(|other| other < point)
    }

    /// A number that `value` stands for. There is none for NaN, or between neighbouring integers.
    pub fn number(&self, value: usize) -> Option<Constant> {
        use Constant::{Float, Integer};
        let above = self.points.get(value / 2);
        if value % 2 == 1 {
            return above.cloned();
        }
        match ((value / 2).checked_sub(1).map(|below| &self.points[below]), above) {
            (Some(Integer(below)), Some(Integer(above))) => (below + 1 < *above).then_some(Integer(below + 1)),
            (Some(Integer(below)), None) => Some(Integer(below + 1)),
            (None, Some(Integer(above))) => Some(Integer(above - 1)),
            (Some(Float(below)), Some(Float(above))) => Some(Float(below.midpoint(*above))),
            (Some(Float(below)), None) => Some(Float((below + 1.0).max(below.next_up()))),
            (None, Some(Float(above))) => Some(Float((above - 1.0).min(above.next_down()))),
            _ => None,
        }
    }
}

/// The term whose value decides `atom`, and the sort of variable that it is.
fn classify(atom: &Atom, facts: &Facts) -> (usize, Sort) {
    let subject = atom.subject.id;
    let assumes = |kind| facts.contains_key(&(kind, subject));
    let sort = match &atom.claim {
        _ if facts::variant(atom).is_some() && assumes(Kind::Variants) => Sort::OneOf(Kind::Variants),
        Claim::Holds => Sort::Truth,
        Claim::Asks { call, .. } => return (call.id, Sort::Truth),
        Claim::Matches { variant, .. } => Sort::Matches(variant.id),
        Claim::Compares { ordering, other, constant } => match constant {
            Some(Constant::Integer(_)) if assumes(Kind::Integer) => Sort::Number(Kind::Integer),
            Some(Constant::Float(_)) if assumes(Kind::Float) => Sort::Number(Kind::Float),
            Some(Constant::Text(_)) if ordering.is_eq() && assumes(Kind::Text) => Sort::OneOf(Kind::Text),
            Some(Constant::Boolean(_)) if ordering.is_eq() && assumes(Kind::Boolean) => Sort::Truth,
            _ => Sort::Pair(other.id),
        },
    };
    (subject, sort)
}

fn limits<'a>(atom: &Atom<'a>, facts: &Facts) -> Option<term::Limits<'a>> {
    facts.get(&(Kind::Limited, atom.subject.id)).and_then(|_| term::limits(atom.subject.tokens()))
}

/// The constant that `atom` compares its subject with.
pub(super) fn point(atom: &Atom) -> Option<Constant> {
    match (&atom.claim, facts::variant(atom)) {
        (_, Some(variant)) => Some(variant_point(variant.id)),
        (Claim::Compares { constant, .. }, None) => constant.clone(),
        _ => None,
    }
}

/// Variants have no order, so their terms' numbers serve to sort them.
fn variant_point(term: usize) -> Constant {
    Constant::Integer(term as i128)
}
