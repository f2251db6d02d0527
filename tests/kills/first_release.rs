//! Workers of the first release and of this one share a store while both are killed, as in a deployment gone wrong.

use std::path::Path;
use std::slice;
use std::time::Duration;

use machine_runtime::{Filter, Status};
use tokio::time::{sleep, timeout};

use crate::audit::audit;
use crate::bank::Bank;
use crate::databases::{Database, on_servers};
use crate::process::Worker;
use crate::site::{PATIENCE, SHORTEST_LEASE, Site};
use crate::worker::Brief;
use crate::workers_fail::kill_in_turn;

/// In each of four lanes.
const KILLS: usize = 5;

on_servers!([postgres, mysql, mongodb] [
    first_release::this_release_joins_its_store_and_takes_over,
    first_release::it_joins_a_store_of_this_release_and_takes_over,
    first_release::it_leaves_records_of_a_later_format_alone,
]);

mod sqlite {
    use super::Database;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs the first release: scripts/first-release"]
    async fn this_release_joins_its_store_and_takes_over() {
        super::this_release_joins_its_store_and_takes_over(Database::sqlite()).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs the first release: scripts/first-release"]
    async fn it_joins_a_store_of_this_release_and_takes_over() {
        super::it_joins_a_store_of_this_release_and_takes_over(Database::sqlite()).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs the first release: scripts/first-release"]
    async fn it_leaves_records_of_a_later_format_alone() {
        super::it_leaves_records_of_a_later_format_alone(Database::sqlite()).await;
    }
}

/// An upgrade. The worker that made the store is at work when this release first opens it, and goes on.
pub async fn this_release_joins_its_store_and_takes_over(database: Database) {
    let bank = Bank::open(database.folder.path());
    // The site has yet to create the branches that a confirmed transfer reports to.
    bank.books().holds_confirmations = true;
    let brief = Brief {
        store: database.url.clone(),
        redis: None,
        bank: bank.socket.clone(),
        lease: SHORTEST_LEASE * 3,
        has_feed: false,
    };
    let founder = hire_old(&brief);
    let begins_work = async {
        while bank.books().acknowledged < 10 {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, begins_work).await.expect("the first release makes a store");

    let site = Site::with_bank(bank, database).await;
    site.bank.books().holds_confirmations = false;
    site.let_work(slice::from_ref(&founder), 30).await;
    founder.kill().await;
    kill_both_releases(&site).await;
    finish(&site, site.hire()).await;
}

/// A rollback.
pub async fn it_joins_a_store_of_this_release_and_takes_over(database: Database) {
    let site = Site::open(database).await;
    // So that it is this release that publishes the definitions.
    let founder = site.hire();
    site.let_work(slice::from_ref(&founder), 10).await;
    founder.kill().await;
    kill_both_releases(&site).await;
    finish(&site, hire_old(&site.brief)).await;
}

/// It works on for longer than a lease, beside transfers with a feed whose workers have died and which are all due.
pub async fn it_leaves_records_of_a_later_format_alone(database: Database) {
    let mut site = Site::open(database).await;
    site.brief.has_feed = true;
    kill_in_turn(&site, KILLS, || site.hire()).await;
    // Its caller would take the refusal of such a transfer for a fault, so those orders wait.
    let orders = std::mem::take(&mut site.bank.books().unacknowledged);
    sleep(site.brief.lease).await;
    let before = site.transfers.list(&Filter::default(), None, 10_000).await.unwrap();
    assert!(before.iter().any(|transfer| transfer.status == Status::Running), "no transfer was cut short");

    let old = hire_old(&site.brief);
    for _ in 0..2 {
        site.let_work(slice::from_ref(&old), 30).await;
        sleep(site.brief.lease / 2).await;
    }
    old.kill().await;
    let after = site.transfers.list(&Filter::default(), None, 10_000).await.unwrap();
    assert_eq!(before.iter().find(|transfer| !after.contains(transfer)), None, "it changed a transfer");
    site.bank.books().unacknowledged.extend(orders);
    finish(&site, site.hire()).await;
}

fn hire_old(brief: &Brief) -> Worker {
    let program = std::env::var_os("MACHINE_TEST_FIRST_RELEASE").expect("run this through scripts/first-release");
    Worker::start(Path::new(&program), brief)
}

async fn kill_both_releases(site: &Site) {
    let old_lane = || kill_in_turn(site, KILLS, || hire_old(&site.brief));
    let new_lane = || kill_in_turn(site, KILLS, || site.hire());
    tokio::join!(old_lane(), new_lane(), old_lane(), new_lane());
}

async fn finish(site: &Site, survivor: Worker) {
    site.settle().await;
    site.dismiss([survivor]).await;
    let findings = audit(site).await;
    println!("{}: {findings:?}", site.database.kind);
    assert!(findings.takeovers > 0, "no kill hit an action");
}
