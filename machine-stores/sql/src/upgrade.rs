//! Named steps that add to the tables of format 1.
//!
//! A step leaves the format's number alone, and leaves the tables fit for every earlier release. The store works
//! without it. Its SQL can be cut short and run again, and whether it is done is asked of the database each time.

use std::fmt::Write;

use machine_runtime::store::{StoreError, StoreErrorKind};

use crate::{Dialect, Driver, Statement, Tables};

/// One step of the upgrade.
#[derive(Debug)]
pub struct Step {
    /// Its name, in messages and in the manual.
    pub name: &'static str,
    /// Selects a row if the step is done.
    pub check: &'static str,
    /// A script that does it.
    pub script: &'static str,
}

impl Step {
    /// A mark that cannot be read, for want of its table or of the right, counts as none.
    pub async fn is_done(&self, driver: &impl Driver) -> Result<bool, StoreError> {
        match driver.query(Statement::new(self.check)).await {
            Err(error) if error.kind() != StoreErrorKind::Unavailable => Ok(false),
            answer => Ok(!answer?.rows.is_empty()),
        }
    }

    /// Logs what became of an attempt. The store opens either way.
    pub fn report(&self, tables: &Tables, outcome: Result<(), StoreError>) {
        match outcome {
            Ok(()) => tracing::debug!(%tables, step = self.name, "upgraded the store"),
            Err(error) => tracing::warn!(
                %tables,
                step = self.name,
                %error,
                "the store runs without a step of its upgrade: have the tables' owner run the SQL of `upgrade_sql`"
            ),
        }
    }
}

/// The scripts of all steps, each under its name.
pub fn sql<D: Dialect>(tables: &Tables) -> String {
    D::UPGRADE.iter().fold(String::new(), |mut sql, step| {
        let _ = write!(sql, "\n-- Step: {}\n{}", step.name, tables.expand(step.script));
        sql
    })
}

/// The names of the steps that are not done.
pub async fn pending<D: Driver>(driver: &D) -> Result<Vec<&'static str>, StoreError> {
    let mut names = Vec::new();
    for step in D::Dialect::UPGRADE {
        if !step.is_done(driver).await? {
            names.push(step.name);
        }
    }
    Ok(names)
}
