//! The counts of an inbox, which its record keeps.

use machine_runtime::store::{NOTICE_PREFIX, StoreError};
use mongodb::bson::{Document, doc};

use crate::document::{Fields, long};

#[derive(Default)]
pub(crate) struct Inbox {
    all: Counts,
    /// The notices among them. A record that never had one lacks these fields.
    notices: Option<Counts>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    waiting: u32,
    /// How many of the waiting letters are not deferred.
    ready: u32,
}

impl Inbox {
    pub(crate) fn read(record: &mut Fields) -> Result<Self, StoreError> {
        let all = Counts { waiting: record.take("waiting")?, ready: record.take("ready")? };
        let notices = record.take::<Option<_>>("notices")?.zip(record.take::<Option<_>>("ready_notices")?);
        Ok(Self { all, notices: notices.map(|(waiting, ready)| Counts { waiting, ready }) })
    }

    pub(crate) fn fields(&self) -> Document {
        let mut fields = doc! { "waiting": long(self.all.waiting), "ready": long(self.all.ready) };
        if let Some(Counts { waiting, ready }) = self.notices {
            fields.extend(doc! { "notices": long(waiting), "ready_notices": long(ready) });
        }
        fields
    }

    pub(crate) fn has_ready(&self) -> bool {
        self.all.ready > 0
    }

    /// How many letters wait, and how many of them are deferred, without the notices.
    pub(crate) fn lengths(&self) -> (u32, u32) {
        let notices = self.notices.unwrap_or_default();
        let waiting = self.all.waiting.saturating_sub(notices.waiting);
        (waiting, waiting.saturating_sub(self.all.ready.saturating_sub(notices.ready)))
    }

    pub(crate) fn add(&mut self, key: &str, deferred: bool) {
        self.count(key, deferred, 1);
    }

    pub(crate) fn remove(&mut self, key: &str, deferred: bool) {
        self.count(key, deferred, -1);
    }

    fn count(&mut self, key: &str, deferred: bool, change: i32) {
        let notices = key.starts_with(NOTICE_PREFIX).then(|| self.notices.get_or_insert_default());
        for counts in notices.into_iter().chain([&mut self.all]) {
            counts.waiting = counts.waiting.saturating_add_signed(change);
            counts.ready = counts.ready.saturating_add_signed(if deferred { 0 } else { change });
        }
    }

    /// Makes every letter ready, and says whether any was not.
    pub(crate) fn recall(&mut self) -> bool {
        let had_deferred = self.all.ready < self.all.waiting;
        for counts in self.notices.iter_mut().chain([&mut self.all]) {
            counts.ready = counts.waiting;
        }
        had_deferred
    }
}
