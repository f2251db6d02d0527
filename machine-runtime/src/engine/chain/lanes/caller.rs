//! The caller that a task serves. Its chain may end in another's commit, or while other regions are still at work.

use super::Lanes;
use crate::Error;
use crate::api::reply::Delivery;
use crate::engine::request::{Reply, Request};
use crate::format::receipt::{Claim, Report, Stage};
use crate::step::Outlook;
use crate::store::Loaded;

pub(super) enum Caller<'r> {
    Nobody,
    /// Nothing of its own has been committed.
    Waiting(&'r Request),
    /// Its key has been used meanwhile, by another call that tells how it is to be answered.
    Overtaken,
    /// Its chain is under way, and will leave its result under the claim's key.
    Open {
        chain: u64,
        claim: Claim,
    },
    Answered(Reply),
}

impl Caller<'_> {
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_))
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open { .. })
    }

    pub fn is_answered(&self) -> bool {
        matches!(self, Self::Answered(_))
    }

    /// The key whose receipt a load must bring.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Waiting(request) => request.claim.as_ref().map(|claim| &*claim.key),
            Self::Open { claim, .. } => Some(&claim.key),
            _ => None,
        }
    }
}

impl Lanes<'_, '_, '_> {
    pub(super) fn answer(&mut self, reply: Reply) {
        self.caller = Caller::Answered(reply);
    }

    pub(super) fn answer_with(&mut self, report: Report, delivery: Delivery) {
        self.answer(report.into_result(&self.chain.draft.instance.id, delivery));
    }

    pub(super) fn refuse_as_busy<T>(&mut self) -> Option<T> {
        self.answer(Err(Error::Conflict { id: self.chain.draft.instance.id.to_string() }));
        None
    }

    pub(super) fn answer_from(&mut self, loaded: &Loaded) {
        let Some(receipt) = &loaded.receipt else { return };
        match &self.caller {
            Caller::Waiting(_) => self.caller = Caller::Overtaken,
            Caller::Open { claim, .. } => match claim.recognise(&self.chain.draft.instance.id, receipt) {
                Ok(Stage::Ended(report)) => self.answer_with(report, Delivery::Rested),
                Ok(Stage::Queued | Stage::Started) => {}
                Err(error) => self.answer(Err(error)),
            },
            _ => {}
        }
    }

    /// A caller does not wait through a long backoff.
    pub(super) fn answer_if_stalled(&mut self, outlook: &Outlook) {
        let Caller::Open { chain, .. } = self.caller else { return };
        let is_dependent = outlook.dependent_chains.contains(&chain);
        let mut awaited = outlook.attempts.iter().filter(|attempt| is_dependent || attempt.call.chain == chain);
        let longest = self.chain.lock.longest_sleep;
        let goes_on = awaited.any(|it| it.is_running || it.short_pause.is_some_and(|pause| pause <= longest));
        let draft = &mut self.chain.draft;
        if goes_on || outlook.can_go_on || draft.is_parking() || !draft.has_chain(chain) {
            return;
        }
        draft.turn_to_chain(chain);
        let report = Report { step: draft.stamp.revision, ..draft.report_so_far() };
        self.answer_with(report, Delivery::BackingOff);
    }
}
