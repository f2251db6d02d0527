//! `unknown-name`: a rule about an action or state that the table does not have. The parser reports keys and events.

use super::findings::{Findings, Slips, Subject};
use crate::graph::Graph;
use crate::table::{Name, Rule, RuleKind, Table};
use crate::{Error, Tag};

/// The rules that can be checked, with their indices.
pub(super) fn known_rules<'a>(
    table: &'a Table,
    graphs: &[Graph],
    slips: &Slips,
    findings: &mut Findings,
) -> Vec<(usize, &'a Rule)> {
    if table.rules.is_empty() {
        return Vec::new();
    }
    let all_actions = || graphs.iter().flat_map(|graph| &graph.actions);
    let actions = Names::new(table, all_actions().map(|action| &action.name));
    let effects = Names::new(table, all_actions().filter(|action| !action.is_undo).map(|action| &action.name));
    let states = Names::new(table, graphs.iter().flat_map(|graph| &graph.states).map(|state| &state.name));
    // A misspelt action has lost its undo, so paths through it would mislead.
    let has_slip = actions.list.iter().any(|action| slips.has(action));

    let mut is_known = |name: &Name, names: &Names, what: &'static str| {
        if names.has[name.symbol] {
            return true;
        }
        if slips.has(name) || what == "state" && table.terminal_names().contains(name) {
            return false;
        }
        let near = findings.nearest(name, names.list.iter().copied());
        if what == "action" && (actions.has[name.symbol] || matches!(&*name.text, "rollback" | "settle")) {
            findings.add(Tag::Misuse, Subject::Name(name.symbol, what), |tag| {
                Error::new(
                    tag,
                    name,
                    format!("`{name}` ends effects and has none of its own, so a rule cannot use it here"),
                )
                .help("name the action whose effect it ends")
            });
        } else {
            findings.add(Tag::UnknownName, Subject::Name(name.symbol, what), |tag| {
                let message = if what == "state" {
                    format!("there is no state `{name}`")
                } else {
                    format!("nothing runs an action `{name}`")
                };
                let remedy = || format!("name one of the table's {what}s, or remove the rule");
                Error::new(tag, name, message).help(near.map_or_else(remedy, |near| format!("did you mean `{near}`?")))
            });
        }
        false
    };
    let mut rules: Vec<_> = table.rules.iter().enumerate().collect();
    rules.retain(|(_, rule)| match &rule.kind {
        RuleKind::NeverTwice(action) => is_known(action, &effects, "action"),
        RuleKind::Needs(action, needed) => is_known(action, &actions, "action") & is_known(needed, &effects, "action"),
        RuleKind::Clean(state) => is_known(state, &states, "state"),
    });
    if has_slip { Vec::new() } else { rules }
}

struct Names<'a> {
    list: Vec<&'a Name>,
    /// By symbol.
    has: Vec<bool>,
}

impl<'a> Names<'a> {
    fn new(table: &Table, names: impl Iterator<Item = &'a Name>) -> Self {
        let mut has = vec![false; table.symbols];
        Self { list: names.filter(|name| !std::mem::replace(&mut has[name.symbol], true)).collect(), has }
    }
}
