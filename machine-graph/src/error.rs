//! Mistakes in a table, collected so that one build reports them all.

use std::collections::HashSet;
use std::fmt;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

/// The kind of a mistake, shown in brackets at the end of its first line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// Tokens that are not a table.
    Syntax,
    /// A well-formed item that is not allowed where it stands.
    Misuse,
    /// A table past a limit of size or nesting.
    Limit,
    /// Two rows of a group that can both hold.
    Nondeterministic,
    /// Triggerless rows that leave a case uncovered.
    NotTotal,
    /// A row or option that can never act.
    DeadRow,
    /// A state with no path from `initial`.
    Unreachable,
    /// A non-terminal state with no way out.
    DeadEnd,
    /// States that lead to no terminal state.
    Trap,
    /// A row that leaves a terminal state.
    TerminalExit,
    /// An automatic event that cannot be fired.
    AutoEvent,
    /// A cycle of unguarded automatic steps.
    AutoLoop,
    /// A key, event or action that does not exist.
    UnknownName,
    /// A declaration that nothing uses.
    Unused,
    /// A path that breaks a rule.
    Rule,
    /// A row from one region into its sibling.
    CrossRegion,
    /// A field that two regions write.
    SharedField,
    /// A `done` that can never fire.
    NeverDone,
    /// Regions that come to a standstill.
    Deadlock,
    /// A parent that can finish while a child is live.
    Orphan,
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Syntax => "syntax",
            Self::Misuse => "misuse",
            Self::Limit => "limit",
            Self::Nondeterministic => "nondeterministic",
            Self::NotTotal => "not-total",
            Self::DeadRow => "dead-row",
            Self::Unreachable => "unreachable",
            Self::DeadEnd => "dead-end",
            Self::Trap => "trap",
            Self::TerminalExit => "terminal-exit",
            Self::AutoEvent => "auto-event",
            Self::AutoLoop => "auto-loop",
            Self::UnknownName => "unknown-name",
            Self::Unused => "unused",
            Self::Rule => "rule",
            Self::CrossRegion => "cross-region",
            Self::SharedField => "shared-field",
            Self::NeverDone => "never-done",
            Self::Deadlock => "deadlock",
            Self::Orphan => "orphan",
        })
    }
}

/// A run of tokens, kept as its two ends because stable Rust cannot join spans.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The first token.
    pub first: Span,
    /// The last token.
    pub last: Span,
}

impl Location {
    /// Where `tokens` stand, or the whole macro call if there are none.
    #[must_use]
    pub fn of(tokens: &TokenStream) -> Self {
        let mut spans = tokens.clone().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self { first, last: spans.last().unwrap_or(first) }
    }

    /// From the start of this location to the end of `other`.
    #[must_use]
    pub fn to(self, other: impl Into<Self>) -> Self {
        Self { first: self.first, last: other.into().last }
    }

    fn compile_error(self, text: &str) -> TokenStream {
        // rustc underlines a macro call from its path to its braces.
        let mut call = quote_spanned!(self.first=> ::core::compile_error!);
        call.extend(quote_spanned!(self.last=> { #text }));
        call
    }

    /// A stable macro cannot warn, but it can use a deprecated item. The attribute outranks a crate's `deny(warnings)`.
    fn warning(self, text: &str) -> TokenStream {
        let table = quote_spanned!(self.first=> TABLE);
        quote! {
            #[warn(warnings, deprecated)]
            const _: () = {
                #[deprecated = #text]
                const #table: () = ();
                #table
            };
        }
    }
}

impl From<Span> for Location {
    fn from(span: Span) -> Self {
        Self { first: span, last: span }
    }
}

/// One mistake. `Display` gives its text without the secondary locations.
#[derive(Clone, Debug)]
pub struct Error {
    /// Its kind.
    pub tag: Tag,
    /// The tokens to change.
    pub location: Location,
    /// The first line, without the tag.
    pub message: String,
    /// Lines of explanation, such as a witness or the steps of a path.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
    /// Other tokens that take part, each with a label.
    pub secondary: Vec<(Location, String)>,
    /// Whether the table still compiles.
    pub is_warning: bool,
}

impl Error {
    /// A mistake at `location`.
    pub fn new(tag: Tag, location: impl Into<Location>, message: impl Into<String>) -> Self {
        let (location, message) = (location.into(), message.into());
        Self { tag, location, message, notes: Vec::new(), help: None, secondary: Vec::new(), is_warning: false }
    }

    /// Adds a `note:` line.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the `help:` line.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Points at other tokens too.
    #[must_use]
    pub fn also(mut self, location: impl Into<Location>, label: impl Into<String>) -> Self {
        self.secondary.push((location.into(), label.into()));
        self
    }

    /// Marks a fault that release 0.1.0 did not find. It stops the build only of a table that says `strict: true`.
    #[must_use]
    pub fn as_warning(mut self) -> Self {
        self.is_warning = true;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.message, self.tag)?;
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

/// The collector. It dereferences to its errors, in the order that they were found, and keeps warnings apart.
#[derive(Clone, Debug, Default)]
pub struct Errors {
    list: Vec<Error>,
    warnings: Vec<Error>,
    seen: HashSet<String>,
}

impl Errors {
    /// Adds a mistake, unless the same message already stands at the same place, as it does when versions share a row.
    pub fn push(&mut self, error: Error) {
        // Spans have no equality, but their debug form holds their position.
        if self.seen.insert(format!("{:?} {} {}", error.location.first, error.is_warning, error.message)) {
            if error.is_warning { &mut self.warnings } else { &mut self.list }.push(error);
        }
    }

    /// The mistakes with which the table still compiles.
    #[must_use]
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Turns each warning into an error.
    pub fn deny_warnings(&mut self) {
        for warning in std::mem::take(&mut self.warnings) {
            self.push(Error { is_warning: false, ..warning });
        }
    }

    /// Code that makes rustc report each mistake, and each secondary location: a macro has no other way to point.
    #[must_use]
    pub fn to_compile_errors(&self) -> TokenStream {
        let mut tokens = TokenStream::new();
        for error in self.list.iter().chain(&self.warnings) {
            let report = if error.is_warning { Location::warning } else { Location::compile_error };
            tokens.extend(report(error.location, &error.to_string()));
            tokens.extend(error.secondary.iter().map(|(at, label)| report(*at, &format!("note: {label}"))));
        }
        tokens
    }
}

impl std::ops::Deref for Errors {
    type Target = [Error];

    fn deref(&self) -> &[Error] {
        &self.list
    }
}

/// The candidate that `word` is most likely a slip for, ignoring case and underscores. Never `word` itself.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.replace('_', "").to_lowercase();
    let folded = fold(word);
    let length = folded.chars().count();
    let allowed = (length + 1) / 3;
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word)
        .map(|candidate| (fold(candidate), candidate))
        .filter(|(other, _)| other.chars().count().abs_diff(length) <= allowed)
        .map(|(other, candidate)| (strsim::osa_distance(&folded, &other), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}
