//! All that the command prints. Ids, labels and error texts come from anyone, so none may steer the terminal.

use std::io::{self, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::secret;

/// Whether a terminal would obey the character, or reorder or break the line for it.
pub fn is_harmful(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with each harmful character spelt out.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_harmful(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// `text` with its line breaks, and a last one.
pub fn harmless_lines(text: &str) -> String {
    text.lines().map(|line| harmless(line) + "\n").collect()
}

/// Prints one line of the result.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(text))
}

/// Prints a result of several lines.
pub fn lines(text: &str) -> io::Result<()> {
    io::stdout().write_all(harmless_lines(text).as_bytes())
}

/// Prints a value as JSON on one line.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    // A stored payload keeps the spacing that it was sent with.
    writeln!(io::stdout(), "{}", harmless_json(&serde_json::to_string(value)?.replace('\n', " ")))
}

/// The same JSON. Apart from white space, a harmful character can stand only in a string, where it has an escape.
pub fn harmless_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\n' => shown.push('\n'),
            '\r' | '\t' => shown.push(' '),
            _ if is_harmful(character) => shown.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => shown.push(character),
        }
    }
    shown
}

/// Prints rows in aligned columns, leaving out any column that is empty below its heading.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| harmless(cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widest = rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        if widest == 0 { 0 } else { widest.max(headings[column].width()) }
    });
    for row in [headings.map(String::from)].iter().chain(&rows) {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let text: String = cells.map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width() + 2)).collect();
        line(text.trim_end())?;
    }
    Ok(())
}

/// Tells the person something that is no part of the result. If nobody listens, there is nobody to tell of that.
pub fn remark(text: &str) {
    let _ = io::stderr().write_all(harmless_lines(&secret::hide(text)).as_bytes());
}

/// `1 table`, `2 tables`.
pub fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The end of a message about a name that is not among `known`: the nearest, or else all of them.
pub fn choices(name: &str, known: &[&str]) -> String {
    const LISTED: usize = 30;
    match machine_graph::error::nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none".into(),
        None if known.len() > LISTED => format!("choose from {}, and more", known[..LISTED].join(", ")),
        None => format!("choose from {}", known.join(", ")),
    }
}
