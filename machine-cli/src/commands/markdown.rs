//! Refreshes the marked blocks of a Markdown file, and leaves every other byte alone.

use anyhow::{Context, Result, bail};

const START: &str = "<!-- machine diagram NAME -->";
const END: &str = "<!-- machine end -->";

/// `draw` gives the Mermaid for the name in a marker, or `None` to leave its block as it is.
pub fn refresh(text: &str, mut draw: impl FnMut(&str) -> Result<Option<String>>) -> Result<String> {
    let (mut new, mut fence, mut blocks) = (String::new(), None, 0);
    // The line of the open block's marker, and whether that block is being replaced.
    let mut open: Option<(usize, bool)> = None;
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let bare = line.trim_start_matches('\u{feff}');
        fence = fence_after(bare.trim(), fence);
        let words = if fence.is_none() { comment(bare.trim()) } else { Vec::new() };
        match (&*words, open) {
            (["machine", "diagram", ..], Some(_)) => break,
            (["machine", "diagram"], None) => bail!("line {number} names no machine; write {START}"),
            (["machine", "diagram", name @ ..], None) => {
                new += line;
                let mermaid = draw(&name.join(" ")).with_context(|| format!("line {number}"))?;
                open = Some((number, mermaid.is_some()));
                blocks += usize::from(mermaid.is_some());
                let (indent, end) = (&bare[..bare.len() - bare.trim_start().len()], line_end(line));
                let lines =
                    mermaid.iter().flat_map(|text| ["```mermaid"].into_iter().chain(text.lines()).chain(["```"]));
                new.extend(lines.flat_map(|line| [indent, line, end]));
            }
            (["machine", "end"], _) => {
                new += line;
                open = None;
            }
            (_, Some((_, true))) => {}
            _ => new += line,
        }
    }
    match open {
        Some((number, _)) => bail!("the block that starts on line {number} does not end with {END}"),
        None if blocks == 0 => bail!("it has no block to refresh; add these two lines to it:\n{START}\n{END}"),
        None => Ok(new),
    }
}

fn line_end(line: &str) -> &'static str {
    if line.ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// The words of a line that is one HTML comment.
fn comment(line: &str) -> Vec<&str> {
    let inside = line.strip_prefix("<!--").and_then(|rest| rest.strip_suffix("-->"));
    inside.unwrap_or_default().split_whitespace().collect()
}

/// The fence that is open after `line`. A marker in a code block is only an example of one.
fn fence_after<'a>(line: &'a str, open: Option<&'a str>) -> Option<&'a str> {
    let sign = line.chars().next().filter(|sign| matches!(sign, '`' | '~'));
    let (run, rest) = line.split_at(sign.map_or(0, |sign| line.len() - line.trim_start_matches(sign).len()));
    match open {
        Some(open) => (!run.starts_with(open) || !rest.is_empty()).then_some(open),
        None => (run.len() >= 3 && !rest.contains('`')).then_some(run),
    }
}
