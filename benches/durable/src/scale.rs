//! A million instances that wait on timers, and one instance with a long life behind it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use machine_runtime::{ActionResult, Engine, Step, state_machine};
use tokio::process::Command;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::database::{Database, Kind};
use crate::load::{Latencies, new_id, sized};
use crate::watched::Watched;
use crate::{report, worker};

const FEW: usize = 1000;
const MANY: usize = 1_000_000;
const LONG_LIFE: usize = 100_000;
const MONTH: Duration = Duration::from_secs(30 * 86_400);
/// Long enough for the engine's chores to come round.
const IDLE: Duration = Duration::from_secs(6);

state_machine! {
    durable machine Alarm { context: SystemTime, initial: Waiting, terminal: [Rung] }

    transitions {
        Waiting + Poke => Waiting,
        Waiting + at(*ctx) => Rung { action: ring }
    }
}

/// Reports how late each timer's action starts.
struct Bell(UnboundedSender<Duration>);

impl AlarmActions for Bell {
    async fn ring(&self, step: &mut Step<Alarm>) -> ActionResult {
        Ok(self.0.send(step.ctx.elapsed()?)?)
    }
}

struct Alarms {
    engine: Engine<Alarm>,
    store: Arc<Watched>,
    rings: UnboundedReceiver<Duration>,
}

impl Alarms {
    async fn start(url: &str) -> Result<Self> {
        let (store, (bell, rings)) = (Watched::new(machine_any::connect(url).await?), unbounded_channel());
        Ok(Self { engine: Alarm::engine(store.clone(), Bell(bell)).start().await?, store, rings })
    }

    async fn fill(&self, count: usize) -> Result<()> {
        let create = |number| self.engine.create(id(number), SystemTime::now() + MONTH).into_future();
        Ok(stream::iter(0..count).map(create).buffer_unordered(1000).try_for_each(async |_| Ok(())).await?)
    }

    /// Each has a key, so that the instance gathers receipts as well as journal pages.
    async fn poke(&self, number: usize) -> Result<()> {
        self.engine.fire(id(number), AlarmEvent::Poke).key(new_id()).await?;
        Ok(())
    }

    async fn lateness(&mut self) -> Result<Latencies> {
        const TIMERS: u32 = 100;
        let first = SystemTime::now() + Duration::from_millis(500);
        for timer in 0..TIMERS {
            self.engine.create(new_id(), first + Duration::from_millis(37) * timer).await?;
        }
        let mut lateness = Latencies::default();
        for _ in 0..TIMERS {
            let ring = tokio::time::timeout(Duration::from_secs(60), self.rings.recv()).await;
            lateness.push(ring.ok().flatten().context("a timer fired early or not at all")?);
        }
        Ok(lateness)
    }
}

fn id(number: usize) -> String {
    format!("alarm-{number:07}")
}

async fn filled(kind: Kind, count: usize) -> Result<Database> {
    let database = Database::create(kind).await?;
    let alarms = Alarms::start(&database.url).await?;
    alarms.fill(count).await?;
    alarms.engine.shutdown().await;
    database.settle().await?;
    Ok(database)
}

pub async fn million(kind: Kind) -> Result<()> {
    report::latency_heading(&format!("{kind}, a million instances on timers"));
    let (few, many) = (filled(kind, FEW).await?, filled(kind, sized(MANY)).await?);
    let restarted = Command::new(std::env::current_exe()?).args(["--restart", &few.url, &many.url]).status().await?;
    ensure!(restarted.success(), "the restarted engine failed");
    few.remove().await?;
    many.remove().await
}

/// Runs in a new process, which has both engines so that they can take turns.
pub async fn restart(few: &str, many: &str) -> Result<()> {
    let began = Instant::now();
    let mut many = Alarms::start(many).await?;
    let start = began.elapsed();
    let few = Alarms::start(few).await?;

    let before = [&few, &many].map(|alarms| alarms.store.other_time());
    tokio::time::sleep(IDLE).await;
    let busy = |alarms: &Alarms, before: Duration| (alarms.store.other_time() - before).div_duration_f64(IDLE) * 1000.0;
    let idle = [busy(&few, before[0]), busy(&many, before[1])];

    let (mut among_few, mut among_many) = (Latencies::default(), Latencies::default());
    // The prime scatters the turns over all of the ids.
    for scattered in (0..sized(3000)).map(|turn| turn * 611_953) {
        among_few.time(few.poke(scattered % FEW)).await?;
        among_many.time(many.poke(scattered % sized(MANY))).await?;
    }
    let lateness = many.lateness().await?;

    report::latencies("fire, among a thousand", &among_few);
    report::latencies("fire, among a million", &among_many);
    report::latencies("from a timer's deadline to its action", &lateness);
    report::at_most(
        "fire's p50, times that among a thousand",
        among_many.percentile(50) / among_few.percentile(50),
        1.5,
    );
    report::at_most("the latest of 100 timers, ms", lateness.percentile(100), 50.0);
    report::at_most("connecting and starting, ms", start.as_secs_f64() * 1000.0, 1000.0);
    report::at_most("peak memory, MB", worker::peak_megabytes()?, 100.0);
    report::figure("idle with a thousand: ms a second in store calls", idle[0]);
    report::figure("idle with a million: ms a second in store calls", idle[1]);
    Ok(())
}

/// Instance 0 grows old, and then takes turns with instances that have each made nine transitions.
pub async fn age(kind: Kind) -> Result<()> {
    report::latency_heading(&format!("{kind}, an old instance"));
    let database = filled(kind, FEW).await?;
    let alarms = Alarms::start(&database.url).await?;
    for _ in 1..sized(LONG_LIFE) {
        alarms.poke(0).await?;
    }
    for _ in 1..10 {
        futures_util::future::try_join_all((1..FEW).map(|number| alarms.poke(number))).await?;
    }
    let (mut young, mut old) = (Latencies::default(), Latencies::default());
    for number in 1..FEW {
        young.time(alarms.poke(number)).await?;
        old.time(alarms.poke(0)).await?;
    }
    report::latencies("a 10th transition", &young);
    report::latencies("transitions from the 100,000th on", &old);
    report::at_most("the old one's p50, times the young ones'", old.percentile(50) / young.percentile(50), 1.1);
    alarms.engine.shutdown().await;
    database.remove().await
}
