//! What the proofs about guards assume of types. Generated code calls these functions, in branches that never run, so
//! that rustc refuses a table whose proof does not hold for its types.

pub mod constants;
pub mod variants;

/// The types of which each assumption is true.
mod kind {
    macro_rules! kinds {
        ($($name:ident: $($ty:ty)*,)*) => {$(
            pub trait $name {}
            $(impl $name for $ty {})*
            impl<T: $name + ?Sized> $name for &T {}
        )*};
    }

    kinds! {
        Integer: u8 u16 u32 u64 u128 usize char i8 i16 i32 i64 i128 isize,
        Unsigned: u8 u16 u32 u64 u128 usize char,
        Float: f32 f64,
        Boolean: bool,
        Optional: ,
        Collection: str,
    }

    impl<T> Collection for [T] {}
    impl<T, const N: usize> Collection for [T; N] {}
    impl<T: Collection + ?Sized> Collection for &mut T {}

    /// It compares with a constant of type `Constant` as two such constants do.
    pub trait Alike<Constant> {}
    impl<T> Alike<T> for T {}
    impl<T> Alike<T> for &T {}
    impl Alike<&str> for str {}
    impl Alike<&[u8]> for [u8] {}

    #[cfg(feature = "std")]
    mod heap {
        use std::borrow::Cow;
        use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};

        use super::{Alike, Collection};

        impl Collection for String {}
        impl<T> Collection for Vec<T> {}
        impl<T> Collection for VecDeque<T> {}
        impl<T> Collection for BinaryHeap<T> {}
        impl<T> Collection for BTreeSet<T> {}
        impl<T, S> Collection for HashSet<T, S> {}
        impl<K, V> Collection for BTreeMap<K, V> {}
        impl<K, V, S> Collection for HashMap<K, V, S> {}
        impl<T: Collection + ?Sized> Collection for Box<T> {}
        impl<T: Collection + ToOwned + ?Sized> Collection for Cow<'_, T> {}

        impl Alike<&str> for String {}
        impl Alike<&str> for Cow<'_, str> {}
        impl Alike<&[u8]> for Vec<u8> {}
    }

    /// Its least value is `LEAST`.
    pub trait AtLeast<const LEAST: i128> {}
    /// Its greatest value is `GREATEST`.
    pub trait AtMost<const GREATEST: i128> {}

    macro_rules! bounds {
        ($($ty:ty)*) => {$(
            impl AtLeast<{ <$ty>::MIN as i128 }> for $ty {}
            impl AtMost<{ <$ty>::MAX as i128 }> for $ty {}
        )*};
    }

    bounds!(u8 u16 u32 u64 char i8 i16 i32 i64);
    impl<const LEAST: i128, T: AtLeast<LEAST>> AtLeast<LEAST> for &T {}
    impl<const GREATEST: i128, T: AtMost<GREATEST>> AtMost<GREATEST> for &T {}

    impl<T> Optional for Option<T> {}
    impl<T, E> Optional for Result<T, E> {}

    /// `Borrow` promises that equality is that of the `str`.
    pub trait Text {}
    impl<T: core::borrow::Borrow<str> + ?Sized> Text for T {}
}

/// A module for each claim, since the first line of an error must be a literal and names the claim's tag.
macro_rules! claims {
    ($($(#[$doc:meta])* $claim:ident: $message:literal;)*) => {$(
        $(#[$doc])*
        pub mod $claim {
            assume!($message, integer: Integer, "this is not a primitive integer",
                "help: add a `guard: else` row, give the rows a `priority`, or compare the integer inside");
            assume!($message, unsigned: Unsigned, "this may be negative",
                "help: add a `guard: else` row, or make the guards say what happens below zero");
            assume!($message, float: Float, "this is neither `f32` nor `f64`",
                "help: add a `guard: else` row, or give the rows a `priority`");
            assume!($message, boolean: Boolean, "this is not a `bool`",
                "help: make one of the rows `guard: else`");
            assume!($message, text: Text, "this may not compare as a `str` does",
                "help: compare a `&str`, as with `.as_str()`, or give the rows a `priority`");
            assume!($message, optional: Optional, "this is neither an `Option` nor a `Result`",
                "help: write one guard as the other with `!`, or as `guard: else`");
            assume!($message, collection: Collection, "this is not a string, a slice or, with machine-runtime's `std` feature, a standard collection",
                "help: test its `len()` in each guard, match on a slice of it, or make one of the rows `guard: else`");
            assume_bound!($message, at_least: AtLeast, "this may be less than {BOUND}");
            assume_bound!($message, at_most: AtMost, "this may be greater than {BOUND}");

            /// A type whose constants the build can compare.
            #[diagnostic::on_unimplemented(
                message = $message,
                label = "the build can compare only constants that are numbers, characters, strings or durations",
                note = "help: make one of the rows `guard: else`, or name the values in a `matches!`"
            )]
            pub trait Scaled {}
            #[diagnostic::do_not_recommend]
            impl<T: super::constants::Known> Scaled for T {}

            /// It compares with a constant as that constant's own type does.
            #[diagnostic::on_unimplemented(
                message = $message,
                label = "this may not compare as a `{Constant}` does",
                note = "help: compare a `{Constant}`, or make one of the rows `guard: else`"
            )]
            pub trait Alike<Constant> {}
            #[diagnostic::do_not_recommend]
            impl<T: super::kind::Alike<Constant> + ?Sized, Constant> Alike<Constant> for T {}

            /// Compiles only if the build can read the constant, and the value compares as its type does.
            pub fn alike<T: Alike<Constant> + ?Sized, Constant: Scaled>(_: &T, _: &Constant) {}

            /// Of any two values, one is less than, equal to or greater than the other.
            #[diagnostic::on_unimplemented(
                message = $message,
                label = "this may be neither less, equal nor greater, as NaN is",
                note = "help: make one of the rows `guard: else`, or compare values that implement `Ord`"
            )]
            pub trait Ordered<Other: ?Sized> {}
            #[diagnostic::do_not_recommend]
            impl<T: Ord + ?Sized, Other: Ord + ?Sized> Ordered<Other> for T {}

            /// Compiles only if the two are totally ordered.
            pub fn ordered<T: Ordered<Other> + ?Sized, Other: ?Sized>(_: &T, _: &Other) {}
        }
    )*};
}

macro_rules! assume {
    ($message:literal, $function:ident: $kind:ident, $label:literal, $help:literal) => {
        /// A kind of type that the proof relies on.
        #[diagnostic::on_unimplemented(message = $message, label = $label, note = $help)]
        pub trait $kind {}
        #[diagnostic::do_not_recommend]
        impl<T: super::kind::$kind + ?Sized> $kind for T {}

        /// Compiles only if the value is of that kind.
        pub fn $function<T: $kind + ?Sized>(_: &T) {}
    };
}

macro_rules! assume_bound {
    ($message:literal, $function:ident: $kind:ident, $label:literal) => {
        /// A type that has no value beyond `BOUND`.
        #[diagnostic::on_unimplemented(
                                            message = $message,
                                            label = $label,
                                            note = "help: leave the range open at that end, or add a `guard: else` row"
                                        )]
        pub trait $kind<const BOUND: i128> {}
        #[diagnostic::do_not_recommend]
        impl<const BOUND: i128, T: super::kind::$kind<BOUND>> $kind<BOUND> for T {}

        /// Compiles only if the value's type ends at `BOUND`.
        pub fn $function<const BOUND: i128, T: $kind<BOUND>>(_: &T) {}
    };
}

claims! {
    /// No two rows of a group hold together.
    disjoint: "for a value of type `{Self}`, two of these rows may both be taken [nondeterministic]";
    /// One of a state's triggerless rows always holds.
    total: "for a value of type `{Self}`, these triggerless rows leave a case uncovered [not-total]";
}
