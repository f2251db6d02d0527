//! What a proof may assume of a subject's type.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::equality::is_prelude;
use super::read::{Atom, Claim, Depth};
use super::term::{self, Constant, Form, Step, Term};
use super::tokens;

/// A proof drops the facts that it can do without in this order, so the boldest come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    /// It is always less than, equal to or greater than this other term.
    Ordered(usize),
    /// It is the length of an array, which every slice pattern on it fits.
    Fits,
    /// Its type has no value above the greatest literal that it is compared with.
    AtMost,
    /// Its type has no value below the least literal that it is compared with.
    AtLeast,
    /// It is one of the variants that the guards name.
    Exhaustive,
    Unsigned,
    /// The variants that the guards name are different ones, and `==` tells them apart.
    Variants,
    /// It is a remainder or the masked bits of a primitive integer.
    Limited,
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
pub(super) fn variant<'a>(atom: &'a Atom<'a>) -> Option<&'a Term<'a>> {
    match &atom.claim {
        Claim::Compares { ordering: Ordering::Equal, other, constant: Some(Constant::Variant) } => Some(other),
        Claim::Matches { variant, .. } | Claim::Asks { variant, .. } => Some(variant),
        _ => None,
    }
}

/// All that may be true of the atoms' types.
pub(super) fn plausible(atoms: &[Atom], depth: Depth) -> Facts {
    let (mut facts, mut refuted) = (Facts::new(), Vec::new());
    let (mut variants, mut floats) = (HashMap::new(), HashMap::new());
    for (index, atom) in atoms.iter().enumerate() {
        let subject = atom.subject.id;
        let mut add = |kind| _ = facts.entry((kind, subject)).or_insert(index);
        if let Some(variant) = variant(atom) {
            add(Kind::Variants);
            if *variants.entry(subject).or_insert(variant.id) != variant.id || depth >= Depth::Nested && is_struct(atom)
            {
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
    if depth >= Depth::Nested {
        add_bounds(atoms, depth, &mut facts);
    }
    facts
}

/// Whether the pattern may name a struct, which is its own only variant.
fn is_struct(atom: &Atom) -> bool {
    let Claim::Matches { variant, has_fields: true } = &atom.claim else { return false };
    let path = variant.tokens();
    !path.is_empty() && !is_prelude(path) && term::owner(path).is_none()
}

/// The literal that `atom` compares its subject with, and how.
pub(super) fn integer(atom: &Atom) -> Option<(i128, Ordering)> {
    match atom.claim {
        Claim::Compares { ordering, constant: Some(Constant::Integer(value)), .. } => Some((value, ordering)),
        _ => None,
    }
}

/// The test of the term `length` that implies those of all the slice patterns, which one array can fit only so.
pub(super) fn array_shape(atoms: &[Atom], length: usize) -> Option<(i128, Ordering)> {
    let is_shape = |atom: &&Atom| atom.subject.id == length && matches!(atom.subject.form, Form::Part(..));
    let shapes = || atoms.iter().filter(is_shape).filter_map(integer);
    match shapes().find(|(_, ordering)| ordering.is_eq()) {
        Some(exact) => shapes().all(|(count, ordering)| exact.0.cmp(&count) == ordering).then_some(exact),
        None => shapes().max(),
    }
}

/// Adds the facts that cut the range of an integer short.
fn add_bounds(atoms: &[Atom], depth: Depth, facts: &mut Facts) {
    let mut measured = HashSet::new();
    let mut extremes: HashMap<usize, [usize; 2]> = HashMap::new();
    for (index, atom) in atoms.iter().enumerate().filter(|(_, atom)| integer(atom).is_some()) {
        let [least, greatest] = extremes.entry(atom.subject.id).or_insert([index; 2]);
        if integer(atom) < integer(&atoms[*least]) {
            *least = index;
        }
        if integer(atom) > integer(&atoms[*greatest]) {
            *greatest = index;
        }
        if term::limits(atom.subject.tokens()).is_some() {
            facts.entry((Kind::Limited, atom.subject.id)).or_insert(index);
        }
        // What an index or a call gives is a slice, and not an array.
        if let Form::Part(whole, Step::Length) = &atom.subject.form
            && depth == Depth::Nested
            && whole.tokens().last().is_none_or(|last| last.kind != tokens::Kind::Group)
            && measured.insert(atom.subject.id)
            && array_shape(atoms, atom.subject.id).is_some()
        {
            facts.insert((Kind::Fits, atom.subject.id), index);
        }
    }
    let is_signed_end = |value: i128| [7, 15, 31, 63].iter().any(|bits| value == 1 << bits);
    let is_unsigned_end = |value: i128| [8, 16, 32, 64].iter().any(|bits| value == 1 << bits) || value == 0x11_0000;
    for (subject, [least, greatest]) in extremes {
        if integer(&atoms[least]).is_some_and(|(value, ordering)| !ordering.is_lt() && is_signed_end(-value)) {
            facts.insert((Kind::AtLeast, subject), least);
        }
        let is_end = |value: i128| is_signed_end(value + 1) || is_unsigned_end(value + 1);
        if integer(&atoms[greatest]).is_some_and(|(value, ordering)| !ordering.is_gt() && is_end(value)) {
            facts.insert((Kind::AtMost, subject), greatest);
        }
    }
}

/// Keeps the facts that the tokens all but show. With `prelude`, these include that an `Option` is `Some` or `None`.
pub(super) fn evident(facts: &Facts, atoms: &[Atom], prelude: bool) -> Facts {
    let is_optional = |subject: usize| {
        let mut variants = atoms.iter().filter(|atom| atom.subject.id == subject).filter_map(variant);
        variants.all(|variant| matches!(variant.form, Form::Prelude(_)) || is_prelude(variant.tokens()))
    };
    let is_length = |atom: usize| matches!(atoms[atom].subject.form, Form::Part(_, Step::Length));
    let mut evident = facts.clone();
    evident.retain(|&(kind, subject), atom| match kind {
        Kind::Exhaustive => prelude && is_optional(subject),
        Kind::Unsigned => is_length(*atom),
        _ => kind.is_evident(),
    });
    evident
}
