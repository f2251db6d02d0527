//! Which way each edge runs, and how far down each box sits.

use super::solve::Problem;
use crate::sort;

/// An edge between two boxes of one scope.
pub(super) struct Step {
    pub from: usize,
    pub to: usize,
    pub weight: i64,
}

/// A rank for each of `boxes`, different at the two ends of each step.
///
/// A walk from `entries` decides which steps lead back: those are the only ones that point upwards.
pub(super) fn ranks(boxes: usize, entries: &[usize], steps: &[Step]) -> Vec<usize> {
    let finished = finishing_order(boxes, entries, steps);
    let mut problem = Problem::new(boxes);
    for &Step { from, to, weight } in steps {
        let (upper, lower) = if finished[from] > finished[to] { (from, to) } else { (to, from) };
        problem.gap(upper, lower, 1);
        problem.pull(upper, lower, 0, if upper == from { weight } else { 1 });
    }
    problem.solve().into_iter().map(|rank| rank as usize).collect()
}

/// When a depth-first walk, heavy steps first, is done with each box.
fn finishing_order(boxes: usize, entries: &[usize], steps: &[Step]) -> Vec<usize> {
    let mut untried: Vec<Vec<&Step>> = vec![Vec::new(); boxes];
    steps.iter().rev().for_each(|step| untried[step.from].push(step));
    untried.iter_mut().for_each(|steps| sort::by_key(steps, |step| step.weight));

    let (mut seen, mut finished, mut clock) = (vec![false; boxes], vec![0; boxes], 0);
    for entry in entries.iter().copied().chain(0..boxes) {
        let mut path = if std::mem::replace(&mut seen[entry], true) { Vec::new() } else { vec![entry] };
        while let Some(&here) = path.last() {
            match untried[here].pop() {
                Some(step) if !std::mem::replace(&mut seen[step.to], true) => path.push(step.to),
                Some(_) => {}
                None => {
                    clock += 1;
                    finished[here] = clock;
                    path.pop();
                }
            }
        }
    }
    finished
}
