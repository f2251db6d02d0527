//! Random graphs against their transitive closure.

use std::collections::BTreeMap;

use fastrand::Rng;
use machine_graph::Analysis;

use crate::{in_any_order, messages, tags};

/// No name is near another, so that no error is taken for a slip. The last is terminal.
const STATES: [&str; 5] = ["Amber", "Blue", "Cyan", "Dusk", "End"];
const END: usize = 4;
const TRIGGERS: [&str; 4] = ["", "+ Go", "+ Halt", "+ Skip"];

/// A source or `_`, a trigger, and a target or `_`.
type Row = (Option<usize>, usize, Option<usize>);

fn closure(mut paths: [[bool; 5]; 5]) -> [[bool; 5]; 5] {
    for via in 0..5 {
        for from in 0..5 {
            for to in 0..5 {
                paths[from][to] |= paths[from][via] && paths[via][to];
            }
        }
    }
    paths
}

/// The tags of the faults that `rows` have, by the definition of each.
fn faults(rows: &[Row]) -> Vec<&'static str> {
    let mentions = |state| {
        rows.iter()
            .flat_map(|row| [row.0, row.2])
            .chain([Some(0), Some(END)])
            .filter(|name| *name == Some(state))
            .count()
    };
    let states: Vec<_> = (0..5).filter(|&state| mentions(state) > 0).collect();
    let covers = |row: &Row, state| match row.0 {
        Some(source) => source == state,
        None => state != END && !rows.iter().any(|other| other.0 == Some(state) && other.1 == row.1),
    };
    let (mut moves, mut automatic) = ([[false; 5]; 5], [[false; 5]; 5]);
    for &state in &states {
        for (row, target) in rows.iter().filter(|row| covers(row, state)).filter_map(|row| Some((row, row.2?))) {
            moves[state][target] |= target != state;
            automatic[state][target] |= row.1 == 0 && state != END;
        }
    }
    // The machine never waits where a triggerless row leaves.
    let live =
        std::array::from_fn(|state| if automatic[state].contains(&true) { automatic[state] } else { moves[state] });
    let (paths, loops) = (closure(moves), closure(automatic));
    let open = || states.iter().copied().filter(|&state| state != END);
    let is_dead_end = |state: usize| {
        !moves[state].contains(&true) || mentions(state) == 1 && rows.iter().all(|row| row.0 != Some(state))
    };
    [
        ("auto-loop", open().any(|state| loops[state][state])),
        ("dead-end", open().any(is_dead_end)),
        ("dead-row", rows.iter().any(|row| !states.iter().any(|&state| covers(row, state)))),
        ("terminal-exit", rows.iter().any(|row| row.0 == Some(END) && (row.2.is_some() || row.1 == 0))),
        ("trap", open().any(|state| !closure(live)[state][END])),
        ("unreachable", states.iter().any(|&state| state != 0 && !paths[0][state])),
    ]
    .into_iter()
    .filter_map(|(tag, found)| found.then_some(tag))
    .collect()
}

fn sorted_messages(analysis: &Analysis) -> String {
    let mut messages: Vec<_> = analysis.errors.iter().map(ToString::to_string).collect();
    messages.sort();
    messages.join("\n")
}

#[test]
fn a_graph_is_rejected_exactly_when_it_has_a_fault() {
    let (mut rng, mut seen) = (Rng::with_seed(2), BTreeMap::new());
    for _ in 0..4_000 {
        let mut rows: Vec<Row> = Vec::new();
        for _ in 0..rng.usize(1..12) {
            let source = if rng.u8(..40) == 0 { Some(END) } else { (rng.u8(..8) > 0).then(|| rng.usize(..END)) };
            let row = (source, rng.usize(..4), (rng.u8(..10) > 0).then(|| rng.usize(..5)));
            if !rows.iter().any(|other| (other.0, other.1) == (row.0, row.1)) && (row.0, row.1) != (None, 0) {
                rows.push(row);
            }
        }
        if rows.is_empty() {
            continue;
        }
        let name = |state: Option<usize>| state.map_or("_", |state| STATES[state]);
        let texts: Vec<_> =
            rows.iter().map(|row| format!("{} {} => {}", name(row.0), TRIGGERS[row.1], name(row.2))).collect();
        let (text, analysis) =
            in_any_order(&mut rng, "machine M { initial: Amber, terminal: [End] }", &texts, sorted_messages);
        let (faults, tags) = (faults(&rows), tags(&analysis));
        let report = || format!("{text}\nhas {faults:?}\n{}", messages(&analysis));
        assert_eq!(faults.is_empty(), tags.is_empty(), "{}", report());
        // A fault that follows from another goes unreported, but none is made up.
        assert!(tags.split_whitespace().all(|tag| faults.contains(&tag)), "{}", report());
        if let [only] = faults[..] {
            assert!(tags.contains(only), "{}", report());
        }
        tags.split(' ').for_each(|tag| *seen.entry(tag.to_owned()).or_insert(0) += 1);
    }
    assert!(seen.len() == 7 && seen.values().all(|&count| count > 10), "some outcome is rarely drawn: {seen:?}");
}
