//! Turning journal entries into spans, metrics, traffic counts and notices to listeners.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;
use tracing::Span;

use super::admin::EdgeCount;
use super::metrics;
use super::program::Program;
use crate::format::journal::{Entry, EntryKind};
use crate::step::{Draft, Invocation, Plan, Value};
use crate::store::Traffic;
use crate::sync::locked;

/// The edges taken since the last report, by version and counter.
#[derive(Default)]
pub(super) struct TrafficCounts(Mutex<BTreeMap<(u32, u64), u64>>);

impl TrafficCounts {
    fn count(&self, version: u32, counter: u64) {
        *locked(&self.0).entry((version, counter)).or_default() += 1;
    }

    /// The counts, sorted as a store wants them. They start again from zero.
    pub fn take(&self) -> Vec<Traffic> {
        let counts = std::mem::take(&mut *locked(&self.0));
        let line = |((version, counter), taken): ((u32, u64), u64)| Traffic::new(version, counter.to_string(), taken);
        let mut traffic: Vec<_> = counts.into_iter().map(line).collect();
        traffic.sort();
        traffic
    }
}

pub(super) struct Observer<'a> {
    program: &'a dyn Program,
    traffic: &'a TrafficCounts,
    plan: &'a Plan,
    id: Arc<str>,
    /// The span of the transition under way.
    span: Option<Span>,
    transition_began: Instant,
    pub attempt_began: Instant,
}

impl<'a> Observer<'a> {
    pub fn new(program: &'a dyn Program, traffic: &'a TrafficCounts, plan: &'a Plan, id: Arc<str>) -> Self {
        let now = Instant::now();
        Self { program, traffic, plan, id, span: None, transition_began: now, attempt_began: now }
    }

    fn transition_span(&self, entry: &Entry) -> Span {
        let (machine, id, source) = (self.plan.graph.name, &*self.id, entry.source.as_str());
        tracing::info_span!(
            "transition",
            machine,
            id,
            source,
            target = entry.target,
            event = entry.event,
            row = entry.row
        )
    }

    pub fn action_span(&mut self, draft: &Draft, call: &Invocation) -> Span {
        self.attempt_began = Instant::now();
        // A transition that was taken over has no span in this process yet.
        if self.span.is_none() {
            self.span = draft.transition().map(|entry| self.transition_span(&entry));
        }
        let parent = self.span.as_ref().and_then(Span::id);
        tracing::info_span!(parent: parent, "action", action = call.action, attempt = call.attempt)
    }

    pub fn tell(&mut self, entries: &[Entry], ctx: &Value) {
        let graph = self.plan.graph;
        for entry in entries {
            if entry.kind == EntryKind::Started {
                self.span = None;
                self.span = Some(self.transition_span(entry));
            }
            let _entered = self.span.clone().map(Span::entered);
            self.log(entry);
            metrics::record(graph, entry, self.transition_began, self.attempt_began);
            self.program.tell(&self.id, graph, entry, ctx);

            if matches!(entry.kind, EntryKind::Completed | EntryKind::Diverted) {
                let failure = entry.kind == EntryKind::Diverted;
                let counter =
                    EdgeCount::counter(&entry.source, entry.event.as_deref(), entry.target.as_deref(), failure);
                self.traffic.count(graph.version, counter);
                (self.span, self.transition_began) = (None, Instant::now());
            }
        }
    }

    fn log(&self, entry: &Entry) {
        use EntryKind::{ActionFailed, AttemptFailed, Dropped, InDoubt, Parked, TakenOver, UndoFailed};
        let (machine, id, kind, action) = (self.plan.graph.name, &*self.id, entry.kind, entry.action.as_deref());
        // As a string, so that a subscriber escapes what an action's error may hold.
        let cause = || entry.cause.as_ref().map(ToString::to_string);
        match kind {
            Parked => tracing::error!(machine, id, state = entry.source, cause = cause(), "{kind:?}"),
            AttemptFailed | ActionFailed | UndoFailed | InDoubt | TakenOver | Dropped => {
                tracing::warn!(machine, id, event = entry.event, action, cause = cause(), "{kind:?}");
            }
            _ => tracing::debug!(machine, id, action, cause = cause(), "{kind:?}"),
        }
    }
}
