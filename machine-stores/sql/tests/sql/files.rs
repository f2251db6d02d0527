//! What is particular to a SQLite file.

use std::fs;

use machine_runtime::store::{Order, StoreErrorKind, Verdict};
use machine_sqlite::rusqlite::Connection;

use crate::child;
use crate::database::{Database, Kind, open, refusal};
use crate::writes::{apply, key, revision, write};

on!(sqlite Sqlite []
    a_file_that_is_not_ours_is_left_untouched
    a_marked_file_is_used_once_it_has_the_tables
    a_bad_path_is_named
    reads_do_not_wait_for_a_writer
    dropping_the_store_leaves_one_whole_file
);

async fn expect_untouched(database: &Database, message: &str) {
    let before = fs::read(&database.url).unwrap();
    let error = database.refusal().await;
    assert_eq!(error.kind(), StoreErrorKind::Incompatible, "{error}");
    assert!(error.to_string().contains(message) && error.to_string().contains(&database.url), "{error}");
    assert!(fs::read(&database.url).unwrap() == before, "the file was changed");
    assert_eq!(fs::read_dir(database.folder.path()).unwrap().count(), 1);
    fs::remove_file(&database.url).unwrap();
}

async fn a_file_that_is_not_ours_is_left_untouched(database: Database) {
    for text in ["\n", "id,total\n", &"id,total\n".repeat(1000)] {
        fs::write(&database.url, text).unwrap();
        expect_untouched(&database, "not a database").await;
    }
    database.execute("PRAGMA application_id = 42; CREATE TABLE tiles (n)").await;
    expect_untouched(&database, "belongs to another application").await;
    database.execute("CREATE TABLE Machine_Format (paper); INSERT INTO machine_format VALUES ('A4')").await;
    expect_untouched(&database, "not made by machine").await;
    database.execute(&(database.schema("machine_") + "UPDATE machine_format SET format = 2")).await;
    expect_untouched(&database, "has format 2").await;
}

async fn a_marked_file_is_used_once_it_has_the_tables(database: Database) {
    database.execute(&(database.schema("machine_") + "PRAGMA application_id = 42; PRAGMA user_version = 9")).await;
    apply(&database.store().await, write("a", 1)).await;
    let sql = "SELECT application_id || ' ' || user_version || ' ' || journal_mode
               FROM pragma_application_id, pragma_user_version, pragma_journal_mode";
    assert_eq!(database.texts(sql).await, ["42 9 wal"]);
}

async fn a_bad_path_is_named(database: Database) {
    for path in
        [&format!("{}/missing/store.db", database.url), database.folder.path().to_str().unwrap(), ":memory:", ""]
    {
        let error = refusal(path).await;
        assert_eq!(error.kind(), StoreErrorKind::Configuration, "{error}");
        assert!(error.to_string().starts_with(&format!("cannot use {path} as a SQLite store")), "{error}");
    }
}

async fn reads_do_not_wait_for_a_writer(database: Database) {
    let store = database.store().await;
    apply(&store, write("a", 1)).await;
    let user = Connection::open(&database.url).unwrap();
    user.execute_batch("BEGIN IMMEDIATE").unwrap();
    tokio::join!(apply(&store, write("a", 2)), async {
        assert_eq!(revision(&store, "a").await, Some(1));
        assert_eq!(revision(&database.store().await, "a").await, Some(1));
        user.execute_batch("COMMIT").unwrap();
    });
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_was_replaced_is_neither_read_nor_written() {
    use machine_runtime::store::Store;
    let folder = tempfile::tempdir().unwrap();
    let [path, backup] = ["store.db", "backup.db"].map(|name| folder.path().join(name));
    drop(machine_sqlite::SqliteStore::open(&backup).await.unwrap());
    let store = machine_sqlite::SqliteStore::open(&path).await.unwrap();
    assert_eq!(store.counts("Order").await.unwrap(), []);
    fs::rename(&backup, &path).unwrap();
    let read = store.counts("Order").await.unwrap_err();
    let purge = store.purge(&key("a"), write("a", 1).stamp).await.unwrap_err();
    for error in [read, purge] {
        assert!(error.to_string().contains("store.db was replaced or removed"), "{error}");
    }
}

async fn dropping_the_store_leaves_one_whole_file(database: Database) {
    let store = database.store().await;
    apply(&store, write("a", 1)).await;
    assert_eq!(revision(&store, "a").await, Some(1));
    drop(store);
    assert_eq!(fs::read_dir(database.folder.path()).unwrap().count(), 1);
}

/// Each process writes without rest until it sees that all have had their share.
#[tokio::test]
async fn no_writer_starves() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let Some((url, name)) = child::part() else {
        let database = Database::new(Kind::Sqlite).await;
        let writers = NAMES.map(|name| child::spawn(&[], "files::no_writer_starves", &database.url, name));
        return writers.into_iter().for_each(child::expect_success);
    };
    let store = open(&url, "machine_").await.unwrap();
    let hammer = async |id: String| {
        for revision in 1.. {
            apply(&store, write(&id, revision)).await;
        }
    };
    let all_served = async {
        for name in NAMES {
            while revision(&store, name).await < Some(100) {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        }
    };
    // With several callers, the next job is always waiting as a commit ends.
    let callers = ["", "1", "2", "3"].map(|suffix| hammer(format!("{name}{suffix}")));
    tokio::select! {
        _ = futures_util::future::join_all(callers) => {}
        () = all_served => {}
    }
}

#[tokio::test]
#[ignore = "needs Linux with user namespaces, to mount a small disk"]
async fn a_full_disk_is_an_error_and_loses_nothing() {
    let Some((url, _)) = child::part() else {
        let database = Database::new(Kind::Sqlite).await;
        let mount = r#"mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@""#;
        let wrapper = ["unshare", "-rm", "sh", "-c", mount, database.folder.path().to_str().unwrap()];
        let test = "files::a_full_disk_is_an_error_and_loses_nothing";
        return child::expect_success(child::spawn(&wrapper, test, &database.url, "filler"));
    };
    let ballast = format!("{url}.ballast");
    fs::write(&ballast, vec![1; 1 << 20]).unwrap();
    let store = open(&url, "machine_").await.unwrap();
    let large = |revision| {
        let mut write = write("a", revision);
        write.page = vec![7; 20_000];
        write
    };
    let mut acknowledged = 0;
    let error = loop {
        match store.commit(&[large(acknowledged + 1)]).await.as_deref() {
            Ok([Verdict::Applied(_)]) => acknowledged += 1,
            answer => break answer.unwrap_err().clone(),
        }
    };
    assert_eq!((error.kind(), &*error.to_string()), (StoreErrorKind::Unavailable, "database or disk is full"));
    assert!(acknowledged > 5);
    assert_eq!(revision(&store, "a").await, Some(acknowledged));

    fs::remove_file(ballast).unwrap();
    apply(&store, large(acknowledged + 1)).await;
    drop(store);
    let store = open(&url, "machine_").await.unwrap();
    let pages = store.journal(&key("a"), 0..u64::MAX, Order::OldestFirst, 1000).await.unwrap();
    assert!(pages.iter().map(|page| page.revision).eq(1..=acknowledged + 1));
    assert!(pages.iter().all(|page| page.body == large(1).page));
}
