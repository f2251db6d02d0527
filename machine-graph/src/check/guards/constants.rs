//! Questions that hang on the values of named constants, which are left to the build.
//!
//! The macro settles all else, and what remains is a formula over comparisons of a few subjects with constants. Such a
//! formula holds for some value only if it holds at a constant or next to one, so a `const` item can try them all.

use std::cmp::Ordering;
use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};

use super::confirm::{Goal, Scope, located, value};
use super::equality::is_prelude;
use super::formula::{Budget, Formula, Test, TooHard};
use super::model::Model;
use super::read::{Atom, Claim, Condition};
use super::term::{self, Constant, Term};

/// The comparisons that the build may have to make for one question: about a second of its time.
const COMPARISONS: usize = 150_000;

/// A subject, and the constants that it is compared with.
pub(super) struct Line<'a> {
    /// The first atom that compares it with a named one.
    pub atom: usize,
    subject: &'a Term<'a>,
    /// Each with whether it is named, or a literal.
    points: Vec<(&'a Term<'a>, bool)>,
}

/// The subjects whose comparisons only the build can judge.
pub(super) struct Lines<'a> {
    pub lines: Vec<Line<'a>>,
    /// For each atom on a line: which line, which of its points, and how the subject compares with that.
    places: Vec<Option<(usize, usize, Ordering)>>,
}

/// The constant that `atom` compares its subject with, how, and whether it is named.
fn point<'a>(atom: &'a Atom<'a>) -> Option<(&'a Term<'a>, Ordering, bool)> {
    let (point, ordering, is_named) = match &atom.claim {
        Claim::Compares { ordering, other, constant } => {
            (other, *ordering, matches!(constant.as_ref()?, Constant::Named | Constant::Variant))
        }
        Claim::Matches { variant, has_fields: false } => (variant, Ordering::Equal, true),
        _ => return None,
    };
    (!is_prelude(point.tokens())).then_some((point, ordering, is_named))
}

impl<'a> Lines<'a> {
    pub fn find(atoms: &'a [Atom<'a>]) -> Self {
        // Variants that are only told apart need no values, and may be of any type.
        let needs_values = |atom: &&Atom| point(atom).is_some() && super::facts::variant(atom).is_none();
        let mut line_of: HashMap<_, _> =
            atoms.iter().filter(needs_values).map(|atom| (atom.subject.id, None)).collect();
        let mut lines = Vec::new();
        for (index, atom) in atoms.iter().enumerate() {
            if let Some(line @ None) = line_of.get_mut(&atom.subject.id)
                && point(atom).is_some_and(|(_, _, is_named)| is_named)
            {
                *line = Some(lines.len());
                lines.push(Line { atom: index, subject: &atom.subject, points: Vec::new() });
            }
        }
        let mut indices = HashMap::new();
        let place = |atom: &'a Atom<'a>| {
            let (line, (point, ordering, is_named)) = ((*line_of.get(&atom.subject.id)?)?, point(atom)?);
            let points = &mut lines[line].points;
            let index = *indices.entry((line, point.id)).or_insert(points.len());
            if index == points.len() {
                points.push((point, is_named));
            }
            Some((line, index, ordering))
        };
        let places = atoms.iter().map(place).collect();
        Self { lines, places }
    }

    /// Whether it depends on the constants' values that a subject can be as the `tested` atoms say.
    pub fn could_rule_out(&self, tested: impl Iterator<Item = usize>) -> bool {
        let mut first_points = vec![None; self.lines.len()];
        tested.filter_map(|atom| self.places[atom]).any(|(line, point, _)| {
            *first_points[line].get_or_insert(point) != point || is_end_of_type(self.lines[line].points[point].0)
        })
    }

    /// Holds if `fault` does both when all atoms on lines hold and when none does.
    pub fn regardless(&self, fault: &Condition) -> Condition {
        let with = |holds| {
            fault.replace(&mut |&atom| self.places[atom].map_or(Formula::Leaf(atom), |_| Formula::Constant(holds)))
        };
        Formula::all(vec![with(false), with(true)])
    }

    pub fn has_every_atom(&self) -> bool {
        self.places.iter().all(Option::is_some)
    }

    /// What must hold of the lines for some values of all else to satisfy `fault`.
    pub fn remainder(&self, fault: &Condition, model: &Model, budget: &mut Budget) -> Result<Condition, TooHard> {
        // The atoms on lines pass through as tests of variables that the model lacks.
        let variables = model.domains.len();
        let mut rest = fault.replace(&mut |&atom| match self.places[atom] {
            Some(_) => Formula::Leaf(Test { variable: variables + atom, values: 0..=0 }),
            None => model.test(atom),
        });
        for (variable, values) in model.domains.iter().enumerate() {
            rest = rest.for_some(variable, values, budget)?;
        }
        let points: usize = self.lines.iter().map(|line| line.points.len()).sum();
        let work = self.lines.iter().fold(rest.size() + points, |work, line| work.saturating_mul(line.values()));
        Budget(COMPARISONS).spend(work)?;
        Ok(rest.replace(&mut |test| Formula::Leaf(test.variable - variables)))
    }

    /// A `const` item that fails, with a witness, if some values satisfy `remainder`.
    pub fn refutation(&self, remainder: &Condition, goal: Goal) -> TokenStream {
        let (first_line, help) = match goal {
            Goal::Disjoint => (
                "two of these rows can both be taken [nondeterministic]\nnote: both hold when ",
                "\nhelp: make the guards exclude each other, make one `guard: else`, or give each row a `priority`",
            ),
            Goal::Total => (
                "these triggerless rows leave a case uncovered [not-total]\nnote: none holds when ",
                "\nhelp: add a row with `guard: else`",
            ),
        };
        let witness = self.lines.iter().enumerate().map(|(index, line)| {
            let subject = format!("{}{}", if index == 0 { "" } else { " and " }, line.subject.text());
            let (names, at) = (line.points.iter().map(|(point, _)| point.text()), format_ident!("__at{index}"));
            quote!(#subject, __machine::constants::relation(#at), __machine::constants::name(#at, &[#(#names),*]),)
        });
        let message = quote!(__machine::constants::Message::of(&[#first_line, #(#witness)* #help]).as_str());
        let (holds, start) = (self.expression(remainder), located(self.lines[0].subject.root()));
        let mut search = quote_spanned!(start=> if #holds { ::core::panic!("{}", #message); });
        for (index, line) in self.lines.iter().enumerate() {
            let [name, at, compared] = ["line", "at", "compared"].map(|name| format_ident!("__{name}{index}"));
            let (scale, count) = (scale_of_values(), line.values());
            let points = line.points.iter().map(|(point, _)| value(point));
            search = quote! {
                let __values = [#(#points),*];
                let #name = #scale.line(&__values);
                let mut #at = 0;
                while #at < #count {
                    if let ::core::option::Option::Some(#compared) = #name.compare(#at) { #search }
                    #at += 1;
                }
            };
        }
        quote!(const _: () = { #search };)
    }

    fn expression(&self, formula: &Condition) -> TokenStream {
        match formula {
            Formula::Constant(holds) => quote!(#holds),
            Formula::Leaf(atom) => {
                let Some((line, point, ordering)) = self.places[*atom] else { return quote!(true) };
                let (compared, ordering) = (format_ident!("__compared{line}"), ordering as i8);
                quote!((#compared[#point] == #ordering))
            }
            Formula::Not(inner) => {
                let inner = self.expression(inner);
                quote!(!#inner)
            }
            Formula::AtLeast(needed, parts) => {
                let parts = parts.iter().map(|part| self.expression(part));
                quote!(__machine::constants::at_least(#needed, &[#(#parts),*]))
            }
        }
    }
}

impl Line<'_> {
    /// How many values the build tries: NaN, and each point with its two neighbours.
    fn values(&self) -> usize {
        1 + 3 * self.points.len()
    }

    fn named(&self) -> impl Iterator<Item = &Term<'_>> {
        self.points.iter().filter(|(_, is_named)| *is_named).map(|(point, _)| *point)
    }

    /// The assumption in words, and a statement that confirms that the subject has its constants' type.
    pub fn confirmation(&self, scope: Scope) -> (String, TokenStream) {
        let names = crate::check::words::list(self.named().map(|point| format!("`{}`", point.text())));
        let outcome = if scope.goal == Goal::Disjoint { "keep the rows apart" } else { "leave no case uncovered" };
        let words = format!("the values of {names} {outcome}");
        (words, self.named().take(1).map(|point| scope.call("alike", &[self.subject, point])).collect())
    }
}

/// An expression for the runtime's scale of the array `__values`.
pub(super) fn scale_of_values() -> TokenStream {
    quote!(
        ({
            use __machine::constants::{HasNoScale as _, HasScale as _};
            __machine::constants::returned(&|| (&__machine::constants::Probe(&__values[0])).scale())
        })
    )
}

/// Whether it is spelt as a constant is that its type has no value beyond, such as `u8::MAX` or `Duration::ZERO`.
fn is_end_of_type(point: &Term) -> bool {
    let tokens = point.tokens();
    tokens.len() > 1 && term::is_path(tokens) && matches!(&*tokens[tokens.len() - 1].text, "MAX" | "MIN" | "ZERO")
}
