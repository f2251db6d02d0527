//! One error for each mistake, however many versions, sources and leaves show it.

use std::collections::HashMap;

use super::words::list;
use crate::error::nearest;
use crate::graph::Graph;
use crate::table::{Name, Table};
use crate::{Error, Errors, Tag};

/// Past this many findings, they get no suggestion: each costs a pass over all names.
const SUGGESTIONS: usize = 100;

/// What a mistake is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    /// A name, by its symbol, and which aspect of it.
    Name(usize, &'static str),
    /// A written row, by its index, and which part of it.
    Row(usize, &'static str),
    /// A rule, by its index.
    Rule(usize),
}

pub(super) struct Findings {
    /// The version being checked, or `None` for the table as a whole.
    version: Option<u32>,
    /// Whether that version has something that release 0.1.0 lacked. What is first found in it is then never a warning.
    is_strict: bool,
    versions: usize,
    found: Vec<(Error, Vec<u32>)>,
    known: HashMap<(u8, Subject), usize>,
    searches: usize,
}

impl Findings {
    pub fn new(versions: usize) -> Self {
        Self { version: None, is_strict: false, versions, found: Vec::new(), known: HashMap::new(), searches: 0 }
    }

    /// What follows is about this version, or with `None` about the table as a whole.
    pub fn turn_to(&mut self, graph: Option<&Graph>) {
        self.version = graph.map(|graph| graph.version);
        self.is_strict = graph.is_some_and(|graph| !graph.is_simple());
    }

    /// Adds the error or warning that `describe` gives, unless `subject` already has one with this tag. An error takes
    /// the place of a warning.
    pub fn add(&mut self, tag: Tag, subject: Subject, describe: impl FnOnce(Tag) -> Error) {
        let index = *self.known.entry((tag as u8, subject)).or_insert(self.found.len());
        if index == self.found.len() {
            let error = describe(tag);
            self.found.push((Error { is_warning: error.is_warning && !self.is_strict, ..error }, Vec::new()));
        } else if self.found[index].0.is_warning {
            let error = describe(tag);
            if !error.is_warning {
                self.found[index] = (error, Vec::new());
            }
        }
        let versions = &mut self.found[index].1;
        versions.extend(self.version.filter(|version| versions.last() != Some(version)));
    }

    pub fn has_errors(&self) -> bool {
        self.found.iter().any(|(error, _)| !error.is_warning)
    }

    /// The candidate that `name` may be a slip for. `Step1` is no slip for `Step2`.
    pub fn nearest<'a>(&mut self, name: &Name, candidates: impl Iterator<Item = &'a Name>) -> Option<&'a Name> {
        self.searches += 1;
        if self.searches > SUGGESTIONS {
            return None;
        }
        let stem = name.text.trim_end_matches(char::is_numeric);
        let candidates: Vec<_> =
            candidates.filter(|other| other.text.trim_end_matches(char::is_numeric) != stem).collect();
        let near = nearest(&name.text, candidates.iter().map(|candidate| &*candidate.text))?;
        candidates.into_iter().find(|candidate| *candidate.text == *near)
    }

    /// A warning is there so that an old table still compiles, which no row with new syntax is part of.
    pub fn deny_warnings_on_new_rows(&mut self, table: &Table) {
        for (&(_, subject), &index) in &self.known {
            if matches!(subject, Subject::Row(row, _) if table.rows[row].has_new_syntax()) {
                self.found[index].0.is_warning = false;
            }
        }
    }

    pub fn report(self, errors: &mut Errors) {
        for (error, versions) in self.found {
            errors.push(match versions.len() {
                count if count == 0 || count == self.versions => error,
                1 => error.note(format!("this is so in version {}", versions[0])),
                _ => error.note(format!("this is so in versions {}", list(versions))),
            });
        }
    }
}

/// The names that an error has explained as misspelt or as what was meant. Nothing more is said of them.
pub(super) struct Slips(Vec<bool>);

impl Slips {
    pub fn new(symbols: usize) -> Self {
        Self(vec![false; symbols])
    }

    pub fn add(&mut self, name: &Name) {
        self.0[name.symbol] = true;
    }

    pub fn has(&self, name: &Name) -> bool {
        self.0[name.symbol]
    }
}

#[cfg(test)]
mod tests {
    use proc_macro2::Span;

    use super::*;

    fn reported(found: &[(usize, &str, bool)]) -> Errors {
        let (mut findings, mut errors) = (Findings::new(1), Errors::default());
        for &(rule, message, is_warning) in found {
            let error = |tag| Error { is_warning, ..Error::new(tag, Span::call_site(), message) };
            findings.add(Tag::Rule, Subject::Rule(rule), error);
        }
        findings.report(&mut errors);
        errors
    }

    fn messages(errors: &[Error]) -> Vec<&str> {
        errors.iter().map(|error| &*error.message).collect()
    }

    #[test]
    fn an_error_wins_over_a_warning_about_the_same_subject() {
        let found = [(0, "a", true), (0, "b", false), (1, "c", false), (1, "d", true), (2, "e", true), (2, "f", true)];
        let mut errors = reported(&found);
        assert_eq!((messages(&errors), messages(errors.warnings())), (vec!["b", "c"], vec!["e"]));
        errors.deny_warnings();
        assert_eq!((messages(&errors), messages(errors.warnings())), (vec!["b", "c", "e"], vec![]));
    }
}
