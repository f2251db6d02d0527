//! How far behind the feeds are.

use std::time::Duration;

use super::Admin;
use crate::Error;
use crate::format::cell::FeedNames;
use crate::store::{Abilities, StoreError};

/// What waits for the handler of one [feed](crate::Builder::feed).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeedLag {
    /// The feed's name.
    pub name: String,
    /// How many changes wait.
    pub changes: u64,
    /// The age of the oldest, or zero if there is none.
    pub behind: Duration,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// Each feed that an engine has been started with and none has dropped, by name.
    pub async fn feeds(&self) -> Result<Vec<FeedLag>, Error> {
        self.gateway.prepare(Abilities::FEEDS.and(Abilities::CELLS)).await?;
        let mut feeds = Vec::new();
        for name in self.gateway.cell::<FeedNames>(&self.machine, FeedNames::CELL).await?.names {
            feeds.push(self.feed_lag(&name).await?);
        }
        Ok(feeds)
    }

    pub(crate) async fn feed_lag(&self, name: &str) -> Result<FeedLag, StoreError> {
        let lag = self.gateway.bounded(self.gateway.store.feed_lag(&self.machine, name)).await?;
        let behind = lag.oldest.map_or(Duration::ZERO, |oldest| oldest.until(lag.now));
        Ok(FeedLag { name: name.to_owned(), changes: lag.changes, behind })
    }
}
