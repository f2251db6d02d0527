//! Which store a URL opens.

use machine_any::{connect, connect_existing};
use machine_runtime::store::{StoreErrorKind, Traffic};
use machine_sqlite::SqliteStore;
use machine_sqlite::rusqlite::Connection;

async fn refusal(url: &str) -> String {
    let error = connect_existing(url, None).await.err().expect("it was opened");
    assert_eq!(error.kind(), StoreErrorKind::Configuration, "{url}: {error}");
    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    error.to_string()
}

#[tokio::test]
async fn each_spelling_opens_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my orders:1.db").display().to_string();
    let traffic = [Traffic::new(1, "Pay", 1)];
    connect(&path).await.unwrap().add_traffic("Order", &traffic).await.unwrap();
    for url in [path.clone(), format!("sqlite:{path}"), format!("sqlite://{path}"), format!(" SQLite:{path}\r\n")] {
        assert_eq!(connect_existing(&url, None).await.unwrap().traffic("Order").await.unwrap(), traffic, "{url}");
    }
}

#[tokio::test]
async fn an_operators_tool_creates_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("odrers.db").display().to_string();
    assert_eq!(refusal(&path).await, format!("there is no SQLite file at {path}"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_operators_tool_leaves_a_file_without_the_tables_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.db").display().to_string();
    Connection::open(&path).unwrap().execute_batch(&SqliteStore::schema("flow_").unwrap()).unwrap();
    let before = std::fs::read(&path).unwrap();
    assert!(refusal(&path).await.contains("there are no tables machine_*"));
    assert!(std::fs::read(&path).unwrap() == before, "the file was changed");
    assert_eq!(connect_existing(&path, Some("flow_")).await.unwrap().definitions(None).await.unwrap(), []);
}

#[tokio::test]
async fn what_names_no_store_is_refused() {
    let cases = [
        ("", "is empty"),
        ("sqlite://", "is empty"),
        ("sqlite:orders.db?mode=rwc", "takes no options"),
        ("redis://:hunter2@127.0.0.1", "names no store"),
        ("jdbc:postgresql://127.0.0.1/shop?password=hunter2", "names no store"),
    ];
    for (url, words) in cases {
        let message = refusal(url).await;
        assert!(message.contains(words), "{url}: {message}");
    }
}

#[tokio::test]
async fn a_scheme_reaches_its_store_or_names_its_feature() {
    let schemes = [
        ("postgresql", "postgres", cfg!(feature = "postgres")),
        ("mysql", "mysql", cfg!(feature = "mysql")),
        ("MongoDB", "mongodb", cfg!(feature = "mongodb")),
    ];
    for (scheme, feature, built_in) in schemes {
        // The store itself refuses this URL, before it connects to anything.
        let message = refusal(&format!("{scheme}://user:hunter2@127.0.0.1:port/shop")).await;
        assert_eq!(message.contains(&format!("`--features {feature}`")), !built_in, "{message}");
    }
}

#[cfg(all(feature = "postgres", feature = "mysql", feature = "mongodb"))]
#[tokio::test]
#[ignore = "needs the servers: scripts/server-tests"]
async fn each_server_is_opened_by_its_url() {
    for server in ["POSTGRES", "MYSQL", "MONGODB"] {
        let url = std::env::var(format!("MACHINE_TEST_{server}_URL")).expect("run this under scripts/with-servers");
        let traffic = [Traffic::new(1, server, 1)];
        connect(&url).await.unwrap().add_traffic("OpenedByUrl", &traffic).await.unwrap();
        assert_eq!(connect_existing(&url, None).await.unwrap().traffic("OpenedByUrl").await.unwrap(), traffic);
        // The second refusal shows that the first made nothing.
        for _ in 0..2 {
            let error = connect_existing(&url, Some("absent_")).await.err().expect("it was opened");
            assert_eq!(error.kind(), StoreErrorKind::Configuration, "{error}");
            assert!(error.to_string().contains("absent_*: check the database's name"), "{error}");
        }
    }
}
