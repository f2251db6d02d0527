//! Workers that take their work from the store alone, and tell a witness in the test's process what they do.

/// Makes a test of each `async fn(Database)` of a module for each store.
macro_rules! on_each_store {
    ($($test:ident),* $(; servers: $($other:ident),*)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                super::$test($crate::databases::Database::sqlite()).await;
            })*
        }
        on_each_store!(postgres: $($test)* $($($other)*)?);
        on_each_store!(mysql: $($test)* $($($other)*)?);
        on_each_store!(mongodb: $($test)* $($($other)*)?);
    };
    ($server:ident: $($test:ident)*) => {
        #[cfg(feature = "servers")]
        mod $server {
            $(#[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs the servers: scripts/server-tests"]
            async fn $test() {
                super::$test($crate::databases::Database::on(stringify!($server)).await).await;
            })*
        }
    };
}

mod family;
mod feed;
mod ledger;
mod limits;

use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use machine_runtime::admin::Admin;
use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_runtime::{Builder, Cause, Engine, Filter, Machine, Status};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::databases::Database;
use crate::process::Worker;
use crate::site::PATIENCE;
use crate::worker::die;

const ORDERS: &str = "MACHINE_TEST_CREW";
pub const LEASE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Trade {
    Ledger,
    Limits,
    Feed,
    Family,
}

/// What a worker is told.
#[derive(Clone, Serialize, Deserialize)]
pub struct Orders {
    trade: Trade,
    pub store: String,
    witness: PathBuf,
}

impl Orders {
    pub fn of_this_process() -> Option<Self> {
        std::env::var(ORDERS).ok().map(|orders| serde_json::from_str(&orders).unwrap())
    }

    /// Works until it is killed, or its witness has gone.
    pub async fn follow(self) {
        std::panic::set_hook(Box::new(|panic| die(&panic.to_string())));
        let _engines: Box<dyn Send> = match self.trade {
            Trade::Ledger => Box::new(ledger::work(&self).await),
            Trade::Limits => Box::new(limits::work(&self).await),
            Trade::Feed => Box::new(feed::work(&self).await),
            Trade::Family => Box::new(family::work(&self).await),
        };
        loop {
            self.tell("", "");
            sleep(Duration::from_millis(500)).await;
        }
    }

    /// Once this returns, the witness will hear it, whatever becomes of the worker.
    pub fn tell(&self, id: &str, what: impl ToString) {
        let report = (std::process::id(), id, what.to_string());
        let sent = UnixDatagram::unbound().unwrap().send_to(&serde_json::to_vec(&report).unwrap(), &self.witness);
        sent.unwrap_or_else(|error| die(&format!("the witness is gone: {error}")));
    }
}

/// Repeats a connection that a busy computer or a cut has failed.
pub async fn persist<T, F: Future<Output = Result<T, StoreError>>>(connect: impl Fn() -> F) -> T {
    loop {
        match connect().await {
            Err(error) if error.kind() == StoreErrorKind::Unavailable => sleep(Duration::from_millis(100)).await,
            connected => return connected.unwrap(),
        }
    }
}

/// A store that is out of reach at the start is an error, so the start is repeated too.
pub async fn start<M: Machine>(builder: impl Fn() -> Builder<M>) -> Engine<M> {
    let began = Instant::now();
    loop {
        match builder().lease(LEASE).poll_interval(Duration::from_millis(50)).start().await {
            Ok(engine) => return engine,
            Err(error) => assert!(began.elapsed() < PATIENCE, "{error}"),
        }
        sleep(Duration::from_millis(100)).await;
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub worker: u32,
    pub id: String,
    pub what: String,
    pub heard_at: SystemTime,
}

pub struct Crew {
    pub database: Database,
    pub orders: Orders,
    reports: Arc<Mutex<Vec<Report>>>,
    _witness: JoinSet<()>,
}

impl Crew {
    pub fn new(database: Database, trade: Trade) -> Self {
        let orders = Orders { trade, store: database.url.clone(), witness: database.folder.path().join("witness") };
        let (socket, reports) =
            (tokio::net::UnixDatagram::bind(&orders.witness).unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let heard = reports.clone();
        let listen = async move {
            let mut bytes = [0; 1024];
            loop {
                let length = socket.recv(&mut bytes).await.unwrap();
                let (worker, id, what) = serde_json::from_slice(&bytes[..length]).unwrap();
                heard.lock().unwrap().push(Report { worker, id, what, heard_at: SystemTime::now() });
            }
        };
        Self { database, orders, reports, _witness: JoinSet::from_iter([listen]) }
    }

    pub fn hire(&self) -> Worker {
        self.hire_at(&self.orders.store)
    }

    /// `url` is another way to the database.
    pub fn hire_at(&self, url: &str) -> Worker {
        let orders = Orders { store: url.to_owned(), ..self.orders.clone() };
        Worker::with_variable(&std::env::current_exe().unwrap(), ORDERS, &orders)
    }

    fn heard(&self) -> MutexGuard<'_, Vec<Report>> {
        self.reports.lock().unwrap()
    }

    /// All but the signs of life, in the order in which they came.
    pub fn reports(&self) -> Vec<Report> {
        self.heard().iter().filter(|report| !report.id.is_empty()).cloned().collect()
    }

    pub async fn until_started(&self, worker: &Worker) {
        until("the worker starts", async || self.heard().iter().any(|report| report.worker == worker.id)).await;
    }

    /// Returns just after the worker has made a few more reports.
    pub async fn random_moment(&self, worker: &Worker) {
        let count = || self.heard().iter().filter(|report| report.worker == worker.id && !report.id.is_empty()).count();
        let goal = count() + fastrand::usize(1..8);
        until("the worker goes on", async || count() >= goal).await;
    }

    /// Kills workers in two lanes, each at a random moment.
    pub async fn kill_in_turn(&self, kills: usize) {
        let lane = async || {
            for _ in 0..kills / 2 {
                let worker = self.hire();
                self.random_moment(&worker).await;
                worker.kill().await;
            }
        };
        tokio::join!(lane(), lane());
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "never: {what}");
        sleep(Duration::from_millis(2).max(began.elapsed() / 100)).await;
    }
}

/// Keeps `open` instances running while the `faults` last. `add` makes the one with a number, and may be repeated.
pub async fn under_load(
    admin: &Admin,
    open: usize,
    add: impl AsyncFn(usize) -> bool,
    faults: impl Future<Output = ()>,
) {
    let load = async {
        let mut next = 0;
        loop {
            let running = admin.list(&Filter::default().status(Status::Running), None, open).await;
            for _ in running.map_or(open, |running| running.len())..open {
                next += usize::from(add(next).await);
            }
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = faults => {}
        () = load => {}
    }
}

/// Waits until each instance of these machines has finished, and gives the ids of the first's.
pub async fn settle(machines: &[&Admin]) -> Vec<String> {
    let everything = Filter::default();
    until("each instance ends", async || {
        sleep(Duration::from_millis(50)).await;
        let mut is_over = true;
        for admin in machines {
            let Ok(all) = admin.list(&everything, None, 10_000).await else { return false };
            // An action that has lost its worker too often is taken for the cause, and waits for an operator.
            for parked in all.iter().filter(|instance| instance.status.is_parked()) {
                let cause = admin.get(&parked.id).await.unwrap().cause;
                assert!(matches!(cause, Some(Cause::Limit { .. })), "{} is parked: {cause:?}", parked.id);
                admin.retry(&parked.id).await.unwrap();
            }
            is_over &= all.iter().all(|instance| instance.status == Status::Finished);
        }
        is_over
    })
    .await;
    machines[0].list(&everything, None, 10_000).await.unwrap().into_iter().map(|instance| instance.id).collect()
}
