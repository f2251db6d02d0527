//! Kills and cuts at random, among several workers at once. `scripts/soak-stores` runs round after round of it.

use std::cell::Cell;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::audit::audit;
use crate::databases::{Database, on_servers};
use crate::network::recovery;
use crate::process::Worker;
use crate::proxy::{Cut, Proxy};
use crate::site::Site;
use crate::workers_fail::random_moment;

const USUAL_FAULTS: usize = 20;
const WORKERS_AT_ONCE: usize = 4;
/// What a worker sends between faults. It is little, so that the processor's time goes on faults.
const MOST_POSTINGS: usize = 6;

on_servers!([postgres, pgbouncer, mysql, mongodb][soak::faults_lose_and_double_nothing]);

mod sqlite {
    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "the other kills cover it: scripts/soak-stores"]
    async fn faults_lose_and_double_nothing() {
        super::faults_lose_and_double_nothing(super::Database::sqlite()).await;
    }
}

#[derive(Default)]
struct Tally {
    /// Faults that no worker has been chosen for yet.
    left: Cell<usize>,
    kills: Cell<usize>,
    cuts: Cell<usize>,
}

impl Tally {
    fn take_one(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) > 0
    }
}

pub async fn faults_lose_and_double_nothing(database: Database) {
    let faults = std::env::var("MACHINE_TEST_FAULTS").map_or(USUAL_FAULTS, |faults| faults.parse().unwrap());
    let tally = Tally { left: Cell::new(faults), ..Tally::default() };
    let site = Site::open(database).await;
    join_all((0..WORKERS_AT_ONCE).map(|_| harm_one_worker_after_another(&site, &tally))).await;
    let survivor = site.hire();
    site.settle().await;
    site.dismiss([survivor]).await;

    let findings = audit(&site).await;
    let (kills, cuts, repeats) = (tally.kills.get(), tally.cuts.get(), site.bank.books().repeats);
    let (transfers, takeovers) = (findings.transfers, findings.takeovers);
    println!("\naudited: kills {kills} cuts {cuts} transfers {transfers} takeovers {takeovers} repeats {repeats}");
    assert!(takeovers >= kills / 10, "too few kills hit an action");
}

async fn harm_one_worker_after_another(site: &Site, tally: &Tally) {
    while tally.take_one() {
        let proxy = if site.database.kind == "sqlite" { None } else { Some(Proxy::to(&site.database.url).await) };
        let worker = site.hire_at(proxy.as_ref().map_or(&site.database.url, |proxy| &proxy.url));
        random_moment(site, &worker, MOST_POSTINGS).await;
        while let Some(proxy) = proxy.as_ref().filter(|_| fastrand::bool() && tally.take_one()) {
            cut_at_random(site, &worker, proxy).await;
            tally.cuts.update(|cuts| cuts + 1);
            random_moment(site, &worker, MOST_POSTINGS).await;
        }
        worker.kill().await;
        tally.kills.update(|kills| kills + 1);
    }
}

/// The cuts that only a timeout ends are the rarer ones.
async fn cut_at_random(site: &Site, worker: &Worker, proxy: &Proxy) {
    let cut = match fastrand::u8(..10) {
        0 => Cut::ClientNotTold,
        1 => Cut::AnswersLost,
        2..4 => Cut::ServerNotTold,
        4..7 => Cut::Closed,
        _ => {
            proxy.partition();
            sleep(site.brief.lease.mul_f64(2.0 * fastrand::f64())).await;
            proxy.heal();
            return recovery(site, worker, "a partition").await;
        }
    };
    proxy.cut(cut);
    recovery(site, worker, &format!("{cut:?}")).await;
}
