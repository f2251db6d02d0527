//! Actions in the store's transaction, and events in the user's.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::store::transaction::Lent;
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionError, ActionResult, Engine, EntryKind, Error, Status, Step, state_machine};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Way {
    Well,
    FailsOnce,
    Deadlocks(u32),
    AsksTwice,
    KeepsGuard,
    UsesOtherStore,
    Takes(Duration),
    Names,
}

state_machine! {
    durable machine Sale { context: Option<String>, initial: Open, terminal: [Paid] }

    events { Post(Way), PostAndShip, PostAndName, Sneak }

    indexes { unique name: ctx }

    actions {
        post(way: Way) { transactional: true, undo: unpost, retries: 1 }
        name => *ctx = Some("taken".into()),
    }

    transitions {
        Open + Post(way) => Paid { action: post(way) }
        Open + PostAndShip => Paid { action: [post(Way::Well), ship] }
        Open + PostAndName => Paid { action: [post(Way::Well), name] }
        Open + Sneak => Paid { action: sneak }
    }
}

#[derive(Default)]
struct Clerk {
    books: Books,
    runs: AtomicU32,
    kept: Mutex<Vec<Lent<Transaction>>>,
}

impl SaleActions for Clerk {
    async fn post(&self, step: &mut Step<Sale>, way: Way) -> ActionResult {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        let books = if matches!(way, Way::UsesOtherStore) { &Books::default() } else { &self.books };
        let mut transaction = books.transaction(step).await?;
        transaction.inserted.push(7);
        match way {
            Way::FailsOnce if step.attempt() == 1 => return Err("it fails after its insert".into()),
            Way::Deadlocks(times) if run < times => return Err(DEADLOCK.into()),
            Way::AsksTwice => drop(books.transaction(step).await),
            Way::KeepsGuard => self.kept.lock().unwrap().push(transaction),
            Way::Takes(time) => sleep(time).await,
            Way::Names => step.ctx = Some("taken".into()),
            _ => {}
        }
        Ok(())
    }

    async fn unpost(&self, step: &mut Step<Sale>, _: Way) -> ActionResult {
        self.books.transaction(step).await?.inserted.push(-7);
        Ok(())
    }

    async fn ship(&self, _: &mut Step<Sale>) -> ActionResult {
        Err(ActionError::permanent("there is no van"))
    }

    async fn sneak(&self, step: &mut Step<Sale>) -> ActionResult {
        self.books.transaction(step).await.map(drop)
    }
}

async fn opened() -> (Engine<Sale>, Arc<Clerk>) {
    let clerk = Arc::new(Clerk::default());
    let sales = Sale::engine(clerk.books.store.clone(), clerk.clone()).start().await.unwrap();
    sales.create("s", None).await.unwrap();
    sales.create("other", Some("taken".into())).await.unwrap();
    (sales, clerk)
}

impl Clerk {
    fn rows_and_runs(&self) -> (Vec<i64>, u32) {
        (self.books.rows(), self.runs.load(Ordering::Relaxed))
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_attempt_that_completes_leaves_its_rows() {
    let (sales, clerk) = opened().await;
    sales.fire("s", SaleEvent::Post(Way::FailsOnce)).await.unwrap();
    assert_eq!(clerk.rows_and_runs(), (vec![7], 2));
}

#[tokio::test(start_paused = true)]
async fn its_undo_is_transactional_and_runs_only_after_it_has_completed() {
    let (sales, clerk) = opened().await;
    sales.fire("s", SaleEvent::PostAndShip).await.unwrap_err();
    assert_eq!(clerk.books.rows(), [7, -7]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_whose_answer_is_lost_is_found_in_the_journal() {
    let (sales, clerk) = opened().await;
    clerk.books.plan([Commit::LosesAnswer]);
    assert_eq!(sales.fire("s", SaleEvent::Post(Way::Well)).await.unwrap().state, SaleState::Paid);
    assert_eq!(clerk.rows_and_runs(), (vec![7], 1));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_late_is_fenced_out_and_its_write_is_never_sent_alone() {
    let (sales, clerk) = opened().await;
    clerk.books.plan([Commit::Straggles(Duration::from_micros(1)), Commit::Straggles(MINUTE)]);
    sales.fire("s", SaleEvent::Post(Way::Well)).await.unwrap();
    assert_eq!(clerk.rows_and_runs(), (vec![7], 3));
    sleep(HOUR).await;
    assert_eq!((clerk.books.rows(), count(&sales, "s", EntryKind::Completed).await), (vec![7], 1));
}

#[tokio::test(start_paused = true)]
async fn the_first_ten_conflicts_spend_no_retry() {
    let (sales, clerk) = opened().await;
    clerk.books.plan([Commit::Conflicts; 5]);
    sales.fire("s", SaleEvent::Post(Way::Deadlocks(5))).await.unwrap();
    assert_eq!((clerk.rows_and_runs(), count(&sales, "s", EntryKind::AttemptFailed).await), ((vec![7], 11), 0));

    let (sales, clerk) = opened().await;
    let error = sales.fire("s", SaleEvent::Post(Way::Deadlocks(u32::MAX))).await.unwrap_err();
    assert!(error.to_string().contains(DEADLOCK), "{error}");
    assert_eq!(clerk.rows_and_runs(), (vec![], 12));
}

#[tokio::test(start_paused = true)]
async fn more_are_free_if_it_is_the_steps_own_write_that_conflicts() {
    let (sales, clerk) = opened().await;
    clerk.books.plan([Commit::Conflicts; 50]);
    sales.fire("s", SaleEvent::Post(Way::Well)).await.unwrap();
    assert_eq!((clerk.rows_and_runs(), count(&sales, "s", EntryKind::AttemptFailed).await), ((vec![7], 51), 0));
}

#[tokio::test(start_paused = true)]
async fn each_misuse_fails_the_attempt_with_its_own_reason_and_leaves_no_row() {
    let cases = [
        (SaleEvent::Post(Way::AsksTwice), "a second transaction"),
        (SaleEvent::Post(Way::KeepsGuard), "guard outlived it"),
        (SaleEvent::Post(Way::UsesOtherStore), "the engine's own store"),
        (SaleEvent::Post(Way::Takes(MINUTE)), "was open for 5s, half of the `lease`"),
        (SaleEvent::Post(Way::Names), "belongs to the instance \"other\""),
        (SaleEvent::Sneak, "is not declared `transactional: true`"),
    ];
    for (event, reason) in cases {
        let (sales, clerk) = opened().await;
        let error = sales.fire("s", event).await.unwrap_err();
        assert!(matches!(error, Error::ActionFailed { state: SaleState::Open, .. }), "{error}");
        assert!(error.to_string().contains(reason), "{error}");
        clerk.kept.lock().unwrap().clear();
        assert_eq!((clerk.books.rows(), count(&sales, "s", EntryKind::Undone).await), (vec![], 0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_inline_action_that_the_store_refuses_is_not_the_transactions_failure() {
    let (sales, clerk) = opened().await;
    let error = sales.fire("s", SaleEvent::PostAndName).await.unwrap_err();
    assert!(matches!(error, Error::Parked { .. }) && error.to_string().contains("inline action `name`"), "{error}");
    assert_eq!(clerk.books.rows(), [7]);
}

/// On MongoDB a renewal would make the transaction conflict, and elsewhere wait for the record's lock.
#[tokio::test(start_paused = true)]
async fn the_lease_is_not_renewed_under_an_open_transaction_and_outlasts_it() {
    let (sales, _) = opened().await;
    let began = Instant::now();
    let watch = async {
        let mut ends = Vec::new();
        for _ in 0..9 {
            sleep(Duration::from_millis(500)).await;
            ends.push(sales.get("s").await.unwrap().activity.unwrap().leased_until.unwrap());
        }
        ends.dedup();
        ends.len()
    };
    let post = sales.fire("s", SaleEvent::Post(Way::Takes(Duration::from_millis(4900))));
    let (outcome, leases) = tokio::join!(post.into_future(), watch);
    assert_eq!((outcome.unwrap().status, leases, began.elapsed().as_secs()), (Status::Finished, 1, 4));
}

#[tokio::test]
async fn in_the_kit_the_users_own_transaction_commits_with_the_step() {
    TestKit::crash_at_each_commit(async |kit| {
        let clerk = Arc::new(Clerk::default());
        let sales = kit.start(|store| Sale::engine(store, clerk.clone())).await.unwrap();
        sales.create("s", None).await.unwrap();
        kit.fail_next("post", Fault::LostAnswer, 1);
        sales.fire("s", SaleEvent::Post(Way::Well)).await.unwrap();
        assert_eq!(clerk.books.rows(), [7]);
    })
    .await;
}
