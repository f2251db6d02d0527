//! What an expression does with the names that are in scope.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};

use super::Fragment;
use super::cursor::Cursor;

/// How an argument that is little more than a name hands over what the name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// `name`
    Bare,
    /// `&name`
    Lent,
    /// `&mut name`
    LentMutably,
    /// `move name`
    Moved,
}

impl Fragment {
    /// The name that it passes, without any `r#`, and how.
    #[must_use]
    pub fn passes(&self) -> Option<(Passing, &str)> {
        let prefixes =
            [("move ", Passing::Moved), ("&mut ", Passing::LentMutably), ("&", Passing::Lent), ("", Passing::Bare)];
        let (passing, name) =
            prefixes.into_iter().find_map(|(prefix, it)| Some((it, self.text.strip_prefix(prefix)?)))?;
        let name = name.strip_prefix("r#").unwrap_or(name);
        name.chars().all(|letter| letter.is_alphanumeric() || letter == '_').then_some((passing, name))
    }

    /// Where it surely uses a variable called `name`. Unlike [`Self::mentions`], this errs towards `None`.
    #[must_use]
    pub fn variable(&self, name: &str) -> Option<Ident> {
        self.mentions(name).then(|| variable(self.tokens.clone(), name)).flatten()
    }
}

fn variable(tokens: TokenStream, name: &str) -> Option<Ident> {
    let input = &mut Cursor::new(tokens, Span::call_site());
    while let Some(token) = input.peek() {
        match token {
            TokenTree::Ident(ident) if ident.to_string().trim_start_matches("r#") == name => {
                let is_called = matches!(input.peek_at(1), Some(TokenTree::Group(group))
                    if group.delimiter() == proc_macro2::Delimiter::Parenthesis);
                if !is_called && !input.is_punct(1, ':') {
                    return Some(ident.clone());
                }
            }
            TokenTree::Group(group) => {
                if let Some(found) = variable(group.stream(), name) {
                    return Some(found);
                }
            }
            _ if input.is_pair(0, '.', '.') => input.position += 1,
            _ if input.is_pair(0, ':', ':') => input.position += 2,
            _ if input.is_punct(0, '.') => input.position += 1,
            _ => {}
        }
        input.position += 1;
    }
    None
}
