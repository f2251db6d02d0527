//! `machine check`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use crate::source::{self, Call};
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct Check {
    /// Source files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let (mut tables, mut mistakes, mut warnings) = (0, 0, 0);
        for path in &self.paths {
            let calls = source::calls(path)?;
            tables += calls.len();
            mistakes += calls.iter().map(Call::report).sum::<usize>();
            warnings += calls.iter().map(Call::warnings).sum::<usize>();
            calls.iter().flat_map(Call::assumptions).for_each(|line| terminal::remark(&format!("note: {line}")));
        }
        if tables == 0 {
            let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
            bail!("there is no `state_machine!` table in {}", paths.join(", "));
        }
        let warnings = if warnings == 0 { String::new() } else { format!(" and {}", counted(warnings, "warning")) };
        terminal::remark(&format!("{}{warnings} in {}", counted(mistakes, "mistake"), counted(tables, "table")));
        Ok(if mistakes == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
