//! Values that the search has found, in the user's words.

use super::facts;
use super::formula::Assignment;
use super::model::{Model, Sort, UNORDERED, Variable, point};
use super::read::{Atom, Claim};
use super::term::{self, Constant};

impl Model<'_> {
    /// Why `assignment` may be impossible all the same: it gives values to things that may be related unseen.
    pub fn doubt(&self, assignment: &Assignment) -> Option<String> {
        let is_opaque = |&(variable, _): &(usize, usize)| {
            let variable = &self.variables[variable];
            let has_call = self.atoms[variable.atoms[0]].subject.tokens().iter().any(|token| token.is("("));
            has_call || matches!(variable.sort, Sort::Pair(_))
        };
        (assignment.len() > 1 && assignment.iter().any(is_opaque))
            .then(|| "the proof does not look into calls, or at how different expressions are related".into())
    }

    /// Why `assignment` is no witness, if it hangs on where a value stands in an order that its type defines.
    pub fn unknown_order(&self, assignment: &Assignment) -> Option<String> {
        let firsts = || assignment.iter().map(|&(variable, _)| &self.atoms[self.variables[variable].atoms[0]]);
        assignment.iter().find_map(|&(variable, _)| {
            let variable = &self.variables[variable];
            let first = &self.atoms[variable.atoms[0]];
            let Claim::Compares { other, .. } = &first.claim else { return None };
            let (subject, value) =
                if remedy(other).is_some() { (&first.subject, other) } else { (other, &first.subject) };
            let is_about_subject = |atom: &&Atom| {
                atom.subject.id == subject.id
                    || matches!(&atom.claim, Claim::Compares { other, .. } if other.id == subject.id)
            };
            let remedy = remedy(value).filter(|_| self.is_ordered(variable))?;
            (firsts().filter(is_about_subject).count() > 1)
                .then(|| format!("no proof can see where `{}` stands in the order of its type: {remedy}", value.text()))
        })
    }

    /// An assignment in the user's words: `ctx.risk = 81 and *amount < ctx.limit`.
    pub fn describe(&self, assignment: &Assignment) -> String {
        let parts = assignment.iter().map(|&(variable, value)| self.describe_one(&self.variables[variable], value));
        parts.collect::<Vec<_>>().join(" and ")
    }

    fn describe_one(&self, variable: &Variable, value: usize) -> String {
        let first = &self.atoms[variable.atoms[0]];
        let subject = first.subject.text();
        match (variable.sort, &first.claim) {
            (Sort::Truth, Claim::Asks { call, .. }) => format!("{} = {}", call.text(), value == 1),
            (Sort::Matches(_), _) => format!("{subject} is {}{}", ["not ", ""][value], name(first)),
            (Sort::Pair(_), _) if value == UNORDERED && self.is_ordered(variable) => {
                format!("{subject} and {} are unordered", name(first))
            }
            // A named constant reads better on the right.
            (Sort::Pair(_), _) if term::is_path(first.subject.tokens()) => {
                format!("{} {} {subject}", name(first), [">", "==", "<", "!="][value])
            }
            (Sort::Pair(_), _) => format!("{subject} {} {}", ["<", "==", ">", "!="][value], name(first)),
            (Sort::OneOf(_), _) => {
                let named = |wanted: &Constant| {
                    let mut atoms = variable.atoms.iter().map(|&atom| &self.atoms[atom]);
                    atoms.find(|atom| point(atom).as_ref() == Some(wanted)).map(name).unwrap_or_default()
                };
                match variable.points.get(value) {
                    Some(point) => format!("{subject} = {}", named(point)),
                    None => format!(
                        "{subject} is not {}",
                        variable.points.iter().map(named).collect::<Vec<_>>().join(" or ")
                    ),
                }
            }
            (Sort::Number(_), _) => match variable.number(value) {
                Some(Constant::Integer(code))
                    if name(first).starts_with('\'')
                        && let Some(letter) = u32::try_from(code).ok().and_then(char::from_u32) =>
                {
                    format!("{subject} = {letter:?}")
                }
                Some(Constant::Integer(number)) => format!("{subject} = {number}"),
                Some(Constant::Float(number)) => format!("{subject} = {number:?}"),
                _ => format!("{subject} = NaN"),
            },
            (Sort::Truth, _) => format!("{subject} = {}", value == 1),
        }
    }
}

/// What `atom` compares its subject with, as written.
fn name(atom: &Atom) -> String {
    match &atom.claim {
        Claim::Compares { other, .. } => other.text(),
        _ => facts::variant(atom).map(term::Term::text).unwrap_or_default(),
    }
}

/// How to do without the order of `value`, if it is written as a variant or a newtype's value.
fn remedy(value: &term::Term) -> Option<&'static str> {
    match value.tokens() {
        [path @ .., fields] if fields.is("(") && term::is_path(path) => Some("compare the number inside, such as `.0`"),
        path @ [.., name] if term::owner(path).is_some() && name.text.contains(char::is_lowercase) => {
            Some("list the variants in a `matches!`")
        }
        _ => None,
    }
}
