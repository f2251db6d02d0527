//! Cells.

use futures_util::future::join;
use machine_runtime::store::Cell;
use mongodb::bson::{Document, doc};

use crate::document::{binary, long};
use crate::error::Failure;
use crate::server::{Query, Server, Session};
use crate::transaction::{Edits, single_change};

fn cell_id(machine: &str, name: &str) -> Document {
    doc! { "machine": machine, "name": name }
}

impl Server {
    pub(crate) async fn cell(&self, machine: &str, name: &str) -> Result<Cell, Failure> {
        let query = Query::by_id(doc! { "_id": cell_id(machine, name) });
        let (now, found) = join(self.now(), self.find(&self.extras.cells, query)).await;
        let mut cell = Cell::default();
        if let Some(mut found) = found?.pop() {
            (cell.revision, cell.body) = (found.take("revision")?, found.take("body")?);
        }
        cell.now = now?;
        Ok(cell)
    }
}

pub(crate) struct Swap {
    pub(crate) machine: String,
    pub(crate) name: String,
    pub(crate) revision: u64,
    pub(crate) body: Vec<u8>,
}

single_change!(Swap => bool, |change, session| change.make(session));

impl Swap {
    async fn make(&self, session: &mut Session<'_>) -> Result<bool, Failure> {
        let (cells, id) = (&session.server.extras.cells, cell_id(&self.machine, &self.name));
        let stored = session.find_each(cells, vec![id.clone()]).await?.pop();
        let is_current = stored.map_or(Ok(0), |mut cell| cell.take::<u64>("revision"))? == self.revision;
        if is_current {
            let mut edits = Edits::default();
            edits.upsert(
                id,
                doc! { "$set": { "revision": long(self.revision + 1), "body": binary(self.body.clone()) } },
            );
            edits.send(cells, session).await?;
        }
        Ok(is_current)
    }
}
