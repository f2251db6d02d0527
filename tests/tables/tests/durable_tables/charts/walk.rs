//! A chart on two engines, under calls that overlap, failures and crashes, in virtual time.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use machine_random_tables::chart::Chart;
use machine_random_tables::survey::Tally;
use machine_runtime::__private::ActionFuture;
use machine_runtime::graph::{Graph, Rule, Trigger};
use machine_runtime::{Builder, Engine, EntryKind, Filter, Instance, MemoryStore, Status};
use machine_step::proof::{Method, Reach};
use tokio::time::sleep;

use super::breaches;
use super::service::{self, Event, Kid, Random, Service, State};
use crate::static_graph;

const WALKS: usize = 4;
const MOVES: usize = 25;
const ID: &str = "one";
/// Long enough for a lease to lapse, and for the longest backoff.
const LONG_WAIT: Duration = Duration::from_secs(90);

/// The leaves of each position that the proofs know.
type Known = Option<HashSet<Vec<String>>>;

pub fn walks(chart: &Chart, flat: &machine_graph::Graph, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let (table, graphs) = machine_graph::read(chart.tokens(), &mut Default::default());
    let graph = static_graph::graph(&table.expect("a table"), &graphs).expect("a table with states");
    let holds = |&(&rule, _): &(_, _)| breaches(flat, Method::Apart, rule).is_ok_and(|found| found.is_empty());
    let rules = flat.rules.iter().zip(graph.rules).filter(|_| !chart.settles).filter(holds);
    let rules: Vec<_> = rules.map(|(_, &rule)| rule).collect();
    let leaves = |states: &[usize]| {
        states.iter().filter(|&&state| !flat.is_fork(state)).map(|&state| flat.states[state].name.to_string()).collect()
    };
    let visits = Reach::by(Method::Whole, flat, &|_, _| true).ok().map(|reach| reach.visits);
    let known: Known = visits.map(|all| all.iter().map(|it| leaves(&[&[it.state], &it.active[..]].concat())).collect());
    tally.note("a rule that is proved", !rules.is_empty());
    for _ in 0..WALKS {
        Service::open(graph, rules.clone(), rng.fork());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let walked = runtime.expect("a runtime").block_on(walk(chart, graph, &known, rng, tally));
        let (breach, story) = service::with(|service| (service.breach.take(), service.story.join("\n")));
        breach.map_or(walked, Err).map_err(|problem| format!("{problem}\n{story}"))?;
    }
    Ok(())
}

async fn start(store: &MemoryStore, graph: &'static Graph, seed: u64) -> Engine<Random> {
    let builder = Builder::for_graph(store.clone(), graph, move |name, step, _| {
        let action = graph.actions.iter().find(|action| action.name == name).expect("an action of the table");
        Ok(Box::pin(service::attempt(action.name, step)) as ActionFuture<'_>)
    });
    builder.poll_interval(Duration::from_secs(3)).step_limit(30).seed(seed).start().await.expect("a table starts")
}

fn tell(line: String) {
    service::with(|service| service.story.push(line));
}

async fn walk(
    chart: &Chart,
    graph: &'static Graph,
    known: &Known,
    rng: &mut Rng,
    tally: &mut Tally,
) -> Result<(), String> {
    let store = MemoryStore::new();
    let mut engines = [start(&store, graph, rng.u64(..)).await, start(&store, graph, rng.u64(..)).await];
    let kids = Kid::engine(store.clone(), ()).poll_interval(LONG_WAIT / 3).start().await.expect("a table starts");
    let creator = engines[0].clone();
    tokio::spawn(async move { creator.create(ID, ()).await });
    sleep(Duration::from_millis(1)).await;
    for _ in 0..MOVES {
        let side = rng.usize(..2);
        let (engine, instance) = (engines[side].clone(), engines[side].get(ID).await.expect("the instance exists"));
        if instance.status == Status::Finished {
            break;
        }
        check_position(&instance, known)?;
        let (event, roll) = (choose_event(graph, &instance, rng), rng.u32(..100));
        let name =
            ["retry", "crash", "hours", "send", "fire"][[30, 34, 38, 65].partition_point(|&limit| limit <= roll)];
        let name = if name == "retry" && !instance.status.is_parked() { "fire" } else { name };
        tell(format!("> {name} {event:?} on engine {side}, in {:?}", instance.active));
        match name {
            "retry" => drop(tokio::spawn(async move { engine.retry(ID).await })),
            "crash" => {
                engine.crash();
                engines[side] = start(&store, graph, rng.u64(..)).await;
            }
            // A clock that jumps would end the lease of an attempt that is running.
            "hours" if instance.activities.is_empty() && instance.inbox_len == 0 => {
                store.clock().advance(Duration::from_secs(2 * 3600));
            }
            "send" => drop(engine.send(ID, event).await),
            _ => drop(tokio::spawn(async move { engine.fire(ID, event).await })),
        }
        sleep(Duration::from_millis(1 + rng.u64(..[10, 1000, 4000][rng.clone().usize(..3)]))).await;
    }
    let instance = come_to_rest(&engines[0]).await;
    let journal = engines[0].history(ID).await.expect("the instance exists");
    journal.iter().for_each(|entry| tell(format!("{}: {entry}", entry.step)));
    let has = |kind| journal.iter().any(|entry| entry.kind == kind);
    tally.note_all([
        ("a row that was cut", has(EntryKind::Cut)),
        ("a takeover", has(EntryKind::TakenOver)),
        ("a letter that waited for a region", has(EntryKind::Deferred)),
        ("a parked region", has(EntryKind::Parked)),
        ("an instance that finished", instance.status == Status::Finished),
        ("actions at the same time", service::with(|service| service.most_running > 1)),
        ("an attempt that was cancelled", service::with(|service| service.was_cancelled)),
    ]);
    check_position(&instance, known)?;
    if instance.status.is_parked() {
        // Only a loop, or a guard that refuses its timer, parks an instance whose actions all complete.
        return match &instance.cause {
            Some(machine_runtime::Cause::Limit { .. } | machine_runtime::Cause::GuardRejected { .. }) => Ok(()),
            cause => Err(format!("it stays parked: {cause:?}")),
        };
    }
    if !instance.activities.is_empty() || instance.entering.is_some() || instance.inbox_len > 0 {
        return Err(format!("it never comes to rest: {instance:?}"));
    }
    check_effects(chart, &instance)?;
    check_children(graph, &engines[0], &kids, &instance, tally).await
}

fn choose_event(graph: &Graph, instance: &Instance<State, ()>, rng: &mut Rng) -> Event {
    let is_active = |name| instance.active.iter().chain([&instance.state]).any(|state| state.0 == name);
    let rows = graph.rows.iter().filter(|row| is_active(row.source));
    let events = rows.filter_map(|row| if let Trigger::Event(name) = row.trigger { Some(name) } else { None });
    // An instance that is cancelled at once shows little.
    let fitting: Vec<_> = events.filter(|name| !matches!(*name, "Cancel") || rng.u32(..3) == 0).collect();
    Event(rng.choice(fitting).unwrap_or(graph.events[0].name).into())
}

/// The failures stop, and an operator retries what has parked.
async fn come_to_rest(engine: &Engine<Random>) -> Instance<State, ()> {
    service::with(|service| service.percent_failing = 0);
    tell("> the failures stop".into());
    let mut last_step = 0;
    for _ in 0..6 {
        sleep(LONG_WAIT).await;
        let instance = engine.get(ID).await.expect("the instance exists");
        if instance.status.is_parked() {
            drop(engine.retry(ID).await);
        } else if std::mem::replace(&mut last_step, instance.step) == instance.step
            || instance.status == Status::Finished
        {
            break;
        }
    }
    engine.get(ID).await.expect("the instance exists")
}

fn check_position(instance: &Instance<State, ()>, known: &Known) -> Result<(), String> {
    let leaves: Vec<_> = instance.active.iter().map(ToString::to_string).collect();
    // Until its entries have run, a new instance is in none of its regions.
    let is_arriving = leaves == ["Fork"] && (instance.entering.is_some() || instance.status.is_parked());
    if is_arriving || known.as_ref().is_none_or(|known| known.contains(&leaves)) {
        return Ok(());
    }
    Err(format!("it is in {leaves:?}, which the proofs never reach"))
}

/// The engine may hold an effect that an undo in doubt has ended, but it must know of each that stands.
fn check_effects(chart: &Chart, instance: &Instance<State, ()>) -> Result<(), String> {
    let (real, is_clean) = service::with(|it| (it.undoable_effects(), it.is_proved(Rule::Clean("Void"))));
    let count = |name: &str| instance.effects.iter().filter(|known| *known == name).count();
    let is_lost = |name: &&str| real.iter().filter(|other| *other == name).count() > count(name);
    match instance.status {
        Status::Finished if is_clean && instance.state.0 == "Void" && !real.is_empty() => {
            Err(format!("`clean(Void)` is proved, and {real:?} are in effect"))
        }
        Status::Running if !chart.settles && real.iter().any(is_lost) => {
            Err(format!("{real:?} are in effect, and the engine knows of {:?}", instance.effects))
        }
        _ => Ok(()),
    }
}

async fn check_children(
    graph: &Graph,
    engine: &Engine<Random>,
    kids: &Engine<Kid>,
    instance: &Instance<State, ()>,
    tally: &mut Tally,
) -> Result<(), String> {
    let all = kids.list(&Filter::default(), None, 100).await.expect("a list");
    let live = all.iter().filter(|kid| kid.status != Status::Finished).count() as u64;
    tally.note("a child", !all.is_empty());
    let awaited: u64 =
        engine.admin().family(ID).await.expect("the instance exists").children.iter().map(|it| it.awaited).sum();
    match instance.status {
        Status::Finished if live > 0 && graph.children[0].cancel.is_some() => {
            Err(format!("{live} children are orphans"))
        }
        Status::Running if instance.state.0 == "Fork" && awaited != live => {
            Err(format!("it waits for {awaited} children, and {live} are live"))
        }
        _ => Ok(()),
    }
}
