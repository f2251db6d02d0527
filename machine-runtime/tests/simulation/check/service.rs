//! What is stuck, slow or hot delays only itself: an instance that is due is served within a bound.

use std::time::Duration;

use machine_runtime::store::Timestamp;

use super::Verdict;
use super::life::Life;
use crate::trace::{Place, Trace};

/// What the calls on the store may add to one poll.
const SLACK: Duration = Duration::from_millis(500);

/// `letters` says, for each step, where the letter that was next in line was sent.
pub fn check(trace: &Trace, life: &Life<'_>, letters: &[Option<Place>]) -> Verdict {
    if trace.settings.max_slow == 0 {
        return Ok(());
    }
    for ((before, step), letter) in life.pairs().zip(letters) {
        // While an action runs, the instance itself is what is slow.
        let Some(before) = before.filter(|before| before.lease.is_none()) else { continue };
        let wake = before.wake.resolve(Timestamp::from_millis(before.clock)).map(Timestamp::millis);
        let mailed = letter.filter(|_| before.takes_mail).map(|sent| trace.facts[sent].clock);
        let Some(due) = wake.into_iter().chain(mailed).min() else { continue };

        let waited = Duration::from_millis((step.clock - due.max(before.clock)).try_into().unwrap_or(0));
        let since = trace.facts[step.place].elapsed.saturating_sub(waited);
        let is_in_time = waited <= trace.settings.longest_poll + SLACK;
        require!(is_in_time || trace.was_hindered(since, step.place), step.place, "it had been due for {waited:?}");
    }
    Ok(())
}
