//! The pause between an action's attempts.

use std::time::Duration;

use crate::graph::Backoff;

const DEFAULT_BACKOFF: Backoff = Backoff::Exponential(Duration::from_millis(100));
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

/// `jitter` is a random number from 0 to 1. It only adds, so that no retry comes sooner than declared.
pub(super) fn pause(declared: Option<Backoff>, failures: u32, jitter: f64) -> Duration {
    match declared.unwrap_or(DEFAULT_BACKOFF) {
        Backoff::Fixed(pause) => pause,
        Backoff::Exponential(first) => {
            let pause = first.saturating_mul(2_u32.saturating_pow(failures - 1)).min(MAX_BACKOFF.max(first));
            pause.saturating_add(pause.mul_f64(jitter / 4.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponential_backoff_doubles_up_to_an_hour_and_jitter_adds_at_most_a_quarter() {
        let second = Some(Backoff::Exponential(Duration::from_secs(1)));
        let seconds = |failures, jitter| pause(second, failures, jitter).as_secs_f64();
        assert_eq!([1, 2, 3, 13, u32::MAX].map(|failures| seconds(failures, 0.0)), [1.0, 2.0, 4.0, 3600.0, 3600.0]);
        assert_eq!(seconds(3, 1.0), 5.0);
    }

    #[test]
    fn a_first_pause_above_the_cap_and_a_fixed_one_are_kept() {
        let day = Duration::from_secs(86_400);
        assert_eq!(pause(Some(Backoff::Exponential(day)), 5, 0.0), day);
        assert_eq!(pause(Some(Backoff::Fixed(day)), 5, 0.9), day);
    }
}
