//! The types that users' code meets: what an action is given, what a call returns, and why it fails.
//!
//! They know the stored formats, and nothing of the step logic or the engine.

pub(crate) mod action;
pub(crate) mod error;
pub(crate) mod input;
pub(crate) mod listener;
pub(crate) mod machine;
pub(crate) mod reply;
pub(crate) mod transaction;
pub(crate) mod view;

pub use action::{ActionError, ActionResult, Step, StepKey};
pub use error::Error;
pub use listener::{Listener, Transition};
pub use machine::Machine;
pub use view::{Activity, Answer, Change, Instance, Outcome, PendingTimer, Sent, Snapshot, Summary};
