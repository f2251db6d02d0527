//! The first writes of the children that an attempt has spawned.

use std::collections::BTreeMap;

use super::{Chain, store_failed};
use crate::api::action::Spawn;
use crate::graph::Graph;
use crate::step::{Draft, Origin, Spawned};
use crate::store::{Listing, StoredDefinition, VersionStatus};

impl Chain<'_, '_> {
    /// The inner `Err` is why the attempt fails, and the outer why the chain cannot go on.
    pub(super) async fn spawned(&self, spawns: Vec<Spawn>) -> Result<Result<Vec<Spawned>, String>, String> {
        let (gateway, random) = (&self.driver.gateway, &self.driver.random);
        let mut by_machine = BTreeMap::<_, Vec<_>>::new();
        spawns.into_iter().for_each(|spawn| by_machine.entry(spawn.child).or_default().push(spawn));
        let mut spawned = Vec::new();
        for (child, spawns) in by_machine {
            let table = spawns[0].graph;
            let stored = gateway.persist(|| gateway.bounded(gateway.store.definitions(Some(table.name)))).await;
            let Some(graph) = version_for_new(table, &stored.map_err(|error| store_failed(&error))?) else {
                return Ok(Err(format!("it cannot spawn: this program has no published version of `{}`", table.name)));
            };
            let first_write = |Spawn { instance, context, .. }| {
                let listing = Listing { version: graph.version, state: graph.initial.into(), ..Listing::default() };
                let origin = Origin { adopted: false, actor: self.draft.actor().map(Into::into) };
                let mut draft = Draft::create(instance, random.token(), listing, context, origin);
                draft.link_to(&self.draft, &self.plan.graph.children[child]);
                draft.write(random.token(), None)
            };
            spawned.push(Spawned { child, machine: table.name, writes: spawns.into_iter().map(first_write).collect() });
        }
        Ok(Ok(spawned))
    }
}

/// The newest version that is published. If the child's engine has yet to start, it will publish the newest of all.
fn version_for_new(table: &'static Graph, stored: &[StoredDefinition]) -> Option<&'static Graph> {
    let is_published = |graph: &&Graph| {
        stored.iter().any(|stored| stored.version == graph.version && stored.status == VersionStatus::Published)
    };
    if stored.is_empty() { Some(table) } else { table.versions().rfind(is_published) }
}
