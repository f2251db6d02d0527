//! A position in one level of tokens.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};

use crate::{Error, Location, Tag};

pub(super) type Parsed<T> = Result<T, Box<Error>>;

pub(super) struct Cursor {
    tokens: Vec<TokenTree>,
    pub position: usize,
    /// What to underline when something is missing at the end.
    end: Span,
}

impl Cursor {
    /// Looks through the invisible groups that `macro_rules!` puts around one token or none.
    pub fn new(stream: impl IntoIterator<Item = TokenTree>, end: Span) -> Self {
        let mut tokens = Vec::new();
        'tokens: for mut token in stream {
            while let TokenTree::Group(group) = &token
                && group.delimiter() == Delimiter::None
            {
                let mut inner = group.stream().into_iter();
                match (inner.next(), inner.next()) {
                    (None, _) => continue 'tokens,
                    (Some(only), None) => token = only,
                    _ => break,
                }
            }
            tokens.push(token);
        }
        Self { tokens, position: 0, end }
    }

    pub fn inside(group: &Group) -> Self {
        Self::new(group.stream(), group.span_close())
    }

    /// Opens an invisible group that stands next, for where its tokens are the table's own syntax.
    pub fn open_invisible(&mut self) {
        while let Some(group) = self.peek_group(Delimiter::None) {
            let inner = Self::inside(group).tokens;
            self.tokens.splice(self.position..=self.position, inner);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.position >= self.tokens.len()
    }

    pub fn peek(&self) -> Option<&TokenTree> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Option<&TokenTree> {
        let index = self.position + ahead;
        if index < self.tokens.len() { Some(&self.tokens[index]) } else { None }
    }

    pub fn peek_group(&self, delimiter: Delimiter) -> Option<&Group> {
        match self.peek() {
            Some(TokenTree::Group(group)) if group.delimiter() == delimiter => Some(group),
            _ => None,
        }
    }

    pub fn is_punct(&self, ahead: usize, symbol: char) -> bool {
        matches!(self.peek_at(ahead), Some(TokenTree::Punct(punct)) if punct.as_char() == symbol)
    }

    /// Whether the two symbols stand there with no space between them.
    pub fn is_pair(&self, ahead: usize, first: char, second: char) -> bool {
        matches!(self.peek_at(ahead), Some(TokenTree::Punct(p)) if p.as_char() == first && p.spacing() == Spacing::Joint)
            && self.is_punct(ahead + 1, second)
    }

    pub fn is_word(&self, word: &str) -> bool {
        matches!(self.peek(), Some(TokenTree::Ident(ident)) if ident == word)
    }

    /// Whether `key:` stands next.
    pub fn is_key(&self) -> bool {
        matches!(self.peek(), Some(TokenTree::Ident(_))) && self.is_punct(1, ':') && !self.is_pair(1, ':', ':')
    }

    fn step(&mut self, found: bool, tokens: usize) -> bool {
        if found {
            self.position += tokens;
        }
        found
    }

    pub fn eat_punct(&mut self, symbol: char) -> bool {
        self.step(self.is_punct(0, symbol), 1)
    }

    pub fn eat_pair(&mut self, first: char, second: char) -> bool {
        self.step(self.is_pair(0, first, second), 2)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.step(self.is_word(word), 1)
    }

    pub fn eat_group(&mut self, delimiter: Delimiter) -> Option<Group> {
        let group = self.peek_group(delimiter)?.clone();
        self.position += 1;
        Some(group)
    }

    pub fn follows_braces(&self) -> bool {
        matches!(self.previous(), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace)
    }

    fn previous(&self) -> Option<&TokenTree> {
        self.tokens.get(self.position.checked_sub(1)?)
    }

    /// The span of the next token, or of the closing bracket.
    pub fn span(&self) -> Span {
        self.peek().map_or(self.end, TokenTree::span)
    }

    pub fn previous_span(&self) -> Span {
        self.previous().map_or(self.end, TokenTree::span)
    }

    /// From `first` to the last token read.
    pub fn location_from(&self, first: Span) -> Location {
        Location { first, last: self.previous_span() }
    }

    /// The tokens read since the position was `start`.
    pub fn since(&self, start: usize) -> &[TokenTree] {
        &self.tokens[start..self.position]
    }

    pub fn stream_since(&self, start: usize) -> TokenStream {
        self.since(start).iter().cloned().collect()
    }

    /// The error for something else than `what` standing next.
    pub fn expected(&self, what: &str, help: impl Into<String>) -> Box<Error> {
        let found = match self.peek() {
            None => String::new(),
            Some(TokenTree::Group(group)) => match group.delimiter() {
                Delimiter::Parenthesis => ", found `(`".into(),
                Delimiter::Brace => ", found `{`".into(),
                Delimiter::Bracket => ", found `[`".into(),
                Delimiter::None => ", found a macro's argument".into(),
            },
            Some(token) => format!(", found `{token}`"),
        };
        Error::new(Tag::Syntax, self.span(), format!("expected {what}{found}")).help(help).into()
    }
}
