//! Letters for a unique value, which may come before any instance has it.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use super::{Held, Hold, Rows, UniqueValue};
use crate::store::{Enqueued, Expired, Letter, Routed, Tag};

/// As `Store::enqueue_by`.
pub async fn enqueue_by<R: Rows>(
    rows: &mut R,
    tag: &Tag,
    letter: &Letter,
    capacity: u32,
    lifetime: Duration,
) -> Result<Routed, R::Error> {
    let value = UniqueValue::new(&letter.instance.machine, tag);
    let mut addressee = None;
    if let Some(owner) = rows.lock_values(from_ref(&value)).await?.pop().flatten()
        && owner.has(rows.stamps(from_ref(&owner.instance), Hold::AgainstPurge).await?.pop().flatten())
    {
        addressee = Some(owner.instance);
    }
    let enqueued = match (rows.held(&value, &letter.key).await?, &addressee) {
        ((Some(receipt), _), _) => Enqueued::Duplicate(receipt),
        (_, Some(instance)) => rows.enqueue(&Letter { instance: instance.clone(), ..letter.clone() }, capacity).await?,
        ((None, waiting), None) if waiting >= capacity => Enqueued::Full,
        (_, None) => Enqueued::Added,
    };
    match enqueued {
        Enqueued::Added => rows.hold(&value, letter, addressee.is_some(), lifetime).await?,
        Enqueued::NoInstance => return Err(R::raced("the value's instance was purged meanwhile")),
        _ if addressee.is_none() => rows.set_owners(&[(value, None)]).await?,
        _ => {}
    }
    Ok(Routed { id: addressee.map(|instance| instance.id.to_string()), enqueued })
}

/// As `Store::expire_mail`.
pub async fn expire_mail<R: Rows>(rows: &mut R, machine: &str, limit: usize) -> Result<Expired, R::Error> {
    let machine = Arc::from(machine);
    let mut overdue = rows.overdue(&machine, limit).await?;
    let more = overdue.len() >= limit;
    let values: BTreeSet<_> = overdue.iter().filter(|held| !held.is_delivered).map(|held| held.value.clone()).collect();
    let (values, mut unowned) = (Vec::from_iter(values), Vec::new());
    if !values.is_empty() {
        let owners = rows.lock_values(&values).await?;
        // A commit or another engine may have come first.
        overdue = rows.overdue(&machine, limit).await?;
        overdue.retain(|held| held.is_delivered || values.binary_search(&held.value).is_ok());
        unowned.extend(values.into_iter().zip(owners).filter(|(_, owner)| owner.is_none()));
    }
    if !overdue.is_empty() {
        rows.forget(&overdue).await?;
    }
    if !unowned.is_empty() {
        rows.set_owners(&unowned).await?;
    }
    let lost = overdue.into_iter().filter(|held| !held.is_delivered);
    Ok(Expired { letters: lost.map(Held::into_early_mail).collect(), more })
}
