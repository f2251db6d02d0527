//! The code with which rustc confirms what a proof has assumed.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::facts::{self, Fact, Kind};
use super::read::{Atom, Claim, Premise};
use super::term::{self, Form, Position, Step, Term};
use super::tokens::{Token, stream};
use super::variants;
use crate::table::{Row, Table};

/// What is proved of a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Disjoint,
    Total,
}

/// Where an assertion stands, and what it is for.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub table: &'a Table,
    pub row: &'a Row,
    pub goal: Goal,
    /// Whether release 0.1.0 accepted the proof, so that what it left unconfirmed only warns.
    pub is_lenient: bool,
}

/// An assumption in words, and statements that compile only if it holds.
pub(super) type Confirmation = (String, TokenStream);

impl Scope<'_> {
    /// `fact` is about the subject of `atoms[index]`, which stands in this row.
    pub fn fact(self, fact: Fact, atoms: &[Atom], index: usize) -> Confirmation {
        let atom = &atoms[index];
        let (subject, text) = (&atom.subject, atom.subject.text());
        let is = |what: &str, function: &str| (format!("`{text}` is {what}"), self.call(function, &[subject]));
        let bound = |words: &str, function: &str| {
            let bound = facts::integer(atom).map_or(0, |(value, _)| value);
            let (function, value) = (self.function(function, subject), self.borrowed(subject));
            let mut literal = Literal::i128_unsuffixed(bound);
            literal.set_span(located(subject.root()));
            (
                format!("`{text}` is {words} {bound}"),
                quote_spanned!(located(subject.root())=> #function::<#literal, _>(#value);),
            )
        };
        match (fact.0, &atom.claim) {
            (Kind::Ordered(_), Claim::Compares { other, .. }) => {
                (format!("`{text}` and `{}` are `Ord`", other.text()), self.call("ordered", &[subject, other]))
            }
            (Kind::Fits, _) => self.fits(subject, atoms),
            (Kind::AtMost, _) => bound("at most", "at_most"),
            (Kind::AtLeast, _) => bound("at least", "at_least"),
            (Kind::Limited, _) => {
                let operand = term::limits(subject.tokens()).map_or(subject.tokens(), |limits| limits.operand);
                let operand = Term { id: subject.id, form: Form::Written(operand) };
                (format!("`{}` is an integer", operand.text()), self.call("integer", &[&operand]))
            }
            (Kind::Unsigned, _) => is("an unsigned integer", "unsigned"),
            (Kind::Integer, _) => is("an integer", "integer"),
            (Kind::Float, _) => is("a float", "float"),
            (Kind::Text, _) => is("a string", "text"),
            (Kind::Boolean, _) => is("a `bool`", "boolean"),
            _ => variants::confirm(self, subject, atoms, fact.0 == Kind::Exhaustive),
        }
    }

    pub fn premise(self, premise: &Premise) -> Confirmation {
        let is = |subject: &Term, what: &str, function: &str| {
            (format!("`{}` is {what}", subject.text()), self.call(function, &[subject]))
        };
        match premise {
            Premise::Binds(name) => {
                // A name before `@` cannot be a constant's.
                let binding = stream(std::slice::from_ref(name));
                let words = format!("`{}` is no constant", name.text);
                (words, quote!(let #binding @ () = (); let () = #binding;))
            }
            Premise::Optional(subject) => is(subject, "an `Option` or a `Result`", "optional"),
            Premise::Collection(subject) => is(subject, "a standard collection", "collection"),
            Premise::Tuple(subject) => {
                let value = self.borrowed(subject);
                (format!("`{}` is a tuple", subject.text()), quote!(let (..) = #value;))
            }
            Premise::Derived { subject, path, value } => {
                let ty = stream(term::owner(path).unwrap_or(path));
                let (name, place) = (variants::compared_constant(value), self.place(subject));
                let (path, value) = (stream(path), stream(value));
                let tokens = quote! {
                    const #name: #ty = #value;
                    match #place { #name | #path { .. } => {} _ => {} }
                };
                (format!("the type of `{}` derives `PartialEq`", subject.text()), tokens)
            }
        }
    }

    /// A slice pattern that only an array always matches.
    fn fits(self, length: &Term, atoms: &[Atom]) -> Confirmation {
        let (Form::Part(whole, _), Some((count, ordering))) = (&length.form, facts::array_shape(atoms, length.id))
        else {
            return Confirmation::default();
        };
        let (elements, more) = ((0..count).map(|_| quote!(_)), ordering.is_gt().then(|| quote!(_, ..)));
        let place = self.place(whole);
        (format!("`{}` is an array", whole.text()), quote!(match #place { [#(#elements,)* #more] => {} }))
    }

    /// A call of the runtime's `function`, which takes only the types that it names.
    pub fn call(self, function: &str, terms: &[&Term]) -> TokenStream {
        let (function, arguments) = (self.function(function, terms[0]), terms.iter().map(|term| self.borrowed(term)));
        quote!(#function(#(#arguments),*);)
    }

    /// Each goal has a module of the runtime, whose messages say what the proof was of.
    pub fn function(self, name: &str, subject: &Term) -> TokenStream {
        let name = Ident::new(name, span(subject.root()));
        match self.goal {
            Goal::Disjoint => quote!(__machine::disjoint::#name),
            Goal::Total => quote!(__machine::total::#name),
        }
    }

    pub fn borrowed(self, term: &Term) -> TokenStream {
        let place = self.place(term);
        quote_spanned!(located(term.root())=> &#place)
    }

    /// The term as an operand that neither moves its value nor is a reference to it.
    pub fn place(self, term: &Term) -> TokenStream {
        let root = term.root();
        // Parentheses from the macro raise no lint, and these show where the term ends.
        let end = located(&root[root.len().saturating_sub(1)..]);
        let inner = match &term.form {
            Form::Written(tokens @ [name]) if term::field(name, self.row.bindings()).is_some() => {
                let name = stream(tokens);
                return quote_spanned!(span(tokens)=> *#name);
            }
            Form::Part(whole, step) => self.part(whole, step),
            _ => value(term),
        };
        quote_spanned!(end=> (#inner))
    }

    fn part(self, whole: &Term, step: &Step) -> TokenStream {
        let whole = self.place(whole);
        let fields = |position: &Position| {
            let skipped = |count: &usize| (0..*count).map(|_| quote!(_,)).collect::<TokenStream>();
            match position {
                Position::FromStart(index) => [skipped(index), quote!(__part, ..)],
                Position::FromEnd(index) => [quote!(.., __part,), skipped(index)],
                Position::Named(name) => [stream(std::slice::from_ref(name)), quote!(: __part, ..)],
            }
        };
        let (whole, pattern) = match step {
            Step::Length => return quote!((#whole).len()),
            Step::Element(position) => {
                let fields = fields(position);
                (quote!((#whole)[..]), quote!([#(#fields)*]))
            }
            Step::Field(variant, position) => {
                let (variant, fields) = (variant.as_deref().map(value), fields(position));
                let is_named = matches!(position, Position::Named(_));
                (whole, if is_named { quote!(#variant { #(#fields)* }) } else { quote!(#variant(#(#fields)*)) })
            }
        };
        quote!(*match &#whole { #pattern => __part, _ => ::core::unreachable!() })
    }
}

/// A term that is no part of another, as an expression or a pattern.
pub(super) fn value(term: &Term) -> TokenStream {
    match term.form {
        Form::Number(number) => {
            let number = Literal::i128_unsuffixed(number);
            quote!(#number)
        }
        Form::Prelude(name) => {
            let name = Ident::new(name, Span::call_site());
            quote!(::core::prelude::v1::#name)
        }
        _ => stream(term.tokens()),
    }
}

fn span(tokens: &[Token]) -> Span {
    tokens.first().map_or_else(Span::call_site, |token| token.trees[0].span())
}

/// A span of the macro's own, which errors show at `tokens`.
pub(super) fn located(tokens: &[Token]) -> Span {
    Span::call_site().located_at(span(tokens))
}
