//! The part of an instance that is in one region, or in none.

use super::{Attempt, Firing, Next, Work};
use crate::Data;
use crate::graph::{RowId, StateId, Trigger};

/// One thread of an instance's life. It takes one row at a time.
#[derive(Clone, Debug)]
pub struct Lane<T: Data> {
    /// Its region. The main lane has none.
    pub region: Option<StateId>,
    /// The leaf or fork that it is in. During a transition, this is still the source.
    pub state: StateId,
    /// What it does next without being asked, or would if it were not parked.
    pub next: Option<Next<T>>,
    /// Why it cannot go on.
    pub parked: Option<T::Cause>,
    /// The row that it has chosen, and will begin once the rows that this cuts have cleaned up.
    pub queued: Option<Box<Pick<T>>>,
    /// What was cut here, oldest first. It is offered again if the lane is still in its state when the cutting is over.
    pub set_aside: Vec<Firing<T::Payload>>,
    /// The triggers whose rows wait for an `in(..)`.
    pub waiting: Vec<Trigger>,
    /// Whether another lane has moved since the triggerless rows began to wait.
    pub is_woken: bool,
    /// `done` and `all_ended`, if they have fired since they became true.
    pub announced: Vec<Trigger>,
}

/// What a lane has chosen to do about a trigger.
#[derive(Clone, Debug)]
pub struct Pick<T: Data> {
    /// The trigger.
    pub firing: Firing<T::Payload>,
    /// The row, or the group's first if no guard held.
    pub row: RowId,
    /// Why none did. The group's failure state is then taken.
    pub rejection: Option<T::Cause>,
    /// The [home](super::Scope::home) that its work will have.
    pub home: Option<StateId>,
}

/// A trigger from outside, while the lanes read their guards. Nothing runs until they all have.
#[derive(Clone, Debug)]
pub struct Offer<T: Data> {
    /// The trigger.
    pub firing: Firing<T::Payload>,
    /// The lane that is reading its guards, or the first that may be next.
    pub(crate) lane: usize,
    /// The row of that lane that is being asked about, or the first that may be next.
    pub(crate) row: Option<RowId>,
    /// Why that lane's first row was not taken.
    pub(crate) rejection: Option<T::Cause>,
    /// What the lanes before it have chosen.
    pub(crate) picks: Vec<(usize, Pick<T>)>,
    /// The first of them that chose nothing, with its first row and why that was not taken.
    pub(crate) refusal: Option<(usize, RowId, T::Cause)>,
}

impl<T: Data> From<Firing<T::Payload>> for Offer<T> {
    fn from(firing: Firing<T::Payload>) -> Self {
        Self { firing, lane: 0, row: None, rejection: None, picks: Vec::new(), refusal: None }
    }
}

impl<T: Data> Lane<T> {
    /// A lane that rests in `state` and remembers nothing.
    #[must_use]
    pub const fn resting_in(region: Option<StateId>, state: StateId) -> Self {
        Self {
            region,
            state,
            next: None,
            parked: None,
            queued: None,
            set_aside: Vec::new(),
            waiting: Vec::new(),
            is_woken: false,
            announced: Vec::new(),
        }
    }

    /// The transition under way.
    #[must_use]
    pub fn work(&self) -> Option<&Work<T>> {
        if let Some(Next::Work(work)) = &self.next { Some(work) } else { None }
    }

    /// The attempt that is running, waits to be repeated or is parked.
    #[must_use]
    pub fn attempt(&self) -> Option<&Attempt> {
        self.work()?.attempt.as_ref()
    }

    /// Whether it waits to hear how an attempt ends.
    #[must_use]
    pub fn is_acting(&self) -> bool {
        self.parked.is_none() && self.attempt().is_some()
    }

    /// Whether it has anything under way or yet to begin.
    #[must_use]
    pub fn is_busy(&self) -> bool {
        self.next.is_some() || self.queued.is_some() || !self.set_aside.is_empty()
    }

    /// What has been fired, and has not yet come to an end.
    #[must_use]
    pub fn firing(&self) -> Option<&Firing<T::Payload>> {
        match self.next.as_ref()? {
            Next::TakeUp | Next::Rest => None,
            Next::Fire(firing) | Next::Choose { firing, .. } => Some(firing),
            Next::Work(work) => Some(&work.firing),
        }
    }

    /// That, with what is queued or set aside.
    pub fn firings(&self) -> impl Iterator<Item = &Firing<T::Payload>> {
        self.firing().into_iter().chain(self.queued.iter().map(|pick| &pick.firing)).chain(&self.set_aside)
    }

    /// The homes of the rows that it has under way or queued.
    pub(crate) fn homes(&self) -> impl Iterator<Item = Option<StateId>> {
        self.work().map(|work| work.scope.home).into_iter().chain(self.queued.as_ref().map(|pick| pick.home))
    }

    pub(crate) fn take_work(&mut self) -> Option<Box<Work<T>>> {
        match self.next.take_if(|next| matches!(next, Next::Work(_))) {
            Some(Next::Work(work)) => Some(work),
            _ => None,
        }
    }
}
