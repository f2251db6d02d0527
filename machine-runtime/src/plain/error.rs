//! The errors of plain and async machines.

use core::convert::Infallible;
use core::fmt::{self, Debug, Display};

use super::Rejection;

/// Why `fire` failed on a plain or async machine, whose state enum is `S` and whose `error` type is `E`.
///
/// Each variant's `state` is where the machine now is: the source of the step that failed or, if that step has a failure
/// state, wherever the automatic steps from there ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FireError<S, E = Infallible> {
    /// No row took the event, or an automatic step that followed it.
    #[non_exhaustive]
    Rejected {
        /// Where the machine now is.
        state: S,
        /// What was refused, where and why.
        rejection: Rejection,
    },
    /// An action, exit or entry failed.
    #[non_exhaustive]
    ActionFailed {
        /// Where the machine now is.
        state: S,
        /// The action's name.
        action: &'static str,
        /// What it returned.
        error: E,
    },
    /// An action failed, and so did the undo of an earlier one. Older actions of the row have not been undone.
    #[non_exhaustive]
    UndoFailed {
        /// Where the machine now is.
        state: S,
        /// The name of the action that failed first.
        action: &'static str,
        /// What it returned.
        error: E,
        /// The undo's name.
        undo: &'static str,
        /// What the undo returned.
        undo_error: E,
    },
    /// A chain of automatic steps did not come to rest within the step limit.
    #[non_exhaustive]
    StepLimit {
        /// Where the machine now is.
        state: S,
        /// The header's `step_limit`, or else 1,000.
        limit: u32,
    },
}

impl<S: Copy, E> FireError<S, E> {
    /// Where the machine now is.
    pub fn state(&self) -> S {
        let (Self::Rejected { state, .. }
        | Self::ActionFailed { state, .. }
        | Self::UndoFailed { state, .. }
        | Self::StepLimit { state, .. }) = self;
        *state
    }

    /// The rejection, if that is what happened.
    pub fn rejection(&self) -> Option<Rejection> {
        if let Self::Rejected { rejection, .. } = self { Some(*rejection) } else { None }
    }
}

impl<S, E> FireError<S, E> {
    /// The same error, of a machine that is now in `state`.
    pub(super) fn in_state<T>(self, state: T) -> FireError<T, E> {
        match self {
            Self::Rejected { rejection, .. } => FireError::Rejected { state, rejection },
            Self::ActionFailed { action, error, .. } => FireError::ActionFailed { state, action, error },
            Self::UndoFailed { action, error, undo, undo_error, .. } => {
                FireError::UndoFailed { state, action, error, undo, undo_error }
            }
            Self::StepLimit { limit, .. } => FireError::StepLimit { state, limit },
        }
    }
}

impl<S: Copy + Display, E: Display> Display for FireError<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected { rejection, .. } => write!(f, "{rejection}")?,
            Self::ActionFailed { action, error, .. } => write!(f, "action `{action}` failed: {error}")?,
            Self::UndoFailed { action, error, undo, undo_error, .. } => {
                write!(f, "action `{action}` failed: {error}; then the undo `{undo}` failed: {undo_error}")?;
            }
            Self::StepLimit { limit, .. } => write!(f, "{limit} automatic steps did not come to rest")?,
        }
        write!(f, " (the machine is in `{}`)", self.state())
    }
}

impl<S: Copy + Debug + Display, E: Debug + Display> core::error::Error for FireError<S, E> {}

/// The text given to a state enum's `FromStr` is not the name of one of its states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseStateError {
    pub(super) machine: &'static str,
    pub(super) states: &'static [&'static str],
}

impl Display for ParseStateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        write!(f, "not a state of `{}`, whose states are ", self.machine)?;
        for (index, state) in self.states.iter().take(SHOWN).enumerate() {
            write!(f, "{}`{state}`", if index == 0 { "" } else { ", " })?;
        }
        if self.states.len() > SHOWN { write!(f, " and {} more", self.states.len() - SHOWN) } else { Ok(()) }
    }
}

impl core::error::Error for ParseStateError {}
