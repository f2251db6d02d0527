//! Any text as a flow: the importer refuses it, or writes a well-formed table in which none of that text is code.

#![no_main]

// Taken by path, since the whole command would bring its database drivers and web server into the build.
#[path = "../../machine-cli/src/import/mod.rs"]
mod import;
#[path = "../../machine-cli/src/json.rs"]
#[allow(dead_code, reason = "the importer needs only a part")]
mod json;

use libfuzzer_sys::fuzz_target;
use machine_graph::{Tag, analyze};
use proc_macro2::{TokenStream, TokenTree};

/// The mistakes that a flow itself can have. Any other is the importer's.
const OF_THE_FLOW: [Tag; 6] = [Tag::AutoLoop, Tag::DeadEnd, Tag::DeadRow, Tag::Limit, Tag::Trap, Tag::Unreachable];

fuzz_target!(|text: &str| {
    let Ok(import::Imported { code, notes }) = import::import(text) else { return };
    assert!(!notes.iter().any(|note| note.contains(char::is_control)), "{notes:?}");
    assert!(!code.contains(|c: char| c.is_control() && c != '\n'), "{code}");

    let tokens: Vec<_> = code.parse::<TokenStream>().unwrap().into_iter().collect();
    let word = |token: &TokenTree| matches!(token, TokenTree::Ident(_)).then(|| token.to_string());
    let words: Vec<_> = tokens.iter().filter_map(word).filter(|word| !word.ends_with("Context")).collect();
    assert_eq!(words.join(" "), "use machine_runtime state_machine use serde pub struct state_machine", "{code}");

    let Some(TokenTree::Group(table)) = tokens.last() else { panic!("no table:\n{code}") };
    for error in analyze(table.stream()).errors.iter() {
        assert!(OF_THE_FLOW.contains(&error.tag), "{error}\n{code}");
    }
});
