//! An engine in a process of its own, so that its memory is its own too.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::load::{Sample, WARM_UP};
use crate::order::{Costs, Shop};

const TIME: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
pub struct Shift {
    pub sample: Sample,
    pub costs: Costs,
    pub peak_megabytes: f64,
}

/// Starts the workers, and has them begin together once all are warm.
pub async fn employ(workers: usize, url: &str, callers: usize) -> Result<Vec<Shift>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--worker", url, &callers.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut children = (0..workers).map(|_| command.kill_on_drop(true).spawn()).collect::<Result<Vec<_>, _>>()?;
    for child in &mut children {
        BufReader::new(child.stdout.as_mut().context("no pipe")?).read_line(&mut String::new()).await?;
    }
    children.iter_mut().for_each(|child| child.stdin = None);
    let mut shifts = Vec::new();
    for child in children {
        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "a worker failed");
        shifts.push(serde_json::from_slice(&output.stdout)?);
    }
    Ok(shifts)
}

pub async fn serve(url: &str, callers: usize) -> Result<()> {
    let shop = Shop::connect(url).await?;
    shop.contender(callers.min(256)).run(WARM_UP / 2).await?;
    println!("ready");
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    let sample = shop.contender(callers).run(TIME).await?;
    let shift = Shift { sample, costs: shop.close().await, peak_megabytes: peak_megabytes()? };
    println!("{}", serde_json::to_string(&shift)?);
    Ok(())
}

/// The most memory that this process has had resident.
pub fn peak_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context("measuring memory needs Linux")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the kernel reports no VmHWM")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
