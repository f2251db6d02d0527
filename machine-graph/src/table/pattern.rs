//! The pattern after an event's name. What it binds becomes names, and what it tests becomes a condition of the guard.

use std::rc::Rc;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::cursor::{Cursor, Parsed};
use super::parser::Parser;
use super::{Fragment, Name, fragment};
use crate::{Error, Tag, print};

const HELP: &str = "write a name or a pattern for each field, as in `Pay(amount, _)` or `Ack { code: 1..=3, .. }`";

/// What a trigger asks of a payload.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The pattern with its brackets.
    pub written: Fragment,
    /// The names that it binds, each to a reference.
    pub bindings: Vec<Binding>,
    /// The condition that stands for it in the proofs, if it can fail to match.
    pub test: Option<Fragment>,
    /// The names by which that condition knows the fields that have none.
    pub subjects: Vec<Binding>,
    /// The pattern with those names bound too.
    pub with_subjects: TokenStream,
    /// The named fields that it binds or tests.
    pub fields: Vec<Name>,
    /// How many fields it lists, `_` included.
    pub listed: usize,
    /// Whether it ends with `..`.
    pub open: bool,
    /// Whether it fits the event's payload. If not, that has been reported.
    pub fits: bool,
}

/// A name for a part of the payload, or of the state's data.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The name in guards and arguments.
    pub name: Name,
    /// Which part: a field's name or position, or else a longer text. Two rows may bind one part under different names.
    pub field: Rc<str>,
}

/// What has been read of a pattern.
#[derive(Default)]
struct Parts {
    bindings: Vec<Binding>,
    subjects: Vec<Binding>,
    tests: Vec<TokenStream>,
}

impl Parser<'_> {
    pub(super) fn pattern(&mut self, event: &Name, group: &Group) -> Parsed<Pattern> {
        fragment::check_depth(group.stream(), 0)?;
        let input = &mut Cursor::inside(group);
        let (mut parts, mut with_subjects, mut fields) = (Parts::default(), Vec::new(), Vec::new());
        while !input.is_empty() && !is_rest(input) {
            let name = if group.delimiter() == Delimiter::Brace { Some(self.field_name(input)?) } else { None };
            let field = name.as_ref().map_or_else(|| with_subjects.len().to_string().into(), |name| name.text.clone());
            let label = name.as_ref().map(|Name { ident, .. }| quote!(#ident:));
            fields.extend(name.filter(|_| !input.is_word("_")));
            let pattern = self.field_pattern(input, &field, &mut parts)?;
            with_subjects.push(quote!(#label #pattern,));
            input.eat_punct(',');
        }
        let (listed, open) = (with_subjects.len(), input.eat_pair('.', '.'));
        input.eat_punct(',');
        if !input.is_empty() {
            return Err(input.expected("the end of the pattern", HELP));
        }
        let tokens = TokenTree::from(group.clone()).into();
        let written = Fragment { text: print::expression(&tokens), tokens, location: group.span().into() };
        let Parts { bindings, subjects, tests } = parts;
        let test = (!tests.is_empty()).then(|| {
            let space = if group.delimiter() == Delimiter::Brace { " " } else { "" };
            let text = format!("matches!(event, {event}{space}{})", written.text);
            Fragment { tokens: quote!(#(#tests)&&*), text, location: written.location }
        });
        let rest = open.then(|| quote!(..));
        let with_subjects = Group::new(group.delimiter(), quote!(#(#with_subjects)* #rest)).into_token_stream();
        let count = bindings.len();
        let bindings = self.without_repeats(bindings, |binding| Some(&binding.name));
        Ok(Pattern {
            fits: bindings.len() == count,
            written,
            bindings,
            test,
            subjects,
            with_subjects,
            fields,
            listed,
            open,
        })
    }

    /// Reads `field:`, or looks at a name that is short for `field: field`.
    fn field_name(&mut self, input: &mut Cursor) -> Parsed<Name> {
        let is_short = is_binding(input) && (input.is_punct(1, ',') || input.peek_at(1).is_none());
        if !input.is_key() && !is_short {
            return Err(input.expected("a field", HELP));
        }
        let name = self.name(input, "a field")?;
        input.position = if is_short { input.position - 1 } else { input.position + 1 };
        Ok(name)
    }

    /// Reads the pattern of one field, and gives it with a name for the field if it is tested.
    fn field_pattern(&mut self, input: &mut Cursor, field: &Rc<str>, parts: &mut Parts) -> Parsed<TokenStream> {
        let (start, span) = (input.position, input.span());
        let mut whole = None;
        if is_binding(input) && (input.is_punct(1, '@') || input.is_punct(1, ',') || input.peek_at(1).is_none()) {
            let name = self.binding(input)?;
            parts.bindings.push(Binding { name: name.clone(), field: field.clone() });
            if !input.eat_punct('@') {
                return Ok(input.stream_since(start));
            }
            whole = Some(name);
        }
        let inner_start = input.position;
        while !input.is_empty() && !input.is_punct(0, ',') {
            input.position += 1;
        }
        if input.position == inner_start {
            return Err(input.expected("a name or a pattern", HELP));
        }
        let (written, inner) = (input.stream_since(start), input.stream_since(inner_start));
        let mut names = Vec::new();
        let shape = self.without_names(inner.clone(), false, None, &mut names)?;
        for name in names {
            let place = self.without_names(inner.clone(), false, Some(&name), &mut Vec::new())?;
            parts.bindings.push(Binding { name, field: format!("{field} {}", print::expression(&place)).into() });
        }
        if print::expression(&shape).chars().all(|symbol| "_,.() ".contains(symbol)) {
            return Ok(written);
        }
        let (subject, pattern) = match whole {
            Some(name) => (name.ident, written),
            None => {
                let text = format!("payload_{field}");
                let subject = Ident::new(&text, Span::call_site().located_at(span));
                parts.subjects.push(Binding { name: self.intern(subject.clone(), &text), field: field.clone() });
                (subject.clone(), quote!(#subject @ (#written)))
            }
        };
        parts.tests.push(quote!(::core::matches!(*#subject, #shape)));
        Ok(pattern)
    }

    /// `pattern` with `_` in place of each binding but `marked`, whose place is kept. Adds the bindings to `names`.
    fn without_names(
        &mut self,
        pattern: TokenStream,
        in_braces: bool,
        marked: Option<&Name>,
        names: &mut Vec<Name>,
    ) -> Parsed<TokenStream> {
        let (input, mut output) = (&mut Cursor::new(pattern, Span::call_site()), TokenStream::new());
        let mut starts_item = true;
        while let Some(token) = input.peek().cloned() {
            let is_short = in_braces && std::mem::replace(&mut starts_item, input.is_punct(0, ','));
            let start = input.position;
            if is_binding(input) {
                let name = self.binding(input)?;
                let has_pattern = input.eat_punct('@');
                output.extend(is_short.then(|| quote!(#token:)));
                output.extend(match (marked == Some(&name), has_pattern) {
                    (true, _) => quote!(self),
                    (false, true) => quote!(),
                    (false, false) => quote!(_),
                });
                if !names.contains(&name) {
                    names.push(name);
                }
            } else if let TokenTree::Group(group) = token {
                let inner = self.without_names(group.stream(), group.delimiter() == Delimiter::Brace, marked, names)?;
                let is_invisible = group.delimiter() == Delimiter::None;
                let mut blank =
                    Group::new(if is_invisible { Delimiter::Parenthesis } else { group.delimiter() }, inner);
                blank.set_span(group.span());
                blank.to_tokens(&mut output);
                input.position += 1;
            } else {
                // The name after `::` ends a path, whatever its case.
                input.position += if input.is_pair(0, ':', ':') && input.peek_at(2).is_some() { 3 } else { 1 };
                output.extend(input.stream_since(start));
            }
        }
        Ok(output)
    }

    pub(super) fn binding(&mut self, input: &mut Cursor) -> Parsed<Name> {
        if input.is_word("ref") || input.is_word("mut") {
            return Err(
                input.expected("a name", "write the name alone: it is a reference, and `move name` hands it over")
            );
        }
        if input.is_word("if") {
            return Err(input.expected("the end of the pattern", "put the condition in the row's `guard`"));
        }
        let name = self.name(input, "a name")?;
        if &*name.text == "ctx" {
            let error = Error::new(Tag::Misuse, &name, "`ctx` names the context");
            return Err(error.help("give the binding another name").into());
        }
        Ok(name)
    }
}

/// Whether `..` stands next, and is no range.
fn is_rest(input: &Cursor) -> bool {
    input.is_pair(0, '.', '.') && (input.is_punct(2, ',') || input.peek_at(2).is_none())
}

/// Whether a name that binds stands next. One that starts with a capital is a constant or a variant.
fn is_binding(input: &Cursor) -> bool {
    let Some(TokenTree::Ident(ident)) = input.peek() else { return false };
    let text = ident.to_string();
    let is_path =
        input.is_punct(1, ':') || input.is_punct(1, '!') || matches!(input.peek_at(1), Some(TokenTree::Group(_)));
    !is_path && !text.starts_with(char::is_uppercase) && !matches!(&*text, "_" | "true" | "false")
}
