//! Finds where a Rust expression or type ends, without parsing it.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};

use super::Fragment;
use super::cursor::{Cursor, Parsed};
use super::parser::Parser;
use crate::{Error, Location, Tag, limits, print};

/// Moves past a type, or past bounds, up to a `,`, `>`, `=` or `{` that is not its own, or to the next `key:`.
pub(super) fn skip_type(input: &mut Cursor) {
    let start = input.position;
    let mut angles = 0_usize;
    while let Some(token) = input.peek() {
        match token {
            _ if input.is_pair(0, '-', '>') => input.position += 1,
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' | '>' | '=' | ';' if angles == 0 => return,
                '<' => angles += 1,
                '>' => angles -= 1,
                _ => {}
            },
            TokenTree::Group(group) if angles == 0 && group.delimiter() == Delimiter::Brace => return,
            _ if angles == 0 && input.position > start && input.is_key() => return,
            _ => {}
        }
        input.position += 1;
    }
}

/// Moves past an expression, up to a `,` or `;` that is not its own, or to the next `key:`.
pub(super) fn skip_expression(input: &mut Cursor) {
    let start = input.position;
    let (mut angles, mut in_closure_head, mut after_operand) = (0_usize, false, false);
    while let Some(token) = input.peek() {
        let outermost = angles == 0 && !in_closure_head;
        let TokenTree::Punct(punct) = token else {
            if outermost && input.position > start && input.is_key() {
                return;
            }
            after_operand = !(input.is_punct(1, '|') && input.is_word("move"));
            input.position += 1;
            continue;
        };
        let symbol = punct.as_char();
        let mut ends_operand = symbol == '?';
        match symbol {
            ',' | ';' if outermost => return,
            '-' if input.is_pair(0, '-', '>') => input.position += 1,
            '<' | '|' if outermost && after_operand && input.is_pair(0, symbol, symbol) => input.position += 1,
            '<' if angles > 0 || !after_operand => angles += 1,
            '>' if angles > 0 => (angles, ends_operand) = (angles - 1, true),
            '|' if in_closure_head || !after_operand => in_closure_head = !in_closure_head,
            _ => {}
        }
        after_operand = ends_operand;
        input.position += 1;
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self, input: &mut Cursor, help: &str) -> Parsed<Fragment> {
        let (start, first) = (input.position, input.span());
        skip_expression(input);
        let tokens = match input.since(start) {
            [] => return Err(input.expected("an expression", help)),
            [TokenTree::Group(whole)] if whole.delimiter() == Delimiter::None => whole.stream(),
            _ => input.stream_since(start),
        };
        check_depth(tokens.clone(), 0)?;
        let tokens = self.resolve(tokens);
        Ok(Fragment { text: print::expression(&tokens), tokens, location: input.location_from(first) })
    }

    /// Gives every `ctx` one hygiene, and keeps a macro's argument whole: rustc ignores invisible groups that a
    /// procedural macro hands back, so `$e && false` would change its meaning.
    fn resolve(&mut self, tokens: TokenStream) -> TokenStream {
        let mut input = Cursor::new(tokens, Span::call_site());
        let mut output = Vec::new();
        while let Some(token) = input.peek() {
            match token.clone() {
                TokenTree::Ident(mut ident) if ident == "ctx" => {
                    ident.set_span(ident.span().resolved_at(*self.ctx.get_or_insert(ident.span())));
                    output.push(ident.into());
                }
                TokenTree::Group(group) => {
                    let inner = self.resolve(group.stream());
                    let needs_parentheses =
                        group.delimiter() == Delimiter::None && !input.is_pair(1, ':', ':') && has_operator(&inner);
                    let delimiter = if needs_parentheses { Delimiter::Parenthesis } else { group.delimiter() };
                    if delimiter == Delimiter::None && !input.is_pair(1, ':', ':') {
                        output.extend(inner);
                    } else {
                        let mut resolved = Group::new(delimiter, inner);
                        resolved.set_span(group.span());
                        output.push(resolved.into());
                    }
                }
                other => output.push(other),
            }
            input.position += 1;
        }
        output.into_iter().collect()
    }
}

fn has_operator(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Punct(punct) => {
            !matches!(punct.as_char(), '.' | ':')
                || punct.spacing() == proc_macro2::Spacing::Joint && punct.as_char() == '.'
        }
        TokenTree::Ident(ident) => ident == "as",
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Literal(_) => false,
    })
}

pub(super) fn ty(input: &mut Cursor) -> Parsed<Fragment> {
    let start = input.position;
    skip_type(input);
    if input.position == start {
        return Err(input.expected("a type", "write a Rust type, such as `u32`"));
    }
    type_fragment(input.stream_since(start))
}

pub(super) fn type_fragment(tokens: TokenStream) -> Parsed<Fragment> {
    check_depth(tokens.clone(), 0)?;
    Ok(Fragment { text: print::ty(&tokens), location: Location::of(&tokens), tokens })
}

pub(super) fn check_depth(tokens: TokenStream, depth: usize) -> Parsed<()> {
    tokens.into_iter().try_for_each(|token| match token {
        TokenTree::Group(group) if depth == limits::BRACKET_DEPTH => {
            let message = format!("brackets nest more than {} deep", limits::BRACKET_DEPTH);
            Err(Error::new(Tag::Limit, group.span_open(), message)
                .help("move this to a function or a type alias")
                .into())
        }
        TokenTree::Group(group) => check_depth(group.stream(), depth + 1),
        _ => Ok(()),
    })
}
