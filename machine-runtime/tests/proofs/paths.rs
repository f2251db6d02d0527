//! Paths through random graphs, against an exhaustive walk.

use std::collections::BTreeSet;

use fastrand::Rng;
use machine_runtime::__private::build;
use machine_runtime::graph::{Action, Call, Event, Graph, Row, Trigger};
use machine_runtime::paths::{self, Edge, EdgeKind, Path};

/// The first two are children of `Outer`, and the last is terminal.
const STATES: [&str; 5] = ["A", "B", "C", "D", "End"];
const OWNERS: [&str; 2] = ["Outer", "C"];
const CALLS: &[Call] = &[build::call("act", "", 0)];
const ACTIONS: &[Action] = &[build::action("act", None, false, None, None, None)];
const EVENTS: &[Event] = &[build::event("Go", ""), build::event("Halt", "")];

/// As in a graph that the macro makes, groups are in order, and an automatic event has a row where it is fired.
fn random_graph(rng: &mut Rng) -> Graph {
    let mut rows = Vec::new();
    for (index, source) in STATES[..4].iter().enumerate() {
        let timer = (index < 3).then_some(Trigger::Timer(index / 2));
        for trigger in [Trigger::Arrival, Trigger::Event("Go"), Trigger::Event("Halt")].into_iter().chain(timer) {
            let auto_event = |rng: &mut Rng, target: usize| (rng.u8(..6) == 0 && target != 4).then_some("Go");
            let failure = |rng: &mut Rng| {
                let target = rng.usize(..5);
                let edge = build::failure(STATES[target], auto_event(rng, target), &[]);
                (rng.u8(..5) == 0).then(|| &*Box::leak(Box::new(edge)))
            };
            let on_reject = failure(rng);
            let count = [0, 0, 0, 1, 1, 2][rng.usize(..if trigger == Trigger::Arrival { 4 } else { 6 })];
            for _ in 0..count.max(usize::from(trigger == Trigger::Event("Go"))) {
                let target = rng.usize(..6);
                let within = (index < 2 && target < 2).then_some("Outer");
                let (ends, guard) = (
                    (*source, trigger, STATES.get(target).copied(), within),
                    (&["ok"][..], false, None, rows.len() as u32),
                );
                let failures = [on_reject, failure(rng), None];
                rows.push(build::row(None, ends, guard, CALLS, auto_event(rng, target), failures));
            }
        }
    }
    let external = rng.usize(2..10);
    let state = |(index, name): (usize, &&'static str)| {
        build::state(name, None, (index < 2).then_some("Outer"), index == 4, index == external && index < 4, None, &[])
    };
    let states: Vec<_> = STATES.iter().enumerate().map(state).chain([build::bare_state("Outer")]).collect();
    let timers = OWNERS.map(|owner| build::timer(owner, "after(1h)", false, 0)).to_vec();
    build::graph(("M", 1, &[]), ("A", &[]), states.leak(), EVENTS, ACTIONS, timers.leak(), rows.leak())
}

/// A row's code, and which of its edges.
type Name = (u32, u8);

fn name(edge: &Edge) -> Name {
    let kinds = [EdgeKind::Taken, EdgeKind::Rejected, EdgeKind::Failed];
    (edge.row.code, kinds.iter().position(|kind| *kind == edge.kind).unwrap() as u8)
}

#[derive(Clone, Copy, PartialEq)]
struct Instance {
    state: &'static str,
    pending: Option<Trigger>,
    timer_spent: bool,
}

impl Instance {
    fn new(graph: &Graph, state: &'static str, pending: Option<Trigger>, timer_spent: bool) -> Self {
        let pending =
            pending.filter(|&trigger| graph.rows.iter().any(|row| (row.source, row.trigger) == (state, trigger)));
        Self { state, pending, timer_spent }
    }

    fn root(graph: &Graph, state: &'static str, adopted: bool) -> Self {
        let moves = |row: &Row| (row.source, row.trigger) == (state, Trigger::Arrival) && row.target.is_some();
        Self::new(graph, state, (!adopted || graph.rows.iter().any(moves)).then_some(Trigger::Arrival), false)
    }

    fn roots(graph: &Graph) -> Vec<Self> {
        let external = graph.states.iter().filter(|state| state.external);
        [Self::root(graph, "A", false)]
            .into_iter()
            .chain(external.map(|state| Self::root(graph, state.name, true)))
            .collect()
    }

    fn moves(self, graph: &Graph) -> Vec<(Name, Self)> {
        let (mut moves, mut groups) = (Vec::new(), Vec::new());
        for row in graph.rows.iter().filter(|row| row.source == self.state) {
            let is_timer = matches!(row.trigger, Trigger::Timer(_));
            if self
                .pending
                .map_or(row.trigger == Trigger::Arrival || is_timer && self.timer_spent, |next| next != row.trigger)
            {
                continue;
            }
            let spent = (self.timer_spent || is_timer) && (row.target.is_none() || row.within.is_some());
            let next = row.auto_event.map(Trigger::Event).or(row.target.map(|_| Trigger::Arrival));
            moves.push(((row.code, 0), Self::new(graph, row.target.unwrap_or(row.source), next, spent)));
            for (kind, failure) in [(1, row.on_reject.filter(|_| !groups.contains(&row.trigger))), (2, row.on_error)] {
                moves.extend(failure.map(|failure| {
                    let next = failure.auto_event.map_or(Trigger::Arrival, Trigger::Event);
                    ((row.code, kind), Self::new(graph, failure.target, Some(next), false))
                }));
            }
            groups.push(row.trigger);
        }
        moves
    }
}

/// Every instance that `from` can become, and every edge on the way.
fn explore(graph: &Graph, mut from: Vec<Instance>) -> (Vec<Instance>, BTreeSet<Name>) {
    let (mut edges, mut done) = (BTreeSet::new(), 0);
    while let Some(instance) = from.get(done).copied() {
        for (edge, next) in instance.moves(graph) {
            edges.insert(edge);
            from.extend((!from.contains(&next)).then_some(next));
        }
        done += 1;
    }
    (from, edges)
}

/// Panics unless an instance can take the path.
fn follow(graph: &Graph, path: &Path) -> Instance {
    path.steps.iter().fold(Instance::root(graph, path.start, path.adopted), |instance, step| {
        assert_eq!(step.automatic, instance.pending.is_some(), "{path}");
        let (_, next) = instance.moves(graph).into_iter().find(|(edge, _)| *edge == name(&step.edge)).expect("a move");
        assert_eq!(next.state, step.edge.target, "{path}");
        next
    })
}

#[test]
fn covering_paths_are_real_and_take_every_edge_that_can_be_taken() {
    let (mut rng, mut bypassed_edges, mut adoptions) = (Rng::with_seed(1), 0, 0);
    for _ in 0..2_000 {
        let (graph, mut taken) = (random_graph(&mut rng), BTreeSet::new());
        for path in paths::covering(&graph) {
            let (end, before) = (follow(&graph, &path), taken.len());
            taken.extend(path.steps.iter().map(|step| name(&step.edge)));
            assert!(taken.len() > before, "needless: {path}");
            let (later, _) = explore(&graph, vec![end]);
            assert!(end.state == "End" || later.iter().all(|instance| instance.state != "End"), "stops short: {path}");
            adoptions += usize::from(path.adopted);
        }
        assert_eq!(taken, explore(&graph, Instance::roots(&graph)).1, "{graph:#?}");
        let bypassed: BTreeSet<_> = paths::bypassed(&graph).iter().map(name).collect();
        assert!(graph.rows.iter().all(|row| taken.contains(&(row.code, 0)) != bypassed.contains(&(row.code, 0))));
        bypassed_edges += bypassed.len();
    }
    assert!(bypassed_edges > 100 && adoptions > 20, "{bypassed_edges} {adoptions}");
}

fn all_simple(graph: &Graph, visited: &[Instance], edges: &[Name], left: usize, found: &mut Vec<Vec<Name>>) {
    let mut moves = visited[visited.len() - 1].moves(graph);
    moves.retain(|(_, next)| {
        left > 0 && visited.iter().all(|old| (old.state, old.pending) != (next.state, next.pending))
    });
    found.extend(moves.is_empty().then(|| edges.to_vec()));
    for (edge, next) in moves {
        all_simple(graph, &[visited, &[next]].concat(), &[edges, &[edge]].concat(), left - 1, found);
    }
}

#[test]
fn simple_paths_are_all_found_once() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..1_000 {
        let (graph, max_steps, mut expected) = (random_graph(&mut rng), rng.usize(..7), Vec::new());
        Instance::roots(&graph).into_iter().for_each(|root| all_simple(&graph, &[root], &[], max_steps, &mut expected));
        let names = |path: Path| {
            follow(&graph, &path);
            path.steps.iter().map(|step| name(&step.edge)).collect()
        };
        let mut found: Vec<Vec<_>> = paths::simple(&graph, max_steps).map(names).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{graph:#?}");
    }
}

#[test]
fn a_graph_with_more_paths_than_can_be_counted_gives_its_first_ones() {
    let names: Vec<&str> = (0..=200).map(|index| &*format!("S{index}").leak()).collect();
    let rows = names.windows(2).flat_map(|pair| ["Go", "Halt"].map(|event| build::bare_row(pair[0], event, pair[1])));
    let states = names.iter().map(|name| build::bare_state(name)).collect::<Vec<_>>().leak();
    let graph = build::graph(("M", 1, &[]), ("S0", &[]), states, EVENTS, &[], &[], rows.collect::<Vec<_>>().leak());
    assert_eq!(paths::simple(&graph, usize::MAX).take(100).filter(|path| path.end() == "S200").count(), 100);
    assert_eq!(paths::covering(&graph).len(), 2);
}
