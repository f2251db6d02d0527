//! The Redis lock, on a real server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use futures_util::FutureExt;
use machine_redis::RedisLock;
use machine_runtime::conformance;
use machine_runtime::lock::Lock;
use machine_runtime::store::{InstanceKey, StoreError, StoreErrorKind};
use tokio::sync::{Mutex, MutexGuard};

const HOUR: Duration = Duration::from_secs(3600);

/// The server's URL, for one test at a time, since some take it down.
async fn server() -> (String, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::const_new(());
    (std::env::var("MACHINE_TEST_REDIS_URL").expect("run this under scripts/with-servers"), TURN.lock().await)
}

fn control(action: &str) {
    let program = std::env::var("MACHINE_TEST_SERVERS").unwrap();
    assert!(Command::new(program).args([action, "redis"]).status().unwrap().success());
}

async fn refusal(url: &str) -> StoreError {
    let error = RedisLock::connect(url).await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
    error
}

/// The first answer that is not an error.
async fn acquire_once_up(lock: &RedisLock, instance: &InstanceKey, owner: u64) -> bool {
    for _ in 0..6000 {
        if let Ok(held) = lock.acquire(instance, owner, HOUR).await {
            return held;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("the lock did not reconnect");
}

#[tokio::test]
async fn a_bad_url_is_explained_without_the_password() {
    for url in ["", "hunter2", "http://:hunter2@127.0.0.1", "redis://user:hunter2/x@127.0.0.1", "redis://user:hunter2"]
    {
        let error = refusal(url).await;
        assert_eq!(error.kind(), StoreErrorKind::Configuration, "{url}");
        assert!(error.to_string().contains("redis://USER:PASSWORD@HOST"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_unavailable() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = refusal(&format!("redis://:hunter2@{}", silent.local_addr().unwrap())).await;
    assert_eq!(error.kind(), StoreErrorKind::Unavailable, "{error}");
}

/// The kind of error from a server that gives this answer to each command of a login.
async fn kind_after_login(answer: &'static str) -> StoreErrorKind {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:hunter2@{}", server.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, mut request) = (server.accept().unwrap().0, [0; 1024]);
        let size = stream.read(&mut request).unwrap();
        let commands = request[..size].split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"*")).count();
        stream.write_all(answer.repeat(commands).as_bytes()).unwrap();
        stream
    });
    let kind = refusal(&url).await.kind();
    server.join().unwrap();
    kind
}

#[tokio::test]
async fn a_server_that_quotes_the_password_is_not_quoted() {
    let answer = "-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n";
    assert_eq!(kind_after_login(answer).await, StoreErrorKind::Configuration);
}

#[tokio::test]
async fn a_full_server_is_not_taken_for_a_wrong_password() {
    assert_eq!(kind_after_login("-ERR max number of clients reached\r\n").await, StoreErrorKind::Unavailable);
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn a_user_needs_each_documented_right_and_no_other() {
    const RIGHTS: [&str; 5] = ["+eval", "+get", "+set", "+pexpire", "+del"];
    let (url, _turn) = server().await;
    let as_user = format!("redis://locker:hunter2@{}", url.rsplit_once('@').unwrap().1);
    let mut admin = redis::Client::open(url).unwrap().get_connection().unwrap();
    let mut grant_all_but = |missing| {
        let rights: Vec<_> = RIGHTS.into_iter().filter(|right| *right != missing).collect();
        let user = ["SETUSER", "locker", "reset", "on", ">hunter2", "~machine:lock:*"];
        redis::cmd("ACL").arg(&user).arg(rights).exec(&mut admin).unwrap();
    };
    for missing in RIGHTS {
        grant_all_but(missing);
        let error = refusal(&as_user).await;
        assert_eq!(error.kind(), StoreErrorKind::Configuration, "{missing}: {error}");
    }
    grant_all_but("");
    conformance::lock(&RedisLock::connect(&as_user).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn a_database_that_the_server_lacks_is_refused() {
    let (url, _turn) = server().await;
    let error = refusal(&format!("{url}/99")).await;
    assert!(error.kind() == StoreErrorKind::Configuration && error.to_string().contains("database"), "{error}");
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn it_conforms() {
    let (url, _turn) = server().await;
    conformance::lock(&RedisLock::connect(&url).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn a_wrong_or_missing_password_is_refused() {
    let (url, _turn) = server().await;
    let (_, address) = url.rsplit_once('@').unwrap();
    for credentials in [":hunter2@", "nobody:hunter2@", ""] {
        let error = refusal(&format!("redis://{credentials}{address}")).await;
        assert_eq!(error.kind(), StoreErrorKind::Configuration, "{error}");
        assert!(error.to_string().contains("password"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn calls_fail_without_waiting_while_redis_is_down_and_work_when_it_is_back() {
    let (url, _turn) = server().await;
    let (lock, instance) = (RedisLock::connect(&url).await.unwrap(), InstanceKey::new("Killed", "a"));
    control("kill");
    let first = lock.acquire(&instance, 1, HOUR).await;
    let later = [lock.acquire(&instance, 1, HOUR).now_or_never(), lock.renew(&instance, 1, HOUR).now_or_never()];
    let release = lock.release(&instance, 1).now_or_never();
    let connect = RedisLock::connect(&url).await;
    control("start");

    assert_eq!(first.unwrap_err().kind(), StoreErrorKind::Unavailable);
    assert!(matches!((&later, &release), ([Some(Err(_)), Some(Err(_))], Some(Err(_)))), "{later:?} {release:?}");
    assert_eq!(connect.unwrap_err().kind(), StoreErrorKind::Unavailable);
    assert!(acquire_once_up(&lock, &instance, 2).await);
    assert!(!lock.acquire(&instance, 3, HOUR).await.unwrap());
}

#[tokio::test]
#[ignore = "needs Redis: scripts/server-tests"]
async fn locks_that_a_stall_left_behind_are_released() {
    let (url, _turn) = server().await;
    let lock = RedisLock::connect(&url).await.unwrap();
    let [held, released, unanswered] = ["a", "b", "c"].map(|id| InstanceKey::new("Stalled", id));
    assert!(lock.acquire(&held, 1, HOUR).await.unwrap() && lock.acquire(&released, 1, HOUR).await.unwrap());

    // The owner's second request stands for a first one that Redis granted without its answer arriving.
    assert!(lock.acquire(&unanswered, 1, HOUR).await.unwrap());
    let mut admin = redis::Client::open(url).unwrap().get_connection().unwrap();
    redis::cmd("CLIENT").arg(&["PAUSE", "600000", "WRITE"]).exec(&mut admin).unwrap();
    let timed_out = lock.acquire(&unanswered, 1, HOUR).await;
    let release = lock.release(&released, 1).now_or_never();
    redis::cmd("CLIENT").arg("UNPAUSE").exec(&mut admin).unwrap();

    assert!(timed_out.is_err() && matches!(release, Some(Err(_))), "{timed_out:?} {release:?}");
    assert!(acquire_once_up(&lock, &unanswered, 2).await);
    assert!(acquire_once_up(&lock, &released, 2).await);
    assert!(!acquire_once_up(&lock, &held, 2).await);
}

/// The trusted certificate comes from the environment, so this runs again in a child that has it.
#[tokio::test]
#[ignore = "needs Redis on this computer, and openssl: scripts/server-tests"]
async fn it_speaks_tls_only_to_a_server_that_it_trusts() {
    const TLS_URL: &str = "MACHINE_TEST_CHILD";
    if let Ok(url) = std::env::var(TLS_URL) {
        let lock = RedisLock::connect(&url).await.unwrap();
        return assert!(lock.acquire(&InstanceKey::new("Tls", "a"), 1, HOUR).await.unwrap());
    }
    let ((url, _turn), pem) = (server().await, concat!(env!("CARGO_TARGET_TMPDIR"), "/redis.pem"));
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    std::fs::write(pem, made.stdout).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let settings = ["tls-cert-file", pem, "tls-key-file", pem, "tls-auth-clients", "no", "tls-port", &port];
    let mut admin = redis::Client::open(&*url).unwrap().get_connection().unwrap();
    redis::cmd("CONFIG").arg("SET").arg(&settings).exec(&mut admin).unwrap();
    let secure = format!("{}:{port}", url.rsplit_once(':').unwrap().0.replace("redis:", "rediss:"));

    let error = refusal(&secure).await;
    assert!(error.kind() == StoreErrorKind::Configuration && error.to_string().contains("SSL_CERT_FILE"), "{error}");
    let mut child = Command::new(std::env::current_exe().unwrap());
    let child = child.args(["--ignored", "it_speaks_tls"]).env(TLS_URL, secure).env("SSL_CERT_FILE", pem).output();
    let (lock, instance) = (RedisLock::connect(&url).await.unwrap(), InstanceKey::new("Tls", "a"));
    assert!(!lock.acquire(&instance, 2, HOUR).await.unwrap(), "the child took no lock: {child:?}");
}
