//! Two definitions are compared as sets of lines, so that the order of rows does not count and the result is readable.

use std::collections::BTreeMap;
use std::fmt;

use super::{Call, Child, Definition, Row, State, Trigger};

/// What differs between two definitions of one version. Each line starts with `- ` (old) or `+ ` (new).
///
/// Docs, labels, row ids, row order, indexes, and how an action is run and retried are not compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Changes to states, regions, events, targets, priorities, action lists, undos, interrupts, children, and failure
    /// and automatic edges. An engine refuses to start if a published version has any.
    pub structure: Vec<String>,
    /// Changes to guards, timer expressions, arguments, payloads, `writes` and `defer` lists, where the structure is
    /// the same. An engine warns of these.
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
        lines.extend(self.states.iter().map(|state| state.line(detail)));
        lines.extend(
            self.events.iter().map(|event| format!("event {}{}", event.name, if whole { &event.payload } else { "" })),
        );
        lines.extend(self.actions.iter().filter_map(|action| {
            let options = action.undo.iter().map(|undo| format!("undo: {undo}")).chain(set("spawns", &action.spawns));
            let options = Some(braces(options)).filter(|options| !options.is_empty())?;
            Some(format!("action {}{options}", action.name))
        }));
        lines.extend(self.children.iter().map(|Child { name, cancel, detach }| {
            let options = cancel.iter().map(|event| format!("cancel: {event}"));
            format!("child {name}{}", braces(options.chain(detach.then(|| "detach".to_owned()))))
        }));
        lines.extend(self.rows.iter().map(|row| row.line(detail)));
        lines
    }
}

impl State {
    fn line(&self, detail: Detail) -> String {
        let whole = detail == Detail::Expressions;
        let options = [
            self.parent.as_ref().map(|parent| format!("in: {parent}")),
            self.terminal.then(|| "terminal".to_owned()),
            self.completes.then(|| "terminal in its region".to_owned()),
            self.initial.as_ref().map(|child| format!("initial: {child}")),
            (!self.regions.is_empty()).then(|| format!("regions: [{}]", self.regions.join(", "))),
            list("entry", &self.entry, detail),
            list("exit", &self.exit, detail),
            set("writes", &self.writes).filter(|_| whole),
            set("defer", &self.defer).filter(|_| whole),
        ];
        format!("state {}{}", self.name, braces(options.into_iter().flatten()))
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
            Trigger::Event(text) | Trigger::Notice(text) | Trigger::Condition(text) => format!(" + {text}"),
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
        options.extend(self.interrupts.then(|| "interrupts".to_owned()));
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
        let target = match &self.history {
            Some(history) => &format!("{}.{}history", history.state, if history.deep { "deep_" } else { "" }),
            None => self.target.as_deref().unwrap_or("_"),
        };
        format!("{}{trigger} => {target}{}", self.source, braces(options))
    }
}

fn list(key: &str, calls: &[Call], detail: Detail) -> Option<String> {
    let call = |Call { action, child, arguments }: &Call| match (child, detail) {
        (Some(child), _) => format!("{action}({child})"),
        (None, Detail::Expressions) if !arguments.is_empty() => format!("{action}({arguments})"),
        _ => action.clone(),
    };
    (!calls.is_empty()).then(|| format!("{key}: [{}]", calls.iter().map(call).collect::<Vec<_>>().join(", ")))
}

/// A list whose order means nothing.
fn set(key: &str, items: &[String]) -> Option<String> {
    let mut items = items.to_vec();
    items.sort();
    (!items.is_empty()).then(|| format!("{key}: [{}]", items.join(", ")))
}

fn braces(options: impl IntoIterator<Item = String>) -> String {
    let options: Vec<_> = options.into_iter().collect();
    if options.is_empty() { String::new() } else { format!(" {{ {} }}", options.join(", ")) }
}
