//! A machine's indexes, and whether they can be trusted yet.

use super::Admin;
use crate::Error;
use crate::api::input;
use crate::format::cell::{Indexes, Pass};
use crate::store::{Abilities, Filter};
use crate::sync::locked;

/// One index of a machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexStatus {
    /// Its name.
    pub name: String,
    /// Its expression, as written.
    pub text: String,
    /// Whether a value belongs to at most one instance.
    pub unique: bool,
    /// Why some older instances are not in it yet, if that is so. Until they are, it cannot be listed by.
    pub incomplete: Option<String>,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// The indexes that engines have been started with, by name.
    pub async fn indexes(&self) -> Result<Vec<IndexStatus>, Error> {
        self.prepare_indexes().await?;
        let Indexes { indexes, pass, .. } = self.gateway.cell(&self.machine, Indexes::CELL).await?;
        let statuses = indexes.into_iter().filter_map(|(name, index)| {
            let incomplete = (!index.filled).then(|| progress(&pass));
            Some(IndexStatus { name, text: index.text?, unique: index.unique, incomplete })
        });
        Ok(statuses.collect())
    }

    /// The instance's values in each index that it is in, by the index's name.
    pub async fn index_values(&self, id: &str) -> Result<Vec<(String, Vec<String>)>, Error> {
        let (draft, ..) = self.open(id).await?;
        Ok(draft.indexes().iter().map(|index| (index.name.to_string(), index.values.clone())).collect())
    }

    /// Has the running engines go through all instances again, and put right each one's values in the indexes.
    ///
    /// That is for instances which a program without an index has created since it was filled in, and for an index
    /// whose expression calls a function that has changed.
    pub async fn refill_indexes(&self) -> Result<(), Error> {
        self.prepare_indexes().await?;
        let restart = |cell: &mut Indexes, _| {
            cell.indexes.values_mut().for_each(|index| index.filled = false);
            cell.pass = Pass::default();
        };
        self.gateway.update_cell(&self.machine, Indexes::CELL, restart).await?;
        locked(&self.filled).clear();
        Ok(())
    }

    /// A list by an index that lacks some instances would look whole.
    pub(super) async fn check_indexes(&self, filter: &Filter) -> Result<(), Error> {
        filter.check().map_err(|mistake| Error::refused(mistake.to_string()))?;
        if !filter.tags.is_empty() {
            self.gateway.prepare(Abilities::TAGS).await?;
        }
        for name in filter.tags.iter().map(|tag| &tag.name).filter(|name| !name.starts_with('~')) {
            if locked(&self.filled).contains(name) {
                continue;
            }
            let indexes = self.indexes().await?;
            let known = indexes.iter().map(|index| index.name.as_str());
            let found = indexes.iter().find(|index| index.name == *name);
            match &found.ok_or_else(|| input::no_such("index", &self.machine, name, known))?.incomplete {
                Some(reason) => return Err(Error::IndexIncomplete { index: name.clone(), reason: reason.clone() }),
                None => _ = locked(&self.filled).insert(name.clone()),
            }
        }
        Ok(())
    }

    async fn prepare_indexes(&self) -> Result<(), Error> {
        Ok(self.gateway.prepare(Abilities::TAGS.and(Abilities::CELLS)).await?)
    }
}

fn progress(pass: &Pass) -> String {
    match (pass.left.first_key_value().filter(|_| pass.has_ended), &pass.after) {
        (Some((id, reason)), _) => format!("instance {id:?} cannot be put in it: {reason}"),
        (None, Some(id)) => format!("engines have come as far as instance {id:?}"),
        (None, None) => "a running engine that has it will begin soon".into(),
    }
}
