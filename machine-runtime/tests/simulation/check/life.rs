//! Sorting a trace by instance.

use std::ops::{Deref, Range};

use machine_runtime::graph::Graph;

use super::Verdict;
use crate::trace::{Commit, End, Id, Place, Run, Trace, What};
use crate::trip::{Data, graph};

/// One instance, from its creation to its purge or the end.
pub struct Life<'a> {
    pub id: Id,
    pub steps: Vec<Step<'a>>,
    pub places: Range<Place>,
    pub purged: bool,
}

/// A commit, with the run that it allowed.
pub struct Step<'a> {
    pub place: Place,
    pub clock: i64,
    pub commit: &'a Commit,
    /// The context after it.
    pub data: &'a Data,
    pub run: Option<Attempt<'a>>,
}

pub struct Attempt<'a> {
    pub place: Place,
    pub run: &'a Run,
    pub end: Option<(Place, &'a End)>,
}

impl Deref for Step<'_> {
    type Target = Commit;

    fn deref(&self) -> &Commit {
        self.commit
    }
}

impl Step<'_> {
    pub fn graph(&self) -> &'static Graph {
        graph(self.listing.version)
    }

    /// How its run had ended by this place.
    pub fn end_before(&self, place: Place) -> Option<&End> {
        self.run.as_ref()?.end.filter(|(ended, _)| *ended < place).map(|(_, end)| end)
    }
}

impl<'a> Life<'a> {
    /// Each step, after the one before it.
    pub fn pairs(&self) -> impl Iterator<Item = (Option<&Step<'a>>, &Step<'a>)> {
        [None].into_iter().chain(self.steps.iter().map(Some)).zip(&self.steps)
    }

    /// The last step, if the instance is still there and does not wait for an operator.
    pub fn end_unless_parked(&self) -> Option<&Step<'a>> {
        self.steps.last().filter(|last| !self.purged && !last.listing.status.is_parked())
    }
}

/// It fails if an action ran with no commit of its own before it.
pub fn lives(trace: &Trace) -> Verdict<Vec<Life<'_>>> {
    let mut lives = Vec::<Life<'_>>::new();
    for (place, fact) in trace.facts.iter().enumerate() {
        match &fact.what {
            What::Committed(commit) => {
                if lives.iter().all(|life| life.id != commit.id || life.purged) {
                    lives.push(Life {
                        id: commit.id,
                        steps: Vec::new(),
                        places: place..trace.facts.len(),
                        purged: false,
                    });
                }
                let steps = &mut lives.iter_mut().rfind(|life| life.id == commit.id).expect("a life").steps;
                let data = commit.ctx.as_ref().or(steps.last().map(|step| step.data));
                let data = data.ok_or_else(|| format!("at #{place}, an instance begins without a context"))?;
                steps.push(Step { place, clock: fact.clock, commit, data, run: None });
            }
            What::Purged(id) => {
                let life = lives.iter_mut().rfind(|life| life.id == *id).expect("a life");
                (life.purged, life.places.end) = (true, place);
            }
            What::Began(run) => {
                let steps = lives.iter_mut().flat_map(|life| &mut life.steps);
                let step = steps.filter(|step| step.lease == Some(run.holder)).max_by_key(|step| step.place);
                let Some(step) = step.filter(|step| step.run.is_none()) else {
                    return Err(format!("at #{place}, `{}` runs with no commit before it", run.action));
                };
                let end = trace.facts.iter().enumerate().skip(place).find_map(|(ended, fact)| match &fact.what {
                    What::Ended { run, end } if *run == place => Some((ended, end)),
                    _ => None,
                });
                step.run = Some(Attempt { place, run, end });
            }
            _ => {}
        }
    }
    Ok(lives)
}
