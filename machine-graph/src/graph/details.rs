//! What each part of a graph keeps of the table that it came from.

use std::rc::Rc;

use machine_step::graph::{Details, StateId};

use crate::table::{self, Name};

/// The details of a graph that was lowered from a table.
#[derive(Clone, Copy, Debug)]
pub struct Written;

impl Details for Written {
    type State = State;
    type Event = Event;
    type Action = Action;
    type Timer = Timer;
    type Row = Row;
    type Call = Call;
    type Failure = Failure;
}

#[derive(Clone, Debug)]
pub struct State {
    /// Its first mention in `initial` or a row, or else its declaration.
    pub name: Name,
    /// Its item of `states` in this version.
    pub declaration: Option<Rc<table::State>>,
    /// How often the whole table names it, in all versions and sections.
    pub mentions: usize,
}

impl State {
    /// Whether it is a variant of the state enum, and has rows: a leaf, or a state with regions.
    #[must_use]
    pub fn is_leaf(&self) -> bool {
        self.declaration.as_ref().is_none_or(|declaration| !declaration.is_parent)
    }

    /// The data that exists in it, that of its parents first.
    #[must_use]
    pub fn data(&self) -> &[table::Field] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.data)
    }

    /// Its `label`.
    #[must_use]
    pub fn label(&self) -> Option<&str> {
        self.declaration.as_ref()?.label.as_deref()
    }
}

/// An event.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its declaration, or else its first mention.
    pub name: Name,
    /// Its item of `events`.
    pub declaration: Option<Rc<table::Event>>,
}

impl Event {
    /// Its payload, if it has one.
    #[must_use]
    pub fn payload(&self) -> Option<&table::Fragment> {
        self.declaration.as_ref()?.payload.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct Action {
    /// Its declaration, or else its first mention.
    pub name: Name,
    /// Its item of `actions` in this version.
    pub declaration: Option<Rc<table::Action>>,
    /// Its parameters. An undo has those of its action.
    pub parameters: Vec<table::Field>,
}

impl Action {
    /// Its body, if that is written in the table. Such an action cannot fail.
    #[must_use]
    pub fn body(&self) -> Option<&table::Fragment> {
        self.declaration.as_ref()?.body.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct Timer {
    /// The trigger of its first row.
    pub written: Rc<table::Timer>,
    /// The index of that row in the table.
    pub row: usize,
}

#[derive(Clone, Debug)]
pub struct Row {
    /// The row as written, with its guard, priority and id. After a `super`, its rank is that in the joined group.
    pub written: Rc<table::Row>,
    /// How the written row came to cover this leaf.
    pub origin: Origin,
}

/// How a written row covers a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It names the leaf.
    Named,
    /// It names this parent of the leaf. A parent's rows pass over its terminal children.
    Parent(StateId),
    /// Its source is `_`.
    Wildcard,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The call as written.
    pub written: Rc<table::Call>,
    /// Why it runs.
    pub place: Place,
}

/// Where a call was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In this state's `exit`.
    Exit(StateId),
    /// In the row's `action`.
    Row,
    /// In this state's `entry`.
    Entry(StateId),
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// The row that names it.
    pub written: Rc<table::Row>,
    /// The state as that row names it.
    pub name: Name,
}
