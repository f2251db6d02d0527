//! Telling the tasks that watch an instance that it has changed, or has mail, before they next poll it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use crate::store::Timestamp;
use crate::sync::locked;

/// The bells of one engine, by the instance's id and the token of the task's lock.
#[derive(Default)]
pub(crate) struct Doorbells(Mutex<BTreeMap<(Arc<str>, u64), Bell>>);

struct Bell {
    rings: watch::Sender<u64>,
    #[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only the test kit waits for a task to be idle"))]
    idle: watch::Receiver<Option<Idle>>,
}

/// A task that has nothing to commit.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only the test kit waits for a task to be idle"))]
pub(crate) struct Idle {
    /// How often its bell had rung before it last loaded the instance.
    pub rings: u64,
    /// How many attempts it waits for.
    pub attempts: usize,
    /// When it next has a timer to fire or an attempt to begin.
    pub until: Option<Timestamp>,
}

/// One task's end of its bell.
pub(super) struct Doorbell<'a> {
    bells: &'a Doorbells,
    key: (Arc<str>, u64),
    rings: watch::Receiver<u64>,
    heard: u64,
    idle: watch::Sender<Option<Idle>>,
}

impl Doorbells {
    pub(super) fn hang(&self, id: Arc<str>, token: u64) -> Doorbell<'_> {
        let ((ringer, rings), (idle, is_idle)) = (watch::channel(0), watch::channel(None));
        locked(&self.0).insert((id.clone(), token), Bell { rings: ringer, idle: is_idle });
        Doorbell { bells: self, key: (id, token), rings, heard: 0, idle }
    }

    /// Rings for each task on the instance, but for the one with this token.
    pub(super) fn ring(&self, id: &Arc<str>, except: Option<u64>) {
        let bells = locked(&self.0);
        let others =
            bells.range((id.clone(), 0)..=(id.clone(), u64::MAX)).filter(|((_, token), _)| Some(*token) != except);
        others.for_each(|(_, bell)| bell.rings.send_modify(|rings| *rings += 1));
    }

    /// Whether the task with this token is alive.
    pub(super) fn is_hung(&self, id: &Arc<str>, token: u64) -> bool {
        locked(&self.0).contains_key(&(id.clone(), token))
    }

    /// Rings them all. Returns each instance's id, the number of this ring, and what tells when its task is idle.
    #[cfg(feature = "testing")]
    pub fn ring_all(&self) -> Vec<(Arc<str>, u64, watch::Receiver<Option<Idle>>)> {
        let ring = |((id, _), bell): (&(Arc<str>, u64), &Bell)| {
            bell.rings.send_modify(|rings| *rings += 1);
            (id.clone(), *bell.rings.borrow(), bell.idle.clone())
        };
        locked(&self.0).iter().map(ring).collect()
    }
}

impl Doorbell<'_> {
    /// The instance is about to be loaded, which answers every ring so far.
    pub fn answer(&mut self) {
        self.heard = *self.rings.borrow_and_update();
    }

    pub fn be_idle(&self, attempts: usize, until: Option<Timestamp>) {
        self.idle.send_replace(Some(Idle { rings: self.heard, attempts, until }));
    }

    pub fn be_busy(&self) {
        self.idle.send_replace(None);
    }

    pub async fn rings(&mut self) {
        // The other end is kept for as long as this one.
        drop(self.rings.changed().await);
    }
}

impl Drop for Doorbell<'_> {
    fn drop(&mut self) {
        locked(&self.bells.0).remove(&self.key);
    }
}
