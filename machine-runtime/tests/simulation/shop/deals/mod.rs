//! A flow with regions and interrupts, in the same weather: a deal whose money and goods are seen to side by side.

mod check;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use machine_runtime::store::Store;
use machine_runtime::{ActionError, ActionResult, Engine, Entry, Error, Instance, Step, StepKey, state_machine};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

pub use self::check::{RARE_PATHS, judge};
use super::tables::Ticket;
use super::world::{Weather, World};

const DEALS: [&str; 2] = ["a", "b"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Papers {
    receipt: Option<String>,
    bills: Vec<Ticket>,
    notes: Vec<Ticket>,
}

state_machine! {
    pub durable machine Deal { context: Papers, initial: Open, terminal: [Closed, Cancelled] }

    events { Pay, Bill(Ticket), Note(Ticket), Pack, Refuse, Cancel }

    states {
        Open {
            regions {
                Money { initial: Unpaid, terminal: [Paid], writes: [receipt, bills], states { Unpaid, Paying, Paid } }
                Goods { initial: Holding, terminal: [Packed], writes: [notes], states { Holding, Held, Packed } }
            }
        }
    }

    actions {
        charge { undo: refund, retries: 2, backoff: fixed(300ms) }
        post { transactional: true, undo: unpost, retries: 1 }
        hold { undo: free, retries: 1, backoff: fixed(2500ms) }
        bill(ticket: Ticket) => ctx.bills.push(ticket),
        note(ticket: Ticket)
    }

    transitions {
        Unpaid + Pay => Paying,
        Paying => Paid { action: [charge, post], error_state: Cancelling }
        Money + Bill(ticket) => _ { action: bill(ticket) }

        Holding => Held { action: hold }
        Held | Packed + Note(ticket) => _ { action: note(ticket) }
        Held + Pack => Packed { guard: in(Paid) }
        Held + Refuse => Cancelling,

        Open + Cancel | after(9s) => Cancelling { interrupts: true }
        Open + done => Closed { action: settle }
        Cancelling => Cancelled { action: rollback }
    }

    rules { never_twice(charge), needs(post, charge), clean(Cancelled) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Pay,
    Bill,
    Note,
    MailNote,
    Pack,
    Refuse,
    Cancel,
    MailCancel,
}

/// The state and step that the call ended at, if it has ended.
type Answer = Result<Option<(DealState, u64)>, Error<DealState>>;

/// All that was seen from outside the engines, and what the store holds once all has settled.
#[derive(Default)]
pub struct Story {
    weather: Weather,
    /// By ticket.
    calls: Vec<(&'static str, Call, Vec<Answer>)>,
    /// The deal and action of each key that has had its effect, or `None` once it has been undone.
    effects: BTreeMap<StepKey, Option<(String, &'static str)>>,
    ledger: Vec<(String, &'static str)>,
    was_cancelled: bool,
    deals: Vec<(Instance<DealState, Papers>, Vec<Entry>)>,
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}\n{:?}\n{:?}", self.weather, self.effects, self.ledger)?;
        self.calls.iter().enumerate().try_for_each(|call| writeln!(f, "{call:?}"))?;
        for (deal, entries) in &self.deals {
            writeln!(f, "{deal:?}")?;
            entries.iter().try_for_each(|entry| writeln!(f, "{:4} {entry}", entry.step))?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Services {
    world: World,
    story: Arc<Mutex<Story>>,
}

pub fn simulate(seed: u64) -> Story {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let services = Services { world: World::new(seed), story: Arc::default() };
        let mut engines = [services.start().await, services.start().await];
        services.storm(&mut engines).await;
        services.calm(&engines[0]).await;
        let mut story = std::mem::take(&mut *services.story());
        for id in DEALS {
            story.deals.push((engines[0].get(id).await.unwrap(), engines[0].history(id).await.unwrap()));
        }
        let seen = std::mem::take(&mut services.world.state().seen);
        Story { weather: seen.weather, ledger: seen.ledger, ..story }
    })
}

impl Services {
    fn story(&self) -> MutexGuard<'_, Story> {
        self.story.lock().expect("the simulator does not panic")
    }

    async fn start(&self) -> Engine<Deal> {
        self.world.start(|line| Deal::engine(line, self.clone()).interrupt_grace(Duration::from_millis(100))).await
    }

    async fn storm(&self, engines: &mut [Engine<Deal>; 2]) {
        let world = &self.world;
        for id in DEALS {
            let engine = engines[0].clone();
            tokio::spawn(async move { engine.create(id, Papers::default()).await });
        }
        sleep(Duration::from_millis(20)).await;
        let weather = world.state().seen.weather;
        world.state().weather = weather;
        for _ in 0..world.pick(&[10, 20, 30]) {
            tokio::spawn(self.clone().make(engines[world.pick(&[0, 1])].clone(), self.next_ticket()));
            sleep(world.up_to(world.pick(&[5, 100, 400]))).await;
            if (0..3).any(|_| world.happens(|weather| weather.crash)) {
                let engine = &mut engines[world.pick(&[0, 1])];
                engine.crash();
                *engine = self.start().await;
            }
        }
        sleep(world.up_to(6000)).await;
    }

    /// A new call, or an earlier one again.
    fn next_ticket(&self) -> usize {
        use Call::{Bill, Cancel, MailCancel, MailNote, Note, Pack, Pay, Refuse};
        let (world, made) = (&self.world, self.story().calls.len());
        if made > 0 && world.pick(&[true, false, false, false]) {
            return world.state().rng.usize(..made);
        }
        let rare = world.pick(&[Refuse, Cancel, MailCancel, Pack, Pack]);
        let call = world.pick(&[Pay, Pay, Bill, Bill, Note, Note, MailNote, MailNote, Pack, rare]);
        self.story().calls.push((world.pick(&DEALS), call, Vec::new()));
        made
    }

    async fn make(self, deals: Engine<Deal>, number: usize) {
        let (id, call, _) = self.story().calls[number];
        let (ticket, key) = (number as Ticket, number.to_string());
        let event = match call {
            Call::Pay => DealEvent::Pay,
            Call::Bill => DealEvent::Bill(ticket),
            Call::Note | Call::MailNote => DealEvent::Note(ticket),
            Call::Pack => DealEvent::Pack,
            Call::Refuse => DealEvent::Refuse,
            Call::Cancel | Call::MailCancel => DealEvent::Cancel,
        };
        let answer = if matches!(call, Call::MailNote | Call::MailCancel) {
            deals.send(id, event).key(&key).await.map(|_| None)
        } else {
            let outcome = deals.fire(id, event).key(&key).wait(self.world.up_to(500)).await;
            outcome.map(|outcome| (!outcome.backing_off).then_some((outcome.state, outcome.step)))
        };
        self.story().calls[number].2.push(answer);
    }

    /// The faults stop, and an operator retries what is parked. The deals' timers end those that are still open.
    async fn calm(&self, deals: &Engine<Deal>) {
        self.world.state().weather = Weather::default();
        let mut idle = 0;
        for _ in 0..100 {
            sleep(Duration::from_millis(800)).await;
            for id in DEALS {
                if deals.get(id).await.unwrap().status.is_parked() {
                    drop(deals.retry(id).await);
                    idle = 0;
                }
            }
            let due = self.world.store.due("Deal", &[1], 1).await.unwrap();
            idle = if due.ids.is_empty() && due.next.is_none() { idle + 1 } else { 0 };
            if idle == 3 {
                return;
            }
        }
    }

    /// The service honours keys, and refuses an action that comes after its undo.
    async fn act(&self, step: &Step<Deal>, action: &'static str) -> ActionResult {
        let (key, undoes, id) = (step.key(), step.undoes(), step.id().to_owned());
        let worked = tokio::select! {
            biased;
            () = step.cancelled(), if self.world.pick(&[true, false]) => {
                self.story().was_cancelled = true;
                Err(ActionError::permanent("it was cancelled"))
            }
            worked = self.work_slowly() => worked,
        };
        let is_lost_answer = worked.as_ref().is_err_and(|error| error.to_string() == "it is down");
        if worked.is_ok() || (is_lost_answer && self.world.pick(&[true, false])) {
            let effects = &mut self.story().effects;
            match undoes {
                Some(undone) => drop(effects.insert(undone, None)),
                None => drop(effects.entry(key).or_insert(Some((id, action)))),
            }
        }
        worked
    }

    /// Often long enough for another region's action, an interrupt or a crash to meet it.
    async fn work_slowly(&self) -> ActionResult {
        sleep(self.world.up_to(self.world.pick(&[0, 600]))).await;
        self.world.work().await
    }

    async fn book(&self, step: &mut Step<Deal>, action: &'static str) -> ActionResult {
        let mut transaction = self.world.transaction(step).await?;
        transaction.rows.push((step.id().into(), action));
        self.world.work().await
    }
}

impl DealActions for Services {
    async fn charge(&self, step: &mut Step<Deal>) -> ActionResult {
        step.ctx.receipt = Some(step.key().to_string());
        self.act(step, "charge").await
    }

    async fn refund(&self, step: &mut Step<Deal>) -> ActionResult {
        step.ctx.receipt = None;
        self.act(step, "refund").await
    }

    async fn hold(&self, step: &mut Step<Deal>) -> ActionResult {
        self.act(step, "hold").await
    }

    async fn free(&self, step: &mut Step<Deal>) -> ActionResult {
        self.act(step, "free").await
    }

    async fn post(&self, step: &mut Step<Deal>) -> ActionResult {
        self.book(step, "post").await
    }

    async fn unpost(&self, step: &mut Step<Deal>) -> ActionResult {
        self.book(step, "unpost").await
    }

    async fn note(&self, step: &mut Step<Deal>, ticket: Ticket) -> ActionResult {
        step.ctx.notes.push(ticket);
        self.work_slowly().await
    }
}
