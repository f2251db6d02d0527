//! Reading and steering instances from the store alone, for tools that do not have the user's code.
//!
//! States are names here, and contexts and events are [`Json`]. Running engines do the work that follows a change.

mod catalog;
mod family;
mod feeds;
mod history;
mod indexes;
mod mail;
mod overdue;
mod receipts;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

pub use catalog::{EdgeCount, Version, machines};
pub use family::{Children, Family};
pub use feeds::FeedLag;
pub use history::History;
pub use indexes::IndexStatus;
pub(crate) use mail::{DEFAULT_EARLY_MAIL_LIFETIME, DEFAULT_INBOX_CAPACITY, StagedLetter};
pub use mail::{EarlyMail, WaitingMail};
pub use overdue::Overdue;

use crate::api::input::{self, DEFAULT_MAX_BYTES};
use crate::api::view::{Instance, Summary};
use crate::engine::gateway::{CommitError, DEFAULT_STORE_TIMEOUT, Gateway, Urgency};
use crate::engine::settings::Settings;
use crate::step::{Command, Draft, Plans};
use crate::store::{Abilities, Filter, InstanceKey, Listed, Listing, Loaded, Record, Status, Store, StoreError};
use crate::sync::RandomSource;
use crate::{Error, Json};

/// The most lines in one page of a list.
const MAX_PAGE: usize = 10_000;
/// The statuses of the instances that an engine may yet have to serve.
pub(crate) const UNFINISHED: [Status; 3] = [Status::Running, Status::Failed, Status::TimedOut];
/// How often to load again after losing a race, before telling the caller.
pub(crate) const MAX_RACES: usize = 8;

/// One machine's instances and definitions in a store.
#[derive(Clone)]
pub struct Admin {
    pub(crate) gateway: Gateway,
    pub(crate) machine: Arc<str>,
    pub(crate) random: Arc<RandomSource>,
    pub(crate) max_bytes: usize,
    pub(crate) inbox_capacity: u32,
    pub(crate) actor: Option<String>,
    /// The indexes that have been seen to be filled in.
    pub(crate) filled: Arc<Mutex<BTreeSet<String>>>,
    /// The settings of the engine that it belongs to, if any.
    pub(super) settings: Option<Arc<Settings>>,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// The machine that the store knows by this name. Its mail has the default limits, whatever the engines' settings:
    /// 1 MiB an event, and 1,000 letters an inbox.
    pub fn new(store: impl Store, machine: &str) -> Self {
        Self::through(Gateway::new(Arc::new(store), DEFAULT_STORE_TIMEOUT), machine)
    }

    pub(crate) fn through(gateway: Gateway, machine: &str) -> Self {
        Self {
            gateway,
            machine: machine.into(),
            random: Arc::new(RandomSource::new(None)),
            max_bytes: DEFAULT_MAX_BYTES,
            inbox_capacity: DEFAULT_INBOX_CAPACITY,
            actor: None,
            filled: Arc::default(),
            settings: None,
        }
    }

    /// Names who makes the changes, for the journal.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: Some(actor.into()), ..self }
    }

    /// The instance as it is now.
    pub async fn get(&self, id: &str) -> Result<Instance<String, Json>, Error> {
        let (draft, record, inbox_len) = self.open(id).await?;
        Ok(draft.view(&record, inbox_len))
    }

    /// Up to `limit` matching instances (at most 10,000) by ascending id. For the next page, give the last id as
    /// `after`.
    pub async fn list(&self, filter: &Filter, after: Option<&str>, limit: usize) -> Result<Vec<Summary>, Error> {
        after.iter().try_for_each(|id| input::name("id", id))?;
        filter.state.iter().try_for_each(|state| input::name("state", state))?;
        if limit > MAX_PAGE {
            return Err(Error::refused(format!("a page holds at most {MAX_PAGE} instances, not {limit}")));
        }
        self.check_indexes(filter).await?;
        let listed = self.listed(filter, after, limit).await?;
        let summary = |Listed { id, listing, created_at, updated_at, .. }| {
            let Listing { version, state, entering, status } = listing;
            Summary {
                id,
                state,
                entering,
                status,
                version,
                created_at: created_at.into(),
                updated_at: updated_at.into(),
            }
        };
        Ok(listed.into_iter().map(summary).collect())
    }

    /// Has a parked instance try again what failed, with its retries renewed. It also ends a backoff.
    pub async fn retry(&self, id: &str) -> Result<(), Error> {
        self.command(id, &Command::Retry).await
    }

    /// Has a parked instance go on without the action, undo or state timeout that parked it.
    pub async fn skip(&self, id: &str) -> Result<(), Error> {
        self.command(id, &Command::Skip).await
    }

    /// Puts an unfinished instance in a state, with no exits or entries, and abandons its transition. Its effects stay.
    pub async fn move_to(&self, id: &str, state: &str) -> Result<(), Error> {
        self.command(id, &Command::Move { state: state.into() }).await
    }

    /// Deletes an instance with its journal, keys and mail, unless an action is running on it or it is a live child.
    ///
    /// Its own live children are cancelled first, if they have a `cancel` event.
    pub async fn purge(&self, id: &str) -> Result<(), Error> {
        for _ in 0..MAX_RACES {
            let (instance, record, loaded) = self.load(id).await?;
            if record.lease.is_some() && record.wake_at.is_some_and(|end| end > loaded.now) {
                break;
            }
            // What a record that cannot be read leaves behind is swept up later.
            let mut draft = Draft::open(instance.clone(), &record, loaded.now).ok();
            draft.iter_mut().for_each(|draft| self.mark_feeds(draft));
            if let Some(draft) = &mut draft
                && !self.part_from_family(draft).await?
            {
                continue;
            }
            let stamp = draft.as_ref().map_or(record.stamp, |draft| draft.stamp);
            let purge = draft.and_then(|draft| draft.purge());
            let purging = match &purge {
                Some(purge) => {
                    let feeds = Abilities::FEEDS.only_if(!purge.changes.is_empty());
                    self.gateway.prepare(Abilities::TAGS.only_if(!purge.untag.is_empty()).and(feeds)).await?;
                    self.gateway.store.purge_with(purge)
                }
                None => self.gateway.store.purge(&instance, stamp),
            };
            if self.gateway.bounded(purging).await? {
                return Ok(());
            }
        }
        Err(Error::Conflict { id: id.into() })
    }

    async fn command(&self, id: &str, command: &Command) -> Result<(), Error> {
        self.command_with(id, command, &Plans::new()).await
    }

    /// Only a migration needs the `plans`.
    pub(crate) async fn command_with(&self, id: &str, command: &Command, plans: &Plans) -> Result<(), Error> {
        self.actor.iter().try_for_each(|actor| input::name("actor", actor))?;
        for _ in 0..MAX_RACES {
            let (mut draft, ..) = self.open(id).await?;
            self.mark_feeds(&mut draft);
            let version = if let Command::Migrate { version, .. } = command { *version } else { draft.listing.version };
            draft.obey(command, &self.definition(version).await?, plans, self.actor.clone())?;
            let token = self.random.token();
            match self.gateway.commit(draft.write(token, None), token, Urgency::Optional).await {
                Ok(_) => return Ok(()),
                Err(CommitError::Stale) => {}
                Err(error) => return Err(error.before_commit(id)),
            }
        }
        Err(Error::Conflict { id: id.into() })
    }

    fn mark_feeds(&self, draft: &mut Draft) {
        self.settings.iter().for_each(|settings| draft.mark_feeds(&settings.feeds, &settings.dropped_feeds));
    }

    pub(crate) async fn listed(
        &self,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        self.gateway.bounded(self.gateway.store.list(&self.machine, filter, after, limit)).await
    }

    pub(crate) fn instance(&self, id: &str) -> Result<InstanceKey, Error> {
        input::instance(self.machine.clone(), id)
    }

    async fn load(&self, id: &str) -> Result<(InstanceKey, Record, Loaded), Error> {
        let instance = self.instance(id)?;
        let mut loaded = self.gateway.load(&instance, None).await?;
        let record = loaded.record.take().ok_or_else(|| Error::NotFound { id: id.into() })?;
        Ok((instance, record, loaded))
    }

    async fn open(&self, id: &str) -> Result<(Draft, Record, u32), Error> {
        let (instance, record, loaded) = self.load(id).await?;
        let draft = Draft::open(instance, &record, loaded.now).map_err(|reason| Error::undecodable(id, reason))?;
        Ok((draft, record, loaded.inbox_len))
    }
}

impl std::fmt::Debug for Admin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admin").field("machine", &self.machine).finish_non_exhaustive()
    }
}

impl CommitError {
    /// The error of a call whose first commit this was.
    pub(crate) fn before_commit(self, id: &str) -> Error {
        match self {
            Self::Stale => Error::Conflict { id: id.into() },
            Self::Taken(taken) => Error::taken(id, taken),
            Self::Rejected(error) | Self::Failed(error) => error.into(),
            Self::Unknown(error) => Error::OutcomeUnknown { id: id.into(), reason: error.to_string() },
        }
    }
}
