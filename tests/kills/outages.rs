//! Servers that fail under workers that live on.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::audit::audit;
use crate::databases::{Database, server_url};
use crate::process::run;
use crate::site::Site;
use crate::workers_fail::kill_in_turn;

pub async fn a_crash_of_the_database_loses_and_doubles_nothing(database: Database) {
    let server = if database.kind == "pgbouncer" { "postgres" } else { database.kind };
    let site = Site::open(database).await;
    let workers = [site.hire(), site.hire(), site.hire()];
    site.let_work(&workers, 100).await;

    site.bank.books().store_errors.clear();
    control("kill", server).await;
    site.until("a caller hears of the outage", |books| !books.store_errors.is_empty()).await;
    control("start", server).await;

    site.let_work(&workers, 100).await;
    site.settle().await;
    site.dismiss(workers).await;
    println!("{:?}", audit(&site).await);
    let errors = std::mem::take(&mut site.bank.books().store_errors);
    assert!(errors.iter().all(|error| !error.contains("secret")), "the password was printed: {errors:?}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers: scripts/server-tests"]
async fn redis_flushed_and_killed_loses_and_doubles_nothing() {
    let mut site = Site::open(Database::on("postgres").await).await;
    site.brief.redis = Some(server_url("redis"));
    let workers = [site.hire(), site.hire()];
    let flush_held_locks = async || redis(&["DBSIZE", "FLUSHALL"]).await[0] != ":0";
    let flushes = async {
        for _ in 0..20 {
            site.poll("a lock is taken", Duration::from_millis(5), flush_held_locks).await;
            site.let_work(&workers, 5).await;
        }
    };
    tokio::join!(flushes, kill_in_turn(&site, 10, || site.hire()));

    control("kill", "redis").await;
    let acknowledged = site.bank.books().acknowledged;
    site.until("orders are served without Redis", |books| books.acknowledged > acknowledged + 100).await;
    control("start", "redis").await;
    site.poll("locks are taken again", Duration::from_millis(5), flush_held_locks).await;

    site.settle().await;
    site.dismiss(workers).await;
    println!("{:?}", audit(&site).await);
}

pub async fn control(action: &str, server: &str) {
    run(&std::env::var("MACHINE_TEST_SERVERS").unwrap(), &[action, server]).await;
}

/// Sends commands whose answers are one line each.
async fn redis(commands: &[&str]) -> Vec<String> {
    let url = server_url("redis");
    let (password, address) = url.trim_start_matches("redis://:").split_once('@').unwrap();
    let (mut stream, mut answers) = (TcpStream::connect(address).await.unwrap(), String::new());
    stream.write_all(format!("AUTH {password}\r\n{}\r\nQUIT\r\n", commands.join("\r\n")).as_bytes()).await.unwrap();
    stream.read_to_string(&mut answers).await.unwrap();
    assert!(!answers.contains('-'), "Redis refused: {answers}");
    answers.lines().skip(1).map(str::to_owned).collect()
}
