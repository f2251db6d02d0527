//! Prints the public items in the rustdoc JSON file that it is given, one a line.

use std::collections::HashSet;

/// Traits that no stable program can name.
const UNSTABLE: [&str; 3] = ["::marker::Freeze ", "::marker::StructuralPartialEq ", "::marker::UnsafeUnpin "];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a file of rustdoc's JSON")?;
    let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build()?;
    let items: Vec<_> = api.items().map(|item| (item, item.to_string())).collect();

    // The methods of a trait's implementation follow from the trait.
    let of_traits = items.iter().filter(|(_, text)| text.starts_with("impl") && text.contains(" for "));
    let of_traits: HashSet<_> = of_traits.map(|(item, _)| item.id()).collect();
    for (item, text) in &items {
        let follows = text.starts_with("pub fn") && item.parent_id().is_some_and(|parent| of_traits.contains(&parent));
        if !follows && !UNSTABLE.iter().any(|name| text.contains(name)) {
            println!("{text}");
        }
    }
    Ok(())
}
