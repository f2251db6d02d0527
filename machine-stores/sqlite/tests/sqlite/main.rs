//! The SQLite store, on real files.

use machine_sqlite::SqliteStore;

#[tokio::test(flavor = "multi_thread")]
async fn passes_the_conformance_suite() {
    let folder = tempfile::tempdir().unwrap();
    machine_runtime::conformance::store(&SqliteStore::open(folder.path().join("store.db")).await.unwrap()).await;
}
