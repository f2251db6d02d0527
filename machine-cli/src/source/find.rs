//! Finds the macro's calls among a file's tokens. Nothing else is parsed, so the rest may be in any edition, or broken.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree, token_stream};

pub const MACRO: &str = "state_machine";

pub struct Found {
    /// The modules and functions around it, outermost first.
    pub scope: Vec<String>,
    /// The macro's name.
    pub span: Span,
    /// What stands between its brackets, unless another macro has yet to fill that in.
    pub table: Option<TokenStream>,
}

/// The inside of one pair of brackets.
struct Level {
    tokens: token_stream::IntoIter,
    name: Option<String>,
    /// The two tokens before the next one.
    before: [Option<TokenTree>; 2],
    /// A module or function whose body has yet to come.
    item: Option<String>,
}

impl Level {
    fn new(tokens: TokenStream, name: Option<String>) -> Self {
        Self { tokens: tokens.into_iter(), name, before: [None, None], item: None }
    }
}

pub fn tables(tokens: TokenStream) -> Vec<Found> {
    let (mut found, mut levels) = (Vec::new(), vec![Level::new(tokens, None)]);
    while let Some(level) = levels.last_mut() {
        let Some(token) = level.tokens.next() else {
            levels.pop();
            continue;
        };
        let [first, second] = std::mem::take(&mut level.before);
        level.before = [second.clone(), Some(token.clone())];
        match (first, second, token) {
            (Some(TokenTree::Ident(name)), Some(TokenTree::Punct(bang)), TokenTree::Group(table))
                if name == MACRO && bang.as_char() == '!' =>
            {
                let scope = levels.iter().filter_map(|level| level.name.clone()).collect();
                let table = Some(table.stream()).filter(|table| !has_variables(table.clone()));
                found.push(Found { scope, span: name.span(), table });
            }
            (_, Some(TokenTree::Ident(keyword)), TokenTree::Ident(name)) if keyword == "mod" || keyword == "fn" => {
                level.item = Some(name.to_string());
            }
            (.., TokenTree::Punct(end)) if end.as_char() == ';' => level.item = None,
            (.., TokenTree::Group(group)) => {
                let name = level.item.take_if(|_| group.delimiter() == Delimiter::Brace);
                levels.push(Level::new(group.stream(), name));
            }
            _ => {}
        }
    }
    found
}

fn has_variables(tokens: TokenStream) -> bool {
    let mut left: Vec<_> = tokens.into_iter().collect();
    while let Some(token) = left.pop() {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == '$' => return true,
            TokenTree::Group(group) => left.extend(group.stream()),
            _ => {}
        }
    }
    false
}
