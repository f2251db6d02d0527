//! What the SQL stores of machine share. This crate is internal: use `machine-sqlite`, `machine-postgres` or
//! `machine-mysql`.
//!
//! The three keep the same tables. A [`Driver`] runs statements, and writes the few operations whose speed depends on
//! the dialect. [`impl_store!`] makes a `Store` of it with the rest.

pub mod catalog;
mod commit;
mod driver;
pub mod enqueue;
pub mod extras;
pub mod history;
pub mod mail;
pub mod records;
#[cfg(feature = "server")]
pub mod server;
mod shelf;
mod statement;
mod store;
mod tables;
pub mod upgrade;

use machine_runtime::store::Abilities;

pub use commit::{Failure, commit, conclude, ended_early};
pub use driver::{Access, Answer, Dialect, Driver, FollowUp};
pub use statement::{Row, Statement, Value};
pub use tables::{DEFAULT_PREFIX, FORMAT, Tables};

/// What every SQL store can do. `Store::prepare` says whether it has the tables.
pub const ABILITIES: Abilities = Abilities::ALL;

#[doc(hidden)]
pub use machine_runtime as runtime;
