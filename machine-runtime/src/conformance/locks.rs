//! The checks of a lock.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::probe::{Probe, awkward_names};
use super::races::only_winner;
use crate::lock::Lock;

checks!(dyn Lock:
    a_lock_has_one_owner,
    only_the_owner_releases,
    only_the_owner_renews,
    a_lock_runs_out,
    a_renewal_restarts_the_lifetime,
    any_lifetime_is_accepted,
    each_instance_has_its_own_lock,
    racing_owners_have_one_winner,
);

type LockProbe<'a> = Probe<'a, dyn Lock>;

/// Outlasts a check.
const LONG: Duration = super::PATIENCE;
const SHORT: Duration = Duration::from_millis(20);

impl LockProbe<'_> {
    async fn acquire(&self, id: &str, owner: u64, lifetime: Duration) -> bool {
        self.subject.acquire(&self.key(id), owner, lifetime).await.expect("acquire failed")
    }

    async fn renew(&self, id: &str, owner: u64, lifetime: Duration) -> bool {
        self.subject.renew(&self.key(id), owner, lifetime).await.expect("renew failed")
    }

    async fn release(&self, id: &str, owner: u64) {
        self.subject.release(&self.key(id), owner).await.expect("release failed");
    }
}

async fn a_lock_has_one_owner(p: LockProbe<'_>) {
    assert!(p.acquire("a", u64::MAX, LONG).await);
    assert!(!p.acquire("a", u64::MAX - 1, LONG).await, "a second owner got the lock");
    assert!(p.acquire("a", u64::MAX, LONG).await, "an owner who asks again still holds the lock");
}

async fn only_the_owner_releases(p: LockProbe<'_>) {
    p.release("a", 1).await;
    assert!(p.acquire("a", 1, LONG).await);
    p.release("a", 2).await;
    assert!(!p.acquire("a", 2, LONG).await, "another owner released the lock");
    p.release("a", 1).await;
    assert!(p.acquire("a", 2, LONG).await, "the owner did not release the lock");
}

async fn only_the_owner_renews(p: LockProbe<'_>) {
    assert!(!p.renew("a", 2, LONG).await, "a free lock was renewed");
    assert!(p.acquire("a", 1, LONG).await);
    assert!(!p.renew("a", 2, SHORT).await, "another owner renewed the lock");
    assert!(!p.acquire("a", 2, SHORT).await);
    sleep(SHORT * 2).await;
    assert!(p.renew("a", 1, LONG).await, "another owner changed the lifetime");
}

async fn a_lock_runs_out(p: LockProbe<'_>) {
    assert!(p.acquire("a", 1, SHORT).await);
    sleep(SHORT * 2).await;
    assert!(!p.renew("a", 1, LONG).await, "a lock that ran out was renewed");
    assert!(p.acquire("a", 2, LONG).await, "the lock outlived its lifetime");
    p.release("a", 1).await;
    assert!(!p.acquire("a", 1, LONG).await, "the former owner released the lock");
}

async fn a_renewal_restarts_the_lifetime(p: LockProbe<'_>) {
    // On a slow machine the lock runs out before it is renewed, so the lifetime grows until it does not.
    let mut lifetime = SHORT;
    while !(p.acquire("a", 1, lifetime).await && p.renew("a", 1, LONG).await) {
        lifetime *= 2;
        assert!(lifetime < LONG, "the owner cannot renew the lock");
    }
    sleep(lifetime * 2).await;
    assert!(!p.acquire("a", 2, LONG).await, "the lock ran out although it was renewed");
    assert!(p.renew("a", 1, SHORT).await);
    sleep(SHORT * 2).await;
    assert!(p.acquire("a", 2, LONG).await, "a renewal must replace the lifetime, not add to it");
}

async fn any_lifetime_is_accepted(p: LockProbe<'_>) {
    for (id, lifetime) in [("a", Duration::ZERO), ("b", Duration::from_nanos(1)), ("c", Duration::MAX)] {
        assert!(p.acquire(id, 1, lifetime).await, "for {lifetime:?}");
        p.renew(id, 1, lifetime).await;
        p.release(id, 1).await;
    }
}

async fn each_instance_has_its_own_lock(p: LockProbe<'_>) {
    let names = awkward_names();
    let ids = names.iter().map(|id| ("", id.as_str()));
    let machines = [("e", "a"), ("E", "a"), ("x", "yz"), ("xy", "z"), ("s", "t:u"), ("s:t", "u")];
    for (owner, (suffix, id)) in (1..).zip(ids.chain(machines)) {
        assert!(p.sibling(suffix).acquire(id, owner, LONG).await, "{suffix:?}, {id:?} shares a lock");
    }
}

async fn racing_owners_have_one_winner(p: LockProbe<'_>) {
    for _ in 0..10 {
        let winner = only_winner(join_all((0..16).map(|owner| p.acquire("a", owner, LONG))).await);
        p.release("a", winner.into()).await;
    }
}
