//! PostgreSQL's primary dies under load, and its synchronous standby takes its place.

use std::time::Duration;

use tempfile::TempDir;
use tokio::time::sleep;

use crate::audit::audit;
use crate::databases::{Database, server_url};
use crate::outages::control;
use crate::proxy::Proxy;
use crate::site::Site;
use crate::worker::CALLERS;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a standby, and ends its primary: scripts/network-tests"]
async fn nothing_acknowledged_is_lost_with_the_primary() {
    let [primary, standby] =
        ["postgres", "standby"].map(|kind| Database { kind, url: server_url(kind), folder: TempDir::new().unwrap() });
    let database = Database::on("postgres").await;
    let replication = replicate_synchronously(&primary, &standby).await;
    // The store must wait for the standby even where other programs do not.
    set(&primary, "synchronous_commit", "off").await;

    let front = Proxy::to(&database.url).await;
    let site = Site::open(Database { url: front.url.clone(), ..database }).await;
    let workers = [site.hire(), site.hire()];
    site.let_work(&workers, 100).await;

    // On loopback a standby is never behind, unless it is cut off. Then the primary has commits that will be lost, and
    // each caller has time to give up on one and try again.
    replication.partition();
    site.bank.books().store_errors.clear();
    site.until("callers time out twice", |books| books.store_errors.len() >= 2 * CALLERS * workers.len()).await;
    let written = primary.sql("SELECT pg_current_wal_flush_lsn()", 0).await.remove(0);
    control("kill", "postgres").await;
    drop(replication);
    let is_behind = standby.sql(&format!("SELECT pg_last_wal_receive_lsn() < '{written}'"), 0).await;
    assert_eq!(is_behind, ["t"], "the standby had everything");

    assert_eq!(standby.sql("SELECT pg_promote()", 0).await, ["t"]);
    front.redirect(&standby.url);
    site.let_work(&workers, 100).await;
    site.settle().await;
    site.dismiss(workers).await;
    println!("{:?}", audit(&site).await);
}

/// Returns the proxy that the standby now follows the primary through.
async fn replicate_synchronously(primary: &Database, standby: &Database) -> Proxy {
    let proxy = Proxy::to(&primary.url).await;
    set(standby, "primary_conninfo", &proxy.url).await;
    set(primary, "synchronous_standby_names", "*").await;
    for _ in 0..1800 {
        if proxy.connections() > 0 && primary.sql("SELECT sync_state FROM pg_stat_replication", 0).await == ["sync"] {
            return proxy;
        }
        sleep(Duration::from_millis(100)).await;
    }
    panic!("the standby does not follow");
}

async fn set(server: &Database, setting: &str, value: &str) {
    server.sql(&format!("ALTER SYSTEM SET {setting} = '{value}'"), 0).await;
    server.sql("SELECT pg_reload_conf()", 0).await;
}
