//! An engine's settings.

use std::time::Duration;

use super::admin::{DEFAULT_EARLY_MAIL_LIFETIME, DEFAULT_INBOX_CAPACITY};
use super::gateway::DEFAULT_STORE_TIMEOUT;
use crate::api::input::{self, DEFAULT_MAX_BYTES};
use crate::step::Draft;

/// A backoff up to this long is slept through, with the lease held and the caller waiting.
pub(crate) const SHORT_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub lease: Duration,
    pub poll_interval: Duration,
    pub store_timeout: Duration,
    pub interrupt_grace: Duration,
    pub max_bytes: usize,
    pub inbox_capacity: u32,
    pub step_limit: u32,
    pub max_calls: usize,
    pub max_background: Option<usize>,
    pub max_slow: Option<usize>,
    pub drafts: Vec<u32>,
    pub replace_definitions: bool,
    pub drop_failed_mail: bool,
    pub client_only: bool,
    pub early_mail_lifetime: Duration,
    /// The feeds that instances are marked with, wherever their handlers run.
    pub feeds: Vec<String>,
    pub dropped_feeds: Vec<String>,
    pub dropped_indexes: Vec<String>,
    pub seed: Option<u64>,
}

impl Settings {
    pub fn max_background(&self) -> usize {
        self.max_background.unwrap_or(64)
    }

    /// Whoever sets `max_background` alone means it as the limit on all that runs in the background.
    pub fn max_slow(&self) -> usize {
        self.max_slow.unwrap_or(if self.max_background.is_some() { 0 } else { 4096 })
    }

    /// Puts the instance in this program's feeds, and takes it out of the feeds and indexes that have been dropped.
    pub fn mark(&self, draft: &mut Draft) {
        draft.mark_feeds(&self.feeds, &self.dropped_feeds);
        draft.drop_indexes(&self.dropped_indexes);
    }

    pub fn check(&self) -> Result<(), String> {
        const DAY: Duration = Duration::from_secs(86_400);
        let times =
            [("lease", self.lease), ("poll_interval", self.poll_interval), ("store_timeout", self.store_timeout)];
        let counts = [
            ("inbox_capacity", self.inbox_capacity as usize),
            ("step_limit", self.step_limit as usize),
            ("max_calls", self.max_calls),
            ("max_background", self.max_background()),
        ];
        if let Some((name, time)) = times.iter().find(|(_, time)| !(Duration::from_millis(1)..=DAY).contains(time)) {
            return Err(format!("`{name}` must be from 1 ms to a day, not {time:?}"));
        }
        if let Some((name, count)) = counts.iter().find(|(_, count)| !(1..=1_000_000).contains(count)) {
            return Err(format!("`{name}` must be from 1 to a million, not {count}"));
        }
        if self.early_mail_lifetime.is_zero() {
            return Err("`early_mail_lifetime` must be above zero".into());
        }
        let mut feeds = std::collections::BTreeSet::new();
        for feed in self.feeds.iter().chain(&self.dropped_feeds) {
            input::name("name of a feed", feed).map_err(|error| error.to_string())?;
            if !feeds.insert(feed) {
                return Err(format!("the feed {feed:?} is named twice"));
            }
        }
        Ok(())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(10),
            poll_interval: Duration::from_millis(250),
            store_timeout: DEFAULT_STORE_TIMEOUT,
            interrupt_grace: Duration::from_secs(2),
            max_bytes: DEFAULT_MAX_BYTES,
            inbox_capacity: DEFAULT_INBOX_CAPACITY,
            step_limit: 1000,
            max_calls: 1024,
            max_background: None,
            max_slow: None,
            drafts: Vec::new(),
            replace_definitions: false,
            drop_failed_mail: false,
            client_only: false,
            early_mail_lifetime: DEFAULT_EARLY_MAIL_LIFETIME,
            feeds: Vec::new(),
            dropped_feeds: Vec::new(),
            dropped_indexes: Vec::new(),
            seed: None,
        }
    }
}
