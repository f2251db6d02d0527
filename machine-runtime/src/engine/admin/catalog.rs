//! Definitions, and figures about a machine as a whole.

use std::collections::BTreeMap;

use super::{Admin, MAX_RACES};
use crate::Error;
use crate::format::definition::Definition;
use crate::format::{self, json::stable_hash};
use crate::store::{Abilities, Count, Store, StoreError, StoreErrorKind, StoredDefinition, Tag, VersionStatus};

/// One line of the definitions table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version {
    /// Whether new instances take it.
    pub status: VersionStatus,
    /// Its number, nodes and edges.
    pub definition: Definition,
}

/// An edge of a graph, and how often it was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EdgeCount {
    /// The version of the graph.
    pub version: u32,
    /// The state that it leaves.
    pub source: String,
    /// Its trigger, as a journal entry's `event` gives it.
    pub event: Option<String>,
    /// The state that it enters; none if it stays.
    pub target: Option<String>,
    /// Whether it leads to a failure state.
    pub failure: bool,
    /// How often it was taken.
    pub taken: u64,
}

impl EdgeCount {
    /// A counter's name must fit a key column, which the names themselves may not.
    pub(crate) fn counter(source: &str, event: Option<&str>, target: Option<&str>, failure: bool) -> u64 {
        stable_hash(&[source, event.unwrap_or(""), target.unwrap_or(""), if failure { "!" } else { "" }])
    }
}

/// The names of the machines that have a definition in the store, in order.
///
/// # Errors
/// If the store fails.
pub async fn machines(store: &impl Store) -> Result<Vec<String>, StoreError> {
    let mut names: Vec<_> = store.definitions(None).await?.into_iter().map(|stored| stored.machine).collect();
    names.dedup();
    Ok(names)
}

impl StoredDefinition {
    pub(crate) fn decode(&self) -> Result<Definition, StoreError> {
        let what = format!("the definition of `{}`, version {},", self.machine, self.version);
        format::decode(&what, &self.body).map_err(|reason| StoreError::new(StoreErrorKind::Incompatible, reason))
    }
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// The stored versions, oldest first.
    pub async fn versions(&self) -> Result<Vec<Version>, Error> {
        let version = |stored: StoredDefinition| Ok(Version { status: stored.status, definition: stored.decode()? });
        self.stored_definitions().await?.into_iter().map(version).collect()
    }

    /// Has new instances take this version, if it is the newest published one. Engines notice within five seconds.
    pub async fn publish(&self, version: u32) -> Result<(), Error> {
        self.set_status(version, VersionStatus::Published).await
    }

    /// Keeps new instances off this version. Those on it run on.
    pub async fn deprecate(&self, version: u32) -> Result<(), Error> {
        self.set_status(version, VersionStatus::Deprecated).await
    }

    /// How many instances there are of each version, state and status, in that order.
    pub async fn counts(&self) -> Result<Vec<Count>, Error> {
        let mut counts = self.gateway.bounded(self.gateway.store.counts(&self.machine)).await?;
        counts.sort();
        Ok(counts)
    }

    /// The same for the states inside regions, which [`counts`](Self::counts) leaves out. An instance is here once for
    /// each of its regions.
    pub async fn active_counts(&self) -> Result<Vec<Count>, Error> {
        let has_regions = |version: &Version| version.definition.states.iter().any(|state| !state.regions.is_empty());
        if !self.versions().await?.iter().any(has_regions) {
            return Ok(Vec::new());
        }
        self.gateway.prepare(Abilities::TAGS).await?;
        let counts = self.gateway.bounded(self.gateway.store.tag_counts(&self.machine, Tag::LEAF, None)).await?;
        let mut summed = BTreeMap::<_, Count>::new();
        for (state, count) in counts {
            let line = summed.entry((count.version, state.clone(), count.status));
            line.and_modify(|line| line.instances += count.instances).or_insert(Count { state, ..count });
        }
        Ok(summed.into_values().collect())
    }

    /// The edges that have been taken. Engines report every five seconds, so a crash loses that much of the count.
    pub async fn traffic(&self) -> Result<Vec<EdgeCount>, Error> {
        let traffic = self.gateway.bounded(self.gateway.store.traffic(&self.machine)).await?;
        let mut counters: BTreeMap<_, _> =
            traffic.into_iter().map(|count| ((count.version, count.edge), count.taken)).collect();
        let mut edges = Vec::new();
        for Version { definition: Definition { version, rows, .. }, .. } in self.versions().await? {
            for row in &rows {
                let failures = [&row.on_reject, &row.on_error, &row.on_timeout].into_iter().flatten();
                let targets = failures.map(|edge| (Some(edge.target.as_str()), true));
                for (target, failure) in [(row.target.as_deref(), false)].into_iter().chain(targets) {
                    let counter = EdgeCount::counter(&row.source, row.trigger.text(), target, failure).to_string();
                    edges.extend(counters.remove(&(version, counter)).map(|taken| {
                        let (event, target) = (row.trigger.text().map(Into::into), target.map(Into::into));
                        EdgeCount { version, source: row.source.clone(), event, target, failure, taken }
                    }));
                }
            }
        }
        Ok(edges)
    }

    pub(crate) async fn stored_definitions(&self) -> Result<Vec<StoredDefinition>, StoreError> {
        self.gateway.bounded(self.gateway.store.definitions(Some(&self.machine))).await
    }

    async fn stored_definition(&self, version: u32) -> Result<StoredDefinition, Error> {
        let stored = self.stored_definitions().await?.into_iter().find(|stored| stored.version == version);
        stored.ok_or_else(|| Error::refused(format!("the store has no version {version} of `{}`", self.machine)))
    }

    pub(super) async fn definition(&self, version: u32) -> Result<Definition, Error> {
        Ok(self.stored_definition(version).await?.decode()?)
    }

    async fn set_status(&self, version: u32, status: VersionStatus) -> Result<(), Error> {
        for _ in 0..MAX_RACES {
            let stored = self.stored_definition(version).await?;
            let changed = StoredDefinition { status, revision: stored.revision.saturating_add(1), ..stored };
            if stored.status == status || self.gateway.bounded(self.gateway.store.define(&changed)).await? {
                return Ok(());
            }
        }
        Err(Error::refused(format!("version {version} of `{}` keeps changing; try again", self.machine)))
    }
}
