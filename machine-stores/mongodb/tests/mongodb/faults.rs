//! The store when something goes wrong.

use std::process::Command;
use std::time::Duration;

use machine_mongodb::MongodbStore;
use machine_runtime::store::{Abilities, Read, Store, StoreErrorKind, StoredChange, Verdict};
use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, DriverInfo, ReadConcern};

use crate::support::{Scratch, revision, write};

/// Makes the server fail the next `times` calls of a command in the way that `how` says.
async fn sabotage(scratch: &Scratch, command: &str, times: i32, mut how: Document) {
    how.insert("failCommands", vec![command]);
    scratch.admin(doc! { "configureFailPoint": "failCommand", "mode": { "times": times }, "data": how }).await;
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_commit_without_an_answer_is_unknown_and_can_be_sent_again() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    // The first lands. The second, which the driver tries twice, leaves its transaction open.
    let timeout = doc! { "writeConcernError": { "code": 64, "errmsg": "waiting for replication timed out" } };
    for (id, fault, times, landed) in [("a", timeout, 1, true), ("b", doc! { "closeConnection": true }, 2, false)] {
        sabotage(&scratch, "commitTransaction", times, fault).await;
        let verdicts = store.commit(&[write(id, 1)]).await.unwrap();
        assert!(matches!(verdicts[..], [Verdict::Unknown(_)]), "{verdicts:?}");
        let again = store.commit(&[write(id, 1)]).await.unwrap();
        assert!(matches!((&again[0], landed), (Verdict::Stale, true) | (Verdict::Applied(_), false)), "{again:?}");
        assert_eq!(revision(&store, id).await, Some(1));
    }
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_failure_before_the_commit_is_tried_again_or_applies_nothing() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    sabotage(&scratch, "insert", 2, doc! { "closeConnection": true }).await;
    assert!(matches!(store.commit(&[write("a", 1)]).await.unwrap()[..], [Verdict::Applied(_)]));

    let session_killed = 11601;
    sabotage(&scratch, "find", 1, doc! { "errorCode": session_killed }).await;
    assert!(matches!(store.commit(&[write("c", 1)]).await.unwrap()[..], [Verdict::Applied(_)]));
    sabotage(&scratch, "commitTransaction", 1, doc! { "errorCode": session_killed }).await;
    assert!(matches!(store.commit(&[write("d", 1)]).await.unwrap()[..], [Verdict::Unknown(_)]));

    let out_of_disk = 14031;
    sabotage(&scratch, "insert", 1, doc! { "errorCode": out_of_disk }).await;
    assert_eq!(store.commit(&[write("a", 2), write("b", 1)]).await.unwrap_err().kind(), StoreErrorKind::Unavailable);
    assert_eq!((revision(&store, "a").await, revision(&store, "b").await), (Some(1), None));
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_write_too_large_for_a_document_fails_alone() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    let (mut at_once, mut first_half, mut second_half) = (write("b", 1), write("c", 1), write("c", 2));
    at_once.page = vec![0; 17 << 20];
    first_half.context = Some(vec![0; 9 << 20]);
    (second_half.context, second_half.body) = (None, vec![0; 9 << 20]);
    store.commit(&[first_half]).await.unwrap();
    let verdicts = store.commit(&[write("a", 1), at_once, second_half, write("d", 1)]).await.unwrap();
    use Verdict::{Applied, Rejected};
    assert!(matches!(verdicts[..], [Applied(_), Rejected(_), Rejected(_), Applied(_)]), "{verdicts:?}");
    assert_eq!((revision(&store, "b").await, revision(&store, "c").await), (None, Some(1)));
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_damaged_record_is_named_and_its_write_fails_alone() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    store.commit(&[write("a", 1)]).await.unwrap();
    let damage = doc! { "$set": { "revision": "one" } };
    scratch.collection("machine_instances").update_one(doc! { "state": "Open" }, damage).await.unwrap();
    let error = store.load(&[Read::new(write("a", 1).instance, None)]).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains(r#""revision" of the document { "machine": "Order", "id": "a" }"#), "{error}");
    let verdicts = store.commit(&[write("a", 2), write("b", 1)]).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Rejected(_), Verdict::Applied(_)]), "{verdicts:?}");
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_dead_workers_transaction_is_ended_and_the_users_own_is_not() {
    outlive_a_dead_worker(&Scratch::new().await.url).await;
}

pub async fn outlive_a_dead_worker(url: &str) {
    let store = MongodbStore::connect(url).await.unwrap();
    store.commit(&[write("a", 1), write("c", 1), write("d", 1)]).await.unwrap();
    let mut open = Vec::new();
    let (ours, majority, local) = ("machine-mongodb", ReadConcern::majority(), ReadConcern::local());
    for (id, driver, reads) in [("c", "shop", majority.clone()), ("d", ours, local), ("a", ours, majority)] {
        let mut options = ClientOptions::parse(url).await.unwrap();
        options.driver_info = Some(DriverInfo::builder().name(driver).build());
        let client = Client::with_options(options).unwrap();
        let mut session = client.start_session().await.unwrap();
        session.start_transaction().read_concern(reads).await.unwrap();
        let instances = client.default_database().unwrap().collection::<Document>("machine_instances");
        let (record, change) = (doc! { "_id": { "machine": "Order", "id": id } }, doc! { "$set": { "note": 1 } });
        instances.update_one(record, change).session(&mut session).await.unwrap();
        open.push(session);
    }
    let verdicts = store.commit(&[write("a", 2), write("b", 1)]).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Applied(_), Verdict::Applied(_)]), "{verdicts:?}");
    open[0].commit_transaction().await.unwrap();
    open[1].commit_transaction().await.unwrap();
    open[2].commit_transaction().await.unwrap_err();
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_server_that_is_down_is_an_error_and_one_that_is_back_has_lost_nothing() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    let control = async |action| {
        let mut command = Command::new(std::env::var("MACHINE_TEST_SERVERS").unwrap());
        let status = tokio::task::spawn_blocking(move || command.args([action, "mongodb"]).status()).await;
        assert!(status.unwrap().unwrap().success());
    };
    store.commit(&[write("a", 1)]).await.unwrap();
    control("kill").await;
    let while_down = store.commit(&[write("a", 2)]).await;
    control("start").await;
    assert_eq!(while_down.unwrap_err().kind(), StoreErrorKind::Unavailable);
    assert_eq!(revision(&store, "a").await, Some(1));
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_record_that_a_user_holds_fails_alone() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    let batch = |revision| ["a", "b", "c"].map(|id| write(id, revision));
    store.commit(&batch(1)).await.unwrap();
    let mut session = scratch.database.client().start_session().await.unwrap();
    session.start_transaction().await.unwrap();
    let (record, change) = (doc! { "_id": { "machine": "Order", "id": "b" } }, doc! { "$set": { "note": 1 } });
    scratch.collection("machine_instances").update_one(record, change).session(&mut session).await.unwrap();
    let verdicts = store.commit(&batch(2)).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Applied(_), Verdict::Unknown(_), Verdict::Applied(_)]), "{verdicts:?}");
    session.abort_transaction().await.unwrap();
    assert_eq!(revision(&store, "b").await, Some(1));
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn what_a_user_holds_keeps_no_other_lease_or_outbox_waiting() {
    const HOUR: Duration = Duration::from_secs(3600);
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    store.prepare(Abilities::FEEDS).await.unwrap();
    let writes = ["a", "b", "c"].map(|id| {
        let mut write = write(id, 1);
        (write.lease, write.wake.after) = (Some(7), Some(HOUR));
        write.changes.push(StoredChange::new("audit", Vec::new()));
        write
    });
    store.commit(&writes).await.unwrap();
    let mut session = scratch.database.client().start_session().await.unwrap();
    session.start_transaction().await.unwrap();
    for name in ["machine_instances", "machine_feed_outboxes"] {
        let change = doc! { "$set": { "note": 1 } };
        scratch.collection(name).update_many(doc! { "_id.id": "b" }, change).session(&mut session).await.unwrap();
    }
    assert_eq!(store.renew(&writes.map(|write| (write.instance, 7)), HOUR).await.unwrap(), [true; 3]);
    let taken = store.take_changes("Order", "audit", 1, HOUR, 9, 9).await.unwrap();
    let mut taken: Vec<_> = taken.into_iter().map(|outbox| outbox.id).collect();
    taken.sort();
    assert_eq!(taken, ["a", "c"]);
}
