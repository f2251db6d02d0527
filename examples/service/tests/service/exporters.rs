//! The service's own exporter is built on `metrics` 0.25. Many others, such as axum-prometheus, are built on 0.24.

use exporter_for_metrics_024::PrometheusBuilder;
use machine_runtime::{MemoryStore, state_machine};

state_machine! {
    durable machine Ticket { initial: Open, terminal: [Closed] }
    transitions { Open + Close => Closed }
}

#[tokio::test]
async fn an_exporter_that_is_built_on_the_earlier_facade_gets_the_metrics() {
    let exporter = PrometheusBuilder::new().install_recorder().unwrap();
    let tickets = Ticket::engine(MemoryStore::new(), ()).start().await.unwrap();
    tickets.create("1", ()).fire(TicketEvent::Close).await.unwrap();
    tickets.shutdown().await;

    let scrape = exporter.render();
    for line in [
        "# HELP machine_transitions_total Transitions",
        r#"machine_transitions_total{machine="Ticket",source="Open",target="Closed",event="Close",row="",result="success"} 1"#,
        r#"machine_transition_duration_seconds_count{machine="Ticket",source="Open",target="Closed",event="Close",result="success"} 1"#,
        r#"machine_parked_total{machine="Ticket"} 0"#,
    ] {
        assert!(scrape.contains(line), "{line} is not in:\n{scrape}");
    }
}
