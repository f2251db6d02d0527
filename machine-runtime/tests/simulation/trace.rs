//! All that happened in one simulation, in order, as seen from outside the engine. The world writes it and the
//! checkers read it; they share nothing else but the table.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use machine_runtime::store::{Listing, Stamp, Wake};
use machine_runtime::{Entry, EntryKind, Error, Json, Outcome, Snapshot, StepKey};

use crate::trip::{Data, Ticket, TripState};

/// A fact's place in the trace. It also names the call or run that begins there.
pub type Place = usize;
/// An index into `IDS`.
pub type Id = usize;
/// One engine, from its start to its end.
pub type Node = usize;

#[derive(Debug, Default)]
pub struct Trace {
    pub settings: Settings,
    pub facts: Vec<Fact>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub lease: Duration,
    pub store_timeout: Duration,
    pub max_background: usize,
}

#[derive(Debug)]
pub struct Fact {
    /// Time since the start, which never jumps.
    pub elapsed: Duration,
    /// The store's clock, in milliseconds.
    pub clock: i64,
    pub what: What,
}

#[derive(Debug)]
pub enum What {
    Committed(Commit),
    Renewed {
        lease: u64,
    },
    Enqueued(Letter),
    Purged(Id),
    Trimmed {
        id: Id,
        first: u64,
    },
    Began(Run),
    Ended {
        run: Place,
        end: End,
    },
    Called(Call),
    Answered {
        call: Place,
        answer: Answer,
    },
    /// The caller dropped its future.
    Abandoned {
        call: Place,
    },
    Injected(Fault),
    Stopped(Node),
    /// Something that no checker needs to judge: a panic in the engine, a deadlock, a loop without end.
    Broke(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Refusal,
    LostRequest,
    LostAnswer,
    LateWrite,
    Stall,
    Outage,
    TornLoad,
    LockFailure,
    Pause,
    CrashBeforeStore,
    CrashAfterStore,
    CrashInAction,
    CrashAtRest,
    Shutdown,
    ClockForward,
    ClockBack,
    ListenerPanic,
    OwnInstanceCall,
}

/// A write that the store applied.
#[derive(Debug)]
pub struct Commit {
    pub id: Id,
    pub stamp: Stamp,
    pub listing: Listing,
    pub lease: Option<u64>,
    pub wake: Wake,
    pub takes_mail: bool,
    pub consume: Option<String>,
    pub defer: Option<String>,
    pub letters: Vec<Letter>,
    pub ctx: Option<Data>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct Letter {
    pub to: Id,
    pub key: String,
    pub event: String,
    pub ticket: Ticket,
    pub call: Option<Place>,
}

/// One attempt at an action or undo, as its code saw it.
#[derive(Debug)]
pub struct Run {
    pub node: Node,
    pub id: Id,
    /// The token under which its engine holds the instance.
    pub holder: u64,
    pub action: &'static str,
    pub ticket: Option<Ticket>,
    pub key: StepKey,
    pub undoes: Option<StepKey>,
    pub attempt: u32,
    pub ctx: Data,
}

#[derive(Debug, PartialEq)]
pub enum End {
    Succeeded {
        ctx: Data,
        mailed: Option<Id>,
    },
    /// It returned `Ok`, with a context that is too large or that the store will not take.
    Spoiled,
    Failed,
    FailedPermanently,
    Panicked,
    /// Its future was dropped, by a timeout or a crash.
    Dropped,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub node: Node,
    pub id: Id,
    pub ask: Ask,
    pub ticket: Ticket,
    pub key: Option<usize>,
}

/// An event is an index into `EVENTS`.
#[derive(Clone, Copy, Debug)]
pub enum Ask {
    Create { adopt_at: Option<TripState>, version: u32, event: Option<usize> },
    Fire(usize),
    Send(usize),
    Retry,
    Skip,
    Move(TripState),
    Migrate(u32),
    Purge,
    Trim(u64),
    AtStep(u64),
    History,
}

pub type Answer = Result<Reply, Error<TripState>>;

#[derive(Debug)]
pub enum Reply {
    Outcome(Outcome<TripState>),
    Snapshot(Snapshot<TripState, Data>),
    History(Vec<Entry>),
    Done,
}

impl Trace {
    pub fn injected(&self, places: Range<Place>, wanted: impl Fn(Fault) -> bool) -> bool {
        self.facts[places].iter().any(|fact| matches!(fact.what, What::Injected(fault) if wanted(fault)))
    }

    /// The latest time that the store's clock showed from one place to another.
    pub fn latest_clock(&self, from: Place, to: Place) -> i64 {
        self.facts[from..=to].iter().map(|fact| fact.clock).max().unwrap_or_default()
    }

    pub fn call(&self, place: Place) -> Option<&Call> {
        if let What::Called(call) = &self.facts.get(place)?.what { Some(call) } else { None }
    }
}

impl Commit {
    pub fn has(&self, wanted: impl Fn(EntryKind) -> bool) -> bool {
        self.entries.iter().any(|entry| wanted(entry.kind))
    }

    pub fn is_operators(&self) -> bool {
        use EntryKind::{Migrated, Moved, Retried, Skipped};
        self.has(|kind| matches!(kind, Retried | Skipped | Moved | Migrated))
    }
}

/// The only number in an event's JSON.
pub fn ticket_in(event: &Json) -> Option<Ticket> {
    event.as_str().trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Each call gives its place as its actor.
pub fn call_of(entry: &Entry) -> Option<Place> {
    entry.actor.as_ref()?.parse().ok()
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.settings)?;
        for (place, Fact { elapsed, clock, what }) in self.facts.iter().enumerate() {
            write!(f, "#{place} {}ms clock {clock} ", elapsed.as_millis())?;
            let What::Committed(commit) = what else {
                writeln!(f, "{what:?}")?;
                continue;
            };
            let Commit { id, stamp, listing, lease, wake, consume, defer, ctx, .. } = commit;
            writeln!(f, "Committed {id} {stamp:?} {listing:?} lease {lease:?} {wake:?} {consume:?} {defer:?} {ctx:?}")?;
            for entry in &commit.entries {
                writeln!(f, "      {}", serde_json::to_string(entry).map_err(|_| fmt::Error)?)?;
            }
        }
        Ok(())
    }
}
