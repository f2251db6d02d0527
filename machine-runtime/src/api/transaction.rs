//! The store's transaction that one attempt at a transactional action may ask for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, OwnedMutexGuard};

use crate::ActionError;
use crate::store::transaction::{Stub, Ticket};
use crate::store::{InstanceKey, Stamp};
use crate::sync::locked;

/// After this, a transaction begins with what is known, and may find that stale.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(1);

/// The right to commit to one instance, which the attempts that run on it at once take in turn.
///
/// A transaction keeps the turn from before it begins until it has ended. A commit that went past it would wait for
/// the record's lock, and on SQLite for the one write lock, while the transaction waited to be committed.
pub(crate) struct Turn {
    last_commit: Arc<tokio::sync::Mutex<Stamp>>,
    in_transaction: AtomicBool,
    /// Whether other tasks may commit while an attempt runs, so that the record is read again before a transaction.
    is_shared: AtomicBool,
    wants_reading: Notify,
    was_read: Notify,
}

/// Whoever has the turn.
pub(crate) struct HeldTurn {
    turn: Arc<Turn>,
    last_commit: OwnedMutexGuard<Stamp>,
}

impl Turn {
    pub fn new(last_commit: Stamp) -> Arc<Self> {
        let (in_transaction, is_shared, wants_reading, was_read) = Default::default();
        let last_commit = Arc::new(last_commit.into());
        Arc::new(Self { last_commit, in_transaction, is_shared, wants_reading, was_read })
    }

    pub fn share(&self) {
        self.is_shared.store(true, Ordering::Relaxed);
    }

    /// Returns when an attempt is about to begin a transaction.
    pub async fn wants_reading(&self) {
        self.wants_reading.notified().await;
    }

    /// The lease's holder has read the record, and the lease is still its own. An open transaction knows better.
    pub fn has_read(&self, stamp: Stamp) {
        if let Ok(mut last_commit) = self.last_commit.try_lock() {
            *last_commit = stamp;
        }
        self.was_read.notify_waiters();
    }

    async fn catch_up(&self) {
        if self.is_shared.load(Ordering::Relaxed) {
            let was_read = self.was_read.notified();
            self.wants_reading.notify_one();
            _ = tokio::time::timeout(TIME_TO_CATCH_UP, was_read).await;
        }
    }

    pub async fn take(self: &Arc<Self>) -> HeldTurn {
        HeldTurn { turn: self.clone(), last_commit: self.last_commit.clone().lock_owned().await }
    }

    /// A renewal would wait for the record's lock and hold up its whole batch, or make the transaction conflict.
    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction.load(Ordering::Relaxed)
    }
}

impl HeldTurn {
    pub fn committed(&mut self, stamp: Stamp) {
        *self.last_commit = stamp;
    }

    /// Its transaction has ended, though the turn is kept.
    pub fn leave_transaction(&self) {
        self.turn.in_transaction.store(false, Ordering::Relaxed);
    }
}

impl Drop for HeldTurn {
    fn drop(&mut self) {
        self.leave_transaction();
    }
}

pub(crate) const ASKED_TWICE: &str = "it asked for a second transaction in one attempt; pass the first one on instead";

/// What an attempt and its engine share.
pub(crate) struct TransactionSlot {
    /// The record to lock and check. The test kit keeps its records elsewhere, and has none.
    instance: Option<InstanceKey>,
    turn: Arc<Turn>,
    time_limit: Duration,
    usage: Mutex<Usage>,
    asked: Notify,
    begun: Notify,
}

/// What the attempt has asked for.
#[derive(Default)]
pub(crate) struct Usage {
    pub requests: u32,
    pub ticket: Option<(Stub, HeldTurn)>,
}

/// What has taken too long.
pub(crate) enum Overrun {
    Beginning,
    Transaction,
}

impl TransactionSlot {
    pub fn new(instance: Option<InstanceKey>, turn: Arc<Turn>, time_limit: Duration) -> Arc<Self> {
        let (usage, asked, begun) = Default::default();
        Arc::new(Self { instance, turn, time_limit, usage, asked, begun })
    }

    pub async fn ticket(self: &Arc<Self>) -> Result<Ticket, ActionError> {
        let is_first = {
            let mut usage = locked(&self.usage);
            usage.requests = usage.requests.saturating_add(1);
            usage.requests == 1
        };
        if !is_first {
            return Err(ASKED_TWICE.into());
        }
        self.turn.catch_up().await;
        let turn = self.turn.take().await;
        let record = self.instance.clone().map(|instance| (instance, *turn.last_commit));
        let (ticket, stub) = Ticket::new(record, self.time_limit);
        locked(&self.usage).ticket = Some((stub, turn));
        self.asked.notify_one();
        let slot = Arc::downgrade(self);
        Ok(ticket.when_lent(move || {
            if let Some(slot) = slot.upgrade() {
                slot.turn.in_transaction.store(true, Ordering::Relaxed);
                slot.begun.notify_one();
            }
        }))
    }

    /// Returns once a transaction has taken `time_to_begin` without beginning, or has been open for its time limit.
    pub async fn overrun(&self, time_to_begin: Duration) -> Overrun {
        self.asked.notified().await;
        if tokio::time::timeout(time_to_begin, self.begun.notified()).await.is_err() {
            return Overrun::Beginning;
        }
        tokio::time::sleep(self.time_limit).await;
        Overrun::Transaction
    }

    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut locked(&self.usage))
    }
}

// Its locks guard no half-made change, and `Step` was unwind safe before it had a slot.
impl std::panic::RefUnwindSafe for TransactionSlot {}
