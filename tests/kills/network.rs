//! Networks that fail between workers and servers that both live on.

use crate::audit::audit;
use crate::databases::{Database, on_servers};
use crate::process::Worker;
use crate::proxy::{Cut, Proxy};
use crate::site::Site;
use crate::worker::CALLERS;
use crate::workers_fail::random_moment;

on_servers!([postgres, pgbouncer, mysql, mongodb] [
    network::a_lone_worker_outlives_each_kind_of_cut,
    network::a_partitioned_worker_is_taken_over_and_then_changes_nothing,
]);

/// With nobody to take over, its calls, timers, mail and leases must all recover.
pub async fn a_lone_worker_outlives_each_kind_of_cut(database: Database) {
    let site = Site::open(database).await;
    let proxy = Proxy::to(&site.database.url).await;
    let worker = site.hire_at(&proxy.url);
    for cut in [Cut::Closed, Cut::ServerNotTold, Cut::ClientNotTold, Cut::AnswersLost] {
        random_moment(&site, &worker, 30).await;
        proxy.cut(cut);
        recovery(&site, &worker, &format!("{cut:?}")).await;
    }
    site.settle().await;
    site.dismiss([worker]).await;
    println!("{:?}", audit(&site).await);
}

pub async fn a_partitioned_worker_is_taken_over_and_then_changes_nothing(database: Database) {
    let site = Site::open(database).await;
    let proxy = Proxy::to(&site.database.url).await;
    let cut_off = site.hire_at(&proxy.url);
    random_moment(&site, &cut_off, 30).await;
    site.until("the worker is in an action", |books| {
        // While the books are held, the bank cannot answer it.
        let is_in_action = books.calls(cut_off.id).unanswered > 0;
        if is_in_action {
            proxy.partition();
        }
        is_in_action
    })
    .await;

    let heir = site.hire();
    site.settle().await;
    let before = audit(&site).await;
    assert!(before.takeovers > 0, "the partition missed the action");

    // Its commits arrive now, long after their time.
    proxy.heal();
    site.dismiss([cut_off, heir]).await;
    assert_eq!(audit(&site).await, before);
}

/// Waits until the worker has acknowledged more orders than the store can have answered before now.
pub async fn recovery(site: &Site, worker: &Worker, fault: &str) {
    let before = site.bank.books().calls(worker.id).acknowledged;
    let what = format!("the worker recovers from {fault}");
    site.until(&what, |books| books.calls(worker.id).acknowledged > before + CALLERS).await;
}
