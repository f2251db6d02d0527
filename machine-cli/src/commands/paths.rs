//! `machine paths`

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use machine_runtime::paths::{self, Path, Step};
use serde_json::{Value, json};

use super::origin::Origin;
use crate::database::Tables;
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct Paths {
    /// A source file, or a folder to search
    #[arg(value_name = "FILE")]
    origin: String,
    /// Which machine, if there are several
    #[arg(long, short, value_name = "NAME")]
    machine: Option<String>,
    /// Which version [default: the newest]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Print each path as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Paths {
    pub async fn run(self) -> Result<ExitCode> {
        let origin = Origin::read(&self.origin, &Tables::default()).await?;
        let machine = origin.choose(self.machine.as_deref())?;
        let index = machine.index_of(self.version)?;
        let graph = machine.source.as_ref().and_then(|source| source.graph.versions().nth(index));
        let graph = graph.with_context(|| format!("paths are made from Rust source, which {} is not", origin.name))?;
        let plan = paths::covering(graph);
        if self.json {
            plan.iter().try_for_each(|path| terminal::json(&to_json(path)))?;
            return Ok(ExitCode::SUCCESS);
        }
        let (name, count) = (machine.name(), counted(plan.len(), "path"));
        terminal::line(&format!("{name}, version {}: every row and failure edge in {count}", graph.version))?;
        for (number, path) in (1..).zip(&plan) {
            terminal::lines(&format!("\nPath {number}: {path}"))?;
        }
        let bypassed = paths::bypassed(graph);
        if !bypassed.is_empty() {
            terminal::lines("\nLeft out, because an automatic step always goes first:")?;
            bypassed.iter().try_for_each(|edge| terminal::line(&format!("  {edge}")))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn to_json(path: &Path) -> Value {
    let step = |Step { edge, automatic, .. }: &Step| {
        json!({
            "source": edge.row.source,
            "trigger": Some(edge.trigger).filter(|trigger| !trigger.is_empty()),
            "target": edge.target,
            "automatic": automatic,
            "text": edge.to_string(),
        })
    };
    let steps: Vec<_> = path.steps.iter().map(step).collect();
    json!({ "start": path.start, "adopted": path.adopted, "end": path.end(), "steps": steps })
}
