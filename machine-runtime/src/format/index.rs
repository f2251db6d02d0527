//! The values by which an instance is found.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::json::Json;
use super::record::Name;
use crate::store::Tag;

/// An instance's values in one index. A record names each index that it is in, even with no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Indexed {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: bool,
    /// Sorted, with none twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Indexed {
    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        let name = &*self.name;
        self.values.iter().map(move |value| if self.unique { Tag::unique(name, value) } else { Tag::new(name, value) })
    }
}

/// A context that has been found fit to store, with its values in each of the table's indexes.
#[derive(Clone, Debug)]
pub(crate) struct CheckedContext {
    pub json: Json,
    pub indexes: Vec<Indexed>,
}
