//! `machine import`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use crate::source::{self, Call, SourceFile};
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct Import {
    /// A flow kept as JSON, with `nodes` and `edges`
    #[arg(value_name = "FLOW.json")]
    path: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let imported = crate::import::import(&source::read(&self.path)?);
        let imported = imported.with_context(|| format!("cannot import {}", self.path.display()))?;
        terminal::lines(&imported.code)?;
        imported.notes.iter().for_each(|note| terminal::remark(&format!("note: {note}")));
        let calls = SourceFile::new(Path::new("<output>"), &imported.code).calls();
        let mistakes: usize = calls.iter().map(Call::report).sum();
        if mistakes == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        terminal::remark(&format!("the flow has {}, to mend in the table", counted(mistakes, "mistake")));
        Ok(ExitCode::FAILURE)
    }
}
