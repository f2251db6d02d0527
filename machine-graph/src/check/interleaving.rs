//! A path through regions, interrupts, history or children, as lines for people. A row that others overtake has several.

use machine_step::Mishap;
use machine_step::explore::{Happening, Input, Transition};

use super::words;
use crate::Error;
use crate::graph::{ActionId, Graph, RowId, StateId};
use crate::table::{Name, Table};

/// What one row does until another takes its turn.
#[derive(Default)]
struct Line {
    /// What stands in place of a row.
    head: String,
    row: Option<RowId>,
    is_first: bool,
    parts: Vec<String>,
    has_failed: bool,
    /// Where it has arrived, which is `Some(None)` if it stays.
    arrival: Option<Option<StateId>>,
}

pub(super) struct Story<'a> {
    table: &'a Table,
    graph: &'a Graph,
    lines: Vec<Line>,
    /// The row whose turn it is.
    turn: Option<RowId>,
    /// Whether what started last is an undo that no call asks for, or one of a `rollback`.
    is_cleaning_up: bool,
    spawned: Vec<&'a Name>,
    /// The call that started last, or the state that was entered last, as the table names it there.
    pub last_name: Option<&'a Name>,
}

impl<'a> Story<'a> {
    pub fn of(table: &'a Table, graph: &'a Graph, path: &[Transition]) -> Self {
        let mut story = Self {
            table,
            graph,
            lines: Vec::new(),
            turn: None,
            is_cleaning_up: false,
            spawned: Vec::new(),
            last_name: None,
        };
        for (index, transition) in path.iter().enumerate() {
            story.begin(transition);
            for (position, &happening) in transition.happenings.iter().enumerate() {
                story.read(happening, (index + 1, position + 1) == (path.len(), transition.happenings.len()));
            }
        }
        story
    }

    /// The source of the last row that did anything.
    pub fn last_source(&self) -> Option<StateId> {
        self.lines.last()?.row.map(|row| self.graph.rows[row].source)
    }

    /// `error`, with a numbered note for each line.
    pub fn told(&self, error: Error) -> Error {
        (1..).zip(&self.lines).fold(error, |error, (number, line)| error.note(format!("{number}. {}", self.text(line))))
    }

    fn begin(&mut self, transition: &Transition) {
        let graph = self.graph;
        let takes_row = transition.happenings.iter().any(|it| matches!(it, Happening::Takes(_) | Happening::Rejected));
        let head = match transition.input {
            Input::Create => format!("starts in {}", graph.states[graph.initial].name),
            Input::Adopt(state) => format!("adopted in {}, with nothing in effect", graph.states[state].name),
            Input::Retry => "is parked, and `retry` takes it up".into(),
            Input::Resume => "`resume` is called".into(),
            Input::Unseen(fork) => format!("the other regions of {} go on", graph.states[fork].name),
            Input::Ended(child) if !takes_row => format!("a {} ends", self.table.children[child].name),
            _ => String::new(),
        };
        self.turn = transition.group.map(|group| graph.groups[group].rows.start);
        self.lines.extend((!head.is_empty()).then(|| Line { head, ..Line::default() }));
    }

    /// The line of the row whose turn it is, which is a new one if another has come between.
    fn line(&mut self) -> &mut Line {
        if self.lines.last().is_none_or(|line| line.row != self.turn) {
            let head = if self.turn.is_none() { "still starting" } else { "" };
            self.lines.push(Line { head: head.into(), row: self.turn, ..Line::default() });
        }
        self.lines.last_mut().expect("there is one now")
    }

    fn say(&mut self, part: String) {
        self.line().parts.push(part);
    }

    fn read(&mut self, happening: Happening, is_last: bool) {
        let (graph, children) = (self.graph, &self.table.children);
        let name = |action: ActionId| &graph.actions[action].name;
        match happening {
            Happening::Turn { row, .. } => self.turn = row,
            Happening::Takes(row) => {
                self.turn = Some(row);
                self.lines.push(Line { row: self.turn, is_first: true, ..Line::default() });
            }
            Happening::Rejected => {
                let parts = vec!["no guard holds".into()];
                self.lines.push(Line { row: self.turn, is_first: true, has_failed: true, parts, ..Line::default() });
            }
            Happening::Starts { action, in_rollback, .. } => {
                self.is_cleaning_up = in_rollback;
                let calls = self.turn.into_iter().flat_map(|row| &graph.rows[row].calls);
                self.last_name =
                    calls.map(|call| &call.written.name).find(|it| *it == name(action)).or(Some(name(action)));
                if is_last {
                    self.say(format!("starts {}", name(action)));
                }
            }
            Happening::Spawns(child) => self.spawned.push(&children[child].name),
            Happening::Completes(action) => {
                let verb = if self.is_cleaning_up { "undoes by" } else { "runs" };
                self.say(format!("{verb} {}", name(action)));
                std::mem::take(&mut self.spawned).into_iter().for_each(|child| self.say(format!("spawns a {child}")));
            }
            Happening::Fails { action, mishap } => {
                self.say(format!("{} {}", name(action), failure(mishap)));
                self.line().has_failed = true;
            }
            Happening::Cut(_) => {
                self.say("is cut".into());
                self.line().has_failed = true;
            }
            Happening::Settles => self.say("runs settle".into()),
            Happening::Arrives { target, .. } => {
                let written = self.turn.map(|row| &graph.rows[row]).filter(|row| row.target == target);
                self.last_name = written
                    .and_then(|row| row.written.target.as_ref())
                    .or(target.map(|state| &graph.states[state].name));
                self.line().arrival = Some(target);
            }
            Happening::Guard { .. }
            | Happening::Cancels(_)
            | Happening::Enters { .. }
            | Happening::Orphans(_)
            | Happening::Diverts(_) => {}
        }
    }

    fn text(&self, line: &Line) -> String {
        let (graph, mut parts) = (self.graph, line.parts.clone());
        let head = line.row.map_or(line.head.clone(), |row| {
            let target = line.arrival.unwrap_or(graph.rows[row].target.filter(|_| !line.has_failed));
            if parts.is_empty() && line.is_first != line.arrival.is_some() {
                parts.push(if line.is_first { "begins" } else { "arrives" }.into());
            }
            let target = target.map_or("_", |state| &graph.states[state].name.text);
            format!("{} => {target}", words::group(graph, graph.group_of(row)))
        });
        if parts.is_empty() { head } else { format!("{head}: {}", parts.join(", ")) }
    }
}

/// What is said of an action that ends so.
pub(super) fn failure(mishap: Mishap) -> &'static str {
    match mishap {
        Mishap::Permanent => "fails",
        Mishap::InDoubt => "fails and may have taken effect",
        Mishap::TimedOut => "times out",
    }
}
