//! Deleting an instance's tags: with the instance, or after a purge that knew nothing of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Hold, Owner, Rows, UniqueValue};
use crate::store::{Cursor, Purge, Swept, Tag};

/// As `Store::purge_with`.
pub async fn purge<R: Rows>(rows: &mut R, purge: &Purge) -> Result<bool, R::Error> {
    let Purge { instance, expected, untag, changes } = purge;
    let Some(at) = rows.purge(instance, *expected).await? else { return Ok(false) };
    let owner = Owner { instance: instance.clone(), incarnation: expected.incarnation };
    let tags: Vec<_> = untag.iter().map(|tag| (owner.clone(), tag.clone())).collect();
    release(rows, &tags).await?;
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
    let stamps = rows.stamps(&instances, Hold::Nothing).await?;
    let stamps: BTreeMap<_, _> = instances.into_iter().zip(stamps).collect();
    tags.retain(|(owner, _)| !owner.has(stamps.get(&owner.instance).copied().flatten()));
    release(rows, &tags).await?;
    let orphans: BTreeSet<_> = tags.iter().map(|(owner, _)| owner.instance.id.to_string()).collect();
    Ok(Swept { orphans: Vec::from_iter(orphans), next })
}

/// Deletes tags, and frees the unique values that their owners still have.
async fn release<R: Rows>(rows: &mut R, tags: &[(Owner, Tag)]) -> Result<(), R::Error> {
    let (mut values, mut leaving) = (BTreeSet::new(), BTreeSet::new());
    for (owner, tag) in tags {
        if tag.unique {
            let value = UniqueValue::new(&owner.instance.machine, tag);
            values.insert(value.clone());
            leaving.insert((value, owner.clone()));
        }
    }
    if !values.is_empty() {
        let (values, mut freed) = (Vec::from_iter(values), Vec::new());
        let owners = rows.lock_values(&values).await?;
        for (value, owner) in values.into_iter().zip(owners) {
            if owner.is_none_or(|owner| leaving.contains(&(value.clone(), owner))) {
                freed.push((value, None));
            }
        }
        if !freed.is_empty() {
            rows.set_owners(&freed).await?;
        }
    }
    if !tags.is_empty() {
        rows.untag(tags).await?;
    }
    Ok(())
}
