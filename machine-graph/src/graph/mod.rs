//! One version of a table as the stepper's flat graph, in which each part also points back to what was written.

mod actions;
mod data;
mod details;
mod fallback;
mod lower;
mod regions;
mod routes;
mod rules;
mod states;

pub use details::{Event, Origin, Place, Written};
pub(crate) use lower::lower;
use machine_step::graph as flat;
pub use machine_step::graph::{ActionId, Border, Callee, Child, EventId, History, InGuard, InTest, Kind, RowId, Rule};
pub use machine_step::graph::{Nature, StateId, TimerId, Trigger};
pub use regions::{entered_by, own_data, possible_calls, regions_within};
pub(crate) use rules::rule;

/// One version of a table.
///
/// Its states are the initial one, the external ones and those that its rows name, with their parents and the `initial`
/// children of those parents. A written row that covers no state has no row here.
pub type Graph = flat::Graph<Written>;
/// A leaf or a parent.
pub type State = flat::State<Written>;
/// An action or an undo.
pub type Action = flat::Action<Written>;
/// A timer, shared by the rows that it triggers.
pub type Timer = flat::Timer<Written>;
/// The rows with one source and one trigger.
pub type Group = flat::Group<Written>;
/// One way out of one leaf.
pub type Row = flat::Row<Written>;
/// One item of a row's list of actions.
pub type Call = flat::Call<Written>;
/// An edge to a failure state.
pub type Failure = flat::Failure<Written>;
/// The exits and entries on the way to a failure state.
pub type Route = flat::Route<Written>;

/// A trigger as written, without bindings; empty for an arrival.
#[must_use]
pub fn trigger_text(graph: &Graph, trigger: Trigger) -> &str {
    match trigger {
        Trigger::Arrival => "",
        Trigger::Event(event) => &graph.events[event].name.text,
        Trigger::Timer(timer) => &graph.timers[timer].written.text,
        Trigger::Done => "done",
        Trigger::Ended(_) | Trigger::Parked(_) | Trigger::AllEnded(_) => {
            match graph.rows.iter().find(|row| row.trigger == trigger).map(|row| &row.written.trigger) {
                Some(crate::table::Trigger::Child(written)) => &written.text,
                _ => "",
            }
        }
    }
}
