//! What needs only one kind of store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::shop::{Kind, Printer, Shop};
use crate::shell::Shell;
use crate::tables::order::{Basket, Order, OrderState};

#[tokio::test(flavor = "multi_thread")]
async fn an_action_under_way_is_shown_and_not_disturbed() {
    let (mut shop, begun) = (Shop::open(Kind::Sqlite).await, Arc::new(Notify::new()));
    let builder = Order::engine(shop.store.clone(), Printer::Hangs(begun.clone()));
    let orders = builder.lease(Duration::from_secs(3600)).start().await.unwrap();
    tokio::select! {
        _ = orders.adopt("busy", OrderState::Packing, Basket::default()) => panic!("the printer has finished"),
        () = begun.notified() => {}
    }
    shop.shell.run("show busy", 0);
    shop.shell.run("list", 0);
    for line in ["retry busy", "skip busy --yes", "move busy Cart --yes", "purge busy --yes"] {
        shop.shell.run(line, 2);
    }
    shop.shell.snapshot("busy");
    orders.crash();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_option_outranks_the_environment_wherever_it_stands() {
    let mut shop = Shop::open(Kind::Sqlite).await;
    shop.stock().await;
    let expected = shop.shell.stdout("definitions");
    shop.shell.variables.push(("MACHINE_DB", "other.db".into()));
    for line in ["definitions --db shop.db", "--db shop.db definitions", "definitions publish 1 -y --db sqlite:shop.db"]
    {
        assert_eq!(shop.shell.stdout(line), expected, "{line}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_not_the_store_is_left_as_it_was() {
    let mut shell =
        Shell::with(&[("notes.txt", "Not a database, though long enough to be taken for one."), ("empty.db", "")]);
    drop(machine_sqlite::SqliteStore::open_prefixed(shell.path("flows.db"), "flow_").await.unwrap());
    for file in ["notes.txt", "empty.db"] {
        let before = shell.read(file);
        shell.run(&format!("list --db {file}"), 2);
        assert_eq!(shell.read(file), before);
    }
    shell.run("list --db flows.db", 2);
    shell.run("--prefix flow_ list --db flows.db", 2);
    shell.snapshot("wrong_file");
}

/// util-linux's `script` gives the command a terminal.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn on_a_terminal_only_a_yes_goes_ahead() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::Stdio;

    let shop = Shop::open(Kind::Sqlite).await;
    shop.stock().await;
    let converse = |line: &str, meanwhile: &dyn Fn(), answer: &str| {
        let mut script = shop.shell.command("script");
        script.args(["-qec", &format!("\"$PROGRAM\" {line}"), "/dev/null"]).env("PROGRAM", crate::shell::PROGRAM);
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut screen, mut question) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
        screen.read_until(b'?', &mut question).unwrap();
        assert!(question.ends_with(b"Go ahead?"), "{}", question.escape_ascii());
        meanwhile();
        writeln!(child.stdin.as_ref().unwrap(), "{answer}").unwrap();
        let mut rest = String::new();
        screen.read_to_string(&mut rest).unwrap();
        (child.wait().unwrap().code().unwrap(), rest.lines().last().unwrap().to_owned())
    };
    for answer in ["", "n", "yesterday"] {
        assert_eq!(converse("purge paid", &|| (), answer), (2, "error: nothing was changed".into()));
    }
    assert_eq!(converse("purge paid", &|| (), "Y"), (0, r#"Order "paid" was deleted"#.into()));

    let retry = || drop(shop.shell.stdout("retry jam-1"));
    let refusal = r#"error: nothing was changed: Order "jam-1" has moved on meanwhile"#;
    assert_eq!(converse("move jam-1 Cart", &retry, "y"), (2, refusal.into()));
}
