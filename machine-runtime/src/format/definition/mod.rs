//! One version of a graph as the definitions table keeps it, and what differs between two.

mod diff;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use diff::Difference;

use super::{Document, Format, is_default};
use crate::graph::{self, Graph};
use crate::store::Timestamp;

/// The second format is for a version with regions, history, `in(..)`, interrupts or children.
const NEWEST_FORMAT: u32 = 2;

/// The nodes and edges of one version. Its JSON is the stored and the exported form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definition {
    format: Format<NEWEST_FORMAT>,
    /// What the store calls the machine.
    pub machine: String,
    /// The version's number.
    pub version: u32,
    /// The leaf state in which an instance starts.
    pub initial: String,
    /// The entry actions that run on that first arrival.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<Call>,
    /// The states, parents included.
    pub states: Vec<State>,
    /// The events that this version's rows and states name.
    pub events: Vec<Event>,
    /// The actions and undos.
    pub actions: Vec<Action>,
    /// The rows, each from one leaf state.
    pub rows: Vec<Row>,
    /// The indexes that the program which published it had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Index>,
    /// The machines whose instances this version spawns or hears of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
}

/// An index, as [`graph::Index`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Index {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: bool,
    pub text: String,
}

/// A child machine, as [`graph::Child`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Child {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detach: bool,
}

/// A history, as [`graph::History`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct History {
    pub state: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deep: bool,
}

/// A state, as [`graph::State`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct State {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub terminal: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub external: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defer: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub completes: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entry: Vec<Call>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exit: Vec<Call>,
}

/// An event, as [`graph::Event`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Event {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub payload: String,
}

/// An action, as [`graph::Action`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Action {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inline: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transactional: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spawns: Vec<String>,
}

/// A row, as [`graph::Row`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub source: String,
    pub trigger: Trigger,
    pub target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupts: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guard: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub otherwise: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_reject: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_timeout: Option<Failure>,
}

/// What fires a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trigger {
    /// The event of this name.
    Event(String),
    /// A timer.
    #[non_exhaustive]
    Timer {
        /// The state, leaf or parent, that it belongs to.
        state: String,
        /// The trigger as written.
        text: String,
    },
    /// Arrival in the source state.
    Arrival,
    /// A child's notice: `ended(Parcel)` or `parked(Parcel)`.
    Notice(String),
    /// What fires on coming true: `done` or `all_ended(Parcel)`.
    Condition(String),
}

/// An item of an action list, as [`graph::Call`] describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the static graph documents each field")]
pub struct Call {
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub arguments: String,
}

/// An edge to a failure state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The leaf state that it enters.
    pub target: String,
    /// The event fired on arrival there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_event: Option<String>,
    /// The exits and entries on the way, if none of the row's calls has completed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
}

impl Document for Definition {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

impl Definition {
    /// The definition of this one version.
    #[must_use]
    pub fn of(graph: &Graph) -> Self {
        let triggers = graph.rows.iter().map(|row| graph.trigger_text(row.trigger));
        // The event enum serves all versions, so a later version's events must not count as a change to this one.
        let named: BTreeSet<_> = triggers.chain(graph.states.iter().flat_map(|state| state.defer).copied()).collect();
        let events = graph.events.iter().filter(|event| named.contains(event.name));
        let children: Vec<_> = (0..graph.children.len()).filter_map(|child| Child::of(graph, child)).collect();
        let is_new = |row: &graph::Row| row.history.is_some() || row.interrupts || row.in_test.is_some();
        let has_regions = graph.states.iter().any(|state| !state.regions.is_empty());
        Self {
            format: Format(if has_regions || !children.is_empty() || graph.rows.iter().any(is_new) { 2 } else { 1 }),
            machine: graph.name.into(),
            version: graph.version,
            initial: graph.initial.into(),
            start: calls(graph.start),
            states: graph.states.iter().map(State::of).collect(),
            events: events.map(|event| Event { name: event.name.into(), payload: event.payload.into() }).collect(),
            actions: graph.actions.iter().map(Action::of).collect(),
            rows: graph.rows.iter().map(|row| Row::of(graph, row)).collect(),
            indexes: graph.indexes.iter().map(Index::of).collect(),
            children,
        }
    }

    /// The state of this name, if it is one that an instance can be in: a leaf, or a state with regions.
    pub(crate) fn leaf(&self, name: &str) -> Option<&State> {
        let is_parent = self.states.iter().any(|state| state.parent.as_deref() == Some(name));
        self.states.iter().find(|state| state.name == name && (!is_parent || !state.regions.is_empty()))
    }
}

impl Index {
    fn of(index: &graph::Index) -> Self {
        Self { name: index.name.into(), unique: index.unique, text: index.text.into() }
    }
}

impl Child {
    /// `None` if the version has nothing to do with it. A later version's child must not count as a change to this one.
    fn of(graph: &Graph, index: usize) -> Option<Self> {
        use graph::Trigger::{AllEnded, Ended, Parked};
        let graph::Child { name, cancel, detach, .. } = graph.children[index];
        let names_it = |row: &graph::Row| {
            [Ended(index), Parked(index), AllEnded(index)].contains(&row.trigger)
                || row.calls.iter().any(|call| call.child == Some(name))
        };
        let is_used =
            graph.actions.iter().any(|action| action.spawns.contains(&name)) || graph.rows.iter().any(names_it);
        is_used.then(|| Self { name: name.into(), cancel: cancel.map(Into::into), detach })
    }
}

impl State {
    fn of(state: &graph::State) -> Self {
        Self {
            name: state.name.into(),
            label: state.label.map(Into::into),
            parent: state.parent.map(Into::into),
            terminal: state.terminal,
            external: state.external,
            timeout_ms: state.timeout.map(Timestamp::delay_millis),
            defer: texts(state.defer),
            initial: state.initial.map(Into::into),
            regions: texts(state.regions),
            completes: state.completes,
            writes: texts(state.writes),
            entry: calls(state.entry),
            exit: calls(state.exit),
        }
    }
}

impl Action {
    fn of(action: &graph::Action) -> Self {
        Self {
            name: action.name.into(),
            undo: action.undo.map(Into::into),
            timeout_ms: action.timeout.map(Timestamp::delay_millis),
            retries: action.retries,
            inline: action.inline,
            transactional: action.transactional,
            spawns: texts(action.spawns),
        }
    }
}

impl Row {
    fn of(graph: &Graph, row: &graph::Row) -> Self {
        let text = || graph.trigger_text(row.trigger).into();
        let trigger = match row.trigger {
            graph::Trigger::Event(name) => Trigger::Event(name.into()),
            graph::Trigger::Timer(index) => Trigger::Timer {
                state: graph.timers.get(index).map_or(row.source, |timer| timer.state).into(),
                text: text(),
            },
            graph::Trigger::Arrival => Trigger::Arrival,
            graph::Trigger::Ended(_) | graph::Trigger::Parked(_) => Trigger::Notice(text()),
            graph::Trigger::Done | graph::Trigger::AllEnded(_) => Trigger::Condition(text()),
        };
        Self {
            id: row.id.map(Into::into),
            source: row.source.into(),
            trigger,
            target: row.target.map(Into::into),
            history: row.history.map(|history| History { state: history.state.into(), deep: history.deep }),
            interrupts: row.interrupts,
            guard: texts(row.guard),
            otherwise: row.otherwise,
            priority: row.priority,
            calls: calls(row.calls),
            auto_event: row.auto_event.map(Into::into),
            on_reject: row.on_reject.map(Failure::of),
            on_error: row.on_error.map(Failure::of),
            on_timeout: row.on_timeout.map(Failure::of),
        }
    }
}

impl Trigger {
    /// The trigger as a journal entry's `event` gives it.
    #[must_use]
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Event(text) | Self::Timer { text, .. } | Self::Notice(text) | Self::Condition(text) => Some(text),
            Self::Arrival => None,
        }
    }
}

impl Failure {
    fn of(edge: &graph::Failure) -> Self {
        let auto_event = edge.auto_event.map(Into::into);
        Self { target: edge.target.into(), auto_event, calls: calls(edge.route(0).calls) }
    }
}

fn calls(calls: &[graph::Call]) -> Vec<Call> {
    let call = |&graph::Call { action, child, arguments, .. }: &graph::Call| Call {
        action: action.into(),
        child: child.map(Into::into),
        arguments: arguments.into(),
    };
    calls.iter().map(call).collect()
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}
