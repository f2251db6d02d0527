//! Reasoning about the guards of one group: can two hold at once, can none hold, can a row ever win?
//!
//! Tokens become formulas ([`read`]), then tests of finite variables ([`model`]), which a bounded search decides
//! ([`formula`]). A macro sees no types, so a proof keeps the fewest [`facts`] about them that it needs, and rustc
//! confirms those.

mod facts;
mod formula;
mod model;
mod read;
mod term;
mod tokens;

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use self::facts::{Fact, Facts, Kind};
use self::formula::{Assignment, Budget, Formula, Test, TooHard};
use self::model::Model;
use self::read::{Atom, Condition, Reader};
use crate::Assertion;
use crate::sort;
use crate::table::Row;

/// The steps that a group's searches may take, for each comparison in it. Hundreds of rows on one subject fit.
const STEPS_PER_ATOM: usize = 2_000;
/// The most that they may take: about a second of an unoptimised macro.
const STEPS: usize = 1_500_000;

/// Values for which guards do what they should not.
pub(super) struct Witness {
    /// The rows that hold, as indices of the group.
    pub rows: Vec<usize>,
    /// Empty if it does not depend on any value.
    pub values: String,
    /// Why the values might be impossible all the same.
    pub doubt: Option<String>,
}

/// Why a row never wins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dead {
    Unsatisfiable,
    Outranked,
}

/// What is known of one group's guards.
#[derive(Default)]
pub(super) struct Verdict {
    /// Two rows of one rank that hold together.
    pub overlap: Option<Witness>,
    /// Values for which no row holds. Only sought if the group must be total.
    pub gap: Option<Witness>,
    /// For each row.
    pub dead: Vec<Option<Dead>>,
    pub assertions: Vec<Assertion>,
}

/// Judges `rows`, which are in the order that they are tried and include no `else`.
pub(super) fn judge(rows: &[&Rc<Row>], must_be_total: bool) -> Verdict {
    let unknown = || Verdict { dead: vec![None; rows.len()], ..Verdict::default() };
    if rows.len() <= 1 && !must_be_total && rows.iter().all(|row| is_plainly_satisfiable(row)) {
        return unknown();
    }
    let cut = |row: &&Rc<Row>| row.conditions().iter().map(|condition| tokens::cut(condition.tokens.clone())).collect();
    let expressions: Vec<Vec<_>> = rows.iter().map(cut).collect();
    let attempt = |opaque| {
        let mut reader = Reader::default();
        let read = |index: usize| reader.guard(index, rows[index].bindings(), &expressions[index], opaque);
        let guards = (0..rows.len()).map(read).collect();
        let doubt = match reader.changing {
            _ if opaque => Some("these guards are too large to compare in detail".into()),
            changing => {
                changing.map(|term| format!("`{}` may have another value each time that it is read", term.text()))
            }
        };
        let budget = Budget(STEPS.min(STEPS_PER_ATOM * (reader.atoms.len() + 1)));
        Prover {
            rows,
            atoms: &reader.atoms,
            guards,
            facts: facts::plausible(&reader.atoms),
            asserted: HashSet::new(),
            doubt,
            budget,
        }
        .verdict(must_be_total)
    };
    attempt(false).or_else(|TooHard| attempt(true)).unwrap_or_else(|TooHard| {
        let doubt = || Some("these guards are too many to compare".into());
        let overlap = ranks(rows).find(|rank| rank.len() > 1);
        Verdict {
            overlap: overlap.map(|rank| Witness { rows: rank.collect(), values: String::new(), doubt: doubt() }),
            gap: must_be_total.then(|| Witness { rows: Vec::new(), values: String::new(), doubt: doubt() }),
            ..unknown()
        }
    })
}

/// Most guards are one test, which needs no reading.
fn is_plainly_satisfiable(row: &Row) -> bool {
    match row.conditions() {
        [] => true,
        [only] => !only.text.contains(['&', '!']) && !only.text.contains("false"),
        _ => false,
    }
}

/// The runs of rows with one priority.
fn ranks(rows: &[&Rc<Row>]) -> impl Iterator<Item = Range<usize>> {
    let priority = |row: &Row| row.priority.as_ref().map(|priority| priority.value);
    rows.chunk_by(move |a, b| priority(a) == priority(b)).scan(0, |start, rank| {
        *start += rank.len();
        Some(*start - rank.len()..*start)
    })
}

struct Prover<'a> {
    rows: &'a [&'a Rc<Row>],
    atoms: &'a [Atom<'a>],
    guards: Vec<Condition>,
    facts: Facts,
    /// What is asserted once is not again, so that a wrong type is one error.
    asserted: HashSet<Fact>,
    doubt: Option<String>,
    budget: Budget,
}

impl Prover<'_> {
    fn verdict(mut self, must_be_total: bool) -> Result<Verdict, TooHard> {
        let mut verdict = Verdict::default();
        if must_be_total {
            let none_holds = Formula::any(self.guards.clone()).negated();
            verdict.gap = self.refute(&none_holds, "total", &mut verdict.assertions)?;
        }
        let ties: Vec<_> = ranks(self.rows).filter(|rank| rank.len() > 1).collect();
        if !ties.is_empty() {
            let two_hold = ties.iter().map(|rank| Formula::at_least(2, self.guards[rank.clone()].to_vec()));
            verdict.overlap = self.refute(&Formula::any(two_hold.collect()), "disjoint", &mut verdict.assertions)?;
        }
        if let Some(overlap) = &mut verdict.overlap {
            let tie = ties.iter().find(|rank| overlap.rows.iter().filter(|row| rank.contains(row)).count() > 1);
            overlap.rows.retain(|row| tie.is_none_or(|tie| tie.contains(row)));
        }
        verdict.dead = self.dead_rows();
        Ok(verdict)
    }

    /// Finds values that satisfy `fault`, or else asserts the facts that rule it out.
    fn refute(
        &mut self,
        fault: &Condition,
        claim: &str,
        assertions: &mut Vec<Assertion>,
    ) -> Result<Option<Witness>, TooHard> {
        let model = Model::new(self.atoms, &self.facts);
        if let Some(assignment) = self.solve(fault, &model)? {
            return Ok(Some(self.witness(&model, &assignment)));
        }
        let mut needed = self.facts.clone();
        let mut boldest_first: Vec<_> = self.facts.iter().map(|(&fact, &atom)| (fact, atom)).collect();
        sort::ascending(&mut boldest_first);
        for &(fact, atom) in &boldest_first {
            needed.remove(&fact);
            let can_spare = self.budget.spend(self.atoms.len()).is_ok()
                && matches!(self.solve(fault, &Model::new(self.atoms, &needed)), Ok(None));
            if !can_spare {
                needed.insert(fact, atom);
            }
        }
        for ((kind, subject), atom) in boldest_first.into_iter().filter(|(fact, _)| needed.contains_key(fact)) {
            let stronger = match kind {
                Kind::Integer => Kind::Unsigned,
                Kind::Variants => Kind::Exhaustive,
                _ => kind,
            };
            if !self.asserted.contains(&(stronger, subject)) && self.asserted.insert((kind, subject)) {
                let row = self.rows[self.atoms[atom].row];
                let tokens = facts::assertion((kind, subject), self.atoms, atom, row.bindings(), claim);
                assertions.push(Assertion { row: Rc::clone(row), tokens });
            }
        }
        Ok(None)
    }

    fn solve(&mut self, condition: &Condition, model: &Model) -> Result<Option<Assignment>, TooHard> {
        tests(condition, model).satisfy(&model.domains, &mut self.budget)
    }

    fn witness(&self, model: &Model, assignment: &Assignment) -> Witness {
        let rows = (0..self.rows.len()).filter(|&row| tests(&self.guards[row], model).holds(assignment)).collect();
        let guess =
            || "the proof does not look into calls or constants, or at how different expressions are related".into();
        let doubt = self.doubt.clone().or_else(|| model.is_guess(assignment).then(guess));
        Witness { rows, values: model.describe(assignment), doubt }
    }

    /// A row that is too hard to judge lives.
    fn dead_rows(&mut self) -> Vec<Option<Dead>> {
        self.facts.retain(|(kind, _), _| kind.is_evident());
        let model = Model::new(self.atoms, &self.facts);
        let mut dead = Vec::new();
        for rank in ranks(self.rows) {
            for row in rank.clone() {
                let guard = self.guards[row].clone();
                dead.push(if !is_plainly_satisfiable(self.rows[row]) && self.is_impossible(&guard, &model) {
                    Some(Dead::Unsatisfiable)
                } else if rank.start > 0 && self.budget.spend(self.atoms.len()).is_ok() {
                    let wins = Formula::all(vec![guard, Formula::any(self.guards[..rank.start].to_vec()).negated()]);
                    self.is_impossible(&wins, &model).then_some(Dead::Outranked)
                } else {
                    None
                });
            }
        }
        dead
    }

    fn is_impossible(&mut self, condition: &Condition, model: &Model) -> bool {
        matches!(self.solve(condition, model), Ok(None))
    }
}

fn tests(condition: &Condition, model: &Model) -> Formula<Test> {
    condition.replace(&mut |&atom| model.test(atom))
}
