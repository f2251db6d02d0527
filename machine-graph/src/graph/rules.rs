//! What a table's rules say of one version.

use super::{Graph, Rule};
use crate::table::{self, Name, RuleKind};

/// `None` if the version lacks the action or state that the rule restricts.
pub(crate) fn rule(graph: &Graph, written: &table::Rule) -> Option<Rule> {
    let action = |name: &Name| graph.actions.iter().position(|action| action.name == *name);
    match &written.kind {
        RuleKind::NeverTwice(name) => action(name).map(Rule::NeverTwice),
        RuleKind::Needs(name, needed) => Some(Rule::Needs(action(name)?, action(needed))),
        RuleKind::Clean(name) => graph.states.iter().position(|state| state.name == *name).map(Rule::Clean),
    }
}
