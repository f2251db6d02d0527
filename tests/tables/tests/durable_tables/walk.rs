//! A table that the proofs accept, under random events, failures and operators.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use machine_random_tables::ledger::{Fate, Request};
use machine_random_tables::survey::Tally;
use machine_random_tables::table::{EVENTS, SETTLED, Table};
use machine_runtime::graph::{Graph, Trigger};
use machine_runtime::{Instance, Json, Status};
use tokio::time::sleep;

use crate::machine::Event;
use crate::scene::{Director, Ending, Outcome};
use crate::site::{ID, PAUSE, Site};
use crate::situations;

const MOVES: usize = 10;
/// Low, so that a loop reaches it cheaply.
const STEP_LIMIT: u32 = 8;
const HOUR: Duration = Duration::from_secs(3600);

struct Chance {
    rng: Rng,
    table: Table,
    percent_failing: u32,
    /// The last attempt's action, if it failed.
    failing: Option<&'static str>,
    /// A guard mostly gives the answer that it gave before, so that loops last.
    answers: HashMap<usize, bool>,
}

impl Director for Chance {
    fn holds(&mut self, row: usize) -> bool {
        let answer = self.answers.entry(row).or_insert_with(|| self.rng.bool());
        *answer ^= self.rng.u32(..4) == 0;
        *answer
    }

    fn due(&mut self, _: usize, now: SystemTime) -> Option<SystemTime> {
        Some(now + HOUR * self.rng.u32(10..30))
    }

    fn outcome(&mut self, request: &Request, _: u32) -> Option<Outcome> {
        // Failures come in runs, or retries would hardly ever be used up.
        let percent = if self.failing.take() == Some(request.action) { 55 } else { self.percent_failing };
        // An operator could skip a failed `settled`, and the ledger would miss the next `settle` of its row.
        if request.action == SETTLED || self.rng.u32(..100) >= percent {
            return Some(Outcome { fate: Fate::Done, ending: Ending::Returns });
        }
        self.failing = Some(request.action);
        let in_doubt = if self.rng.u32(..3) == 0 { Fate::LostRequest } else { Fate::LostAnswer };
        let (fate, ending) = match self.rng.u32(..10) {
            0..3 => (Fate::Refused, Ending::Returns),
            3 => (in_doubt, Ending::Crashes),
            4..7 if self.table.has_timeout(request.action) => (in_doubt, Ending::TimesOut),
            _ => (in_doubt, Ending::Returns),
        };
        Some(Outcome { fate, ending })
    }

    fn may_enter_parents_again(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Fire(Event),
    Send(Event),
    Wait,
    PassHours,
    Retry,
    Skip,
    Migrate(u32),
}

/// `Err` tells the story of a breach.
pub async fn walk(table: &Table, graph: &'static Graph, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let percent_failing = rng.u32(5..45);
    let chance =
        Chance { rng: rng.fork(), table: table.clone(), percent_failing, failing: None, answers: HashMap::new() };
    let site = Site::open(table, graph, STEP_LIMIT, chance);

    // Whatever the engine answers a call, it is only the ledger that judges.
    _ = site.engine().await.create(ID, ()).version(rng.u32(1..=table.versions)).await;
    for _ in 0..MOVES {
        let instance = site.instance().await;
        if instance.status == Status::Finished {
            break;
        }
        let next = choose(&instance, graph, rng);
        site.announce(format!("{next:?}")).await;
        let engine = site.engine().await;
        match next {
            Move::Fire(event) => _ = engine.fire(ID, event).await,
            Move::Send(event) => {
                _ = engine.send(ID, event).await;
                sleep(Duration::from_millis(1)).await;
            }
            Move::Wait => sleep(PAUSE).await,
            Move::PassHours => site.pass(HOUR * 30).await,
            Move::Retry => _ = engine.retry(ID).await,
            Move::Skip => _ = engine.skip(ID).await,
            Move::Migrate(version) => _ = engine.migrate(ID, version).await,
        }
    }

    let scene = site.close().await;
    tally.note_all(situations::of(&scene));
    scene.ledger.breaches.first().map_or(Ok(()), |breach| Err(format!("{breach}, though the proofs accept\n{scene}")))
}

/// Mostly a move that fits the instance.
fn choose(instance: &Instance<String, Json>, graph: &'static Graph, rng: &mut Rng) -> Move {
    let version = graph.versions().find(|graph| graph.version == instance.version).expect("a version of the table");
    let rows = version.rows.iter().filter(|row| row.source == instance.state);
    let fitting: Vec<_> =
        rows.filter_map(|row| if let Trigger::Event(name) = row.trigger { Some(name) } else { None }).collect();
    let name = rng.choice(&fitting).copied().unwrap_or(EVENTS[rng.usize(..EVENTS.len())]);
    let event = Event::named(name, rng.u8(1..=2));

    let (is_parked, is_busy) = (instance.status.is_parked(), instance.activity.is_some());
    match rng.u32(..100) {
        0..65 if is_parked => Move::Retry,
        65..90 if is_parked => Move::Skip,
        0..65 if is_busy => Move::Wait,
        65..85 if is_busy => Move::Retry,
        0..20 if graph.version > 1 => Move::Migrate(3 - instance.version),
        roll if !instance.timers.is_empty() && !is_parked && (roll < 45 || fitting.is_empty()) => Move::PassHours,
        ..80 => Move::Fire(event),
        _ => Move::Send(event),
    }
}
