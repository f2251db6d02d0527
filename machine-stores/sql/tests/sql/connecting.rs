//! URLs, logins, TLS, and connections that break.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use machine_runtime::store::{StoreErrorKind, Verdict};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::database::{Database, Kind, open, refusal};
use crate::writes::{apply, revision, write};

on!(servers:
    a_wrong_password_is_not_printed,
    a_commit_whose_answer_is_lost_is_unknown,
    no_call_waits_for_a_login_while_a_connection_is_free,
);

async fn expect_refusal(url: &str, kind: StoreErrorKind, message: &str) {
    let error = refusal(url).await;
    let printed = format!("{error} {error:?}");
    assert!(error.kind() == kind && printed.contains(message), "{printed}");
    assert!(!printed.contains("hunter") && !printed.contains("4711"), "{printed}");
}

#[tokio::test]
async fn a_bad_url_is_refused_without_its_password() {
    for scheme in ["postgres", "mysql"] {
        let bad =
            ["me:hunter@127.0.0.1:port/db", "me:4711/hunter@127.0.0.1/db", "me:a@hunter#2@127.0.0.1", "me:hunter"];
        for rest in bad {
            expect_refusal(&format!("{scheme}://{rest}"), StoreErrorKind::Configuration, "URL is not valid").await;
        }
    }
    expect_refusal("redis://me:hunter@127.0.0.1", StoreErrorKind::Configuration, "postgres://user:").await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_down_or_silent_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // A socket that does not listen keeps its port from anyone else, and refuses connections.
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for scheme in ["postgres", "mysql"] {
        for address in [silent.local_addr().unwrap(), down.local_addr().unwrap()] {
            let (url, start) = (format!("{scheme}://me:hunter@{address}/db"), tokio::time::Instant::now());
            let error = refusal(&url).await;
            assert_eq!(error.kind(), StoreErrorKind::Unavailable);
            assert!(error.to_string().contains(&format!("at {address}: ")) && !format!("{error:?}").contains("hunter"));
            assert!(start.elapsed().as_secs() < 10);
        }
    }
}

async fn a_wrong_password_is_not_printed(database: Database) {
    let [login, address, name] = database.url_parts();
    let url = format!("{}:hunter@{address}/{name}", login.rsplit_once(':').unwrap().0);
    let message = if database.kind == Kind::Mysql { "Access denied" } else { "authentication failed" };
    expect_refusal(&url, StoreErrorKind::Configuration, message).await;
}

async fn a_commit_whose_answer_is_lost_is_unknown(database: Database) {
    let [login, address, name] = database.url_parts();
    // MySQL takes a password without TLS only from a user that it has already seen, as it now has.
    let direct = database.store().await;
    let (last_words, plain): (&[u8], _) = match database.kind {
        Kind::Postgres => (b"the page", "sslmode=disable"),
        Kind::Mysql => (b"\x03COMMIT", "ssl-mode=disabled"),
        _ => (b"COMMIT\0", "sslmode=disable"),
    };
    let (relay, armed) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let url = format!("{login}@{}/{name}?{plain}", relay.local_addr().unwrap());
    let (address, trigger) = (address.to_owned(), Arc::clone(&armed));
    tokio::spawn(async move {
        while let Ok((client, _)) = relay.accept().await {
            let server = TcpStream::connect(&address).await.unwrap();
            tokio::spawn(relay_until(last_words, Arc::clone(&trigger), client, server));
        }
    });
    let store = open(&url, "machine_").await.unwrap();
    let mut writes = [write("a", 1)];
    writes[0].page = b"the page".into();
    armed.store(true, Ordering::SeqCst);
    let verdicts = store.commit(&writes).await.unwrap();
    assert!(matches!(verdicts[..], [Verdict::Unknown(_)]), "{verdicts:?}");
    assert!(matches!(store.commit(&writes).await.unwrap()[..], [Verdict::Stale]));
    assert_eq!(revision(&direct, "a").await, Some(1));
}

async fn no_call_waits_for_a_login_while_a_connection_is_free(database: Database) {
    let [login, address, name] = database.url_parts();
    let (relay, stalls) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let url = format!("{login}@{}/{name}", relay.local_addr().unwrap());
    let (address, is_stalling) = (address.to_owned(), Arc::clone(&stalls));
    tokio::spawn(async move {
        let mut stalled = Vec::new();
        while let Ok((mut client, _)) = relay.accept().await {
            if is_stalling.load(Ordering::SeqCst) {
                stalled.push(client);
            } else {
                let mut server = TcpStream::connect(&address).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    let store = open(&url, "machine_").await.unwrap();
    apply(&store, write("a", 1)).await;
    stalls.store(true, Ordering::SeqCst);
    // The connection is first passed from hand to hand, and then by way of the pool.
    for pause in [0, 300] {
        tokio::time::sleep(std::time::Duration::from_millis(pause)).await;
        assert_eq!(join_all((0..20).map(|_| revision(&store, "a"))).await, [Some(1); 20]);
    }
}

/// Passes bytes both ways. Once armed, it hangs up in place of the answer to the first request with `last_words`.
async fn relay_until(
    last_words: &[u8],
    armed: Arc<AtomicBool>,
    mut client: TcpStream,
    mut server: TcpStream,
) -> std::io::Result<()> {
    let (mut request, mut answer, mut doomed) = ([0; 16_384], [0; 16_384], false);
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let request @ [_, ..] = &request[..read?] else { return Ok(()) };
                let is_last = request.windows(last_words.len()).any(|words| words == last_words);
                doomed |= is_last && armed.swap(false, Ordering::SeqCst);
                server.write_all(request).await?;
            }
            read = server.read(&mut answer) => match read? {
                length if length == 0 || doomed => return Ok(()),
                length => client.write_all(&answer[..length]).await?,
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs MySQL: use scripts/with-servers"]
async fn mysql_speaks_tls() {
    let database = Database::new(Kind::Mysql).await;
    let name = &database.name;
    database
        .execute(&format!("CREATE USER {name} IDENTIFIED BY 'pw' REQUIRE SSL; GRANT ALL ON {name}.* TO {name}"))
        .await;
    let url = |mode| format!("mysql://{name}:pw@{}/{name}?ssl-mode={mode}", database.url_parts()[1]);
    apply(&open(&url("required"), "machine_").await.unwrap(), write("a", 1)).await;
    assert_eq!(refusal(&url("disabled")).await.kind(), StoreErrorKind::Configuration);
    let error = refusal(&url("verify_identity")).await;
    assert!(error.kind() == StoreErrorKind::Configuration && error.to_string().contains("certificate"), "{error}");
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs openssl, and PostgreSQL on this computer: use scripts/with-servers"]
async fn postgres_speaks_tls() {
    use std::os::unix::fs::{MetadataExt, chown};

    let database = Database::new(Kind::Postgres).await;
    let data = database.texts("SHOW data_directory").await.remove(0);
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).current_dir(&data).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    for file in ["server.key", "server.crt"] {
        chown(format!("{data}/{file}"), Some(std::fs::metadata(&data).unwrap().uid()), None).unwrap();
    }
    let set_tls = async |state: &str| {
        database.execute(&format!("ALTER SYSTEM SET ssl = {state}")).await;
        while database.texts("SELECT current_setting('ssl'), pg_reload_conf()").await != [state] {}
    };
    let url = format!("{}?sslmode=verify-full", database.url);
    set_tls("on").await;
    let (trusted, untrusted) =
        (open(&format!("{url}&sslrootcert={data}/server.crt"), "machine_").await, refusal(&url).await);
    apply(&trusted.unwrap(), write("a", 1)).await;
    set_tls("off").await;
    assert!(untrusted.kind() == StoreErrorKind::Configuration && untrusted.to_string().contains("certificate"));
    assert_eq!(refusal(&url).await.kind(), StoreErrorKind::Configuration);
}
