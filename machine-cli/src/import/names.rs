//! Rust names for a flow's ids, each different from the rest.

use std::collections::{HashMap, HashSet};

use heck::{ToSnakeCase, ToUpperCamelCase};

const LONGEST: usize = 60;

pub struct Names {
    case: fn(&str) -> String,
    taken: HashSet<String>,
    /// The last number that was put after each name.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn of_types(reserved: &[&str]) -> Self {
        Self::new(str::to_upper_camel_case, reserved)
    }

    pub fn of_values(reserved: &[&str]) -> Self {
        Self::new(str::to_snake_case, reserved)
    }

    fn new(case: fn(&str) -> String, reserved: &[&str]) -> Self {
        let taken = reserved.iter().chain(&["gen"]).map(|&name| name.to_owned()).collect();
        Self { case, taken, numbers: HashMap::new() }
    }

    /// A name from the ASCII words of `text`. Where they make none, or a keyword, `kind` is put first.
    pub fn claim(&mut self, text: &str, kind: &str) -> String {
        let words: String =
            text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { ' ' }).take(LONGEST).collect();
        let mut base = (self.case)(&words);
        let is_reserved = self.taken.contains(&base) && !self.numbers.contains_key(&base);
        if is_reserved || !base.starts_with(char::is_alphabetic) || syn::parse_str::<syn::Ident>(&base).is_err() {
            base = (self.case)(&format!("{kind} {words}"));
        }
        let number = self.numbers.entry(base.clone()).or_insert(1);
        let mut name = base.clone();
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{base}{number}");
        }
        name
    }
}
