//! A guard's tokens, cut at its operators.
//!
//! Guards are not parsed as Rust: a half-typed one must pass, and a full parser is slow and recursive in a macro.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

const OPERATORS: [&str; 12] = ["&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "::", "->", "..", "..="];
/// Words that start an expression whose operators are its own.
const LOOSE_WORDS: [&str; 9] = ["break", "for", "if", "let", "match", "move", "return", "while", "yield"];

/// A word, a literal, a whole operator or a bracketed group.
pub(super) struct Token {
    pub kind: Kind,
    /// The opening bracket of a group.
    pub text: String,
    pub inner: Vec<Token>,
    pub trees: Vec<TokenTree>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Literal,
    Group,
    /// An operator that follows an operand.
    Infix,
    /// Any other punctuation, and all that is part of generic arguments.
    Prefix,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub fn is_infix(&self, text: &str) -> bool {
        self.kind == Kind::Infix && self.text == text
    }
}

pub(super) fn cut(stream: TokenStream) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let (mut after_operand, mut angles) = (false, 0_usize);
    let mut trees = stream.into_iter().peekable();
    while let Some(tree) = trees.next() {
        let mut token = Token { kind: Kind::Prefix, text: String::new(), inner: Vec::new(), trees: Vec::new() };
        let mut ends_operand = true;
        match &tree {
            TokenTree::Ident(word) => (token.kind, token.text) = (Kind::Word, word.to_string()),
            TokenTree::Literal(literal) => (token.kind, token.text) = (Kind::Literal, literal.to_string()),
            TokenTree::Group(group) => {
                let bracket = match group.delimiter() {
                    Delimiter::Parenthesis | Delimiter::None => "(",
                    Delimiter::Bracket => "[",
                    Delimiter::Brace => "{",
                };
                (token.kind, token.text, token.inner) = (Kind::Group, bracket.into(), cut(group.stream()));
            }
            TokenTree::Punct(punct) => {
                token.text.push(punct.as_char());
                let generic = angles > 0 || !after_operand;
                let mut joint = punct.spacing() == Spacing::Joint && !(generic && matches!(&*token.text, "<" | ">"));
                while joint
                    && let Some(TokenTree::Punct(next)) = trees.peek()
                    && let longer = format!("{}{}", token.text, next.as_char())
                    && OPERATORS.contains(&&*longer)
                {
                    (token.text, joint) = (longer, next.spacing() == Spacing::Joint);
                    token.trees.extend(trees.next());
                }
                ends_operand = token.is("?");
                match &*token.text {
                    "<" if generic => angles += 1,
                    ">" if angles > 0 => (angles, ends_operand) = (angles - 1, true),
                    _ if !generic => token.kind = Kind::Infix,
                    _ => {}
                }
            }
        }
        token.trees.insert(0, tree);
        after_operand = ends_operand && !(token.kind == Kind::Word && matches!(&*token.text, "as" | "if" | "mut"));
        tokens.push(token);
    }
    tokens
}

/// Whether something binds less tightly than `||`, such as a closure or an `if`, so that cutting would misread it.
pub(super) fn is_loose(tokens: &[Token]) -> bool {
    tokens.is_empty()
        || tokens.iter().any(|token| match token.kind {
            Kind::Word => LOOSE_WORDS.contains(&&*token.text),
            Kind::Infix => matches!(&*token.text, "=" | ".." | "..=" | "," | ";"),
            Kind::Prefix => matches!(&*token.text, "|" | "||" | ".." | "..=" | "#"),
            Kind::Literal | Kind::Group => false,
        })
}

/// Whether it is one operand with its fields and calls, to all of which a leading `!` or `&` applies.
pub(super) fn is_tight(tokens: &[Token]) -> bool {
    let binds_tightly = |token: &Token| match token.kind {
        Kind::Infix => matches!(&*token.text, "." | "::" | "?" | "!"),
        _ => !token.is("as"),
    };
    !tokens.is_empty() && tokens.iter().all(binds_tightly)
}

/// The parts between the `separator`s, without the empty one that a trailing separator leaves.
pub(super) fn split<'a>(tokens: &'a [Token], separator: &str) -> Vec<&'a [Token]> {
    let mut parts: Vec<_> = tokens.split(|token| token.is_infix(separator)).collect();
    parts.pop_if(|last| last.is_empty());
    parts
}

/// What is inside parentheses that only group.
pub(super) fn unwrapped(mut tokens: &[Token]) -> &[Token] {
    while let [group] = tokens
        && group.is("(")
        && !group.inner.is_empty()
        && !group.inner.iter().any(|token| token.is_infix(","))
    {
        tokens = &group.inner;
    }
    tokens
}

pub(super) fn stream(tokens: &[Token]) -> TokenStream {
    tokens.iter().flat_map(|token| token.trees.iter().cloned()).collect()
}
