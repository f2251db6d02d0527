//! The list of commands, and those that work on source files.

mod check;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Find the mistakes in tables, with no build
    Check(check::Check),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Check(command) => command.run(),
        }
    }
}
