//! One test's bank and database, and the worker processes between them.

use std::time::{Duration, Instant};

use machine_runtime::admin::Admin;
use machine_runtime::{Cause, Filter, Status};
use tokio::time::{sleep, timeout};

use crate::bank::{Bank, Books};
use crate::databases::Database;
use crate::flow::{BRANCHES, Branch};
use crate::process::Worker;
use crate::worker::Brief;

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);
/// Short leases make takeovers quick, but no action starts while a commit outlasts one. So they follow the computer's
/// speed, as measured by calls that have the store to themselves.
const CALLS_A_LEASE: u32 = 60;
pub const SHORTEST_LEASE: Duration = Duration::from_secs(1);
const LONGEST_LEASE: Duration = Duration::from_secs(10);

pub struct Site {
    pub bank: Bank,
    pub database: Database,
    pub brief: Brief,
    pub transfers: Admin,
    pub branches: Admin,
}

impl Site {
    pub async fn open(database: Database) -> Self {
        Self::with_bank(Bank::open(database.folder.path()), database).await
    }

    pub async fn with_bank(bank: Bank, database: Database) -> Self {
        let store = database.store().await;
        let engine = Branch::engine(store.clone(), ()).start().await.unwrap();
        let began = Instant::now();
        for branch in 0..BRANCHES {
            engine.create(branch.to_string(), ()).await.unwrap();
        }
        // On MongoDB, what a killed worker has locked stays so for two seconds, and renewals wait for that too.
        let shortest = if database.kind == "mongodb" { 5 * SHORTEST_LEASE } else { SHORTEST_LEASE };
        let lease = (began.elapsed() / BRANCHES as u32 * CALLS_A_LEASE).clamp(shortest, LONGEST_LEASE);
        engine.shutdown().await;
        let brief =
            Brief { store: database.url.clone(), redis: None, bank: bank.socket.clone(), lease, has_feed: false };
        let (transfers, branches) = (Admin::new(store.clone(), "Transfer"), Admin::new(store, "Branch"));
        Self { bank, database, brief, transfers, branches }
    }

    pub fn hire(&self) -> Worker {
        self.hire_at(&self.brief.store)
    }

    /// `url` is another way to the site's database.
    pub fn hire_at(&self, url: &str) -> Worker {
        Worker::start(&std::env::current_exe().unwrap(), &Brief { store: url.to_owned(), ..self.brief.clone() })
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&mut Books) -> bool) {
        self.poll(what, Duration::from_millis(5), async || holds(&mut self.bank.books())).await;
    }

    pub async fn poll(&self, what: &str, pause: Duration, mut holds: impl AsyncFnMut() -> bool) {
        let began = Instant::now();
        while !holds().await {
            if began.elapsed() > PATIENCE {
                let counts = self.transfers.counts().await;
                let books = self.bank.books();
                let (orders, error) = (books.unacknowledged.keys(), books.store_errors.last());
                panic!("never: {what}\nunacknowledged: {orders:?}\ntransfers: {counts:?}\nlast error: {error:?}");
            }
            sleep(pause).await;
        }
    }

    /// Waits until each of these workers has sent this many more postings.
    pub async fn let_work(&self, workers: &[Worker], postings: usize) {
        let goal = |worker: &Worker| (worker.id, self.bank.books().calls(worker.id).sent.len() + postings);
        let goals: Vec<_> = workers.iter().map(goal).collect();
        self.until("the workers go on", |books| goals.iter().all(|&(id, goal)| books.calls(id).sent.len() >= goal))
            .await;
    }

    /// Begins no more transfers, and waits for the workers to finish the rest.
    pub async fn settle(&self) {
        self.bank.books().takes_new_transfers = false;
        self.until("each order is acknowledged", |books| books.unacknowledged.is_empty()).await;
        let at_rest = async || {
            let with_status = async |status| self.transfers.list(&Filter::default().status(status), None, 1000).await;
            let (running, parked) = (with_status(Status::Running).await?, with_status(Status::Failed).await?);
            // An action that has lost its worker too often is taken for the cause, and waits for an operator.
            for id in parked.iter().map(|instance| &instance.id) {
                let cause = self.transfers.get(id).await?.cause;
                assert!(matches!(cause, Some(Cause::Limit { .. })), "transfer {id} is parked: {cause:?}");
                self.transfers.retry(id).await?;
            }
            let mut letters = 0;
            for branch in 0..BRANCHES {
                letters += self.branches.get(&branch.to_string()).await?.inbox_len;
            }
            Ok::<_, machine_runtime::Error>(running.is_empty() && parked.is_empty() && letters == 0)
        };
        self.poll("each transfer ends", Duration::from_millis(100), async || matches!(at_rest().await, Ok(true))).await;
    }

    /// Has the workers shut down, and checks that none failed at any time.
    pub async fn dismiss(&self, workers: impl IntoIterator<Item = Worker>) {
        self.bank.books().is_shut = true;
        for worker in workers {
            let status = timeout(PATIENCE, worker.exit()).await.expect("a worker does not shut down");
            assert!(status.success(), "a worker ended with {status}");
        }
    }
}
