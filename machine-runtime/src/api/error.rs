//! Why a call on an engine failed.

use std::str::FromStr;

use serde::de::DeserializeOwned;

use crate::format::journal::Cause;
use crate::format::receipt::TypedError;
use crate::store::{Status, StoreError, StoreErrorKind, Taken};

/// Why a call failed. `S` is the machine's state enum.
///
/// [`committed`](Self::committed) says whether the call changed anything, and [`state`](Self::state) where the
/// instance is now.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text and message cover its fields")]
pub enum Error<S = String> {
    /// No instance has this id.
    #[error("there is no instance {id:?}")]
    #[non_exhaustive]
    NotFound { id: String },

    /// An instance has this id already.
    #[error("instance {id:?} already exists")]
    #[non_exhaustive]
    AlreadyExists { id: String },

    /// The state has no row for the event.
    #[error("instance {id:?} is in `{state}`, which has no row for `{event}`")]
    #[non_exhaustive]
    InvalidTransition { id: String, state: S, event: String, committed: bool },

    /// The instance is in a terminal state.
    #[error("instance {id:?} has finished, in `{state}`")]
    #[non_exhaustive]
    Finished { id: String, state: S, committed: bool },

    /// A guard did not hold, for the event or for an automatic step after it. The chain ended in `state`.
    #[error("guard `{guard}` does not hold; instance {id:?} is in `{state}`{}", parked(*status))]
    #[non_exhaustive]
    GuardRejected {
        id: String,
        state: S,
        status: Status,
        event: String,
        guard: String,
        committed: bool,
        duplicate: bool,
    },

    /// An action failed for good. After any compensation, the chain ended in `state`.
    #[error("action `{action}` failed: {message}; instance {id:?} is in `{state}`{}", parked(*status))]
    #[non_exhaustive]
    ActionFailed {
        id: String,
        state: S,
        status: Status,
        action: String,
        message: String,
        timed_out: bool,
        duplicate: bool,
        #[doc(hidden)]
        typed: Option<Box<TypedError>>,
    },

    /// A row that interrupts the call's own, or that leaves its state, was taken first. What the call's row had done has
    /// been undone. The instance was in `state` by then, and the other row may have taken it further since.
    #[error("the call's transition was cut by another row; instance {id:?} was in `{state}`{}", parked(*status))]
    #[non_exhaustive]
    Cut { id: String, state: S, status: Status, duplicate: bool },

    /// The instance waits for an operator.
    #[error("instance {id:?} is parked in `{state}` ({cause}); retry, skip or move it")]
    #[non_exhaustive]
    Parked { id: String, state: S, cause: Cause, committed: bool },

    /// A guard, an argument or an inline action panicked, or left something that cannot be stored.
    #[error("instance {id:?} stays in `{state}`: {reason}")]
    #[non_exhaustive]
    Fault { id: String, state: S, reason: String, committed: bool },

    /// Other work on the instance is under way. Try again, or use `.wait(..)` or `send`.
    #[error("instance {id:?} is busy with other work; try again, wait for it, or send the event as mail")]
    #[non_exhaustive]
    Conflict { id: String },

    /// An earlier call with this key has not finished.
    #[error("the first call with key {key:?} on instance {id:?} is still in progress")]
    #[non_exhaustive]
    InProgress { id: String, key: String },

    /// The key was used before, for another event or payload.
    #[error("key {key:?} was already used on instance {id:?} for another event or payload")]
    #[non_exhaustive]
    KeyReused { id: String, key: String },

    /// An action called the engine on its own instance, which cannot go on until the action returns.
    #[error("an action of instance {id:?} called the engine on that same instance; use `step.send` or `auto_event`")]
    #[non_exhaustive]
    OwnInstance { id: String },

    /// The inbox holds as many letters as it may.
    #[error("the inbox of instance {id:?} is full, at {capacity} letters")]
    #[non_exhaustive]
    InboxFull { id: String, capacity: u32 },

    /// `wait_for` ran out of time.
    #[error("instance {id:?} was still in `{state}` when the wait ended")]
    #[non_exhaustive]
    WaitTimedOut { id: String, state: S },

    /// An id, key or actor is empty or holds a NUL.
    #[error("the {what} {problem}")]
    #[non_exhaustive]
    InvalidName { what: &'static str, problem: &'static str },

    /// An id, key, actor, context or event is over its limit.
    #[error("the {what} is {size} bytes, over the limit of {limit}")]
    #[non_exhaustive]
    TooLarge { what: &'static str, size: usize, limit: usize },

    /// A context or event cannot be written as JSON and read back.
    #[error("the {what} cannot be stored: {reason}")]
    #[non_exhaustive]
    Unserializable { what: &'static str, reason: String },

    /// A value is not one that an index can hold.
    #[error("the value for index `{index}` cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidIndexValue { index: String, reason: String },

    /// The call would give the instance a value of a unique index that another instance has.
    #[error("instance {id:?} cannot have {value:?} in the unique index `{index}`: instance {owner:?} has it")]
    #[non_exhaustive]
    ValueTaken { id: String, index: String, value: String, owner: String },

    /// The index is newer than some instances, and has yet to be filled in for them.
    #[error("index `{index}` has not been filled in for all older instances: {reason}")]
    #[non_exhaustive]
    IndexIncomplete { index: String, reason: String },

    /// What is stored does not fit this program. It was left untouched.
    #[error("instance {id:?} does not fit this program: {reason}")]
    #[non_exhaustive]
    Undecodable { id: String, reason: String },

    /// The instance runs on a version of the graph that this program does not have, most often a newer one.
    #[error(
        "instance {id:?} runs on version {version}, which this program does not have; another program must serve it"
    )]
    #[non_exhaustive]
    UnknownVersion { id: String, version: u32 },

    /// The request makes no sense for the instance or the definitions as they are.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused { reason: String },

    /// The call was committed, but this engine could not see its chain through. Any engine on the store will.
    #[error("the call on instance {id:?} was committed and will be finished in the background: {reason}")]
    #[non_exhaustive]
    Interrupted { id: String, reason: String },

    /// The call may or may not have been committed. Repeat it with the same key.
    #[error(
        "it is not known whether the call on instance {id:?} was committed ({reason}); repeat it with the same key"
    )]
    #[non_exhaustive]
    OutcomeUnknown { id: String, reason: String },

    /// The store failed, and the call changed nothing. The exceptions are `purge`, `trim`, `publish` and `deprecate`,
    /// which may have taken effect, and are safe to repeat.
    #[error("the store failed: {error}")]
    #[non_exhaustive]
    Store { error: StoreError },

    /// The engine has been shut down.
    #[error("the engine has been shut down")]
    #[non_exhaustive]
    ShutDown {},
}

fn parked(status: Status) -> &'static str {
    if status.is_parked() { ", parked" } else { "" }
}

impl<S> Error<S> {
    /// Whether the call, or the first call with its key, is known to have changed the instance.
    ///
    /// It is `false` for [`OutcomeUnknown`](Self::OutcomeUnknown), where it may have.
    pub fn committed(&self) -> bool {
        match self {
            Self::ActionFailed { .. } | Self::Cut { .. } | Self::InProgress { .. } | Self::Interrupted { .. } => true,
            Self::InvalidTransition { committed, .. }
            | Self::Finished { committed, .. }
            | Self::GuardRejected { committed, .. }
            | Self::Parked { committed, .. }
            | Self::Fault { committed, .. } => *committed,
            _ => false,
        }
    }

    /// Whether the trouble is with the moment and not the call, so that it is worth repeating, with the same key.
    ///
    /// A consumer of messages would have such a one redelivered, and acknowledge any other. A call without a key, as an
    /// operator's is, may be repeated blindly only if it neither [`committed`](Self::committed) nor is `OutcomeUnknown`.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Conflict { .. }
            | Self::InProgress { .. }
            | Self::InboxFull { .. }
            | Self::WaitTimedOut { .. }
            | Self::IndexIncomplete { .. }
            | Self::Undecodable { .. }
            | Self::UnknownVersion { .. }
            | Self::Interrupted { .. }
            | Self::OutcomeUnknown { .. }
            | Self::ShutDown { .. } => true,
            Self::Store { error } => error.kind() == StoreErrorKind::Unavailable,
            _ => false,
        }
    }

    /// The state in which the call left the instance, where that is known.
    pub fn state(&self) -> Option<&S> {
        match self {
            Self::InvalidTransition { state, .. }
            | Self::Finished { state, .. }
            | Self::GuardRejected { state, .. }
            | Self::ActionFailed { state, .. }
            | Self::Cut { state, .. }
            | Self::Parked { state, .. }
            | Self::Fault { state, .. }
            | Self::WaitTimedOut { state, .. } => Some(state),
            _ => None,
        }
    }

    /// The value of the [`ActionError::typed`](crate::ActionError::typed) that failed the call, if it is an `E`.
    ///
    /// Types are told apart by their names without their paths, so a value that was stored before its type was renamed
    /// is not found.
    pub fn typed<E: DeserializeOwned>(&self) -> Option<E> {
        if let Self::ActionFailed { typed, .. } = self { typed.as_ref()?.decode() } else { None }
    }

    /// The error of a call whose first commit would have taken something.
    pub(crate) fn taken(id: &str, taken: Taken) -> Self {
        match taken {
            Taken::Value { tag, owner } => {
                Self::ValueTaken { id: id.to_owned(), index: tag.name, value: tag.value, owner }
            }
            Taken::Id(instance) => Self::AlreadyExists { id: instance.id.to_string() },
        }
    }

    pub(crate) fn undecodable(id: &str, reason: impl Into<String>) -> Self {
        Self::Undecodable { id: id.to_owned(), reason: reason.into() }
    }

    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self::Refused { reason: reason.into() }
    }
}

impl<S> From<StoreError> for Error<S> {
    fn from(error: StoreError) -> Self {
        Self::Store { error }
    }
}

pub(crate) fn parse_state<S: FromStr>(id: &str, name: &str) -> Result<S, Error<S>> {
    name.parse().map_err(|_| Error::undecodable(id, format!("the table has no state `{name}`")))
}

impl Error {
    /// The engine works with names, and turns them into the user's enum only here.
    pub(crate) fn parsed<S: FromStr>(self) -> Error<S> {
        macro_rules! convert {
            ($($plain:ident { $($field:ident),* })* ; $($stated:ident { $($other:ident),* })*) => {
                match self {
                    $(Self::$plain { $($field),* } => Error::$plain { $($field),* },)*
                    $(Self::$stated { id, state, $($other),* } => match parse_state(&id, &state) {
                        Ok(state) => Error::$stated { id, state, $($other),* },
                        Err(error) => error,
                    },)*
                }
            };
        }
        convert! {
            NotFound { id } AlreadyExists { id } Conflict { id } InProgress { id, key } KeyReused { id, key }
            OwnInstance { id } InboxFull { id, capacity } InvalidName { what, problem } TooLarge { what, size, limit }
            Unserializable { what, reason } Undecodable { id, reason } UnknownVersion { id, version } Refused { reason }
            Interrupted { id, reason } OutcomeUnknown { id, reason } Store { error } ShutDown {}
            InvalidIndexValue { index, reason } ValueTaken { id, index, value, owner } IndexIncomplete { index, reason };
            InvalidTransition { event, committed } Finished { committed } Parked { cause, committed }
            GuardRejected { status, event, guard, committed, duplicate } Fault { reason, committed } WaitTimedOut {}
            ActionFailed { status, action, message, timed_out, duplicate, typed } Cut { status, duplicate }
        }
    }
}
