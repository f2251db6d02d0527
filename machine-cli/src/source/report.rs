//! Draws a mistake as rustc does.

use std::io::Write;
use std::ops::Range;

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
    let places = || error.secondary.iter().map(|(at, _)| range(*at)).chain([range(error.location)]);
    let (start, end) = (places().map(|place| place.start).min(), places().map(|place| place.end).max());
    let (line, lines) = lines_around(file, start.unwrap_or_default()..end.unwrap_or_default());
    let mark = |kind: AnnotationKind, at| kind.span(range(at).start - lines.start..range(at).end - lines.start);
    let snippet = Snippet::source(&file.text[lines.clone()])
        .line_start(line)
        .path(harmless(&file.path))
        .annotation(mark(AnnotationKind::Primary, error.location))
        .annotations(
            error.secondary.iter().map(|(at, label)| mark(AnnotationKind::Context, *at).label(harmless(label))),
        );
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

/// The number of the first line that `bytes` touch, and all such lines. The renderer reads the whole of what it gets.
fn lines_around(SourceFile { text, line_starts, .. }: &SourceFile, bytes: Range<usize>) -> (usize, Range<usize>) {
    let [first, last] = [bytes.start, bytes.end].map(|byte| line_starts.partition_point(|&start| start <= byte));
    let start = first.checked_sub(1).map_or(0, |line| line_starts[line]);
    (first + 1, start..line_starts.get(last).copied().unwrap_or(text.len()))
}
