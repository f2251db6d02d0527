//! The instances that this engine wrote last, so that the next event needs no load.
//!
//! Nothing is ever answered from here. An event is decided on the kept draft, and its write asks the store to check all
//! that a load would have shown. If any of that fails, or the event is refused, the call starts again with a load.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::step::Draft;
use crate::sync::locked;

/// There are two generations of at most this size, so the older half is forgotten at once.
const GENERATION_BYTES: usize = 8 << 20;
/// About what a draft takes beside its context and its record's body.
const BYTES_A_DRAFT: usize = size_of::<Draft>() + 256;
/// A guess that is wrong wastes a commit, which costs more than the load that a right one saves.
const MISS_COST: i32 = 3;
const MAX_CREDIT: i32 = 32;
/// While guesses are mostly wrong, as behind a balancer that takes turns, one call in so many still makes one.
const PROBE_EVERY: u32 = 32;

pub(super) struct Recent(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    new: HashMap<Arc<str>, (Box<Draft>, usize)>,
    old: HashMap<Arc<str>, (Box<Draft>, usize)>,
    new_bytes: usize,
    credit: i32,
    passed_over: u32,
}

impl Default for Recent {
    fn default() -> Self {
        Self(Mutex::new(Generations { credit: MAX_CREDIT, ..Generations::default() }))
    }
}

impl Recent {
    /// `body_bytes` is the size of the record's body.
    pub fn keep(&self, draft: Draft, body_bytes: usize) {
        let bytes = BYTES_A_DRAFT + draft.context.len() + 2 * body_bytes;
        if bytes > GENERATION_BYTES / 64 {
            return;
        }
        let mut kept = locked(&self.0);
        let mut forgotten = None;
        if kept.new_bytes + bytes > GENERATION_BYTES {
            let full = std::mem::take(&mut kept.new);
            (forgotten, kept.new_bytes) = (Some(std::mem::replace(&mut kept.old, full)), 0);
        }
        let replaced = kept.new.insert(draft.instance.id.clone(), (Box::new(draft), bytes));
        kept.new_bytes = kept.new_bytes + bytes - replaced.map_or(0, |(_, bytes)| bytes);
        drop(kept);
        drop(forgotten);
    }

    /// The draft that was kept, if guessing pays. Either way it is forgotten.
    pub fn take(&self, id: &str) -> Option<Box<Draft>> {
        let mut kept = locked(&self.0);
        let draft = kept.remove(id)?;
        kept.passed_over = (kept.passed_over + 1) % PROBE_EVERY;
        (kept.credit > 0 || kept.passed_over == 0).then_some(draft)
    }

    pub fn forget(&self, id: &str) {
        locked(&self.0).remove(id);
    }

    pub fn note_guess(&self, was_right: bool) {
        let credit = &mut locked(&self.0).credit;
        *credit = (*credit + if was_right { 1 } else { -MISS_COST }).clamp(-MISS_COST, MAX_CREDIT);
    }
}

impl Generations {
    fn remove(&mut self, id: &str) -> Option<Box<Draft>> {
        let (old, new) = (self.old.remove(id), self.new.remove(id));
        self.new_bytes -= new.as_ref().map_or(0, |(_, bytes)| *bytes);
        new.or(old).map(|(draft, _)| draft)
    }
}
