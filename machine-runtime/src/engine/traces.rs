//! Carrying a call's trace on to the work that follows from it.

use std::collections::HashMap;
use std::sync::Arc;

use tracing::Span;

use crate::format::trace::Trace;
use crate::sync::caught;

/// Moves W3C trace context between `tracing`'s spans and the store. Give one to
/// [`Builder::traces`](crate::Builder::traces).
///
/// OpenTelemetry's propagators take these maps as they are, so each method is one line for any release of it.
pub trait Propagator: Send + Sync + 'static {
    /// Puts the span's `traceparent`, and its `tracestate` if it has one, in `headers`. No other header is kept.
    fn inject(&self, span: &Span, headers: &mut HashMap<String, String>);

    /// Makes the span that `headers` name the parent of `span`, which has not yet been entered.
    fn extract(&self, span: &Span, headers: &HashMap<String, String>);
}

/// An engine's propagator, if it has one. One that panics only breaks a trace.
#[derive(Clone, Default)]
pub(crate) struct Tracer(pub Option<Arc<dyn Propagator>>);

impl Tracer {
    /// The trace that the running code is part of.
    pub fn current(&self) -> Option<Trace> {
        let (propagator, mut headers) = (self.0.as_ref()?, HashMap::new());
        report(|| propagator.inject(&Span::current(), &mut headers));
        Trace::from_headers(headers)
    }

    /// The span of work that belongs to an earlier call's trace.
    pub fn resume(&self, trace: Option<&Trace>, machine: &str, id: &str) -> Span {
        let Some((propagator, trace)) = self.0.as_ref().zip(trace) else { return Span::none() };
        let span = tracing::info_span!(parent: None, "resume", machine, id);
        report(|| propagator.extract(&span, &trace.headers()));
        span
    }
}

fn report(propagate: impl FnOnce()) {
    let ran = caught("the propagator of traces", || {
        propagate();
        Ok(())
    });
    ran.unwrap_or_else(|panic| tracing::error!("{panic}"));
}
