//! A call's trace continues through mail, timers, recovery and children.

#![cfg(test)]

use std::collections::HashMap;
use std::time::Duration;

use machine_runtime::{ActionResult, MemoryStore, Propagator, Step, state_machine};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TraceId, TracerProvider};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use tokio::time::sleep;
use tracing::{Instrument, Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

struct OpenTelemetry;

impl Propagator for OpenTelemetry {
    fn inject(&self, span: &Span, headers: &mut HashMap<String, String>) {
        TraceContextPropagator::new().inject_context(&span.context(), headers);
    }

    fn extract(&self, span: &Span, headers: &HashMap<String, String>) {
        _ = span.set_parent(TraceContextPropagator::new().extract(headers));
    }
}

state_machine! {
    durable machine Parcel { initial: New, terminal: [Packed] }
    transitions { New => Packed { action: pack } }
}

state_machine! {
    durable machine Order { initial: Cart, terminal: [Done] }
    children { Parcel { detach: true } }
    actions { split { spawns: Parcel } }
    transitions {
        Cart + Pay => Paying { action: charge }
        Paying + Paid => Cooling { action: book }
        Cooling + Look => _ { action: look }
        Cooling + after(1min) => Splitting { action: [ship, split] }
        Splitting + ended(Parcel, _) => Done { action: thank }
    }
}

/// `ship` hangs in the engine that is to die.
struct Shop {
    hangs: bool,
}

macro_rules! idle {
    ($machine:ident: $($name:ident),*) => {
        $(async fn $name(&self, _: &mut Step<$machine>) -> ActionResult {
            Ok(())
        })*
    };
}

impl OrderActions for Shop {
    idle!(Order: book, look, thank);

    async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
        step.send::<Order>("o", OrderEvent::Paid)
    }

    async fn ship(&self, _: &mut Step<Order>) -> ActionResult {
        if self.hangs { std::future::pending().await } else { Ok(()) }
    }

    async fn split(&self, step: &mut Step<Order>) -> ActionResult {
        step.spawn::<Parcel>("p", ())
    }
}

impl ParcelActions for () {
    idle!(Parcel: pack);
}

/// Makes the call within a new trace, and returns that trace's id with its result.
async fn request<T>(call: impl IntoFuture<Output = T>) -> (TraceId, T) {
    let span = info_span!("request");
    (span.context().span().span_context().trace_id(), call.into_future().instrument(span).await)
}

#[tokio::test(start_paused = true)]
async fn one_trace_has_a_request_a_letter_a_timer_a_recovery_and_a_child() {
    const MINUTE: Duration = Duration::from_secs(60);
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));

    let store = MemoryStore::new();
    let start = async |hangs| Order::engine(store.clone(), Shop { hangs }).traces(OpenTelemetry).start().await.unwrap();
    let _parcels = Parcel::engine(store.clone(), ()).traces(OpenTelemetry).start().await.unwrap();
    let dying = start(true).await;
    dying.create("o", ()).await.unwrap();
    let (paying, _) = request(dying.fire("o", OrderEvent::Pay)).await;
    dying.wait_for("o", OrderState::Cooling, MINUTE).await.unwrap();

    // Another request neither takes the timer's trace over, nor is its own trace part of its key's fingerprint.
    let (looking, _) = request(dying.send("o", OrderEvent::Look).key("look")).await;
    assert!(request(dying.send("o", OrderEvent::Look).key("look")).await.1.unwrap().duplicate);
    sleep(2 * MINUTE).await;
    dying.crash();
    start(false).await.wait_for("o", OrderState::Done, MINUTE).await.unwrap();

    let spans = exporter.get_finished_spans().unwrap();
    let actions_in = |trace: TraceId| {
        let spans = spans.iter().filter(|span| span.name == "action" && span.span_context.trace_id() == trace);
        let names = spans.flat_map(|span| &span.attributes).filter(|attribute| attribute.key.as_str() == "action");
        names.map(|attribute| attribute.value.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(actions_in(paying), ["charge", "book", "ship", "ship", "split", "pack", "thank"]);
    assert_eq!(actions_in(looking), ["look"]);
}

#[test]
fn the_manual_shows_this_propagator() {
    let source = include_str!("lib.rs");
    let propagator = &source[source.find("struct OpenTelemetry;").unwrap()..source.find("\nstate_machine!").unwrap()];
    assert!(include_str!("../../../docs/application.md").contains(propagator));
}
