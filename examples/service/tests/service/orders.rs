use serde_json::{Value, json};

use crate::{Service, agent, command, wait_until};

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

#[cfg(feature = "servers")]
#[test]
#[ignore = "needs scripts/with-servers"]
fn it_runs_on_each_server_with_a_redis_lock() {
    let (folder, url) =
        (tempfile::tempdir().unwrap(), |name| std::env::var(format!("MACHINE_TEST_{name}_URL")).unwrap());
    for server in ["POSTGRES", "MYSQL", "MONGODB"] {
        let options = ["--store", &url(server), "--redis", &url("REDIS")];
        let start = || Service::run(command(folder.path()).args(options));
        pay_once_through_two_processes(&start(), &start(), &format!("order-{}", std::process::id()));
    }
    assert!(!folder.path().join("orders.db").exists());
}

#[test]
fn a_checkout_is_paid_by_webhook_posted_once_and_followed_live() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path());
    service.call("PUT /orders/a", None, &json!({ "customer": 7, "items": 2, "total": 60 }));
    service.place("another");
    let events = agent().get(format!("{}/orders/a/events", service.url)).call().unwrap();

    let (status, first) = service.call("POST /orders/a/checkout", Some("k"), &Value::Null);
    let (_, again) = service.call("POST /orders/a/checkout", Some("k"), &Value::Null);
    assert_eq!((status, &again["duplicate"], &again["payment_url"]), (200, &json!(true), &first["payment_url"]));
    let payment = first["payment_url"].as_str().unwrap().strip_prefix("https://pay.example/").unwrap();
    for duplicate in [false, true] {
        let answer = service.call("POST /webhooks/payments", None, &json!({ "id": "event-1", "payment": payment }));
        assert_eq!(answer, (202, json!({ "duplicate": duplicate })));
    }
    wait_until(|| service.order("a")["state"] == "Paid");
    assert_eq!(service.call("GET /customers/7/orders", None, &Value::Null).1, json!([{ "id": "a", "state": "Paid" }]));
    assert_eq!(service.call("POST /orders/a/cancel", None, &Value::Null).1["state"], "Cancelled");

    let events = events.into_body().read_to_string().unwrap();
    let data = events.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let states: Vec<_> = data.map(|update| update["state"].clone()).collect();
    assert_eq!(states, ["Reserved", "AtProvider", "Paid", "Cancelling", "Cancelled"]);
    let books = machine_sqlite::rusqlite::Connection::open(folder.path().join("orders.db")).unwrap();
    let lines = books.query_row("SELECT group_concat(order_id || ' ' || cents) FROM ledger", [], |row| row.get(0));
    assert_eq!(lines, Ok("a 60,a -60".to_owned()));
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
        ("POST /orders/a/pay", Some("k"), r#"{"token": "declined", "amount": 60}"#, 402, "the card was declined"),
        ("PUT /orders/c", None, r#"{"items": 101, "total": 1}"#, 409, "only 100 are in stock"),
        ("PUT /orders/b", None, r#"{"items": 1, "total": 1, "payment": "mine"}"#, 422, "unknown field"),
        ("POST /webhooks/payments", None, &format!(r#"{{"id": "e", "payment": "{long}"}}"#), 400, "index"),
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
