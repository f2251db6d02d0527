//! The code that confirms that guards name different variants or constants, and that `==` tells those apart.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::confirm::{Confirmation, Scope, located, value};
use super::constants::scale_of_values;
use super::equality::is_prelude;
use super::facts;
use super::read::{Atom, Claim};
use super::term::{self, Term};
use super::tokens::{Kind, Token, stream};
use crate::sort;
use crate::table::Trigger;

const SAME_VALUE: &str = "two guards name one value in different ways [nondeterministic]";
const BINDS: &str = "a name in a guard's pattern is no constant, so it matches every value [nondeterministic]";

/// A variant or constant that a guard names.
struct Arm<'a> {
    name: &'a Term<'a>,
    has_fields: bool,
}

impl Arm<'_> {
    fn pattern(&self) -> TokenStream {
        let path = value(self.name);
        if self.has_fields { quote!(#path { .. }) } else { path }
    }
}

pub(super) fn confirm(scope: Scope, subject: &Term, atoms: &[Atom], exhaustive: bool) -> Confirmation {
    let (mut seen, mut arms, mut compared) = (HashSet::new(), Vec::new(), Vec::new());
    let (mut asks, mut only_asks) = (false, true);
    for atom in atoms.iter().filter(|atom| atom.subject.id == subject.id) {
        let Some(name) = facts::variant(atom) else { continue };
        let has_fields = match atom.claim {
            Claim::Matches { has_fields, .. } => has_fields,
            Claim::Compares { .. } => {
                compared.push(name.tokens());
                false
            }
            _ => true,
        };
        let is_asked = matches!(atom.claim, Claim::Asks { .. });
        (asks, only_asks) = (asks || is_asked, only_asks && is_asked);
        if seen.insert(name.id) {
            arms.push(Arm { name, has_fields });
        }
    }
    // A constant may be one value of a variant with fields, which only shows if the constant comes later.
    sort::by_key(&mut arms, |arm| !arm.has_fields);

    let mut tokens = if asks { scope.call("optional", &[subject]) } else { TokenStream::new() };
    if !only_asks {
        tokens.extend(derived(scope, &compared));
        tokens.extend(distinct_by_lint(scope, subject, &arms, exhaustive));
        let paths = || arms.iter().map(|arm| arm.name.tokens());
        if arms.len() > 1 && paths().any(|path| !is_prelude(path) && path.iter().any(is_from_macro)) {
            tokens.extend(distinct_by_value(scope, subject, &arms));
        }
    }
    let what = if exhaustive { "are different, and all that it has" } else { "are different" };
    (format!("the values named for `{}` {what}", subject.text()), tokens)
}

/// A constant by this name is used as a pattern, which only one whose type derives `PartialEq` can be.
pub(super) fn compared_constant(at: &[Token]) -> Ident {
    Ident::new("COMPARED_IN_A_GUARD", located(at))
}

/// Confirms that `==` is derived. The patterns do that for each constant, which leaves the variants of an enum.
fn derived(scope: Scope, compared: &[&[Token]]) -> TokenStream {
    let owned = compared.iter().filter_map(|path| Some((*path, term::owner(path)?)));
    let owned: Vec<_> = owned.filter(|(_, ty)| !ty[ty.len() - 1].is("Option")).collect();
    let is_camel_case = |path: &[Token]| term::is_path(path) && path[path.len() - 1].text.contains(char::is_lowercase);
    if let Some((path, ty)) = owned.iter().find(|(path, _)| is_camel_case(path)) {
        let (name, ty, path) = (compared_constant(path), stream(ty), stream(path));
        return quote!({ const #name: #ty = #path; let _ = ::core::matches!(#path, #name); });
    }
    let mut seen = HashSet::new();
    let once = owned.iter().filter(|(path, _)| seen.insert(path.iter().map(|token| &*token.text).collect::<String>()));
    let once: Vec<_> = once.collect();
    let Some((first, _)) = once.first() else { return TokenStream::new() };
    if scope.is_lenient {
        // Nothing short of an error shows that `PartialEq` is written by hand, so any enum gets the warning.
        let probes = once.iter().map(|(path, ty)| is_variant(path, ty));
        let warn = quote_spanned!(located(first)=> warn_of_variant);
        return quote!({
            const __HAS_VARIANT: bool = false #(|| #probes)*;
            #[warn(warnings, deprecated)]
            let () = __machine::variants::Is::<__HAS_VARIANT>::#warn();
        });
    }
    let confirm = |(path, ty): &&(&[Token], &[Token])| {
        let (name, is_variant) = (compared_constant(path), is_variant(path, ty));
        let (answer, ty, path) = (quote!(__machine::variants::Is::<__IS_VARIANT>), stream(ty), stream(path));
        quote!({
            const __IS_VARIANT: bool = #is_variant;
            const #name: <#answer as __machine::variants::Keep<#ty>>::Kept = #answer::keep(#path);
            let _ = ::core::matches!(#name, #name);
        })
    };
    once.iter().map(confirm).collect()
}

/// An expression that tells whether `path` is a variant of `ty`, or a constant, which may be of any type.
fn is_variant(path: &[Token], ty: &[Token]) -> TokenStream {
    let (mut name, ty) = (path[path.len() - 1].trees[0].clone(), stream(ty));
    name.set_span(Span::call_site());
    // `Self::Name {}` is the variant of that name if there is one, and otherwise the associated type.
    quote!({
        trait __Probe {
            type #name;
            const IS_VARIANT: bool;
        }
        impl __Probe for #ty {
            type #name = __machine::variants::NoVariant;
            const IS_VARIANT: bool = __machine::variants::has_size(Self::#name {});
        }
        <#ty as __Probe>::IS_VARIANT
    })
}

/// A `match` with an arm for each name. Two names for one value make an arm unreachable.
fn distinct_by_lint(scope: Scope, subject: &Term, arms: &[Arm], exhaustive: bool) -> TokenStream {
    let (place, patterns) = (scope.place(subject), arms.iter().map(Arm::pattern));
    let others = (!exhaustive).then(|| quote!(_ => {}));
    let mut tokens = quote! {
        #[deny(unreachable_patterns, reason = #SAME_VALUE)]
        match #place { #(#patterns => {})* #others }
    };
    // A misspelt constant is a binding, which hides no arm when it is the last.
    if let [_, .., last] = arms
        && let [name] = last.name.tokens()
        && !last.has_fields
        && !is_prelude(last.name.tokens())
    {
        let level = if scope.is_lenient {
            quote!(warn(warnings, unreachable_patterns, reason = #BINDS))
        } else {
            quote!(deny(unreachable_patterns, reason = #BINDS))
        };
        let (last, others) = (last.pattern(), quote_spanned!(name.trees[0].span()=> _ => {}));
        tokens.extend(quote!(#[#level] match #place { #last => {} #others }));
    }
    tokens
}

/// Whether a macro wrote it, so that lints may be silent on it. Only a span's debug form shows that: the number of
/// its expansion comes first, and is 0 for source code.
fn is_from_macro(token: &Token) -> bool {
    let span = format!("{:?}", token.trees[0].span());
    span.starts_with('#') && !span.starts_with("#0 ")
}

/// Has the build compare the values themselves, which needs no lint.
fn distinct_by_value(scope: Scope, subject: &Term, arms: &[Arm]) -> TokenStream {
    let (with_fields, single) = arms.split_at(arms.partition_point(|arm| arm.has_fields));
    let at = located(subject.root());
    let report = |distinct: TokenStream| {
        if scope.is_lenient {
            let warn = quote_spanned!(at=> warn_unless_distinct);
            quote!(#[warn(warnings, deprecated)] let () = __machine::variants::Is::<{ #distinct }>::#warn();)
        } else {
            quote_spanned!(at=> const _: () = ::core::assert!(#distinct, #SAME_VALUE);)
        }
    };
    // No value of a variant with fields is at hand, but two paths to one end alike.
    let mut last_names = HashSet::new();
    if !with_fields.iter().all(|arm| last_names.insert(arm.name.text().rsplit("::").next().map(String::from))) {
        return report(quote!(false));
    }
    if single.is_empty() {
        return TokenStream::new();
    }
    let (values, place) = (single.iter().map(Arm::pattern), scope.place(subject));
    let values = quote!(let __values = [#(#values),*];);
    let Some(parameters) = parameters(scope, subject) else {
        let compare = compare(arms, &quote!(false));
        let assert = quote_spanned!(at=> ::core::assert!(__distinct, #SAME_VALUE););
        return quote!(__machine::variants::is_of(const { #values #compare #assert __machine::variants::type_of(__values) }, &#place););
    };
    // The closure is never called. It gives the values the subject's type, which a generic enum needs.
    let values = quote!(#values let _ = |#parameters| __machine::variants::same_type(&__values[0], &#place););
    let is_lenient = scope.is_lenient;
    let (compare, report) = (compare(arms, &quote!(__SKIP)), report(quote!(__DISTINCT)));
    quote!({
        const __SKIP: bool = { #values __machine::variants::may_hold_text(__values) && #is_lenient };
        const __DISTINCT: bool = { #values #compare __machine::variants::type_of(__values); __distinct };
        #report
    })
}

/// Statements that set `__distinct` to whether each of `__values` matches its own arm first.
///
/// A constant cannot match on a `str`, even in a branch that is not taken, unless a call that never returns is before it.
fn compare(arms: &[Arm], skip: &TokenStream) -> TokenStream {
    let with_fields = arms.partition_point(|arm| arm.has_fields);
    let patterns = arms.iter().map(Arm::pattern);
    let owners = (0..arms.len()).map(|arm| arm.checked_sub(with_fields).unwrap_or(arms.len()));
    let scale = scale_of_values();
    quote! {
        let __scale = #scale;
        let mut __distinct = __scale.are_distinct(&__values);
        if !__scale.is_known() && !#skip {
            __scale.stop_if_known();
            __machine::variants::Is::<#skip>::stop();
            let mut __index = 0;
            while __index < __values.len() {
                __distinct &= __index == match __values[__index] { #(#patterns => #owners,)* _ => usize::MAX };
                __index += 1;
            }
        }
    }
}

/// The parameters of a closure in which `subject` means what it does in the guard, if a `const` item can name them.
fn parameters(scope: Scope, subject: &Term) -> Option<TokenStream> {
    let Scope { table, row, .. } = scope;
    let is_access =
        |token: &Token| token.kind == Kind::Word || token.is(".") || token.is("(") && token.inner.is_empty();
    let mut tokens = subject.root().iter().skip_while(|token| token.is("*"));
    let first = tokens.next().filter(|_| table.generics.parameters.is_empty())?;
    if !tokens.all(is_access) {
        return None;
    }
    let ty = match (term::field(first, row.bindings()), &row.trigger) {
        (Some(field), Trigger::Event { name, .. }) => {
            let fields = &table.events.as_ref()?.iter().find(|event| event.name == *name)?.fields;
            let named = fields.iter().find(|other| other.name.as_ref().is_some_and(|name| *name.text == *field));
            &named.or_else(|| fields.get(field.parse::<usize>().ok()?))?.ty
        }
        _ => &table.context.as_ref().filter(|_| first.is("ctx"))?.value,
    };
    let (name, ty) = (&first.trees[0], &ty.tokens);
    Some(quote!(#name: &#ty))
}
