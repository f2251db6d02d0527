//! The proofs of random durable tables, held against the real engine. See `docs/simulation.md`.

mod charts;
mod machine;
mod replay;
mod scene;
mod site;
mod situations;
#[path = "../../../../machine-cli/src/source/runtime.rs"]
mod static_graph;
mod walk;

use std::ops::Range;

use fastrand::Rng;
use machine_graph::Analysis;
use machine_random_tables::Sample;
use machine_random_tables::ledger::Fate;
use machine_random_tables::path::{Cue, Input};
use machine_random_tables::survey::{Tally, seeds, survey};
use machine_random_tables::table::Kind;
use machine_runtime::graph::Graph;
use replay::{Replayed, replay};

const USUAL_SEEDS: Range<u64> = 0..300;
const WALKS: usize = 3;

/// Both halves are one test, since to prove a table costs as much as to run it.
#[test]
fn the_engine_breaks_no_rule_that_is_proved_and_each_that_is_refuted() {
    survey("TABLES", seeds("TABLES", USUAL_SEEDS), USUAL_SEEDS.end, |seed, tally| {
        let mut rng = Rng::with_seed(seed);
        let sample = Sample::new(&mut rng, Kind::Durable);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime").block_on(async {
            walk_the_accepted_table(&sample, &mut rng, tally).await?;
            replay_the_paths(&sample, tally).await
        })
    });
}

async fn walk_the_accepted_table(sample: &Sample, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    tally.note("a sound table at the first draw", sample.is_first_draw);
    tally.note_all(sample.accepted.features());
    let graph = graph(&sample.accepted_analysis);
    for _ in 0..WALKS {
        walk::walk(&sample.accepted, graph, rng, tally).await?;
    }
    Ok(())
}

async fn replay_the_paths(sample: &Sample, tally: &mut Tally) -> Result<(), String> {
    let graph = graph(&sample.analysis);
    for path in sample.paths() {
        tally.note_all(path.features());
        tally.note_all([
            ("a path with a timer", path.inputs.iter().any(|input| matches!(input, Input::Timer(_)))),
            ("a path with a timeout", path.cues.iter().any(|cue| matches!(cue, Cue::Timeout(_)))),
        ]);
        let loses_an_answer = path.cues.iter().any(|cue| matches!(cue, Cue::Call(_, Fate::LostAnswer)));
        tally.note_rare("a path with a lost answer", loses_an_answer);
        tally.note_rare("a path with a retry", path.inputs.contains(&Input::Retry));
        if replay(&sample.drawn, graph, &path).await? == Replayed::ParkedForItsArguments {
            tally.note_rare("a path that parks for its arguments", true);
        }
    }
    Ok(())
}

fn graph(analysis: &Analysis) -> &'static Graph {
    let table = analysis.table.as_ref().expect("a sound table");
    static_graph::graph(table, &analysis.graphs).expect("a table with states")
}
