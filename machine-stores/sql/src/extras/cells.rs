//! Cells.

use machine_runtime::store::{Cell, StoreError};

use crate::statement::build;
use crate::{Dialect, Driver, Statement};

/// As `Store::cell`.
pub async fn read<D: Driver>(driver: &D, machine: &str, name: &str) -> Result<Cell, StoreError> {
    let mut select = Statement::default().bind(machine).bind(name);
    select.sql = format!(
        "SELECT c.revision, c.body, {} FROM (SELECT 1 AS one) one
         LEFT JOIN @shared_cells c ON c.machine = $1 AND c.name = $2",
        D::Dialect::now(&mut select)
    );
    let mut row = driver.query(select).await?.into_row();
    let (revision, body): (Option<u64>, Option<Vec<u8>>) = (row.take()?, row.take()?);
    Ok(build!(Cell { revision: revision.unwrap_or(0), body: body.unwrap_or_default(), now: row.take()? }))
}

/// As `Store::swap_cell`.
pub async fn swap<D: Driver>(
    driver: &D,
    machine: &str,
    name: &str,
    revision: u64,
    body: &[u8],
) -> Result<bool, StoreError> {
    let [insert, unless_present] = D::Dialect::INSERT_NEW;
    let sql = if revision == 0 {
        format!(
            "{insert} INTO @shared_cells (machine, name, revision, body) VALUES ($1, $2, $3 + 1, $4) {unless_present}"
        )
    } else {
        "UPDATE @shared_cells SET revision = revision + 1, body = $4 WHERE machine = $1 AND name = $2 AND revision = $3"
            .into()
    };
    Ok(driver.execute(Statement::new(sql).bind(machine).bind(name).bind(revision).bind(body)).await? > 0)
}
