//! The store, on a real server.

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server: run under scripts/with-servers"]
async fn passes_the_conformance_suite() {
    let url = std::env::var("MACHINE_TEST_POSTGRES_URL").unwrap();
    machine_runtime::conformance::store(&machine_postgres::PostgresStore::connect(&url).await.unwrap()).await;
}
