//! Prints the public items in the first rustdoc JSON file that it is given, one a line. The second is the runtime's.

mod public_paths;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use public_api::PublicApi;
use public_paths::PublicPaths;

/// Traits that no stable program can name.
const UNSTABLE: [&str; 3] = ["::marker::Freeze ", "::marker::StructuralPartialEq ", "::marker::UnsafeUnpin "];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files: Vec<_> = std::env::args_os().skip(1).collect();
    let [file, runtime] = &files[..] else { return Err("name the rustdoc JSON of a crate and of the runtime".into()) };
    let paths = PublicPaths::new(lines(&read(runtime)?));
    let lines: Vec<_> = lines(&read(file)?).iter().map(|line| paths.rewrite(line)).collect();

    // Sorted by the item that each line is about, and not by the file or the `impl` block that it is in.
    let own_crate = lines.iter().find_map(|line| line.strip_prefix("pub mod ")).ok_or("the crate has no root")?;
    let subject = |line: &str| {
        let words = line.rsplit_once(" for ").filter(|_| line.starts_with("impl")).map_or(line, |(_, of)| of);
        public_paths::paths(words).find(|path| path.starts_with(own_crate)).unwrap_or_default().to_owned()
    };
    for (_, line) in lines.iter().map(|line| (subject(line), line)).collect::<BTreeSet<_>>() {
        println!("{line}");
    }
    Ok(())
}

fn read(file: &OsString) -> public_api::Result<PublicApi> {
    public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()
}

fn lines(api: &PublicApi) -> Vec<String> {
    let items: Vec<_> = api.items().map(|item| (item, item.to_string())).collect();

    // The methods of a trait's implementation follow from the trait.
    let of_traits = items.iter().filter(|(_, text)| text.starts_with("impl") && text.contains(" for "));
    let of_traits: HashSet<_> = of_traits.map(|(item, _)| item.id()).collect();
    let mut lines = Vec::new();
    for (item, text) in items {
        let follows = text.starts_with("pub fn") && item.parent_id().is_some_and(|parent| of_traits.contains(&parent));
        // The manual's pages exist only for rustdoc, so no program can name them.
        let is_page = text.starts_with("pub mod machine_runtime::manual");
        if !follows && !is_page && !UNSTABLE.iter().any(|name| text.contains(name)) {
            lines.push(text);
        }
    }
    lines
}
