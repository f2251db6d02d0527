//! The chains of an instance: what follows from one call, letter or timer, until that has come to rest.
//!
//! Where things happen at once there may be several. The one that the last news was about is the body's `chain`.

use super::Draft;
use crate::format::event::IncomingEvent;
use crate::format::journal::{Cause, EntryKind};
use crate::format::receipt::{Claim, FirstFailure, Report, Stage};
use crate::format::record::Chain;
use crate::format::trace::Trace;

impl Draft {
    /// Starts the chain of a call, a letter or a timer, and returns its id. Its key is used up if this draft is
    /// committed.
    pub fn open_chain(&mut self, claim: Option<Claim>, incoming: Option<IncomingEvent>) -> u64 {
        let mut id = 0;
        // The first steps of a new instance have been given no other.
        if self.has_lanes && self.stamp.revision > 0 {
            id = self.body.chains().map(|chain| chain.id.saturating_add(1)).fold(self.next_step(), u64::max);
            self.body.lanes.chains.extend(self.body.chain.take());
        }
        self.body.chain = Some(Chain { id, incoming: incoming.map(Box::new), ..Chain::default() });
        claim.into_iter().for_each(|claim| self.claim_chain(claim));
        id
    }

    /// Has the chain leave its result under a key.
    pub fn claim_chain(&mut self, claim: Claim) {
        self.changes.receipts.push(claim.receipt(Stage::Started));
        self.chain().claim = Some(claim);
    }

    /// Says who began the chain that has just been opened, and in which trace.
    pub fn attribute_chain(&mut self, actor: Option<String>, trace: Option<Trace>) {
        self.chain().actor = actor;
        self.body.traces.chain = trace;
    }

    /// Who began the chain under way.
    pub fn actor(&self) -> Option<&str> {
        self.body.chain.as_ref()?.actor.as_deref()
    }

    pub(super) fn chain(&mut self) -> &mut Chain {
        self.body.chain.get_or_insert_default()
    }

    /// Makes this the chain under way. One that was closed when the instance parked goes on with no caller.
    pub fn turn_to_chain(&mut self, id: u64) {
        if self.body.chain.as_ref().map_or(id == 0 && self.body.lanes.chains.is_empty(), |chain| chain.id == id) {
            return;
        }
        let others = &mut self.body.lanes.chains;
        let known = others.iter().position(|chain| chain.id == id).map(|position| others.remove(position));
        others.extend(self.body.chain.replace(known.unwrap_or_else(|| Chain { id, ..Chain::default() })));
    }

    pub fn has_chain(&self, id: u64) -> bool {
        self.body.chains().any(|chain| chain.id == id)
    }

    /// The result of the chain, if these changes end it.
    pub fn end_of_chain(&self, id: u64) -> Option<&Report> {
        self.changes.ended_chains.iter().find(|(ended, _)| *ended == id).map(|(_, report)| report)
    }

    /// Only the first failure is the caller's result; later ones are its consequences.
    pub(super) fn note_failure(&mut self, event: Option<String>, cause: &Cause) {
        self.chain().first_failure.get_or_insert_with(|| FirstFailure { event, cause: cause.clone(), typed: None });
    }

    pub(super) fn close_chain(&mut self) {
        self.close_chain_with(self.report_so_far());
    }

    /// Ends each chain that `has_ended`. If `failure` is given, it is the result of those that had none.
    pub(super) fn close_chains(&mut self, has_ended: impl Fn(&Self, &Chain) -> bool, failure: Option<&Cause>) {
        let ended: Vec<_> = self.body.chains().filter(|chain| has_ended(self, chain)).map(|chain| chain.id).collect();
        for id in ended {
            self.turn_to_chain(id);
            failure.into_iter().for_each(|cause| self.note_failure(None, cause));
            self.close_chain();
        }
    }

    pub(super) fn close_chain_with(&mut self, report: Report) {
        let Chain { id, claim, incoming, first_failure, .. } = self.body.chain.take().unwrap_or_default();
        if let Some(incoming) = incoming {
            self.note_incoming(EntryKind::Dropped, &incoming).cause = first_failure.map(|failure| failure.cause);
        }
        if let Some(claim) = claim {
            self.changes.receipts.retain(|receipt| receipt.key != claim.key);
            self.changes.receipts.push(claim.ended(report.clone(), self.now));
        }
        if self.has_lanes {
            self.changes.ended_chains.push((id, report.clone()));
        } else {
            self.body.waits.clear();
        }
        self.changes.report = Some(report);
    }

    /// The result of the chain that has just ended, or of the open one so far.
    pub fn report(&self) -> Report {
        self.changes.report.clone().unwrap_or_else(|| self.report_so_far())
    }

    pub fn report_so_far(&self) -> Report {
        Report {
            state: self.listing.state.clone(),
            status: self.listing.status,
            first_failure: self.body.chain.as_ref().and_then(|chain| chain.first_failure.clone()),
            step: self.next_step(),
            reply: self.body.chain.as_ref().and_then(|chain| chain.reply.clone()),
        }
    }
}
