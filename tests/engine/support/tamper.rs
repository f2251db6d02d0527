//! Changing a record as a newer release, or a damaged disk, would.

use machine_runtime::MemoryStore;
use machine_runtime::store::*;

/// Commits another body, with a copy of the last journal page, and leaves the wake time as it is.
pub async fn rewrite_body(store: &MemoryStore, machine: &str, id: &str, change: impl FnOnce(&str) -> String) {
    let instance = InstanceKey::new(machine, id);
    let record = store.load(&[Read::new(instance.clone(), None)]).await.unwrap().remove(0).record.unwrap();
    let mut write = Write::default();
    write.page = store.journal(&instance, 0..u64::MAX, Order::NewestFirst, 1).await.unwrap().remove(0).body;
    write.instance = instance;
    write.stamp = Stamp::new(record.stamp.incarnation, record.stamp.revision + 1);
    write.listing = record.listing;
    write.body = change(str::from_utf8(&record.body).unwrap()).into();
    write.wake.at = record.wake_at;
    write.takes_mail = true;
    assert!(matches!(store.commit(&[write]).await.unwrap()[..], [Verdict::Applied(_)]));
}
