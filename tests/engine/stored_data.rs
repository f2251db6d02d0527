//! Stored data at its edges: very wide numbers, and damaged records.

use machine_runtime::store::*;
use machine_runtime::{ActionResult, Error, MemoryStore, Status, Step, state_machine};

use crate::support::*;

state_machine! {
    durable machine Wallet { context: u128, initial: Open, terminal: [Closed] }
    events { Add(u128), Touch }
    actions { add(amount: u128) }
    transitions { Open + Add(amount) => _ { action: add(amount) } Open + Touch => _, Open + after(1h) => Closed }
}

impl WalletActions for () {
    async fn add(&self, step: &mut Step<Wallet>, amount: u128) -> ActionResult {
        step.ctx += amount;
        Ok(())
    }
}

/// It and the number after it round to the same float.
const WIDE: u128 = 1 << 100;

#[tokio::test(start_paused = true)]
async fn wide_numbers_that_round_alike_are_different_payloads() {
    let wallets = Wallet::engine(MemoryStore::new(), ()).start().await.unwrap();
    wallets.create("w", 0).fire(WalletEvent::Add(WIDE)).key("k").await.unwrap();
    assert!(wallets.fire("w", WalletEvent::Add(WIDE)).key("k").await.unwrap().duplicate);
    assert!(matches!(wallets.fire("w", WalletEvent::Add(WIDE + 1)).key("k").await, Err(Error::KeyReused { .. })));
    assert!(matches!(wallets.send("w", WalletEvent::Add(WIDE + 1)).key("k").await, Err(Error::KeyReused { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_receipt_that_the_first_release_wrote_for_a_wide_number_still_matches() {
    // The first release hashed the number as a float, by FNV-1a.
    let hashed = format!("{{\"Add\":\"\\u0000{:016x}\"}}\0", (WIDE as f64).to_bits());
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let fingerprint = hashed.bytes().fold(0xcbf2_9ce4_8422_2325, step);

    let store = MemoryStore::new();
    let wallets = Wallet::engine(store.clone(), ()).start().await.unwrap();
    wallets.create("w", 0).await.unwrap();
    let mut letter = Letter::default();
    letter.instance = InstanceKey::new("Wallet", "w");
    letter.key = "k".into();
    letter.body = format!(r#"{{"format":1,"name":"Add","event":{{"Add":{WIDE}}}}}"#).into();
    letter.receipt = format!(r#"{{"format":1,"fingerprint":{fingerprint},"stage":"queued"}}"#).into();
    store.enqueue(&letter, 1).await.unwrap();
    assert!(wallets.send("w", WalletEvent::Add(WIDE)).key("k").await.unwrap().duplicate);
    tokio::time::sleep(MINUTE).await;
    assert_eq!(wallets.get("w").await.unwrap().ctx, WIDE);
}

#[tokio::test(start_paused = true)]
async fn the_commit_that_parks_a_damaged_record_has_the_context_of_its_time() {
    let store = MemoryStore::new();
    let wallets = Wallet::engine(store.clone(), ()).start().await.unwrap();
    wallets.create("w", 1).fire(WalletEvent::Touch).await.unwrap();
    wallets.fire("w", WalletEvent::Add(2)).await.unwrap();
    wallets.fire("w", WalletEvent::Touch).await.unwrap();
    rewrite_body(&store, "Wallet", "w", |_| "torn".into()).await;
    wallets.fire("w", WalletEvent::Touch).await.unwrap_err();

    let step = wallets.history("w").await.unwrap().pop().unwrap().step;
    for _before_and_after_a_trim in 0..2 {
        let parked = wallets.at_step("w", step).await.unwrap();
        assert_eq!((parked.status, parked.ctx), (Status::Failed, 3));
        wallets.trim("w", step).await.unwrap();
    }
}
