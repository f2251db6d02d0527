use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A time on a store's clock, in whole milliseconds from 1970 to the end of the year 9999.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Timestamp(i64);

impl Timestamp {
    /// The last time that every database can hold.
    pub const MAX: Self = Self(253_402_300_799_999);

    /// The time this many milliseconds after the Unix epoch, clamped to the range.
    #[must_use]
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX.0))
    }

    /// Milliseconds since the Unix epoch.
    #[must_use]
    pub fn millis(self) -> i64 {
        self.0
    }

    /// A delay in milliseconds, rounded up so that nothing comes early, and small enough to add to any timestamp.
    #[must_use]
    pub fn delay_millis(delay: Duration) -> i64 {
        i64::try_from(delay.as_nanos().div_ceil(1_000_000)).map_or(Self::MAX.0, |millis| millis.min(Self::MAX.0))
    }

    /// The time `delay` later.
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self::from_millis(self.0 + Self::delay_millis(delay))
    }

    /// How long it is from this time to `later`; zero if that has passed.
    #[must_use]
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(u64::try_from(later.0 - self.0).unwrap_or(0))
    }
}

impl From<i64> for Timestamp {
    fn from(millis: i64) -> Self {
        Self::from_millis(millis)
    }
}

/// Rounds down, as a clock's reading must.
impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        i64::try_from(millis).map_or(Self::MAX, Self::from_millis)
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + Timestamp::default().until(time)
    }
}
