//! `machine diagram`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use machine_graph::diagram::{self, Setting};
use tempfile::NamedTempFile;

use super::markdown;
use super::origin::{Machine, Origin};
use crate::database::Tables;
use crate::source;
use crate::terminal::{self, harmless_json, harmless_lines};

#[derive(Args)]
pub struct Diagram {
    /// A source file or folder, exported JSON, or a database
    #[arg(value_name = "FILE")]
    origin: String,
    /// Which machine, if there are several
    #[arg(long, short, value_name = "NAME")]
    machine: Option<String>,
    /// Which version [default: the newest, or all for JSON]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// What to write [default: by the extension of --output, or else mermaid]
    #[arg(long, short, ignore_case = true, conflicts_with = "update")]
    format: Option<Format>,
    /// Write this file instead of printing
    #[arg(long, short, value_name = "FILE", group = "file")]
    output: Option<PathBuf>,
    /// Refresh each block of this file between `<!-- machine diagram NAME -->` and `<!-- machine end -->`
    #[arg(long, value_name = "MARKDOWN", group = "file")]
    update: Option<PathBuf>,
    /// Change nothing, and exit with 1 if the file is out of date
    #[arg(long, requires = "file")]
    check: bool,
    #[command(flatten)]
    tables: Tables,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Mermaid,
    Dot,
    Svg,
    Json,
}

impl Diagram {
    pub async fn run(self) -> Result<ExitCode> {
        let origin = Origin::read(&self.origin, &self.tables).await?;
        if let Some(path) = &self.update {
            let old = source::read(path)?;
            let new = self.refresh(&origin, &old).with_context(|| format!("cannot refresh {}", path.display()))?;
            return self.save(path, Some(&old), &new);
        }
        let by_extension = || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_extension).unwrap_or(Format::Mermaid);
        let text = self.draw(origin.choose(self.machine.as_deref())?, format)?;
        let Some(path) = &self.output else {
            terminal::lines(&text)?;
            return Ok(ExitCode::SUCCESS);
        };
        if path.extension().is_some_and(|extension| extension == "md" || extension == "rs") {
            bail!("--output would replace all of {}; to refresh a Markdown block, use --update", path.display());
        }
        // Git may have checked the file out with other line ends.
        let old = path.is_file().then(|| source::read(path)).transpose()?.map(|old| old.replace("\r\n", "\n"));
        self.save(path, old.as_deref(), &text)
    }

    fn draw(&self, machine: &Machine, format: Format) -> Result<String> {
        let index = machine.index_of(self.version)?;
        let diagram = || diagram::Diagram::new(&machine.outline(index));
        Ok(harmless_lines(&match format {
            Format::Mermaid => diagram().mermaid(),
            Format::Dot => diagram().dot(),
            Format::Svg => diagram().svg(Setting::File),
            Format::Json => {
                let first = if self.version.is_some() { index } else { 0 };
                harmless_json(&serde_json::to_string_pretty(&machine.versions[first..=index])?)
            }
        }))
    }

    fn refresh(&self, origin: &Origin, text: &str) -> Result<String> {
        let only = self.machine.as_deref().map(|name| origin.choose(Some(name))).transpose()?;
        markdown::refresh(text, |name| {
            let marked = origin.choose(Some(name));
            match only {
                Some(only) if !marked.as_ref().is_ok_and(|marked| std::ptr::eq(*marked, only)) => Ok(None),
                _ => self.draw(marked?, Format::Mermaid).map(Some),
            }
        })
    }

    fn save(&self, path: &Path, old: Option<&str>, new: &str) -> Result<ExitCode> {
        let name = path.display();
        if old == Some(new) {
            terminal::remark(&format!("{name} is up to date"));
        } else if self.check {
            terminal::remark(&format!("{name} is out of date; run this command without --check"));
            return Ok(ExitCode::FAILURE);
        } else {
            let written = if old.is_some() { replace(path, new) } else { fs::write(path, new) };
            written.with_context(|| format!("cannot write {name}"))?;
            terminal::remark(&format!("wrote {name}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A full disk must not cost the rest of someone's README.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    file.persist(path)?;
    Ok(())
}
