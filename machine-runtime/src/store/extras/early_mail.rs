//! Letters for a unique value, which may come before any instance has it.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use super::{Held, Owner, Rows, UniqueValue};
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
    let mut addressee = rows.lock_values(from_ref(&value)).await?.pop().flatten();
    if let Some(owner) = &addressee
        && !is_live(rows, owner).await?
    {
        addressee = None;
    }
    let enqueued = match (rows.held(&value, &letter.key).await?, &addressee) {
        ((Some(receipt), _), _) => Enqueued::Duplicate(receipt),
        (_, Some(owner)) => {
            let letter = Letter { instance: owner.instance.clone(), ..letter.clone() };
            let enqueued = rows.enqueue(&letter, capacity).await?;
            // A purge by the first release takes no lock on the value.
            if enqueued == Enqueued::NoInstance || !is_live(rows, owner).await? {
                return Err(R::raced("the value's instance was purged meanwhile"));
            }
            enqueued
        }
        ((None, waiting), None) if waiting >= capacity => Enqueued::Full,
        (_, None) => Enqueued::Added,
    };
    if enqueued == Enqueued::Added {
        rows.hold(&value, letter, addressee.is_some(), lifetime).await?;
    } else if addressee.is_none() {
        rows.set_owners(&[(value, None)]).await?;
    }
    Ok(Routed { id: addressee.map(|owner| owner.instance.id.to_string()), enqueued })
}

async fn is_live<R: Rows>(rows: &mut R, owner: &Owner) -> Result<bool, R::Error> {
    Ok(owner.has(rows.stamps(from_ref(&owner.instance)).await?.pop().flatten()))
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
