//! A worker's process, and what can be done to it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde::Serialize;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::worker::{BRIEF, Brief};

pub struct Worker {
    pub id: u32,
    child: Child,
}

impl Worker {
    /// `program` is this test program, or the first release's.
    pub fn start(program: &Path, brief: &Brief) -> Self {
        Self::with_variable(program, BRIEF, brief)
    }

    /// The test that it runs becomes a worker when it finds the variable.
    pub fn with_variable(program: &Path, name: &str, value: &impl Serialize) -> Self {
        let mut command = Command::new(program);
        command.args(["--exact", "sqlite::killed_workers_lose_and_double_nothing", "--nocapture"]);
        command.env(name, serde_json::to_string(value).unwrap());
        let child = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        Self { id: child.id().unwrap(), child }
    }

    pub async fn exit(mut self) -> ExitStatus {
        self.child.wait().await.unwrap()
    }

    pub async fn kill(mut self) {
        self.child.start_kill().unwrap();
        assert_eq!(self.child.wait().await.unwrap().signal(), Some(9), "a worker ended by itself");
    }

    pub async fn freeze(&self) {
        self.signal("STOP").await;
        while !std::fs::read_to_string(format!("/proc/{}/status", self.id)).unwrap().contains("(stopped)") {
            sleep(Duration::from_millis(1)).await;
        }
    }

    pub async fn thaw(&self) {
        self.signal("CONT").await;
    }

    /// `bytes` is a number, or `unlimited`.
    pub async fn limit_file_size(&self, bytes: &str) {
        run("prlimit", &[&format!("--pid={}", self.id), &format!("--fsize={bytes}:")]).await;
    }

    async fn signal(&self, name: &str) {
        run("sh", &["-c", &format!("kill -{name} {}", self.id)]).await;
    }
}

pub async fn run(program: &str, arguments: &[&str]) {
    assert!(Command::new(program).args(arguments).status().await.unwrap().success(), "{program} {arguments:?}");
}
