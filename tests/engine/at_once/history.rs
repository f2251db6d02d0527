//! Going back to where an instance was.

use machine_runtime::testing::TestKit;
use machine_runtime::{Error, state_machine};

use self::{CaseEvent as Event, CaseState as State};
use super::{Desk, desk_actions};
use crate::support::MINUTE;

state_machine! {
    durable machine Case { initial: Paused, terminal: [Closed], versions: 1..=2 }

    states {
        Active {
            initial: Triage,
            states { Triage, Working { initial: Reading, entry: assign, states { Reading, Writing { entry: remind } } } }
        }
        Split { versions: 1, regions { Left { initial: L1, states { L1, L2 } } } }
        Split {
            versions: 2,
            regions { Left { initial: L1, states { L1, L2 } } Right { initial: R1, states { R1, R2 } } }
        }
    }

    transitions {
        Paused + Resume => Active.history,
        Paused + Return => Active.deep_history,
        Active + Pause => Paused,
        Triage + Next => Working,
        Reading + Next => Writing,
        Writing + after(10min) => Closed,
        Paused + Fork => Split.deep_history,
        Split + Pause => Paused,
        L1 + Next => L2,
        R1 + Turn => R2 { versions: 2 }
    }
}

desk_actions! { CaseActions for Case: assign, remind }

#[tokio::test]
async fn history_is_stored_and_its_entries_and_timers_start_again() {
    let (kit, desk) = (TestKit::new(), Desk::with(&[]));
    let cases = kit.start(|store| Case::engine(store, desk.clone())).await.unwrap();
    cases.create("c", ()).await.unwrap();
    let after = async |event| cases.fire("c", event).await.unwrap().state;
    assert_eq!(after(Event::Return).await, State::Triage);
    after(Event::Next).await;
    after(Event::Pause).await;
    assert_eq!(after(Event::Return).await, State::Reading);
    after(Event::Next).await;
    after(Event::Pause).await;
    assert_eq!(after(Event::Resume).await, State::Reading);
    after(Event::Next).await;
    kit.advance(9 * MINUTE).await;
    after(Event::Pause).await;
    desk.take();
    assert_eq!(after(Event::Return).await, State::Writing);
    assert_eq!(desk.take(), "assign +assign remind +remind");
    assert_eq!(cases.history("c").await.unwrap().last().unwrap().entered(), Some("Writing"));
    kit.advance(9 * MINUTE).await;
    assert_eq!(cases.get("c").await.unwrap().state, State::Writing);
    kit.advance(MINUTE).await;
    assert_eq!(cases.get("c").await.unwrap().state, State::Closed);
}

#[tokio::test]
async fn a_migration_keeps_regions_and_their_history_and_starts_a_new_region() {
    let kit = TestKit::new();
    let cases = kit.start(|store| Case::engine(store, Desk::with(&[]))).await.unwrap();
    cases.create("c", ()).await.unwrap();
    for event in [Event::Fork, Event::Next, Event::Turn] {
        cases.fire("c", event).await.unwrap();
    }
    let error = cases.migrate("c", 1).await.unwrap_err();
    assert!(matches!(&error, Error::Refused { reason, .. } if reason.contains("is in `R2`")), "{error}");
    cases.fire("c", Event::Pause).await.unwrap();
    cases.migrate("c", 1).await.unwrap();
    cases.fire("c", Event::Fork).await.unwrap();
    assert_eq!(cases.get("c").await.unwrap().active, [State::L2]);
    cases.migrate("c", 2).await.unwrap();
    assert_eq!(cases.get("c").await.unwrap().active, [State::L2, State::R1]);
}
