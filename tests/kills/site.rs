//! One test's bank and database, and the worker processes between them.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use machine_runtime::admin::Admin;
use machine_runtime::{Cause, Filter, Status};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::bank::{Bank, Books};
use crate::databases::Database;
use crate::flow::{BRANCHES, Branch};
use crate::worker::{BRIEF, Brief};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(180);
/// Short leases make takeovers quick, but no action starts while a commit outlasts one. So they follow the computer's
/// speed, as measured by calls that have the store to themselves.
const CALLS_A_LEASE: u32 = 60;
const SHORTEST_LEASE: Duration = Duration::from_secs(1);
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
        let store = database.store().await;
        let engine = Branch::engine(store.clone(), ()).start().await.unwrap();
        let began = Instant::now();
        for branch in 0..BRANCHES {
            engine.create(branch.to_string(), ()).await.unwrap();
        }
        let lease = (began.elapsed() / BRANCHES as u32 * CALLS_A_LEASE).clamp(SHORTEST_LEASE, LONGEST_LEASE);
        engine.shutdown().await;
        let bank = database.folder.path().join("bank");
        let brief = Brief { store: database.url.clone(), redis: None, bank, lease };
        let (transfers, branches) = (Admin::new(store.clone(), "Transfer"), Admin::new(store, "Branch"));
        Self { bank: Bank::open(&brief.bank), database, brief, transfers, branches }
    }

    pub fn hire(&self) -> Worker {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "sqlite::killed_workers_lose_and_double_nothing", "--nocapture"]);
        command.env(BRIEF, serde_json::to_string(&self.brief).unwrap());
        let child = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        Worker { id: child.id().unwrap(), child }
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&mut Books) -> bool) {
        self.poll(what, Duration::from_millis(2), async || holds(&mut self.bank.books())).await;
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
        for mut worker in workers {
            let status = timeout(PATIENCE, worker.child.wait()).await.expect("a worker does not shut down").unwrap();
            assert!(status.success(), "a worker ended with {status}");
        }
    }
}

pub struct Worker {
    pub id: u32,
    child: Child,
}

impl Worker {
    pub async fn kill(mut self) {
        self.child.start_kill().unwrap();
        assert_eq!(self.child.wait().await.unwrap().signal(), Some(9), "a worker ended by itself");
    }

    pub async fn freeze(&self) {
        self.signal("STOP").await;
        while !std::fs::read_to_string(format!("/proc/{}/status", self.id)).unwrap().contains("(stopped)") {
            sleep(Duration::from_millis(1)).await;
        }
    }

    pub async fn thaw(&self) {
        self.signal("CONT").await;
    }

    /// `bytes` is a number, or `unlimited`.
    pub async fn limit_file_size(&self, bytes: &str) {
        run("prlimit", &[&format!("--pid={}", self.id), &format!("--fsize={bytes}:")]).await;
    }

    async fn signal(&self, name: &str) {
        run("sh", &["-c", &format!("kill -{name} {}", self.id)]).await;
    }
}

pub async fn run(program: &str, arguments: &[&str]) {
    assert!(Command::new(program).args(arguments).status().await.unwrap().success(), "{program} {arguments:?}");
}
