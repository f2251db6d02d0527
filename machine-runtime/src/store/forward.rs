//! A shared store is a store, so that `Arc<dyn Store>` can be chosen at run time.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{
    Abilities, Cell, Count, Cursor, Due, Enqueued, Expired, Filter, InstanceKey, Lag, Letter, Listed, Loaded, Mail,
    Order, Outbox, Page, Purge, Read, Receipt, Routed, Settle, Stamp, Store, StoreError, StoredDefinition, Swept, Tag,
    Traffic, Verdict, Write, async_trait,
};

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods)]
        impl<S: Store + ?Sized> Store for Arc<S> {
            fn abilities(&self) -> Abilities {
                (**self).abilities()
            }

            fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
                (**self).on_mail(machine, wake);
            }

            async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
                (**self).enqueue_all(letters).await
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                (**self).$method($($name),*).await
            })*
        }
    };
}

forward! {
    load(reads: &[Read]) -> Vec<Loaded>;
    commit(writes: &[Write]) -> Vec<Verdict>;
    renew(leases: &[(InstanceKey, u64)], lifetime: Duration) -> Vec<bool>;
    due(machine: &str, versions: &[u32], limit: usize) -> Due;
    enqueue(letter: &Letter, capacity: u32) -> Enqueued;
    inbox(instance: &InstanceKey, limit: usize) -> Vec<Mail>;
    list(machine: &str, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<Listed>;
    journal(instance: &InstanceKey, revisions: Range<u64>, order: Order, limit: usize) -> Vec<Page>;
    counts(machine: &str) -> Vec<Count>;
    add_traffic(machine: &str, traffic: &[Traffic]) -> ();
    traffic(machine: &str) -> Vec<Traffic>;
    definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
    define(definition: &StoredDefinition) -> bool;
    trim(instance: &InstanceKey, first: Stamp, body: &[u8]) -> bool;
    spent_receipts(instance: &InstanceKey, after: &str, before: &str, limit: usize) -> Vec<Receipt>;
    forget_receipts(instance: &InstanceKey, incarnation: u64, keys: &[String]) -> ();
    purge(instance: &InstanceKey, expected: Stamp) -> bool;
    prepare(needed: Abilities) -> ();
    early_mail(machine: &str, limit: usize) -> Vec<(Tag, Mail)>;
    purge_with(purge: &Purge) -> bool;
    tag_counts(machine: &str, name: &str, value: Option<&str>) -> Vec<(String, Count)>;
    enqueue_by(tag: &Tag, letter: &Letter, capacity: u32, lifetime: Duration) -> Routed;
    expire_mail(machine: &str, limit: usize) -> Expired;
    sweep(machine: &str, after: Option<&Cursor>, limit: usize) -> Swept;
    take_changes(machine: &str, feed: &str, token: u64, lease: Duration, instances: usize, each: usize) -> Vec<Outbox>;
    settle_changes(machine: &str, feed: &str, token: u64, settled: &[Settle]) -> Vec<bool>;
    feed_lag(machine: &str, feed: &str) -> Lag;
    cell(machine: &str, name: &str) -> Cell;
    swap_cell(machine: &str, name: &str, revision: u64, body: &[u8]) -> bool;
}
