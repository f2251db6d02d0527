//! A whole configuration as part of a position, for graphs in which a state and a pending trigger do not tell it all.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::recorder::{Abstract, Sort};
use crate::Data;
use crate::configuration::{Configuration, Effect, Key, Lane, Next, Task, Work};
use crate::graph::{Details, Graph};

/// The keys below it are of effects that no row under way has made.
pub(super) const FIRST_OWN_KEY: Key = 1 << 20;

/// Equal for configurations that can go the same ways. It leaves the timers to its position.
#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    pub instance: Arc<Configuration<Abstract>>,
    fingerprint: Vec<u8>,
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for Snapshot {}

impl Hash for Snapshot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.fingerprint);
    }
}

impl Snapshot {
    pub fn of<D: Details>(graph: &Graph<D>, mut instance: Configuration<Abstract>) -> Self {
        instance.timers.clear();
        instance.doubts.clear();
        (instance.turn, instance.steps, instance.by_timer) = (0, 0, false);
        instance.live.iter_mut().for_each(|(_, live)| *live = 1);
        renumber(graph, &mut instance);
        Self::as_it_is(instance)
    }

    pub fn as_it_is(instance: Configuration<Abstract>) -> Self {
        let mut bytes = Bytes(Vec::with_capacity(128));
        instance.lanes().for_each(|lane| describe_lane(lane, &mut bytes));
        (instance.regions.len(), &instance.history, &instance.live).hash(&mut bytes);
        for Effect { action, undo, arguments, key, in_doubt, undo_in_doubt, region } in &instance.effects {
            (action, undo, arguments, key, in_doubt, undo_in_doubt.is_some(), region).hash(&mut bytes);
        }
        Self { instance: Arc::new(instance), fingerprint: bytes.0 }
    }

    /// An instance that rests, without its values.
    pub fn resting<T: Data>(instance: &Configuration<T>) -> Self {
        let lane = |lane: &Lane<T>| Lane {
            waiting: lane.waiting.clone(),
            announced: lane.announced.clone(),
            ..Lane::resting_in(lane.region, lane.state)
        };
        let effect = |&Effect { action, undo, key, undo_in_doubt, region, .. }: &Effect<T>| Effect {
            action,
            undo,
            arguments: Sort::Real,
            key,
            in_doubt: false,
            undo_in_doubt,
            region,
        };
        Self::as_it_is(Configuration {
            main: lane(&instance.main),
            regions: instance.regions.iter().map(lane).collect(),
            history: instance.history.clone(),
            live: instance.live.iter().map(|&(child, _)| (child, 1)).collect(),
            effects: instance.effects.iter().map(effect).collect(),
            last_key: instance.effects.iter().map(|effect| effect.key).max().unwrap_or(0),
            ..Configuration::resting_in(0)
        })
    }
}

/// Whether the lane's row would undo the effect if it failed or were cut now, or is about to.
pub(super) fn is_own<D: Details>(graph: &Graph<D>, lane: &Lane<Abstract>, effect: &Effect<Abstract>) -> bool {
    let from = |work: &Work<Abstract>| match (&work.failure, work.tasks.front()) {
        (None, _) => Some(work.first_key),
        (_, Some(&Task::Rollback(key @ 1..))) => Some(key),
        _ => None,
    };
    effect.arguments == Sort::Real
        && lane.work().and_then(from).is_some_and(|from| effect.key >= from)
        && graph.covers(effect.region, lane.region)
}

/// Hands the keys out anew, so that they tell only which effects belong to which row under way.
fn renumber<D: Details>(graph: &Graph<D>, instance: &mut Configuration<Abstract>) {
    let owner = |effect| instance.lanes().position(|lane| is_own(graph, lane, effect));
    let owners: Vec<_> = instance.effects.iter().map(owner).collect();
    let mut working: Vec<_> =
        (0..=instance.regions.len()).filter(|&lane| instance.lane(lane).work().is_some()).collect();
    // An effect of an outer lane is older than any row that does not own it.
    let owns_outer = |lane: usize| {
        let mut effects = instance.effects.iter().zip(&owners);
        effects.any(|(effect, owner)| *owner == Some(lane) && effect.region != instance.lane(lane).region)
    };
    if working.len() > 1 {
        working.sort_by_key(|&lane| !owns_outer(lane));
    }

    let old_keys: Vec<_> = instance.effects.iter().map(|effect| effect.key).collect();
    let mut last_key = 0;
    let mut number = |effects: &mut [Effect<Abstract>], of: Option<usize>| {
        last_key = if of.is_some() { last_key.max(FIRST_OWN_KEY) } else { 0 };
        let first = last_key + 1;
        for (effect, _) in effects.iter_mut().zip(&owners).filter(|(_, owner)| **owner == of) {
            last_key += 1;
            effect.key = last_key;
            effect.undo_in_doubt = effect.undo_in_doubt.map(|_| 0);
        }
        last_key += 1;
        (first, last_key)
    };
    number(&mut instance.effects, None);
    let keys: Vec<_> = working.iter().map(|&lane| number(&mut instance.effects, Some(lane))).collect();
    let new_keys: Vec<_> = instance.effects.iter().map(|effect| effect.key).collect();
    for (lane, (first_key, spare_key)) in working.into_iter().zip(keys) {
        let Some(Next::Work(work)) = &mut instance.lane_mut(lane).next else { continue };
        work.first_key = first_key;
        if let Some(Task::Rollback(key @ 1..)) = work.tasks.front_mut() {
            *key = first_key;
        }
        if let Some(attempt) = &mut work.attempt {
            let undone = old_keys.iter().position(|&old| Some(old) == attempt.undoes);
            attempt.undoes = attempt.undoes.map(|_| undone.map_or(0, |effect| new_keys[effect]));
            attempt.key = spare_key;
            attempt.in_doubt = false;
        }
    }
    instance.last_key = last_key.max(FIRST_OWN_KEY);
}

fn describe_lane(lane: &Lane<Abstract>, bytes: &mut Bytes) {
    let Lane { state, next, parked, queued, set_aside, waiting, is_woken, announced, .. } = lane;
    let is_plain = parked.is_none() && queued.is_none() && set_aside.is_empty() && !is_woken;
    let is_plain = is_plain && waiting.is_empty() && announced.is_empty();
    bytes.write_usize(*state);
    bytes.write_u8(u8::from(is_plain) | u8::from(next.is_some()) << 1);
    if !is_plain {
        let queued = queued.as_ref().map(|pick| (&pick.firing, pick.row, pick.rejection));
        (parked.is_some(), queued, set_aside, waiting, is_woken, announced).hash(bytes);
    }
    let Some(next) = next else { return };
    std::mem::discriminant(next).hash(bytes);
    lane.firing().hash(bytes);
    let Next::Work(work) = next else { return };
    let attempt = work.attempt.as_ref().map(|attempt| (attempt.action, attempt.undoes));
    (work.row, work.first_key, attempt, work.failure, work.arrival, &work.scope, work.tasks.len()).hash(bytes);
    // Until a row fails, the number of its tasks tells which they are.
    if work.failure.is_some() {
        work.scope.detour.map(|_| work.completed).hash(bytes);
        for task in &work.tasks {
            std::mem::discriminant(task).hash(bytes);
            match *task {
                Task::Act { action: index, .. } | Task::Undo(index) | Task::Cancel(index) => index.hash(bytes),
                Task::Rollback(key) => key.hash(bytes),
                Task::Settle | Task::Skipped => {}
            }
        }
    }
}

/// Keeps what it is given, so that nothing is lost to a collision.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn finish(&self) -> u64 {
        self.0.len() as u64
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn write_u8(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// Nearly all numbers are small, and a macro hashes slowly.
    fn write_u64(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn write_isize(&mut self, number: isize) {
        self.write_u64(number as u64);
    }
}
