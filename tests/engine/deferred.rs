//! Deferred mail comes back in order, at a cost in step with the letters.

use machine_runtime::testing::TestKit;
use machine_runtime::{Engine, EntryKind, state_machine};

use crate::support::*;

state_machine! {
    durable machine Worker { initial: Busy, terminal: [Retired], versions: 1..=2 }
    events { Job(u32), Audit(u32), Ping, Done, Open, Retire, Promote }
    states { Busy { defer: [Job, Audit] } Idle { defer: [Audit] } }
    transitions {
        Idle | Auditing + Job(_) => Busy,
        Busy + Done => Idle,
        Busy + Open => Auditing,
        Auditing + Audit(_) => _,
        _ + Ping => _,
        _ + Promote => _ { versions: 2 }
        _ + Retire => Retired,
    }
}

async fn busy(kit: &TestKit, letters: impl IntoIterator<Item = WorkerEvent>) -> Engine<Worker> {
    let workers = kit.start(|store| Worker::engine(store, ())).await.unwrap();
    workers.create("w", ()).version(1).await.unwrap();
    for letter in letters {
        workers.send("w", letter).await.unwrap();
    }
    kit.run_until_idle().await;
    workers
}

/// The payloads of the letters that rows have taken.
async fn taken(workers: &Engine<Worker>) -> Vec<String> {
    let entries = workers.history("w").await.unwrap().into_iter().filter(|entry| entry.kind == EntryKind::Completed);
    entries.filter_map(|entry| Some(entry.payload?.to_string())).collect()
}

#[tokio::test]
async fn each_job_of_a_long_queue_costs_three_commits_and_passes_other_deferred_mail() {
    let kit = TestKit::new();
    let workers = busy(&kit, (0..20).map(WorkerEvent::Audit).chain((0..100).map(WorkerEvent::Job))).await;
    for _ in 0..100 {
        workers.fire("w", WorkerEvent::Done).await.unwrap();
    }
    kit.run_until_idle().await;
    let worker = workers.get("w").await.unwrap();
    assert_eq!((worker.step, worker.inbox_len), (1 + 20 + 3 * 100, 20));
    assert_eq!(taken(&workers).await, (0..100).map(|job| format!(r#"{{"Job":{job}}}"#)).collect::<Vec<_>>());
}

#[tokio::test]
async fn letters_of_several_events_come_back_in_the_order_sent() {
    use WorkerEvent::{Audit, Job, Open};
    TestKit::crash_at_each_commit(async |kit| {
        let workers = busy(kit, [Audit(1), Audit(2), Job(3), Audit(4), Job(5), Open, Open]).await;
        let wanted = [r#"{"Audit":1}"#, r#"{"Audit":2}"#, r#"{"Job":3}"#, r#"{"Audit":4}"#, r#"{"Job":5}"#];
        assert_eq!(taken(&workers).await, wanted);
    })
    .await;
}

#[tokio::test]
async fn mail_that_is_still_deferred_at_the_end_is_dropped_aloud() {
    let kit = TestKit::new();
    let workers = busy(&kit, [WorkerEvent::Job(1), WorkerEvent::Job(2), WorkerEvent::Promote]).await;
    workers.admin().move_to("w", "Retired").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!((count(&workers, "w", EntryKind::Dropped).await, workers.get("w").await.unwrap().inbox_len), (3, 0));
}

#[tokio::test]
async fn an_event_that_only_a_later_version_has_waits_for_a_migration() {
    let kit = TestKit::new();
    let workers = busy(&kit, [WorkerEvent::Promote, WorkerEvent::Ping]).await;
    assert_eq!(kinds(&workers, "w").await, [EntryKind::Created, EntryKind::Deferred, EntryKind::Completed]);
    workers.migrate("w", 2).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(workers.history("w").last(1).await.unwrap()[0].to_string(), "Completed Busy + Promote");
}

state_machine! {
    durable machine Printer { initial: Down, terminal: [] }
    states { Down { defer: [Job] } }
    transitions { Ready + Job => _ { action: print, error_state: Down } Down + Fix => Ready }
}
idle_actions!(PrinterActions for Printer: print);

#[tokio::test]
async fn letters_behind_one_whose_failure_leaves_the_state_are_not_deferred_again() {
    let kit = TestKit::new();
    let printers = kit.start(|store| Printer::engine(store, ())).await.unwrap();
    printers.create("p", ()).await.unwrap();
    kit.fail("print", machine_runtime::testing::Fault::Error);
    for _ in 0..20 {
        printers.send("p", PrinterEvent::Job).await.unwrap();
    }
    for _ in 0..20 {
        printers.fire("p", PrinterEvent::Fix).await.unwrap();
    }
    assert_eq!(count(&printers, "p", EntryKind::Deferred).await, 20);
}

#[tokio::test]
async fn events_that_wait_for_a_migration_leave_room_for_others() {
    let kit = TestKit::new();
    let workers = kit.start(|store| Worker::engine(store, ()).inbox_capacity(3)).await.unwrap();
    workers.create("w", ()).version(1).await.unwrap();
    while workers.send("w", WorkerEvent::Promote).await.is_ok() {
        kit.run_until_idle().await;
    }
    workers.send("w", WorkerEvent::Ping).await.unwrap();
}
