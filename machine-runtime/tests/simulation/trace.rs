//! All that happened in one simulation, in order, as seen from outside the engine. The world writes it and the
//! checkers read it; they share nothing else but the table.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use machine_runtime::store::{Listing, Stamp, Wake};
use machine_runtime::{Cause, Entry, EntryKind, Error, Json, Outcome, Snapshot, StepKey};

use crate::trip::{Data, GUARD_PANIC, Ticket, TripState};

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
    /// If this is zero, slow instances may keep the rest waiting.
    pub max_slow: usize,
    /// No engine has a longer `poll_interval`.
    pub longest_poll: Duration,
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
    /// A listener has heard of a dropped letter.
    ToldOfDrop(Id),
    Injected(Fault),
    Started(Node, Release),
    Stopped(Node),
    /// Something that no checker needs to judge: a panic in the engine, a deadlock, a loop without end.
    Broke(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Old,
    New,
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
    Flood,
}

/// A write that the store applied.
#[derive(Debug)]
pub struct Commit {
    pub node: Node,
    pub id: Id,
    pub stamp: Stamp,
    pub listing: Listing,
    pub lease: Option<u64>,
    pub wake: Wake,
    pub takes_mail: bool,
    /// The record says that its writer could not read what comes next.
    pub is_marked: bool,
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

    /// Whether a fault that can hold an engine up may still have had an effect at any time from `since` to `place`.
    pub fn was_hindered(&self, since: Duration, place: Place) -> bool {
        // The longest fault, then the store's timeout, then the lease that was lost by it.
        const AFTERMATH: Duration = Duration::from_secs(8);
        let from = self.facts.partition_point(|fact| fact.elapsed + AFTERMATH < since);
        // A lock's failure is not among these: one that could not be released is held until it lapses.
        let is_harmless = |fault| matches!(fault, Fault::ListenerPanic | Fault::OwnInstanceCall | Fault::Flood);
        self.injected(from..place, |fault| !is_harmless(fault))
    }

    pub fn release_of(&self, node: Node) -> Release {
        let is_old = |fact: &Fact| matches!(fact.what, What::Started(started, Release::Old) if started == node);
        if self.facts.iter().any(is_old) { Release::Old } else { Release::New }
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

    /// Whether its writer could not read what was due, and so has only marked the record or parked it.
    pub fn leaves_unread(&self) -> bool {
        match &self.entries[..] {
            [] => self.is_marked,
            [only] => parks_unread(only),
            _ => false,
        }
    }

    pub fn is_operators(&self) -> bool {
        use EntryKind::{Migrated, Moved, Retried, Skipped};
        self.has(|kind| matches!(kind, Retried | Skipped | Moved | Migrated))
    }
}

/// Whether the entry parks an instance for something that could not be read.
pub fn parks_unread(entry: &Entry) -> bool {
    entry.kind == EntryKind::Parked && matches!(entry.cause, Some(Cause::Fault { .. })) && !is_guard_panic(entry)
}

pub fn is_guard_panic(entry: &Entry) -> bool {
    matches!(&entry.cause, Some(Cause::Fault { message, .. }) if message.contains(GUARD_PANIC))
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
            let Commit { node, id, stamp, listing, lease, wake, consume, defer, ctx, .. } = commit;
            write!(f, "Committed {id} by node {node} {stamp:?} {listing:?} lease {lease:?} ")?;
            writeln!(f, "{wake:?} {consume:?} {defer:?} {ctx:?}")?;
            for entry in &commit.entries {
                writeln!(f, "      {}", serde_json::to_string(entry).map_err(|_| fmt::Error)?)?;
            }
        }
        Ok(())
    }
}
