//! Rows that leave a state with regions, and the rows of other regions that they cut.

use std::sync::Arc;

use machine_runtime::testing::TestKit;
use machine_runtime::{Engine, EntryKind, Error, MemoryStore, Status, state_machine};

use self::{DealEvent as Event, DealState as State};
use super::{Desk, Mood, a_moment, desk_actions};
use crate::support::count;

state_machine! {
    durable machine Deal { initial: Open, terminal: [Closed, Lost, Broken] }

    states {
        Open {
            exit: leave,
            regions {
                Money { initial: Unpaid, terminal: [Paid], exit: count_up, states { Unpaid, Paying, Paid } }
                Goods { initial: Unheld, terminal: [Sent], states { Unheld, Held { exit: unlock }, Sent } }
            }
        }
    }

    actions { charge { undo: refund }, hold { undo: free }, refund { retries: 0 } }

    transitions {
        Unpaid + Pay => Paid { action: [charge, book], error_state: Lost }
        Unpaid + Later => Paying,
        Paying => Paid { action: [notify, charge, book] }
        Unheld + Hold => Held { action: hold }
        Held + Release => Unheld { action: rollback }
        Held + Send => Sent { action: [send, settle], error_state: Broken }
        Goods + Quit => Lost { action: [apologise, rollback] }
        Open + done => Closed,
    }
}

desk_actions! { DealActions for Deal: leave, count_up, unlock, charge, refund, book, notify, hold, free, send, apologise }

async fn open(desk: &Arc<Desk>) -> Engine<Deal> {
    let deals = Deal::engine(MemoryStore::new(), desk.clone()).start().await.unwrap();
    deals.create("d", ()).await.unwrap();
    deals.fire("d", Event::Hold).await.unwrap();
    desk.take();
    deals
}

async fn spawn(deals: &Engine<Deal>, event: Event) -> tokio::task::JoinHandle<Result<State, Error<State>>> {
    let deals = deals.clone();
    let call = tokio::spawn(async move { deals.fire("d", event).await.map(|outcome| outcome.state) });
    a_moment().await;
    call
}

#[tokio::test(start_paused = true)]
async fn a_row_that_leaves_awaits_the_running_attempt_undoes_its_row_and_then_runs_the_exits() {
    let desk = Desk::with(&[("charge", Mood::Listens)]);
    let deals = open(&desk).await;
    let (paying, quitting) = (spawn(&deals, Event::Pay).await, spawn(&deals, Event::Quit).await);
    tokio::time::sleep(crate::support::MINUTE).await;
    assert_eq!(desk.take(), "charge");
    desk.mend("charge");
    assert!(matches!(paying.await.unwrap(), Err(Error::Cut { .. })));
    assert_eq!(quitting.await.unwrap().unwrap(), State::Lost);
    let exits = "count_up +count_up unlock +unlock leave +leave";
    assert_eq!(desk.take(), format!("+charge refund +refund {exits} apologise +apologise free +free"));
    assert_eq!(count(&deals, "d", EntryKind::Cut).await, 1);
}

#[tokio::test(start_paused = true)]
async fn of_two_failure_edges_that_leave_the_first_to_be_committed_wins() {
    for (first, second, end) in [("charge", "send", State::Lost), ("send", "charge", State::Broken)] {
        let desk = Desk::with(&[("charge", Mood::Hangs), ("send", Mood::Hangs)]);
        let deals = open(&desk).await;
        let calls = [spawn(&deals, Event::Pay).await, spawn(&deals, Event::Send).await];
        desk.set(first, Mood::Declines);
        a_moment().await;
        desk.set(second, Mood::Declines);
        let mut errors = Vec::new();
        for call in calls {
            errors.push(matches!(call.await.unwrap().unwrap_err(), Error::Cut { .. }));
        }
        assert_eq!(errors, [second == "charge", second == "send"]);
        assert_eq!(deals.get("d").await.unwrap().state, end);
        assert_eq!(desk.take().matches("+leave").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_cut_is_offered_again_if_the_cutting_row_fails_and_stays() {
    let desk = Desk::with(&[("charge", Mood::Hangs), ("count_up", Mood::Declines)]);
    let deals = open(&desk).await;
    let (paying, quitting) = (spawn(&deals, Event::Later).await, spawn(&deals, Event::Quit).await);
    desk.mend("charge");
    assert!(matches!(quitting.await.unwrap(), Err(Error::ActionFailed { .. })));
    paying.await.unwrap().unwrap();
    // `notify` has no undo, so it is not run again.
    assert_eq!(desk.take(), "notify +notify charge +charge refund +refund count_up charge +charge book +book");
    assert_eq!(deals.get("d").await.unwrap().active, [State::Paid, State::Held]);
}

#[tokio::test(start_paused = true)]
async fn a_letter_that_is_cut_is_offered_again_or_else_dropped() {
    for (mood, dropped) in [(Some(Mood::Declines), 0), (None, 1)] {
        let desk = Desk::with(&[("charge", Mood::Hangs)]);
        let deals = open(&desk).await;
        mood.into_iter().for_each(|mood| desk.set("apologise", mood));
        deals.send("d", Event::Pay).await.unwrap();
        let quitting = spawn(&deals, Event::Quit).await;
        desk.mend("charge");
        drop(quitting.await.unwrap());
        a_moment().await;
        assert_eq!(deals.get("d").await.unwrap().active[0], if mood.is_some() { State::Paid } else { State::Lost });
        assert_eq!(count(&deals, "d", EntryKind::Dropped).await, dropped);
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_gives_up_parks_the_instance_with_the_cutting_row_pending() {
    let desk = Desk::with(&[("book", Mood::Hangs), ("refund", Mood::Errs)]);
    let deals = open(&desk).await;
    let (paying, quitting) = (spawn(&deals, Event::Pay).await, spawn(&deals, Event::Quit).await);
    desk.mend("book");
    assert!(matches!(paying.await.unwrap(), Err(Error::Cut { status: Status::Failed, .. })));
    assert!(matches!(quitting.await.unwrap(), Err(Error::Parked { committed: true, .. })));
    desk.mend("refund");
    deals.retry("d").await.unwrap();
    assert_eq!(deals.get("d").await.unwrap().state, State::Lost);
}

#[tokio::test(start_paused = true)]
async fn rollback_settle_and_a_rows_own_undos_reach_only_their_region() {
    let desk = Desk::with(&[("book", Mood::Hangs)]);
    let deals = open(&desk).await;
    let paying = spawn(&deals, Event::Later).await;
    deals.fire("d", Event::Release).await.unwrap();
    deals.fire("d", Event::Hold).await.unwrap();
    assert_eq!(deals.get("d").await.unwrap().effects, ["charge", "hold"]);
    desk.set("book", Mood::Declines);
    paying.await.unwrap().unwrap_err();
    assert_eq!(deals.get("d").await.unwrap().effects, ["hold"]);
    desk.set("book", Mood::Hangs);
    deals.admin().retry("d").await.unwrap();
    a_moment().await;
    deals.fire("d", Event::Send).await.unwrap();
    assert_eq!(deals.get("d").await.unwrap().effects, ["charge"]);
}

#[tokio::test]
async fn a_failure_edge_leaves_once_whichever_commit_a_crash_follows() {
    TestKit::crash_at_each_commit(async |kit| {
        let desk = Desk::with(&[("book", Mood::Errs)]);
        let deals = kit.start(|store| Deal::engine(store, desk.clone())).await.unwrap();
        deals.create("d", ()).key("create").await.unwrap();
        deals.fire("d", Event::Hold).key("hold").await.unwrap();
        deals.send("d", Event::Send).await.unwrap();
        drop(deals.fire("d", Event::Pay).key("pay").await);
        kit.run_until_idle().await;
        assert_eq!(deals.get("d").await.unwrap().state, State::Lost);
        assert_eq!(count(&deals, "d", EntryKind::Diverted).await, 1);
    })
    .await;
}
