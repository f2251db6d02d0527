use serde_json::{Value, json};

use crate::{Service, command, wait_until};

fn pay_once_through_two_processes(first: &Service, second: &Service, id: &str) {
    first.place(id);
    assert_eq!(first.pay(id, Some("k"), "good", 60), (200, json!({ "state": "Paid", "duplicate": false })));
    assert_eq!(second.pay(id, Some("k"), "good", 60), (200, json!({ "state": "Paid", "duplicate": true })));
    assert_eq!(second.call(&format!("POST /orders/{id}/ship"), None, &Value::Null).1["state"], "Shipped");
}

#[test]
fn a_repeated_key_gets_the_first_answer_from_any_process() {
    let folder = tempfile::tempdir().unwrap();
    pay_once_through_two_processes(&Service::start(folder.path()), &Service::start(folder.path()), "a");
}

#[cfg(all(feature = "postgres", feature = "redis"))]
#[test]
#[ignore = "needs scripts/with-servers"]
fn it_runs_on_postgres_with_a_redis_lock() {
    let (folder, url) = (tempfile::tempdir().unwrap(), |name| std::env::var(name).unwrap());
    let options = ["--store", &url("MACHINE_TEST_POSTGRES_URL"), "--redis", &url("MACHINE_TEST_REDIS_URL")];
    let start = || Service::run(command(folder.path()).args(options));
    pay_once_through_two_processes(&start(), &start(), &format!("order-{}", std::process::id()));
    assert!(!folder.path().join("orders.db").exists());
}

#[test]
fn each_error_has_its_status_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path());
    service.place("a");
    let (basket, long) = (r#"{"items": 1, "total": 1}"#, "x".repeat(256));
    let huge = json!({ "token": "x".repeat(17_000), "amount": 60 }).to_string();
    for (route, key, body, status, cause) in [
        ("GET /orders/b", None, "", 404, "there is no instance"),
        ("PUT /orders/a", None, basket, 409, "already exists"),
        (&format!("PUT /orders/{long}"), None, basket, 400, "the id is 256 bytes"),
        ("PUT /orders/b%00", None, basket, 400, "NUL"),
        ("PUT /orders/b", Some(&*long), basket, 400, "the key is 256 bytes"),
        ("PUT /orders/b", None, "{", 400, "JSON"),
        ("PUT /orders/b", None, r#"{"items": -1, "total": 1}"#, 422, "items"),
        ("POST /orders/a/pay", None, &huge, 413, "length limit"),
        ("POST /orders/a/ship", None, "", 409, "no row for `Ship`"),
        ("POST /orders/a/pay", None, r#"{"token": "good", "amount": 59}"#, 422, "*amount == ctx.total"),
        ("POST /orders/a/pay", Some("k"), r#"{"token": "declined", "amount": 60}"#, 422, "the card was declined"),
        ("POST /orders/a/pay", Some("k"), r#"{"token": "good", "amount": 60}"#, 422, "already used"),
    ] {
        let response = service.send(route, key, body);
        let problem: Value = serde_json::from_str(response.body()).unwrap();
        assert_eq!(response.status(), status, "{route}: {problem}");
        assert!(problem["error"].as_str().unwrap().contains(cause), "{route}: {problem}");
    }
    assert_eq!(service.order("a")["state"], "Reserved");
    assert_eq!(service.send("GET /orders/b", None, "").status(), 404);
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_payment_finish() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(folder.path());
    service.place("a");
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(service.pay("a", None, "slow", 60).0, 200));
        wait_until(|| service.order("a").to_string().contains("Paid"));
        let kill = format!("kill -TERM {}", service.process.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    });
    assert!(service.process.wait().unwrap().success());
    assert_eq!(Service::start(folder.path()).order("a")["state"], "Paid");
}

#[test]
fn a_store_that_cannot_be_opened_is_named_without_its_password() {
    let folder = tempfile::tempdir().unwrap();
    let output = command(folder.path()).args(["--store", "oracle://shop:hunter2@localhost"]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("the URL names no store") && !message.contains("hunter2"), "{message}");
}
