//! What the tables hold, as the engine and as plain SQL see it.

use machine_runtime::store::{Filter, Status, StoreErrorKind, Verdict};

use crate::database::{Database, Kind};
use crate::writes::{MACHINE, apply, record, revision, write};

on!(all:
    conformance,
    the_view_joins_with_a_users_table,
    a_damaged_row_is_an_error,
    a_write_that_the_database_refuses_fails_alone,
    a_batch_of_large_contexts_is_applied,
    a_list_merges_hundreds_of_groups,
);

async fn conformance(database: Database) {
    machine_runtime::conformance::store(&database.store().await).await;
}

async fn the_view_joins_with_a_users_table(database: Database) {
    let mut order = write("é-1", 1);
    (order.listing.entering, order.listing.status) = (Some("Paid".into()), Status::TimedOut);
    apply(&database.store().await, order).await;
    let sql = "CREATE TABLE orders (id varchar(40)); INSERT INTO orders VALUES ('é-1'), ('e-1');
               UPDATE machine_instances SET created_at = 1700000000123, updated_at = 1700000001000";
    database.execute(sql).await;
    let columns = "v.state || ' ' || v.entering || ' ' || v.status || ' ' || v.version || ' ' || v.context";
    let join = "FROM orders o JOIN machine_overview v ON v.machine = 'Order' AND v.id = o.id";
    let rows = database.texts(&format!("SELECT {columns} || ' ' || v.created_at {join}")).await;
    let expected = r#"Open Paid timed_out 1 {"name":"Zoë"} 2023-11-14 22:13:20.123"#;
    assert!(rows.len() == 1 && rows[0].starts_with(expected), "{rows:?}");
}

async fn a_damaged_row_is_an_error(database: Database) {
    let store = database.store().await;
    apply(&store, write("whole", 1)).await;
    let mut damages = vec!["status = 'asleep'", "version = -1", "version = 9223372036854775807", "revision = -1"];
    match database.kind {
        Kind::Sqlite => damages.extend(["state = X'ff'", "version = 'one'", "version = 1.5", "created_at = 'today'"]),
        Kind::Mysql => damages.push("state = X'ff'"),
        Kind::Postgres | Kind::Pgbouncer => {}
    }
    for damage in damages {
        apply(&store, write("a", 1)).await;
        database.execute(&format!("UPDATE machine_instances SET {damage} WHERE id = 'a'")).await;
        let lists = [Filter::default(), Filter::default().state("Open")];
        assert_eq!(record(&store, "a").await.unwrap_err().kind(), StoreErrorKind::Incompatible, "{damage}");
        for filter in &lists {
            let error = store.list(MACHINE, filter, None, 10).await.expect_err(damage);
            assert!(error.to_string().contains("damaged row"), "{damage}: {error}");
        }
        assert_eq!(revision(&store, "whole").await, Some(1));
        let mend = "DELETE FROM machine_instances WHERE id = 'a'; DELETE FROM machine_journal";
        database.execute(mend).await;
    }
}

async fn a_write_that_the_database_refuses_fails_alone(database: Database) {
    let store = database.store().await;
    let rule = match database.kind {
        Kind::Sqlite => {
            "CREATE TRIGGER short BEFORE INSERT ON machine_journal WHEN length(new.body) > 3
             BEGIN SELECT raise(ABORT, 'short'); END"
        }
        _ => "ALTER TABLE machine_journal ADD CONSTRAINT short CHECK (length(body) <= 3)",
    };
    database.execute(rule).await;
    let mut writes = ["a", "b", "c"].map(|id| write(id, 1));
    writes[1].page = b"too long".into();
    let verdicts = store.commit(&writes).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Applied(_), Verdict::Rejected(_), Verdict::Applied(_)]), "{verdicts:?}");
    assert_eq!([revision(&store, "b").await, revision(&store, "c").await], [None, Some(1)]);
}

/// It takes more than one transaction.
async fn a_batch_of_large_contexts_is_applied(database: Database) {
    let store = database.store().await;
    let mut writes = ["a", "b", "c", "d", "e"].map(|id| write(id, 1));
    writes.iter_mut().for_each(|write| write.context = Some(vec![b'1'; 1 << 20]));
    writes[3].stamp.revision = 2;
    let verdicts = store.commit(&writes).await.unwrap();
    let applied: Vec<_> = verdicts.iter().map(|verdict| matches!(verdict, Verdict::Applied(_))).collect();
    assert_eq!(applied, [true, true, true, false, true]);
    assert_eq!(record(&store, "e").await.unwrap().unwrap().context.len(), 1 << 20);
}

async fn a_list_merges_hundreds_of_groups(database: Database) {
    let store = database.store().await;
    let ids: Vec<_> = (0..250).map(|n| format!("{n:03}")).collect();
    let mut writes: Vec<_> = ids.iter().map(|id| write(id, 1)).collect();
    (0..).zip(&mut writes).for_each(|(n, write)| write.listing.state = format!("S{}", n * 7 % 230));
    store.commit(&writes).await.unwrap();
    let page = store.list(MACHINE, &Filter::default().status(Status::Running), Some("009"), 200).await.unwrap();
    assert_eq!(page.into_iter().map(|line| line.id).collect::<Vec<_>>(), ids[10..210]);
}

#[tokio::test]
#[ignore = "needs MySQL: use scripts/with-servers"]
async fn a_write_past_the_packet_limit_is_rejected() {
    let database = Database::new(Kind::Mysql).await;
    let limit: usize = database.texts("SELECT @@max_allowed_packet").await[0].parse().unwrap();
    let mut writes = [write("a", 1), write("b", 1)];
    writes[0].page = vec![0; limit / 2];
    let store = database.store().await;
    let verdicts = store.commit(&writes).await.unwrap();
    let [Verdict::Rejected(error), Verdict::Applied(_)] = &verdicts[..] else { panic!("{verdicts:?}") };
    assert!(error.to_string().contains("max_allowed_packet"), "{error}");
    assert_eq!(revision(&store, "a").await, None);
}
