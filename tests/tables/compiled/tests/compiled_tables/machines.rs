//! The generated machines, behind one trait.

#![allow(clippy::match_single_binding, reason = "a table may have no events")]

use std::convert::identity;
use std::ops::Range;

use futures_util::FutureExt;
use machine_runtime::{FireError, state_machine};

use crate::script::{Context, End, PAYLOAD};

pub trait Compiled {
    fn leaf(&self) -> &'static str;
    fn leaves(&self) -> Vec<String>;
    fn fire_named(&mut self, event: &str) -> End;
    /// `None` if the machine has no `resume`.
    fn try_resume(&mut self) -> Option<End>;
}

type Start = fn(Context) -> Option<Box<dyn Compiled>>;

include!(concat!(env!("OUT_DIR"), "/machines.rs"));

/// The seed's machine, unless its start fails.
pub fn start(seed: u64, context: Context) -> Option<Box<dyn Compiled>> {
    STARTS[(seed - SEEDS.start) as usize](context)
}

/// The same for the seed's chart.
pub fn start_chart(seed: u64, context: Context) -> Option<Box<dyn Compiled>> {
    CHART_STARTS[(seed - CHART_SEEDS.start) as usize](context)
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("no action waits")
}

fn ended<S, E>(result: Result<S, FireError<S, E>>) -> End {
    match result {
        Ok(_) => End::Rests,
        Err(FireError::StepLimit { .. }) => End::StepLimit,
        Err(_) => End::Fails,
    }
}
