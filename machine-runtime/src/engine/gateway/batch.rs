//! Group commit: requests that wait while a batch is under way go together in the next, with no delay added.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::store::InstanceKey;
use crate::sync::locked;

const MAX_BATCH: usize = 256;
const MAX_BATCH_BYTES: usize = 4 << 20;
const MAX_LANES: usize = 4;
const MAX_YIELDS: usize = 4;
/// A batch that takes this long may be stuck behind a lock, and should not hold up all the others.
const SLOW: Duration = Duration::from_millis(100);

/// A store operation that takes many requests at once.
pub(super) trait Operation: Send + Sync + 'static {
    type Request: Send + Sync;
    type Answer: Send;
    /// Whether a batch may name an instance only once.
    const EXCLUSIVE: bool;

    fn instance(request: &Self::Request) -> &InstanceKey;
    fn bytes(request: &Self::Request) -> usize;
    /// One answer a request. The requests are sorted by instance.
    fn run(&self, requests: Vec<Self::Request>) -> impl Future<Output = Vec<Self::Answer>> + Send;
}

type Waiting<O> = (<O as Operation>::Request, oneshot::Sender<<O as Operation>::Answer>);

pub(super) struct Batcher<O: Operation> {
    operation: O,
    queue: Mutex<Queue<O>>,
}

struct Queue<O: Operation> {
    waiting: VecDeque<Waiting<O>>,
    /// The tasks that are sending batches.
    lanes: usize,
    last_sent: Instant,
}

impl<O: Operation> Batcher<O> {
    pub fn new(operation: O) -> Arc<Self> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), lanes: 0, last_sent: Instant::now() });
        Arc::new(Self { operation, queue })
    }

    /// `None` if the runtime is shutting down.
    pub async fn submit(self: &Arc<Self>, request: O::Request) -> Option<O::Answer> {
        let (sender, answer) = oneshot::channel();
        locked(&self.queue).waiting.push_back((request, sender));
        self.open_lane_if_needed();
        answer.await.ok()
    }

    /// A request that is being repeated goes `alone`. Its batch may have failed for another's sake, as when somebody
    /// has locked one of the rows, and would fail again.
    pub async fn submit_or_run_alone(self: &Arc<Self>, request: O::Request, alone: bool) -> Option<O::Answer> {
        if alone { Box::pin(self.operation.run(vec![request])).await.pop() } else { self.submit(request).await }
    }

    fn open_lane_if_needed(self: &Arc<Self>) {
        let mut queue = locked(&self.queue);
        let backed_up = || queue.waiting.len() >= MAX_BATCH * queue.lanes || queue.last_sent.elapsed() >= SLOW;
        if !queue.waiting.is_empty() && queue.lanes < MAX_LANES && backed_up() {
            queue.lanes += 1;
            queue.last_sent = Instant::now();
            drop(queue);
            tokio::spawn(Lane { batcher: self.clone(), open: true }.run());
        }
    }
}

struct Lane<O: Operation> {
    batcher: Arc<Batcher<O>>,
    open: bool,
}

impl<O: Operation> Lane<O> {
    async fn run(mut self) {
        while let Some(batch) = self.next_batch() {
            let mut parts = (Vec::with_capacity(batch.len()), Vec::with_capacity(batch.len()));
            parts.extend(batch);
            let (requests, senders) = parts;
            let answers = self.send(requests).await;
            let crowd = (senders.len() > 1).then(|| (self.waiting() + senders.len()).min(MAX_BATCH));
            for (sender, answer) in senders.into_iter().zip(answers) {
                // A caller that has gone no longer wants its answer.
                let _ = sender.send(answer);
            }
            if let Some(crowd) = crowd {
                self.gather(crowd).await;
            }
        }
    }

    async fn send(&self, requests: Vec<O::Request>) -> Vec<O::Answer> {
        let mut sending = pin!(self.batcher.operation.run(requests));
        loop {
            match timeout(SLOW, &mut sending).await {
                Ok(answers) => return answers,
                // Those who queued up behind this batch must not depend on a newcomer to open another lane.
                Err(_) => self.batcher.open_lane_if_needed(),
            }
        }
    }

    /// Those just answered are about to ask again. Without this they would miss the next batch.
    async fn gather(&self, crowd: usize) {
        for _ in 0..MAX_YIELDS {
            if self.waiting() >= crowd {
                break;
            }
            tokio::task::yield_now().await;
        }
    }

    fn waiting(&self) -> usize {
        locked(&self.batcher.queue).waiting.len()
    }

    fn next_batch(&mut self) -> Option<Vec<Waiting<O>>> {
        let mut queue = locked(&self.batcher.queue);
        // Behind a store that hangs, the reads of callers who gave up would pile up without end.
        while !O::EXCLUSIVE && queue.waiting.front().is_some_and(|(_, caller)| caller.is_closed()) {
            queue.waiting.pop_front();
        }
        if queue.waiting.is_empty() {
            queue.lanes -= 1;
            self.open = false;
            return None;
        }
        queue.last_sent = Instant::now();
        let mut bytes = 0;
        let fits = |(request, _): &&Waiting<O>| {
            let room = bytes < MAX_BATCH_BYTES;
            bytes += O::bytes(request);
            room
        };
        let count = queue.waiting.iter().take(MAX_BATCH).take_while(fits).count();
        let mut batch = Vec::with_capacity(count);
        batch.extend(queue.waiting.drain(..count));
        batch.sort_by(|(left, _), (right, _)| O::instance(left).cmp(O::instance(right)));

        if O::EXCLUSIVE {
            let mut last = None;
            let is_repeat = |(request, _): &mut Waiting<O>| {
                last.replace(O::instance(request).clone()).is_some_and(|last| last == *O::instance(request))
            };
            queue.waiting.extend(batch.extract_if(.., is_repeat));
        }
        Some(batch)
    }
}

/// A lane dies with the runtime that it was spawned on, which an engine shared between runtimes outlives.
impl<O: Operation> Drop for Lane<O> {
    fn drop(&mut self) {
        if self.open {
            let mut queue = locked(&self.batcher.queue);
            queue.lanes -= 1;
            if queue.lanes == 0 {
                queue.waiting.clear();
            }
        }
    }
}
