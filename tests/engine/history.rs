//! The journal, the past and lists.

use machine_runtime::testing::Fault;
use machine_runtime::{Entry, Error, Filter, Status};

use crate::support::*;

fn line(entry: &Entry) -> String {
    let payload = entry.payload.as_ref().map(|payload| format!(" {payload}"));
    format!("{} {entry}{}\n", entry.step, payload.unwrap_or_default())
}

#[tokio::test]
async fn the_journal_tells_the_whole_story() {
    let (kit, trips, _) = drafted().await;
    trips.fire("t", TripEvent::Book(2)).actor("web").await.unwrap();
    kit.fail("charge", Fault::Error);
    trips.fire("t", TripEvent::Pay).await.unwrap_err();
    insta::assert_snapshot!(trips.history("t").await.unwrap().iter().map(line).collect::<String>(), @r#"
    1 Created Draft
    2 Started Draft + Book => Booked (by web) {"Book":2}
    3 ActionCompleted Draft + Book => Booked: flight (by web)
    4 ActionCompleted Draft + Book => Booked: hotel (by web)
    5 ActionCompleted Draft + Book => Booked: confirm (by web)
    5 Completed Draft + Book => Booked (by web) {"Book":2}
    6 Started Booked + Pay => Paid
    7 AttemptFailed Booked + Pay => Paid: `charge` failed: the test kit failed it
    8 ActionFailed Booked + Pay => Paid: `charge` failed: the test kit failed it
    8 Failed Booked + Pay => Paid: `charge` failed: the test kit failed it
    9 Undone Booked + Pay => Unpaid: refund
    9 Diverted Booked + Pay => Unpaid: `charge` failed: the test kit failed it
    9 Started Unpaid + Cancel => Cancelled
    10 Undone Unpaid + Cancel => Cancelled: cancel_hotel
    11 Undone Unpaid + Cancel => Cancelled: cancel_flight
    11 Completed Unpaid + Cancel => Cancelled
    "#);
}

#[tokio::test]
async fn every_past_step_and_time_is_rebuilt_until_it_is_trimmed() {
    let (kit, trips, _) = drafted().await;
    let (born, mut seen) = (kit.now(), Vec::new());
    for event in [
        TripEvent::Note("secret".into()),
        TripEvent::Note("b".into()),
        TripEvent::Book(1),
        TripEvent::Pay,
        TripEvent::Finish,
    ] {
        kit.advance(HOUR).await;
        trips.fire("t", event).await.unwrap();
        seen.push(trips.get("t").await.unwrap());
    }
    assert!(matches!(trips.at_time("t", born - MINUTE).await, Err(Error::Refused { .. })));
    let during = trips.at_step("t", seen[2].step - 1).await.unwrap();
    assert_eq!((during.state, during.entering, during.ctx.marks.len()), (TripState::Draft, Some(TripState::Booked), 2));

    for kept in 0..seen.len() {
        for then in &seen[kept..] {
            let by_step = trips.at_step("t", then.step).await.unwrap();
            assert_eq!((by_step.state, &by_step.ctx), (then.state, &then.ctx));
            assert_eq!(trips.at_time("t", then.updated_at + MINUTE).await.unwrap(), by_step);
        }
        trips.trim("t", seen.get(kept + 1).map_or(u64::MAX, |next| next.step)).await.unwrap();
        assert!(trips.at_step("t", seen[0].step).await.is_err());
        assert!(!format!("{:?}", trips.history("t").await.unwrap()).contains("secret"));
    }
    assert_eq!(trips.history("t").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_long_journal_is_read_whole_or_in_parts() {
    let (_kit, trips, _) = drafted().await;
    for _ in 0..150 {
        trips.fire("t", TripEvent::Note(String::new())).await.unwrap();
    }
    let steps = |entries: Vec<Entry>| entries.iter().map(|entry| entry.step).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(steps(trips.history("t").await.unwrap()), (1..=301).collect());
    assert_eq!(steps(trips.history("t").last(200).await.unwrap()), (102..=301).collect());
    assert_eq!(steps(trips.history("t").steps(10..).first(3).await.unwrap()), (10..=12).collect());
}

#[tokio::test]
async fn lists_filter_by_state_status_version_and_age_and_are_paged() {
    let (kit, trips, _) = drafted().await;
    for (id, state) in [("a", TripState::Booked), ("b", TripState::Done), ("c", TripState::Booked)] {
        kit.advance(DAY).await;
        trips.adopt(id, state, Booking::default()).await.unwrap();
    }
    let ids = async |filter: Filter, after, limit| {
        trips.list(&filter, after, limit).await.unwrap().into_iter().map(|trip| trip.id).collect::<String>()
    };
    let all = Filter::default;
    assert_eq!([ids(all(), None, 3).await, ids(all(), Some("c"), 3).await], ["abc", "t"]);
    assert_eq!(ids(all().state(TripState::Booked), None, 9).await, "ac");
    assert_eq!(ids(all().status(Status::Finished), None, 9).await, "b");
    assert_eq!(ids(all().version(2), None, 9).await, "");
    assert_eq!(ids(all().created_before(kit.now() - DAY - MINUTE), None, 9).await, "at");
    assert_eq!(ids(all().state(TripState::Booked).updated_before(kit.now() - MINUTE), None, 9).await, "a");
}
