//! `machine console`: a web page for the instances in a store, or for clicking through the tables in a file.

mod census;
mod chart;
mod files;
mod graphs;
mod guard;
mod instance;
mod operation;
mod refusal;
mod rules;
mod server;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use machine_runtime::definition::Definition;

use self::chart::Chart;
use self::graphs::Subject;
use self::rules::Rules;
use self::server::Server;
use crate::database::{Database, VARIABLE};
use crate::{source, terminal};

#[derive(Args)]
pub struct Console {
    /// A source file or a folder, whose tables to click through with no database
    #[arg(value_name = "PATH")]
    source: Option<PathBuf>,
    #[command(flatten)]
    database: Database,
    /// Let the page retry, skip and move instances, and send them events
    #[arg(long, conflicts_with = "source")]
    allow_writes: bool,
    /// The port on 127.0.0.1 [default: 7411, or any if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

impl Console {
    pub async fn run(self) -> Result<ExitCode> {
        let subject = match (&self.source, &self.database.db) {
            (None, None) => bail!("name a database with --db URL or in {VARIABLE}, or a source file to simulate"),
            (None, Some(_)) => Subject::Store { store: self.database.open().await?, writable: self.allow_writes },
            // A database that only the environment names is meant for other commands.
            (Some(path), db) if *db == std::env::var(VARIABLE).ok() => Subject::Source(charts(path)?),
            (Some(_), _) => bail!("give a source file or --db, not both"),
        };
        let mode = match subject {
            Subject::Source(_) => "The simulator",
            Subject::Store { writable: true, .. } => "The console, which allows writes,",
            Subject::Store { writable: false, .. } => "The read-only console",
        };
        let server = Server::bind(subject, self.port).await.context("cannot listen; choose another --port")?;
        terminal::remark(&format!("{mode} runs at this address until you press Ctrl-C:"));
        terminal::line(&server.url()?)?;
        server.run().await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Each version of each table, a table's oldest first.
fn charts(path: &Path) -> Result<Vec<Chart>> {
    let machines = source::machines(path, source::calls(path)?)?;
    let mut charts = Vec::new();
    for source::Machine { name, place, table, graph, .. } in &machines {
        let is_shared = machines.iter().filter(|other| other.name == *name).count() > 1;
        for graph in graph.versions() {
            let mut definition = Definition::of(graph);
            definition.machine = if is_shared { format!("{name} at {place}") } else { name.clone() };
            charts.push(Chart { rules: Some(Rules::new(table, graph)), ..Chart::new(definition) });
        }
    }
    Ok(charts)
}
