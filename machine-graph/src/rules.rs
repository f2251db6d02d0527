//! The verdict on a rule as data, for the check that reports it and for tools that replay its path.

use machine_step::explore::Input;
use machine_step::proof::{Breach, Prover, Scope, TooLong};

use crate::graph::{self, Graph, Trigger, trigger_text};
use crate::{sort, table};

/// The happenings that the searches of one table may look at: some seconds of an unoptimised macro.
pub const BUDGET: usize = 2_000_000;

/// The shortest path that breaks a rule.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The path.
    pub breach: Breach,
    /// Whether only a retry, a `resume` or an undo that goes wrong leads there, which makes it a warning.
    pub is_warning: bool,
}

/// Proves `rule` of one version, or finds a path that breaks it. Which path does not depend on the order of rows.
///
/// # Errors
/// If the `budget` runs out first.
pub fn counterexample(
    graph: &Graph,
    rule: &table::Rule,
    budget: &mut usize,
) -> Result<Option<Counterexample>, TooLong> {
    let Some(rule) = graph::rule(graph, rule) else { return Ok(None) };
    let mut prover = Prover { graph, budget: *budget, order: &|inputs| by_name(graph, inputs) };
    let mut shortest = |scope| {
        let name = |breach: &Breach| breach.watched.map(|action| graph.actions[action].name.text.clone());
        Ok(prover.breaches(rule, scope)?.into_iter().min_by_key(|breach| (breach.path.len(), name(breach))))
    };
    let any = shortest(Scope::Everything);
    let found = match (if matches!(any, Ok(None)) { Ok(None) } else { shortest(Scope::Ordinary) }, any) {
        (Ok(Some(breach)), _) => Ok(Some(Counterexample { breach, is_warning: false })),
        (_, any) => any.map(|breach| breach.map(|breach| Counterexample { breach, is_warning: true })),
    };
    *budget = prover.budget;
    found
}

/// Puts `inputs` in an order that does not depend on that of the rows.
pub(crate) fn by_name(graph: &Graph, inputs: &mut [Input]) {
    sort::by_key(inputs, |input| match *input {
        Input::Adopt(state) => &*graph.states[state].name.text,
        Input::Event(event) => trigger_text(graph, Trigger::Event(event)),
        Input::Timer(timer) => trigger_text(graph, Trigger::Timer(timer)),
        _ => "",
    });
}
