//! Instances that are due, and that no engine has taken up.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;

use super::{Admin, MAX_PAGE};
use crate::format::event::IncomingEvent;
use crate::format::record::Body;
use crate::store::{InstanceKey, Loaded, StoreError, StoreErrorKind, Timestamp};
use crate::{Error, format};

/// Records hold contexts, so few are read at once.
const LOADS_AT_ONCE: usize = 128;

/// An instance with a timer, a letter or unfinished work that no engine has taken up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overdue {
    /// The instance's id.
    pub id: String,
    /// The state that it is in.
    pub state: String,
    /// The version of the graph that it runs on. Most often, no running program has it.
    pub version: u32,
    /// When it became due, by the store's clock.
    pub since: SystemTime,
    /// Why this release cannot read its record or its next letter, if it cannot.
    pub unreadable: Option<String>,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// Up to `limit` instances (at most 10,000) that have been due for at least `by`, longest first.
    ///
    /// Engines take up what is due within moments. So these are on a version or in a format that no running engine
    /// has, unless none runs at all, or all are saturated.
    pub async fn overdue(&self, by: Duration, limit: usize) -> Result<Vec<Overdue>, Error> {
        if limit > MAX_PAGE {
            return Err(Error::refused(format!("a page holds at most {MAX_PAGE} instances, not {limit}")));
        }
        let versions: Vec<_> = self.stored_definitions().await?.iter().map(|stored| stored.version).collect();
        Ok(self.overdue_on(&versions, by, limit).await?)
    }

    pub(crate) async fn overdue_on(
        &self,
        versions: &[u32],
        by: Duration,
        limit: usize,
    ) -> Result<Vec<Overdue>, StoreError> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let due = self.gateway.bounded(self.gateway.store.due(&self.machine, versions, limit)).await?;
        let ids: BTreeSet<_> = due.ids.into_iter().collect();
        let instances: Vec<_> = ids.into_iter().map(|id| InstanceKey::new(self.machine.clone(), id)).collect();
        let mut found = Vec::new();
        for instances in instances.chunks(LOADS_AT_ONCE) {
            let loads = join_all(instances.iter().map(|instance| self.gateway.load(instance, None))).await;
            for (instance, loaded) in instances.iter().zip(loads) {
                match loaded {
                    Ok(loaded) => found.extend(overdue(&instance.id, loaded, by)),
                    // One row that the store itself cannot read must not hide the rest.
                    Err(error) if error.kind() == StoreErrorKind::Incompatible => {}
                    Err(error) => return Err(error),
                }
            }
        }
        found.sort_by_key(|overdue| overdue.since);
        found.truncate(limit);
        Ok(found)
    }
}

fn overdue(id: &str, Loaded { record, mail, now, .. }: Loaded, by: Duration) -> Option<Overdue> {
    let record = record?;
    let mail = mail.filter(|_| record.lease.is_none());
    let due_at: Timestamp = record.wake_at.into_iter().chain(mail.as_ref().map(|mail| mail.sent_at)).min()?;
    // A commit shows that an engine was there, whatever else was due by then.
    let since = due_at.max(record.updated_at);
    if since.after(by) > now {
        return None;
    }
    let unreadable_letter = || format::decode::<IncomingEvent>("its next letter", &mail?.body).err();
    let unreadable = format::decode::<Body>("its record", &record.body).err().or_else(unreadable_letter);
    let (state, version) = (record.listing.state, record.listing.version);
    Some(Overdue { id: id.into(), state, version, since: since.into(), unreadable })
}
