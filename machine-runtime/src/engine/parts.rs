//! Putting an engine's parts together.

use std::sync::Arc;

use super::admin::Admin;
use super::chain::Driver;
use super::gateway::Gateway;
use super::leases::Leases;
use super::lock::Lock;
use super::observe::TrafficCounts;
use super::program::Program;
use super::request::{Requests, Server};
use super::saturation::{Places, Work};
use super::scheduler::Scheduler;
use super::settings::Settings;
use super::tasks::Tasks;
use super::time::Time;
use super::upkeep::Upkeep;
use super::versions::{StartError, Versions};
use super::wakeup::Wakeup;
use crate::graph::Graph;
use crate::store::Store;
use crate::sync::RandomSource;

/// All that an engine knows of the world outside it.
pub(super) struct Dependencies {
    pub store: Arc<dyn Store>,
    pub lock: Arc<dyn Lock>,
    pub time: Arc<dyn Time>,
    pub program: Box<dyn Program>,
}

/// The parts that an [`Engine`](super::Engine) calls. None of them points back here, so this is dropped when the user
/// lets go of the engine.
pub(crate) struct Parts {
    pub server: Arc<dyn Server>,
    pub scheduler: Arc<Scheduler>,
    pub(super) admin: Admin,
    pub(super) settings: Arc<Settings>,
    pub(super) versions: Arc<Versions>,
    pub(super) wakeup: Arc<Wakeup>,
    pub(super) tasks: Tasks,
    /// Apart from the places for calls, which long actions may fill.
    pub(super) send_places: Places,
    upkeep: Arc<Upkeep>,
}

impl Parts {
    pub(super) async fn assemble(
        graph: &'static Graph,
        Dependencies { store, lock, time, program }: Dependencies,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let settings = Arc::new(settings);
        let gateway = Gateway::new(store, settings.store_timeout);
        let random = Arc::new(RandomSource::new(settings.seed));
        let admin = Admin {
            gateway: gateway.clone(),
            machine: graph.name.into(),
            random: random.clone(),
            max_bytes: settings.max_bytes,
            inbox_capacity: settings.inbox_capacity,
            actor: None,
        };
        let versions = Arc::new(Versions::publish(graph, admin.clone(), &settings).await?);
        let tasks = Tasks::default();
        let wakeup = Wakeup::new(admin.machine.clone());
        let leases = Arc::new(Leases::new(gateway.clone(), lock, random.clone(), wakeup.clone(), settings.lease));
        let driver = Arc::new(Driver {
            machine: admin.machine.clone(),
            gateway,
            program,
            random,
            time,
            settings: settings.clone(),
            versions: versions.clone(),
            traffic: TrafficCounts::default(),
            wakeup: wakeup.clone(),
        });
        let server = Arc::new(Requests::new(driver.clone(), leases.clone(), tasks.clone()));
        let scheduler = Arc::new(Scheduler::new(driver.clone(), leases.clone(), tasks.clone()));
        let send_places = Places::new(admin.machine.clone(), Work::Sends, settings.max_calls);
        let upkeep = Arc::new(Upkeep::new(admin.clone(), driver));

        tasks.spawn_chore(leases.keep_renewing());
        tasks.spawn_chore(upkeep.clone().run());
        Ok(Self { server, scheduler, admin, settings, versions, wakeup, tasks, send_places, upkeep })
    }

    pub(super) async fn shutdown(&self) {
        self.tasks.drain(self.settings.lease).await;
        self.upkeep.report_traffic().await;
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.tasks.stop();
    }
}
