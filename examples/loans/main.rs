//! Replays a log of loan applications through a durable machine, many cases at once.
//!
//! `cargo run --release --example loans -- LOG.csv STORE`, where STORE is a SQLite file or, with `--features servers`,
//! the URL of a database. Each event is fired under an idempotency key, so the replay may be repeated, killed and
//! started again, or run by several processes at once.
//!
//! The log has the columns `case,activity,timestamp,amount`, and the activities that start with `A_` in the BPI
//! Challenge 2012 log (B.F. van Dongen, doi:10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f).

mod loan;
mod log;

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use machine_runtime::{Engine, Error, Outcome};

use loan::{Funds, Lender, Loan, LoanState};
use log::{Activity, Cases, Line};

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Calls that overlap share a commit, so this is what makes the replay fast.
const CASES_AT_ONCE: usize = 512;
/// How long to wait for another process that is working on the same case.
const PATIENCE: Duration = Duration::from_secs(120);
const REFUSALS_SHOWN: u64 = 20;

#[derive(Default)]
struct Tally {
    applied: Cell<u64>,
    duplicates: Cell<u64>,
    refused: Cell<u64>,
}

async fn apply(loans: &Engine<Loan>, case: &str, line: &Line) -> Result<Outcome<LoanState>, Error<LoanState>> {
    let mut repeats = 0;
    loop {
        let result = match line.activity {
            Activity::Submit { amount } => {
                loans.create(case, Funds { requested: amount, ..Funds::default() }).key(&line.key).wait(PATIENCE).await
            }
            Activity::Fire(event) => loans.fire(case, event).key(&line.key).wait(PATIENCE).await,
        };
        match result {
            // The key makes it safe to ask again.
            Err(error) if error.is_transient() && repeats < 3 => repeats += 1,
            result => return result,
        }
    }
}

async fn replay(loans: &Engine<Loan>, cases: &Cases, progress: &ProgressBar) -> Fallible<Tally> {
    let tally = Tally::default();
    let replay_case = async |case: &str, lines: &[Line]| {
        for line in lines {
            let counter = match apply(loans, case, line).await {
                Ok(outcome) if outcome.duplicate => &tally.duplicates,
                Ok(_) => &tally.applied,
                Err(
                    refusal @ (Error::InvalidTransition { .. }
                    | Error::Finished { .. }
                    | Error::NotFound { .. }
                    | Error::AlreadyExists { .. }),
                ) => {
                    if tally.refused.get() < REFUSALS_SHOWN {
                        progress.suspend(|| eprintln!("line {} is refused: {refusal}", line.number));
                    }
                    &tally.refused
                }
                Err(error) => return Err(format!("line {}: {error}. Run this again to go on.", line.number)),
            };
            counter.update(|count| count + 1);
            progress.inc(1);
        }
        Ok(())
    };
    stream::iter(cases)
        .map(Ok)
        .try_for_each_concurrent(CASES_AT_ONCE, |(case, lines)| replay_case(case, lines))
        .await?;
    Ok(tally)
}

/// The states as the store has them.
async fn census(loans: &Engine<Loan>) -> Fallible<String> {
    let (mut funded, mut declined, mut cancelled, mut open) = (0, 0, 0, 0);
    for count in loans.admin().counts().await? {
        match count.state.parse()? {
            LoanState::Funded => funded += count.instances,
            LoanState::Declined => declined += count.instances,
            LoanState::Cancelled => cancelled += count.instances,
            _ => open += count.instances,
        }
    }
    Ok(format!("funded={funded} declined={declined} cancelled={cancelled} open={open}"))
}

async fn run() -> Fallible {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [log, store] = arguments.as_slice() else {
        return Err("usage: loans LOG.csv STORE, where STORE is a SQLite file or a database's URL".into());
    };
    let cases = log::read(Path::new(log)).map_err(|error| format!("{}: {error}", log.display()))?;
    let events = cases.values().map(|lines| lines.len() as u64).sum();

    let store = machine_any::connect(store.to_str().ok_or("the store's name is not UTF-8")?).await?;
    let loans = Loan::engine(store, Lender).lease(Duration::from_secs(3)).start().await?;
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left")?;
    let (progress, began) = (ProgressBar::new(events).with_style(style), Instant::now());
    let Tally { applied, duplicates, refused } = replay(&loans, &cases, &progress).await?;
    let seconds = began.elapsed().as_secs_f64();
    progress.finish_and_clear();

    println!("{events} events of {} cases in {seconds:.1} s: {:.0} a second", cases.len(), events as f64 / seconds);
    println!("applied={} duplicates={}", applied.get(), duplicates.get());
    println!("{} refused={}", census(&loans).await?, refused.get());
    loans.shutdown().await;
    Ok(())
}

#[tokio::main]
async fn main() {
    if let Err(error) = run().await {
        eprintln!("loans: {error}");
        std::process::exit(1);
    }
}
