//! The world outside the workers: a queue that repeats an order until it is acknowledged, and a ledger that applies each
//! key once. Workers call it through a Unix socket, in JSON. The first release's workers call it too, so requests keep
//! their form.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;

use crate::flow::{ACCOUNTS, Payment};

pub const OPENING_BALANCE: i64 = 1_000_000;
/// The answer to a posting takes up to this long, so that workers spend much of their time in actions.
pub const SLOWEST_ANSWER_MS: u64 = 20;
const REDELIVER_AFTER: Duration = Duration::from_secs(1);
/// Keeps new orders from outrunning the work that engines do in the background.
const MAX_OPEN_TRANSFERS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    Begin(usize),
    Confirm(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Debit,
    Credit,
    Refund,
    Report,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posting {
    pub transfer: usize,
    pub effect: Effect,
    pub key: String,
    pub undoes: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with an order, or with none once the bank has shut.
    NextOrder,
    Acknowledge(Order),
    StoreFailed(String),
    /// Answered with whether the bank accepts it.
    Post(Posting),
}

#[derive(Default)]
pub struct Books {
    pub takes_new_transfers: bool,
    pub holds_confirmations: bool,
    pub is_shut: bool,
    /// What the ledger has applied, for each transfer.
    pub transfers: Vec<Vec<Posting>>,
    pub balances: [i64; ACCOUNTS],
    pub reported: usize,
    pub acknowledged: usize,
    /// Postings whose key the ledger had seen before.
    pub repeats: usize,
    pub store_errors: Vec<String>,
    /// Each with the time of its next delivery.
    pub unacknowledged: BTreeMap<Order, Instant>,
    /// By process id.
    pub workers: BTreeMap<u32, Calls>,
    keys: HashSet<String>,
}

#[derive(Default)]
pub struct Calls {
    /// The transfer of each posting that the worker sent.
    pub sent: Vec<usize>,
    pub unanswered: usize,
    pub acknowledged: usize,
}

impl Books {
    pub fn calls(&mut self, worker: u32) -> &mut Calls {
        self.workers.entry(worker).or_default()
    }

    fn next_order(&mut self) -> Option<Order> {
        let now = Instant::now();
        let mut due = self.unacknowledged.iter().filter(|(_, due)| **due <= now).map(|(order, _)| *order);
        let due = due.find(|order| !self.holds_confirmations || matches!(order, Order::Begin(_)));
        let order = due.or_else(|| self.new_transfer())?;
        // Some orders go to a second caller at once, so that workers race.
        self.unacknowledged.insert(order, if fastrand::u8(..4) == 0 { now } else { now + REDELIVER_AFTER });
        Some(order)
    }

    fn new_transfer(&mut self) -> Option<Order> {
        let number = self.transfers.len();
        (self.takes_new_transfers && number < self.reported + MAX_OPEN_TRANSFERS).then(|| {
            self.transfers.push(Vec::new());
            Order::Begin(number)
        })
    }

    /// The order is never delivered again, so if the store loses it, it stays lost.
    fn acknowledge(&mut self, worker: u32, order: Order) {
        self.calls(worker).acknowledged += 1;
        if self.unacknowledged.remove(&order).is_some() {
            self.acknowledged += 1;
            if let Order::Begin(number) = order {
                self.unacknowledged.insert(Order::Confirm(number), Instant::now());
            }
        }
    }

    fn post(&mut self, posting: Posting) -> bool {
        let payment = Payment::numbered(posting.transfer);
        if posting.effect == Effect::Credit && payment.bounces() {
            return false;
        }
        if !self.keys.insert(posting.key.clone()) {
            self.repeats += 1;
            return true;
        }
        match posting.effect {
            Effect::Debit => self.balances[payment.from] -= payment.amount,
            Effect::Credit => self.balances[payment.to] += payment.amount,
            Effect::Refund => self.balances[payment.from] += payment.amount,
            Effect::Report => self.reported += 1,
        }
        self.transfers[posting.transfer].push(posting);
        true
    }
}

#[derive(Clone)]
pub struct Bank {
    pub socket: PathBuf,
    books: Arc<Mutex<Books>>,
}

impl Bank {
    pub fn open(folder: &Path) -> Self {
        let books = Books { takes_new_transfers: true, balances: [OPENING_BALANCE; ACCOUNTS], ..Books::default() };
        let bank = Self { socket: folder.join("bank"), books: Arc::new(Mutex::new(books)) };
        let listener = UnixListener::bind(&bank.socket).unwrap();
        let teller = bank.clone();
        tokio::spawn(async move {
            loop {
                // A call fails when its worker is killed.
                tokio::spawn(teller.clone().serve(listener.accept().await.unwrap().0));
            }
        });
        bank
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    async fn serve(self, mut stream: UnixStream) -> io::Result<()> {
        let worker = stream.peer_cred()?.pid().unwrap().unsigned_abs();
        let answer = match receive(&mut stream).await? {
            Request::NextOrder => json!(self.next_order().await),
            Request::Post(posting) => json!(self.post(worker, posting).await),
            Request::Acknowledge(order) => {
                self.books().acknowledge(worker, order);
                Value::Null
            }
            Request::StoreFailed(error) => {
                self.books().store_errors.push(error);
                Value::Null
            }
        };
        send(&mut stream, &answer).await
    }

    async fn next_order(&self) -> Option<Order> {
        while !self.books().is_shut {
            if let Some(order) = self.books().next_order() {
                return Some(order);
            }
            sleep(Duration::from_millis(20)).await;
        }
        None
    }

    async fn post(&self, worker: u32, posting: Posting) -> bool {
        let accepted = {
            let mut books = self.books();
            books.calls(worker).sent.push(posting.transfer);
            books.calls(worker).unanswered += 1;
            books.post(posting)
        };
        sleep(Duration::from_millis(fastrand::u64(..=SLOWEST_ANSWER_MS))).await;
        self.books().calls(worker).unanswered -= 1;
        accepted
    }
}

pub async fn call<T: DeserializeOwned>(socket: &Path, request: &Request) -> io::Result<T> {
    let mut stream = UnixStream::connect(socket).await?;
    send(&mut stream, request).await?;
    receive(&mut stream).await
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&serde_json::to_vec(message)?).await?;
    stream.shutdown().await
}

async fn receive<T: DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).await?;
    Ok(serde_json::from_slice(&bytes)?)
}
