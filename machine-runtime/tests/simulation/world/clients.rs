//! Callers and operators: what they ask for, and how they ask.

use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::{Engine, Status};
use tokio::time::timeout;

use super::nodes::Program;
use super::{State, World};
use crate::trace::{Answer, Ask, Call, Id, Node, Place, Reply, What};
use crate::trip::{Data, EVENTS, IDS, Trip, TripEvent, TripState};

/// One at a time, this many letters would keep every connection of an engine for longer than a lease.
const FLOOD: usize = 300;

impl State {
    /// Mostly a call that fits the instance as it is now, though it may not by the time it arrives.
    pub(super) fn invent_call(&mut self) -> Call {
        let ticket = self.trace.facts.len();
        let keyed = |call: &Place| self.trace.call(*call).is_some_and(|call| call.key.is_some());
        let earlier: Vec<_> = (0..ticket).filter(keyed).collect();
        if !earlier.is_empty() && self.rng.u32(..4) == 0 {
            // The latest call may still be under way.
            let place = if self.rng.bool() { earlier[earlier.len() - 1] } else { self.pick(&earlier) };
            return self.redeliver(place, ticket);
        }
        let id = self.rng.usize(..self.ids);
        let ask = self.invent_ask(id);
        let takes_key = matches!(ask, Ask::Create { .. } | Ask::Fire(_) | Ask::Send(_));
        Call { node: 0, id, ask, ticket, key: (takes_key && self.rng.u32(..4) > 0).then_some(ticket) }
    }

    /// The same key again: by the same way or the other, and now and then with another payload.
    fn redeliver(&mut self, place: Place, new_ticket: usize) -> Call {
        let mut call = self.trace.call(place).expect("a call").clone();
        if let Ask::Fire(event) | Ask::Send(event) = call.ask {
            call.ask = self.pick(&[call.ask, Ask::Fire(event), Ask::Send(event)]);
            if self.rng.u32(..8) == 0 {
                call.ticket = new_ticket;
            }
        }
        call
    }

    fn invent_ask(&mut self, id: Id) -> Ask {
        use TripState::{Approved, Held};
        let Some((stamp, listing)) = self.records[id].clone().filter(|_| self.rng.u32(..30) > 0) else {
            let event = self.pick(&[None, Some(0), Some(0), Some(2)]);
            let adopt_at = self.pick(&[None, None, None, Some(Held), Some(Approved)]);
            return Ask::Create { adopt_at, version: self.pick(&[1, 2, 2]), event };
        };
        let step = self.rng.u64(1..=stamp.revision);
        if self.happens(|weather| weather.purge) || (listing.status == Status::Finished && self.rng.bool()) {
            return self.pick(&[Ask::Purge, Ask::Purge, Ask::Trim(step), Ask::AtStep(step)]);
        }
        if self.happens(|weather| weather.reading) {
            return self.pick(&[Ask::AtStep(step), Ask::AtStep(step), Ask::Trim(stamp.revision)]);
        }
        if self.happens(|weather| weather.operator) || (listing.status.is_parked() && self.rng.u32(..4) > 0) {
            let (state, version) = (self.pick(TripState::ALL.as_ref()), 3 - listing.version);
            return self.pick(&[Ask::Retry, Ask::Retry, Ask::Skip, Ask::Skip, Ask::Move(state), Ask::Migrate(version)]);
        }
        let fitting = match listing.entering.unwrap_or(listing.state).parse() {
            Ok(Held) => 1,
            Ok(Approved) => 2,
            _ => 0,
        };
        let event = if self.rng.bool() { fitting } else { self.rng.usize(..EVENTS.len()) };
        if self.happens(|weather| weather.mail) {
            return Ask::Send(event);
        }
        self.pick(&[Ask::Fire(event), Ask::Fire(event), Ask::Send(event)])
    }
}

impl World {
    /// Makes the call on any engine, in a task of its own. With every engine down, it is not made.
    pub fn make(&self, call: Call) {
        let Some((node, engine)) = self.pick_engine() else { return };
        let (call, mut state) = (Call { node, ..call }, self.state());
        let place = state.record(What::Called(call.clone()));
        let ctx = Data { author: place, window_ms: state.rng.u64(100..2500), ..Data::default() };
        let wait = if state.rng.bool() { state.long_while() } else { Duration::ZERO };
        let patience =
            if state.happens(|weather| weather.dropped_call) { state.long_while() / 20 } else { Duration::MAX };
        let world = self.clone();
        let task = tokio::spawn(async move {
            world.record(match timeout(patience, ask(&engine, &call, place, ctx, wait)).await {
                Ok(answer) => What::Answered { call: place, answer },
                Err(_) => What::Abandoned { call: place },
            });
        });
        state.nodes[node].calls.push(task.abort_handle());
        state.errands.push(task);
    }

    /// Many letters at once, for instances that do not exist. They leave no mark, but take what others need.
    pub fn flood(&self) {
        let Some((_, engine)) = self.pick_engine() else { return };
        self.run_errand(async move {
            let send = |number| engine.send(format!("nobody {number}"), TripEvent::Unwind).into_future();
            join_all((0..FLOOD).map(send)).await;
        });
    }

    fn pick_engine(&self) -> Option<(Node, Engine<Trip>)> {
        let node = self.pick_node(|program| matches!(program, Program::New(_)))?;
        Some((node, self.state().nodes[node].new_engine()?))
    }

    pub fn make_unkeyed(&self, id: Id, ask: Ask) {
        self.make(Call { node: 0, id, ask, ticket: 0, key: None });
    }
}

async fn ask(engine: &Engine<Trip>, call: &Call, place: Place, ctx: Data, wait: Duration) -> Answer {
    let (id, actor, key) = (IDS[call.id], place.to_string(), call.key.map(|key| key.to_string()));
    let event = |index: usize| EVENTS[index](call.ticket);
    macro_rules! keyed {
        ($call:expr) => {
            match key {
                Some(key) => $call.actor(actor).key(key).await,
                None => $call.actor(actor).await,
            }
        };
    }
    match call.ask {
        Ask::Create { adopt_at, version, event: first } => {
            let create = match adopt_at {
                Some(state) => engine.adopt(id, state, ctx),
                None => engine.create(id, ctx),
            };
            let create = first.into_iter().fold(create, |create, index| create.fire(event(index)));
            keyed!(create.version(version).wait(wait)).map(Reply::Outcome)
        }
        Ask::Fire(index) => keyed!(engine.fire(id, event(index)).wait(wait)).map(Reply::Outcome),
        Ask::Send(index) => keyed!(engine.send(id, event(index))).map(|_| Reply::Done),
        Ask::Retry => engine.retry(id).actor(actor).await.map(Reply::Outcome),
        Ask::Skip => engine.skip(id).actor(actor).await.map(Reply::Outcome),
        Ask::Move(state) => engine.move_to(id, state).actor(actor).await.map(Reply::Outcome),
        Ask::Migrate(version) => engine.migrate(id, version).actor(actor).await.map(Reply::Outcome),
        Ask::Purge => engine.purge(id).await.map(|()| Reply::Done),
        Ask::Trim(step) => engine.trim(id, step).await.map(|()| Reply::Done),
        Ask::AtStep(step) => engine.at_step(id, step).await.map(Reply::Snapshot),
        Ask::History => engine.history(id).await.map(Reply::History),
    }
}
