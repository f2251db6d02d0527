//! Worker processes move money while they, their database, their network, their lock and their disk fail for real.
//!
//! The test's own process is the bank, which hands out orders and keeps the ledger. It never fails, so it knows what was
//! acknowledged and what took effect, and the audit holds the store to that.

#![cfg(target_os = "linux")]

mod audit;
mod bank;
mod crew;
#[path = "../databases/mod.rs"]
mod databases;
#[cfg(feature = "servers")]
mod failover;
mod first_release;
mod flow;
#[cfg(feature = "servers")]
mod network;
#[cfg(feature = "servers")]
mod outages;
mod process;
#[cfg(feature = "servers")]
mod proxy;
mod site;
#[cfg(feature = "servers")]
mod soak;
mod worker;
mod workers_fail;

use databases::{Database, on_servers};

on_servers!([postgres, pgbouncer, mysql, mongodb] [
    workers_fail::killed_workers_lose_and_double_nothing,
    workers_fail::frozen_workers_are_taken_over_and_then_change_nothing,
    outages::a_crash_of_the_database_loses_and_doubles_nothing,
]);

mod sqlite {
    use super::{Database, crew, worker, workers_fail};

    /// Every worker is this test, run again.
    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn killed_workers_lose_and_double_nothing() {
        if let Some(orders) = crew::Orders::of_this_process() {
            return orders.follow().await;
        }
        match worker::Brief::of_this_process() {
            Some(brief) => worker::run(brief).await,
            None => workers_fail::killed_workers_lose_and_double_nothing(Database::sqlite()).await,
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn frozen_workers_are_taken_over_and_then_change_nothing() {
        workers_fail::frozen_workers_are_taken_over_and_then_change_nothing(Database::sqlite()).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_full_disk_is_an_error_and_loses_nothing() {
        workers_fail::a_full_disk_is_an_error_and_loses_nothing(Database::sqlite()).await;
    }
}
