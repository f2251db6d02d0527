//! The tables in source files, read as the macro reads them but with no build.

mod find;
mod report;
mod runtime;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use machine_graph::limits::FLAT_SIZE;
use machine_graph::{Analysis, Assertion, Error, Graph, Table, Tag};
use machine_runtime::graph;
use proc_macro2::{Span, TokenStream};
use walkdir::{DirEntry, WalkDir};

use crate::terminal::{self, counted};

/// The largest source, Markdown or exported file.
const MAX_BYTES: u64 = 16 << 20;

/// A table that can be run.
pub struct Machine {
    /// Its name after those of the modules and functions around it, as in `tests::Door`.
    pub name: String,
    /// `FILE:LINE`
    pub place: String,
    pub table: Table,
    /// Its versions, oldest first.
    pub lowered: Vec<Graph>,
    /// Its `GRAPH`.
    pub graph: &'static graph::Graph,
}

/// The text of a file, as rustc sees it.
pub struct SourceFile {
    path: String,
    text: String,
    /// Where each line after the first begins.
    line_starts: Vec<usize>,
}

/// One `state_machine!`, or a file whose tokens cannot be read.
pub struct Call {
    file: Rc<SourceFile>,
    scope: Vec<String>,
    span: Span,
    analysis: Analysis,
}

/// Every call in a file, or in the `.rs` files under a folder.
pub fn calls(path: &Path) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    for file in files(path)? {
        calls.extend(SourceFile::new(&file, &read(&file)?).calls());
    }
    Ok(calls)
}

/// The machines of `calls`. A mistake in any is drawn, and is an error.
pub fn machines(path: &Path, calls: Vec<Call>) -> Result<Vec<Machine>> {
    let mistakes = calls.iter().map(Call::report).sum();
    unless(mistakes, path, calls)
}

/// The same, but a table that only breaks a rule counts as a machine, since it can be run to see how.
pub fn runnable(path: &Path, calls: Vec<Call>) -> Result<Vec<Machine>> {
    let mistakes = calls.iter().map(Call::report).sum();
    unless(if calls.iter().flat_map(Call::obstacles).next().is_some() { mistakes } else { 0 }, path, calls)
}

fn unless(mistakes: usize, path: &Path, calls: Vec<Call>) -> Result<Vec<Machine>> {
    match mistakes {
        0 if calls.is_empty() => bail!("there is no `state_machine!` table in {}", path.display()),
        0 => Ok(calls.into_iter().filter_map(Call::into_machine).collect()),
        mistakes => bail!("{} has {}", path.display(), counted(mistakes, "mistake")),
    }
}

/// The `GRAPH` of the first table in `text`, for tests that compare it with the macro's.
#[must_use]
pub fn graph_of(text: &str) -> Option<&'static graph::Graph> {
    let call = SourceFile::new(Path::new(""), text).calls().into_iter().find(|call| call.analysis.errors.is_empty());
    Some(call?.into_machine()?.graph)
}

/// The file itself, or the `.rs` files under a folder.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_passed_over = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output = name == "target" && entry.path().with_file_name("Cargo.toml").exists();
        entry.depth() > 0 && (name.starts_with('.') || is_output)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_passed_over(entry)) {
        let path = entry?.path().to_owned();
        files.extend((path.extension().is_some_and(|extension| extension == "rs") && path.is_file()).then_some(path));
    }
    Ok(files)
}

/// A file's text, unchanged.
pub fn read(path: &Path) -> Result<String> {
    let text = File::open(path).map_err(Into::into).and_then(read_text);
    text.with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("it is over the limit of {} MiB", MAX_BYTES >> 20);
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).context("it is not UTF-8 text; save it as UTF-8")
}

impl SourceFile {
    pub fn new(path: &Path, text: &str) -> Self {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if text.starts_with("#!/") {
            text.replace_range(..2, "//");
        }
        let line_starts = text.match_indices('\n').map(|(end, _)| end + 1).collect();
        Self { path: path.display().to_string(), text, line_starts }
    }

    pub fn calls(self) -> Vec<Call> {
        if !self.text.contains(find::MACRO) {
            return Vec::new();
        }
        // Tokens take a hundred times the room of their text, so rows are counted before any is made.
        if self.text.matches("=>").count() > FLAT_SIZE {
            let message = format!("this file has over {FLAT_SIZE} rows, the most that a table may have");
            let error = Error::new(Tag::Limit, Span::call_site(), message).help("split it into several files");
            return vec![Call::unreadable(Rc::new(Self::new(Path::new(&self.path), "")), error)];
        }
        let file = Rc::new(self);
        let tokens = match file.text.parse::<TokenStream>() {
            Ok(tokens) => tokens,
            Err(error) => {
                let message = "this is not Rust, so the file's tables cannot be read";
                let help = "look for an unmatched bracket, an unclosed string or comment, or a stray character";
                return vec![Call::unreadable(file, Error::new(Tag::Syntax, error.span(), message).help(help))];
            }
        };
        let mut calls = Vec::new();
        for find::Found { scope, span, table } in find::tables(tokens) {
            let Some(table) = table else {
                let place = file.place(span);
                terminal::remark(&format!("warning: {place}: only a build can read a table with a macro's `$` in it"));
                continue;
            };
            calls.push(Call { file: file.clone(), scope, span, analysis: machine_graph::analyze(table) });
        }
        calls
    }

    fn place(&self, span: Span) -> String {
        format!("{}:{}", self.path, span.start().line)
    }
}

impl Call {
    fn unreadable(file: Rc<SourceFile>, error: Error) -> Self {
        let (span, mut errors) = (error.location.first, machine_graph::Errors::default());
        errors.push(error);
        let analysis = Analysis { table: None, graphs: Vec::new(), assertions: Vec::new(), errors };
        Self { file, scope: Vec::new(), span, analysis }
    }

    /// Draws its errors and warnings, and says how many errors there are.
    pub fn report(&self) -> usize {
        let errors = &self.analysis.errors;
        errors.iter().chain(errors.warnings()).for_each(|error| report::draw(&self.file, self.span, error));
        errors.len()
    }

    /// A line for each thing that its proofs have left for rustc to confirm, unless it has errors.
    pub fn assumptions(&self) -> impl Iterator<Item = String> {
        let assertions = self.analysis.assertions.iter().filter(|_| self.analysis.errors.is_empty());
        assertions.map(|Assertion { row, assumption, .. }| {
            format!("{}: only a build can confirm that {assumption}", self.file.place(row.location.first))
        })
    }

    /// A line for each error that keeps it from being run.
    pub fn obstacles(&self) -> impl Iterator<Item = String> {
        let line =
            |error: &Error| format!("{}: {} [{}]", self.file.place(error.location.first), error.message, error.tag);
        self.analysis.errors.iter().filter(|error| error.tag != Tag::Rule).map(line)
    }

    pub fn warnings(&self) -> usize {
        self.analysis.errors.warnings().len()
    }

    fn into_machine(self) -> Option<Machine> {
        let Analysis { table, graphs: lowered, .. } = self.analysis;
        let table = table?;
        let name = self.scope.into_iter().chain([table.name.to_string()]).collect::<Vec<_>>().join("::");
        let graph = runtime::graph(&table, &lowered)?;
        Some(Machine { name, place: self.file.place(self.span), table, lowered, graph })
    }
}
