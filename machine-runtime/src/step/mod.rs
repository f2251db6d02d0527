//! Stepping a stored instance: from a record, an input and the time to the next write and the next thing to do.
//!
//! What a table means is [`machine_step`]'s. This floor translates a record for that stepper, answers its questions
//! about guards, and turns its news into journal entries. Nothing here reads a clock, draws a random number or touches
//! a store. A [`Draft`] is an instance with the changes that its next commit will make, and a [`Runner`] changes one.

mod admission;
mod backoff;
mod chains;
mod deadlines;
mod deferred;
mod draft;
mod due;
mod family;
mod feeds;
mod host;
mod indexes;
mod inline;
mod lanes;
mod migration;
mod names;
mod operator;
mod plan;
mod runner;
mod traces;
mod translate;
mod unreadable;
mod waits;

use std::any::Any;

pub(crate) use draft::{Draft, Lease, Origin};
pub(crate) use due::DueWork;
pub(crate) use family::Spawned;
pub(crate) use lanes::Outlook;
pub(crate) use machine_step::Mishap;
pub(crate) use operator::Command;
pub(crate) use plan::{Plan, Plans};
pub(crate) use runner::{Completion, Failure, Invocation, Runner};
pub(crate) use unreadable::UnreadablePart;

use crate::api::machine::Deadline;
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::json::Json;

/// A context or an event of the user's type. Erasing it has the engine compiled once, not once a machine.
pub(crate) type Value = Box<dyn Any + Send + Sync>;

/// The pure expressions of the user's table. `Err` is a panic, or data that does not fit.
pub(crate) trait Code: Send + Sync {
    fn context(&self, json: &[u8]) -> Result<Value, String>;
    /// Runs an inline action. After an error, `ctx` may be half changed.
    fn inline(&self, call: &Invocation, ctx: &mut Value, max_bytes: usize) -> Result<CheckedContext, String>;
    /// The event, or the notice, that a row binds.
    fn event(&self, incoming: &IncomingEvent) -> Result<Value, String>;
    fn guard(&self, code: u32, event: Option<&Value>, ctx: &Value) -> Result<Option<&'static str>, String>;
    fn arguments(&self, code: u32, event: Option<&Value>) -> Result<Json, String>;
    /// Whether this program has the action, and can read these stored arguments for it.
    fn check_arguments(&self, action: &str, arguments: Option<&Json>) -> Result<(), String>;
    fn deadline(&self, code: u32, ctx: &Value) -> Result<Deadline, String>;
}

/// What an engine's settings and its store say about stepping.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    pub step_limit: u32,
    /// The most bytes of JSON in a context or an event.
    pub max_bytes: usize,
    /// Whether a letter is used up by any failure of its row.
    pub drops_failed_mail: bool,
    /// Whether the store can recall one deferred letter.
    pub recalls_singly: bool,
}
