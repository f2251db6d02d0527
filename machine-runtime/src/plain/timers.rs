//! Time for a machine that has no clock. Each of its timers is the time that it has left, or `None` if it is not running.

use core::time::Duration;

use super::FireError;
use super::support::{rested, step_limit};

/// The time until the first of `timers` falls due.
#[inline]
#[must_use]
pub fn next_timeout(timers: &[Option<Duration>]) -> Option<Duration> {
    timers.iter().flatten().min().copied()
}

/// One call of `elapse`.
#[derive(Debug)]
pub struct Elapsing<S, E> {
    left: Duration,
    /// How many timers have fallen due since time last moved.
    at_this_instant: usize,
    limit: u32,
    failure: Option<FireError<S, E>>,
}

impl<S, E> Elapsing<S, E> {
    /// Nothing of `time` has passed yet. `limit` is the machine's step limit.
    #[must_use]
    pub const fn new(time: Duration, limit: u32) -> Self {
        Self { left: time, at_this_instant: 0, limit, failure: None }
    }

    /// Moves on to the next timer that falls due, stops it, and gives its slot. Of several, that is the lowest.
    pub fn advance(&mut self, state: S, timers: &mut [Option<Duration>]) -> Option<usize> {
        if matches!(self.failure, Some(FireError::StepLimit { .. })) {
            return None;
        }
        let wait = next_timeout(timers).filter(|wait| *wait <= self.left)?;
        self.at_this_instant = if wait.is_zero() { self.at_this_instant + 1 } else { 1 };
        // Timers with no delay that keep starting one another would let no time pass.
        if self.at_this_instant.saturating_sub(timers.len()) as u64 > u64::from(self.limit) {
            self.note(Err(step_limit(state, self.limit)));
            return None;
        }
        self.left -= wait;
        pass(wait, timers);
        let slot = timers.iter().position(|left| *left == Some(Duration::ZERO))?;
        timers[slot] = None;
        Some(slot)
    }

    /// Keeps the first error, unless the step limit follows it, which says that the machine has not come to rest.
    pub fn note(&mut self, result: Result<S, FireError<S, E>>) {
        if self.failure.is_none() || matches!(result, Err(FireError::StepLimit { .. })) {
            self.failure = result.err();
        }
    }

    /// Lets the rest of the time pass.
    ///
    /// # Errors
    ///
    /// The error that was kept.
    pub fn finish(self, state: S, timers: &mut [Option<Duration>]) -> Result<S, FireError<S, E>> {
        pass(self.left, timers);
        rested(state, self.failure)
    }
}

fn pass(time: Duration, timers: &mut [Option<Duration>]) {
    timers.iter_mut().flatten().for_each(|left| *left = left.saturating_sub(time));
}
