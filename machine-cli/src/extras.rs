//! What only some instances and stores have: indexes, feeds, regions and children.

use std::collections::BTreeMap;

use machine_runtime::Error;
use machine_runtime::admin::{Admin, Children, Family};
use machine_runtime::store::{Count, StoreErrorKind};
use serde_json::{Value, json};

/// A store that lacks the tables for those has none of them.
pub fn unless_absent<T>(read: Result<Vec<T>, Error>) -> Result<Vec<T>, Error> {
    match read {
        Err(Error::Store { error, .. }) if error.kind() == StoreErrorKind::Configuration => Ok(Vec::new()),
        read => read,
    }
}

/// What leads from an instance to others.
pub struct Relations {
    /// Its values in each index.
    pub indexes: BTreeMap<String, Vec<String>>,
    pub family: Family,
}

impl Relations {
    pub async fn of(admin: &Admin, id: &str) -> Result<Self, Error> {
        let (indexes, family) = tokio::try_join!(admin.index_values(id), admin.family(id))?;
        Ok(Self { indexes: indexes.into_iter().collect(), family })
    }
}

pub fn family_json(family: &Family) -> Value {
    let children = |Children { machine, awaited, counts, .. }: &Children| json!({ "machine": machine, "awaited": awaited, "counts": Vec::from_iter(counts.iter().map(count_json)) });
    json!({
        "parent": family.parent.as_ref().map(|parent| json!({ "machine": &*parent.machine, "id": &*parent.id })),
        "children": Vec::from_iter(family.children.iter().map(children)),
    })
}

pub fn count_json(count: &Count) -> Value {
    json!({ "state": count.state, "status": count.status, "instances": count.instances })
}
