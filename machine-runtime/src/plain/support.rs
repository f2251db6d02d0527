//! What generated code calls. It names even `Ok` through here, since a user's states may shadow the prelude.

pub use core::option::Option::{self, None, Some};
pub use core::result::Result::{self, Err, Ok};

pub use super::timers::{Elapsing, next_timeout};
use super::{FireError, ParseStateError, Permission, Permit, Rejection};

/// A machine's texts, to which small numbers refer.
#[derive(Debug)]
pub struct Names {
    pub machine: &'static str,
    pub states: &'static [&'static str],
    pub terminal: &'static [u16],
    pub events: &'static [&'static str],
    pub conditions: &'static [&'static str],
}

/// Why a row was not taken: the index of the condition that did not hold, or one of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miss(pub u32);

impl Miss {
    pub const NO_ROW: Self = Self(u32::MAX);
    pub const NEEDS_PAYLOAD: Self = Self(u32::MAX - 1);

    /// Whether a guard with this outcome holds. If not, the group's first reason is kept, unless this row might hold.
    #[inline]
    pub fn holds(&mut self, outcome: Option<Self>) -> bool {
        let Some(miss) = outcome else { return true };
        if *self == Self::NO_ROW || miss == Self::NEEDS_PAYLOAD {
            *self = miss;
        }
        false
    }
}

impl Names {
    #[must_use]
    pub fn condition(&self, miss: Miss) -> Option<&'static str> {
        self.conditions.get(miss.0 as usize).copied()
    }

    /// `event` is past the events for an arrival.
    #[inline]
    #[must_use]
    #[allow(clippy::cast_possible_truncation, reason = "a table has fewer names than a u16 counts")]
    pub fn rejection(&'static self, state: usize, event: usize, miss: Miss) -> Rejection {
        Rejection { names: self, state: state as u16, event: event as u16, miss }
    }

    #[must_use]
    pub fn permit<S>(&'static self, state: usize, event: usize, choice: &Result<S, Miss>) -> Permit {
        let permission = match *choice {
            Ok(_) => Permission::Allowed,
            Err(Miss::NEEDS_PAYLOAD) => Permission::DependsOnPayload,
            Err(miss) => Permission::Refused(self.rejection(state, event, miss)),
        };
        Permit { event: self.events[event], permission }
    }

    pub fn parse<S: Copy>(&self, all: &[S], text: &str) -> Result<S, ParseStateError> {
        let index = self.states.iter().position(|name| *name == text);
        index.map(|index| all[index]).ok_or(ParseStateError { machine: self.machine, states: self.states })
    }
}

/// The lookup table of unguarded rows. `rows` holds a source, an event and a target for each, as big-endian `u16`s: one
/// byte string costs rustc far less than thousands of expressions.
#[must_use]
pub const fn targets<S: Copy, const STATES: usize, const EVENTS: usize>(
    all: &[S; STATES],
    mut rows: &[u8],
) -> [[Option<S>; EVENTS]; STATES] {
    let mut table = [[None; EVENTS]; STATES];
    while let [a, b, c, d, e, f, ref rest @ ..] = *rows {
        table[(a as usize) << 8 | b as usize][(c as usize) << 8 | d as usize] =
            Some(all[(e as usize) << 8 | f as usize]);
        rows = rest;
    }
    table
}

/// The same for rows that share their code, each followed by a byte for its kind. Kind 0 stands for no such row.
#[must_use]
pub const fn kinds<S: Copy, const STATES: usize, const EVENTS: usize>(
    all: &[S; STATES],
    mut rows: &[u8],
) -> [[(u8, S); EVENTS]; STATES] {
    let mut table = [[(0, all[0]); EVENTS]; STATES];
    while let [a, b, c, d, e, f, kind, ref rest @ ..] = *rows {
        table[(a as usize) << 8 | b as usize][(c as usize) << 8 | d as usize] =
            (kind, all[(e as usize) << 8 | f as usize]);
        rows = rest;
    }
    table
}

/// A call costs rustc less than a macro in each row.
#[inline]
pub fn other_event() -> ! {
    unreachable!("a row runs only for its own event")
}

#[inline]
pub fn other_state() -> ! {
    unreachable!("a row runs only in its own state")
}

#[cold]
pub const fn data_lost() -> ! {
    panic!("this machine lost its state's data when a row panicked while building it")
}

#[inline]
pub fn rejected<S, E>(state: S, rejection: Rejection) -> FireError<S, E> {
    // Otherwise each row that is taken first prepares the reason for which it might not be.
    core::hint::cold_path();
    FireError::Rejected { state, rejection }
}

#[inline]
pub fn action_failed<S, E>(state: S, action: &'static str, error: E) -> FireError<S, E> {
    FireError::ActionFailed { state, action, error }
}

#[inline]
pub fn undo_failed<S, E>(
    state: S,
    action: &'static str,
    error: E,
    undo: &'static str,
    undo_error: E,
) -> FireError<S, E> {
    FireError::UndoFailed { state, action, error, undo, undo_error }
}

#[inline]
pub fn step_limit<S, E>(state: S, limit: u32) -> FireError<S, E> {
    FireError::StepLimit { state, limit }
}

/// With actions that cannot fail, any other error only says how the machine came to the state where it rests.
#[inline]
pub fn within_step_limit<S>(result: Result<S, FireError<S>>) -> Result<(), FireError<S>> {
    if let Err(error @ FireError::StepLimit { .. }) = result { Err(error) } else { Ok(()) }
}

/// The result of a chain that came to rest in `end`, after `failure` if there was one.
#[inline]
pub fn rested<S, E>(end: S, failure: Option<FireError<S, E>>) -> Result<S, FireError<S, E>> {
    let Some(mut failure) = failure else { return Ok(end) };
    let (FireError::Rejected { state, .. }
    | FireError::ActionFailed { state, .. }
    | FireError::UndoFailed { state, .. }
    | FireError::StepLimit { state, .. }) = &mut failure;
    *state = end;
    Err(failure)
}
