//! A compiled machine under random events and failures, and on the paths that the prover prints.

use fastrand::Rng;
use machine_random_tables::Sample;
use machine_random_tables::ledger::Breach;
use machine_random_tables::path::{Input, Path};
use machine_random_tables::survey::Tally;
use machine_random_tables::table::{is_undo, name};

use crate::pair::Pair;
use crate::script::{Asked, Context, End, Mood};

const MOVES: usize = 10;
const LONG_CHAIN: usize = 500;

/// `Err` tells the story of a difference or a breach.
pub fn walk(seed: u64, sample: &Sample, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let graph = &sample.accepted_analysis.graphs[0];
    let (script_seed, first_mood) = (rng.u64(..), mood(rng));
    let contexts = [(); 2].map(|()| Context::new(script_seed, first_mood, None));
    let (mut pair, mut last) = Pair::start(seed, &sample.accepted, graph, contexts)?;
    tally.note("a start that failed", !pair.has_started());

    for _ in 0..MOVES {
        let mood = mood(rng);
        pair.contexts.iter().for_each(|context| context.script().mood = mood);
        let fitting = rng.choice(pair.stepped.fitting_events()).filter(|_| rng.u32(..10) > 0);
        let event = fitting.or_else(|| rng.choice(0..graph.events.len()));
        let percent_resuming = if last.end == End::Rests { 10 } else { 40 };
        let event = event.filter(|_| rng.u32(..100) >= percent_resuming).map(|it| name(&graph.events[it].name.text));
        let Some(seen) = pair.call(event)? else { continue };

        let failed = |undo| {
            seen.asked
                .iter()
                .any(|it| matches!(*it, Asked::Action { name, completes: false, .. } if is_undo(name) == undo))
        };
        tally.note_all([
            ("an action that failed", failed(false)),
            ("an undo that failed", failed(true)),
            ("an event after the step limit", last.end == End::StepLimit && event.is_some()),
            ("a `resume` after the step limit", last.end == End::StepLimit && event.is_none()),
            ("a `resume` after a failure", last.end == End::Fails && event.is_none() && !seen.asked.is_empty()),
        ]);
        // After the usual limit there are thousands of effects to search, so one such loop is enough.
        if last.asked.len() > LONG_CHAIN {
            break;
        }
        last = seen;
    }
    pair.ledger.breaches.first().map_or(Ok(()), |it| Err(format!("{it}, though the proofs accept\n{}", pair.story)))
}

fn mood(rng: &mut Rng) -> Mood {
    if rng.u32(..8) == 0 {
        Mood::Stubborn { guards: rng.u64(..) }
    } else {
        Mood::Fickle { percent_failing: rng.u32(..50) }
    }
}

/// A broken rule does not compile, so the machine has the same rows without it.
pub fn replay(seed: u64, sample: &Sample, path: &Path) -> Result<(), String> {
    let contexts = [(); 2].map(|()| Context::new(seed, Mood::Fickle { percent_failing: 0 }, Some(path.cues.clone())));
    let (mut pair, _) = Pair::start(seed, &sample.drawn, &sample.accepted_analysis.graphs[0], contexts)?;
    for &input in &path.inputs {
        pair.call(if let Input::Event(event) = input { Some(event) } else { None })?;
    }
    let is_finished = pair.contexts[0].script().cues.as_ref().is_some_and(|cues| cues.is_empty());
    if is_finished && pair.ledger.breaches.contains(&Breach::Rule(path.rule)) {
        return Ok(());
    }
    Err(format!("the machine does not break `{}` on this path: {path:?}\n{}", path.rule, pair.story))
}
