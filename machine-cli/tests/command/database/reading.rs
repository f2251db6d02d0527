use machine_runtime::Status;
use tokio::task::JoinSet;

use super::shop::{Printer, Shop};
use crate::tables::order::{Basket, OrderState};

pub async fn list_filters_and_counts(mut shop: Shop) {
    shop.shell.run("list", 2);
    shop.stock().await;
    for line in ["list", "list --parked -n 2", "list --count", "list --state Paid --json", "list --idle 200years"] {
        shop.shell.run(line, 0);
    }
    shop.shell.run("list --state Payd", 2);
    shop.shell.run("list --machine Orders", 2);
    shop.shell.snapshot("list");
    assert_eq!(shop.ids("--status running"), ["cart", "paid"]);
    assert_eq!(shop.ids("--status failed --after jam-1"), ["jam-2", "jam-3"]);
    assert_eq!(shop.ids("--version 1 --limit 1"), ["cancelled"]);
    assert_eq!(shop.ids("--version 2"), [""; 0]);
}

pub async fn list_finds_work_that_no_engine_takes_up(shop: Shop) {
    shop.stock().await;
    assert_eq!(shop.ids("--overdue 0s"), [""; 0]);
    shop.shell.stdout("send paid Cancel");
    shop.shell.stdout("retry jam-2");
    let mut overdue = shop.ids("--overdue 0s");
    overdue.sort();
    assert_eq!(overdue, ["jam-2", "paid"]);
    assert_eq!(shop.ids("--overdue 1d"), [""; 0]);
    let output = shop.shell.output("list --overdue 0s");
    assert!(output.stdout.contains("Packing") && output.stderr.contains("no engine has taken these up"), "{output:?}");
}

pub async fn list_pages_through_all(shop: Shop) {
    let (orders, mut calls) = (shop.engine(Printer::Works).await, JoinSet::new());
    // A database's own collation would sort these otherwise.
    let mut ids: Vec<_> = (0..1005).map(|n| format!("{}{n}", ["a", "B", "é", "_"][n % 4])).collect();
    for some in ids.chunks(25) {
        let (orders, some) = (orders.clone(), some.to_vec());
        calls.spawn(async move {
            for id in some {
                assert_eq!(
                    orders.adopt(id, OrderState::Paid, Basket::default()).await.unwrap().status,
                    Status::Running
                );
            }
        });
    }
    calls.join_all().await;
    orders.shutdown().await;
    ids.sort();
    assert_eq!(shop.ids(""), ids);
    let first = shop.shell.output("list");
    assert_eq!(first.stdout.lines().count(), 1 + 50);
    assert_eq!(first.stderr, "these are the first 50 of Order; --all lists the rest\n");
    assert_eq!(shop.shell.stdout("list --all").matches("Paid").count(), ids.len());
}

pub async fn show_and_history_say_why(mut shop: Shop) {
    shop.stock().await;
    let orders = shop.engine(Printer::Works).await;
    let note = "<script>alert(1)</script> \u{1b}]0;title\u{7} \u{9b}2J \u{202e}";
    orders.create("<b>\u{202e}", Basket { cents: u128::MAX, note: note.into() }).await.unwrap();
    orders.shutdown().await;
    shop.shell.stdout("send jam-1 Cancel --key stop");
    for line in [
        "show cart",
        "show paid",
        "show cancelled",
        "show jam-1",
        "show jam-1 --json",
        "show cancelled --step 3",
        "history jam-1",
        "history jam-1 --timeline",
        "history paid --last 1 --json",
        "list --state Cart",
    ] {
        shop.shell.run(line, 0);
    }
    for line in ["show nobody", "history nobody", "show paid --step 99"] {
        shop.shell.run(line, 2);
    }
    shop.shell.snapshot("show");

    assert!(shop.shell.stdout("show <b>\u{202e}").starts_with(r#"Order "<b>\u{202e}" is in Cart"#));
    assert!(shop.shell.stdout("show <b>\u{202e} --json").contains(&u128::MAX.to_string()));
    assert_eq!(shop.shell.json("show <b>\u{202e}")[0]["context"]["note"], note);
}
