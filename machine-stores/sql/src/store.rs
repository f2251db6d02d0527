/// Implements `Store` for a type whose field `driver` is a [`Driver`](crate::Driver).
#[macro_export]
macro_rules! impl_store {
    ($store:ty) => {
        const _: () = {
            use ::std::ops::Range;
            use ::std::time::Duration;

            use $crate::runtime::store::*;
            use $crate::extras::{self, cells, feeds, tags};
            use $crate::{Driver, catalog, enqueue, history, mail, records};

            $crate::impl_store! { $store:
                Driver::load => load(reads: &[Read]) -> Vec<Loaded>;
                $crate::commit => commit(writes: &[Write]) -> Vec<Verdict>;
                Driver::renew => renew(leases: &[(InstanceKey, u64)], lifetime: Duration) -> Vec<bool>;
                records::due => due(machine: &str, versions: &[u32], limit: usize) -> Due;
                enqueue::one => enqueue(letter: &Letter, capacity: u32) -> Enqueued;
                mail::inbox => inbox(instance: &InstanceKey, limit: usize) -> Vec<Mail>;
                catalog::list => list(machine: &str, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<Listed>;
                history::journal =>
                    journal(instance: &InstanceKey, revisions: Range<u64>, order: Order, limit: usize) -> Vec<Page>;
                catalog::counts => counts(machine: &str) -> Vec<Count>;
                catalog::add_traffic => add_traffic(machine: &str, traffic: &[Traffic]) -> ();
                catalog::traffic => traffic(machine: &str) -> Vec<Traffic>;
                catalog::definitions => definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
                catalog::define => define(definition: &StoredDefinition) -> bool;
                history::trim => trim(instance: &InstanceKey, first: Stamp, body: &[u8]) -> bool;
                history::spent_receipts =>
                    spent_receipts(instance: &InstanceKey, after: &str, before: &str, limit: usize) -> Vec<Receipt>;
                history::forget_receipts =>
                    forget_receipts(instance: &InstanceKey, incarnation: u64, keys: &[String]) -> ();
                history::purge => purge(instance: &InstanceKey, expected: Stamp) -> bool;
                extras::prepare => prepare(needed: Abilities) -> ();
                tags::purge => purge_with(purge: &Purge) -> bool;
                tags::counts => tag_counts(machine: &str, name: &str, value: Option<&str>) -> Vec<(String, Count)>;
                tags::enqueue_by => enqueue_by(tag: &Tag, letter: &Letter, capacity: u32, lifetime: Duration) -> Routed;
                tags::early_mail => early_mail(machine: &str, limit: usize) -> Vec<(Tag, Mail)>;
                tags::expire_mail => expire_mail(machine: &str, limit: usize) -> Expired;
                tags::sweep => sweep(machine: &str, after: Option<&Cursor>, limit: usize) -> Swept;
                feeds::take => take_changes(
                    machine: &str, feed: &str, token: u64, lease: Duration, instances: usize, each: usize
                ) -> Vec<Outbox>;
                feeds::settle => settle_changes(machine: &str, feed: &str, token: u64, settled: &[Settle]) -> Vec<bool>;
                feeds::lag => feed_lag(machine: &str, feed: &str) -> Lag;
                cells::read => cell(machine: &str, name: &str) -> Cell;
                cells::swap => swap_cell(machine: &str, name: &str, revision: u64, body: &[u8]) -> bool;
            }
        };
    };
    ($store:ty: $($function:path => $method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for $store {
            fn abilities(&self) -> Abilities {
                $crate::ABILITIES
            }

            fn on_mail(&self, machine: &str, wake: ::std::sync::Weak<dyn Fn() + Send + Sync>) {
                Driver::on_mail(&*self.driver, machine, wake);
            }

            async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
                $crate::enqueue::all(&*self.driver, letters).await
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                $function(&*self.driver, $($name),*).await
            })*
        }
    };
}
