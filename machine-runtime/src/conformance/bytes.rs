//! Names compare bytewise, and bodies come back unchanged.

use super::probe::{DAY, StoreProbe, awkward_names, next, sorted, wake_at};
use crate::store::{
    Count, Enqueued, Filter, Letter, MAX_NAME_BYTES, Read, Receipt, Status, Store, StoredDefinition, Traffic, Write,
};

checks!(dyn Store:
    ids_compare_bytewise,
    keys_compare_bytewise,
    states_and_edges_compare_bytewise,
    machine_names_compare_bytewise,
    the_longest_names_fit_together,
    bodies_come_back_unchanged,
    bodies_of_several_mebibytes_fit,
    a_batch_may_be_larger_than_one_message,
);

async fn ids_compare_bytewise(p: StoreProbe<'_>) {
    let ids = awkward_names();
    let firsts: Vec<_> = ids.iter().map(|id| p.first(id)).collect();
    p.apply_all(&firsts).await;
    let second = |first: &Write| {
        let body = first.instance.id.as_bytes().to_vec();
        Write { page: body.clone(), body, lease: Some(1), wake: wake_at(1), ..next(first) }
    };
    p.apply_all(&firsts.iter().map(second).collect::<Vec<_>>()).await;
    assert_eq!(p.due_ids().await, sorted(ids.clone()));

    // A page of one makes each id the cursor once.
    let mut after = None;
    for id in &sorted(ids.clone()) {
        assert_eq!(p.ids(&Filter::default(), after, 1).await, [id.as_str()], "the id after {after:?}");
        assert_eq!(p.record(id).await.body, id.as_bytes());
        assert_eq!(p.journal(id).await.pop().map(|page| page.body), Some(id.clone().into()));
        after = Some(id);
    }
    assert!(p.renew("abc", 1, DAY).await);
    assert!(p.purge("%", next(&firsts[0]).stamp).await);
    assert_eq!(p.due_ids().await.len(), ids.len() - 2, "a renewal or purge reached another id");
}

async fn keys_compare_bytewise(p: StoreProbe<'_>) {
    let mut keys = awkward_names();
    let receipts = keys.iter().map(|key| Receipt::new(key, key.clone().into())).collect();
    p.apply(&Write { receipts, ..p.first("receipts") }).await;
    let reads: Vec<_> = keys.iter().map(|key| Read::new(p.key("receipts"), Some(key.clone()))).collect();
    for (key, loaded) in keys.iter().zip(p.load_all(&reads).await) {
        assert_eq!(loaded.receipt, Some(key.clone().into()), "the receipt for {key:?}");
    }
    assert_eq!(p.receipt("receipts", "aBc").await, None);
    assert_eq!(p.load("receipts", None).await.receipt, None, "no key is not the empty key");

    let mut write = p.create("letters").await;
    for key in &keys {
        p.send("letters", key).await;
    }
    for key in ["abc", "%", "$set", ""] {
        p.step(&mut write, |write| write.consume = Some(key.into())).await;
        keys.retain(|kept| kept != key);
        assert_eq!(p.inbox("letters").await, keys, "after consuming {key:?}");
    }
}

async fn states_and_edges_compare_bytewise(p: StoreProbe<'_>) {
    let names = sorted(awkward_names());
    let write = |(n, name): (usize, &String)| {
        let mut write = p.first(&n.to_string());
        (write.listing.state, write.listing.entering) = (name.clone(), Some(name.clone()));
        write
    };
    let writes: Vec<_> = names.iter().enumerate().map(write).collect();
    p.apply_all(&writes).await;
    for Write { instance, listing, .. } in &writes {
        assert_eq!(p.record(&instance.id).await.listing, *listing);
        assert_eq!(p.ids(&Filter::default().state(&listing.state), None, 10).await, [&*instance.id], "{listing:?}");
    }
    let counts: Vec<_> = names.iter().map(|name| Count::new(1, name, Status::Running, 1)).collect();
    assert_eq!(p.counts().await, counts);

    let traffic: Vec<_> = names.iter().map(|name| Traffic::new(1, name, 1)).collect();
    p.add_traffic(&traffic).await;
    assert_eq!(p.traffic().await, traffic);
}

async fn machine_names_compare_bytewise(p: StoreProbe<'_>) {
    // The last six spell the same as their neighbours if the machine and the id are joined.
    let alike = [("e", "a"), ("E", "a"), ("é", "a"), ("e ", "a"), ("'$e.%", "a")];
    let joined = [("x", "yz"), ("xy", "z"), ("s", "t:u"), ("s:t", "u"), ("k", "l/m"), ("k/l", "m")];
    let machines: Vec<_> = alike.iter().chain(&joined).map(|(suffix, id)| (p.sibling(suffix), *id)).collect();
    let write = |(p, id): &(StoreProbe<'_>, &str)| Write { wake: wake_at(1), ..p.first(id) };
    p.apply_all(&machines.iter().map(write).collect::<Vec<_>>()).await;
    for (p, id) in &machines {
        assert_eq!(p.ids(&Filter::default(), None, 10).await, [*id], "the instances of {:?}", p.machine);
        assert_eq!(p.due_ids().await, [*id], "what is due of {:?}", p.machine);
        assert_eq!(p.journal(id).await.len(), 1);
        assert!(p.define(&p.definition(1, 1)).await, "{:?} is taken", p.machine);
    }
    assert_eq!(p.ids(&Filter::default(), None, 10).await, [""; 0], "a name matched one that starts with it");
}

async fn the_longest_names_fit_together(p: StoreProbe<'_>) {
    let mut noise = fastrand::Rng::with_seed(2);
    let name: String = (0..MAX_NAME_BYTES).map(|_| noise.alphanumeric()).collect();
    let p = p.sibling(&name[p.machine.len()..]);
    let mut write = p.first(&name);
    write.listing.state.clone_from(&name);
    p.apply(&write).await;
    p.send(&name, &name).await;
    assert_eq!(p.receipt(&name, &name).await, Some(p.letter(&name, &name).receipt));
    assert_eq!(p.due_ids().await, [name]);
}

async fn bodies_come_back_unchanged(p: StoreProbe<'_>) {
    let json = br#" {"z":1.0, "a":"\u0000\ud800", "a":1e400, "$b.c":18446744073709551616} "#;
    let every_byte: Vec<u8> = (0..=255).collect();
    for (n, body) in
        [&json[..], b"", b"\0", b"trailing \0\0  ", b"\xff\xfe\xc3", b"\\x00", &every_byte].iter().enumerate()
    {
        round_trip(&p.sibling(&n.to_string()), body).await;
    }
}

async fn bodies_of_several_mebibytes_fit(p: StoreProbe<'_>) {
    round_trip(&p, &noise(3 << 20)).await;
}

/// MongoDB's commands and MySQL's packets end at 16 MiB.
async fn a_batch_may_be_larger_than_one_message(p: StoreProbe<'_>) {
    let body = noise(1 << 20);
    let writes: Vec<_> = (0..18).map(|n| Write { body: body.clone(), ..p.first(&n.to_string()) }).collect();
    p.apply_all(&writes).await;
    let reads: Vec<_> = writes.iter().map(|write| Read::new(write.instance.clone(), None)).collect();
    for (write, loaded) in writes.iter().zip(p.load_all(&reads).await) {
        assert!(loaded.record.is_some_and(|record| record.body == body), "{:?} changed", write.instance);
        assert!(p.purge(&write.instance.id, write.stamp).await);
    }
}

/// Stores `body` in every place that holds bytes, and reads each back.
async fn round_trip(p: &StoreProbe<'_>, body: &[u8]) {
    let same = |place: &str, found: Option<&Vec<u8>>| {
        let start = body[..body.len().min(80)].escape_ascii();
        assert!(found.is_some_and(|found| found == body), "{place} did not keep the {} bytes {start}", body.len());
    };
    let letter = |key| Letter { body: body.into(), receipt: body.into(), ..p.letter("a", key) };
    let first = p.create("a").await;
    let write = Write {
        context: Some(body.into()),
        body: body.into(),
        page: body.into(),
        receipts: vec![Receipt::new("key", body.into())],
        ..next(&first)
    };
    p.apply(&write).await;
    p.apply(&Write { letters: vec![letter("committed")], ..p.first("sender") }).await;
    assert_eq!(p.enqueue(&letter("enqueued"), 10).await, Enqueued::Added);
    assert!(p.trim("a", first.stamp, body).await);

    let loaded = p.load("a", Some("key")).await;
    same("the context", loaded.record.as_ref().map(|record| &record.context));
    same("the body", loaded.record.as_ref().map(|record| &record.body));
    same("a receipt", loaded.receipt.as_ref());
    same("a committed letter", loaded.mail.as_ref().map(|mail| &mail.body));
    same("a committed letter's receipt", loaded.mail_receipt.as_ref());
    let inbox = p.mail("a", 2).await;
    same("an enqueued letter", inbox.get(1).map(|mail| &mail.body));
    same("an enqueued letter's receipt", p.receipt("a", "enqueued").await.as_ref());
    let journal = p.journal("a").await;
    same("a trimmed page", journal.first().map(|page| &page.body));
    same("a page", journal.get(1).map(|page| &page.body));
    assert!(p.purge("a", write.stamp).await);

    // Nothing deletes a definition, so this one is made small again.
    assert!(p.define(&StoredDefinition { body: body.into(), ..p.definition(1, 1) }).await);
    let definitions = p.definitions().await;
    same("a definition", definitions.first().map(|definition| &definition.body));
    assert!(p.define(&p.definition(1, 2)).await);
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(3).fill(&mut bytes);
    bytes
}
