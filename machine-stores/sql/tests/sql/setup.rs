//! Creating the tables, and refusing those that are not ours.

use std::time::Duration;

use machine_runtime::store::StoreErrorKind;

use crate::child;
use crate::database::{Database, Kind, open};
use crate::writes::{MACHINE, apply, revision, write};

on!(all:
    sixteen_processes_start_at_once_and_some_are_killed,
    a_set_up_that_stopped_half_way_is_made_good,
    a_newer_format_is_refused,
    a_table_of_the_same_name_is_refused_and_another_prefix_works,
    prefixes_keep_stores_apart,
    the_schema_can_be_run_ahead_of_time_by_another_user,
);

async fn sixteen_processes_start_at_once_and_some_are_killed(database: Database) {
    let start = |name: u64| child::spawn(&[], "setup::a_process_opens_a_store", &database.url, &name.to_string());
    let mut survivors = Vec::new();
    for name in 0..4 {
        let mut victim = start(100 + name);
        tokio::time::sleep(Duration::from_millis(5 << name)).await;
        survivors.extend((4 * name..4 * name + 4).map(start));
        victim.kill().unwrap();
        victim.wait().unwrap();
    }
    survivors.into_iter().for_each(child::expect_success);
    let store = database.store().await;
    for name in 0..16 {
        assert_eq!(revision(&store, &name.to_string()).await, Some(1));
    }
}

#[tokio::test]
async fn a_process_opens_a_store() {
    let own = Database::new(Kind::Sqlite).await;
    let (url, name) = child::part().unwrap_or((own.url.clone(), "alone".into()));
    apply(&open(&url, "machine_").await.unwrap(), write(&name, 1)).await;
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
    let (name, rights) = (&database.name, "GRANT SELECT, INSERT, UPDATE, DELETE ON");
    let grant = match database.kind {
        Kind::Postgres => format!("CREATE USER {name} PASSWORD 'pw'; {rights} ALL TABLES IN SCHEMA public TO {name}"),
        Kind::Mysql => format!("CREATE USER {name} IDENTIFIED BY 'pw'; {rights} {name}.* TO {name}"),
        // Neither has a second user.
        Kind::Sqlite | Kind::Pgbouncer => return apply(&database.store().await, write("a", 1)).await,
    };
    database.execute(&grant).await;
    let [login, address, _] = database.url_parts();
    let url = format!("{}://{name}:pw@{address}/{name}", login.split_once(':').unwrap().0);
    let store = open(&url, "machine_").await.unwrap();
    apply(&store, write("a", 1)).await;
    apply(&store, write("a", 2)).await;
    assert_eq!(open(&url, "other_").await.err().unwrap().kind(), StoreErrorKind::Configuration);
}
