//! An instance's parent and children.

use super::Admin;
use crate::Error;
use crate::api::view::Summary;
use crate::engine::gateway::{CommitError, Urgency};
use crate::format::family::child_tag;
use crate::step::Draft;
use crate::store::{Abilities, Count, Filter, InstanceKey};

/// The instances that one is linked to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Family {
    /// The instance that spawned it, which may have been purged since.
    pub parent: Option<InstanceKey>,
    /// Its children, for each machine that it has spawned any of.
    pub children: Vec<Children>,
}

/// An instance's children of one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Children {
    /// What the store calls their machine.
    pub machine: String,
    /// How many the parent has yet to hear the end of. A finished parent waits for none.
    pub awaited: u64,
    /// How many there are of each version, state and status, in that order.
    pub counts: Vec<Count>,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// The instance's parent, and counts of its children.
    pub async fn family(&self, id: &str) -> Result<Family, Error> {
        let (draft, ..) = self.open(id).await?;
        let (gateway, tag) = (&self.gateway, child_tag(&draft.instance, draft.stamp.incarnation));
        let mut children = Vec::new();
        for brood in draft.broods() {
            gateway.prepare(Abilities::TAGS).await?;
            let counts = gateway.bounded(gateway.store.tag_counts(&brood.machine, &tag.name, Some(&tag.value))).await?;
            let mut counts: Vec<_> = counts.into_iter().map(|(_, count)| count).collect();
            counts.sort();
            children.push(Children { machine: brood.machine.to_string(), awaited: brood.live, counts });
        }
        Ok(Family { parent: draft.parent().map(|parent| parent.instance()), children })
    }

    /// As [`list`](Self::list), but of the instance's children in `machine`.
    pub async fn children(
        &self,
        id: &str,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Summary>, Error> {
        let (instance, record, _) = self.load(id).await?;
        let mut filter = filter.clone();
        filter.tags.insert(0, child_tag(&instance, record.stamp.incarnation));
        crate::api::input::name("machine", machine)?;
        Self::through(self.gateway.clone(), machine).list(&filter, after, limit).await
    }

    /// Leaves nobody waiting for an instance that is about to be purged. Says whether that is still as the draft has it.
    pub(super) async fn part_from_family(&self, draft: &mut Draft) -> Result<bool, Error> {
        let id = draft.instance.id.clone();
        if let Some(parent) = draft.parent().filter(|parent| !parent.has_ended) {
            return Err(Error::refused(format!(
                "instance {id:?} is a live child of `{}` {:?}; let it finish, or move it to a terminal state, first",
                parent.machine, parent.id
            )));
        }
        if !draft.cancel_live_children() {
            return Ok(true);
        }
        let token = self.random.token();
        match self.gateway.commit(draft.write_aside(token), token, Urgency::Optional).await {
            Ok(committed) => draft.committed(committed.at, |_| {}),
            Err(CommitError::Stale) => return Ok(false),
            Err(error) => return Err(error.before_commit(&id)),
        }
        Ok(true)
    }
}
