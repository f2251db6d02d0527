//! Whether a rule holds on every path, and the shortest path that breaks it.
//!
//! A search over few, blurred positions proves most rules. A path that it finds is taken again exactly, and if that
//! breaks nothing, an exact search decides. So a path that is reported is one that can be taken.
//!
//! Where there are regions, the first search follows only those that have a bearing on the rule, and sums up the others.
//! What it finds is looked for again in the whole product, unless that is too large.

mod clusters;
mod migration;
mod product;
mod reach;
mod search;
mod view;

pub use migration::{Counterparts, Uncovered, covers, may_orphan};
pub use reach::{Reach, Standstill, Visit};

use self::search::{Goal, Search};
use crate::explore::{Input, Transition};
use crate::graph::{ActionId, ChildId, Details, Graph, Rule};

/// A path that breaks a rule.
#[derive(Clone, Debug)]
pub struct Breach {
    /// The action whose effect the rule is about. `None` if this version never runs it.
    pub watched: Option<ActionId>,
    /// The transitions. The last one's happenings end with the start or the arrival that breaks the rule.
    pub path: Vec<Transition>,
}

/// The searches have used up their budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLong;

/// Which paths count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All that the running code can take.
    Everything,
    /// Those on which nobody retries or resumes, a creation does not fail, an undo that gives up has done nothing, an
    /// undo that no row asks for completes, and only a named undo needs anything.
    /// A table that only other paths fault gets a warning.
    Ordinary,
}

/// How regions are searched. Tests compare the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Apart, but together where that is quick or makes a path exact.
    Fastest,
    /// Only those together that depend on one another.
    Apart,
    /// All together.
    Whole,
}

/// Proves the rules of one version.
pub struct Prover<'a, D: Details> {
    /// That version.
    pub graph: &'a Graph<D>,
    /// How many more happenings the searches may look at.
    pub budget: usize,
    /// Puts the inputs of one position in the order in which they are tried, which decides between equally short paths.
    pub order: &'a dyn Fn(&mut [Input]),
}

impl<D: Details> Prover<'_, D> {
    /// For each action that `rule` is about, the shortest path that breaks it, if there is one.
    ///
    /// # Errors
    /// If the budget runs out first.
    pub fn breaches(&mut self, rule: Rule, scope: Scope) -> Result<Vec<Breach>, TooLong> {
        self.breaches_by(Method::Fastest, rule, scope)
    }

    /// The same, by a method of the caller's choice.
    ///
    /// # Errors
    /// If the budget runs out first.
    pub fn breaches_by(&mut self, method: Method, rule: Rule, scope: Scope) -> Result<Vec<Breach>, TooLong> {
        let mut breaches = Vec::new();
        for (watched, goal) in goals(self.graph, rule) {
            let search = Search { graph: self.graph, watched, goal, scope, order: self.order, from: None };
            breaches.extend(search.run_by(method, &mut self.budget)?.map(|path| Breach { watched, path }));
        }
        Ok(breaches)
    }

    /// The shortest path on which an instance finishes while a child of this machine is live, if there is one.
    ///
    /// # Errors
    /// If the budget runs out first.
    pub fn orphan(&mut self, child: ChildId) -> Result<Option<Breach>, TooLong> {
        let (watched, goal, scope) = (None, Goal::Orphan(child), Scope::Everything);
        let search = Search { graph: self.graph, watched, goal, scope, order: self.order, from: None };
        Ok(search.run_by(Method::Fastest, &mut self.budget)?.map(|path| Breach { watched, path }))
    }
}

/// The searches that could each find a breach of `rule`, with the action that each watches.
fn goals<D: Details>(graph: &Graph<D>, rule: Rule) -> Vec<(Option<ActionId>, Goal)> {
    match rule {
        Rule::NeverTwice(action) => vec![(Some(action), Goal::Twice)],
        Rule::Needs(action, needed) => vec![(needed, Goal::Without(action))],
        Rule::Clean(state) => {
            let undoable = (0..graph.actions.len()).filter(|&action| graph.actions[action].undo.is_some());
            undoable.map(|action| (Some(action), Goal::Dirty(state))).collect()
        }
    }
}
