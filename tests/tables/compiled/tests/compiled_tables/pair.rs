//! One compiled machine beside the stepper. Each call goes to both, and what the machine does goes to the ledger.

use std::fmt::Write;

use machine_graph::Graph;
use machine_random_tables::ledger::{Fate, Ledger, Request};
use machine_random_tables::table::{Name, Table, is_undo};

use crate::machines::{self, Compiled};
use crate::script::{Asked, Context, End};
use crate::stepped::Stepped;

/// A loop that runs to the step limit is not printed whole.
const QUESTIONS_SHOWN: usize = 20;

/// What can be seen of one call from outside.
#[derive(Debug, PartialEq)]
pub struct Seen {
    /// `None` if the start failed.
    leaf: Option<Name>,
    pub end: End,
    pub asked: Vec<Asked>,
}

pub struct Pair<'a> {
    /// `None` if its start failed.
    compiled: Option<Box<dyn Compiled>>,
    pub stepped: Stepped<'a>,
    /// The contexts of those two.
    pub contexts: [Context; 2],
    pub ledger: Ledger,
    calls: u32,
    pub story: String,
}

/// The story of a difference between the two.
type Difference = String;

impl<'a> Pair<'a> {
    /// The ledger judges the rules of `table`.
    pub fn start(
        seed: u64,
        table: &Table,
        graph: &'a Graph,
        contexts: [Context; 2],
    ) -> Result<(Self, Seen), Difference> {
        let compiled = machines::start(seed, contexts[0].clone());
        let (stepped, end) = Stepped::start(graph, table.step_limit, contexts[1].clone());
        let is_dropped = match end {
            End::Rests => false,
            End::Fails => table.can_fail,
            End::StepLimit => table.start_can_fail(),
        };
        let stepped_leaf = (!is_dropped).then(|| stepped.leaf());
        let (ledger, story) = (Ledger::new(table.clone(), 1), table.to_string());
        let mut pair = Self { compiled, stepped, contexts, ledger, calls: 0, story };
        // A start does not always say how it ended.
        let seen = pair.compare("start", [end, end], stepped_leaf)?;
        Ok((pair, seen))
    }

    pub fn has_started(&self) -> bool {
        self.compiled.is_some()
    }

    /// Fires the event, or with none, resumes. `None` if the machine has no such call.
    pub fn call(&mut self, event: Option<Name>) -> Result<Option<Seen>, Difference> {
        let ends = self.compiled.as_mut().and_then(|compiled| match event {
            Some(event) => Some([compiled.fire_named(event), self.stepped.fire(event)]),
            None => Some([compiled.try_resume()?, self.stepped.resume()]),
        });
        ends.map(|ends| self.compare(event.unwrap_or("resume"), ends, Some(self.stepped.leaf()))).transpose()
    }

    fn compare(&mut self, call: &str, ends: [End; 2], stepped_leaf: Option<Name>) -> Result<Seen, Difference> {
        let leaves = [self.compiled.as_ref().map(|compiled| compiled.leaf()), stepped_leaf];
        let [compiled, stepped] = [0, 1].map(|side| {
            let asked = std::mem::take(&mut self.contexts[side].script().asked);
            Seen { leaf: leaves[side], end: ends[side], asked }
        });
        self.tell(call, &compiled);
        if compiled != stepped {
            self.tell("but the stepper", &stepped);
            return Err(format!("the machine and the stepper differ\n{}", self.story));
        }

        let mut arrivals = self.stepped.take_arrivals().into_iter().peekable();
        for asked in 0..=compiled.asked.len() {
            while let Some(arrival) = arrivals.next_if(|arrival| arrival.after == asked) {
                self.ledger.arrive(arrival.within, arrival.target);
            }
            if let Some(&Asked::Action { name, completes, .. }) = compiled.asked.get(asked) {
                self.book(name, completes);
            }
        }
        Ok(compiled)
    }

    /// A plain machine has no keys: each call is a new one, and an undo ends the newest effect that it can.
    fn book(&mut self, action: Name, completes: bool) {
        self.calls += 1;
        let undoes = if is_undo(action) { self.ledger.newest_effect(action) } else { None };
        let request = Request { action, argument: None, key: self.calls.to_string(), undoes };
        self.ledger.serve(&request, if completes { Fate::Done } else { Fate::Refused });
    }

    fn tell(&mut self, call: &str, Seen { leaf, end, asked }: &Seen) {
        let shown = &asked[..asked.len().min(QUESTIONS_SHOWN)];
        _ = writeln!(self.story, "> {call}: {end:?} in {leaf:?} after {} questions: {shown:?}", asked.len());
    }
}
