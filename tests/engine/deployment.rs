//! The check before a deployment, and migration in bulk.

use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Engine, Error, Filter, MemoryStore, StartError, Step, state_machine};

use crate::support::*;

/// One table, as programs with different types have it.
macro_rules! program {
    ($name:ident, context: $context:ty, held: $held:ty, paid: $paid:ty, noted: $noted:ty) => {
        mod $name {
            use super::*;

            state_machine! {
                pub durable machine Loan { context: $context, initial: Open, terminal: [Closed] }
                events { Hold($held), Pay($paid), Note($noted), Close }
                states { Open { defer: [Note] } }
                actions {
                    hold(amount: $held) { undo: release }
                    pay(amount: $paid) { retries: 1, backoff: fixed(1d) }
                }
                transitions {
                    Open + Hold(amount) => Held { action: hold(amount) }
                    Open + Pay(amount) => Closed { action: pay(amount) }
                    Held + Note(_) => _,
                    Open | Held + Close => Closed { action: rollback }
                }
            }

            impl LoanActions for () {
                async fn hold(&self, _: &mut Step<Loan>, _: $held) -> ActionResult {
                    Ok(())
                }

                async fn release(&self, _: &mut Step<Loan>, _: $held) -> ActionResult {
                    Ok(())
                }

                async fn pay(&self, _: &mut Step<Loan>, _: $paid) -> ActionResult {
                    Err("the bank is down".into())
                }
            }
        }
    };
}

program!(running, context: u32, held: u32, paid: u32, noted: u32);
program!(narrower, context: u8, held: u8, paid: u8, noted: u8);

/// Each instance but `fits` holds a number above 255, in another place.
async fn stored() -> MemoryStore {
    use running::{Loan, LoanEvent};
    let store = MemoryStore::new();
    let loans = Loan::engine(store.clone(), ()).start().await.unwrap();
    loans.create("a-context", 300).await.unwrap();
    loans.create("effect", 0).fire(LoanEvent::Hold(300)).await.unwrap();
    loans.create("finished", 300).fire(LoanEvent::Close).await.unwrap();
    loans.create("fits", 0).fire(LoanEvent::Hold(3)).await.unwrap();
    loans.create("letter", 0).await.unwrap();
    loans.send("letter", LoanEvent::Note(3)).await.unwrap();
    loans.send("letter", LoanEvent::Note(300)).key("second").await.unwrap();
    assert!(loans.create("task", 0).fire(LoanEvent::Pay(300)).await.unwrap().backing_off);
    loans.shutdown().await;
    store
}

#[tokio::test(start_paused = true)]
async fn the_check_finds_each_context_letter_and_argument_that_the_new_types_cannot_read() {
    let store = stored().await;
    let before = store.list("Loan", &Filter::default(), None, 10).await.unwrap();
    assert_eq!(running::Loan::engine(store.clone(), ()).check().await.unwrap(), 5);

    let error = narrower::Loan::engine(store.clone(), ()).check().await.unwrap_err();
    let StartError::Unreadable { checked: 5, unreadable: 4, examples, .. } = &error else { panic!("{error}") };
    let expected = [("a-context", "its context"), ("effect", "`release`"), ("letter", "\"second\""), ("task", "`pay`")];
    for ((id, reason), (expected_id, place)) in examples.iter().zip(expected) {
        assert!(id == expected_id && reason.contains(place) && error.to_string().contains(reason), "{error}");
    }
    assert_eq!(store.list("Loan", &Filter::default(), None, 10).await.unwrap(), before);
}

#[tokio::test(start_paused = true)]
async fn a_program_that_starts_unchecked_warns_of_what_it_cannot_read() {
    let store = stored().await;
    let log = Log::start();
    let _loans = narrower::Loan::engine(store, ()).start().await.unwrap();
    tokio::time::sleep(MINUTE).await;
    assert!(log.take().iter().any(|line| line.contains("Builder::check")));
}

state_machine! {
    durable machine Once { name: "claim", initial: New, terminal: [Paid] }
    transitions { New + Check => Checked, New | Checked + Approve => Paid }
}

state_machine! {
    durable machine Twice { name: "claim", initial: New, terminal: [Paid], versions: 1..=2 }
    transitions {
        New + Check => Checked { versions: ..=1 }
        Checked + Approve => Paid { versions: ..=1 }
        New + Approve => Paid,
    }
}

#[tokio::test(start_paused = true)]
async fn the_check_publishes_nothing_and_refuses_a_rollback_that_would_strand_instances() {
    let store = MemoryStore::new();
    assert_eq!(Twice::engine(store.clone(), ()).check().await.unwrap(), 0);
    assert_eq!(store.definitions(None).await.unwrap(), []);

    let claims = Twice::engine(store.clone(), ()).start().await.unwrap();
    for id in 0..200 {
        claims.create(id.to_string(), ()).await.unwrap();
    }
    let error = Once::engine(store, ()).check().await.unwrap_err();
    assert!(error.to_string().contains("version 2"), "{error}");
    assert!(matches!(error, StartError::Unreadable { unreadable: 200, examples, .. } if examples.len() == 20));
}

async fn on_first_version(claims: &Engine<Twice>) -> Vec<String> {
    let listed = claims.list(&Filter::default().version(1), None, 1000).await.unwrap();
    listed.into_iter().map(|claim| claim.id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_migration_in_bulk_moves_all_that_can_go_and_names_the_rest() {
    let claims = Twice::engine(MemoryStore::new(), ()).start().await.unwrap();
    for id in 0..300 {
        claims.create(id.to_string(), ()).version(1).await.unwrap();
    }
    claims.create("checked", ()).version(1).fire(TwiceEvent::Check).await.unwrap();
    claims.create("paid", ()).version(1).fire(TwiceEvent::Approve).await.unwrap();
    claims.create("new", ()).await.unwrap();
    assert!(matches!(claims.migrate_all(&Filter::default(), 3).await, Err(Error::Refused { .. })));

    for expected in [300, 0] {
        let migrated = claims.migrate_all(&Filter::default(), 2).actor("release").await.unwrap();
        assert_eq!(migrated.instances, expected);
        assert!(matches!(&migrated.left[..], [(id, Error::Refused { .. })] if id == "checked"), "{migrated:?}");
    }
    assert_eq!(on_first_version(&claims).await, ["checked", "paid"]);
    assert!(claims.history("299").await.unwrap().iter().any(|entry| entry.actor.as_deref() == Some("release")));
}
