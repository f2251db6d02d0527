//! The attempts that one task is making side by side, from their start until their endings are committed.

use std::convert::Infallible;
use std::future::pending;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use machine_step::configuration::Cut;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::super::attempt::{Attempted, Ending};
use super::super::transaction::Open;
use super::super::{LastCommit, store_failed};
use super::{Exit, Lanes};
use crate::api::action::Cancellation;
use crate::engine::limits::{Admission, Slot, is_limited};
use crate::step::{Invocation, Outlook};

pub(super) struct Jobs<'a> {
    all: Vec<Job>,
    to_run: mpsc::UnboundedSender<BoxFuture<'a, Finished>>,
    finished: mpsc::UnboundedReceiver<Finished>,
}

pub(super) struct Job {
    pub call: Invocation,
    cut: watch::Sender<Option<Cut>>,
    pub began: Instant,
    /// How it has ended, if it has.
    pub ending: Option<Ending>,
    pub transaction: Option<Open>,
    pub slot: Option<Slot>,
}

pub(super) struct Finished {
    key: u64,
    result: Result<Attempted, Ending>,
    slot: Option<Slot>,
}

impl<'a> Jobs<'a> {
    /// The future makes the attempts, for as long as it is polled.
    pub fn new() -> (Self, impl Future<Output = Infallible> + 'a) {
        let ((to_run, mut new), (report, finished)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let runner = async move {
            let mut running = FuturesUnordered::<BoxFuture<'a, Finished>>::new();
            loop {
                tokio::select! {
                    biased;
                    Some(job) = new.recv() => running.push(job),
                    Some(finished) = running.next() => drop(report.send(finished)),
                    else => pending::<()>().await,
                }
            }
        };
        (Self { all: Vec::new(), to_run, finished }, runner)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn running(&self) -> usize {
        self.all.iter().filter(|job| job.ending.is_none()).count()
    }

    pub fn has(&self, key: u64) -> bool {
        self.all.iter().any(|job| job.call.key == key)
    }

    pub fn get(&mut self, key: u64) -> Option<&mut Job> {
        self.all.iter_mut().find(|job| job.call.key == key)
    }

    pub fn remove(&mut self, key: u64) -> Option<Job> {
        Some(self.all.remove(self.all.iter().position(|job| job.call.key == key)?))
    }

    /// Forgets the endings that turn out to have been committed.
    pub fn keep_only(&mut self, running: &[u64]) {
        self.all.retain(|job| job.ending.is_none() || running.contains(&job.call.key));
    }

    /// An open transaction has the turn to commit, so it goes first.
    pub fn next_ending(&self) -> Option<u64> {
        let ended = self.all.iter().filter(|job| job.ending.is_some());
        ended.min_by_key(|job| job.transaction.is_none()).map(|job| job.call.key)
    }

    pub fn try_next(&mut self) -> Option<Finished> {
        self.finished.try_recv().ok()
    }

    pub async fn next(&mut self) -> Finished {
        match self.finished.recv().await {
            Some(finished) => finished,
            None => pending().await,
        }
    }

    pub fn tell_of_cuts(&self, outlook: &Outlook) {
        for attempt in outlook.attempts.iter().filter(|attempt| attempt.cut.is_some()) {
            let job = self.all.iter().find(|job| job.call.key == attempt.call.key);
            job.into_iter().for_each(|job| _ = job.cut.send_replace(attempt.cut));
        }
    }
}

impl Lanes<'_, '_, '_> {
    /// Starts the attempts that the `last` commit has marked as running.
    pub(super) async fn launch(&mut self, calls: Vec<Invocation>, last: LastCommit) -> Result<(), Exit> {
        let is_fresh = calls.is_empty() || last.fresh_until.is_some_and(|until| Instant::now() < until);
        if !is_fresh && !self.chain.lock.confirm().await.map_err(|error| store_failed(&error))? {
            return Err(Exit::TakenOver);
        }
        for call in calls {
            let chain = &mut self.chain;
            chain.draft.turn_to(&call);
            let (driver, wait, now) = (chain.driver, chain.draft.wait_of(call.key), chain.draft.now);
            let (cut, mut is_cut) = watch::channel(None);
            let mut attempt = chain.prepare(call.clone(), driver.program.context(&chain.draft.context)?, last);
            attempt.facts.cancellation = Some(Cancellation(is_cut.clone()));
            let (key, limited) = (call.key, chain.plan.action(&call.action).filter(|action| is_limited(action)));
            let job = async move {
                let mut slot = None;
                if let Some(action) = limited {
                    match driver.limits.admit(action, wait, now).await {
                        Admission::Now(held) => slot = held,
                        Admission::Later { pause, start } => {
                            return Finished { key, result: Err(Ending::NoTurn { pause, start }), slot };
                        }
                    }
                    attempt.facts.now = driver.time.now(now, last.answered);
                }
                if is_cut.borrow().is_some() {
                    return Finished { key, result: Err(Ending::Withdrawn), slot };
                }
                let grace = async {
                    if is_cut.wait_for(|cut| *cut == Some(Cut::Interrupted)).await.is_err() {
                        pending::<()>().await;
                    }
                    sleep(driver.settings.interrupt_grace).await;
                };
                Finished { key, result: Ok(driver.make_attempt(attempt, grace).await), slot }
            };
            drop(self.jobs.to_run.send(Box::pin(job)));
            self.jobs.all.push(Job { call, cut, began: Instant::now(), ending: None, transaction: None, slot: None });
        }
        Ok(())
    }

    /// Works out what is to be committed of an attempt that has finished.
    pub(super) async fn receive(&mut self, Finished { key, result, slot }: Finished) -> Result<(), Exit> {
        let Some(job) = self.jobs.get(key) else { return Ok(()) };
        self.chain.draft.turn_to(&job.call);
        let (ending, transaction) = match result {
            Err(ending) => (ending, None),
            // Another task has committed since, and the next write will find out what.
            Ok(Attempted::Stale) => (Ending::Withdrawn, None),
            Ok(attempted) => {
                let (ending, _, transaction) = self.chain.ending(&job.call, attempted).await?;
                (ending, transaction)
            }
        };
        (job.ending, job.transaction, job.slot) = (Some(ending), transaction, slot);
        Ok(())
    }
}
