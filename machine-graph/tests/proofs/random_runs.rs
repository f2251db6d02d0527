//! Random durable tables with guards, timers, automatic events and failure states, against every run that they have.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use machine_graph::Analysis;

use crate::in_any_order;

/// No name is near another, so that no error is taken for a slip. The last is terminal.
const STATES: [&str; 4] = ["Amber", "Blue", "Cyan", "End"];
const END: usize = 3;
const TRIGGERS: [&str; 5] = ["", "+ Go", "+ Halt", "+ after(1s)", "+ after(2s)"];
const ARRIVAL: usize = 0;
const GO: usize = 1;
const FIRST_TIMER: usize = 3;

/// A guard's text, and the values of `ctx.n` up to 4 for which it holds.
type Guard = (&'static str, &'static [u8]);
const ALWAYS: &[u8] = &[0, 1, 2, 3, 4];
const LOW: Guard = ("guard: ctx.n < 2,", &[0, 1]);
const HIGH: Guard = ("guard: ctx.n >= 2,", &[2, 3, 4]);
const HIGHER: Guard = ("guard: ctx.n > 2,", &[3, 4]);
const ELSE: Guard = ("guard: else,", ALWAYS);
const GUARDS: [&[Guard]; 7] =
    [&[("", ALWAYS)], &[("", ALWAYS)], &[LOW], &[LOW, HIGH], &[LOW, ELSE], &[LOW, HIGH, ELSE], &[LOW, HIGHER, ELSE]];

struct Row {
    guard: Guard,
    target: Option<usize>,
    fires_go: bool,
    /// Where it goes if its action fails, if it has one.
    error_state: Option<usize>,
}

struct Group {
    rows: Vec<Row>,
    fail_state: Option<usize>,
}

/// The groups, by source and trigger.
type Table = BTreeMap<(usize, usize), Group>;

/// An instance: its state, the trigger that fires next by itself, and which of the two timers have fired.
type Instance = (usize, Option<usize>, [bool; 2]);

fn random_table(rng: &mut Rng) -> Table {
    let keys: Vec<_> = (0..rng.usize(3..9)).map(|_| (rng.usize(..END), rng.usize(..TRIGGERS.len()))).collect();
    let mut group = |&key: &(usize, usize)| {
        let guards = GUARDS[rng.usize(..GUARDS.len())];
        let can_reject = guards.iter().all(|guard| guard.1 != ALWAYS);
        let needs_fail_state = key.1 == ARRIVAL && guards == [LOW];
        let fail_state = (can_reject && (needs_fail_state || rng.bool())).then(|| rng.usize(..=END));
        let row = |&guard| {
            let target = (rng.u8(..8) > 0).then(|| rng.usize(..=END));
            let fires_go = keys.contains(&(target.unwrap_or(key.0), GO)) && rng.u8(..3) == 0;
            let error_state = (fail_state.is_none() && rng.u8(..12) == 0).then(|| rng.usize(..=END));
            Row { guard, target, fires_go, error_state }
        };
        (key, Group { rows: guards.iter().map(row).collect(), fail_state })
    };
    keys.iter().map(&mut group).collect()
}

fn texts(table: &Table) -> Vec<String> {
    let option =
        |key: &str, state: Option<usize>| state.map(|state| format!("{key}: {},", STATES[state])).unwrap_or_default();
    let rows = table.iter().flat_map(|(key, group)| group.rows.iter().map(move |row| (key, group, row)));
    rows.map(|(&(source, trigger), group, row)| {
        let (source, trigger, target) =
            (STATES[source], TRIGGERS[trigger], row.target.map_or("_", |state| STATES[state]));
        let failures = option("fail_state", group.fail_state) + &option("action: work, error_state", row.error_state);
        let fires = if row.fires_go { "auto_event: Go" } else { "" };
        format!("{source} {trigger} => {target} {{ {} {failures} {fires} }}", row.guard.0)
    })
    .collect()
}

fn entering(table: &Table, state: usize) -> Instance {
    (state, table.contains_key(&(state, ARRIVAL)).then_some(ARRIVAL), [false; 2])
}

fn successors(table: &Table, (state, pending, spent): Instance) -> Vec<Instance> {
    let has = |trigger: &usize| table.contains_key(&(state, *trigger));
    let timer = (FIRST_TIMER..TRIGGERS.len()).filter(has).find(|timer| !spent[timer - FIRST_TIMER]);
    let triggers =
        pending.map_or_else(|| (GO..FIRST_TIMER).filter(has).chain(timer).collect(), |pending| vec![pending]);
    let mut next = Vec::new();
    for (trigger, n) in triggers.into_iter().flat_map(|trigger| ALWAYS.iter().map(move |n| (trigger, n))) {
        let group = &table[&(state, trigger)];
        let stays = (state, None, [0, 1].map(|timer| spent[timer] || trigger == FIRST_TIMER + timer));
        match (group.rows.iter().find(|row| row.guard.1.contains(n)), group.fail_state) {
            (Some(row), _) => {
                let (state, pending, spent) = row.target.map_or(stays, |target| entering(table, target));
                next.push((state, if row.fires_go { Some(GO) } else { pending }, spent));
                next.extend(row.error_state.map(|state| entering(table, state)));
            }
            (None, Some(state)) => next.push(entering(table, state)),
            // An automatic event that is refused parks the instance.
            (None, None) => next.extend(pending.is_none().then_some(stays)),
        }
    }
    next
}

fn future(table: &Table, start: Instance) -> BTreeSet<Instance> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![start]);
    while let Some(instance) = waiting.pop() {
        if seen.insert(instance) {
            waiting.extend(successors(table, instance));
        }
    }
    seen
}

/// The tag of the worst fault that `table` has, by the definition of each.
fn fault(table: &Table, named: impl Fn(usize) -> bool) -> &'static str {
    let reached = future(table, entering(table, 0));
    let is_in = |state| reached.iter().filter(move |instance| instance.0 == state);
    let can_finish = |instance: &Instance| future(table, *instance).iter().any(|later| later.0 == END);
    let stops = |instance: &Instance| instance.1.is_none() || successors(table, *instance).is_empty();
    if reached.iter().any(|instance| !is_in(instance.0).any(can_finish)) {
        "trap"
    } else if reached.iter().any(|instance| !future(table, *instance).iter().any(stops)) {
        "auto-loop"
    } else if (0..=END).any(|state| named(state) && is_in(state).next().is_none()) {
        "unreachable"
    } else {
        ""
    }
}

fn warning_tags(analysis: &Analysis) -> String {
    let tags: BTreeSet<_> = analysis.errors.warnings().iter().map(|warning| warning.tag.to_string()).collect();
    tags.into_iter().collect()
}

#[test]
fn a_table_that_compiles_is_warned_of_exactly_the_fault_that_its_runs_have() {
    let (mut rng, mut seen) = (Rng::with_seed(3), BTreeMap::new());
    for _ in 0..1_500 {
        let table = random_table(&mut rng);
        let head = "durable machine M { initial: Amber, terminal: [End] }";
        let (text, analysis) = in_any_order(&mut rng, head, &texts(&table), warning_tags);
        if analysis.errors.is_empty() {
            let fault = fault(&table, |state| text.contains(STATES[state]));
            assert_eq!(warning_tags(&analysis), fault, "{text}");
            *seen.entry(fault).or_insert(0) += 1;
        }
    }
    assert!(["", "trap", "unreachable"].iter().all(|fault| seen[fault] > 20), "some outcome is rarely drawn: {seen:?}");
}
