//! Callers who each place one order after another, and what they saw.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{BoxFuture, try_join_all};
use serde::{Deserialize, Serialize};

pub const WARM_UP: Duration = Duration::from_secs(1);
const TURN: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;

/// An id that no other order of any process has.
pub fn new_id() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{}-{:09}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A way to place orders.
#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    callers: usize,
    orders_a_call: usize,
    call: Arc<dyn Fn(usize) -> BoxFuture<'static, Result<()>> + Send + Sync>,
}

impl Contender {
    /// `call` gets the number of its caller, and returns when its order is complete and durable.
    pub fn new<F>(name: &'static str, callers: usize, call: impl Fn(usize) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { name, callers, orders_a_call: 1, call: Arc::new(move |caller| Box::pin(call(caller))) }
    }

    pub fn in_batches_of(self, orders_a_call: usize) -> Self {
        Self { orders_a_call, ..self }
    }

    /// No call starts after `time`, and the clock runs until the last has returned.
    pub async fn run(&self, time: Duration) -> Result<Sample> {
        let start = Instant::now();
        let caller = |number| {
            let call = Arc::clone(&self.call);
            tokio::spawn(async move {
                let mut latencies = Latencies::default();
                while start.elapsed() < time {
                    latencies.time(call(number)).await?;
                }
                anyhow::Ok(latencies)
            })
        };
        let latencies: Latencies =
            try_join_all((0..self.callers).map(caller)).await?.into_iter().collect::<Result<_>>()?;
        let orders = latencies.0.len() * self.orders_a_call;
        Ok(Sample { rate: orders as f64 / start.elapsed().as_secs_f64(), orders, latencies })
    }
}

/// The contenders take turns, so that a slow spell of the disk falls on all of them. Each gets its median rate.
pub async fn race<const N: usize>(contenders: &[Contender; N]) -> Result<[Sample; N]> {
    let mut turns = [const { Vec::new() }; N];
    for contender in contenders {
        contender.run(WARM_UP).await?;
    }
    for _ in 0..ROUNDS {
        for (contender, turns) in contenders.iter().zip(&mut turns) {
            turns.push(contender.run(TURN).await?);
        }
    }
    Ok(turns.map(|mut turns| {
        turns.sort_by(|left, right| left.rate.total_cmp(&right.rate));
        Sample { rate: turns[ROUNDS / 2].rate, ..Sample::sum(turns) }
    }))
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    /// Orders a second.
    pub rate: f64,
    pub orders: usize,
    pub latencies: Latencies,
}

impl Sample {
    /// Of samples that were taken at the same time.
    pub fn sum(samples: Vec<Self>) -> Self {
        Self {
            rate: samples.iter().map(|sample| sample.rate).sum(),
            orders: samples.iter().map(|sample| sample.orders).sum(),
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
