//! Sets of guards that are right, so that they must compile. `tests/refused/guard_sets.rs` has the wrong ones.

#![allow(clippy::style, clippy::complexity, reason = "the guards are written in each way that people write them")]

mod context;

use machine_runtime::state_machine;

use self::context::*;

/// Each field runs through values at and beside those that the guards name.
fn contexts() -> impl Iterator<Item = C> {
    fn pick<T: Clone>(turn: usize, values: &[T]) -> T {
        values[turn % values.len()].clone()
    }
    (0..1_000).map(|turn| C {
        n: pick(turn, &[0, 1, 2, 3, 9, 10, 11, 19, 20, 21, 1_000]),
        i: pick(turn, &[-3, -1, 0, 1, 2]),
        t: pick(turn, &[-9.0, COLD, 18.0, 22.5, HOT, 99.0, f32::NAN]),
        d: Duration::from_millis(pick(turn, &[0, 49, 50, 1_000, 5_000])),
        o: pick(turn, &[None, Some(0), Some(1), Some(2), Some(4)]),
        v: pick(turn, &[&b""[..], &[1], &[2, 1], &[1, 2, 2, 2], b"GET", b"PUT", b"GET /"]).to_vec(),
        c: Cents(pick(turn, &[0, 100, 500])),
        s: Status(pick(turn, &[200, 201, 404])),
        l: pick(turn, &[Level::Low, Level::Mid, Level::High]),
        b: turn % 2 == 0,
        op: pick(turn, &[0, 1, 2, 3, 127, 128, 255]),
        name: pick(turn, &["", "a", "b", GET, PUT]).into(),
        k: pick(turn, &[Key::Char('q'), Key::Char('p'), Key::Esc]),
        r: pick(turn, &[Ok(0), Ok(255), Err(Level::Low), Err(Level::High)]),
        ob: pick(turn, &[None, Some(false), Some(true)]),
        pair: (pick(turn, &[0, 1, 2]), turn % 2 == 0),
        two: [pick(turn, &[0, 1, 255]), 0],
        p: Point { x: pick(turn, &[-128, -1, 0, 1, 127]), y: turn % 2 == 0 },
        letter: pick(turn, &['a', 'm', 'n', char::MAX]),
        mime: pick(turn, &[Mime::HTML, Mime::CSS]),
        slot: pick(turn, &[Slot::Empty, Slot::Closed, Slot::Full(String::new())]),
        version: pick(turn, &[Version::V1, Version::V2]),
        cipher: Cipher::V1,
        odd: Odd,
    })
}

/// Each set is a machine, and a test that it is right: a `total` set is triggerless, and a `disjoint` one has an event.
macro_rules! sets {
    ($ctx:ident; $($kind:ident $name:ident: $([$($guard:tt)*])*;)*) => {$(
        mod $name {
            use super::*;

            sets!(@$kind $([$($guard)*])*);

            #[test]
            fn is_right() {
                let holding = contexts().map(|$ctx| [$($($guard)*),*].into_iter().filter(|holds| *holds).count());
                let holding: Vec<_> = holding.collect();
                assert_eq!(holding.iter().max(), Some(&1));
                assert!(stringify!($kind) == "disjoint" || !holding.contains(&0));
            }
        }
    )*};
    (@disjoint $([$($guard:tt)*])*) => {
        state_machine! {
            machine Set { context: C, initial: A, terminal: [Z], strict: true }
            transitions { $(A + Go => Z { guard: $($guard)* })* }
        }
    };
    (@total $([$($guard:tt)*])*) => {
        state_machine! {
            machine Set { context: C, initial: A, terminal: [Z], strict: true }
            transitions { $(A => Z { guard: $($guard)* })* }
        }
    };
}

sets! { ctx;
    total one_constant: [ctx.n < MAX] [ctx.n >= MAX];
    disjoint equal_to_constants: [ctx.op == OP_READ] [ctx.op == OP_WRITE];
    disjoint constant_patterns: [matches!(ctx.op, OP_READ)] [matches!(ctx.op, OP_WRITE)];
    disjoint constants_and_literals: [matches!(ctx.op, OP_READ)] [OP_WRITE == ctx.op] [matches!(ctx.op, 0 | 3..)];
    total three_stretches: [ctx.n < LOW] [ctx.n >= LOW && ctx.n <= HIGH] [ctx.n > HIGH];
    total constant_ranges: [matches!(ctx.n, ..LOW)] [matches!(ctx.n, LOW..=HIGH)] [ctx.n > HIGH];
    total constants_and_a_flag: [ctx.n < LOW && ctx.b] [ctx.n > HIGH || !ctx.b] [(LOW..=HIGH).contains(&ctx.n) && ctx.b];
    disjoint constants_of_two_subjects: [ctx.n < LOW && ctx.op == OP_READ] [ctx.n > HIGH] [ctx.n < MAX && ctx.op == OP_WRITE];
    total constant_arithmetic: [ctx.n < LOW - 1] [ctx.n == LOW - 1] [ctx.n >= LOW];
    disjoint associated_constants: [ctx.s == Status::OK] [ctx.s == Status::CREATED];
    disjoint associated_constants_in_words: [ctx.s == Status::OK] [ctx.s == Status::NOT_FOUND];
    total variants_in_capitals: [ctx.version == Version::V1] [ctx.version == Version::V2];
    disjoint text_constants: [ctx.name == GET] [ctx.name == PUT] [ctx.name == "a"];
    total all_of_a_byte: [matches!(ctx.op, 0..=127)] [matches!(ctx.op, 128..=255)];
    total all_of_a_signed_byte: [matches!(ctx.p.x, -128..=-1)] [matches!(ctx.p.x, 0..=127)];
    total up_to_the_greatest: [ctx.op < u8::MAX] [ctx.op == u8::MAX];
    total all_letters: [matches!(ctx.letter, '\0'..='m')] [matches!(ctx.letter, 'n'..=char::MAX)];
    total literal_range: [(0..10).contains(&ctx.n)] [ctx.n >= 10];
    total range_and_its_negation: [(LOW..HIGH).contains(&ctx.n)] [!(LOW..HIGH).contains(&ctx.n)];
    disjoint floats: [ctx.t < 18.0] [ctx.t > 22.5];
    disjoint one_float_constant: [ctx.t < HOT] [ctx.t >= HOT];
    disjoint float_constants: [ctx.t < COLD] [ctx.t > HOT] [ctx.t == 18.0];
    total one_duration: [ctx.d < LIMIT] [ctx.d >= LIMIT];
    disjoint durations: [ctx.d < Duration::from_millis(50)] [ctx.d >= Duration::from_secs(1)];
    disjoint milliseconds: [ctx.d.as_millis() < 50] [ctx.d.as_millis() >= 1000];
    total no_negative_duration: [ctx.d == Duration::ZERO] [ctx.d > Duration::ZERO];
    total some_or_none: [ctx.o.is_some()] [ctx.o.is_none()];
    disjoint equal_to_some: [ctx.o == Some(1)] [ctx.o == Some(2)];
    disjoint constants_in_some: [ctx.o == Some(MAX)] [matches!(ctx.o, Some(..MAX))] [Some(LOW) == ctx.o];
    disjoint ranges_in_some: [matches!(ctx.o, Some(0))] [matches!(ctx.o, Some(1..))];
    disjoint some_and: [ctx.o.is_some_and(|n| n > 3)] [ctx.o.is_none()];
    total closures: [ctx.o.is_some_and(|n| n > 3)] [ctx.o.is_none_or(|m| m <= 3)];
    total binding_in_some: [matches!(ctx.o, Some(_n))] [matches!(ctx.o, None)];
    total pattern_with_a_condition: [matches!(ctx.o, Some(n) if n > 3)] [matches!(ctx.o, Some(0..=3) | None)];
    total optional_flag: [ctx.ob == Some(true)] [matches!(ctx.ob, Some(false))] [ctx.ob.is_none()];
    total nested_results: [matches!(ctx.r, Ok(0) | Err(Level::Low))] [matches!(ctx.r, Ok(1..=255) | Err(Level::Mid | Level::High))];
    disjoint keys: [matches!(ctx.k, Key::Char('q'))] [matches!(ctx.k, Key::Char('p'))];
    disjoint equal_to_keys: [ctx.k == Key::Char('q')] [ctx.k == Key::Esc];
    disjoint equal_to_newtypes: [ctx.c == Cents(100)] [ctx.c == Cents(500)];
    total struct_patterns: [matches!(ctx.p, Point { x: ..0, .. })] [matches!(ctx.p, Point { x: 0.., y: true })] [matches!(ctx.p, Point { y: false, x: 0.. })];
    total tuple_patterns: [matches!(ctx.pair, (0, _))] [matches!(ctx.pair, (1.., true))] [matches!(ctx.pair, (1.., .., false))];
    disjoint equal_to_tuples: [ctx.pair == (1, true)] [ctx.pair == (1, false)] [ctx.pair == (2, ctx.b)];
    disjoint written_tuples: [(ctx.op, ctx.b) == (1, true)] [(ctx.op, ctx.b) == (2, true)] [!ctx.b];
    disjoint empty_or_long: [ctx.v.is_empty()] [ctx.v.len() > 3];
    total lengths: [ctx.v.len() < 4] [ctx.v.len() >= 4];
    disjoint first_elements: [matches!(ctx.v[..], [1, ..])] [matches!(ctx.v[..], [2, ..])];
    disjoint last_elements: [matches!(ctx.v[..], [.., 2])] [matches!(ctx.v[..], [1])] [matches!(ctx.v[..], [2, .., 1])];
    total slice_lengths: [ctx.v.is_empty()] [matches!(ctx.v.as_slice(), [_])] [matches!(&ctx.v[..], [_, _, ..])];
    total arrays: [matches!(ctx.two, [0, _])] [matches!(ctx.two, [1..=255, ..])];
    disjoint byte_string_patterns: [matches!(&ctx.v[..], b"GET")] [matches!(&ctx.v[..], b"PUT" | [1, ..])];
    disjoint byte_strings: [ctx.v == b"GET"] [ctx.v == b"PUT"] [ctx.v.starts_with(b"GET ")] [ctx.v == [1]];
    disjoint texts: [ctx.name == "a"] [ctx.name == "b"];
    disjoint text_or_empty: [ctx.name == "a"] [ctx.name.is_empty()];
    total one_newtype: [ctx.c < Cents(100)] [ctx.c >= Cents(100)];
    disjoint inside_a_newtype: [ctx.c.0 < 100] [ctx.c.0 >= 500];
    total a_bit: [ctx.op & 0x80 == 0] [ctx.op & 0x80 != 0];
    total both_values_of_a_bit: [ctx.op & 0x80 == 0] [ctx.op & 0x80 == 0x80];
    total even_or_odd: [ctx.n % 2 == 0] [ctx.n % 2 == 1];
    total signed_remainders: [ctx.i % 2 == 0] [ctx.i % 2 == 1] [ctx.i % 2 == -1];
    total a_sum: [ctx.n + 1 < MAX] [ctx.n + 1 >= MAX];
    total an_ordering: [ctx.n.cmp(&MAX) == std::cmp::Ordering::Less] [ctx.n.cmp(&MAX) != std::cmp::Ordering::Less];
}

/// Names that a macro writes are compared by value, which must not trouble any type that could be matched on before.
macro_rules! written_by_a_macro {
    () => {
        state_machine! {
            machine Written { context: C, initial: A, terminal: [Z] }
            events { Op, Name, Media, Slot, Key, Given(Slot<u8>), Cloned }
            transitions {
                A + Op => Z { guard: matches!(ctx.op, OP_READ) }
                A + Op => _ { guard: matches!(ctx.op, OP_WRITE) }
                A + Name => Z { guard: matches!(ctx.name.as_str(), GET) }
                A + Name => _ { guard: matches!(ctx.name.as_str(), PUT) }
                A + Media => Z { guard: ctx.mime == Mime::HTML }
                A + Media => _ { guard: ctx.mime == Mime::CSS }
                A + Slot => Z { guard: matches!(ctx.slot, Slot::Empty | Slot::Full(_)) }
                A + Slot => _ { guard: matches!(ctx.slot, Slot::Closed) }
                A + Key => Z { guard: matches!(ctx.k, QUIT) }
                A + Key => _ { guard: matches!(ctx.k, Key::Esc) }
                A + Given(slot) => Z { guard: matches!(slot, Slot::Empty) }
                A + Given(other) => _ { guard: matches!(other, Slot::Closed) }
                A + Cloned => Z { guard: matches!(Clone::clone(&ctx.slot), Slot::Empty) }
                A + Cloned => _ { guard: matches!(Clone::clone(&ctx.slot), Slot::Closed) }
            }
        }

        state_machine! {
            machine Generic<T> { context: Slot<T>, initial: A, terminal: [Z] }
            transitions {
                A + Go => Z { guard: matches!(ctx, Slot::Empty) }
                A + Go => _ { guard: matches!(ctx, Slot::Closed) }
            }
        }
    };
}

written_by_a_macro!();

#[test]
fn a_table_that_a_macro_writes_takes_the_row_whose_guard_holds() {
    for ctx in contexts().take(10) {
        let finishes = |event| Written::next(WrittenState::A, &event, &ctx) == Ok(WrittenState::Z);
        assert_eq!(finishes(WrittenEvent::Op), ctx.op == OP_READ);
        assert_eq!(finishes(WrittenEvent::Name), ctx.name == GET);
        assert_eq!(finishes(WrittenEvent::Cloned), matches!(ctx.slot, Slot::Empty));
    }
    assert_eq!(Generic::next(GenericState::A, &GenericEvent::Go, &Slot::<u8>::Closed), Ok(GenericState::A));
}
