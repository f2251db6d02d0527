//! The step logic: from a record, an input and the time to the next write and the next thing to do.
//!
//! Nothing here reads a clock, draws a random number or touches a store. A [`Draft`] is an instance with the changes
//! that its next commit will make. A [`Stepper`] changes a draft by the graph and the user's guards.

mod attempt;
mod draft;
mod due;
mod operator;
mod plan;
mod timers;
mod transition;

use std::any::Any;

pub(crate) use attempt::Invocation;
pub(crate) use draft::{Draft, Lease, Origin};
pub(crate) use due::DueWork;
pub(crate) use operator::Command;
pub(crate) use plan::Plan;

use crate::api::machine::Deadline;
use crate::format::json::Json;

/// A context or an event of the user's type. Erasing it has the engine compiled once, not once a machine.
pub(crate) type Value = Box<dyn Any + Send + Sync>;

/// The pure expressions of the user's table. `Err` is a panic, or data that does not fit.
pub(crate) trait Code: Send + Sync {
    fn event(&self, json: &Json) -> Result<Value, String>;
    fn guard(&self, code: u32, event: Option<&Value>, ctx: &Value) -> Result<Option<&'static str>, String>;
    fn arguments(&self, code: u32, event: Option<&Value>) -> Result<Json, String>;
    fn deadline(&self, code: u32, ctx: &Value) -> Result<Deadline, String>;
}

pub(crate) struct Stepper<'a> {
    pub draft: &'a mut Draft,
    pub plan: &'a Plan,
    pub code: &'a dyn Code,
    pub ctx: &'a Value,
    pub step_limit: u32,
}
