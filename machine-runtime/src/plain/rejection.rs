//! Why an event is not taken, and which events would be.

use core::fmt;

use super::support::{Miss, Names};

/// Why no row takes an event. It is two words long, and looks its texts up only when asked.
#[derive(Clone, Copy)]
pub struct Rejection {
    pub(super) names: &'static Names,
    pub(super) state: u16,
    pub(super) event: u16,
    pub(super) miss: Miss,
}

/// The kinds of [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The state has no row for the event.
    InvalidTransition,
    /// The state is terminal, and does not absorb the event.
    Finished,
    /// The state has rows for the event, and no guard holds. This is the first expression that did not, as written.
    GuardRejected(&'static str),
}

impl Rejection {
    /// The name of the state in which it happened.
    #[must_use]
    pub fn state(&self) -> &'static str {
        self.names.states[usize::from(self.state)]
    }

    /// The name of the event, or `None` for rows that fire on arrival.
    #[must_use]
    pub fn event(&self) -> Option<&'static str> {
        self.names.events.get(usize::from(self.event)).copied()
    }

    /// The expression that did not hold, if a guard is the reason.
    #[must_use]
    pub fn guard(&self) -> Option<&'static str> {
        self.names.condition(self.miss)
    }

    /// What kind of rejection it is.
    #[must_use]
    pub fn reason(&self) -> Reason {
        match self.guard() {
            Some(guard) => Reason::GuardRejected(guard),
            None if self.names.terminal.contains(&self.state) => Reason::Finished,
            None => Reason::InvalidTransition,
        }
    }
}

impl PartialEq for Rejection {
    fn eq(&self, other: &Self) -> bool {
        (self.state(), self.event(), self.reason()) == (other.state(), other.event(), other.reason())
    }
}

impl Eq for Rejection {}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Rejection");
        fields.field("state", &self.state()).field("event", &self.event()).field("reason", &self.reason()).finish()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.state();
        match self.event() {
            Some(event) => write!(f, "`{event}` is refused in `{state}`: ")?,
            None => write!(f, "no row leaves `{state}`: ")?,
        }
        match self.reason() {
            Reason::InvalidTransition => f.write_str("the state has no row for it"),
            Reason::Finished => f.write_str("the machine has finished"),
            Reason::GuardRejected(guard) => write!(f, "the guard `{guard}` does not hold"),
        }
    }
}

impl core::error::Error for Rejection {}

/// What a state would do with one event: an item of a machine's `permitted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permit {
    /// The name of the event.
    pub event: &'static str,
    /// Whether a row would take it.
    pub permission: Permission,
}

/// Whether a row would take an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// One would, whatever the payload.
    Allowed,
    /// None would, whatever the payload.
    Refused(Rejection),
    /// A guard has to see the payload.
    DependsOnPayload,
}
