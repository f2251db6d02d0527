//! Actions whose bodies are in the table. They run between two commits, and cost none of their own.

use super::runner::invocation;
use super::{Invocation, Runner};
use crate::format::journal::Cause;
use crate::format::receipt::{FirstFailure, Report};

impl Runner<'_> {
    /// Takes a caller's event as far as its first commit. An inline action that faults on the way refuses the call.
    pub fn begin_call(&mut self) -> Option<Invocation> {
        let before = self.plan.has_inline.then(|| self.draft.listing.clone());
        let next = self.advance();
        let next = self.pass_inline(next);
        if let Some((cause, before)) = self.draft.changes.inline_fault.take().zip(before) {
            let first_failure = Some(FirstFailure { event: None, cause, typed: None });
            let report = Report { state: before.state, status: before.status, first_failure, step: 0, reply: None };
            self.draft.changes.report = Some(report);
            self.draft.changes.refused = true;
        }
        next
    }

    /// Runs `next` and those after it, for as long as they are inline.
    pub fn pass_inline(&mut self, mut next: Option<Invocation>) -> Option<Invocation> {
        while let Some(call) = next.take_if(|call| call.is_inline) {
            next = self.run_inline(&call);
        }
        next
    }

    /// Runs one inline action, and advances.
    pub fn run_inline(&mut self, call: &Invocation) -> Option<Invocation> {
        let ran = match self.code.inline(call, self.ctx, self.policy.max_bytes) {
            Ok(context) if call.keeps_context => {
                self.draft.set_context(context);
                Ok(())
            }
            dropped => self.restore_context().and(dropped.map(drop)),
        };
        match ran {
            Ok(()) => self.advance_after(|stepper| _ = stepper.complete()),
            Err(reason) => self.fault_inline(call, &reason),
        }
    }

    /// The inline action that a commit has stopped short of.
    pub fn pending_inline(&mut self) -> Option<Invocation> {
        let call = self.step(|stepper| {
            (0..=stepper.instance.regions.len()).find_map(|lane| {
                stepper.instance.turn = lane;
                invocation(stepper).filter(|call| call.is_inline && stepper.instance.is_acting())
            })
        });
        call.inspect(|call| self.draft.turn_to(call))
    }

    /// Parks the instance at this very action, with all that went before it kept.
    pub fn fault_inline(&mut self, call: &Invocation, reason: &str) -> Option<Invocation> {
        let cause = Cause::fault(format!("inline action `{}`: {reason}", call.action));
        self.draft.changes.inline_fault = Some(cause.clone());
        self.advance_after(|stepper| stepper.fault(cause))
    }

    /// Puts the draft's context in place of one that an action may have left half changed.
    pub fn restore_context(&mut self) -> Result<(), String> {
        self.code.context(&self.draft.context).map(|ctx| *self.ctx = ctx)
    }
}
