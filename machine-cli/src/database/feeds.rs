//! `machine feeds`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use machine_runtime::admin::FeedLag;
use serde_json::json;

use super::{Scope, time};
use crate::extras::unless_absent;
use crate::terminal;

#[derive(Args)]
pub struct Feeds {
    #[command(flatten)]
    scope: Scope,
}

impl Feeds {
    pub async fn run(self) -> Result<ExitCode> {
        let mut rows = Vec::new();
        for machine in self.scope.machines().await? {
            for FeedLag { name, changes, behind, .. } in unless_absent(machine.admin.feeds().await)? {
                if self.scope.json {
                    terminal::json(&json!({
                        "machine": machine.name, "feed": name, "changes": changes, "behind_seconds": behind.as_secs_f64(),
                    }))?;
                } else {
                    rows.push([machine.name.clone(), name, changes.to_string(), time::rough(behind)]);
                }
            }
        }
        self.scope.table(["MACHINE", "FEED", "WAITING", "BEHIND"], &rows, "there is no feed")
    }
}
