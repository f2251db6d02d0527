//! Telling a scheduler of work before its next poll.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::{self, Handle};
use tokio::sync::{Notify, watch};

use crate::sync::locked;

/// Every engine of the process. Engines cannot tell whether they share a store, and waking one that does not costs it
/// a scan.
static ENGINES: Mutex<Vec<Weak<Wakeup>>> = Mutex::new(Vec::new());

pub(super) struct Wakeup {
    machine: Arc<str>,
    /// Engines wake one another only within a runtime, so that tests which run side by side stay apart.
    runtime: runtime::Id,
    signal: Notify,
    letters: AtomicU64,
    changes: watch::Sender<()>,
}

impl Wakeup {
    pub fn new(machine: Arc<str>) -> Arc<Self> {
        let runtime = Handle::current().id();
        let (signal, letters, changes) = Default::default();
        let wakeup = Arc::new(Self { machine, runtime, signal, letters, changes });
        let mut engines = locked(&ENGINES);
        engines.retain(|engine| engine.strong_count() > 0);
        engines.push(Arc::downgrade(&wakeup));
        wakeup
    }

    /// Has the scheduler look at the store now.
    pub fn wake(&self) {
        self.signal.notify_one();
    }

    pub async fn woken(&self) {
        self.signal.notified().await;
    }

    /// Has the scheduler look for a letter that has just been committed.
    pub fn expect_mail(&self) {
        self.letters.fetch_add(1, Ordering::Relaxed);
        self.wake();
    }

    /// The same for a letter to any machine.
    pub fn expect_mail_for(&self, machine: &str) {
        if machine == &*self.machine {
            return self.expect_mail();
        }
        for engine in locked(&ENGINES).iter().filter_map(Weak::upgrade) {
            if engine.runtime == self.runtime && &*engine.machine == machine {
                engine.expect_mail();
            }
        }
    }

    /// Has the engine's feeds look for changes that have just been committed.
    pub fn expect_changes(&self) {
        self.changes.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// A count that rises with each call of [`expect_mail`](Self::expect_mail).
    pub fn letters(&self) -> u64 {
        self.letters.load(Ordering::Relaxed)
    }
}
