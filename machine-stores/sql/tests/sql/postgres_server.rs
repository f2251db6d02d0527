//! What PostgreSQL does that a store must allow for: its planner, its rights, and its logical replication.

use std::time::Duration;

use machine_postgres::PostgresStore;
use machine_runtime::store::{Broadcast, Filter, Receipt, Settle, Stamp, Store, StoredChange, Tag, Verdict, Write};
use sqlx::postgres::PgPoolOptions;

use crate::database::{Database, open, pending};
use crate::flow::{LONG, OrderEvent, OrderState, Shop, reach, until};
use crate::writes::{MACHINE, apply, key, letter, send_many, write};

on!(postgres Postgres [ignore = "needs PostgreSQL: use scripts/with-servers"]
    tables_that_were_analysed_with_one_row_are_not_scanned
    a_large_table_keeps_its_index_until_the_new_ones_are_built
    a_notification_wakes_another_process
    the_view_finds_a_state_and_joins_by_index
    the_view_is_read_only_and_keeps_to_row_security
    a_reader_of_the_old_view_can_read_the_new
    sequences_that_were_not_copied_catch_up
    a_number_that_is_in_use_is_refused_where_the_sequence_cannot_be_moved);

const FILL: &str = "INSERT INTO machine_instances
        (machine, id, incarnation, revision, version, takes_mail, created_at, updated_at, state, status, body, context)
    SELECT 'Order', 'filler' || n, 7, 1, 1, 1, 0, 0, 'Paid', 'running', '', '' FROM generate_series(1, 5000) n";

/// Each table, with a row for the number `n`.
const EXTRAS: [(&str, &str); 5] = [
    ("instance_tags", "'intent', 'filler' || n, 'x', 7, 1"),
    ("unique_values", "'intent', 'filler' || n, 'x', 7"),
    ("early_mail", "'intent', 'filler' || n, n % 2, 'k', 0, 0, 1e14, '', ''"),
    ("feed_outboxes", "'feed', 'filler' || n, 1e14"),
    ("feed_changes", "'feed', 'filler' || n, 1, 0, ''"),
];

async fn fill_extras(database: &Database, range: &str) {
    for (table, row) in EXTRAS {
        database
            .execute(&format!("INSERT INTO machine_{table} SELECT 'Order', {row} FROM generate_series({range}) n"))
            .await;
    }
}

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
    store.renew(&ids.map(|id| (key(id), 1)), Duration::ZERO).await.unwrap();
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
    work_with_extras(store, ids).await;
}

async fn work_with_extras(store: &dyn Store, [first, second]: [&str; 2]) {
    let (value, mut write) = (Tag::unique("intent", first), write(second, 5));
    store.enqueue_by(&value, &letter(first, "early"), 9, Duration::ZERO).await.unwrap();
    (write.new_key, write.tag, write.untag) =
        (Some("new".into()), vec![value.clone()], vec![Tag::unique("old", first)]);
    (write.changes, write.broadcasts) =
        (vec![StoredChange::new("feed", vec![])], vec![Broadcast::new(Tag::new("~live", first), letter("", "stop"))]);
    apply(store, write).await;
    store.expire_mail(MACHINE, 9).await.unwrap();
    let taken = store.take_changes(MACHINE, "feed", 1, Duration::ZERO, 1, 9).await.unwrap().remove(0);
    let settled = [Settle::new(taken.id, taken.changes.last().map(|change| change.revision), Duration::ZERO)];
    store.settle_changes(MACHINE, "feed", 1, &settled).await.unwrap();
    for filter in [Filter::default().tag(value), Filter::default().state("Open")] {
        assert!(!store.list(MACHINE, &filter, None, 9).await.unwrap().is_empty());
    }
}

async fn tables_that_were_analysed_with_one_row_are_not_scanned(database: Database) {
    let pool = PgPoolOptions::new().max_connections(1).connect(&database.url).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone()).await.unwrap();
    let tables = ["instances", "journal", "receipts", "inbox"].into_iter().chain(EXTRAS.map(|(table, _)| table));
    for name in tables {
        database.execute(&format!("ALTER TABLE machine_{name} SET (autovacuum_enabled = off)")).await;
    }
    apply(&store, write("first", 1)).await;
    send_many(&store, "first", "k", 1).await;
    fill_extras(&database, "0, 0").await;
    database.execute("ANALYZE").await;
    work(&store, ["a", "b"]).await;
    let fill_the_rest = "INSERT INTO machine_journal SELECT n, 1, 0, '' FROM generate_series(10000, 15000) n;
        INSERT INTO machine_receipts SELECT n, 'k', '' FROM generate_series(10000, 15000) n;
        INSERT INTO machine_inbox (instance, deferred, sent_at, machine, id, idempotency_key, body)
        SELECT n, n % 2, 0, (ARRAY['Other', 'Order'])[n % 2 + 1], 'x', 'k', '' FROM generate_series(10000, 15000) n";
    database.execute(&format!("{FILL}; {fill_the_rest}")).await;
    fill_extras(&database, "1, 5000").await;
    work(&store, ["y", "z"]).await;
    database.execute("ANALYZE").await;
    work(&store, ["m", "n"]).await;

    // A session reports what it has read as it ends.
    drop(store);
    pool.close().await;
    let journalled = "SELECT 'done' FROM pg_stat_user_tables WHERE relname = 'machine_journal' AND n_tup_ins >= 5032";
    until(async || !database.texts(journalled).await.is_empty()).await;
    let scanned = "SELECT indexrelname || ' ' || idx_tup_read FROM pg_stat_user_indexes WHERE idx_tup_read > 2000
        UNION ALL SELECT relname || ' ' || seq_tup_read FROM pg_stat_user_tables WHERE seq_tup_read > 2000";
    assert_eq!(database.texts(scanned).await, [""; 0]);
}

async fn a_large_table_keeps_its_index_until_the_new_ones_are_built(database: Database) {
    database.create_format_1().await;
    let busy = "UPDATE machine_instances SET lease = 1 WHERE id IN ('filler10', 'filler1000')";
    database.execute(&format!("{}; {busy}", FILL.replace("5000", "10001"))).await;
    let look = async || {
        let store = database.store().await;
        let page = store.list(MACHINE, &Filter::default().state("Paid"), Some("filler1"), 3).await.unwrap();
        assert_eq!(page.iter().map(|line| &*line.id).collect::<Vec<_>>(), ["filler10", "filler100", "filler1000"]);
        assert_eq!(
            store.counts(MACHINE).await.unwrap().iter().map(|count| count.instances).collect::<Vec<_>>(),
            [10_001]
        );
        pending(&database.url).await
    };
    let comment: String = database.upgrade_sql().lines().filter_map(|line| line.strip_prefix("--  ")).collect();
    for statement in comment.split_terminator(';') {
        assert_eq!(look().await, ["listing"]);
        database.execute(statement).await;
    }
    assert_eq!(look().await, [""; 0]);
}

/// The worker would not poll again before the test's patience ends.
async fn a_notification_wakes_another_process(database: Database) {
    let store = async || PostgresStore::connect(&database.url).await.unwrap().with_notifications();
    let _worker = Shop::new(2).engine(store().await).poll_interval(LONG * 2).start().await.unwrap();
    let client = Shop::new(0).engine(store().await).client_only().start().await.unwrap();
    let listener =
        "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%' AND state = 'idle'";
    for id in ["first", "after a cut"] {
        until(async || !database.texts(&format!("SELECT query {listener}")).await.is_empty()).await;
        client.create(id, String::new()).await.unwrap();
        client.send(id, OrderEvent::Pay).await.unwrap();
        reach(&client, id, OrderState::Paid).await;
        database.execute(&format!("SELECT pg_terminate_backend(pid) {listener}")).await;
    }
}

async fn the_view_finds_a_state_and_joins_by_index(database: Database) {
    apply(&database.store().await, write("rare", 1)).await;
    let orders = "CREATE TABLE orders (id text PRIMARY KEY, total int); CREATE INDEX ON orders (total);
        INSERT INTO orders SELECT id, number FROM machine_instances";
    database.execute(&format!("{FILL}; {orders}; ANALYZE")).await;
    let queries = [
        ("machine_overview v WHERE v.machine = 'Order' AND v.state = 'Open'", "machine_instances_resting"),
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
