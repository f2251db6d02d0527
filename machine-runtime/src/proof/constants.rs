//! Comparing a guard's constants while the program is built.
//!
//! A `const` item cannot call `==` or `<` of a trait, so each known type has a [`Scale`] that turns its values into
//! numbers in the same order.

use core::marker::PhantomData;
use core::time::Duration;

/// A type whose constants have a [`Scale`].
pub trait Known {
    /// The parameter of its scale.
    type Unit;
}

/// Reads the constants of one type.
pub struct Scale<Unit>(PhantomData<Unit>);

impl<Unit> Scale<Unit> {
    const NEW: Self = Self(PhantomData);
}

/// Constants as numbers, among all the values of their type.
pub struct Line<const N: usize> {
    /// `None` is NaN.
    points: [Option<i128>; N],
    least: i128,
    greatest: i128,
    has_nan: bool,
}

/// What [`Line::compare`] gives beside -1, 0 and 1.
const UNORDERED: i8 = 2;

impl<const N: usize> Line<N> {
    /// How value number `at` compares with each point, if the type has such a value. The values are each point, the one
    /// above it and the one below it, and then NaN.
    #[must_use]
    pub const fn compare(&self, at: usize) -> Option<[i8; N]> {
        let mut orderings = [UNORDERED; N];
        if at == 3 * N {
            return if self.has_nan { Some(orderings) } else { None };
        }
        // Zero stands in for a NaN, so that some number is tried even if no point is one.
        let point = if let Some(point) = self.points[at / 3] { point } else { 0 };
        let value = match at % 3 {
            _ if self.least > self.greatest => return None,
            0 => point,
            1 if point < self.greatest => point + 1,
            2 if point > self.least => point - 1,
            _ => return None,
        };
        let mut index = 0;
        while index < N {
            if let Some(point) = self.points[index] {
                orderings[index] = (value > point) as i8 - (value < point) as i8;
            }
            index += 1;
        }
        Some(orderings)
    }

    const fn are_distinct(&self) -> bool {
        let mut pair = 0;
        while pair < N * N {
            if let (Some(first), Some(second)) = (self.points[pair / N], self.points[pair % N])
                && first == second
                && pair / N != pair % N
            {
                return false;
            }
            pair += 1;
        }
        true
    }
}

/// How value number `at` of a [`Line`] stands to its [`name`].
#[must_use]
pub const fn relation(at: usize) -> &'static str {
    [" = ", " is just above ", " is just below "][at % 3]
}

/// The point that value number `at` of a [`Line`] is at or next to.
#[must_use]
pub const fn name(at: usize, points: &[&'static str]) -> &'static str {
    if at / 3 < points.len() { points[at / 3] } else { "NaN" }
}

/// Whether so many of `parts` are true.
#[must_use]
pub const fn at_least(needed: usize, mut parts: &[bool]) -> bool {
    let mut count = 0;
    while let [first, rest @ ..] = parts {
        count += *first as usize;
        parts = rest;
    }
    count >= needed
}

/// Each scale: its type, how a `value` among `values` becomes a point, the least and greatest, and whether it has NaN.
macro_rules! scales {
    ($($ty:ty as $unit:ty: |$value:ident, $values:pat_param| $point:expr, $ends:expr, $has_nan:literal;)*) => {$(
        impl Known for $ty {
            type Unit = $unit;
        }

        impl Scale<$unit> {
            /// Where the values lie.
            #[must_use]
            pub const fn line<const N: usize>(&self, values: &[$ty; N]) -> Line<N> {
                let mut points = [None; N];
                let mut index = 0;
                while index < N {
                    let ($value, $values) = (values[index], values);
                    points[index] = $point;
                    index += 1;
                }
                let (least, greatest) = $ends;
                Line { points, least, greatest, has_nan: $has_nan }
            }

            /// Whether no two of the values are equal.
            #[must_use]
            pub const fn are_distinct<const N: usize>(&self, values: &[$ty; N]) -> bool {
                self.line(values).are_distinct()
            }

            /// Whether the scale can read the values.
            #[must_use]
            pub const fn is_known(&self) -> bool {
                true
            }

            /// Makes the code after it dead for this type.
            pub const fn stop_if_known(&self) -> ! {
                unreachable!()
            }
        }
    )*};
}

macro_rules! integer_scales {
    ($($ty:ty)*) => {
        scales! { $($ty as $ty: |value, _| Some(value as i128), (<$ty>::MIN as i128, <$ty>::MAX as i128), false;)* }
    };
}

macro_rules! float_scales {
    ($($ty:ty)*) => {
        scales! {$(
            $ty as $ty: |value, _| {
                // The bits of floats of one sign are in the order of their size.
                let size = value.abs().to_bits() as i128;
                if value.is_nan() { None } else { Some(if value < 0.0 { -size } else { size }) }
            }, (-(<$ty>::INFINITY.to_bits() as i128), <$ty>::INFINITY.to_bits() as i128), true;
        )*}
    };
}

integer_scales!(u8 u16 u32 u64 usize i8 i16 i32 i64 i128 isize);
float_scales!(f32 f64);
scales! {
    u128 as u128: |value, _| Some(value.cast_signed() ^ i128::MIN), (i128::MIN, i128::MAX), false;
    bool as bool: |value, _| Some(value as i128), (0, 1), false;
    char as char: |value, _| Some(without_surrogates(value)), (0, without_surrogates(char::MAX)), false;
    Duration as Duration: |value, _| Some(value.as_nanos().cast_signed()), (0, Duration::MAX.as_nanos().cast_signed()), false;
    &[u8] as &'static [u8]: |value, values| Some(rank(value, values)), (-1, i128::MAX), false;
    &str as &'static str: |value, values| Some(rank(value.as_bytes(), &as_bytes(values))), (-1, i128::MAX), false;
}

const fn without_surrogates(letter: char) -> i128 {
    if letter < '\u{E000}' { letter as i128 } else { letter as i128 - 0x800 }
}

const fn as_bytes<'a, const N: usize>(texts: &[&'a str; N]) -> [&'a [u8]; N] {
    let mut bytes = [b"".as_slice(); N];
    let mut index = 0;
    while index < N {
        bytes[index] = texts[index].as_bytes();
        index += 1;
    }
    bytes
}

/// Twice the number of `others` that come before `text`, which leaves room for the texts between any two.
const fn rank(text: &[u8], mut others: &[&[u8]]) -> i128 {
    let mut rank = 0;
    while let [other, rest @ ..] = others {
        rank += 2 * is_before(other, text) as i128;
        others = rest;
    }
    rank
}

const fn is_before(mut left: &[u8], mut right: &[u8]) -> bool {
    while let ([first, left_rest @ ..], [second, right_rest @ ..]) = (left, right) {
        if *first != *second {
            return *first < *second;
        }
        (left, right) = (left_rest, right_rest);
    }
    !right.is_empty()
}

/// The unit of every type that is not [`Known`].
pub struct Unknown;

impl Scale<Unknown> {
    /// A line with no values. That the type is not known is another assertion's error.
    #[must_use]
    pub const fn line<T, const N: usize>(&self, _: &[T; N]) -> Line<N> {
        Line { points: [None; N], least: 1, greatest: -1, has_nan: false }
    }

    /// This scale sees no two values as equal.
    #[must_use]
    pub const fn are_distinct<T>(&self, _: &T) -> bool {
        true
    }

    /// Whether the scale can read the values.
    #[must_use]
    pub const fn is_known(&self) -> bool {
        false
    }

    /// Leaves the code after it alive.
    pub const fn stop_if_known(&self) {}
}

/// `(&Probe(&value)).scale()` is the scale of any value, since a method that needs no further `&` is found first.
pub struct Probe<'a, T>(pub &'a T);

/// The method of a [`Probe`] of a known type.
pub trait HasScale<Unit> {
    /// The type's scale.
    fn scale(&self) -> Scale<Unit> {
        Scale::NEW
    }
}

impl<T: Known> HasScale<T::Unit> for Probe<'_, T> {}

/// The method of a [`Probe`] of any other type.
pub trait HasNoScale {
    /// A scale that reads nothing.
    fn scale(&self) -> Scale<Unknown> {
        Scale::NEW
    }
}

impl<T> HasNoScale for &Probe<'_, T> {}

/// What the closure would return, since a `const` item cannot call it.
pub const fn returned<Unit>(_: &impl FnOnce() -> Scale<Unit>) -> Scale<Unit> {
    Scale::NEW
}

/// Texts joined, which `panic!` cannot do in a `const` item.
pub struct Message {
    bytes: [u8; 2048],
    length: usize,
}

impl Message {
    /// Joins those of `parts` that there is room for.
    #[must_use]
    pub const fn of(mut parts: &[&str]) -> Self {
        let mut message = Self { bytes: [0; _], length: 0 };
        while let [part, rest @ ..] = parts {
            if let Some((room, _)) = message.bytes.split_at_mut(message.length).1.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                message.length += part.len();
            }
            parts = rest;
        }
        message
    }

    /// The joined text.
    #[must_use]
    pub const fn as_str(&self) -> &str {
        if let Ok(text) = str::from_utf8(self.bytes.split_at(self.length).0) { text } else { "" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The orderings that a line gives are exactly those that the type's `values` have.
    fn assert_exact<T: PartialOrd + core::fmt::Debug>(line: &Line<2>, points: &[T; 2], values: &[T]) {
        let compare =
            |value: &T| points.each_ref().map(|point| value.partial_cmp(point).map_or(UNORDERED, |how| how as i8));
        let tried = || (0..=6).filter_map(|at| line.compare(at));
        assert!(values.iter().all(|value| tried().any(|orderings| orderings == compare(value))), "{points:?}");
        assert!(tried().all(|orderings| values.iter().any(|value| orderings == compare(value))), "{points:?}");
    }

    macro_rules! assert_scale {
        ($unit:ty, $points:expr, $neighbours:expr) => {
            let values = [&$points[..], &$neighbours].concat();
            for points in $points.into_iter().flat_map(|first| $points.map(|second| [first, second])) {
                let scale = Scale::<$unit>::NEW;
                assert_exact(&scale.line(&points), &points, &values);
                assert_eq!(scale.are_distinct(&points), points[0] != points[1]);
            }
        };
    }

    #[test]
    fn a_line_has_a_value_for_each_way_to_compare_and_no_other() {
        assert_scale!(u8, [0, 1, 3, 254, 255], [2, 4]);
        assert_scale!(i8, [-128, -1, 0, 127], [-2, 1]);
        assert_scale!(u128, [0, 1 << 127, (1 << 127) - 1, u128::MAX], [1, u128::MAX - 1]);
        assert_scale!(i128, [i128::MIN, 0, i128::MAX], [-1, 1]);
        assert_scale!(char, ['\0', '\u{D7FF}', '\u{E000}', char::MAX], ['a', '\u{E001}']);
        assert_scale!(Duration, [Duration::ZERO, Duration::from_nanos(1), Duration::MAX], [Duration::from_secs(1)]);
        let tiny = 0.0_f32.next_up();
        assert_scale!(f32, [f32::NEG_INFINITY, -tiny, -0.0, 0.0, tiny, 1.0, f32::INFINITY, f32::NAN], [-1.0, 0.5, 2.0]);
        assert_scale!(&str, ["b", "bb", "c"], ["a", "ba", "bc", "d"]);
    }
}
