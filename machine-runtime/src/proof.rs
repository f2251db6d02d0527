//! What the proofs about guards assume of types. Generated code calls these functions, in branches that never run, so
//! that rustc refuses a table whose proof does not hold for its types.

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
    }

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

claims! {
    /// No two rows of a group hold together.
    disjoint: "for a value of type `{Self}`, two of these rows may both be taken [nondeterministic]";
    /// One of a state's triggerless rows always holds.
    total: "for a value of type `{Self}`, these triggerless rows leave a case uncovered [not-total]";
}
