//! One instance of a random table on the real engine, in virtual time.

use std::future::pending;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use machine_random_tables::ledger::{Fate, Ledger, Request};
use machine_random_tables::table::{Name, Table, name};
use machine_runtime::__private::ActionFuture;
use machine_runtime::admin::Admin;
use machine_runtime::graph::Graph;
use machine_runtime::{ActionError, ActionResult, Builder, Clock, Engine, Instance, Json, MemoryStore, Step};
use tokio::time::sleep;

use crate::machine::Random;
use crate::scene::{self, Director, Ending, Happening, Scene};

pub const ID: &str = "one";
pub const BEGINNING: SystemTime = UNIX_EPOCH;
/// Long enough for a poll, for a lease to lapse, and for every retry of a chain.
pub const PAUSE: Duration = Duration::from_secs(30);

pub struct Site {
    store: MemoryStore,
    admin: Admin,
    step_limit: u32,
}

impl Site {
    pub fn open(table: &Table, graph: &'static Graph, step_limit: u32, director: impl Director + 'static) -> Self {
        let store = MemoryStore::with_clock(Clock::starting_at(BEGINNING));
        let (clock, ledger, director) = (store.clock().clone(), Ledger::new(table.clone(), 1), Box::new(director));
        scene::open(Scene { graph, clock, director, ledger, engine: None, step: 0, story: Vec::new() });
        Self { admin: Admin::new(store.clone(), graph.name), store, step_limit }
    }

    /// The engine, which is a new one after a crash.
    pub async fn engine(&self) -> Engine<Random> {
        let (graph, running) = scene::with(|scene| (scene.graph, scene.engine.clone()));
        if let Some(engine) = running {
            return engine;
        }
        let admin = self.admin.clone();
        let builder = Builder::for_graph(self.store.clone(), graph, move |action, step, arguments| {
            let argument = serde_json::from_str::<Option<(u8,)>>(arguments).map_err(|error| error.to_string())?;
            let attempt = attempt(admin.clone(), name(action), argument.map(|(it,)| it), step);
            Ok(Box::pin(attempt) as ActionFuture<'_>)
        });
        let builder = builder.poll_interval(PAUSE * 2 / 3).lease(PAUSE * 2 / 3).step_limit(self.step_limit);
        let engine = builder.start().await.expect("a sound table starts");
        scene::with(|scene| scene.engine = Some(engine.clone()));
        engine
    }

    /// Puts the test's next move in the story, after all that came before it.
    pub async fn announce(&self, text: String) {
        read_journal(&self.admin).await;
        scene::with(|scene| scene.story.push(Happening::Move(text)));
    }

    /// Sets the store's clock forward, which costs far less than letting an idle engine tick through that time.
    pub async fn pass(&self, time: Duration) {
        self.store.clock().advance(time);
        sleep(PAUSE).await;
    }

    pub async fn instance(&self) -> Instance<String, Json> {
        self.admin.get(ID).await.expect("the instance exists")
    }

    pub async fn close(self) -> Scene {
        scene::with(|scene| scene.engine.take()).inspect(Engine::crash);
        read_journal(&self.admin).await;
        scene::close()
    }
}

async fn read_journal(admin: &Admin) {
    let step = scene::with(|scene| scene.step);
    let entries = admin.history(ID).steps(step + 1..).await.expect("the instance exists");
    // An action may have read some of them meanwhile.
    scene::with(|scene| {
        let step = scene.step;
        entries.into_iter().filter(|entry| entry.step > step).for_each(|entry| scene.read(entry));
    });
}

async fn attempt(admin: Admin, action: Name, argument: Option<u8>, step: &mut Step<Random>) -> ActionResult {
    // Arrivals are judged by the books as they were before this call.
    read_journal(&admin).await;
    let (key, undoes) = (step.key().to_string(), step.undoes().map(|key| key.to_string()));
    let request = Request { action, argument, key, undoes };
    match scene::with(|scene| scene.attempt(request, step.attempt())).map(|outcome| (outcome.ending, outcome.fate)) {
        Some((Ending::Returns, Fate::Done)) => Ok(()),
        Some((Ending::Returns, Fate::Refused)) => Err(ActionError::permanent("refused")),
        Some((Ending::Returns, Fate::LostRequest | Fate::LostAnswer)) => Err("no answer".into()),
        Some((Ending::TimesOut, _)) => pending().await,
        Some((Ending::Crashes, _)) | None => {
            scene::with(|scene| scene.engine.take()).inspect(Engine::crash);
            pending().await
        }
    }
}
