//! How much room text takes, without a font to ask.

use super::super::printable;

/// The widths of ASCII from the space on, in hundredths of an em. Helvetica, Arial and Liberation Sans share them.
const ASCII: [u8; 95] = [
    28, 28, 35, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56, 56, 56, 28, 28, 58,
    58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78, 67, 78, 72, 67, 61, 72, 67, 94, 67,
    67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56, 56, 22, 22, 50, 22, 83, 56, 56, 56, 56, 33, 50, 28, 56,
    50, 72, 50, 50, 50, 33, 26, 33, 58,
];
/// The longest line, in hundredths of an em.
const MEASURE: i32 = 1700;
const MOST_LINES: usize = 4;

fn advance(c: char) -> i32 {
    match c {
        ' '..='~' => i32::from(ASCII[c as usize - 32]),
        '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' => 0,
        '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}' => 130,
        // Symbols, and the scripts of East Asia.
        '\u{1100}'..='\u{11ff}' | '\u{2000}'.. => 102,
        _ if c.is_uppercase() => 85,
        _ => 68,
    }
}

fn advances(text: &str) -> i32 {
    text.chars().map(advance).sum()
}

/// The width of a line, in the units of `font_size`.
pub(super) fn width(line: &str, font_size: i32) -> i32 {
    (advances(line) * font_size + 99) / 100
}

/// Breaks text into a few short lines, between words where it can, and cuts off the rest.
pub(super) fn wrap(text: &str) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for c in printable(text) {
        if advances(&line) + advance(c) > MEASURE && c != ' ' {
            if lines.len() + 1 == MOST_LINES {
                line.push('…');
                break;
            }
            let late_enough = |at: &usize| *at > line.len() / 4;
            let at = line.rfind(' ').filter(late_enough).or(line.rfind(['_', '.', '(', ':']).filter(late_enough));
            let rest = line.split_off(at.map_or(line.len(), |at| at + 1));
            lines.push(std::mem::replace(&mut line, rest).trim_end().to_owned());
        }
        line.push(c);
    }
    lines.push(line);
    lines
}

/// Text as it must be written in an element or a quoted attribute.
pub(in crate::diagram) fn escape(text: &str) -> String {
    let text: String = printable(text).collect();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
