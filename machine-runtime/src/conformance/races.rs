//! Calls that overlap, and calls that are dropped. A race that a store wins by luck shows in a later round.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_util::future::{join, join_all};

use super::probe::{DAY, StoreProbe, next, sorted, wake_at};
use crate::store::{Enqueued, Receipt, Stamp, Store, StoredDefinition, Traffic, Write};

checks!(dyn Store:
    racing_writers_have_one_winner,
    overlapping_batches_have_one_winner_an_instance,
    letters_in_opposite_directions_do_not_deadlock,
    racing_senders_of_one_key_add_one_letter,
    racing_senders_lose_nothing,
    mail_that_races_a_commit_stays_due,
    mail_that_races_a_purge_leaves_nothing,
    a_renewal_that_races_a_commit_never_outlives_it,
    receipts_are_no_older_than_the_record,
    racing_definitions_have_one_winner,
    racing_traffic_adds_up,
    a_dropped_commit_is_all_or_nothing,
);

const RACERS: u8 = 8;
const ROUNDS: u8 = 10;

async fn racing_writers_have_one_winner(p: StoreProbe<'_>) {
    let mut write = p.first("a");
    for revision in 1..=usize::from(ROUNDS) {
        let rivals: Vec<_> = (0..RACERS).map(|racer| signed(&write, racer)).collect();
        let winner = only_winner(join_all(rivals.iter().map(async |rival| p.attempt(rival).await.is_some())).await);
        let (loaded, journal) = (p.load("a", Some("key")).await, p.journal("a").await);
        let traces =
            [loaded.record.map(|record| record.body), loaded.receipt, journal.last().map(|page| page.body.clone())];
        assert!(traces.iter().all(|trace| *trace == Some(vec![winner])), "{winner} won, but left {traces:?}");
        assert_eq!(journal.len(), revision);
        write = next(&write);
    }
}

async fn overlapping_batches_have_one_winner_an_instance(p: StoreProbe<'_>) {
    let mut writes: Vec<_> = (0..16).map(|n| p.first(&n.to_string())).collect();
    for _ in 0..3 {
        // Each racer leaves out another quarter of the instances.
        let places = |racer: u8| (0..writes.len()).filter(move |place| place % 4 != usize::from(racer));
        let batch = |racer| places(racer).map(|place| signed(&writes[place], racer)).collect::<Vec<_>>();
        let batches: Vec<_> = (0..4).map(batch).collect();
        let mut winners = vec![Vec::new(); writes.len()];
        for (racer, times) in (0..).zip(join_all(batches.iter().map(|batch| p.commit(batch))).await) {
            places(racer)
                .zip(times)
                .filter(|(_, time)| time.is_some())
                .for_each(|(place, _)| winners[place].push(racer));
        }
        for (write, winners) in writes.iter().zip(winners) {
            assert_eq!(
                p.record(&write.instance.id).await.body,
                winners,
                "the signature, and those who were told they won"
            );
        }
        writes = writes.iter().map(next).collect();
    }
}

async fn letters_in_opposite_directions_do_not_deadlock(p: StoreProbe<'_>) {
    let ids = ["a", "b", "c", "d"];
    p.apply_all(&ids.map(|id| p.first(id))).await;
    let correspond = async |id: &str| {
        let mut write = p.first(id);
        for round in 0..ROUNDS {
            let mut others: Vec<_> = ids.iter().filter(|other| **other != id).collect();
            others.rotate_left(usize::from(round) % 3);
            let letters = others.iter().map(|other| p.letter(other, &format!("{id}{round}"))).collect();
            p.step(&mut write, |write| write.letters = letters).await;
        }
    };
    join_all(ids.map(correspond)).await;
    for id in ids {
        let inbox = p.inbox(id).await;
        for sender in ids.into_iter().filter(|sender| *sender != id) {
            let sent: Vec<_> = (0..ROUNDS).map(|round| format!("{sender}{round}")).collect();
            let received: Vec<_> = inbox.iter().filter(|key| key.starts_with(sender)).cloned().collect();
            assert_eq!(received, sent, "in the inbox of {id}");
        }
    }
}

async fn racing_senders_of_one_key_add_one_letter(p: StoreProbe<'_>) {
    p.create("a").await;
    for round in 0..ROUNDS {
        let letter = p.letter("a", &round.to_string());
        let answers = join_all((0..RACERS).map(|_| p.enqueue(&letter, 100))).await;
        let duplicate = Enqueued::Duplicate(letter.receipt);
        assert!(answers.iter().all(|answer| *answer == Enqueued::Added || *answer == duplicate), "{answers:?}");
        only_winner(answers.iter().map(|answer| *answer == Enqueued::Added));
    }
    assert_eq!(p.inbox("a").await.len(), usize::from(ROUNDS));
}

async fn racing_senders_lose_nothing(p: StoreProbe<'_>) {
    p.create("a").await;
    let keys: Vec<_> = (0..32).map(|n| format!("{n:02}")).collect();
    join_all(keys.iter().map(|key| p.send("a", key))).await;
    assert_eq!(sorted(p.inbox("a").await), keys);
    assert_eq!(p.load("a", None).await.inbox_len, 32);
}

async fn mail_that_races_a_commit_stays_due(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.send("a", "0").await;
    for round in 0..ROUNDS {
        let key = (round + 1).to_string();
        join(p.step(&mut write, |write| write.consume = Some(round.to_string())), p.send("a", &key)).await;
        assert_eq!(p.due_ids().await, ["a"], "a letter came as the last one was consumed");
        let loaded = p.load("a", None).await;
        assert_eq!((loaded.mail.map(|mail| mail.key), loaded.inbox_len), (Some(key), 1));
    }
}

async fn mail_that_races_a_purge_leaves_nothing(p: StoreProbe<'_>) {
    let mut sender = p.create("sender").await;
    for round in 0..u64::from(ROUNDS) {
        let stamp = Stamp::new(round, 1);
        p.apply(&Write { stamp, ..p.first("a") }).await;
        let traces = (p.inbox("a").await, p.receipt("a", "x").await, p.receipt("a", "y").await);
        assert_eq!(traces, (vec![], None, None), "mail outlived its instance");
        let (x, y) = (p.letter("a", "x"), p.letter("a", "y"));
        let senders = join(p.enqueue(&x, 10), p.step(&mut sender, |write| write.letters = vec![y]));
        assert!(join(senders, p.purge("a", stamp)).await.1, "mail must not keep a purge from happening");
    }
}

async fn a_renewal_that_races_a_commit_never_outlives_it(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    for _ in 0..ROUNDS {
        p.step(&mut write, |write| (write.lease, write.wake) = (Some(1), wake_at(1))).await;
        join(p.renew("a", 1, DAY), p.step(&mut write, |write| write.wake = wake_at(2))).await;
        assert_eq!(p.record("a").await.wake_at, wake_at(2).at);
    }
}

async fn receipts_are_no_older_than_the_record(p: StoreProbe<'_>) {
    let mut write = signed(&p.first("a"), 0);
    p.apply(&write).await;
    for round in 1..=3 * ROUNDS {
        write = signed(&next(&write), round);
        let reader = async {
            for _ in 0..4 {
                let loaded = p.load("a", Some("key")).await;
                assert!(loaded.receipt >= loaded.record.map(|record| record.body), "the receipt is behind");
            }
        };
        join(p.apply(&write), reader).await;
    }
}

async fn racing_definitions_have_one_winner(p: StoreProbe<'_>) {
    for revision in 1..=3 {
        let rivals: Vec<_> =
            (0..RACERS).map(|racer| StoredDefinition { body: vec![racer], ..p.definition(1, revision) }).collect();
        let winner = only_winner(join_all(rivals.iter().map(|rival| p.define(rival))).await);
        assert_eq!(p.definitions().await, [rivals[usize::from(winner)].clone()]);
    }
}

async fn racing_traffic_adds_up(p: StoreProbe<'_>) {
    let traffic = |taken| ["x", "y", "z"].map(|edge| Traffic::new(1, edge, taken));
    let once = traffic(1);
    for round in 1..=3 {
        join_all((0..RACERS).map(|_| p.add_traffic(&once))).await;
        assert_eq!(p.traffic().await, traffic(round * u64::from(RACERS)));
    }
}

/// The dropped write may yet land, so it is sent again, as the engine does with one whose fate it does not know.
async fn a_dropped_commit_is_all_or_nothing(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.create("b").await;
    for waits in 0..ROUNDS {
        write = Write { letters: vec![p.letter("b", &waits.to_string())], ..signed(&next(&write), waits) };
        drop_after(waits, p.attempt(&write)).await;
        p.attempt(&write).await;
        let loaded = p.load("a", Some("key")).await;
        assert_eq!((loaded.record.map(|record| record.stamp), loaded.receipt), (Some(write.stamp), Some(vec![waits])));
        let commits = usize::from(waits) + 1;
        assert_eq!((p.journal("a").await.len(), p.inbox("b").await.len()), (commits + 1, commits), "pages, letters");
    }
}

/// Drops the call when it has to wait once more than `waits` times.
async fn drop_after(mut waits: u8, call: impl Future) {
    let mut call = pin!(call);
    poll_fn(|context| match call.as_mut().poll(context) {
        Poll::Pending if waits > 0 => {
            waits -= 1;
            Poll::Pending
        }
        _ => Poll::Ready(()),
    })
    .await;
}

/// The write with a mark in its body, page and receipt.
fn signed(write: &Write, mark: u8) -> Write {
    Write { body: vec![mark], page: vec![mark], receipts: vec![Receipt::new("key", vec![mark])], ..write.clone() }
}

pub(super) fn only_winner(results: impl IntoIterator<Item = bool>) -> u8 {
    let winners: Vec<u8> = (0..).zip(results).filter_map(|(racer, won)| won.then_some(racer)).collect();
    assert_eq!(winners.len(), 1, "exactly one racer must win, but these did: {winners:?}");
    winners[0]
}
