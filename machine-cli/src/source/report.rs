//! Draws a mistake as rustc does.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use machine_graph::{Error, Location};
use proc_macro2::Span;

use super::SourceFile;
use crate::terminal::{harmless, harmless_lines, is_harmful};

/// `call` stands in for a location that has no tokens.
pub fn draw(file: &SourceFile, call: Span, error: &Error) {
    let range = |Location { first, last }| {
        let (first, last) = (Span::byte_range(&first), Span::byte_range(&last));
        if first.end == 0 { call.byte_range() } else { first.start..last.end.max(first.end) }
    };
    let secondary =
        error.secondary.iter().map(|(at, label)| AnnotationKind::Context.span(range(*at)).label(harmless(label)));
    let snippet = Snippet::source(&file.text)
        .path(harmless(&file.path))
        .annotation(AnnotationKind::Primary.span(range(error.location)))
        .annotations(secondary);
    let message = |level: Level<'static>, text| level.message(harmless_lines(text).trim_end().to_owned());
    let level = if error.is_warning { Level::WARNING } else { Level::ERROR };
    let report = level
        .primary_title(harmless(&format!("{} [{}]", error.message, error.tag)))
        .element(snippet)
        .elements(error.notes.iter().map(|note| message(Level::NOTE, note)))
        .elements(error.help.iter().map(|help| message(Level::HELP, help)));
    // The renderer replaces the ASCII controls of the source, so those that are left are its own.
    let drawing = Renderer::styled().render(&[report]).replace(|c: char| is_harmful(c) && !c.is_ascii(), "\u{fffd}");
    let _ = writeln!(anstream::stderr(), "{drawing}\n");
}
