//! All that one instance's code can reach: the ledger, and whoever decides how guards, timers and actions turn out.
//!
//! A machine's guards are plain functions, so the scene belongs to the thread.

use std::cell::RefCell;
use std::fmt;
use std::time::SystemTime;

use machine_random_tables::ledger::{Fate, Ledger, Request};
use machine_runtime::__private::Deadline;
use machine_runtime::graph::Graph;
use machine_runtime::{Clock, Engine, Entry, EntryKind};

use crate::machine::Random;

thread_local! {
    static SCENE: RefCell<Option<Scene>> = const { RefCell::new(None) };
}

pub fn open(scene: Scene) {
    SCENE.set(Some(scene));
}

pub fn with<T>(change: impl FnOnce(&mut Scene) -> T) -> T {
    SCENE.with_borrow_mut(|scene| change(scene.as_mut().expect("a scene is open")))
}

pub fn close() -> Scene {
    SCENE.take().expect("a scene is open")
}

/// Decides what a table leaves open. Rows and timers are known by the index of their row in the text.
pub trait Director {
    fn holds(&mut self, row: usize) -> bool;

    /// When the timer is due, if ever.
    fn due(&mut self, timer: usize, now: SystemTime) -> Option<SystemTime>;

    /// `None` ends the story: the attempt is not made, and the engine dies.
    fn outcome(&mut self, request: &Request, attempt: u32) -> Option<Outcome>;

    /// The journal does not tell a move within a parent from one that leaves it and enters it again. This says which
    /// the ledger is to assume.
    fn may_enter_parents_again(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub fate: Fate,
    pub ending: Ending,
}

/// How an attempt ends for the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returns,
    TimesOut,
    Crashes,
}

pub enum Happening {
    Move(String),
    Guard { row: usize, holds: bool },
    Attempt { request: Request, outcome: Outcome, repeats_key: bool },
    Entry(Box<Entry>),
}

pub struct Scene {
    pub graph: &'static Graph,
    pub clock: Clock,
    pub director: Box<dyn Director>,
    pub ledger: Ledger,
    /// Absent after a crash.
    pub engine: Option<Engine<Random>>,
    /// The last commit whose entries the ledger has been told of.
    pub step: u64,
    pub story: Vec<Happening>,
}

impl Scene {
    pub fn holds(&mut self, row: usize) -> bool {
        let holds = self.director.holds(row);
        self.story.push(Happening::Guard { row, holds });
        holds
    }

    pub fn arguments_as_written(&self, code: u32) -> &'static str {
        let lists = self.graph.versions().flat_map(|graph| {
            let edges = graph.rows.iter().flat_map(|row| [row.on_reject, row.on_error, row.on_timeout]).flatten();
            let on_the_way = edges.flat_map(|edge| edge.routes).map(|route| route.calls);
            graph.rows.iter().map(|row| row.calls).chain([graph.start]).chain(on_the_way)
        });
        lists.flatten().find(|call| call.code == code).expect("a call of the table").arguments
    }

    pub fn deadline(&mut self, code: u32) -> Deadline {
        let mut timers = self.graph.versions().flat_map(|graph| graph.timers);
        let is_at = timers.any(|timer| timer.code == code && timer.follows_context);
        let now = self.clock.now();
        match self.director.due(code as usize, now) {
            None => Deadline::Never,
            Some(due) if is_at => Deadline::At(due),
            Some(due) => due.duration_since(now).map_or(Deadline::Never, Deadline::After),
        }
    }

    pub fn attempt(&mut self, request: Request, attempt: u32) -> Option<Outcome> {
        let (outcome, repeats_key) = (self.director.outcome(&request, attempt)?, self.ledger.knows(&request.key));
        self.ledger.serve(&request, outcome.fate);
        self.story.push(Happening::Attempt { request, outcome, repeats_key });
        Some(outcome)
    }

    /// Tells the ledger what no service sees: arrivals, and what operators did.
    pub fn read(&mut self, entry: Entry) {
        match (entry.kind, &entry.target, &entry.action) {
            (EntryKind::Completed | EntryKind::Diverted, Some(leaf), _) => {
                let from = (!self.director.may_enter_parents_again()).then_some(&*entry.source);
                self.ledger.arrive(from, leaf);
            }
            (EntryKind::Skipped, _, Some(action)) => self.ledger.skip(action),
            _ => {}
        }
        self.ledger.version = entry.version.unwrap_or(self.ledger.version);
        self.step = entry.step;
        self.story.push(Happening::Entry(Box::new(entry)));
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.story
            .iter()
            .filter_map(|happening| if let Happening::Entry(entry) = happening { Some(&**entry) } else { None })
    }
}

/// The table, and all that happened.
impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.ledger.table())?;
        // Keys differ only in their last part.
        let short = |key: &str| key.rsplit('-').next().unwrap_or_default().to_owned();
        self.story.iter().try_for_each(|happening| match happening {
            Happening::Move(text) => writeln!(f, "> {text}"),
            Happening::Guard { row, holds } => writeln!(f, "    ctx.holds({row}) is {holds}"),
            Happening::Entry(entry) => writeln!(f, "      {entry}"),
            Happening::Attempt { request: Request { action, argument, key, undoes }, outcome, .. } => {
                let (key, undoes) = (short(key), undoes.as_deref().map(short));
                writeln!(f, "    {action}({argument:?}), key {key}, undoes {undoes:?}: {outcome:?}")
            }
        })
    }
}
