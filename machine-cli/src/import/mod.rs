//! From a flow of nodes and edges, kept as JSON, to Rust source.
//!
//! No text of the file reaches the output as it stands: it is made into a name, parsed as a condition or a number,
//! or escaped into a string or a comment.

mod branches;
mod condition;
mod context;
mod flow;
mod names;
mod object;
mod routes;
mod settings;
mod table;

use anyhow::{Result, ensure};

const MAX_BYTES: usize = 1 << 20;

/// What a flow became.
pub struct Imported {
    /// A context struct and a table. The table has the flow's mistakes, if it has any.
    pub code: String,
    /// What was left out or guessed. The code begins with the same.
    pub notes: Vec<String>,
}

/// Fails if the text is not a flow, or is past a limit.
pub fn import(text: &str) -> Result<Imported> {
    ensure!(text.len() <= MAX_BYTES, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let mut notes = Vec::new();
    let flow = flow::read(text.trim_start_matches('\u{feff}'), &mut notes)?;
    let code = table::write(&flow, &branches::find(&flow)?, &mut notes);
    Ok(Imported { code, notes })
}

/// A Rust string. `{:?}` would also escape the combining marks that many scripts are written with.
fn literal(text: &str) -> String {
    format!("\"{}\"", text.escape_debug()).replace("\\'", "'")
}

/// The file's text in a note: quoted, on one line, and cut if it is long.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 200;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => literal(&text[..end]) + "…",
        None => literal(text),
    }
}
