//! A path that the prover prints, taken by the real engine.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use machine_random_tables::ledger::{Breach, Fate, Request};
use machine_random_tables::path::{Cue, Input, Path};
use machine_random_tables::table::Table;
use machine_runtime::graph::Graph;
use tokio::time::{Instant, sleep_until};

use crate::machine::Event;
use crate::scene::{Director, Ending, Outcome};
use crate::site::{BEGINNING, ID, PAUSE, Site};

const STEP_LIMIT: u32 = 100;

/// Follows the path's cues. Each input has a time of its own, so that a timer can be set for the path's turn.
struct Prompter {
    /// The cues that are left. One that does not fit its question stays, so the path is never finished.
    path: Rc<RefCell<Path>>,
    last_outcome: Option<Outcome>,
}

fn time_of(turn: usize) -> Duration {
    PAUSE * (turn as u32 + 1)
}

impl Director for Prompter {
    fn holds(&mut self, row: usize) -> bool {
        let cue = self.path.borrow_mut().cues.pop_front_if(|cue| matches!(*cue, Cue::Guard(cued, _) if cued == row));
        cue == Some(Cue::Guard(row, true))
    }

    fn due(&mut self, timer: usize, now: SystemTime) -> Option<SystemTime> {
        let inputs = &self.path.borrow().inputs;
        let due = |turn| BEGINNING + time_of(turn);
        let next = (0..inputs.len()).find(|&turn| due(turn) > now)?;
        // An instance that is parked for a deadline which has not moved is retried for that same deadline.
        let last_not_retry = inputs[..=next].iter().rposition(|&input| input != Input::Retry);
        let mut turns = last_not_retry.into_iter().chain(next..inputs.len());
        turns.find(|&turn| inputs[turn] == Input::Timer(timer)).map(due)
    }

    fn outcome(&mut self, request: &Request, attempt: u32) -> Option<Outcome> {
        if attempt == 1 {
            let fits =
                |cue: &mut Cue| matches!(*cue, Cue::Call(name, _) | Cue::Timeout(name) if name == request.action);
            self.last_outcome = Some(match self.path.borrow_mut().cues.pop_front_if(fits)? {
                Cue::Call(_, fate) => Outcome { fate, ending: Ending::Returns },
                _ => Outcome { fate: Fate::LostRequest, ending: Ending::TimesOut },
            });
        }
        self.last_outcome
    }

    fn may_enter_parents_again(&self) -> bool {
        self.path.borrow().cues.is_empty()
    }
}

#[derive(PartialEq)]
pub enum Replayed {
    BrokeItsRule,
    /// The prover does not work out arguments, so it cannot tell where `never_twice` parks the instance for them.
    ParkedForItsArguments,
}

/// `Err` tells the story of a path that the engine does not take, or that breaks nothing.
pub async fn replay(table: &Table, graph: &'static Graph, path: &Path) -> Result<Replayed, String> {
    let (left, began) = (Rc::new(RefCell::new(path.clone())), Instant::now());
    let site = Site::open(table, graph, STEP_LIMIT, Prompter { path: left.clone(), last_outcome: None });

    // Whatever the engine answers a call, it is only the ledger that judges.
    _ = site.engine().await.create(ID, ()).version(path.version).await;
    for (turn, &input) in path.inputs.iter().enumerate() {
        sleep_until(began + time_of(turn)).await;
        site.announce(format!("{input:?}")).await;
        let engine = site.engine().await;
        match input {
            Input::Event(event) => _ = engine.send(ID, Event::named(event, 1)).await,
            Input::DeferredEvent(event) => _ = engine.fire(ID, Event::named(event, 1)).await,
            Input::Retry => _ = engine.retry(ID).await,
            Input::Timer(_) | Input::Resume => {}
        }
    }
    sleep_until(began + time_of(path.inputs.len())).await;

    let cause = site.engine().await.get(ID).await.ok().and_then(|instance| instance.cause);
    let scene = site.close().await;
    let (rule, cues) = (path.rule, &left.borrow().cues);
    if !cues.is_empty() {
        if cause.is_some_and(|cause| cause.to_string().contains("this one has other arguments")) {
            return Ok(Replayed::ParkedForItsArguments);
        }
        return Err(format!("the engine leaves the path against `{rule}` before {cues:?}\n{path:?}\n{scene}"));
    }
    let is_broken = scene.ledger.breaches.contains(&Breach::Rule(rule));
    is_broken
        .then_some(Replayed::BrokeItsRule)
        .ok_or_else(|| format!("the path does not break `{rule}`\n{path:?}\n{scene}"))
}
