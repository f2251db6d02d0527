//! The table's versions: publishing them at start, and which of them an instance runs on.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::admin::{Admin, MAX_RACES, UNFINISHED};
use super::settings::Settings;
use crate::format::definition::Difference;
use crate::graph::Graph;
use crate::step::{Plan, Plans};
use crate::store::{Filter, StoreError, StoreErrorKind, StoredDefinition, VersionStatus};
use crate::sync::locked;
use crate::{Error, format};

/// Why an engine did not start. No instance was touched.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text and message cover its fields")]
pub enum StartError {
    /// The structure of a published version differs from the table's.
    #[error(
        "version {version} of `{machine}` is published, and the table has changed it:\n{difference}\
         Keep version {version} as it was and put the change in a new one, with `versions:` in the header and on the \
         rows. In development, `.replace_definitions(true)` on the builder overwrites it."
    )]
    #[non_exhaustive]
    Changed { machine: String, version: u32, difference: Difference },

    /// The table no longer has a version that unfinished instances run on.
    #[error(
        "the table of `{machine}` has dropped version {version}, which unfinished instances such as {example:?} run \
         on. Keep it in `versions:` until they have finished, or `migrate` them."
    )]
    #[non_exhaustive]
    Dropped { machine: String, version: u32, example: String },

    /// [`Builder::check`](crate::Builder::check) found instances that the program cannot read. `examples` has the id
    /// and the reason for the first twenty.
    #[error(
        "this program cannot read {unreadable} of the {checked} unfinished instances of `{machine}`:{}",
        examples.iter().map(|(id, reason)| format!("\n  {id:?}: {reason}")).collect::<String>()
    )]
    #[non_exhaustive]
    Unreadable { machine: String, checked: u64, unreadable: u64, examples: Vec<(String, String)> },

    /// A setting of the builder is out of range.
    #[error("{problem}")]
    #[non_exhaustive]
    Setting { problem: String },

    /// The store failed.
    #[error("the store failed: {error}")]
    #[non_exhaustive]
    Store { error: StoreError },
}

/// This error most often ends `main`, which prints it with `Debug`.
impl std::fmt::Debug for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<StoreError> for StartError {
    fn from(error: StoreError) -> Self {
        Self::Store { error }
    }
}

type Statuses = BTreeMap<u32, VersionStatus>;

/// The versions that this program has, and what the store last said of each that it has.
pub(super) struct Versions {
    admin: Admin,
    plans: Plans,
    statuses: Mutex<Statuses>,
}

impl Versions {
    /// Stores the table's versions, unless that would strand instances.
    pub async fn publish(graph: &'static Graph, admin: Admin, settings: &Settings) -> Result<Self, StartError> {
        let plans = Plan::all(graph);
        let statuses = Mutex::new(publish(&admin, &plans, settings).await?);
        Ok(Self { admin, plans, statuses })
    }

    /// Fails as [`publish`](Self::publish) would, and writes nothing.
    pub async fn check(graph: &'static Graph, admin: &Admin, settings: &Settings) -> Result<(), StartError> {
        changes(admin, &Plan::all(graph), &admin.stored_definitions().await?, settings).await.map(drop)
    }

    /// Learns what other programs have published and deprecated.
    pub async fn refresh(&self) -> Result<(), StoreError> {
        let statuses = statuses(&self.admin.stored_definitions().await?);
        *locked(&self.statuses) = statuses;
        Ok(())
    }

    pub fn numbers(&self) -> Vec<u32> {
        self.plans.keys().copied().collect()
    }

    /// The versions that the store has and this program lacks.
    pub fn lacking(&self) -> Vec<u32> {
        locked(&self.statuses).keys().copied().filter(|version| !self.plans.contains_key(version)).collect()
    }

    pub fn table(&self) -> &Plans {
        &self.plans
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.plans.values()
    }

    pub fn plan(&self, id: &str, version: u32) -> Result<&Plan, Error> {
        self.plans.get(&version).ok_or_else(|| Error::UnknownVersion { id: id.into(), version })
    }

    /// The version for a new instance: the one asked for, or else the newest that is published.
    pub fn plan_for_new(&self, asked: Option<u32>) -> Result<&Plan, Error> {
        let statuses = locked(&self.statuses);
        let has = |version: &u32, status| statuses.get(version) == Some(&status);
        let machine = &self.admin.machine;
        match asked {
            Some(version) if has(&version, VersionStatus::Deprecated) => {
                Err(Error::refused(format!("version {version} of `{machine}` is deprecated")))
            }
            Some(version) => self.plan_in_table(version),
            None => {
                let newest = self.plans.iter().rfind(|(version, _)| has(version, VersionStatus::Published));
                let none = || Error::refused(format!("this program has no published version of `{machine}`"));
                newest.map(|(_, plan)| plan).ok_or_else(none)
            }
        }
    }

    pub fn plan_in_table(&self, version: u32) -> Result<&Plan, Error> {
        let missing = || Error::refused(format!("the table of `{}` has no version {version}", self.admin.machine));
        self.plans.get(&version).ok_or_else(missing)
    }
}

fn statuses(stored: &[StoredDefinition]) -> Statuses {
    stored.iter().map(|stored| (stored.version, stored.status)).collect()
}

async fn publish(admin: &Admin, plans: &Plans, settings: &Settings) -> Result<Statuses, StartError> {
    // Each lost race is another engine's progress, of one version at least.
    'race: for _ in 0..MAX_RACES + plans.len() {
        let stored = admin.stored_definitions().await?;
        let changes = changes(admin, plans, &stored, settings).await?;
        let mut statuses = statuses(&stored);
        for change in changes {
            if !admin.gateway.bounded(admin.gateway.store.define(&change)).await? {
                continue 'race;
            }
            statuses.insert(change.version, change.status);
        }
        return Ok(statuses);
    }
    Err(StoreError::new(StoreErrorKind::Unavailable, "other programs keep rewriting the definitions").into())
}

/// What to write so that the store has the table's versions, or why the table must not be published.
async fn changes(
    admin: &Admin,
    plans: &Plans,
    stored: &[StoredDefinition],
    settings: &Settings,
) -> Result<Vec<StoredDefinition>, StartError> {
    if let Some(version) = settings.drafts.iter().find(|version| !plans.contains_key(version)) {
        return Err(StartError::Setting { problem: format!("`draft({version})` names no version of the table") });
    }
    if !settings.replace_definitions {
        refuse_dropped(admin, plans, stored).await?;
    }
    plans.values().filter_map(|plan| change(plan, stored, settings).transpose()).collect()
}

/// Versions newer than the table's belong to a newer program, and are left to it.
async fn refuse_dropped(admin: &Admin, plans: &Plans, stored: &[StoredDefinition]) -> Result<(), StartError> {
    let is_dropped = |version: &u32| plans.first_key_value().is_some_and(|(oldest, _)| version < oldest);
    for version in stored.iter().map(|stored| stored.version).filter(is_dropped) {
        for status in UNFINISHED {
            let filter = Filter::default().version(version).status(status);
            if let Some(listed) = admin.listed(&filter, None, 1).await?.pop() {
                return Err(StartError::Dropped { machine: admin.machine.to_string(), version, example: listed.id });
            }
        }
    }
    Ok(())
}

/// What to write so that the store has this version as the table does.
fn change(
    plan: &Plan,
    stored: &[StoredDefinition],
    settings: &Settings,
) -> Result<Option<StoredDefinition>, StartError> {
    let (machine, version, body) = (plan.graph.name.to_owned(), plan.graph.version, format::encode(&plan.definition));
    let status = if settings.drafts.contains(&version) { VersionStatus::Draft } else { VersionStatus::Published };
    let Some(old) = stored.iter().find(|stored| stored.version == version) else {
        return Ok(Some(StoredDefinition { machine, version, revision: 1, status, body }));
    };
    if old.body != body {
        let difference = old.decode()?.difference(&plan.definition);
        if old.status != VersionStatus::Draft && !difference.is_empty() {
            if !difference.structure.is_empty() && !settings.replace_definitions {
                return Err(StartError::Changed { machine, version, difference });
            }
            tracing::warn!(machine, version, "a published version has changed:\n{difference}");
        }
    }
    let status = if old.status == VersionStatus::Draft { status } else { old.status };
    let changed = old.body != body || old.status != status;
    Ok(changed.then(|| StoredDefinition { machine, version, revision: old.revision.saturating_add(1), status, body }))
}
