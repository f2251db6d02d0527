//! Lays out JSON text without parsing it, so that keys keep their order and numbers their digits.

/// Valid JSON with no white space between its tokens.
pub fn compact(json: &str) -> String {
    characters(json).map(|(character, _)| character).collect()
}

/// Valid JSON with a line for each item.
pub fn indented(json: &str) -> String {
    let (mut text, mut depth, mut has_opened) = (String::new(), 0_usize, false);
    for (character, in_string) in characters(json) {
        let closes = !in_string && matches!(character, '}' | ']');
        depth = depth.saturating_sub(closes.into());
        let new_line = || format!("\n{}", "  ".repeat(depth));
        if closes != has_opened {
            text += &new_line();
        }
        text.push(character);
        match character {
            ',' if !in_string => text += &new_line(),
            ':' if !in_string => text.push(' '),
            _ => {}
        }
        has_opened = !in_string && matches!(character, '{' | '[');
        depth += usize::from(has_opened);
    }
    text
}

/// Each character that counts, and whether it is part of a string.
fn characters(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.chars().filter_map(move |character| {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        (in_string || !character.is_whitespace()).then_some((character, in_string))
    })
}
