//! The page of errors shows what the macro says.

use std::collections::BTreeSet;

use crate::{analyzed, messages, tags};

const PAGE: &str = include_str!("../../../docs/errors.md");

/// Each `diff` block is a table before and after its fix, and the next block is the message that it got.
#[test]
fn each_table_gets_the_message_shown_and_its_fix_gets_none() {
    let mut blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let mut shown = BTreeSet::new();
    while let Some((_, diff)) = blocks.find(|(language, _)| *language == "diff") {
        let side = |other| {
            diff.lines()
                .filter(|line| !line.starts_with(other))
                .flat_map(|line| [line.get(1..).unwrap_or(""), "\n"])
                .collect::<String>()
        };
        let mistaken = analyzed(&side('+'));
        assert_eq!(Some(("text", &*messages(&mistaken))), blocks.next(), "{diff}");
        assert_eq!(messages(&analyzed(&side('-'))), "", "{diff}");
        shown.insert(tags(&mistaken));
    }
    let headings = PAGE.lines().filter_map(|line| line.strip_prefix("## `")?.strip_suffix('`'));
    assert!(headings.clone().all(|tag| shown.contains(tag)), "a section lacks an example");
    let tag_names =
        include_str!("../../src/error.rs").lines().filter_map(|line| line.split_once(" => \"")?.1.strip_suffix("\","));
    assert_eq!(headings.collect::<BTreeSet<_>>(), tag_names.collect());
}
