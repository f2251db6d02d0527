//! Which trace an instance's work belongs to.

use super::Draft;
use crate::format::record::Due;
use crate::format::trace::Trace;

impl Draft {
    /// The trace of the chain under way.
    pub fn trace(&self) -> Option<&Trace> {
        self.body.traces.chain.as_ref()
    }

    pub(super) fn follow_trace_of_timer(&mut self, key: &str) {
        self.body.traces.chain = self.body.traces.timers.remove(key);
    }

    /// Hands the chain's trace to the timers that it has started, and forgets those that nothing will need.
    pub(super) fn settle_traces(&mut self) {
        let traces = &mut self.body.traces;
        let mut earlier = std::mem::take(&mut traces.timers);
        for timer in self.body.timers.iter().filter(|timer| !timer.spent) {
            let was_running = matches!(timer.due, Due::At(_));
            let trace = earlier.remove(&*timer.key).filter(|_| was_running).or_else(|| traces.chain.clone());
            traces.timers.extend(trace.map(|trace| (timer.key.to_string(), trace)));
        }
        if !self.body.has_next() {
            self.body.traces.chain = None;
        }
    }
}
