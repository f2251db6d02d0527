//! Random tables, compiled as plain and async machines. See `docs/simulation.md`.

mod charts;
mod machines;
mod pair;
mod script;
mod stepped;
mod walk;

use fastrand::Rng;
use machine_random_tables::Sample;
use machine_random_tables::path::Input;
use machine_random_tables::survey::survey;

const WALKS: usize = 60;
const ENOUGH_TABLES: u64 = 300;

#[test]
fn a_compiled_machine_does_what_the_stepper_does_and_breaks_no_rule() {
    survey("COMPILED_TABLES", machines::SEEDS, ENOUGH_TABLES, |seed, tally| {
        let (sample, mut rng) = (Sample::to_compile(seed), Rng::with_seed(seed));
        tally.note_all(sample.accepted.features());
        let walks = if sample.accepted.step_limit.is_some() { WALKS } else { WALKS / 10 };
        (0..walks).try_for_each(|_| walk::walk(seed, &sample, &mut rng, tally))
    });
}

#[test]
fn each_path_that_the_prover_prints_breaks_its_rule() {
    survey("COMPILED_TABLES", machines::SEEDS, ENOUGH_TABLES, |seed, tally| {
        let sample = Sample::to_compile(seed);
        sample.paths().iter().try_for_each(|path| {
            tally.note_all(path.features());
            tally.note("a path with a `resume`", path.inputs.contains(&Input::Resume));
            walk::replay(seed, &sample, path)
        })
    });
}
