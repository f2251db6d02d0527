//! A page of the manual as rustdoc wants it. The pages are written to be read in the repository too.

use std::path::Path;

/// The page `docs/NAME.md` of the crate that is being documented.
pub(crate) fn page(name: &str) -> String {
    let file = format!("{}.md", name.replace('_', "-"));
    let path = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("docs").join(&file);
    // The folder is a symbolic link, which a checkout on Windows may lack. That must not fail a user's `cargo doc`.
    let text = std::fs::read_to_string(path).unwrap_or_else(|_| format!("See `docs/{file}` in the repository."));
    let lines = text.lines().filter(|line| !line.starts_with("!["));
    with_rustdoc_links(&lines.collect::<Vec<_>>().join("\n"))
}

/// A link to a page leads to its module. One to another file of the repository is left as its text.
fn with_rustdoc_links(mut text: &str) -> String {
    let mut page = String::new();
    while let Some((before, rest)) = text.split_once("](")
        && let Some((target, rest)) = rest.split_once(')')
    {
        match (target.split_once(".md"), before.rsplit_once('[')) {
            (_, Some((before, words))) if target.starts_with("../") => page += &format!("{before}{words}"),
            (Some((name, anchor)), _) => {
                page += &format!("{before}](crate::manual::{}{anchor})", name.replace('-', "_"))
            }
            _ => page += &format!("{before}]({target})"),
        }
        text = rest;
    }
    page + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_lead_to_modules_or_become_text() {
        let written = "[a](failure-tests.md#cuts), [`b`](../examples/b.rs), [c](#c) and [d](https://example.org).";
        let shown = "[a](crate::manual::failure_tests#cuts), `b`, [c](#c) and [d](https://example.org).";
        assert_eq!(super::with_rustdoc_links(written), shown);
    }
}
