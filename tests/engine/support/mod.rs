//! What the scenarios share.

mod books;
mod crowded;
mod flaky;
mod ledger;
mod log;
mod tamper;
mod trip;

use std::time::Duration;

pub use books::{Books, Commit, DEADLOCK, Transaction};
pub use crowded::Crowded;
pub use flaky::{Flaky, Mishap};
pub use ledger::Ledger;
pub(crate) use ledger::ledger_actions;
pub use log::Log;
use machine_runtime::{Engine, EntryKind, Machine};
pub use tamper::rewrite_body;
pub use trip::*;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

pub async fn kinds<M: Machine>(engine: &Engine<M>, id: &str) -> Vec<EntryKind> {
    engine.history(id).await.unwrap().iter().map(|entry| entry.kind).collect()
}

pub async fn count<M: Machine>(engine: &Engine<M>, id: &str, kind: EntryKind) -> usize {
    kinds(engine, id).await.into_iter().filter(|&found| found == kind).count()
}

pub async fn state<M: Machine>(engine: &Engine<M>, id: &str) -> M::State {
    engine.get(id).await.unwrap().state
}

/// Implements each action as one that does nothing, for flows whose failures come from the test kit.
macro_rules! idle_actions {
    ($actions:ident for $machine:ident: $($name:ident),*) => {
        impl $actions for () {
            $(async fn $name(&self, _: &mut machine_runtime::Step<$machine>) -> machine_runtime::ActionResult {
                Ok(())
            })*
        }
    };
}
pub(crate) use idle_actions;
