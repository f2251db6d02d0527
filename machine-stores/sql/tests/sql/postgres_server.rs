//! What PostgreSQL does that a store must allow for: its planner, its rights, and its logical replication.

use machine_postgres::PostgresStore;
use machine_runtime::store::{Receipt, Stamp, Store, Verdict, Write};
use sqlx::postgres::PgPoolOptions;

use crate::database::{Database, open};
use crate::flow::until;
use crate::writes::{MACHINE, apply, key, letter, send_many, write};

on!(postgres Postgres [ignore = "needs PostgreSQL: use scripts/with-servers"]
    tables_that_were_analysed_with_one_row_are_not_scanned
    the_view_finds_a_state_and_joins_by_index
    the_view_is_read_only_and_keeps_to_row_security
    a_reader_of_the_old_view_can_read_the_new
    sequences_that_were_not_copied_catch_up
    a_number_that_is_in_use_is_refused_where_the_sequence_cannot_be_moved);

const FILL: &str = "INSERT INTO machine_instances
        (machine, id, incarnation, revision, version, takes_mail, created_at, updated_at, state, status, body, context)
    SELECT 'Order', 'filler' || n, 7, 1, 1, 1, 0, 0, 'Paid', 'running', '', '' FROM generate_series(1, 5000) n";

/// Uses every statement that an engine's ordinary work does, on two instances.
async fn work(store: &dyn Store, ids: [&str; 2]) {
    let with = |change: &dyn Fn(&mut Write), revision| {
        ids.map(|id| {
            let mut write = write(id, revision);
            change(&mut write);
            write
        })
    };
    store.commit(&with(&|write| write.lease = Some(1), 1)).await.unwrap();
    store.renew(&ids.map(|id| (key(id), 1)), std::time::Duration::ZERO).await.unwrap();
    store.enqueue(&letter(ids[0], "single"), 9).await.unwrap();
    send_many(store, ids[1], "k", 3).await;
    store.commit(&with(&|write| write.receipts = vec![Receipt::new("r", vec![])], 2)).await.unwrap();
    let mail = |write: &mut Write| {
        (write.consume, write.defer, write.recall_one) = (Some("k0".into()), Some("k1".into()), Some("k2".into()));
        write.letters = vec![letter(ids[0], "onward")];
    };
    store.commit(&with(&mail, 3)).await.unwrap();
    store.commit(&with(&|write| (write.recall, write.takes_mail) = (true, true), 4)).await.unwrap();
    apply(store, write(ids[0], 5)).await;
    crate::writes::record(store, ids[0]).await.unwrap();
    store.due(MACHINE, &[1], 10).await.unwrap();
}

async fn tables_that_were_analysed_with_one_row_are_not_scanned(database: Database) {
    let pool = PgPoolOptions::new().max_connections(1).connect(&database.url).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone()).await.unwrap();
    let tables = ["instances", "journal", "receipts", "inbox"];
    database
        .execute(&tables.map(|name| format!("ALTER TABLE machine_{name} SET (autovacuum_enabled = off);")).concat())
        .await;
    apply(&store, write("first", 1)).await;
    send_many(&store, "first", "k", 1).await;
    database.execute("ANALYZE").await;
    work(&store, ["a", "b"]).await;
    let fill_the_rest = "INSERT INTO machine_journal SELECT n, 1, 0, '' FROM generate_series(10000, 15000) n;
        INSERT INTO machine_receipts SELECT n, 'k', '' FROM generate_series(10000, 15000) n;
        INSERT INTO machine_inbox (instance, deferred, sent_at, machine, id, idempotency_key, body)
        SELECT n, n % 2, 0, (ARRAY['Other', 'Order'])[n % 2 + 1], 'x', 'k', '' FROM generate_series(10000, 15000) n";
    database.execute(&format!("{FILL}; {fill_the_rest}")).await;
    work(&store, ["y", "z"]).await;
    database.execute("ANALYZE").await;
    work(&store, ["m", "n"]).await;

    // A session reports what it has read as it ends.
    drop(store);
    pool.close().await;
    let journalled = "SELECT 'done' FROM pg_stat_user_tables WHERE relname = 'machine_journal' AND n_tup_ins >= 5029";
    until(async || !database.texts(journalled).await.is_empty()).await;
    let scanned = "SELECT indexrelname || ' ' || idx_tup_read FROM pg_stat_user_indexes WHERE idx_tup_read > 2000
        UNION ALL SELECT relname || ' ' || seq_tup_read FROM pg_stat_user_tables WHERE seq_tup_read > 2000";
    assert_eq!(database.texts(scanned).await, [""; 0]);
}

async fn the_view_finds_a_state_and_joins_by_index(database: Database) {
    apply(&database.store().await, write("rare", 1)).await;
    let orders = "CREATE TABLE orders (id text PRIMARY KEY, total int); CREATE INDEX ON orders (total);
        INSERT INTO orders SELECT id, number FROM machine_instances";
    database.execute(&format!("{FILL}; {orders}; ANALYZE")).await;
    let queries = [
        ("machine_overview v WHERE v.machine = 'Order' AND v.state = 'Open'", "machine_instances_group"),
        (
            r#"machine_overview v JOIN orders o ON o.id = v.id COLLATE "default" WHERE v.machine = 'Order' AND v.state = 'Open'"#,
            "orders_pkey",
        ),
        ("orders o JOIN machine_overview v ON v.machine = 'Order' AND v.id = o.id WHERE o.total = 1", "(id = "),
    ];
    for (query, step) in queries {
        assert_eq!(database.texts(&format!("SELECT v.id FROM {query}")).await, ["rare"]);
        let plan = database.texts(&format!("EXPLAIN SELECT * FROM {query}")).await.join("\n");
        assert!(plan.contains(step) && !plan.contains("Seq Scan"), "{plan}");
    }
}

async fn the_view_is_read_only_and_keeps_to_row_security(database: Database) {
    database.create_format_1().await;
    database.user_with("ALL").await;
    let store = database.store().await;
    store.commit(&[write("mine", 1), write("theirs", 1)]).await.unwrap();
    let policy = "ALTER TABLE machine_instances ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON machine_instances FOR SELECT USING (id = 'mine')";
    database.execute(policy).await;
    let seen = database.texts(&format!("SET ROLE {}; SELECT id FROM machine_overview", database.name)).await;
    let version: u32 = database.texts("SHOW server_version_num").await[0].parse().unwrap();
    assert_eq!(seen, if version >= 150_000 { vec!["mine"] } else { vec![] });
    assert_eq!(database.texts("SELECT id FROM machine_overview").await.len(), 2);
    let writable =
        "SELECT is_updatable || is_insertable_into FROM information_schema.views WHERE table_name = 'machine_overview'";
    assert_eq!(database.texts(writable).await, ["NONO"]);
}

async fn a_reader_of_the_old_view_can_read_the_new(database: Database) {
    database.create_format_1().await;
    let name = &database.name;
    let report = "CREATE VIEW report AS SELECT id, context FROM machine_overview";
    database.execute(&format!("CREATE ROLE {name}; GRANT SELECT ON machine_overview TO {name}; {report}")).await;
    apply(&database.store().await, write("a", 1)).await;
    assert_eq!(database.texts(&format!("SET ROLE {name}; SELECT id, * FROM machine_overview")).await, ["a"]);
    assert_eq!(database.texts("SELECT id FROM report").await, ["a"]);
}

/// Leaves an instance with a trimmed journal and with mail, and the sequences as logical replication does.
async fn replicate(database: &Database, store: &dyn Store) {
    apply(store, write("old", 1)).await;
    apply(store, write("old", 2)).await;
    assert!(store.trim(&key("old"), Stamp::new(7, 2), b"").await.unwrap());
    send_many(store, "old", "before", 2).await;
    restart_sequences(database).await;
}

async fn restart_sequences(database: &Database) {
    database
        .execute("ALTER TABLE machine_instances ALTER number RESTART; ALTER TABLE machine_inbox ALTER place RESTART")
        .await;
}

async fn sequences_that_were_not_copied_catch_up(database: Database) {
    let running = database.store().await;
    replicate(&database, &running).await;
    apply(&running, write("alone", 1)).await;
    restart_sequences(&database).await;
    let verdicts = running.commit(&[write("with", 1), write("another", 1)]).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Applied(_), Verdict::Applied(_)]), "{verdicts:?}");
    assert_eq!(database.texts("SELECT DISTINCT number::text FROM machine_instances").await.len(), 4);

    restart_sequences(&database).await;
    let opened = database.store().await;
    send_many(&opened, "old", "after", 1).await;
    let keys: Vec<_> = opened.inbox(&key("old"), 9).await.unwrap().into_iter().map(|mail| mail.key).collect();
    assert_eq!(keys, ["before0", "before1", "after0"]);
}

async fn a_number_that_is_in_use_is_refused_where_the_sequence_cannot_be_moved(database: Database) {
    let owner = database.store().await;
    for id in ["b", "c"] {
        apply(&owner, write(id, 1)).await;
    }
    replicate(&database, &owner).await;
    let store = open(&database.user_with("SELECT, INSERT, UPDATE, DELETE").await, "machine_").await.unwrap();
    database.execute("ALTER TABLE machine_instances ALTER number RESTART 2").await;
    let verdicts = store.commit(&[write("new", 1)]).await.unwrap();
    let [Verdict::Rejected(error)] = &verdicts[..] else { panic!("{verdicts:?}") };
    database.execute(error.to_string().split_once("run: ").unwrap().1).await;
    apply(&store, write("new", 1)).await;
    assert_eq!(database.texts("SELECT DISTINCT number::text FROM machine_instances").await.len(), 4);
}
