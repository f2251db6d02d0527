//! The checks that every [`Store`] and [`Lock`] must pass, for those who write one.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! machine_runtime::conformance::store(&machine_runtime::MemoryStore::new()).await;
//! # }
//! ```
//!
//! Each check works under a machine name of its own, which starts with `conformance_`. So the database may be shared
//! and need not be empty, and it keeps what the checks wrote. It must be healthy: an error fails the check.
//!
//! The checks of an optional ability run only on a store that [says it has it](Store::abilities).

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::lock::Lock;
use crate::store::{Abilities, Store};

/// Lists a module's checks as `CHECKS`, each under its function's name.
macro_rules! checks {
    ($subject:ty: $($check:ident),* $(,)?) => {
        pub(super) const CHECKS: &[super::Check<$subject>] =
            &[$((stringify!($check), |probe| Box::pin($check(probe)))),*];
    };
}

mod abilities;
mod bytes;
mod catalog;
mod cells;
mod checked;
mod children;
mod commits;
mod feeds;
mod history;
mod locks;
mod mail;
mod probe;
mod races;
mod tags;
mod wakes;

use probe::Probe;

type Check<T> = (&'static str, for<'a> fn(Probe<'a, T>) -> BoxFuture<'a, ()>);

/// Only a check that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs every check on a store.
///
/// # Panics
///
/// If any fails, with the name of each that did and what it found.
pub async fn store(store: &dyn Store) {
    let mut checks = vec![
        commits::CHECKS,
        bytes::CHECKS,
        wakes::CHECKS,
        mail::CHECKS,
        history::CHECKS,
        catalog::CHECKS,
        races::CHECKS,
        abilities::CHECKS,
    ];
    let optional = [
        (Abilities::CHECKED_WRITES, checked::CHECKS),
        (Abilities::TAGS, tags::CHECKS),
        (Abilities::FEEDS, feeds::CHECKS),
        (Abilities::CELLS, cells::CHECKS),
        (Abilities::CHILDREN, children::CHECKS),
    ];
    for (ability, more) in optional.into_iter().filter(|(ability, _)| store.abilities().has(*ability)) {
        store.prepare(ability).await.expect("prepare failed");
        checks.push(more);
    }
    run(store, &checks.concat()).await;
}

/// Runs every check on a lock.
///
/// # Panics
///
/// If any fails, with the name of each that did and what it found.
pub async fn lock(lock: &dyn Lock) {
    run(lock, locks::CHECKS).await;
}

async fn run<T: ?Sized>(subject: &T, checks: &[Check<T>]) {
    let mut failures = Vec::new();
    for (name, check) in checks {
        let machine = format!("conformance_{:016x}", RandomState::new().hash_one(name));
        let attempt = AssertUnwindSafe(check(Probe::new(subject, &machine))).catch_unwind();
        match tokio::time::timeout(PATIENCE, attempt).await {
            Ok(Ok(())) => {}
            Ok(Err(panic)) => failures.push(format!("{name}: {}", message(&*panic))),
            Err(_) => failures.push(format!("{name}: no end after {PATIENCE:?}")),
        }
    }
    assert!(failures.is_empty(), "{} of {} checks failed\n\n{}", failures.len(), checks.len(), failures.join("\n\n"));
}

fn message(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
