use machine_runtime::EntryKind;

use super::shop::{PATIENCE, Printer, Shop};
use crate::tables::order::OrderState::{Cancelled, Shipped};

pub async fn an_engine_does_what_follows_each_change(mut shop: Shop) {
    shop.stock().await;
    for line in [
        r#"send cart Ship {"carrier":"post"}"#,
        "send cart Pay 700 --key payment-1",
        "send cart Pay 700 --key payment-1 --json",
        "send jam-3 Cancel",
        "skip jam-2 --yes --actor support",
        "move jam-3 Paid --yes",
        "retry jam-1",
        "retry --parked",
    ] {
        shop.shell.run(line, 0);
    }
    shop.shell.snapshot("steering");

    let orders = shop.engine(Printer::Works).await;
    for (id, state, cents, note) in [
        ("cart", Shipped, 700, "printed"),
        ("jam-1", Shipped, 250, "printed"),
        ("jam-2", Shipped, 250, ""),
        ("jam-3", Cancelled, 0, ""),
    ] {
        let basket = orders.wait_for(id, state, PATIENCE).await.unwrap().ctx;
        assert_eq!((basket.cents, &*basket.note), (cents, note), "{id}");
    }
    for (id, kind, actor) in [
        ("jam-1", EntryKind::Retried, "on-call"),
        ("jam-2", EntryKind::Skipped, "support"),
        ("jam-3", EntryKind::Moved, "on-call"),
    ] {
        let entry = orders.history(id).await.unwrap().into_iter().find(|entry| entry.kind == kind).unwrap();
        assert_eq!(entry.actor.as_deref(), Some(actor));
    }
    orders.shutdown().await;
}

pub async fn what_cannot_be_done_changes_nothing(mut shop: Shop) {
    shop.stock().await;
    let everything = |shop: &Shop| Vec::from_iter(shop.ids("").iter().map(|id| shop.shell.json(&format!("show {id}"))));
    let before = everything(&shop);
    for line in [
        "send cart Pya 5",
        "send cart Pay",
        "send cart Pay five",
        "send cart Cancel 5",
        "send cart Ship \"post\"",
        "send cart Ship {}",
        "send paid Pay 5",
        "send cancelled Cancel",
        "retry jam-1 jam-9",
        "retry paid",
        "retry --parked",
        "skip jam-1",
        "skip paid --yes",
        "move jam-1 Shipped",
        "move jam-1 Shiped --yes",
        "move cancelled Cart --yes",
        "purge jam-1 cancelled",
        "purge jam-1 jam-9 --yes",
        "definitions deprecate 1",
    ] {
        shop.shell.run(line, 2);
    }
    shop.shell.snapshot("steering_refused");
    assert_eq!(everything(&shop), before);
}

pub async fn purge_deletes_only_what_it_named(mut shop: Shop) {
    shop.stock().await;
    shop.shell.run("purge --finished 90d --yes", 0);
    shop.shell.run("purge --finished 200years --yes", 0);
    shop.shell.run("purge --finished 0s --yes", 0);
    shop.shell.run("purge jam-1 cart jam-1 --yes --json", 0);
    shop.shell.run("retry jam-2 paid", 2);
    shop.shell.run("retry --parked --state Packing --yes", 0);
    shop.shell.snapshot("purge");
    assert_eq!(shop.ids(""), ["jam-2", "jam-3", "paid"]);
    assert_eq!(shop.ids("--parked"), [""; 0]);
}
