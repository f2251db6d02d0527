//! `machine console`: a web page for the instances in a store, or for clicking through the tables in a file.

mod backlog;
mod causes;
mod census;
mod chart;
mod files;
mod graphs;
mod guard;
mod instance;
mod operation;
mod refusal;
mod server;
mod simulation;
mod stays;
mod tables;
mod times;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;

use self::graphs::Subject;
use self::server::Server;
use self::tables::Tables;
use self::times::Measurements;
use crate::database::{Database, VARIABLE};
use crate::terminal;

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
        match (&self.source, &self.database.db) {
            (None, None) => bail!("name a database with --db URL or in {VARIABLE}, or a source file to simulate"),
            (None, Some(_)) => {
                let (store, measurements) = (self.database.open().await?, Measurements::default());
                self.serve(Subject::Store { store, writable: self.allow_writes, measurements }).await
            }
            // A database that only the environment names is meant for other commands.
            (Some(path), db) if *db == std::env::var(VARIABLE).ok() => {
                let (remote, tables) = Tables::open(path)?;
                tokio::join!(self.serve(Subject::Source(remote)), tables).0
            }
            (Some(_), _) => bail!("give a source file or --db, not both"),
        }
    }

    async fn serve(&self, subject: Subject) -> Result<ExitCode> {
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
