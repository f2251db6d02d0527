//! The table's actions: they dawdle, fail, panic and spoil the context, and record what they were given.

use std::borrow::BorrowMut;
use std::time::Duration;

use machine_runtime::{ActionError, ActionResult, Cause, Error, Listener, Machine, Step, Transition};
use tokio::time::sleep;

use super::{World, id_named, panic_on_purpose};
use crate::trace::{End, Fault, Id, Node, Place, Run, What};
use crate::trip::{Data, IDS, Ticket, Trip, TripActions, TripEvent, old};

pub const MAX_BYTES: usize = 256;
/// Well past the time within which another instance must be served.
const STUCK: Duration = Duration::from_millis(2500);

#[derive(Clone)]
pub struct Service {
    pub world: World,
    pub node: Node,
}

/// The machine of either release.
trait EitherTrip: Machine<Context: BorrowMut<Data>> {}

impl<M: Machine<Context: BorrowMut<Data>>> EitherTrip for M {}

fn data<M: EitherTrip>(step: &mut Step<M>) -> &mut Data {
    step.ctx.borrow_mut()
}

/// Records how a run ended, however it does.
struct Running<'a> {
    world: &'a World,
    run: Place,
    end: End,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.world.record(What::Ended { run: self.run, end: std::mem::replace(&mut self.end, End::Dropped) });
    }
}

impl Service {
    async fn act<M: EitherTrip>(
        &self,
        action: &'static str,
        step: &mut Step<M>,
        ticket: Option<Ticket>,
    ) -> ActionResult {
        let (world, node, id) = (&self.world, self.node, id_named(step.id()));
        let holder = world.state().holders[&tokio::task::id()];
        let (key, undoes, attempt, ctx) = (step.key(), step.undoes(), step.attempt(), data(step).clone());
        let run = world.record(What::Began(Run { node, id, holder, action, ticket, key, undoes, attempt, ctx }));
        let mut running = Running { world, run, end: End::Dropped };

        // The changes come first, so that a failure has some to drop.
        let mailed = self.change(action, step, run)?;
        self.take_time(action).await;
        let mishap = {
            let mut state = world.state();
            let fails = match step.undoes() {
                Some(_) => state.happens(|weather| weather.failed_undo),
                None => state.happens(|weather| weather.failed_action),
            };
            fails.then(|| state.rng.u32(..10))
        };
        let result;
        (running.end, result) = match mishap {
            None => (End::Succeeded { ctx: data(step).clone(), mailed }, Ok(())),
            Some(0..=2) => (End::FailedPermanently, Err(ActionError::permanent("declined"))),
            Some(3) => {
                running.end = End::Panicked;
                panic_on_purpose()
            }
            Some(4) => {
                data(step).junk = Some("x".repeat(world.state().pick(&[1, MAX_BYTES])));
                (End::Spoiled, Ok(()))
            }
            Some(5) => (End::Failed, self.call_own_instance(id).await),
            Some(_) => (End::Failed, Err("unreachable".into())),
        };
        result
    }

    /// Says whom it mailed.
    fn change<M: EitherTrip>(&self, action: &str, step: &mut Step<M>, run: Place) -> Result<Option<Id>, ActionError> {
        let mut state = self.world.state();
        data(step).author = run;
        match action {
            "snooze" => data(step).alarm = (state.rng.u32(..5) > 0).then(|| step.now() + state.long_while()),
            "forward" => {
                let (ids, event) = (state.ids, state.pick(&[TripEvent::Book, TripEvent::Approve, TripEvent::Snooze]));
                let to = state.rng.usize(..ids);
                step.send::<Trip>(IDS[to], event(run))?;
                return Ok(Some(to));
            }
            _ => {}
        }
        Ok(None)
    }

    async fn take_time(&self, action: &str) {
        let (time, is_poison) = {
            let mut state = self.world.state();
            let is_poison = action == "reserve" && state.poison > 0;
            state.poison -= u32::from(is_poison);
            let is_slow = state.happens(|weather| weather.slow_action);
            let time = if is_slow { state.long_while() } else { Duration::from_millis(state.pick(&[0, 1, 30])) };
            // The entry of a new instance is spared, so that there is time for more to happen to it.
            let is_stuck = action != "greet" && state.happens(|weather| weather.stuck_action);
            (if is_stuck { STUCK } else { time }, is_poison)
        };
        if is_poison {
            self.world.crash(self.node, Fault::CrashInAction);
        }
        if !time.is_zero() {
            sleep(time).await;
        }
        self.world.pass(self.node, Fault::CrashInAction).await;
    }

    async fn call_own_instance(&self, id: Id) -> ActionResult {
        let engine = self.world.state().nodes[self.node].new_engine().ok_or("the engine takes no calls")?;
        self.world.record(What::Injected(Fault::OwnInstanceCall));
        let answer = engine.fire(IDS[id], TripEvent::Unwind).wait(Duration::from_secs(3600)).await;
        if !matches!(answer, Err(Error::OwnInstance { .. })) {
            self.world.record(What::Broke(format!("an action fired at its own instance, and got {answer:?}")));
        }
        Err("it called its own instance".into())
    }
}

macro_rules! actions {
    ($($name:ident($($ticket:ident)?)),*) => {
        impl TripActions for Service {
            $(async fn $name(&self, step: &mut Step<Trip>, $($ticket: Ticket)?) -> ActionResult {
                self.act(stringify!($name), step, None $(.or(Some($ticket)))?).await
            })*
        }

        impl old::TripActions for Service {
            $(async fn $name(&self, step: &mut Step<old::Trip>, $($ticket: old::Ticket)?) -> ActionResult {
                self.act(stringify!($name), step, None $(.or(Some(*$ticket)))?).await
            })*
        }
    };
}

actions!(
    reserve(ticket),
    release(ticket),
    charge(ticket),
    refund(ticket),
    notify(),
    greet(),
    close(),
    forward(),
    snooze()
);

impl<M: Machine> Listener<M> for Service {
    fn on_start(&self, _: &Transition<'_, M>) {
        if self.world.suffers(Fault::ListenerPanic, |weather| weather.listener_panic) {
            panic_on_purpose();
        }
    }

    fn on_dropped(&self, transition: &Transition<'_, M>, _: &Cause) {
        self.world.record(What::ToldOfDrop(id_named(transition.id)));
    }

    fn on_success(&self, transition: &Transition<'_, M>) {
        self.on_start(transition);
    }
}
