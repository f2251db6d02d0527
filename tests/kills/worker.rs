//! A worker process, written as a user would: it takes orders from a queue, and its actions call the bank.

use std::path::PathBuf;
use std::time::Duration;

use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_runtime::{ActionError, ActionResult, Builder, Engine, Error, Machine, StartError, Step};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::bank::{self, Effect, Order, Posting, Request};
use crate::flow::{BRANCHES, Branch, BranchEvent, Payment, Transfer, TransferActions, TransferEvent};

pub const BRIEF: &str = "MACHINE_TEST_WORKER";
pub const CALLERS: usize = 6;
const PAUSE_AFTER_AN_ERROR: Duration = Duration::from_millis(100);
const SIGXFSZ: i32 = 25;

#[derive(Clone, Serialize, Deserialize)]
pub struct Brief {
    pub store: String,
    pub redis: Option<String>,
    pub bank: PathBuf,
    pub lease: Duration,
    /// Whether it marks each transfer with a feed, which raises the format of its record.
    pub has_feed: bool,
}

impl Brief {
    pub fn of_this_process() -> Option<Self> {
        std::env::var(BRIEF).ok().map(|brief| serde_json::from_str(&brief).unwrap())
    }

    /// A worker must not outlive its test.
    async fn ask<T: DeserializeOwned>(&self, request: Request) -> T {
        bank::call(&self.bank, &request).await.unwrap_or_else(|error| die(&format!("the bank is gone: {error}")))
    }

    async fn post(&self, step: &mut Step<Transfer>, effect: Effect) -> ActionResult {
        let (key, undoes) = (step.key().to_string(), step.undoes().map(|key| key.to_string()));
        step.ctx.keys.push(key.clone());
        let accepted = self.ask(Request::Post(Posting { transfer: step.ctx.number, effect, key, undoes })).await;
        if accepted { Ok(()) } else { Err(ActionError::permanent("the account is closed")) }
    }

    async fn start<M: Machine>(&self, builder: impl Fn() -> Builder<M>) -> Engine<M> {
        let start = async || {
            let builder = builder();
            #[cfg(feature = "servers")]
            let builder = match &self.redis {
                Some(url) => builder.lock(machine_redis::RedisLock::connect(url).await?),
                None => builder,
            };
            let brisk = builder.lease(self.lease).store_timeout(self.lease + Duration::from_secs(4));
            match brisk.inbox_capacity(1_000_000).start().await {
                Err(StartError::Store { error, .. }) => Err(error),
                started => Ok(started.unwrap()),
            }
        };
        self.insist(start).await
    }

    /// On a busy computer, a login or a first call can time out.
    async fn insist<T>(&self, attempt: impl AsyncFn() -> Result<T, StoreError>) -> T {
        loop {
            match attempt().await {
                Err(error) if error.kind() == StoreErrorKind::Unavailable => {
                    self.ask::<()>(Request::StoreFailed(error.to_string())).await;
                    tokio::time::sleep(PAUSE_AFTER_AN_ERROR).await;
                }
                result => return result.unwrap(),
            }
        }
    }
}

impl TransferActions for Brief {
    async fn debit(&self, step: &mut Step<Transfer>) -> ActionResult {
        self.post(step, Effect::Debit).await
    }

    async fn credit(&self, step: &mut Step<Transfer>) -> ActionResult {
        self.post(step, Effect::Credit).await
    }

    async fn refund(&self, step: &mut Step<Transfer>) -> ActionResult {
        self.post(step, Effect::Refund).await
    }

    async fn report(&self, step: &mut Step<Transfer>) -> ActionResult {
        let number = step.ctx.number;
        step.send::<Branch>((number % BRANCHES).to_string(), BranchEvent::Report(number))?;
        self.post(step, Effect::Report).await
    }
}

pub async fn run(brief: Brief) {
    // A panic that the engine or tokio would catch must fail the test too.
    std::panic::set_hook(Box::new(|panic| die(&panic.to_string())));
    // With a handler, a write past the limit on a file's size fails instead of ending the process.
    let _handler = signal(SignalKind::from_raw(SIGXFSZ)).unwrap();

    let store = brief.insist(async || machine_any::connect(&brief.store).await).await;
    let branches = brief.start(|| Branch::engine(store.clone(), ())).await;
    let transfers = || {
        let transfers = Transfer::engine(store.clone(), brief.clone());
        if brief.has_feed { transfers.feed_elsewhere("audit") } else { transfers }
    };
    let transfers = brief.start(transfers).await;
    let callers: JoinSet<_> = (0..CALLERS).map(|_| take_orders(brief.clone(), transfers.clone())).collect();
    callers.join_all().await;
    transfers.shutdown().await;
    branches.shutdown().await;
}

async fn take_orders(brief: Brief, transfers: Engine<Transfer>) {
    while let Some(order) = brief.ask(Request::NextOrder).await {
        let result = match order {
            Order::Begin(number) => {
                let create = transfers.create(number.to_string(), Payment::numbered(number));
                create.fire(TransferEvent::Begin).key("begin").await.map(drop)
            }
            Order::Confirm(number) => {
                transfers.send(number.to_string(), TransferEvent::Confirm).key("confirm").await.map(drop)
            }
        };
        match result {
            Ok(()) => brief.ask(Request::Acknowledge(order)).await,
            Err(error) if error.committed() => brief.ask(Request::Acknowledge(order)).await,
            Err(Error::Conflict { .. }) => {}
            Err(error @ (Error::Store { .. } | Error::OutcomeUnknown { .. })) => {
                brief.ask::<()>(Request::StoreFailed(error.to_string())).await;
                tokio::time::sleep(PAUSE_AFTER_AN_ERROR).await;
            }
            Err(error) => panic!("{order:?}: {error}"),
        }
    }
}

pub fn die(reason: &str) -> ! {
    eprintln!("a worker failed: {reason}");
    std::process::exit(1)
}
