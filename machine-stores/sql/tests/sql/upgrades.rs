//! From the tables of the first release to today's, by the store itself or by a DBA.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use machine_runtime::store::{Abilities, Filter, Verdict};
use sqlx::{Connection, Executor, MySqlConnection, PgConnection};

use crate::child;
use crate::database::{Database, Kind, open, pending, with_connection};
use crate::flow::{OrderEvent, OrderState, Shop, reach, until};
use crate::writes::{MACHINE, apply, revision, send_many, write};

on!(all:
    opening_takes_every_step_and_leaves_the_format_at_1,
    the_sql_can_be_cut_short_anywhere_and_repeated,
    upgrades_are_killed_while_commits_go_on;
servers:
    a_store_that_cannot_get_its_tables_opens_without_the_step,
);

const NO_STEPS: [&str; 0] = [];

fn steps(database: &Database) -> &'static [&'static str] {
    if matches!(database.kind, Kind::Postgres | Kind::Pgbouncer) {
        &["overview", "extras", "listing", "shelf"]
    } else {
        &["extras", "shelf"]
    }
}

async fn opening_takes_every_step_and_leaves_the_format_at_1(database: Database) {
    database.create_format_1().await;
    for _ in 0..2 {
        assert_eq!(pending(&database.url).await, steps(&database), "looking must upgrade nothing");
    }
    apply(&database.store().await, write("a", 1)).await;
    assert_eq!(pending(&database.url).await, NO_STEPS);
    assert_eq!(database.texts("SELECT product FROM machine_format WHERE format = 1").await, ["machine"]);
    assert_eq!(database.texts("SELECT state FROM machine_overview").await, ["Open"]);
}

async fn the_sql_can_be_cut_short_anywhere_and_repeated(database: Database) {
    database.create_format_1().await;
    let sql = database.upgrade_sql();
    let ends_statement =
        |&end: &usize| sql[..end].ends_with(";\n") && sql[end..].starts_with(['C', 'D', 'I', '-', '\n']);
    for end in (0..sql.len()).filter(ends_statement) {
        database.execute(&sql[..end]).await;
    }
    for _ in 0..2 {
        database.execute(&sql).await;
        assert_eq!(pending(&database.url).await, NO_STEPS);
    }
}

async fn upgrades_are_killed_while_commits_go_on(database: Database) {
    database.create_format_1().await;
    let store = database.existing_store().await;
    let is_over = AtomicBool::new(false);
    let load = async {
        let mut last = 0;
        while !is_over.load(Ordering::SeqCst) {
            last += 1;
            apply(&store, write("busy", last)).await;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        last
    };
    let upgrades = async {
        let start =
            |name: u32| child::spawn(&[], "setup::a_process_starts_an_engine", &database.url, &name.to_string());
        for round in 0..6 {
            let mut victim = start(round);
            tokio::time::sleep(Duration::from_millis(4 << round)).await;
            victim.kill().unwrap();
            victim.wait().unwrap();
        }
        let survivors = [100, 101, 102].map(start);
        tokio::task::spawn_blocking(|| survivors.map(child::expect_success)).await.unwrap();
        is_over.store(true, Ordering::SeqCst);
    };
    let (last, ()) = tokio::join!(load, upgrades);
    assert_eq!(revision(&store, "busy").await, Some(last));
    // A step gives way to a commit that is slow, and is then left to the next process.
    database.store().await;
    assert_eq!(pending(&database.url).await, NO_STEPS);
}

/// A commit that read the table before it asked to write to it would deadlock with each of these, and always lose.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL: use scripts/with-servers"]
async fn commits_outlast_the_steps_of_many_processes() {
    let database = Database::new(Kind::Mysql).await;
    let store = database.store().await;
    let steps = (0..16).map(async |_| {
        let mut process = MySqlConnection::connect(&database.url).await.unwrap();
        let step = "CREATE TRIGGER IF NOT EXISTS machine_unshelve AFTER UPDATE ON machine_instances FOR EACH ROW DO 0";
        for _ in 0..4 {
            process.execute(step).await.unwrap();
        }
    });
    let is_over = AtomicBool::new(false);
    let upgrades = async {
        futures_util::future::join_all(steps).await;
        is_over.store(true, Ordering::SeqCst);
    };
    let load = async {
        let mut last = 0;
        while !is_over.load(Ordering::SeqCst) {
            last += 1;
            apply(&store, write("busy", last)).await;
        }
        last
    };
    let (last, ()) = tokio::join!(load, upgrades);
    assert_eq!(revision(&store, "busy").await, Some(last));
}

async fn a_store_that_cannot_get_its_tables_opens_without_the_step(database: Database) {
    database.create_format_1().await;
    with_connection!(database, |user| {
        user.execute("BEGIN; DELETE FROM machine_instances WHERE 1 = 0").await.unwrap();
        let verdicts = database.store().await.commit(&[write("a", 1)]).await.unwrap();
        assert!(matches!(verdicts[..], [Verdict::Applied(_)]), "{verdicts:?}");
        let held_up = if database.kind == Kind::Mysql { &["shelf"][..] } else { &["listing", "shelf"] };
        assert_eq!(pending(&database.url).await, held_up);
        user.execute("ROLLBACK").await.unwrap();
    });
    database.store().await;
    assert_eq!(pending(&database.url).await, NO_STEPS);
}

/// An open transaction that may write to the instances stops the victim at the steps that lock that table.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: use scripts/with-servers"]
async fn a_process_is_killed_between_two_steps() {
    let database = Database::new(Kind::Postgres).await;
    database.create_format_1().await;
    let mut obstacle = PgConnection::connect(&database.url).await.unwrap();
    obstacle.execute("BEGIN; LOCK machine_instances IN ROW EXCLUSIVE MODE").await.unwrap();
    let mut victim = child::spawn(&[], "setup::a_process_starts_an_engine", &database.url, "victim");
    until(async || pending(&database.url).await == ["listing", "shelf"]).await;
    victim.kill().unwrap();
    victim.wait().unwrap();
    obstacle.execute("ROLLBACK").await.unwrap();
    database.store().await;
    assert_eq!(pending(&database.url).await, NO_STEPS);
}

async fn a_user_without_ddl_runs_on_format_1_until_a_dba_upgrades(database: Database) {
    database.create_format_1().await;
    let url = database.user_with("SELECT, INSERT, UPDATE, DELETE").await;
    let store = open(&url, "machine_").await.unwrap();
    let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
    orders.create("o", String::new()).await.unwrap();
    orders.send("o", OrderEvent::Pay).await.unwrap();
    reach(&orders, "o", OrderState::Paid).await;
    orders.shutdown().await;
    assert_eq!(pending(&url).await, steps(&database));

    let lacking = store.prepare(Abilities::TAGS).await.unwrap_err();
    assert!(lacking.to_string().contains("`upgrade_sql`"), "{lacking}");
    assert_eq!(store.list(MACHINE, &Filter::default().state("Paid"), None, 9).await.unwrap().len(), 1);

    apply(&store, write("parked", 1)).await;
    send_many(&store, "parked", "k", 100).await;
    store.due(MACHINE, &[1], 10).await.unwrap();
    assert_eq!(crate::shelf::in_the_scan(&database).await, 100, "nothing would bring shelved letters back");
    database.execute(&database.upgrade_sql()).await;
    store.due(MACHINE, &[1], 10).await.unwrap();
    assert_eq!((crate::shelf::in_the_scan(&database).await, pending(&url).await), (0, vec![]));
    store.prepare(Abilities::TAGS).await.unwrap();
    assert!(store.swap_cell(MACHINE, "limit", 0, b"").await.unwrap(), "the new tables came without the rights");
}

mod without_ddl {
    use super::a_user_without_ddl_runs_on_format_1_until_a_dba_upgrades;

    on!(postgres Postgres [ignore = "needs PostgreSQL: use scripts/with-servers"]
        a_user_without_ddl_runs_on_format_1_until_a_dba_upgrades);
    on!(mysql Mysql [ignore = "needs MySQL: use scripts/with-servers"]
        a_user_without_ddl_runs_on_format_1_until_a_dba_upgrades);
}
