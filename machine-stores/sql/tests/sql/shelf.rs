//! The mail of parked instances stays out of the scan, and comes back whoever resumes them.

use machine_runtime::store::{Read, Store, Write};

use crate::database::Database;
use crate::writes::{MACHINE, apply, key, send_many, write};

on!(all:
    parked_mail_leaves_the_scan_and_comes_back,
    shelving_and_resuming_race_and_lose_no_letter,
    a_long_inbox_hides_no_other_and_is_found_once,
);

/// How many letters a scan for mail has to pass over, by the condition that every release uses.
pub async fn in_the_scan(database: &Database) -> usize {
    database.texts("SELECT idempotency_key FROM machine_inbox WHERE machine = 'Order' AND deferred = 0").await.len()
}

fn taking_mail(id: &str, revision: u64) -> Write {
    let mut write = write(id, revision);
    write.takes_mail = true;
    write
}

async fn due(store: &dyn Store) -> Vec<String> {
    store.due(MACHINE, &[1], 10).await.unwrap().ids
}

async fn parked_mail_leaves_the_scan_and_comes_back(database: Database) {
    let store = database.store().await;
    let mut busy = write("busy", 1);
    busy.lease = Some(1);
    store.commit(&[busy, taking_mail("healthy", 1), write("new", 1), write("old", 1)]).await.unwrap();
    for (id, count) in [("new", 70), ("old", 70), ("busy", 2), ("healthy", 1)] {
        send_many(&store, id, "k", count).await;
    }
    assert_eq!(due(&store).await, ["healthy"]);
    assert_eq!(in_the_scan(&database).await, 3);
    let loaded = store.load(&[Read::new(key("old"), None)]).await.unwrap().remove(0);
    assert_eq!((loaded.inbox_len, loaded.mail.unwrap().key), (70, "k0".into()));

    // An operator's change that leaves it parked, and then a retry.
    apply(&store, write("new", 2)).await;
    assert_eq!(in_the_scan(&database).await, 3);
    let mut retry = write("new", 3);
    (retry.lease, retry.consume) = (Some(2), Some("k0".into()));
    apply(&store, retry).await;
    apply(&store, taking_mail("new", 4)).await;
    // All that the first release does to resume an instance is to write its record.
    database.execute("UPDATE machine_instances SET takes_mail = 1 WHERE id = 'old'").await;
    assert_eq!(in_the_scan(&database).await, 142);
    assert_eq!(due(&store).await, ["new", "old", "healthy"]);
}

/// The scan treats the 64 oldest letters apart, so `b` has the last of those and `c` the first after them.
async fn a_long_inbox_hides_no_other_and_is_found_once(database: Database) {
    let store = database.store().await;
    store.commit(&["a", "b", "c", "d"].map(|id| taking_mail(id, 1))).await.unwrap();
    for (id, key, count) in
        [("a", "k", 63), ("b", "k", 1), ("c", "k", 1), ("a", "l", 100), ("b", "l", 2), ("d", "k", 70)]
    {
        send_many(&store, id, key, count).await;
    }
    assert_eq!(due(&store).await, ["a", "b", "c", "d"]);
}

async fn shelving_and_resuming_race_and_lose_no_letter(database: Database) {
    let store = database.store().await;
    apply(&store, taking_mail("a", 1)).await;
    send_many(&store, "a", "k", 64).await;
    for round in 1..=12 {
        apply(&store, write("a", 2 * round)).await;
        let resume = async {
            // Each query lets the scan get one statement further.
            for _ in 0..round % 8 {
                store.counts(MACHINE).await.unwrap();
            }
            apply(&store, taking_mail("a", 2 * round + 1)).await;
        };
        tokio::join!(due(&store), resume);
        assert_eq!(due(&store).await, ["a"], "in round {round}");
    }
    assert_eq!(in_the_scan(&database).await, 64);
}
