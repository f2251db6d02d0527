//! Deleting an instance's tags: with the instance, or after a purge that knew nothing of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Owner, Rows, UniqueValue};
use crate::store::{Cursor, Purge, Swept, Tag};

/// As `Store::purge_with`.
pub async fn purge<R: Rows>(rows: &mut R, purge: &Purge) -> Result<bool, R::Error> {
    let Purge { instance, expected, untag, changes } = purge;
    let owner = Owner { instance: instance.clone(), incarnation: expected.incarnation };
    let tags: Vec<_> = untag.iter().map(|tag| (owner.clone(), tag.clone())).collect();
    // A sender too locks the value first, and the record second.
    let mut values = lock_own_values(rows, &tags).await?;
    let Some(at) = rows.purge(instance, *expected).await? else {
        values.retain(|(_, owner)| owner.is_none());
        return release(rows, values, &[]).await.map(|()| false);
    };
    release(rows, values, &tags).await?;
    if !changes.is_empty() {
        let changes: Vec<_> = changes.iter().map(|change| (instance, change, at)).collect();
        rows.append(&changes).await?;
    }
    Ok(true)
}

/// As `Store::sweep`.
pub async fn sweep<R: Rows>(
    rows: &mut R,
    machine: &str,
    after: Option<&Cursor>,
    limit: usize,
) -> Result<Swept, R::Error> {
    let mut tags = rows.tags(&Arc::from(machine), after, limit).await?;
    let Some((owner, Tag { name, value, .. })) = tags.last() else { return Ok(Swept::default()) };
    let last = Cursor { name: name.clone(), value: value.clone(), id: owner.instance.id.to_string() };
    let next = (tags.len() >= limit).then_some(last);

    let instances: BTreeSet<_> = tags.iter().map(|(owner, _)| owner.instance.clone()).collect();
    let instances = Vec::from_iter(instances);
    let stamps = rows.stamps(&instances).await?;
    let stamps: BTreeMap<_, _> = instances.into_iter().zip(stamps).collect();
    tags.retain(|(owner, _)| !owner.has(stamps.get(&owner.instance).copied().flatten()));
    let values = lock_own_values(rows, &tags).await?;
    release(rows, values, &tags).await?;
    let orphans: BTreeSet<_> = tags.iter().map(|(owner, _)| owner.instance.id.to_string()).collect();
    Ok(Swept { orphans: Vec::from_iter(orphans), next })
}

type Values = Vec<(UniqueValue, Option<Owner>)>;

/// Locks the values of the unique tags, and gives those that no other instance has taken since.
async fn lock_own_values<R: Rows>(rows: &mut R, tags: &[(Owner, Tag)]) -> Result<Values, R::Error> {
    let mut claimants = BTreeMap::<_, Vec<_>>::new();
    for (owner, tag) in tags.iter().filter(|(_, tag)| tag.unique) {
        claimants.entry(UniqueValue::new(&owner.instance.machine, tag)).or_default().push(owner);
    }
    let values: Vec<_> = claimants.keys().cloned().collect();
    let owners = if values.is_empty() { Vec::new() } else { rows.lock_values(&values).await? };
    let mut values: Values = values.into_iter().zip(owners).collect();
    values.retain(|(value, owner)| owner.as_ref().is_none_or(|owner| claimants[value].contains(&owner)));
    Ok(values)
}

async fn release<R: Rows>(rows: &mut R, values: Values, tags: &[(Owner, Tag)]) -> Result<(), R::Error> {
    if !values.is_empty() {
        let freed: Values = values.into_iter().map(|(value, _)| (value, None)).collect();
        rows.set_owners(&freed).await?;
    }
    if !tags.is_empty() {
        rows.untag(tags).await?;
    }
    Ok(())
}
