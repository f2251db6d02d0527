//! An instance's values in its indexes, which the store keeps as tags.

use super::Draft;
use crate::format::index::Indexed;
use crate::store::Tag;

impl Draft {
    /// Follows a new context. An index that the instance is not in yet is left to be filled in: a unique value that it
    /// has shared with another since before the index must not fail its actions.
    pub(super) fn update_indexes(&mut self, indexes: Vec<Indexed>) {
        for new in indexes {
            if let Some(old) = self.body.indexes.iter_mut().find(|old| old.name == new.name) {
                *old = Indexed { unique: old.unique && new.unique, ..new };
            }
        }
    }

    /// Puts the instance in exactly these indexes, and says whether that changes anything.
    pub fn fill_indexes(&mut self, indexes: Vec<Indexed>) -> bool {
        let stored = std::mem::replace(&mut self.body.indexes, indexes);
        stored.len() != self.body.indexes.len() || stored.iter().any(|index| !self.body.indexes.contains(index))
    }

    pub fn drop_indexes(&mut self, names: &[String]) {
        self.body.indexes.retain(|index| names.iter().all(|name| *name != index.name));
    }

    /// The indexes that the instance is in.
    pub fn indexes(&self) -> &[Indexed] {
        &self.body.indexes
    }

    /// The tags that the next commit takes away, and those that it adds.
    pub(super) fn changed_tags(&self) -> (Vec<Tag>, Vec<Tag>) {
        let tags = self.body.tags();
        let without = |all: &[Tag], others: &[Tag]| {
            all.iter().filter(|tag| others.binary_search(tag).is_err()).cloned().collect()
        };
        (without(&self.tags, &tags), without(&tags, &self.tags))
    }
}
