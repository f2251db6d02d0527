//! Putting an engine's parts together.

use std::sync::Arc;

use super::admin::Admin;
use super::chain::{Bridge, Driver};
use super::doorbell::Doorbells;
use super::feed::{self, Feed, Handler};
use super::gateway::Gateway;
use super::indexing::Indexing;
use super::leases::Leases;
use super::limits::Limits;
use super::lock::Lock;
use super::needs;
use super::observe::TrafficCounts;
use super::program::Program;
use super::recent::Recent;
use super::request::{Requests, Server};
use super::saturation::{Places, Work};
use super::scheduler::Scheduler;
use super::settings::Settings;
use super::stragglers::Stragglers;
use super::tasks::Tasks;
use super::time::Time;
use super::traces::Tracer;
use super::upkeep::Upkeep;
use super::versions::{StartError, Versions};
use super::wakeup::Wakeup;
use crate::graph::Graph;
use crate::store::{Abilities, Store};
use crate::sync::RandomSource;

/// All that an engine knows of the world outside it.
pub(super) struct Dependencies {
    pub store: Arc<dyn Store>,
    pub lock: Arc<dyn Lock>,
    pub time: Arc<dyn Time>,
    pub program: Box<dyn Program>,
    pub bridge: Option<Bridge>,
    pub tracer: Tracer,
    /// The feeds that this engine handles, by name.
    pub handlers: Vec<(String, Handler)>,
}

/// The parts that an [`Engine`](super::Engine) calls. None of them points back here, so this is dropped when the user
/// lets go of the engine.
pub(crate) struct Parts {
    pub server: Arc<dyn Server>,
    pub scheduler: Arc<Scheduler>,
    pub feeds: Vec<Arc<Feed>>,
    /// Absent if the table has no index, or the engine only serves callers.
    pub indexing: Option<Arc<Indexing>>,
    pub(super) driver: Arc<Driver>,
    pub(super) admin: Admin,
    pub(super) settings: Arc<Settings>,
    pub(super) versions: Arc<Versions>,
    pub(super) wakeup: Arc<Wakeup>,
    pub(super) tasks: Tasks,
    /// Apart from the places for calls, which long actions may fill.
    pub(super) send_places: Places,
    upkeep: Arc<Upkeep>,
    /// What the store calls when it hears of mail. It does so for as long as this lives.
    on_mail: Arc<dyn Fn() + Send + Sync>,
}

impl Parts {
    pub(super) async fn assemble(
        graph: &'static Graph,
        Dependencies { store, lock, time, program, bridge, tracer, handlers }: Dependencies,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let settings = Arc::new(settings);
        let gateway = Gateway::new(store, settings.store_timeout);
        gateway.prepare(needs::of(graph, &settings)?).await?;
        let random = Arc::new(RandomSource::new(settings.seed));
        let admin = Admin {
            random: random.clone(),
            max_bytes: settings.max_bytes,
            inbox_capacity: settings.inbox_capacity,
            settings: Some(settings.clone()),
            ..Admin::through(gateway.clone(), graph.name)
        };
        let versions = Arc::new(Versions::publish(graph, admin.clone(), &settings).await?);
        let limits = Arc::new(Limits::new(graph, gateway.clone(), time.clone(), random.clone(), settings.lease));
        let tasks = Tasks::default();
        let wakeup = Wakeup::new(admin.machine.clone());
        let leases = Arc::new(Leases::new(gateway.clone(), lock, random.clone(), wakeup.clone(), settings.lease));
        let driver = Arc::new(Driver {
            machine: admin.machine.clone(),
            graph,
            doorbells: Doorbells::default(),
            recent: gateway.store.abilities().has(Abilities::CHECKED_WRITES).then(Recent::default),
            gateway,
            program,
            bridge,
            tracer,
            limits: limits.clone(),
            stragglers: Stragglers::default(),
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
        let upkeep = Arc::new(Upkeep::new(admin.clone(), driver.clone()));
        let indexing = Indexing::register(&admin, &driver).await?.filter(|_| !settings.client_only).map(Arc::new);
        feed::register(&driver).await?;
        let feeds =
            handlers.into_iter().map(|(name, handler)| Arc::new(Feed::new(name, handler, driver.clone()))).collect();
        let woken = wakeup.clone();
        let on_mail = Arc::new(move || woken.expect_mail());

        tasks.spawn_chore(leases.keep_renewing());
        tasks.spawn_chore(limits.keep_renewing());
        tasks.spawn_chore(upkeep.clone().run());
        Ok(Self {
            server,
            scheduler,
            feeds,
            indexing,
            driver,
            admin,
            settings,
            versions,
            wakeup,
            tasks,
            send_places,
            upkeep,
            on_mail,
        })
    }

    /// Starts the work that no caller asks for. The test kit does that by hand.
    pub(super) fn run_in_background(&self) {
        if !self.settings.client_only {
            self.admin.gateway.store.on_mail(&self.admin.machine, Arc::downgrade(&self.on_mail));
            self.tasks.spawn(self.scheduler.clone().run());
        }
        for feed in &self.feeds {
            self.tasks.spawn(feed.clone().run(self.tasks.clone()));
        }
        if let Some(indexing) = &self.indexing {
            self.tasks.spawn_chore(indexing.clone().run());
        }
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
