//! What one event costs.

use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::graph::Graph;
use crate::source::Library;
use crate::{Result, contenders, report};

/// The argument with which the program runs one contender once.
pub const UNDER_CALLGRIND: &str = "--once";
const EVENTS: u32 = 1_000_000;
const ROUNDS: usize = 31;

/// One library's machine. The build script implements it.
pub trait Contender: 'static {
    type Event: Copy;

    fn new() -> Self;
    fn event(index: usize, sequence: u32) -> Self::Event;
    fn fire(&mut self, event: Self::Event) -> bool;
    fn state(&self) -> usize;
    /// The context's last sequence number and count of other events.
    fn totals(&self) -> (u32, u32);
}

/// A contender with its events, checked and ready to be timed.
struct Entry {
    run: Box<dyn Fn() -> usize>,
    bytes: usize,
}

type Prepare = fn(&Graph) -> Entry;
/// A title, a graph and its contenders.
type Work = (&'static str, Graph, Vec<(Library, Prepare)>);

fn works() -> [Work; 3] {
    use contenders::*;
    let bare: [(Library, Prepare); _] = [
        (Library::Machine, prepare::<machine::Contender>),
        (Library::ByHand, prepare::<by_hand::Contender>),
        (Library::Smlang, prepare::<smlang::Contender>),
        (Library::Statig, prepare::<statig::Contender>),
        (Library::RustFsm, prepare::<rust_fsm::Contender>),
        (Library::Table, prepare::<table::Contender>),
    ];
    let guarded: [(Library, Prepare); _] = [
        (Library::Machine, prepare::<guarded_machine::Contender>),
        (Library::ByHand, prepare::<guarded_by_hand::Contender>),
        (Library::Smlang, prepare::<guarded_smlang::Contender>),
        (Library::Statig, prepare::<guarded_statig::Contender>),
    ];
    let carrying: [(Library, Prepare); _] = [
        (Library::Machine, prepare::<carrying_machine::Contender>),
        (Library::ByHand, prepare::<carrying_by_hand::Contender>),
        (Library::Statig, prepare::<carrying_statig::Contender>),
    ];
    [
        ("`fire` on the TCP graph, a million random valid events", Graph::tcp(), bare.into()),
        ("The same with guards, payloads and actions", Graph::tcp().guarded(), guarded.into()),
        ("The same with a socket in each state, and frames that move", Graph::tcp().guarded(), carrying.into()),
    ]
}

/// Makes the seeded random walk that every contender gets, and checks that this one follows it.
fn prepare<C: Contender>(graph: &Graph) -> Entry {
    let choices: Vec<Vec<_>> = (0..graph.states.len()).map(|state| graph.rows_of(state).collect()).collect();
    let (mut random, mut machine, mut totals) = (fastrand::Rng::with_seed(9293), C::new(), (0, 0));
    let mut step = |sequence| {
        let row = random.choice(&choices[machine.state()]).expect("no state of the graph is terminal");
        let event = C::event(row.event, sequence);
        if graph.has_payload(row.event) {
            totals.0 = sequence + 1;
        } else if graph.guarded {
            totals.1 += 1;
        }
        assert!(machine.fire(event));
        assert_eq!((machine.state(), machine.totals()), (row.target, totals));
        event
    };
    let events: Vec<_> = (0..EVENTS).map(&mut step).collect();
    Entry { run: Box::new(move || measured::<C>(&events)), bytes: size_of::<C>() }
}

/// The machine stays in memory, as one in a connection's struct does. Otherwise the optimizer merges it with the loop.
#[inline(never)]
fn measured<C: Contender>(events: &[C::Event]) -> usize {
    let mut machine = C::new();
    let machine = black_box(&mut machine);
    for (taken, &event) in events.iter().enumerate() {
        if !machine.fire(event) {
            return taken;
        }
        black_box(());
    }
    events.len()
}

pub fn run_once(work: usize, contender: usize) -> Result {
    let works = works();
    let (_, graph, contenders) = works.get(work).ok_or("there is no such work")?;
    let (_, prepare) = contenders.get(contender).ok_or("there is no such contender")?;
    black_box((prepare(graph).run)());
    Ok(())
}

fn instructions(work: usize, contender: usize) -> Result<f64> {
    let mut callgrind = Command::new("valgrind");
    callgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--toggle-collect=*dispatch::measured*"]);
    callgrind.arg(std::env::current_exe()?).args([UNDER_CALLGRIND, &work.to_string(), &contender.to_string()]);
    let log = String::from_utf8(report::output(&mut callgrind)?.stderr)?;
    let count = log.lines().find_map(|line| line.split_once("Collected :")?.1.trim().parse::<f64>().ok());
    Ok(count.filter(|count| *count > 0.0).ok_or(format!("callgrind counted nothing:\n{log}"))? / f64::from(EVENTS))
}

/// Each entry's median CPU time for an event, from rounds in which they take turns.
fn nanoseconds(entries: &[Entry]) -> Result<Vec<f64>> {
    let now = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
    let mut times = vec![Vec::new(); entries.len()];
    for _ in 0..ROUNDS {
        for (entry, times) in entries.iter().zip(&mut times) {
            let start = now()?;
            assert_eq!((entry.run)(), EVENTS as usize);
            times.push(now()? - start);
        }
    }
    let median = |mut times: Vec<Duration>| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64();
    Ok(times.into_iter().map(|times| median(times) * 1e9 / f64::from(EVENTS)).collect())
}

pub fn report() -> Result {
    for (work, (title, graph, contenders)) in works().into_iter().enumerate() {
        let entries: Vec<_> = contenders.iter().map(|(_, prepare)| prepare(&graph)).collect();
        let times = nanoseconds(&entries)?;
        let counts = (0..entries.len()).map(|contender| instructions(work, contender)).collect::<Result<Vec<_>>>()?;
        let allocations = |entry: &Entry| allocation_counter::measure(|| _ = (entry.run)()).count_total;

        report::heading(title, &["ns an event", "instructions", "allocations", "bytes"]);
        for (index, ((library, _), entry)) in contenders.iter().zip(&entries).enumerate() {
            let (time, count) = (format!("{:.2}", times[index]), format!("{:.1}", counts[index]));
            report::row(library.name(), &[time, count, allocations(entry).to_string(), entry.bytes.to_string()]);
        }
        if graph.guarded {
            report::target("instructions, of the hand-written match's", counts[0] / counts[1], 1.05);
            report::target("time, of statig's", times[0] / times[times.len() - 1], 1.0);
        } else {
            report::target("time, of the hand-written match's", times[0] / times[1], 0.8);
            let best_peer = counts[2..5].iter().copied().fold(f64::INFINITY, f64::min);
            report::target("instructions, of the best peer's", counts[0] / best_peer, 0.99);
            report::target("bytes", entries[0].bytes as f64, 1.0);
        }
        report::target("allocations", allocations(&entries[0]) as f64, 0.0);
    }
    Ok(())
}
