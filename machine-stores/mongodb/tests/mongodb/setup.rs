//! Connecting, and what is refused.

use std::net::TcpListener;
use std::process::Command;

use futures_util::future::join_all;
use machine_mongodb::MongodbStore;
use machine_runtime::store::{Store, StoreErrorKind};
use mongodb::bson::doc;

use crate::process::Process;
use crate::support::{Scratch, revision, write};

async fn assert_refused(url: &str, kind: StoreErrorKind, words: &str) {
    let error = MongodbStore::connect(url).await.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{url}: {error:?}");
    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
}

#[tokio::test]
async fn a_bad_url_is_explained_without_the_password() {
    let cases = [
        ("", "not of the form"),
        ("postgres://user:hunter2@127.0.0.1/shop", "not of the form"),
        ("mongodb://user:hunter2/shop", "not of the form"),
        ("mongodb://user:hunter2?@127.0.0.1/shop", "percent-encoded"),
        ("mongodb://user:a/hunter2@127.0.0.1/shop", "percent-encoded"),
        ("mongodb://user:hunter2@127.0.0.1/shop?replicaSat=rs0", "replicaset"),
        ("mongodb://user:[hunter2]@127.0.0.1/shop", "[ ]"),
        ("mongodb://127.0.0.1/shop?user=me&password=hunter2", "goes before the host"),
        ("mongodb://127.0.0.1/shop?tlsCertificateKeyFilePassword=a&hunter2=", "hold a secret"),
        ("mongodb://user:hunter2@127.0.0.1", "names no database"),
    ];
    for (url, words) in cases {
        assert_refused(url, StoreErrorKind::Configuration, words).await;
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_unavailable() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let url = format!("mongodb://user:hunter2@{address}/shop?serverSelectionTimeoutMS=200");
    assert_refused(&url, StoreErrorKind::Unavailable, &address).await;
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_wrong_password_is_refused() {
    let scratch = Scratch::new().await;
    scratch.database.run_command(doc! { "createUser": "user", "pwd": "p@ss", "roles": ["readWrite"] }).await.unwrap();
    let with_password = |password| scratch.url.replace("://", &format!("://user:{password}@"));
    assert_refused(&with_password("hunter2"), StoreErrorKind::Configuration, "password is wrong").await;
    MongodbStore::connect(&with_password("p%40ss")).await.unwrap();
    let in_another_database = with_password("p%40ss").replace("/scratch_", "/other_");
    assert_refused(&in_another_database, StoreErrorKind::Configuration, "authSource").await;
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_standalone_server_is_refused_with_the_fix() {
    let server = Process::mongod(&[]).await;
    assert_refused(&format!("mongodb://{}/shop", server.address), StoreErrorKind::Configuration, "--replSet").await;
    let as_a_set = format!("mongodb://{}/shop?replicaSet=rs0&serverSelectionTimeoutMS=200", server.address);
    assert_refused(&as_a_set, StoreErrorKind::Unavailable, "--replSet").await;
    assert_eq!(server.database("shop").await.list_collection_names().await.unwrap(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_newer_format_and_another_programs_collection_are_refused_untouched() {
    let cases = [
        ("machine_format", doc! { "_id": "machine", "format": 2 }, "format 2"),
        ("machine_instances", doc! { "_id": "lathe" }, "another program"),
    ];
    for (collection, document, words) in cases {
        let scratch = Scratch::new().await;
        scratch.collection(collection).insert_one(document).await.unwrap();
        assert_refused(&scratch.url, StoreErrorKind::Incompatible, words).await;
        assert_eq!(scratch.database.list_collection_names().await.unwrap(), [collection]);
    }
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn a_collection_that_would_merge_ids_or_drop_documents_is_refused() {
    let cases = [
        ("collation", doc! { "create": "machine_instances", "collation": { "locale": "en", "strength": 1 } }),
        ("capped", doc! { "create": "machine_instances", "capped": true, "size": 4096 }),
    ];
    for (option, create) in cases {
        let scratch = Scratch::new().await;
        scratch.database.run_command(create).await.unwrap();
        assert_refused(&scratch.url, StoreErrorKind::Incompatible, option).await;
    }
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn many_clients_finish_a_set_up_that_was_cut_short() {
    let scratch = Scratch::new().await;
    scratch.database.create_collection("machine_instances").await.unwrap();
    let start = async |n: u32| scratch.store().await.commit(&[write(&n.to_string(), 1)]).await.unwrap();
    join_all((0..16).map(start)).await;
    assert_eq!(scratch.store().await.counts("Order").await.unwrap()[0].instances, 16);
}

#[tokio::test]
#[ignore = "needs MongoDB: scripts/server-tests"]
async fn prefixes_keep_stores_apart_on_the_users_own_client() {
    let scratch = Scratch::new().await;
    let open = |prefix| MongodbStore::from_database_prefixed(scratch.database.clone(), prefix);
    open("other_").await.unwrap().commit(&[write("a", 1)]).await.unwrap();
    assert_eq!(revision(&MongodbStore::from_database(scratch.database.clone()).await.unwrap(), "a").await, None);
    assert_eq!(revision(&MongodbStore::connect_prefixed(&scratch.url, "other_").await.unwrap(), "a").await, Some(1));
    assert_eq!(open("system.").await.unwrap_err().kind(), StoreErrorKind::Configuration);
}

/// To be told that the server is standalone, the store must have spoken to it.
#[tokio::test]
#[ignore = "needs MongoDB and openssl: scripts/server-tests"]
async fn it_speaks_tls_only_to_a_server_that_it_trusts() {
    let folder = tempfile::tempdir().unwrap();
    let pem = folder.path().join("server.pem").display().to_string();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    std::fs::write(&pem, made.stdout).unwrap();
    let mode = ["--tlsMode", "requireTLS", "--tlsAllowConnectionsWithoutCertificates"];
    let server = Process::mongod(&[&mode[..], &["--tlsCertificateKeyFile", &pem, "--tlsCAFile", &pem]].concat()).await;
    let url = format!("mongodb://{}/shop?tls=true", server.address);
    assert_refused(&format!("{url}&tlsCAFile={pem}"), StoreErrorKind::Configuration, "standalone").await;
    assert_refused(&url, StoreErrorKind::Configuration, "tlsCAFile").await;
}
