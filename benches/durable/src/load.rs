//! Callers who each place one order after another, and what they saw.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde::{Deserialize, Serialize};

pub const WARM_UP: Duration = Duration::from_secs(1);
const TURN: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;

/// A count at its full size, or a hundredth of that in a trial that only shows that the code runs.
pub fn sized(count: usize) -> usize {
    if std::env::var_os("BENCH_TRIAL").is_some() { count.div_ceil(100) } else { count }
}

/// An id that no other order of any process has.
pub fn new_id() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{}-{:09}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A way to place orders.
#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    turn: Arc<dyn Fn(Duration) -> BoxFuture<'static, Result<Sample>> + Send + Sync>,
}

impl Contender {
    /// `call` gets the number of its caller, and returns when its order is complete and durable.
    pub fn new<F>(name: &'static str, callers: usize, call: impl Fn(usize) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let call = Arc::new(call);
        Self::from_turns(name, move |time| keep_calling(call.clone(), callers, time))
    }

    /// `turn` places orders for the time that it is given, and measures them itself.
    pub fn from_turns<F>(name: &'static str, turn: impl Fn(Duration) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Sample>> + Send + 'static,
    {
        Self { name, turn: Arc::new(move |time| Box::pin(turn(time))) }
    }

    /// Each call places this many orders.
    pub fn in_batches_of(self, orders: usize) -> Self {
        Self::from_turns(self.name, move |time| {
            (self.turn)(time).map_ok(move |calls| Sample { rate: calls.rate * orders as f64, ..calls })
        })
    }

    pub async fn run(&self, time: Duration) -> Result<Sample> {
        (self.turn)(time).await
    }
}

/// No call starts after `time`, and the clock runs until the last has returned.
async fn keep_calling<C, F>(call: Arc<C>, callers: usize, time: Duration) -> Result<Sample>
where
    C: Fn(usize) -> F + Send + Sync + 'static,
    F: Future<Output = Result<()>> + Send + 'static,
{
    let start = Instant::now();
    let caller = |number| {
        let call = call.clone();
        tokio::spawn(async move {
            let mut latencies = Latencies::default();
            while start.elapsed() < time {
                latencies.time(call(number)).await?;
            }
            anyhow::Ok(latencies)
        })
    };
    let latencies: Latencies = try_join_all((0..callers).map(caller)).await?.into_iter().collect::<Result<_>>()?;
    Ok(Sample { rate: latencies.0.len() as f64 / start.elapsed().as_secs_f64(), latencies })
}

/// The contenders take turns, so that a slow spell of the disk falls on all of them. Each gets its median rate.
pub async fn race(contenders: &[Contender]) -> Result<Vec<Sample>> {
    let mut turns: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    for contender in contenders {
        contender.run(WARM_UP).await?;
    }
    for _ in 0..sized(ROUNDS) {
        for (contender, turns) in contenders.iter().zip(&mut turns) {
            turns.push(contender.run(TURN).await?);
        }
    }
    let median = |mut turns: Vec<Sample>| {
        turns.sort_by(|left, right| left.rate.total_cmp(&right.rate));
        Sample { rate: turns[turns.len() / 2].rate, ..Sample::sum(turns) }
    };
    Ok(turns.into_iter().map(median).collect())
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    /// Orders a second.
    pub rate: f64,
    pub latencies: Latencies,
}

impl Sample {
    /// Of samples that were taken at the same time.
    pub fn sum(samples: Vec<Self>) -> Self {
        Self {
            rate: samples.iter().map(|sample| sample.rate).sum(),
            latencies: samples.into_iter().map(|sample| sample.latencies).collect(),
        }
    }
}

/// In milliseconds.
#[derive(Default, Serialize, Deserialize)]
pub struct Latencies(Vec<f32>);

impl Latencies {
    pub fn push(&mut self, latency: Duration) {
        self.0.push(latency.as_secs_f32() * 1000.0);
    }

    pub async fn time<T>(&mut self, call: impl IntoFuture<Output = T>) -> T {
        let start = Instant::now();
        let output = call.await;
        self.push(start.elapsed());
        output
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f32::total_cmp);
        sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).map_or(f64::NAN, |&time| time.into())
    }
}

impl FromIterator<Self> for Latencies {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}
