//! What tells a guard's variants and constants apart where no lint can, and warns a table that must still compile.

use core::marker::PhantomData;
use core::mem::forget;

/// An answer that the build has computed, as a type. Which of its functions a call finds depends on that answer.
pub struct Is<const ANSWER: bool>;

impl Is<true> {
    /// The guards compare variants with `==`.
    #[deprecated = "two of these rows may both be taken, if this enum's `PartialEq` is written by hand [nondeterministic]\n\
        help: test its variants with `matches!`, or add `strict: true` to have the build confirm that `PartialEq` is derived"]
    pub fn warn_of_variant() {}

    /// The guards name different values.
    pub fn warn_unless_distinct() {}

    /// The value itself.
    pub const fn keep<T>(value: T) -> T {
        value
    }

    /// Makes the code after it dead.
    pub const fn stop() -> ! {
        unreachable!()
    }
}

impl Is<false> {
    /// The guards compare constants with `==`.
    pub fn warn_of_variant() {}

    /// Two of the guards name one value.
    #[deprecated = "two guards name one value in different ways [nondeterministic]\n\
        help: correct one of the names, or give each row a `priority` (the lowest wins)"]
    pub fn warn_unless_distinct() {}

    /// Nothing, in the value's place.
    pub const fn keep<T>(value: T) {
        forget(value);
    }

    /// Leaves the code after it alive.
    pub const fn stop() {}
}

/// What `keep` makes of a `T`.
pub trait Keep<T> {
    /// `T` or `()`.
    type Kept;
}

impl<T> Keep<T> for Is<true> {
    type Kept = T;
}

impl<T> Keep<T> for Is<false> {
    type Kept = ();
}

/// What `Self::Name {}` is when `Name` is no variant.
pub struct NoVariant {}

/// False of a [`NoVariant`], and true of any enum with two values.
pub const fn has_size<T>(value: T) -> bool {
    forget(value);
    size_of::<T>() > 0
}

/// Whether there is room for a `&str` in a `T`.
pub const fn may_hold_text<T, const N: usize>(values: [T; N]) -> bool {
    forget(values);
    size_of::<T>() >= size_of::<&str>() && align_of::<T>() >= align_of::<&str>()
}

/// Compiles only if the two have one type, but for references around the second.
pub fn same_type<T>(_: &T, _: &T) {}

/// The type of the values.
pub const fn type_of<T, const N: usize>(values: [T; N]) -> PhantomData<T> {
    forget(values);
    PhantomData
}

/// Compiles only if the value has that type, but for references around it.
pub fn is_of<T>(_: PhantomData<T>, _: &T) {}
