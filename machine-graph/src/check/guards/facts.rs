//! What a proof may assume of a subject's type, and the code with which rustc confirms it.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::read::{Atom, Claim};
use super::term::{self, Constant, Term};
use super::tokens::{Token, stream};
use crate::sort;
use crate::table::Binding;

/// A proof drops the facts that it can do without in this order, so the boldest come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    /// It is always less than, equal to or greater than this other term.
    Ordered(usize),
    /// It is one of the variants that the guards name.
    Exhaustive,
    Unsigned,
    /// The variants that the guards name are different ones, and `==` tells them apart.
    Variants,
    Text,
    Boolean,
    Float,
    Integer,
}

impl Kind {
    /// Whether the guards' own tokens all but show it, so that an error may rest on it, which rustc cannot confirm.
    pub fn is_evident(self) -> bool {
        self >= Self::Variants
    }
}

/// A kind of fact, and the term that it is about.
pub(super) type Fact = (Kind, usize);

/// The atom on which each fact is asserted.
pub(super) type Facts = HashMap<Fact, usize>;

/// The variant that an atom tests for.
pub(super) fn variant(atom: &Atom) -> Option<usize> {
    match &atom.claim {
        Claim::Compares { ordering: Ordering::Equal, other, constant: Some(Constant::Variant) } => Some(other.id),
        Claim::Matches { variant, .. } => Some(variant.id),
        Claim::Asks { variant, .. } => Some(*variant),
        _ => None,
    }
}

/// All that may be true of the atoms' types.
pub(super) fn plausible(atoms: &[Atom]) -> Facts {
    let (mut facts, mut refuted) = (Facts::new(), Vec::new());
    let (mut variants, mut floats) = (HashMap::new(), HashMap::new());
    for (index, atom) in atoms.iter().enumerate() {
        let subject = atom.subject.id;
        let mut add = |kind| _ = facts.entry((kind, subject)).or_insert(index);
        if let Some(variant) = variant(atom) {
            add(Kind::Variants);
            if *variants.entry(subject).or_insert(variant) != variant {
                add(Kind::Exhaustive);
            }
        }
        let Claim::Compares { ordering, other, constant } = &atom.claim else { continue };
        match constant {
            Some(Constant::Integer(value)) => {
                add(Kind::Integer);
                add(Kind::Unsigned);
                if *value < 0 || *value == 0 && ordering.is_lt() {
                    refuted.push((Kind::Unsigned, subject));
                }
            }
            Some(Constant::Float(value)) => {
                add(Kind::Float);
                // Two literals may be one number to an `f32`. Adding zero turns -0.0 into 0.0.
                if *floats.entry((subject, (*value as f32 + 0.0).to_bits())).or_insert(*value) != *value {
                    refuted.push((Kind::Float, subject));
                }
            }
            Some(Constant::Text(_)) if ordering.is_eq() => add(Kind::Text),
            Some(Constant::Boolean(_)) if ordering.is_eq() => add(Kind::Boolean),
            _ if ordering.is_ne() => add(Kind::Ordered(other.id)),
            _ => {}
        }
    }
    refuted.iter().for_each(|fact| _ = facts.remove(fact));
    facts
}

/// Statements that compile only if `fact` holds, for the scope of the row of `atoms[index]`.
///
/// `claim` is the module of `__machine` whose messages say what the proof was of.
pub(super) fn assertion(fact: Fact, atoms: &[Atom], index: usize, bindings: &[Binding], claim: &str) -> TokenStream {
    let atom = &atoms[index];
    let subject = place(atom.subject, bindings);
    let confirm = |function: &str, other: Option<TokenStream>| {
        let span = span(atom.subject.tokens);
        let (claim, function) = (Ident::new(claim, Span::call_site()), Ident::new(function, span));
        let start = Span::call_site().located_at(span);
        let arguments = [subject.clone()].into_iter().chain(other).map(|value| quote_spanned!(start=> &#value));
        quote!(__machine::#claim::#function(#(#arguments),*);)
    };
    match (fact.0, &atom.claim) {
        (Kind::Ordered(_), Claim::Compares { other, .. }) => confirm("ordered", Some(place(*other, bindings))),
        (Kind::Unsigned, _) => confirm("unsigned", None),
        (Kind::Integer, _) => confirm("integer", None),
        (Kind::Float, _) => confirm("float", None),
        (Kind::Text, _) => confirm("text", None),
        (Kind::Boolean, _) => confirm("boolean", None),
        _ => {
            let tests: Vec<_> =
                atoms.iter().filter(|test| test.subject.id == fact.1 && variant(test).is_some()).collect();
            let asks = |test: &&Atom| matches!(test.claim, Claim::Asks { .. });
            let mut statements = if tests.iter().any(asks) { confirm("optional", None) } else { TokenStream::new() };
            if !tests.iter().all(asks) {
                statements.extend(distinct_variants(&subject, &tests, fact.0 == Kind::Exhaustive));
            }
            statements
        }
    }
}

fn span(tokens: &[Token]) -> Span {
    tokens.first().map_or_else(Span::call_site, |token| token.trees[0].span())
}

/// The term as an operand that neither moves its value nor is a reference to it.
fn place(term: Term, bindings: &[Binding]) -> TokenStream {
    let tokens = stream(term.tokens);
    match term.tokens {
        [name] if term::field(name, bindings).is_some() => quote_spanned!(span(term.tokens)=> *#tokens),
        _ => {
            // Parentheses from the macro raise no lint, and these show where the term ends.
            let span = Span::call_site().located_at(span(&term.tokens[term.tokens.len().saturating_sub(1)..]));
            quote_spanned!(span=> (#tokens))
        }
    }
}

/// A `match` with an arm for each variant. Two names for one value make an arm unreachable.
fn distinct_variants(subject: &TokenStream, tests: &[&Atom], exhaustive: bool) -> TokenStream {
    let (mut seen, mut arms, mut derived) = (HashSet::new(), Vec::new(), None);
    for test in tests {
        let (path, has_fields) = match &test.claim {
            Claim::Matches { variant, has_fields } => (stream(variant.tokens), *has_fields),
            Claim::Asks { name, .. } => {
                let variant = Ident::new(name, Span::call_site());
                (quote!(::core::prelude::v1::#variant), true)
            }
            Claim::Compares { other, .. } => {
                let path = stream(other.tokens);
                // A name in capitals is a constant, whose type need not be the one before it.
                if let [ty @ .., _, last] = other.tokens
                    && last.text.contains(char::is_lowercase)
                    && !ty.last().is_some_and(|name| name.is("Option"))
                {
                    // Only a constant whose `PartialEq` is derived can be a pattern.
                    let ty = stream(ty);
                    let name = Ident::new("COMPARED_IN_A_GUARD", Span::call_site().located_at(span(other.tokens)));
                    derived
                        .get_or_insert(quote!({ const #name: #ty = #path; let _ = ::core::matches!(#path, #name); }));
                }
                (path, false)
            }
            Claim::Holds => continue,
        };
        if seen.insert(variant(test)) {
            arms.push((!has_fields, if has_fields { quote!(#path { .. }) } else { path }));
        }
    }
    // A constant may be one value of a variant with fields, which only shows if the constant comes later.
    sort::by_key(&mut arms, |(is_one_value, _)| *is_one_value);
    let patterns = arms.into_iter().map(|(_, pattern)| pattern);
    let others = (!exhaustive).then(|| quote!(_ => {}));
    quote! {
        #derived
        #[deny(unreachable_patterns, reason = "two guards name one value in different ways [nondeterministic]")]
        match #subject { #(#patterns => {})* #others }
    }
}
