//! What the three kinds of machine share on a walk: the dice that script it, and the log of calls.

use std::cell::RefCell;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub const TURNS: usize = 25;

/// What guards read. Each action that succeeds spins both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dials {
    pub level: u8,
    pub flag: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub action: &'static str,
    pub argument: Option<u8>,
    pub saw: Dials,
    pub failed: bool,
}

/// How a call on a machine ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Taken,
    NoRow,
    Finished,
    Guard(String),
    Action(String),
    /// Only a plain or async machine says this.
    Undo,
    /// Only a durable machine says this.
    Parked,
}

/// The creation or one event, with all that followed from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub verdict: Verdict,
    pub state: String,
    pub calls: Vec<Call>,
    /// Where it came to rest, once automatic steps that failed had been tried again.
    pub rest: Option<(String, Dials, Vec<Call>)>,
}

#[derive(Default)]
struct Stage {
    rng: Rng,
    failures_in_a_hundred: u8,
    calls: Vec<Call>,
}

thread_local! {
    static STAGE: RefCell<Stage> = RefCell::default();
}

pub fn begin(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    STAGE.set(Stage { failures_in_a_hundred: [0, 5, 15, 30][rng.usize(..4)], rng, calls: Vec::new() });
}

/// Which event comes next, and its payload.
pub fn next_event() -> (u8, u8) {
    STAGE.with_borrow_mut(|stage| (stage.rng.u8(..4), stage.rng.u8(..10)))
}

/// A failure changes nothing, since only a durable machine could drop the change.
pub fn act(action: &'static str, argument: Option<u8>, dials: &mut Dials) -> Result<(), &'static str> {
    STAGE.with_borrow_mut(|stage| {
        let failed = stage.rng.u8(..100) < stage.failures_in_a_hundred;
        stage.calls.push(Call { action, argument, saw: *dials, failed });
        if failed {
            return Err("as scripted");
        }
        *dials = Dials { level: stage.rng.u8(..10), flag: stage.rng.bool() };
        Ok(())
    })
}

pub fn take_calls() -> Vec<Call> {
    STAGE.with_borrow_mut(|stage| std::mem::take(&mut stage.calls))
}
