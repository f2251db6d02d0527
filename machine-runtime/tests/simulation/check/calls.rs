//! Every call is answered, and its answer is true: what is acknowledged was committed, and what is refused never is.

use machine_runtime::EntryKind::{ActionFailed, Deferred, Dropped, Moved, Parked, Rejected, UndoFailed};
use machine_runtime::{Entry, Error};

use super::Verdict;
use super::life::{Life, Step};
use crate::trace::{Answer, Ask, Call, Fact, Place, Reply, Trace, What, call_of};

pub fn check(trace: &Trace, lives: &[Life<'_>]) -> Verdict {
    for (place, call) in (0..trace.facts.len()).filter_map(|place| Some((place, trace.call(place)?))) {
        let ending = trace.facts.iter().enumerate().skip(place).find_map(|(at, fact)| match &fact.what {
            What::Answered { call, answer } if *call == place => Some(Some((at, answer))),
            What::Abandoned { call } if *call == place => Some(None),
            _ => None,
        });
        let stopped = trace.facts.iter().any(|fact| matches!(fact.what, What::Stopped(node) if node == call.node));
        require!(ending.is_some() || stopped, place, "a call is never answered");
        let Some((answered, answer)) = ending.flatten() else { continue };
        let case = Case { trace, lives, call, place, answered, answer };
        match call.ask {
            Ask::Create { .. } | Ask::Fire(_) => {
                case.check_doubt(stopped)?;
                case.check_commit()?;
                case.check_report()?;
                case.check_duplicate()?;
            }
            Ask::Retry | Ask::Skip | Ask::Move(_) | Ask::Migrate(_) => case.check_commit()?,
            Ask::Send(_) => case.check_letter()?,
            Ask::Purge | Ask::Trim(_) | Ask::AtStep(_) | Ask::History => {}
        }
    }
    Ok(())
}

struct Case<'a> {
    trace: &'a Trace,
    lives: &'a [Life<'a>],
    call: &'a Call,
    place: Place,
    answered: Place,
    answer: &'a Answer,
}

impl<'a> Case<'a> {
    /// In each life of the id, the steps from the first that one of these calls has an entry in, or that parks with
    /// its letter before any row has begun.
    fn chains(&self, by: impl Fn(Place) -> bool) -> impl Iterator<Item = (&'a Life<'a>, &'a [Step<'a>])> {
        let trace = self.trace;
        let is_its = move |step: &Step<'_>| {
            let is_its_entry = |entry: &Entry| entry.kind != Deferred && call_of(entry).is_some_and(&by);
            let is_its_letter = |fact: &Fact| match &fact.what {
                What::Enqueued(letter) => step.consume.as_ref() == Some(&letter.key) && letter.call.is_some_and(&by),
                _ => false,
            };
            step.entries.iter().any(is_its_entry)
                || (step.has(|kind| kind == Parked) && trace.facts[..step.place].iter().any(is_its_letter))
        };
        let lives = self.lives.iter().filter(|life| life.id == self.call.id);
        lives.filter_map(move |life| Some((life, &life.steps[life.steps.iter().position(&is_its)?..])))
    }

    /// Whether that call is this one, or one with the same key and event.
    fn repeats(&self, place: Place) -> bool {
        let (call, other) = (self.call, self.trace.call(place).expect("a call"));
        place == self.place || (call.key.is_some() && (other.key, other.ticket) == (call.key, call.ticket))
    }

    /// Whether the answer says that it is an earlier call's, where its kind can say.
    fn is_duplicate(&self) -> Option<bool> {
        match self.answer {
            Ok(Reply::Outcome(outcome)) => Some(outcome.duplicate),
            Err(Error::GuardRejected { duplicate, .. } | Error::ActionFailed { duplicate, .. }) => Some(*duplicate),
            Err(Error::Interrupted { .. }) => Some(false),
            _ => None,
        }
    }

    fn is_committed(&self) -> bool {
        self.answer.as_ref().map_or_else(Error::committed, |_| true)
    }

    /// A purge takes the evidence with it, and so does a trim. Either may have come before the call, since an engine
    /// goes on from the record as it last wrote it.
    fn was_erased(&self, until: Place) -> bool {
        let erases = |what: &What| matches!(*what, What::Purged(id) | What::Trimmed { id, .. } if id == self.call.id);
        self.trace.facts[..until].iter().any(|fact| erases(&fact.what))
    }

    fn was_purged(&self) -> bool {
        self.lives.iter().any(|life| life.id == self.call.id && life.purged && life.places.end > self.place)
    }

    fn was_mailed(&self, by: impl Fn(Place) -> bool, until: Place) -> bool {
        let is_its = |what: &What| matches!(what, What::Enqueued(letter) if letter.call.is_some_and(&by));
        self.trace.facts[..until].iter().any(|fact| is_its(&fact.what))
    }

    fn was_taken(&self, by: impl Fn(Place) -> bool) -> bool {
        self.chains(by).any(|(_, steps)| steps[0].place < self.answered)
    }

    /// A lost acknowledgement is no reason for doubt while the store answers.
    fn check_doubt(&self, engine_stopped: bool) -> Verdict {
        let waited = self.trace.facts[self.answered].elapsed - self.trace.facts[self.place].elapsed;
        let has_reason =
            waited >= self.trace.settings.store_timeout || engine_stopped || self.was_erased(self.answered);
        let is_unknown = matches!(self.answer, Err(Error::OutcomeUnknown { .. }));
        require!(!is_unknown || has_reason, self.answered, "the engine gave up after {waited:?}");
        Ok(())
    }

    fn check_commit(&self) -> Verdict {
        let (own, repeated) = (|call| call == self.place, |call| self.repeats(call));
        let is_true = match (self.answer, self.is_duplicate()) {
            (Err(Error::OutcomeUnknown { .. }), _) => true,
            (Err(Error::InProgress { .. }), _) => self.was_taken(repeated) || self.was_mailed(repeated, self.answered),
            _ if !self.is_committed() => self.chains(own).next().is_none() || self.was_purged(),
            (_, Some(false)) => self.was_taken(own),
            (_, Some(true)) => self.was_taken(|call| repeated(call) && !own(call)),
            (_, None) => self.was_taken(repeated),
        };
        require!(is_true, self.answered, "the journal does not bear the answer out");
        Ok(())
    }

    /// The answer gives the state where its chain ended, and is an error if anything in the chain went wrong.
    fn check_report(&self) -> Verdict {
        let state = match self.answer {
            Ok(Reply::Outcome(outcome)) => Some(&outcome.state),
            other => other.as_ref().err().and_then(Error::state).filter(|_| self.is_committed()),
        };
        let Some(state) = state.map(ToString::to_string) else { return Ok(()) };
        let is_true = self.chains(|call| self.repeats(call)).any(|(_, steps)| {
            let is_own = steps[0].entries.iter().any(|entry| call_of(entry) == Some(self.place));
            let end = steps.iter().position(|step| if is_own { step.lease.is_none() } else { ends_chain(step) });
            end.is_some_and(|end| {
                let is_setback = |kind| matches!(kind, Rejected | Dropped | ActionFailed | UndoFailed | Parked | Moved);
                let went_wrong = steps[..=end].iter().any(|step| step.has(is_setback));
                steps[end].place < self.answered
                    && steps[end].listing.state == state
                    && went_wrong == self.answer.is_err()
            })
        });
        require!(is_true, self.answered, "the chain did not end as the answer says");
        Ok(())
    }

    /// A call that repeats one that had finished gets its result.
    fn check_duplicate(&self) -> Verdict {
        let has_finished = |(life, steps): (&Life<'_>, &[Step<'_>])| {
            // A letter whose key another event had used is dropped, and leaves no result.
            let is_void =
                steps[0].entries.iter().any(|entry| matches!(entry.cause, Some(machine_runtime::Cause::Fault { .. })));
            !is_void
                && life.places.end > self.answered
                && steps.iter().any(|step| step.place < self.place && ends_chain(step))
        };
        let is_recorded = match self.answer {
            Err(Error::Store { .. } | Error::ShutDown { .. } | Error::OutcomeUnknown { .. }) => true,
            Err(Error::InProgress { .. }) => false,
            _ => self.is_committed() && self.is_duplicate() != Some(false),
        };
        let is_repeat = self.chains(|call| self.repeats(call)).any(has_finished);
        require!(!is_repeat || is_recorded, self.answered, "a duplicate does not get the recorded result");
        Ok(())
    }

    fn check_letter(&self) -> Verdict {
        let repeated = |call| self.repeats(call);
        let is_true = match self.answer {
            Ok(_) => self.was_mailed(repeated, self.answered) || self.was_taken(repeated),
            Err(Error::OutcomeUnknown { .. }) => true,
            // Even a letter that got there first loses its key to a `fire` that raced it, and is dropped.
            Err(Error::KeyReused { .. }) => {
                let rival = |place| self.trace.call(place).is_some_and(|other| other.key == self.call.key);
                let rival = |place| rival(place) && !repeated(place);
                self.was_taken(rival) || self.was_mailed(rival, self.answered)
            }
            Err(_) => !self.was_mailed(|call| call == self.place, self.trace.facts.len()) || self.was_purged(),
        };
        require!(is_true, self.answered, "the inbox does not bear the answer out");
        Ok(())
    }
}

fn ends_chain(step: &Step<'_>) -> bool {
    step.takes_mail || step.has(|kind| matches!(kind, Parked | Moved))
}
