//! The pause between an action's attempts.

use std::time::Duration;

use crate::graph::Backoff;

const DEFAULT_BACKOFF: Backoff = Backoff::Exponential(Duration::from_millis(100));
const DEFAULT_CAP: Duration = Duration::from_secs(3600);

/// `jitter` is a random number from 0 to 1. It only adds, so that no retry comes sooner than declared.
pub(super) fn pause(declared: Option<Backoff>, cap: Option<Duration>, failures: u32, jitter: f64) -> Duration {
    match declared.unwrap_or(DEFAULT_BACKOFF) {
        Backoff::Fixed(pause) => pause,
        Backoff::Exponential(first) => {
            let cap = cap.unwrap_or(DEFAULT_CAP).max(first);
            let pause = first.saturating_mul(2_u32.saturating_pow(failures - 1)).min(cap);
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
        let seconds = |failures, jitter| pause(second, None, failures, jitter).as_secs_f64();
        assert_eq!([1, 2, 3, 13, u32::MAX].map(|failures| seconds(failures, 0.0)), [1.0, 2.0, 4.0, 3600.0, 3600.0]);
        assert_eq!(seconds(3, 1.0), 5.0);
    }

    #[test]
    fn a_first_pause_above_the_cap_and_a_fixed_one_are_kept() {
        let day = Duration::from_secs(86_400);
        assert_eq!(pause(Some(Backoff::Exponential(day)), None, 5, 0.0), day);
        assert_eq!(pause(Some(Backoff::Fixed(day)), None, 5, 0.9), day);
    }

    #[test]
    fn a_declared_cap_takes_the_place_of_the_hour() {
        let (second, cap) = (Some(Backoff::Exponential(Duration::from_secs(1))), Duration::from_secs(6 * 3600));
        assert_eq!([14, 99].map(|failures| pause(second, Some(cap), failures, 0.0)), [Duration::from_secs(8192), cap]);
    }
}
