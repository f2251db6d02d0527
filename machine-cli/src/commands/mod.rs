//! The list of commands, and those that work on source files.

mod check;
mod diagram;
mod diff;
mod import;
mod markdown;
mod origin;
mod paths;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::database::{definitions, feeds, history, indexes, list, send, show, steer, sweep};

#[derive(Subcommand)]
pub enum Command {
    /// Find the mistakes in tables, with no build
    Check(check::Check),
    /// Draw a table as Mermaid, DOT or SVG, or export it as JSON
    Diagram(diagram::Diagram),
    /// Print a test plan that takes every row and failure edge
    Paths(paths::Paths),
    /// Say what changes between two tables, and whether an engine would refuse to start
    Diff(diff::Diff),
    /// Turn a flow of nodes and edges into a table
    Import(import::Import),
    /// List or count instances
    List(list::List),
    /// Say where an instance is, and why
    Show(show::Show),
    /// Print an instance's journal
    History(history::History),
    /// Put an event in an instance's inbox
    Send(send::SendEvent),
    /// Have parked instances try again, or end a backoff
    Retry(sweep::Retry),
    /// Have a parked instance go on without what failed
    Skip(steer::Skip),
    /// Put an instance in another state
    Move(steer::Move),
    /// List, publish or deprecate the stored versions
    Definitions(definitions::Definitions),
    /// List the indexes, or the letters that wait for one of their values
    Indexes(indexes::Indexes),
    /// Say how far behind each feed is
    Feeds(feeds::Feeds),
    /// Delete instances for good
    Purge(sweep::Purge),
    /// Serve a web page with the graph, its instances and their histories, or a simulator
    Console(crate::console::Console),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Check(command) => command.run(),
            Self::Diagram(command) => command.run().await,
            Self::Paths(command) => command.run().await,
            Self::Diff(command) => command.run().await,
            Self::Import(command) => command.run(),
            Self::List(command) => command.run().await,
            Self::Show(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::Send(command) => command.run().await,
            Self::Retry(command) => command.run().await,
            Self::Skip(command) => command.run().await,
            Self::Move(command) => command.run().await,
            Self::Definitions(command) => command.run().await,
            Self::Indexes(command) => command.run().await,
            Self::Feeds(command) => command.run().await,
            Self::Purge(command) => command.run().await,
            Self::Console(command) => command.run().await,
        }
    }
}
