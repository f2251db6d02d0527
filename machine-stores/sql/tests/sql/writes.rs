//! Short ways to write and read instances of one machine.

use machine_runtime::store::{Enqueued, InstanceKey, Letter, Read, Record, Stamp, Store, StoreError, Verdict, Write};

pub const MACHINE: &str = "Order";

pub fn key(id: &str) -> InstanceKey {
    InstanceKey::new(MACHINE, id)
}

pub fn write(id: &str, revision: u64) -> Write {
    let mut write = Write::default();
    (write.instance, write.stamp, write.context) = (key(id), Stamp::new(7, revision), Some(r#"{"name":"Zoë"}"#.into()));
    (write.listing.version, write.listing.state) = (1, "Open".into());
    write
}

pub fn letter(id: &str, name: &str) -> Letter {
    let mut letter = Letter::default();
    (letter.instance, letter.key) = (key(id), name.into());
    letter
}

/// Sends `count` letters with the keys `prefix0`, `prefix1` and so on.
pub async fn send_many(store: &dyn Store, id: &str, prefix: &str, count: usize) {
    let letters: Vec<_> = (0..count).map(|n| (letter(id, &format!("{prefix}{n}")), u32::MAX)).collect();
    assert!(store.enqueue_all(&letters).await.into_iter().all(|answer| answer.unwrap() == Enqueued::Added));
}

pub async fn apply(store: &dyn Store, write: Write) {
    let verdicts = store.commit(&[write]).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Applied(_)]), "{verdicts:?}");
}

pub async fn record(store: &dyn Store, id: &str) -> Result<Option<Record>, StoreError> {
    Ok(store.load(&[Read::new(key(id), None)]).await?.remove(0).record)
}

pub async fn revision(store: &dyn Store, id: &str) -> Option<u64> {
    record(store, id).await.unwrap().map(|record| record.stamp.revision)
}
