//! Creating the tables, and refusing those that are not ours.

use std::process::Child;
use std::time::Duration;

use machine_runtime::store::StoreErrorKind;
use sqlx::{Connection, Executor, PgConnection};

use crate::child;
use crate::database::{Database, Kind, open};
use crate::flow::{OrderEvent, OrderState, Shop, until};
use crate::writes::{MACHINE, apply, write};

on!(all:
    sixteen_processes_start_at_once_and_some_are_killed,
    a_set_up_that_stopped_half_way_is_made_good,
    a_newer_format_is_refused,
    a_table_of_the_same_name_is_refused_and_another_prefix_works,
    prefixes_keep_stores_apart,
    the_schema_can_be_run_ahead_of_time_by_another_user,
);

async fn sixteen_processes_start_at_once_and_some_are_killed(database: Database) {
    let mut survivors = Vec::new();
    for round in 0..4 {
        let mut victim = start(&database, 100 + round);
        tokio::time::sleep(Duration::from_millis(5 << round)).await;
        survivors.extend((4 * round..4 * round + 4).map(|name| start(&database, name)));
        victim.kill().unwrap();
        victim.wait().unwrap();
    }
    expect_orders(&database, survivors).await;
}

/// An open transaction that has made a table of the same name stops the victim part of the way through the schema.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: use scripts/with-servers"]
async fn a_process_is_killed_between_two_of_its_tables_while_sixteen_wait() {
    let database = Database::new(Kind::Postgres).await;
    let mut obstacle = PgConnection::connect(&database.url).await.unwrap();
    obstacle.execute("BEGIN; CREATE TABLE machine_inbox ()").await.unwrap();
    let mut victim = start(&database, 100);
    let stopped =
        "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
    until(async || !database.texts(stopped).await.is_empty()).await;
    let survivors = (0..16).map(|name| start(&database, name)).collect();
    victim.kill().unwrap();
    victim.wait().unwrap();
    obstacle.execute("ROLLBACK").await.unwrap();
    expect_orders(&database, survivors).await;
}

fn start(database: &Database, name: usize) -> Child {
    child::spawn(&[], "setup::a_process_starts_an_engine", &database.url, &name.to_string())
}

async fn expect_orders(database: &Database, survivors: Vec<Child>) {
    survivors.into_iter().for_each(child::expect_success);
    let paid = database.texts("SELECT id FROM machine_overview WHERE state = 'Paid'").await;
    assert!((0..16).all(|name| paid.contains(&name.to_string())), "{paid:?}");
}

#[tokio::test]
async fn a_process_starts_an_engine() {
    let own = Database::new(Kind::Sqlite).await;
    let (url, name) = child::part().unwrap_or((own.url.clone(), "alone".into()));
    let orders = Shop::new(1).engine(open(&url, "machine_").await.unwrap()).start().await.unwrap();
    let outcome = orders.create(name, String::new()).fire(OrderEvent::Pay).await.unwrap();
    assert_eq!(outcome.state, OrderState::Paid);
}

/// The connection ends where a kill would end it. MySQL keeps the tables made so far.
async fn a_set_up_that_stopped_half_way_is_made_good(database: Database) {
    let schema = database.schema("machine_");
    let first_tables = schema.split_inclusive(";\n\n").take(3).collect::<String>();
    database.execute(&format!("BEGIN; {first_tables}")).await;
    apply(&database.store().await, write("a", 1)).await;
    assert_eq!(database.texts("SELECT state FROM machine_overview").await, ["Open"]);
}

async fn a_newer_format_is_refused(database: Database) {
    database.store().await;
    database.execute("UPDATE machine_format SET format = 2; DROP VIEW machine_overview").await;
    let error = database.refusal().await;
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(
        error.to_string().ends_with("has format 2, but this program reads format 1: upgrade the program"),
        "{error}"
    );
    // This fails if the view was made again.
    database.execute("CREATE TABLE machine_overview (n int)").await;
}

async fn a_table_of_the_same_name_is_refused_and_another_prefix_works(database: Database) {
    database.execute("CREATE TABLE machine_journal (note text); INSERT INTO machine_journal VALUES ('oiled')").await;
    let error = database.refusal().await;
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains("machine_journal exists but was not made by machine"), "{error}");
    apply(&open(&database.url, "flow_").await.unwrap(), write("a", 1)).await;
    assert_eq!(database.texts("SELECT note FROM machine_journal").await, ["oiled"]);
}

async fn prefixes_keep_stores_apart(database: Database) {
    let mut prefixes = vec!["machine_".to_owned(), "x".repeat(40)];
    match database.kind {
        Kind::Sqlite => {}
        Kind::Postgres | Kind::Pgbouncer => prefixes.extend(["order.".into(), "order.machine_".into()]),
        Kind::Mysql => prefixes.push(format!("{}.", database.name)),
    }
    for prefix in &prefixes {
        let store = open(&database.url, prefix).await.unwrap();
        apply(&store, write("a", 1)).await;
        store.add_traffic(MACHINE, &[machine_runtime::store::Traffic::new(1, "edge", 1)]).await.unwrap();
        assert_eq!(store.counts(MACHINE).await.unwrap()[0].instances, 1);
    }
    let error = open(&database.url, "a; DROP TABLE b").await.err().unwrap();
    assert_eq!(error.kind(), StoreErrorKind::Configuration);
}

async fn the_schema_can_be_run_ahead_of_time_by_another_user(database: Database) {
    database.execute(&database.schema("machine_")).await;
    // Neither has a second user.
    if matches!(database.kind, Kind::Sqlite | Kind::Pgbouncer) {
        return apply(&database.store().await, write("a", 1)).await;
    }
    let url = database.user_with("SELECT, INSERT, UPDATE, DELETE").await;
    let store = open(&url, "machine_").await.unwrap();
    apply(&store, write("a", 1)).await;
    apply(&store, write("a", 2)).await;
    assert_eq!(open(&url, "other_").await.err().unwrap().kind(), StoreErrorKind::Configuration);
}
