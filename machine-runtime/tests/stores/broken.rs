//! The suite must fail on the mistakes that a store's author makes, and name the check.

use std::ops::Range;
use std::time::Duration;

use machine_runtime::lock::{Lock, MemoryLock};
use machine_runtime::store::{
    Abilities, Count, Due, Enqueued, Filter, InstanceKey, Letter, Listed, Loaded, Mail, Order, Page, Read, Stamp,
    Store, StoreError, StoredDefinition, Traffic, Verdict, Write, async_trait,
};
use machine_runtime::{MemoryStore, conformance};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    TrimsIds,
    KeepsBodiesAsText,
    StaleWritesSendMail,
    ChecksThenWrites,
    CommitsInTwoSteps,
    ReadsTheReceiptFirst,
    RenewsForAnyone,
    IgnoresCapacity,
    WakesEarly,
    ClaimsAbilities,
    /// No flaw: it has only what the first release asked of a store.
    IsOld,
}

struct Broken(MemoryStore, Flaw);

impl Broken {
    async fn stamp(&self, instance: &InstanceKey) -> Result<Option<Stamp>, StoreError> {
        let loaded = self.0.load(&[Read::new(instance.clone(), None)]).await?.remove(0);
        Ok(loaded.record.map(|record| record.stamp))
    }

    async fn commit_one(&self, mut write: Write) -> Result<Verdict, StoreError> {
        let mut letters_afterwards = Vec::new();
        match self.1 {
            Flaw::TrimsIds => write.instance.id = write.instance.id.trim_end().into(),
            Flaw::KeepsBodiesAsText => write.page = String::from_utf8_lossy(&write.page).into_owned().into(),
            Flaw::StaleWritesSendMail => letters_afterwards.clone_from(&write.letters),
            Flaw::CommitsInTwoSteps if self.stamp(&write.instance).await? == write.expected() => {
                letters_afterwards = std::mem::take(&mut write.letters);
            }
            Flaw::ChecksThenWrites if self.stamp(&write.instance).await? == write.expected() => {
                tokio::task::yield_now().await;
                write.stamp.revision = self.stamp(&write.instance).await?.map_or(1, |stamp| stamp.revision + 1);
            }
            Flaw::ClaimsAbilities => write.recall_one = None,
            Flaw::ReadsTheReceiptFirst => tokio::task::yield_now().await,
            _ => {}
        }
        let verdict = self.0.commit(&[write]).await?.remove(0);
        for letter in letters_afterwards {
            tokio::task::yield_now().await;
            self.0.enqueue(&letter, u32::MAX).await?;
        }
        Ok(verdict)
    }
}

macro_rules! store {
    ({ $($broken:tt)* } $($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Broken {
            $($broken)*
            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                self.0.$method($($name),*).await
            })*
        }
    };
}

store! {
    {
        fn abilities(&self) -> Abilities {
            if self.1 == Flaw::ClaimsAbilities { self.0.abilities() } else { Abilities::NONE }
        }

        async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
            let mut answers = self.0.load(reads).await?;
            if self.1 == Flaw::ReadsTheReceiptFirst {
                tokio::task::yield_now().await;
                for (answer, later) in answers.iter_mut().zip(self.0.load(reads).await?) {
                    answer.record = later.record;
                }
            }
            Ok(answers)
        }

        async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
            let mut verdicts = Vec::new();
            for write in writes {
                verdicts.push(self.commit_one(write.clone()).await?);
            }
            Ok(verdicts)
        }

        async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
            let renewed = self.0.renew(leases, lifetime).await?;
            Ok(renewed.into_iter().map(|renewed| renewed || self.1 == Flaw::RenewsForAnyone).collect())
        }

        async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
            let lead = Duration::from_millis(if self.1 == Flaw::WakesEarly { 10 } else { 0 });
            let mut due = self.0.due(machine, versions, limit).await?;
            self.0.clock().advance(lead);
            due.ids = self.0.due(machine, versions, limit).await?.ids;
            self.0.clock().rewind(lead);
            Ok(due)
        }

        async fn enqueue(&self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
            let mut letter = letter.clone();
            letter.deferred_in = None;
            self.0.enqueue(&letter, if self.1 == Flaw::IgnoresCapacity { u32::MAX } else { capacity }).await
        }
    }
    inbox(key: &InstanceKey, n: usize) -> Vec<Mail>;
    list(name: &str, filter: &Filter, after: Option<&str>, n: usize) -> Vec<Listed>;
    journal(key: &InstanceKey, range: Range<u64>, order: Order, n: usize) -> Vec<Page>;
    counts(name: &str) -> Vec<Count>;
    add_traffic(name: &str, traffic: &[Traffic]) -> ();
    traffic(name: &str) -> Vec<Traffic>;
    definitions(name: Option<&str>) -> Vec<StoredDefinition>;
    define(definition: &StoredDefinition) -> bool;
    trim(key: &InstanceKey, first: Stamp, body: &[u8]) -> bool;
    purge(key: &InstanceKey, expected: Stamp) -> bool;
}

#[tokio::test(start_paused = true)]
async fn each_flaw_of_a_store_fails_its_check() {
    let cases = [
        (Flaw::TrimsIds, "ids_compare_bytewise"),
        (Flaw::KeepsBodiesAsText, "bodies_come_back_unchanged"),
        (Flaw::StaleWritesSendMail, "a_stale_write_changes_nothing"),
        (Flaw::ChecksThenWrites, "racing_writers_have_one_winner"),
        (Flaw::CommitsInTwoSteps, "a_dropped_commit_is_all_or_nothing"),
        (Flaw::ReadsTheReceiptFirst, "receipts_are_no_older_than_the_record"),
        (Flaw::RenewsForAnyone, "a_renewal_needs_the_lease"),
        (Flaw::IgnoresCapacity, "enqueue_checks_instance_then_key_then_capacity"),
        (Flaw::IgnoresCapacity, "a_batch_of_letters_is_answered_as_if_one_by_one"),
        (Flaw::ClaimsAbilities, "one_letter_is_recalled_alone"),
        (Flaw::ClaimsAbilities, "deferred_letters_leave_room_for_one_that_may_release_them"),
        (Flaw::ClaimsAbilities, "spent_receipts_are_listed_by_key"),
        (Flaw::ClaimsAbilities, "only_spent_receipts_are_forgotten"),
        (Flaw::ClaimsAbilities, "early_mail_waits_for_the_value"),
        (Flaw::ClaimsAbilities, "changes_come_in_order_through_a_purge"),
        (Flaw::ClaimsAbilities, "a_cell_is_swapped_by_its_revision"),
        (Flaw::WakesEarly, "nothing_is_due_early_or_late"),
    ];
    for (flaw, check) in cases {
        let run = tokio::spawn(async move { conformance::store(&Broken(MemoryStore::new(), flaw)).await });
        let report = *run.await.expect_err("a broken store passed").into_panic().downcast::<String>().unwrap();
        assert!(report.contains(&format!("\n{check}: ")), "{flaw:?} passed {check}:\n{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_of_the_first_release_conforms() {
    conformance::store(&Broken(MemoryStore::new(), Flaw::IsOld)).await;
}

/// Takes every caller for the same owner.
struct Ownerless(MemoryLock);

#[async_trait]
impl Lock for Ownerless {
    async fn acquire(&self, instance: &InstanceKey, _: u64, lifetime: Duration) -> Result<bool, StoreError> {
        Ok(!self.0.renew(instance, 0, lifetime).await? && self.0.acquire(instance, 0, lifetime).await?)
    }

    async fn renew(&self, instance: &InstanceKey, _: u64, lifetime: Duration) -> Result<bool, StoreError> {
        self.0.renew(instance, 0, lifetime).await
    }

    async fn release(&self, instance: &InstanceKey, _: u64) -> Result<(), StoreError> {
        self.0.release(instance, 0).await
    }
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "only_the_owner_releases: another owner released the lock")]
async fn a_lock_that_anyone_releases_fails() {
    conformance::lock(&Ownerless(MemoryLock::default())).await;
}
