//! Transactional and limited actions, and children, among regions and interrupts.

use std::sync::Arc;

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, Error, Step, state_machine};

use super::{Desk, Mood, a_moment};
use crate::support::{Books, Commit, MINUTE};

state_machine! {
    durable machine Ledgers { initial: Open, terminal: [Balanced, Void] }

    states {
        Open {
            regions {
                Debit { initial: Owing, terminal: [Debited], states { Owing, Debited } }
                Credit { initial: Owed, terminal: [Credited], states { Owed, Credited } }
            }
        }
    }

    actions { post(cents: i64) { transactional: true, undo: unpost }, call { rate: 1/30s } }

    transitions {
        Owing + Post => Debited { action: post(-7) }
        Owed + Post => Credited { action: post(7) }
        Owing + Call => _ { action: call }
        Owed + Note => _,
        Open + Abort => Void { interrupts: true, action: rollback }
        Open + done => Balanced,
    }
}

struct Clerk {
    books: Books,
    desk: Arc<Desk>,
}

impl LedgersActions for Clerk {
    async fn post(&self, step: &mut Step<Ledgers>, cents: i64) -> ActionResult {
        let mut transaction = self.books.transaction(step).await?;
        transaction.inserted.push(cents);
        self.desk.act("post", step).await
    }

    async fn unpost(&self, step: &mut Step<Ledgers>, cents: i64) -> ActionResult {
        self.books.transaction(step).await?.inserted.push(-cents);
        Ok(())
    }

    async fn call(&self, step: &mut Step<Ledgers>) -> ActionResult {
        self.desk.act("call", step).await
    }
}

async fn open(desk: &Arc<Desk>) -> (Engine<Ledgers>, Books) {
    let books = Books::default();
    let clerk = Clerk { books: books.clone(), desk: desk.clone() };
    let ledgers = Ledgers::engine(books.store.clone(), clerk).start().await.unwrap();
    ledgers.create("l", ()).await.unwrap();
    (ledgers, books)
}

#[tokio::test(start_paused = true)]
async fn the_transactions_of_two_regions_take_turns_and_each_commits_once() {
    for mishaps in [vec![], vec![Commit::Conflicts], vec![Commit::LosesAnswer; 2], vec![Commit::Straggles(MINUTE / 2)]]
    {
        let (ledgers, books) = open(&Desk::with(&[])).await;
        books.plan(mishaps);
        assert_eq!(ledgers.fire("l", LedgersEvent::Post).await.unwrap().state, LedgersState::Balanced);
        tokio::time::sleep(MINUTE).await;
        let mut rows = books.rows();
        rows.sort_unstable();
        assert_eq!(rows, [-7, 7]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_completes_after_an_interrupt_is_rolled_back() {
    let desk = Desk::with(&[("post", Mood::Hangs)]);
    let (ledgers, books) = open(&desk).await;
    let mut running = Vec::new();
    for event in [LedgersEvent::Post, LedgersEvent::Abort] {
        let ledgers = ledgers.clone();
        running.push(tokio::spawn(async move { ledgers.fire("l", event).await }));
        a_moment().await;
    }
    desk.mend("post");
    assert_eq!(running.pop().unwrap().await.unwrap().unwrap().state, LedgersState::Void);
    assert!(matches!(running.pop().unwrap().await.unwrap(), Err(Error::Cut { .. })));
    assert!(books.rows().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_a_turn_holds_up_no_other_region_and_ends_at_an_interrupt() {
    let desk = Desk::with(&[]);
    let (ledgers, _) = open(&desk).await;
    assert!(!ledgers.fire("l", LedgersEvent::Call).await.unwrap().backing_off);
    assert!(ledgers.fire("l", LedgersEvent::Call).await.unwrap().backing_off);
    ledgers.fire("l", LedgersEvent::Note).await.unwrap();
    assert_eq!(ledgers.fire("l", LedgersEvent::Abort).await.unwrap().state, LedgersState::Void);
    tokio::time::sleep(MINUTE).await;
    assert_eq!(desk.take(), "call +call");
}

state_machine! {
    durable machine Diary { context: Pages, initial: Open, terminal: [Shut] }
    states {
        Open {
            regions {
                Left { initial: Blank, terminal: [Posted], writes: [left], states { Blank, Posted } }
                Right { initial: Writing, terminal: [Writing], writes: [right], states { Writing } }
            }
        }
    }
    actions { post { transactional: true }, write => ctx.right += &"r".repeat(100) }
    transitions {
        Blank + Post => Posted { action: post }
        Writing + Write => _ { action: write }
        Open + done => Shut,
    }
}

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
struct Pages {
    left: String,
    right: String,
}

impl DiaryActions for Clerk {
    async fn post(&self, step: &mut Step<Diary>) -> ActionResult {
        self.desk.act("post", step).await?;
        step.ctx.left = "l".repeat(600);
        self.books.transaction(step).await?.inserted.push(1);
        Ok(())
    }
}

/// Has another engine write so many times before `post` asks for its transaction.
async fn post_beside(writes: usize) -> (Result<DiaryState, Error<DiaryState>>, String, Vec<i64>) {
    let (books, desk) = (Books::default(), Desk::with(&[("post", Mood::Hangs)]));
    let start = || {
        let clerk = Clerk { books: books.clone(), desk: desk.clone() };
        Diary::engine(books.store.clone(), clerk).max_bytes(1024).start()
    };
    let (poster, writer) = (start().await.unwrap(), start().await.unwrap());
    poster.create("d", Pages::default()).await.unwrap();
    let (posted, ()) = tokio::join!(poster.fire("d", DiaryEvent::Post), async {
        a_moment().await;
        for _ in 0..writes {
            writer.fire("d", DiaryEvent::Write).await.unwrap();
        }
        desk.mend("post");
    });
    (posted.map(|outcome| outcome.state), desk.take(), books.rows())
}

#[tokio::test(start_paused = true)]
async fn what_others_commit_before_a_transaction_begins_does_not_repeat_its_action() {
    let (posted, log, rows) = post_beside(2).await;
    assert_eq!((posted.unwrap(), &*log, &*rows), (DiaryState::Shut, "post +post", &[1][..]));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_is_rolled_back_if_the_regions_contexts_are_too_large_together() {
    let (posted, _, rows) = post_beside(6).await;
    assert!(posted.is_err() && rows.is_empty(), "{posted:?} {rows:?}");
}

#[tokio::test]
async fn one_region_hears_of_its_children_while_another_is_busy() {
    state_machine! {
        durable machine Errand { initial: Running, terminal: [Back] }
        transitions { Running + Return => Back }
    }
    state_machine! {
        durable machine Office { context: (), initial: Open, terminal: [Shut] }
        children { Errand }
        states {
            Open {
                regions {
                    Outside { initial: Sending, terminal: [AllBack], states { Sending, Awaiting, AllBack } }
                    Inside { initial: Filing, terminal: [Filed], states { Filing, Filed } }
                }
            }
        }
        actions { send_out { spawns: Errand } }
        transitions {
            Sending => Awaiting { action: send_out }
            Awaiting + ended(Errand, _errand) => _ { action: thank }
            Awaiting + all_ended(Errand) => AllBack,
            Filing + File => Filed { action: file }
            Open + done => Shut,
        }
    }
    impl OfficeActions for Desk {
        async fn send_out(&self, step: &mut Step<Office>) -> ActionResult {
            ["a", "b"].into_iter().try_for_each(|id| step.spawn::<Errand>(id, ()))
        }

        async fn thank(&self, step: &mut Step<Office>) -> ActionResult {
            self.act("thank", step).await
        }

        async fn file(&self, step: &mut Step<Office>) -> ActionResult {
            self.act("file", step).await
        }
    }
    let (kit, desk) = (TestKit::new(), Desk::with(&[]));
    let offices = kit.start(|store| Office::engine(store, desk.clone())).await.unwrap();
    let errands = kit.start(|store| Errand::engine(store, ())).await.unwrap();
    offices.create("o", ()).await.unwrap();
    let gate = kit.hold("file");
    offices.send("o", OfficeEvent::File).await.unwrap();
    kit.run_until_idle().await;
    for id in ["a", "b"] {
        errands.fire(id, ErrandEvent::Return).await.unwrap();
    }
    kit.run_until_idle().await;
    assert_eq!(offices.get("o").await.unwrap().active, [OfficeState::AllBack, OfficeState::Filing]);
    gate.release();
    kit.run_until_idle().await;
    assert_eq!(offices.get("o").await.unwrap().state, OfficeState::Shut);
    assert_eq!(desk.take(), "thank +thank thank +thank file +file");
}
