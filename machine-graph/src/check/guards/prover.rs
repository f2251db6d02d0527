//! The proofs about one group, on one reading of its guards.

use std::collections::HashSet;
use std::rc::Rc;

use super::confirm::{Confirmation, Goal, Scope};
use super::constants::Lines;
use super::facts::{self, Fact, Facts, Kind};
use super::formula::{Assignment, Budget, Formula, Test, TooHard};
use super::model::Model;
use super::read::{Condition, Depth, Reader};
use super::{Dead, Guards, Verdict, Witness, is_plainly_satisfiable, ranks};
use crate::{Assertion, sort};

/// The steps that a group's searches may take, for each comparison in it. Hundreds of rows on one subject fit.
const STEPS_PER_ATOM: usize = 2_000;
/// The most that they may take: about a second of an unoptimised macro.
const STEPS: usize = 1_500_000;
/// A witness with more values than this is not searched for those that it can do without.
const SHORTENED: usize = 32;

pub(super) struct Prover<'a> {
    group: &'a Guards<'a>,
    reader: &'a Reader<'a>,
    guards: &'a [Condition],
    facts: Facts,
    /// What is asserted once is not again, so that a wrong type is one error.
    asserted: HashSet<Fact>,
    assertions: Vec<Assertion>,
    budget: Budget,
}

impl<'a> Prover<'a> {
    pub fn new(group: &'a Guards<'a>, reader: &'a Reader<'a>, guards: &'a [Condition]) -> Self {
        Self {
            group,
            reader,
            guards,
            facts: facts::plausible(&reader.atoms, reader.depth),
            asserted: HashSet::new(),
            assertions: Vec::new(),
            budget: Budget(STEPS.min(STEPS_PER_ATOM * (reader.atoms.len() + 1))),
        }
    }

    pub fn verdict(mut self, must_be_total: bool) -> Result<Verdict, TooHard> {
        let mut verdict = Verdict::default();
        if must_be_total {
            verdict.gap = self.refute(&self.none_holds(), Goal::Total)?;
        }
        let ties: Vec<_> = ranks(self.group.rows).filter(|rank| rank.len() > 1).collect();
        if !ties.is_empty() {
            let two_hold = ties.iter().map(|rank| Formula::at_least(2, self.guards[rank.clone()].to_vec()));
            verdict.overlap = self.refute(&Formula::any(two_hold.collect()), Goal::Disjoint)?;
        }
        if let Some(overlap) = &mut verdict.overlap {
            let tie = ties.iter().find(|rank| overlap.rows.iter().filter(|row| rank.contains(row)).count() > 1);
            overlap.rows.retain(|row| tie.is_none_or(|tie| tie.contains(row)));
        }
        if verdict.is_proved() {
            let goal = if ties.is_empty() { Goal::Total } else { Goal::Disjoint };
            let mut seen = HashSet::new();
            for (row, premise) in &self.reader.premises {
                let confirmation = self.scope(*row, goal).premise(premise);
                if seen.insert(confirmation.1.to_string()) {
                    self.assert(*row, confirmation);
                }
            }
        }
        verdict.dead = self.dead_rows(false);
        verdict.assertions = self.assertions;
        Ok(verdict)
    }

    fn none_holds(&self) -> Condition {
        Formula::any(self.guards.to_vec()).negated()
    }

    /// Finds values that satisfy `fault`, or else asserts what rules it out.
    fn refute(&mut self, fault: &Condition, goal: Goal) -> Result<Option<Witness>, TooHard> {
        let model = Model::new(&self.reader.atoms, &self.facts);
        let Some(mut assignment) = self.solve(fault, &model)? else {
            self.assert_needed_facts(fault, goal);
            return Ok(None);
        };
        if self.reader.is_deep() {
            shorten(&mut assignment, &tests(fault, &model));
            let lines = Lines::find(&self.reader.atoms);
            if lines.could_rule_out(model.tested_atoms(&assignment)) && model.unknown_order(&assignment).is_none() {
                match self.leave_to_build(fault, goal, &model, &lines) {
                    Ok(true) => return Ok(None),
                    Ok(false) => {
                        // Values that need no constant to be this or that cannot contradict themselves.
                        let without = self.solve(&lines.regardless(fault), &model)?;
                        assignment =
                            without.filter(|without| tests(fault, &model).holds(without)).unwrap_or(assignment);
                    }
                    Err(TooHard) => {
                        let doubt = Some("these guards name too many constants for the build to compare".into());
                        return Ok(Some(Witness { values: String::new(), doubt, ..self.witness(&model, &assignment) }));
                    }
                }
            }
        }
        Ok(Some(self.witness(&model, &assignment)))
    }

    /// Whether only the values of constants could satisfy `fault`. If so, the build is asked to try them.
    fn leave_to_build(&mut self, fault: &Condition, goal: Goal, model: &Model, lines: &Lines) -> Result<bool, TooHard> {
        let remainder = lines.remainder(fault, model, &mut self.budget)?;
        if matches!(remainder, Formula::Constant(true)) {
            return Ok(false);
        }
        if !lines.has_every_atom() {
            let otherwise = Formula::all(vec![fault.clone(), remainder.clone().negated()]);
            if self.solve(&otherwise, model)?.is_some() {
                return Ok(false);
            }
            self.assert_needed_facts(&otherwise, goal);
        }
        for (index, line) in lines.lines.iter().enumerate() {
            let row = self.reader.atoms[line.atom].row;
            let (words, mut tokens) = line.confirmation(self.scope(row, goal));
            tokens.extend((index == 0).then(|| lines.refutation(&remainder, goal)));
            self.assert(row, (words, tokens));
        }
        Ok(true)
    }

    /// Asserts the fewest facts with which `fault` is still impossible.
    fn assert_needed_facts(&mut self, fault: &Condition, goal: Goal) {
        let atoms = &self.reader.atoms;
        let mut needed = self.facts.clone();
        let mut boldest_first: Vec<_> = self.facts.iter().map(|(&fact, &atom)| (fact, atom)).collect();
        sort::ascending(&mut boldest_first);
        for &(fact, atom) in &boldest_first {
            needed.remove(&fact);
            if self.budget.spend(atoms.len()).is_err() || !self.is_impossible(fault, &Model::new(atoms, &needed)) {
                needed.insert(fact, atom);
            }
        }
        for (fact @ (kind, subject), atom) in boldest_first.into_iter().filter(|(fact, _)| needed.contains_key(fact)) {
            let stronger = match kind {
                Kind::Integer => Kind::Unsigned,
                Kind::Variants => Kind::Exhaustive,
                _ => kind,
            };
            if !self.asserted.contains(&(stronger, subject)) && self.asserted.insert(fact) {
                let row = atoms[atom].row;
                self.assert(row, self.scope(row, goal).fact(fact, atoms, atom));
            }
        }
    }

    fn scope(&self, row: usize, goal: Goal) -> Scope<'a> {
        let table = self.group.table;
        Scope { table, row: self.group.rows[row], goal, is_lenient: !table.strict && !self.reader.is_deep() }
    }

    fn assert(&mut self, row: usize, (assumption, tokens): Confirmation) {
        self.assertions.push(Assertion { row: Rc::clone(self.group.rows[row]), assumption, tokens });
    }

    fn solve(&mut self, condition: &Condition, model: &Model) -> Result<Option<Assignment>, TooHard> {
        tests(condition, model).satisfy(&model.domains, &mut self.budget)
    }

    fn is_impossible(&mut self, condition: &Condition, model: &Model) -> bool {
        matches!(self.solve(condition, model), Ok(None))
    }

    fn witness(&self, model: &Model, assignment: &Assignment) -> Witness {
        let rows = (0..self.guards.len()).filter(|&row| tests(&self.guards[row], model).holds(assignment)).collect();
        if let Some(doubt) = model.unknown_order(assignment) {
            return Witness { rows, values: String::new(), doubt: Some(doubt) };
        }
        let doubt = match &self.reader.changing {
            _ if self.reader.depth == Depth::Opaque => Some("these guards are too large to compare in detail".into()),
            Some(term) => Some(format!("`{}` may have another value each time that it is read", term.text())),
            None => model.doubt(assignment),
        };
        Witness { rows, values: model.describe(assignment), doubt }
    }

    /// Why each row never wins, if the tokens all but show that. A row that is too hard to judge lives.
    pub fn dead_rows(&mut self, knows_prelude: bool) -> Vec<Option<Dead>> {
        let (rows, atoms) = (self.group.rows, &self.reader.atoms);
        let is_ranked = ranks(rows).nth(1).is_some();
        if !is_ranked && rows.iter().all(|row| is_plainly_satisfiable(row)) {
            return vec![None; rows.len()];
        }
        let model = Model::new(atoms, &facts::evident(&self.facts, atoms, knows_prelude));
        let mut dead = Vec::new();
        for rank in ranks(rows) {
            for row in rank.clone() {
                let guard = self.guards[row].clone();
                dead.push(if !is_plainly_satisfiable(rows[row]) && self.is_impossible(&guard, &model) {
                    Some(Dead::Unsatisfiable)
                } else if rank.start > 0 && self.budget.spend(atoms.len()).is_ok() {
                    let wins = Formula::all(vec![guard, Formula::any(self.guards[..rank.start].to_vec()).negated()]);
                    self.is_impossible(&wins, &model).then_some(Dead::Outranked)
                } else {
                    None
                });
            }
        }
        dead
    }

    /// Whether the tokens all but show that one of the guards always holds.
    pub fn is_evidently_total(&mut self) -> bool {
        let atoms = &self.reader.atoms;
        let model = Model::new(atoms, &facts::evident(&self.facts, atoms, true));
        self.is_impossible(&self.none_holds(), &model)
    }
}

fn tests(condition: &Condition, model: &Model) -> Formula<Test> {
    condition.replace(&mut |&atom| model.test(atom))
}

/// Drops the values that `formula` holds without, such as those of a field of another variant.
fn shorten(assignment: &mut Assignment, formula: &Formula<Test>) {
    if assignment.len() > SHORTENED {
        return;
    }
    for index in (0..assignment.len()).rev() {
        let value = assignment.remove(index);
        if !formula.holds(assignment) {
            assignment.insert(index, value);
        }
    }
}
