//! A path that breaks a rule, as lines for people.

use machine_step::Mishap;
use machine_step::explore::{Happening, Input, Transition};

use crate::check::{interleaving, words};
use crate::graph::{Call, Failure, Graph, Row};
use crate::table::Name;

/// One transition, read once from start to end.
pub(super) struct Line<'a> {
    /// As in `Paid + Ship => Failed: runs pack, ship fails`.
    pub text: String,
    /// The call that started last, or the state that was entered last, as the table names it there.
    pub last_name: Option<&'a Name>,
}

/// What the transition's happenings have told so far.
struct Reader<'a> {
    graph: &'a Graph,
    row: Option<&'a Row>,
    /// The calls that positions refer to: the row's, or after a failure its route's.
    calls: &'a [Call],
    /// The position of the call that started last.
    position: usize,
    /// Whether what started last is an undo that no call asks for.
    is_unasked: bool,
    in_rollback: bool,
    edge: Option<&'a Failure>,
    has_failed: bool,
    last_name: Option<&'a Name>,
    parts: Vec<String>,
}

pub(super) fn line<'a>(graph: &'a Graph, transition: &Transition) -> Line<'a> {
    let group = transition.group.map(|group| &graph.groups[group]);
    let mut reader = Reader {
        graph,
        row: None,
        calls: &graph.start,
        position: 0,
        is_unasked: false,
        in_rollback: false,
        edge: None,
        has_failed: false,
        last_name: None,
        parts: Vec::new(),
    };
    for (index, &happening) in transition.happenings.iter().enumerate() {
        match happening {
            Happening::Takes(row) => {
                reader.row = Some(&graph.rows[row]);
                reader.calls = &graph.rows[row].calls;
            }
            Happening::Rejected => {
                reader.parts.push("no guard holds".into());
                reader.divert(group.and_then(|group| group.on_reject.as_ref()), 0);
            }
            _ => reader.read(happening, index + 1 == transition.happenings.len()),
        }
    }
    let target =
        if reader.has_failed { reader.edge.map(|edge| edge.target) } else { reader.row.and_then(|row| row.target) };
    let stays_behind = transition.happenings.iter().filter(|it| matches!(it, Happening::Fails { .. })).count()
        > usize::from(reader.row.is_some());
    let target = target.filter(|_| !stays_behind).map_or("_", |state| &graph.states[state].name.text);
    let head = match (transition.input, group) {
        (_, Some(group)) => format!("{} => {target}", words::group(graph, group)),
        (Input::Adopt(state), None) => format!("adopted in {}, with nothing in effect", graph.states[state].name),
        (_, None) => format!("starts in {}", graph.states[graph.initial].name),
    };
    let again = match transition.input {
        Input::Retry => "on `retry`, ",
        Input::Resume => "on `resume`, ",
        _ => "",
    };
    let colon = if reader.parts.is_empty() { "" } else { ": " };
    Line { text: format!("{again}{head}{colon}{}", reader.parts.join(", ")), last_name: reader.last_name }
}

impl<'a> Reader<'a> {
    fn read(&mut self, happening: Happening, is_last: bool) {
        let name = |action: usize| &self.graph.actions[action].name;
        match happening {
            Happening::Starts { action, call, in_rollback, .. } => {
                self.in_rollback = in_rollback;
                self.is_unasked = call.is_none();
                self.position = call.unwrap_or(self.position);
                let written = call.and_then(|call| self.calls.get(call)).map(|call| &call.written.name);
                self.last_name = written.or(Some(name(action)));
                self.parts.extend(is_last.then(|| format!("starts {}", name(action))));
            }
            Happening::Completes(action) if self.is_unasked => self.parts.push(format!("undoes by {}", name(action))),
            Happening::Completes(action) if self.in_rollback => {
                self.parts.push(format!("rolls back by {}", name(action)));
            }
            Happening::Completes(action) => self.parts.push(format!("runs {}", name(action))),
            Happening::Settles => self.parts.push("runs settle".into()),
            Happening::Fails { action, mishap } => {
                self.parts.push(format!("{} {}", name(action), interleaving::failure(mishap)));
                if !self.has_failed {
                    self.divert(self.row.and_then(|row| row.on_failure(mishap == Mishap::TimedOut)), self.position);
                }
            }
            Happening::Arrives { target: Some(leaf), .. } => {
                let written = self.edge.map(|edge| &edge.name).or_else(|| self.row?.written.target.as_ref());
                self.last_name = written.or(Some(&self.graph.states[leaf].name));
            }
            _ => {}
        }
    }

    fn divert(&mut self, edge: Option<&'a Failure>, completed: usize) {
        self.has_failed = true;
        self.edge = edge;
        self.calls = edge.map_or(&[], |edge| &edge.route(completed).calls);
    }
}
