//! The store on a healthy server.

use std::time::Duration;

use futures_util::TryStreamExt;
use machine_runtime::conformance;
use machine_runtime::store::{Filter, Letter, Order, Read, Receipt, Status, Store, Timestamp, Write};
use mongodb::bson::{Document, doc};

use crate::support::{Scratch, write};

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn it_conforms() {
    conformance::store(&Scratch::new().await.store().await).await;
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn no_call_scans_what_only_waits_or_is_history() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    let waiting = |n: u32| {
        let mut write = write(&n.to_string(), 1);
        write.wake.after = Some(Duration::from_secs(3600));
        write
    };
    store.commit(&(0..300).map(waiting).collect::<Vec<_>>()).await.unwrap();
    let busy = |revision: u64| -> Write {
        let mut write = write("busy", revision);
        let mut letter = Letter::default();
        (letter.instance, letter.key) = (write.instance.clone(), format!("letter {revision}"));
        (write.letters, write.receipts) = (vec![letter], vec![Receipt::new(revision.to_string(), vec![])]);
        (write.takes_mail, write.wake.at, write.lease) = (true, Some(Timestamp::default()), Some(1));
        write.listing.state = "Busy".into();
        write.listing.status = Status::Failed;
        write
    };
    for revision in 1..=50 {
        store.commit(&[busy(revision)]).await.unwrap();
    }

    scratch.database.run_command(doc! { "profile": 2 }).await.unwrap();
    let instance = busy(1).instance;
    let mut last = busy(51);
    last.defer = Some("letter 1".into());
    store.commit(&[last]).await.unwrap();
    assert!(store.load(&[Read::new(instance.clone(), Some("7".into()))]).await.unwrap()[0].mail.is_some());
    assert_eq!(store.due("Order", &[1, 2], 5).await.unwrap().ids, ["busy", "busy"]);
    assert_eq!(store.renew(&[(instance.clone(), 1)], Duration::ZERO).await.unwrap(), [true]);
    assert_eq!(store.inbox(&instance, 5).await.unwrap().len(), 5);
    assert_eq!(store.journal(&instance, 0..u64::MAX, Order::NewestFirst, 5).await.unwrap().len(), 5);
    for filter in [Filter::default(), Filter::default().state("Busy"), Filter::default().status(Status::Failed)] {
        assert!(!store.list("Order", &filter, Some("2"), 5).await.unwrap().is_empty());
    }
    scratch.database.run_command(doc! { "profile": 0 }).await.unwrap();

    let profile = scratch.collection("system.profile");
    assert!(profile.count_documents(doc! { "keysExamined": { "$gt": 0 } }).await.unwrap() >= 10);
    let scans = doc! { "$or": [{ "keysExamined": { "$gt": 15 } }, { "docsExamined": { "$gt": 15 } }] };
    let scans: Vec<Document> = profile.find(scans).await.unwrap().try_collect().await.unwrap();
    assert!(scans.is_empty(), "{scans:#?}");
}
