//! The `machine` command. `machine --help` lists what it does; this library has no API of its own.

mod commands;
mod console;
mod database;
mod extras;
mod import;
mod json;
mod outline;
mod secret;
mod simulator;
mod source;
mod terminal;
mod timeline;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

#[doc(hidden)]
pub use crate::source::graph_of;

/// Check and draw state machine tables, and find and mend stuck instances.
#[derive(Parser)]
#[command(name = "machine", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// These two may stand before the command too.
    #[arg(id = "db", long = "db", global = true, hide = true)]
    _db: Option<String>,
    #[arg(id = "prefix", long = "prefix", global = true, hide = true)]
    _prefix: Option<String>,
}

/// The command could not do what it was asked. Status 1 is kept for a fault that it was asked to look for.
const TROUBLE: u8 = 2;
/// What a shell reports of any program whose reader has gone.
const CLOSED_PIPE: u8 = 141;

#[doc(hidden)]
#[must_use]
pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // clap's own printing would repeat a misplaced URL, password and all.
        Err(error) if error.use_stderr() => {
            terminal::remark(&error.to_string());
            return TROUBLE.into();
        }
        Err(help) => help.exit(),
    };
    run(arguments.command).unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) {
            return CLOSED_PIPE.into();
        }
        terminal::remark(&format!("error: {error:#}"));
        TROUBLE.into()
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run());
    // As the runtime ends, a task of MongoDB's driver can outlive the pool that it asks, and panics. The work is done.
    std::panic::set_hook(Box::new(|_| {}));
    result
}
