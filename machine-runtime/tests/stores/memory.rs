use std::time::{Duration, SystemTime, UNIX_EPOCH};

use machine_runtime::lock::MemoryLock;
use machine_runtime::store::{Store, Timestamp};
use machine_runtime::{Clock, MemoryStore, conformance};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test(start_paused = true)]
async fn the_memory_store_conforms_even_when_it_is_not_empty() {
    let store = MemoryStore::new();
    conformance::store(&store).await;
    tokio::spawn(async move { conformance::store(&store).await }).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_memory_lock_conforms() {
    conformance::lock(&MemoryLock::default()).await;
}

#[tokio::test(start_paused = true)]
async fn the_clock_follows_tokio_and_steps_both_ways() {
    let clock = Clock::starting_at(UNIX_EPOCH + HOUR);
    let store = MemoryStore::with_clock(clock.clone());
    tokio::time::sleep(HOUR).await;
    clock.advance(HOUR * 3);
    store.clone().clock().rewind(HOUR);
    assert_eq!(clock.now(), UNIX_EPOCH + HOUR * 4);
    assert_eq!(store.due("Order", &[1], 1).await.unwrap().now, clock.now().into());
}

#[tokio::test(start_paused = true)]
async fn the_clock_stops_at_the_ends_of_time() {
    let clock = Clock::new();
    clock.advance(Duration::MAX);
    assert_eq!(clock.now(), SystemTime::from(Timestamp::MAX));
    clock.rewind(Duration::MAX);
    assert_eq!(clock.now(), UNIX_EPOCH);
}
