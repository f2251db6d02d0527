//! Random tables, and a ledger that judges their rules by what their actions do. See `docs/simulation.md`.

pub mod chart;
mod draw;
pub mod ledger;
pub mod path;
mod proof;
pub mod survey;
pub mod table;
mod text;

pub use draw::draw;
pub use proof::{Sample, analyze};
