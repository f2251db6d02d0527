//! Reading and changing the cells that engines share.

use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use super::Gateway;
use super::time_limit::unavailable;
use crate::format::{self, Document};
use crate::store::{StoreError, StoreErrorKind, Timestamp};

/// Each lost race is another engine's progress.
const MAX_RACES: usize = 64;

/// What the store's clock showed at an instant.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub now: Timestamp,
    pub at: Instant,
    /// How long the answer took. The clock may be ahead by that much.
    pub took: Duration,
}

impl Gateway {
    /// A cell that has never been written reads as the default.
    pub async fn cell<D: Document + Default>(&self, machine: &str, name: &str) -> Result<D, StoreError> {
        Ok(self.read_cell(machine, name).await?.0)
    }

    /// Changes a cell atomically, and writes nothing if `change` leaves it as it is. That may be called several times.
    pub async fn update_cell<D, T>(
        &self,
        machine: &str,
        name: &str,
        mut change: impl FnMut(&mut D, Reading) -> T,
    ) -> Result<T, StoreError>
    where
        D: Document + Default + Serialize + Clone + PartialEq,
    {
        for _ in 0..MAX_RACES {
            let (old, revision, reading) = self.read_cell::<D>(machine, name).await?;
            let mut new = old.clone();
            let result = change(&mut new, reading);
            if new == old || self.bounded(self.store.swap_cell(machine, name, revision, &format::encode(&new))).await? {
                return Ok(result);
            }
        }
        Err(unavailable(format!("other engines keep changing the cell {name:?}")))
    }

    async fn read_cell<D: Document + Default>(
        &self,
        machine: &str,
        name: &str,
    ) -> Result<(D, u64, Reading), StoreError> {
        let asked = Instant::now();
        let cell = self.bounded(self.store.cell(machine, name)).await?;
        let reading = Reading { now: cell.now, at: Instant::now(), took: asked.elapsed() };
        let document = match cell.revision {
            0 => D::default(),
            _ => format::decode(&format!("the cell {name:?}"), &cell.body)
                .map_err(|reason| StoreError::new(StoreErrorKind::Incompatible, reason))?,
        };
        Ok((document, cell.revision, reading))
    }
}
