//! Workers that are killed, frozen, or unable to write.

use std::collections::BTreeSet;
use std::slice;
use std::time::Duration;

use machine_sqlite::rusqlite::Connection;
use tokio::time::sleep;

use crate::audit::audit;
use crate::bank::SLOWEST_ANSWER_MS;
use crate::databases::Database;
use crate::process::Worker;
use crate::site::Site;

const KILLS_ON_SQLITE: usize = 200;
/// Fewer, because the test runs on four servers, and a worker takes longer to start on one.
const KILLS_ON_A_SERVER: usize = 60;
/// Unoptimised, MongoDB's driver is so slow that four workers on two cores spend their time aborting one another.
const KILLS_ON_MONGODB: usize = 20;
const FROZEN_WORKERS: usize = 6;

pub async fn killed_workers_lose_and_double_nothing(database: Database) {
    let (kills, lanes) = match database.kind {
        "sqlite" => (KILLS_ON_SQLITE, 4),
        "mongodb" => (KILLS_ON_MONGODB, 2),
        _ => (KILLS_ON_A_SERVER, 4),
    };
    let site = Site::open(database).await;
    let lanes = (0..lanes).map(|_| kill_in_turn(&site, kills / lanes, || site.hire()));
    let mut mid_action: usize = futures_util::future::join_all(lanes).await.iter().sum();
    // Where the kills are few, chance may let too many of them miss.
    for _ in 0..kills {
        if mid_action < kills / 5 {
            mid_action += kill_in_turn(&site, 1, || site.hire()).await;
        }
    }
    let survivor = site.hire();
    site.settle().await;
    site.dismiss([survivor]).await;

    let (findings, repeats) = (audit(&site).await, site.bank.books().repeats);
    println!("{kills} kills, {mid_action} in an action; {repeats} postings were repeated; {findings:?}");
    assert!(mid_action.min(findings.takeovers).min(repeats) >= kills / 10, "too few kills hit an action");
}

/// Starts and kills one worker after another. Returns how many were waiting for the bank in an action.
pub async fn kill_in_turn(site: &Site, workers: usize, hire: impl Fn() -> Worker) -> usize {
    let mut mid_action = 0;
    for _ in 0..workers {
        let worker = hire();
        // The others die as they start up.
        if fastrand::u8(..10) > 0 {
            random_moment(site, &worker, 30).await;
        } else {
            sleep(Duration::from_millis(fastrand::u64(..100))).await;
        }
        mid_action += usize::from(site.bank.books().calls(worker.id).unanswered > 0);
        worker.kill().await;
    }
    mid_action
}

/// Counted in the worker's own progress, so that it is as busy on a slow computer as on a fast one.
pub async fn random_moment(site: &Site, worker: &Worker, most_postings: usize) {
    site.let_work(slice::from_ref(worker), fastrand::usize(1..=most_postings)).await;
    sleep(Duration::from_millis(fastrand::u64(..=SLOWEST_ANSWER_MS))).await;
}

pub async fn frozen_workers_are_taken_over_and_then_change_nothing(database: Database) {
    let site = Site::open(database).await;
    let mut frozen = Vec::new();
    for _ in 0..FROZEN_WORKERS {
        let worker = site.hire();
        random_moment(&site, &worker, 30).await;
        // A process that is frozen with SQLite's one write lock stops all others until it wakes or dies.
        let write_lock = (site.database.kind == "sqlite").then(|| take_write_lock(&site.database.url));
        worker.freeze().await;
        drop(write_lock);
        frozen.push(worker);
    }
    let heir = site.hire();
    site.settle().await;
    let before = audit(&site).await;
    assert!(before.takeovers > 0, "no worker was frozen in an action");

    let sent = |worker: &Worker| (worker.id, site.bank.books().calls(worker.id).sent.len());
    let sent_before: Vec<_> = frozen.iter().map(sent).collect();
    for worker in &frozen {
        worker.thaw().await;
    }
    site.dismiss(frozen.into_iter().chain([heir])).await;
    assert_eq!(audit(&site).await, before);
    for (worker, count) in sent_before {
        // An action that had begun cannot be stopped, but none may follow it.
        let late = site.bank.books().calls(worker).sent.split_off(count);
        assert_eq!(late.len(), BTreeSet::from_iter(&late).len(), "a worker went on with one of {late:?}");
    }
}

fn take_write_lock(path: &str) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.busy_timeout(Duration::from_secs(180)).unwrap();
    tokio::task::block_in_place(|| connection.execute_batch("BEGIN IMMEDIATE")).unwrap();
    connection
}

/// The limit on a file's size stands for the disk, since any user may set it.
pub async fn a_full_disk_is_an_error_and_loses_nothing(database: Database) {
    let site = Site::open(database).await;
    let (doomed, survivor) = (site.hire(), site.hire());
    for worker in [&doomed, &survivor] {
        site.let_work(slice::from_ref(worker), 20).await;
    }
    for worker in [&doomed, &survivor] {
        worker.limit_file_size("1000000").await;
    }
    let names_the_disk = |error: &String| error.contains("disk");
    site.until("a caller hears of the disk", |books| books.store_errors.iter().any(names_the_disk)).await;

    doomed.kill().await;
    survivor.limit_file_size("unlimited").await;
    site.let_work(slice::from_ref(&survivor), 20).await;
    site.settle().await;
    site.dismiss([survivor]).await;
    audit(&site).await;
    let file = Connection::open(&site.database.url).unwrap();
    assert_eq!(file.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}
