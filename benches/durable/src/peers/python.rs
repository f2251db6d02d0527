//! The engines that are driven from Python, by the scripts in `benches/python`.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use crate::load::{Contender, Sample};

pub struct Script {
    name: &'static str,
    child: Arc<Mutex<Child>>,
}

impl Script {
    pub fn start(name: &'static str, script: &str, url: &str) -> Result<Self> {
        let mut python = Command::new("python3");
        python.args(["-B", script, url]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../python"));
        let child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot run python3")?;
        Ok(Self { name, child: Arc::new(child.into()) })
    }

    pub fn contender(&self, callers: usize) -> Contender {
        let (name, child) = (self.name, self.child.clone());
        Contender::from_turns(name, move |time| {
            let child = child.clone();
            async move { take_turn(&mut *child.lock().await, callers, time).await.context(format!("{name} failed")) }
        })
    }

    pub async fn stop(self) -> Result<()> {
        // Waiting closes its input, which is its sign to end.
        ensure!(self.child.lock().await.wait().await?.success(), "{} failed", self.name);
        Ok(())
    }
}

async fn take_turn(child: &mut Child, callers: usize, time: Duration) -> Result<Sample> {
    let (request, mut answer) = (format!("{callers} {}\n", time.as_secs_f64()), String::new());
    child.stdin.as_mut().context("no pipe")?.write_all(request.as_bytes()).await?;
    BufReader::new(child.stdout.as_mut().context("no pipe")?).read_line(&mut answer).await?;
    serde_json::from_str(&answer).with_context(|| format!("it answered {answer:?}"))
}
