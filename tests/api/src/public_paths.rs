//! rustdoc names another crate's type by the module that defines it. Users know it by the path that exports it.

use std::collections::BTreeSet;

const RUNTIME: &str = "machine_runtime::";

/// The paths at which the runtime exports its types, traits and constants.
pub struct PublicPaths(BTreeSet<String>);

impl PublicPaths {
    pub fn new(runtime_items: Vec<String>) -> Self {
        let declared = |line: &String| {
            let kinds = ["pub struct ", "pub enum ", "pub trait ", "pub type ", "pub const "];
            let (_, rest) = kinds.iter().find_map(|kind| line.split_once(kind))?;
            paths(rest).next().map(str::to_owned)
        };
        Self(runtime_items.iter().filter_map(declared).collect())
    }

    pub fn rewrite(&self, line: &str) -> String {
        let pieces = line.split_inclusive(|letter| !is_in_path(letter));
        let rewritten = pieces.map(|piece| {
            let (path, rest) = piece.split_at(piece.trim_end_matches(|letter| !is_in_path(letter)).len());
            self.public(path).unwrap_or_else(|| path.to_owned()) + rest
        });
        rewritten.collect()
    }

    /// `None` if the path names no type of the runtime's. One that is not exported is put in the module `_`.
    fn public(&self, path: &str) -> Option<String> {
        let segments: Vec<_> = path.strip_prefix(RUNTIME)?.split("::").collect();
        let (modules, rest) = segments.split_at(segments.iter().position(|name| name.starts_with(char::is_uppercase))?);
        let name = rest[0].trim_end_matches(':');
        let exports = |module: &str| self.0.contains(&format!("{RUNTIME}{module}{name}"));

        // `graph` and `definition` both have a `Row`, so the module decides where it is a public one.
        let modules = modules.iter().map(|module| format!("{module}::"));
        let module = modules.chain([String::new()]).find(|module| exports(module));
        Some(format!("{RUNTIME}{}{}", module.as_deref().unwrap_or("_::"), rest.join("::")))
    }
}

/// The paths and other words in a line.
pub fn paths(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter| !is_in_path(letter)).map(|path| path.trim_end_matches(':')).filter(|path| !path.is_empty())
}

fn is_in_path(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == ':'
}
