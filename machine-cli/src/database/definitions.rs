//! `machine definitions`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use machine_runtime::Status;
use machine_runtime::admin::Version;
use machine_runtime::store::VersionStatus;
use serde_json::json;

use super::operator::Consent;
use super::{Machine, Scope, only};
use crate::terminal;

#[derive(Args)]
pub struct Definitions {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Subcommand)]
enum Change {
    /// Freeze a version, and let new instances take it
    Publish(Which),
    /// Keep new instances off a version; those on it run on
    Deprecate(Which),
}

#[derive(Args)]
struct Which {
    /// The version's number
    version: u32,
    #[command(flatten)]
    consent: Consent,
}

impl Definitions {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        match &self.change {
            Some(Change::Publish(which)) => which.set(only(&machines)?, VersionStatus::Published).await?,
            Some(Change::Deprecate(which)) => which.set(only(&machines)?, VersionStatus::Deprecated).await?,
            None => {}
        }
        let mut rows = Vec::new();
        for Machine { name, admin } in &machines {
            let counts = admin.counts().await?;
            for Version { status, definition, .. } in admin.versions().await? {
                let version = definition.version;
                let count = |test: fn(Status) -> bool| -> u64 {
                    let matching = counts.iter().filter(|count| count.version == version && test(count.status));
                    matching.map(|count| count.instances).sum()
                };
                let (running, parked) = (count(|status| status == Status::Running), count(Status::is_parked));
                let finished = count(|status| status == Status::Finished);
                if self.scope.json {
                    terminal::json(&json!({
                        "machine": name, "version": version, "status": status,
                        "running": running, "parked": parked, "finished": finished,
                    }))?;
                } else {
                    let cells: [&dyn ToString; 6] = [name, &version, &status, &running, &parked, &finished];
                    rows.push(cells.map(ToString::to_string));
                }
            }
        }
        if !rows.is_empty() {
            terminal::table(["MACHINE", "VERSION", "STATUS", "RUNNING", "PARKED", "FINISHED"], &rows)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Which {
    async fn set(&self, Machine { name, admin }: &Machine, status: VersionStatus) -> Result<()> {
        let (versions, version) = (admin.versions().await?, self.version);
        let is_this = |stored: &Version| stored.definition.version == version;
        ensure!(versions.iter().any(is_this), "the database has no version {version} of `{name}`");
        let afterwards = |stored: &Version| if is_this(stored) { status } else { stored.status };
        let outcome = match versions.iter().rfind(|stored| afterwards(stored) == VersionStatus::Published) {
            Some(newest) => format!("New instances will take version {}.", newest.definition.version),
            None => "No version will be published, so no instance can be created.".into(),
        };
        self.consent.ask(&[format!("Version {version} of {name} will be {status}."), outcome])?;
        match status {
            VersionStatus::Published => Ok(admin.publish(version).await?),
            _ => Ok(admin.deprecate(version).await?),
        }
    }
}
