//! Runs the service on a loopback port and a file of its own, and talks HTTP to it.

mod exporters;
mod monitoring;
mod orders;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::{Request, Response};

struct Service {
    process: Child,
    url: String,
}

fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_order-service"));
    command.current_dir(folder).env_remove("ORDERS_STORE").env_remove("ORDERS_REDIS");
    command.env("ORDERS_LISTEN", "127.0.0.1:0");
    command
}

fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.allow_non_standard_methods(true).timeout_global(Some(Duration::from_secs(120))).build().new_agent()
}

impl Service {
    fn start(folder: &Path) -> Self {
        Self::run(&mut command(folder))
    }

    fn run(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ").expect("the service starts").to_owned();
        Self { process, url }
    }

    /// `route` is a method and a path.
    fn send(&self, route: &str, key: Option<&str>, body: &str) -> Response<String> {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let request = request.header("Content-Type", "application/json").body(body).unwrap();
        agent().run(request).unwrap().map(|mut body| body.read_to_string().unwrap())
    }

    fn call(&self, route: &str, key: Option<&str>, body: &Value) -> (u16, Value) {
        let response = self.send(route, key, &if body.is_null() { String::new() } else { body.to_string() });
        (response.status().as_u16(), serde_json::from_str(response.body()).unwrap())
    }

    fn place(&self, id: &str) {
        assert_eq!(self.call(&format!("PUT /orders/{id}"), None, &json!({ "items": 2, "total": 60 })).0, 201);
    }

    fn pay(&self, id: &str, key: Option<&str>, token: &str, amount: u64) -> (u16, Value) {
        self.call(&format!("POST /orders/{id}/pay"), key, &json!({ "token": token, "amount": amount }))
    }

    fn order(&self, id: &str) -> Value {
        self.call(&format!("GET /orders/{id}"), None, &Value::Null).1
    }

    fn scrape(&self) -> String {
        self.send("GET /metrics", None, "").into_body()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "the condition never held");
        std::thread::sleep(Duration::from_millis(20));
    }
}
