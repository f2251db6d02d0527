//! Times for people and for scripts, always in UTC.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

/// A time that JSON shows as in `2030-01-31T02:00:00.000Z`.
pub struct Time(pub SystemTime);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(self.0))
    }
}

pub fn absolute(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// `5min ago` or `in 2d`, by this computer's clock.
pub fn relative(time: SystemTime) -> String {
    match time.elapsed() {
        Ok(past) => format!("{} ago", rough(past)),
        Err(future) => format!("in {}", rough(future.duration())),
    }
}

pub fn both(time: SystemTime) -> String {
    format!("{} ({})", absolute(time), relative(time))
}

pub fn rough(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (unit, size) =
        [("d", 86_400), ("h", 3600), ("min", 60)].into_iter().find(|(_, size)| seconds >= 2 * size).unwrap_or(("s", 1));
    format!("{}{unit}", seconds / size)
}

/// An argument such as `90d`.
pub fn age(text: &str) -> Result<Duration, String> {
    // Whoever means six months by `6m` must not purge all but the last six minutes.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
        return Err("`m` could be minutes or months; write `min` or `months`".into());
    }
    humantime::parse_duration(text).map_err(|error| format!("{error}; write it as 15min, 2h or 90d"))
}

/// The time that long ago.
pub fn ago(text: &str) -> Result<SystemTime, String> {
    // No earlier time can be stored or printed.
    Ok(SystemTime::now().checked_sub(age(text)?).map_or(UNIX_EPOCH, |time| time.max(UNIX_EPOCH)))
}
