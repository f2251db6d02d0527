//! Two definitions are compared as sets of lines, so that the order of rows does not count and the result is readable.

use std::collections::BTreeMap;
use std::fmt;

use super::{Call, Definition, Row, Trigger};

/// What differs between two definitions of one version. Each line starts with `- ` (old) or `+ ` (new).
///
/// Docs, labels, row ids, row order, timeouts and retry policies are not compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Changes to states, events, targets, priorities, action lists, undos, and failure and automatic edges. An
    /// engine refuses to start if a published version has any.
    pub structure: Vec<String>,
    /// Changes to guards, timer expressions, arguments, payloads and `defer` lists, where the structure is the same.
    /// An engine warns of these.
    pub expressions: Vec<String>,
}

impl Difference {
    /// Whether nothing that is compared differs.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.structure.is_empty() && self.expressions.is_empty()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.structure.iter().chain(&self.expressions).try_for_each(|line| writeln!(f, "  {line}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Structure,
    Expressions,
}

impl Definition {
    /// What changes from this definition to `new`.
    #[must_use]
    pub fn difference(&self, new: &Self) -> Difference {
        let mut facts = BTreeMap::<String, [Vec<String>; 2]>::new();
        for (side, definition) in [self, new].into_iter().enumerate() {
            let lines = definition.lines(Detail::Structure).into_iter().zip(definition.lines(Detail::Expressions));
            for (structure, whole) in lines {
                facts.entry(structure).or_default()[side].push(whole);
            }
        }
        let mut difference = Difference::default();
        for [mut old, mut new] in facts.into_values() {
            let list = if old.len() == new.len() { &mut difference.expressions } else { &mut difference.structure };
            old.retain(|line| new.iter().position(|kept| kept == line).map(|at| new.remove(at)).is_none());
            list.extend(old.iter().map(|line| format!("- {line}")));
            list.extend(new.iter().map(|line| format!("+ {line}")));
        }
        difference
    }

    fn lines(&self, detail: Detail) -> Vec<String> {
        let whole = detail == Detail::Expressions;
        let mut lines = vec![format!("initial {}{}", self.initial, braces(list("entry", &self.start, detail)))];
        lines.extend(self.states.iter().map(|state| {
            let mut deferred = state.defer.clone();
            deferred.sort();
            let options = [
                state.parent.as_ref().map(|parent| format!("in: {parent}")),
                state.terminal.then(|| "terminal".to_owned()),
                (whole && !deferred.is_empty()).then(|| format!("defer: [{}]", deferred.join(", "))),
            ];
            format!("state {}{}", state.name, braces(options.into_iter().flatten()))
        }));
        lines.extend(
            self.events.iter().map(|event| format!("event {}{}", event.name, if whole { &event.payload } else { "" })),
        );
        lines.extend(
            self.actions
                .iter()
                .filter_map(|action| Some(format!("action {} {{ undo: {} }}", action.name, action.undo.as_ref()?))),
        );
        lines.extend(self.rows.iter().map(|row| row.line(detail)));
        lines
    }
}

impl Row {
    /// Work in flight names its row by a hash of this text, so it is part of the stored format.
    pub(crate) fn structure(&self) -> String {
        self.line(Detail::Structure)
    }

    fn line(&self, detail: Detail) -> String {
        let whole = detail == Detail::Expressions;
        let trigger = match &self.trigger {
            Trigger::Event(name) => format!(" + {name}"),
            Trigger::Timer { state, text } => {
                let text = if whole { text } else { "timer" };
                if *state == self.source { format!(" + {text}") } else { format!(" + {text} of {state}") }
            }
            Trigger::Arrival => String::new(),
        };
        let mut options = Vec::new();
        if whole && self.otherwise {
            options.push("guard: else".to_owned());
        } else if whole && !self.guard.is_empty() {
            options.push(format!("guard: [{}]", self.guard.join(", ")));
        }
        options.extend(self.priority.map(|priority| format!("priority: {priority}")));
        options.extend(list("action", &self.calls, detail));
        options.extend(self.auto_event.as_ref().map(|event| format!("auto_event: {event}")));
        for (name, edge) in [("rejected", &self.on_reject), ("failed", &self.on_error), ("timed out", &self.on_timeout)]
        {
            options.extend(edge.as_ref().map(|edge| {
                let auto_event = edge.auto_event.as_ref().map(|event| format!("auto_event: {event}"));
                let options = list("action", &edge.calls, detail).into_iter().chain(auto_event);
                format!("if {name}: {}{}", edge.target, braces(options))
            }));
        }
        format!("{}{trigger} => {}{}", self.source, self.target.as_deref().unwrap_or("_"), braces(options))
    }
}

fn list(key: &str, calls: &[Call], detail: Detail) -> Option<String> {
    let call = |Call { action, arguments }: &Call| match detail {
        Detail::Expressions if !arguments.is_empty() => format!("{action}({arguments})"),
        _ => action.clone(),
    };
    (!calls.is_empty()).then(|| format!("{key}: [{}]", calls.iter().map(call).collect::<Vec<_>>().join(", ")))
}

fn braces(options: impl IntoIterator<Item = String>) -> String {
    let options: Vec<_> = options.into_iter().collect();
    if options.is_empty() { String::new() } else { format!(" {{ {} }}", options.join(", ")) }
}
