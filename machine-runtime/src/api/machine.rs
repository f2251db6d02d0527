//! What `state_machine!` tells the engine about a durable machine.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::hash::Hash;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::json;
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

    /// Runs an action whose body is in the table, with what `arguments` wrote, or `null`.
    #[doc(hidden)]
    fn inline(_action: &str, _ctx: &mut Self::Context, _arguments: &str) -> Result<(), String> {
        Err("this program has no such action".into())
    }

    /// The value of an item of [`Graph::indexes`], as JSON.
    #[doc(hidden)]
    fn index(_position: usize, _ctx: &Self::Context) -> Result<String, String> {
        Err("this program has no such index".into())
    }

    /// The graph of an item of [`Graph::children`]. A constant could not hold it, since a machine may be its own child.
    #[doc(hidden)]
    fn child(_position: usize) -> Option<&'static Graph> {
        None
    }

    /// The [`Notice`] of a child of that item, from its id, its state's name and its context's JSON.
    #[doc(hidden)]
    fn notice(_child: usize, _id: &str, _state: &str, _ctx: &[u8]) -> Result<AnyNotice, String> {
        Err("this program has no such child".into())
    }

    /// As `guard`, for a row that a notice fires.
    #[doc(hidden)]
    fn notice_guard(code: u32, _notice: &dyn Any, ctx: &Self::Context) -> Option<&'static str> {
        Self::guard(code, None, ctx)
    }

    /// As `arguments`, for any call of a row that a notice fires.
    #[doc(hidden)]
    fn notice_arguments(code: u32, _notice: &dyn Any) -> Result<String, String> {
        Self::arguments(code, None)
    }

    /// Swaps the fields that a region writes, those of the regions in it included.
    #[doc(hidden)]
    fn swap_writes(_code: u32, _a: &mut Self::Context, _b: &mut Self::Context) {}
}

/// A durable machine whose header has a `reply` type.
#[diagnostic::on_unimplemented(
    message = "machine `{Self}` has no reply",
    note = "name the answer's type in its header, as in `reply: String`"
)]
pub trait Replies: Machine {
    /// What its actions answer a caller with.
    type Reply: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// A durable machine that has `C` among its `children`.
#[diagnostic::on_unimplemented(
    message = "`{C}` is not a child of machine `{Self}`",
    note = "add it to the table's `children`, and to the action's `spawns`"
)]
pub trait Spawns<C: Machine>: Machine {
    /// Its position in [`Graph::children`].
    #[doc(hidden)]
    const CHILD: usize;
}

/// What a parent hears of a child that has ended or parked: the `parcel` of `ended(Parcel, parcel)`.
#[non_exhaustive]
pub struct Notice<C: Machine> {
    /// The child's id.
    pub id: String,
    /// The state in which it ended or parked.
    pub state: C::State,
    /// Its context at that moment.
    pub ctx: C::Context,
}

impl<C: Machine<Context: Debug>> Debug for Notice<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notice").field("id", &self.id).field("state", &self.state).field("ctx", &self.ctx).finish()
    }
}

/// A [`Notice`] of any machine.
pub type AnyNotice = Box<dyn Any + Send + Sync>;

/// Reads a notice for generated code.
///
/// # Errors
/// If this program's `C` has no such state, or another context.
pub fn notice<C: Machine>(id: &str, state: &str, ctx: &[u8]) -> Result<AnyNotice, String> {
    let state = state.parse().map_err(|_| format!("machine `{}` has no state `{state}`", C::GRAPH.name))?;
    Ok(Box::new(Notice::<C> { id: id.into(), state, ctx: json::decode("the child's context", ctx)? }))
}

/// Encodes an index's value for generated code.
///
/// # Errors
/// If serde cannot write it.
pub fn index_value<T: Serialize + ?Sized>(value: &T) -> Result<String, String> {
    serde_json::to_string(value).map_err(|error| error.to_string())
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
