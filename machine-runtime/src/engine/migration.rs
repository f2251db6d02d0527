//! Putting many instances on another version.

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};

use super::admin::UNFINISHED;
use super::calls::Reply;
use super::handle::Engine;
use crate::api::input::Caller;
use crate::store::Filter;
use crate::{Error, Machine};

const PAGE: usize = 256;
/// Enough to share commits, and few enough to leave the store to the engine's other work.
const AT_ONCE: usize = 32;

/// A call to [`Engine::migrate_all`]. Await it.
#[must_use = "nothing happens until it is awaited"]
pub struct MigrateAll<'a, M: Machine> {
    engine: &'a Engine<M>,
    filter: Filter,
    version: u32,
    actor: Option<String>,
}

/// What came of [`Engine::migrate_all`]. `S` is the machine's state enum.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Migrated<S> {
    /// How many instances were put on the version.
    pub instances: u64,
    /// The id of each that was not, and why. Those that were only busy may go with another call.
    pub left: Vec<(String, Error<S>)>,
}

impl<M: Machine> Engine<M> {
    /// [Migrates](Self::migrate) each unfinished instance that matches the filter and is not on `version` yet.
    ///
    /// Each instance is a commit of its own. So it is safe beside running engines, and if it is cut short, or the store
    /// fails, another call goes on with the rest.
    pub fn migrate_all(&self, filter: &Filter, version: u32) -> MigrateAll<'_, M> {
        MigrateAll { engine: self, filter: filter.clone(), version, actor: None }
    }
}

impl<M: Machine> MigrateAll<'_, M> {
    /// Names who asks, for the journal.
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: Some(actor.into()), ..self }
    }

    async fn run(self) -> Reply<M, Migrated<M::State>> {
        self.engine.parts.versions.plan_in_table(self.version).map_err(Error::parsed)?;
        Caller { key: None, actor: self.actor.clone() }.check().map_err(Error::parsed)?;
        let mut migrated = Migrated { instances: 0, left: Vec::new() };
        for status in UNFINISHED {
            if self.filter.status.is_none_or(|wanted| wanted == status) {
                self.migrate_matching(&self.filter.clone().status(status), &mut migrated).await?;
            }
        }
        Ok(migrated)
    }

    async fn migrate_matching(&self, filter: &Filter, migrated: &mut Migrated<M::State>) -> Reply<M, ()> {
        let mut after = None;
        loop {
            let mut page = self.engine.list(filter, after.as_deref(), PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = Some(last.id.clone());
            page.retain(|listed| listed.version != self.version);
            let migrations: Vec<_> = page.into_iter().map(|listed| self.migrate(listed.id)).collect();
            let results: Vec<_> = stream::iter(migrations).buffered(AT_ONCE).collect().await;
            for (id, result) in results {
                match result {
                    // `Interrupted` is a migration that was committed, and whose next steps are left to the background.
                    Ok(()) | Err(Error::Interrupted { .. }) => migrated.instances += 1,
                    Err(Error::Finished { .. } | Error::NotFound { .. }) => {}
                    Err(error @ (Error::Store { .. } | Error::OutcomeUnknown { .. } | Error::ShutDown { .. })) => {
                        return Err(error);
                    }
                    Err(error) => migrated.left.push((id, error)),
                }
            }
        }
    }

    async fn migrate(&self, id: String) -> (String, Reply<M, ()>) {
        let mut migration = self.engine.migrate(&id, self.version);
        if let Some(actor) = &self.actor {
            migration = migration.actor(actor);
        }
        (id, migration.await.map(drop))
    }
}

impl<'a, M: Machine> IntoFuture for MigrateAll<'a, M> {
    type Output = Result<Migrated<M::State>, Error<M::State>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl<M: Machine> std::fmt::Debug for MigrateAll<'_, M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MigrateAll")
            .field("filter", &self.filter)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
