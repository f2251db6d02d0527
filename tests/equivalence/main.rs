//! A plain, an async and a durable machine with one table take the same path and call the same actions.

mod stage;
#[macro_use]
mod walk;
mod tables;

use machine_runtime::graph::Graph;

use stage::{Turn, Verdict};

const SEEDS: u64 = 200;

/// Where an undo or an automatic step fails, a durable machine parks and the others can only return the error.
fn compare(seed: u64, plain: &[Turn], durable: &[Turn]) {
    for (number, (plain, durable)) in plain.iter().zip(durable).enumerate() {
        let may_park = !matches!(plain.verdict, Verdict::Taken | Verdict::NoRow | Verdict::Finished);
        let verdict = if may_park && durable.verdict == Verdict::Parked { &durable.verdict } else { &plain.verdict };
        assert_eq!(Turn { verdict: verdict.clone(), ..plain.clone() }, *durable, "seed {seed}, turn {number}");
    }
    assert_eq!(plain.len(), durable.len(), "seed {seed}");
}

fn assert_thorough(graph: &Graph, turns: &[Turn]) {
    for action in graph.actions {
        let mut calls = turns.iter().flat_map(|turn| &turn.calls).filter(|call| call.action == action.name);
        assert!(calls.clone().any(|call| call.failed), "`{}` never failed", action.name);
        assert!(calls.any(|call| !call.failed), "`{}` never succeeded", action.name);
    }
    for row in graph.rows.iter().filter(|row| row.source != graph.initial) {
        assert!(turns.iter().any(|turn| turn.state == row.source), "no turn ended in `{}`", row.source);
    }
    let happened = |wanted: fn(&Verdict) -> bool| turns.iter().any(|turn| wanted(&turn.verdict));
    assert!(happened(|verdict| matches!(verdict, Verdict::Guard(_))));
    assert!(happened(|verdict| matches!(verdict, Verdict::Action(_))));
    assert!(happened(|verdict| matches!(verdict, Verdict::Parked)));
}

macro_rules! tests {
    ($($table:ident),*) => {
        $(#[tokio::test(start_paused = true)]
        async fn $table() {
            use tables::$table::{asynchronous, durable, plain};
            let mut turns = Vec::new();
            for seed in 0..SEEDS {
                let (plain, durable) = (plain::walk(seed).await, durable::walk(seed).await);
                assert_eq!(plain, asynchronous::walk(seed).await, "seed {seed}");
                compare(seed, &plain, &durable);
                turns.extend(durable);
            }
            assert_thorough(&durable::Flow::GRAPH, &turns);
        })*
    };
}

tests!(saga, nested, decisions);
