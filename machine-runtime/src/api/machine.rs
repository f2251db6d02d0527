//! What `state_machine!` tells the engine about a durable machine.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::graph::Graph;

/// A durable machine. Name it to write code that serves any machine.
///
/// Only `state_machine!` may implement it: any release may add hidden items to it.
pub trait Machine: Sized + Send + Sync + 'static {
    /// The generated state enum.
    type State: Copy + Eq + Hash + Debug + Display + FromStr + Send + Sync + 'static;
    /// The generated event enum.
    type Event: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The data that each instance carries.
    type Context: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The graph of the newest version, which links to the older ones.
    const GRAPH: &'static Graph;

    #[doc(hidden)]
    fn event_name(event: &Self::Event) -> &'static str;

    /// The first expression of the row's guard that does not hold, as written. A row that binds a payload gets its
    /// event; other rows may get `None`.
    #[doc(hidden)]
    fn guard(code: u32, event: Option<&Self::Event>, ctx: &Self::Context) -> Option<&'static str>;

    /// A call's arguments, as a tuple of the action's parameter types passed through `__private::arguments`.
    #[doc(hidden)]
    fn arguments(code: u32, event: Option<&Self::Event>) -> Result<String, String>;

    /// Whether there is such an action, and what `arguments` once wrote fits its parameters.
    #[doc(hidden)]
    fn check_arguments(_action: &str, _arguments: &str) -> Result<(), String> {
        Ok(())
    }

    #[doc(hidden)]
    fn deadline(code: u32, ctx: &Self::Context) -> Deadline;
}

/// The value of a timer's expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// This long after entry.
    After(Duration),
    /// At this time.
    At(SystemTime),
    /// The timer is off.
    Never,
}

/// What `at(..)` accepts.
#[diagnostic::on_unimplemented(
    message = "`at(..)` needs a time, and `{Self}` is not one",
    note = "give it a `SystemTime`, or an `Option<SystemTime>` for a timer that may be off; convert others with `SystemTime::from(..)`"
)]
pub trait DeadlineTime {
    /// The time as a deadline.
    fn deadline(&self) -> Deadline;
}

impl DeadlineTime for SystemTime {
    fn deadline(&self) -> Deadline {
        Deadline::At(*self)
    }
}

impl DeadlineTime for Option<SystemTime> {
    fn deadline(&self) -> Deadline {
        self.map_or(Deadline::Never, Deadline::At)
    }
}
