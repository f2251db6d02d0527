//! Reasoning about the guards of one group: can two hold at once, can none hold, can a row ever win?
//!
//! Tokens become formulas ([`read`]), then tests of finite variables ([`model`]), which a bounded search decides
//! ([`formula`]). A macro sees no types and no constant's value, so the [`prover`] keeps the fewest [`facts`] about
//! them that it needs, and has rustc [`confirm`] those and compare the [`constants`].

mod confirm;
mod constants;
mod equality;
mod facts;
mod formula;
mod model;
mod pattern;
mod prover;
mod read;
mod term;
mod tokens;
mod variants;
mod witness;

use std::ops::Range;
use std::rc::Rc;

use self::formula::TooHard;
use self::prover::Prover;
use self::read::{Depth, Reader};
use self::tokens::Token;
use crate::Assertion;
use crate::table::{Row, Table};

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

impl Verdict {
    fn is_proved(&self) -> bool {
        self.overlap.is_none() && self.gap.is_none()
    }
}

/// Which answers the guards of a group can give. What hangs on a type or a constant counts as possible.
pub(super) struct Answers {
    /// For each row, why it is never the one that is taken.
    pub dead: Vec<Option<Dead>>,
    /// Whether one of the guards always holds.
    pub is_total: bool,
}

/// The guards of one group.
struct Guards<'a> {
    table: &'a Table,
    /// In the order that they are tried, with no `else`.
    rows: &'a [&'a Rc<Row>],
    /// The conditions of each row.
    expressions: Vec<Vec<Vec<Token>>>,
}

impl<'a> Guards<'a> {
    fn new(table: &'a Table, rows: &'a [&'a Rc<Row>]) -> Self {
        let cut =
            |row: &&Rc<Row>| row.conditions().iter().map(|condition| tokens::cut(condition.tokens.clone())).collect();
        Self { table, rows, expressions: rows.iter().map(cut).collect() }
    }

    /// Reads the guards to `depth`. Also tells whether [`Depth::Measured`] would read more.
    fn prove<T>(&self, depth: Depth, ask: impl FnOnce(Prover) -> T) -> (T, bool) {
        let mut reader = Reader::new(depth, &self.table.generics);
        let guards = reader.guards(self.rows, &self.expressions);
        (ask(Prover::new(self, &reader, &guards)), reader.could_measure)
    }

    fn too_many(&self, must_be_total: bool) -> Verdict {
        let witness =
            |rows| Witness { rows, values: String::new(), doubt: Some("these guards are too many to compare".into()) };
        Verdict {
            overlap: ranks(self.rows).find(|rank| rank.len() > 1).map(|rank| witness(rank.collect())),
            gap: must_be_total.then(|| witness(Vec::new())),
            dead: vec![None; self.rows.len()],
            assertions: Vec::new(),
        }
    }
}

/// Judges `rows`, which are in the order that they are tried and include no `else`.
pub(super) fn judge(table: &Table, rows: &[&Rc<Row>], must_be_total: bool) -> Verdict {
    if rows.len() <= 1 && !must_be_total && rows.iter().all(|row| is_plainly_satisfiable(row)) {
        return Verdict { dead: vec![None; rows.len()], ..Verdict::default() };
    }
    let guards = Guards::new(table, rows);
    let attempt = |depth| guards.prove(depth, |prover| prover.verdict(must_be_total));
    let Ok(mut verdict) = attempt(Depth::Flat).0 else {
        return attempt(Depth::Opaque).0.unwrap_or_else(|TooHard| guards.too_many(must_be_total));
    };
    for depth in [Depth::Nested, Depth::Measured] {
        if verdict.is_proved() {
            break;
        }
        let (Ok(deeper), could_measure) = attempt(depth) else { break };
        verdict = deeper;
        if !could_measure {
            break;
        }
    }
    verdict
}

/// Whether it is plain without reading them that [`answers`] would rule nothing out.
pub(super) fn can_answer_anything(rows: &[&Rc<Row>], has_fallback: bool) -> bool {
    (!has_fallback || matches!(rows, [only] if is_plainly_refutable(only)))
        && ranks(rows).nth(1).is_none()
        && rows.iter().all(|row| is_plainly_satisfiable(row))
}

/// What `rows`, as given to [`judge`], can answer. Whether they are total is only sought if `has_fallback`.
pub(super) fn answers(table: &Table, rows: &[&Rc<Row>], has_fallback: bool) -> Answers {
    let ask = |mut prover: Prover| Answers {
        dead: prover.dead_rows(true),
        is_total: has_fallback && prover.is_evidently_total(),
    };
    Guards::new(table, rows).prove(Depth::Measured, ask).0
}

/// Whether it is one comparison or call, which some value fails.
fn is_plainly_refutable(row: &Row) -> bool {
    matches!(row.conditions(), [only] if !only.text.contains(['|', '!']) && !only.text.contains("true"))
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
