//! What a scheduler knows of the due instances: which wait, which are being visited, and which it cannot help.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::settings::Settings;
use crate::sync::RandomSource;

/// One scan fetches this many times what can run at once, so that a backlog costs few scans.
const LOOKAHEAD: usize = 4;
/// A visit that lasts this long is waiting for something, and gives its place to another instance.
const SLOW_AFTER: Duration = Duration::from_millis(250);
const MAX_SET_ASIDE: usize = 100_000;

/// What came of visiting an instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visited {
    Helped,
    /// Someone else has it, or the store failed.
    NotNow,
    /// This program cannot read it, which is unlikely to change soon.
    Unreadable,
}

pub(super) struct Agenda {
    max_quick: usize,
    max_slow: usize,
    lease: Duration,
    /// The next to be visited is the last.
    backlog: Vec<String>,
    /// The visits under way, and when each began.
    running: BTreeMap<String, Instant>,
    /// Those of them that do not count as slow, oldest first.
    quick: BTreeSet<(Instant, String)>,
    /// Instances that were due but could not be helped, and would otherwise be visited in a tight loop.
    set_aside: BTreeMap<String, SetAside>,
}

struct SetAside {
    why: Visited,
    /// How many visits in a row ended so.
    visits: u32,
    until: Instant,
}

impl SetAside {
    fn new(why: Visited, visits: u32, lease: Duration) -> Self {
        let (first, longest) = match why {
            Visited::Unreadable => (lease / 2, lease * 30),
            Visited::Helped | Visited::NotNow => (Duration::from_millis(5), Duration::from_secs(2)),
        };
        let pause = first.saturating_mul(2_u32.saturating_pow(visits - 1)).min(longest);
        Self { why, visits, until: Instant::now() + pause }
    }
}

impl Agenda {
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_quick: settings.max_background(),
            max_slow: settings.max_slow(),
            lease: settings.lease,
            backlog: Vec::new(),
            running: BTreeMap::new(),
            quick: BTreeSet::new(),
            set_aside: BTreeMap::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.quick.len() < self.max_quick
    }

    pub fn needs_scan(&self) -> bool {
        self.backlog.is_empty() && self.has_room()
    }

    /// How many ids to ask the store for. Those set aside must not crowd out the rest, and counting them twice gets
    /// past any number of their kind in a few scans.
    pub fn scan_limit(&self) -> usize {
        self.max_quick * LOOKAHEAD + 2 * self.set_aside.len()
    }

    /// Fills the backlog from the ids that a scan found.
    pub fn refill(&mut self, due: Vec<String>, random: &RandomSource) {
        let due: BTreeSet<_> = due.into_iter().collect();
        self.set_aside.retain(|id, _| due.contains(id));
        let now = Instant::now();
        let (mut hopeful, mut unreadable) = (Vec::new(), Vec::new());
        for id in due.into_iter().filter(|id| !self.running.contains_key(id)) {
            match self.set_aside.get(&id) {
                Some(aside) if aside.until > now => {}
                Some(aside) if aside.why == Visited::Unreadable => unreadable.push(id),
                _ => hopeful.push(id),
            }
        }
        // Every engine on the store sees the same ids. In different orders, they rarely race for one.
        random.shuffle(&mut hopeful);
        // Another look at what could not be read comes last, and in portions, so that the next scan is not held up.
        unreadable.truncate(self.max_quick * LOOKAHEAD);
        self.backlog = unreadable;
        self.backlog.append(&mut hopeful);
    }

    /// Frees the places of the visits that have turned out slow.
    pub fn make_room(&mut self) {
        while self.next_slow().is_some_and(|at| at <= Instant::now()) {
            self.quick.pop_first();
        }
    }

    /// When the oldest quick visit will count as slow, unless there are too many of those already.
    fn next_slow(&self) -> Option<Instant> {
        let slow = self.running.len() - self.quick.len();
        self.quick.first().filter(|_| slow < self.max_slow).map(|(began, _)| *began + SLOW_AFTER)
    }

    /// When the mere passing of time will give the scheduler something to do.
    pub fn next_change(&self) -> Option<Instant> {
        if !self.has_room() {
            return self.next_slow();
        }
        let now = Instant::now();
        let soon = self.set_aside.values().filter(|aside| aside.why != Visited::Unreadable);
        soon.map(|aside| aside.until).filter(|&until| until > now).min()
    }

    /// The next instance to visit, if there is room for it.
    pub fn begin(&mut self) -> Option<String> {
        let id = if self.has_room() { self.backlog.pop()? } else { return None };
        let now = Instant::now();
        self.running.insert(id.clone(), now);
        self.quick.insert((now, id.clone()));
        Some(id)
    }

    pub fn finish(&mut self, id: String, visited: Visited) {
        if let Some((id, began)) = self.running.remove_entry(&id) {
            self.quick.remove(&(began, id));
        }
        let before = self.set_aside.remove(&id).filter(|aside| aside.why == visited);
        if visited != Visited::Helped && self.set_aside.len() < MAX_SET_ASIDE {
            let visits = before.map_or(1, |aside| aside.visits.saturating_add(1));
            self.set_aside.insert(id, SetAside::new(visited, visits, self.lease));
        }
    }

    /// The instances that this program could not read, and that no other had taken up when it looked again.
    pub fn unserved(&self) -> impl Iterator<Item = &str> {
        let still_there = |aside: &SetAside| aside.why == Visited::Unreadable && aside.visits > 1;
        self.set_aside.iter().filter(move |(_, aside)| still_there(aside)).map(|(id, _)| id.as_str())
    }
}
