//! What a commit or a purge tells the feeds that its instance is marked with.

use super::Draft;
use crate::format::change::ChangeBody;
use crate::format::journal::{Entry, EntryKind};
use crate::format::json::Json;
use crate::format::{self, Format};
use crate::store::{Purge, StoredChange};

impl Draft {
    /// From the next commit on, the `feeds` hear of the instance, and the `dropped` ones do not.
    pub fn mark_feeds(&mut self, feeds: &[String], dropped: &[String]) {
        let is_new_child = self.body.parent.is_some() && self.stamp.revision == 1;
        self.changes.announces_creation = is_new_child;
        let marked = &mut self.body.feeds;
        marked.retain(|feed| !dropped.contains(feed));
        for feed in feeds {
            if !marked.contains(feed) {
                marked.push(feed.clone());
            }
        }
    }

    pub(super) fn feed_changes(&self) -> Vec<StoredChange> {
        if self.body.feeds.is_empty() {
            return Vec::new();
        }
        let mut entries: Vec<_> = self.changes.entries.iter().filter(|entry| is_news(entry.kind)).cloned().collect();
        if self.changes.announces_creation {
            let initial = self.changes.entries.first().map_or(&self.listing.state, |entry| &entry.source);
            entries.insert(0, Entry { version: Some(self.listing.version), ..Entry::new(EntryKind::Created, initial) });
        }
        if entries.is_empty() { Vec::new() } else { self.to_each_feed(entries, false) }
    }

    /// The deletion of the instance as it was loaded, unless that has no tags or feeds to see to.
    pub fn purge(&self) -> Option<Purge> {
        let (untag, changes) = (self.tags.clone(), self.to_each_feed(Vec::new(), true));
        let has_more = !untag.is_empty() || !changes.is_empty();
        has_more.then(|| Purge { instance: self.instance.clone(), expected: self.stamp, untag, changes })
    }

    fn to_each_feed(&self, entries: Vec<Entry>, purged: bool) -> Vec<StoredChange> {
        let body = format::encode(&ChangeBody {
            format: Format::FIRST,
            step: self.next_step(),
            version: self.listing.version,
            state: self.listing.state.clone(),
            leaves: self.body.lanes.leaves().map(Into::into).collect(),
            status: self.listing.status,
            context: self.changes.context.clone().unwrap_or_else(|| Json::stored(&self.context)),
            entries,
            purged,
        });
        self.body.feeds.iter().map(|feed| StoredChange::new(feed, body.clone())).collect()
    }
}

fn is_news(kind: EntryKind) -> bool {
    use EntryKind::{Adopted, Completed, Created, Diverted, Dropped, Migrated, Moved, Parked, Retried, Skipped};
    matches!(kind, Created | Adopted | Completed | Diverted | Parked | Dropped | Retried | Skipped | Moved | Migrated)
}
