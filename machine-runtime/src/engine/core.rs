//! What an engine's callers and background tasks share.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::builder::Settings;
use super::leases::Held;
use super::program::Program;
use super::request::Lines;
use super::versions::{self, Statuses};
use super::{StartError, scheduler};
use crate::Error;
use crate::admin::Admin;
use crate::graph::Graph;
use crate::lock::Lock;
use crate::step::Plan;
use crate::store::VersionStatus;
use crate::sync::locked;

pub(crate) struct Core {
    pub admin: Admin,
    pub settings: Settings,
    pub(super) program: Box<dyn Program>,
    pub(super) plans: BTreeMap<u32, Plan>,
    pub(super) statuses: Mutex<Statuses>,
    pub(super) lock: Arc<dyn Lock>,
    /// The instances being worked on, by the token of their lock and lease.
    pub(super) held: Mutex<BTreeMap<u64, Held>>,
    pub(super) lines: Lines,
    pub(super) calls: Arc<Semaphore>,
    /// Has the scheduler look at the store now.
    pub(super) nudge: Notify,
    pub(super) letters_sent: AtomicU64,
    /// Edges taken since the last report, by version and counter.
    pub(super) traffic: Mutex<BTreeMap<(u32, u64), u64>>,
    /// No new work is taken up.
    pub(super) stopping: CancellationToken,
    /// Work under way is dropped.
    pub(super) halted: CancellationToken,
    pub(super) tasks: TaskTracker,
}

impl Core {
    pub(super) async fn start(
        graph: &'static Graph,
        program: Box<dyn Program>,
        admin: Admin,
        lock: Arc<dyn Lock>,
        settings: Settings,
    ) -> Result<Arc<Self>, StartError> {
        let plans = graph.versions().map(|graph| (graph.version, Plan::new(graph))).collect();
        let statuses = versions::publish(&admin, &plans, &settings).await?;
        let core = Arc::new(Self {
            admin,
            program,
            plans,
            statuses: Mutex::new(statuses),
            lock,
            held: Mutex::default(),
            lines: Lines::default(),
            calls: Arc::new(Semaphore::new(settings.max_calls)),
            nudge: Notify::new(),
            letters_sent: AtomicU64::new(0),
            traffic: Mutex::default(),
            stopping: CancellationToken::new(),
            halted: CancellationToken::new(),
            tasks: TaskTracker::new(),
            settings,
        });
        if core.settings.rig.is_none() {
            core.spawn(scheduler::run(core.clone()));
        }
        // These two must outlast the chains that a shutdown waits for.
        tokio::spawn(core.clone().until_drained(|core| core.keep_leases()));
        tokio::spawn(core.clone().until_drained(|core| core.do_upkeep()));
        Ok(core)
    }

    /// Runs work that a shutdown waits for, and that outlives a caller who stops waiting. `None` if it was halted.
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        let halted = self.halted.clone();
        self.tasks.spawn(async move {
            tokio::select! {
                biased;
                () = halted.cancelled() => None,
                result = work => Some(result),
            }
        })
    }

    async fn until_drained<F: Future<Output = ()>>(self: Arc<Self>, chore: impl FnOnce(Arc<Self>) -> F) {
        tokio::select! {
            biased;
            () = self.halted.cancelled() => {}
            () = self.tasks.wait() => {}
            () = chore(self.clone()) => {}
        }
    }

    pub(super) fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
    }

    pub(super) fn halt(&self) {
        self.stop();
        self.halted.cancel();
    }

    pub(super) async fn shutdown(&self) {
        self.stop();
        if tokio::time::timeout(self.settings.lease, self.tasks.wait()).await.is_err() {
            self.halt();
        }
        self.report_traffic().await;
    }

    pub(super) fn plan(&self, id: &str, version: u32) -> Result<&Plan, Error> {
        self.plans.get(&version).ok_or_else(|| Error::UnknownVersion { id: id.into(), version })
    }

    /// The version for a new instance: the one asked for, or else the newest that is published.
    pub(super) fn plan_for_new(&self, asked: Option<u32>) -> Result<&Plan, Error> {
        let statuses = locked(&self.statuses);
        let has = |version: &u32, status| statuses.get(version) == Some(&status);
        let machine = &self.admin.machine;
        match asked {
            Some(version) if has(&version, VersionStatus::Deprecated) => {
                Err(Error::refused(format!("version {version} of `{machine}` is deprecated")))
            }
            Some(version) => self.plan_in_table(version),
            None => {
                let newest = self.plans.iter().rfind(|(version, _)| has(version, VersionStatus::Published));
                let none = || Error::refused(format!("this program has no published version of `{machine}`"));
                newest.map(|(_, plan)| plan).ok_or_else(none)
            }
        }
    }

    pub(super) fn plan_in_table(&self, version: u32) -> Result<&Plan, Error> {
        let missing = || Error::refused(format!("the table of `{}` has no version {version}", self.admin.machine));
        self.plans.get(&version).ok_or_else(missing)
    }
}
