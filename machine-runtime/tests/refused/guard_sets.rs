//! Sets of guards that are wrong, and the few right ones of which no proof is possible. Each must get an error.

#[path = "../proofs/guards/context.rs"]
mod context;

use context::*;
use machine_runtime::state_machine;

macro_rules! set {
    ($name:ident $(+ $event:ident)?: $($guards:tt)*) => {
        mod $name {
            use super::*;
            set!(@rows [$(+ $event)?] [] $($guards)*);
        }
    };
    (@rows [$($trigger:tt)*] [$($rows:tt)*] [$($guard:tt)*] $($rest:tt)*) => {
        set!(@rows [$($trigger)*] [$($rows)* A $($trigger)* => Z { guard: $($guard)* }] $($rest)*);
    };
    (@rows $trigger:tt [$($rows:tt)*]) => {
        state_machine! { machine Set { context: C, initial: A, terminal: [Z], strict: true } transitions { $($rows)* } }
    };
}

set!(equal_patterns + Go: [matches!(ctx.op, OP_READ)] [matches!(ctx.op, DUP)]);
set!(equal_constants + Go: [ctx.op == OP_READ] [ctx.op == DUP]);
set!(equal_texts + Go: [ctx.name == GET] [ctx.name == FETCH]);
set!(equal_statuses + Go: [ctx.s == Status::OK] [ctx.s == Status::ALL_RIGHT]);
set!(stretches_that_meet + Go: [ctx.n < HIGH] [ctx.n > LOW]);
set!(stretches_apart: [ctx.n <= LOW] [ctx.n >= HIGH]);
set!(not_a_number: [ctx.t < HOT] [ctx.t >= HOT]);
set!(not_a_number_between: [ctx.t < COLD] [ctx.t >= COLD && ctx.t <= HOT] [ctx.t > HOT]);
set!(negative: [ctx.i == 0] [ctx.i > 0]);
set!(negative_remainder: [ctx.i % 2 == 0] [ctx.i % 2 == 1]);
set!(wider_than_a_byte: [matches!(ctx.n, 0..=127)] [matches!(ctx.n, 128..=255)]);
set!(bindings + Go: [matches!(ctx.l, Low)] [matches!(ctx.l, High)]);
set!(misspelt_constant + Go: [matches!(ctx.op, OP_READ)] [matches!(ctx.op, OP_WRTIE)]);
set!(two_paths + Go: [matches!(ctx.l, Level::Low)] [matches!(ctx.l, crate::context::Level::Low)]);
set!(bitwise_not + Go: [!ctx.op == 0] [ctx.op == 255]);
set!(wrapping_literal + Go: [ctx.op as i8 == 0xFF] [(ctx.op as i8) < 0]);
set!(equal_by_hand + Go: [ctx.cipher == Cipher::V1] [ctx.cipher == Cipher::V2]);
set!(fields_equal_by_hand + Go: [ctx.cipher == Cipher::Weak(1)] [ctx.cipher == Cipher::Weak(2)]);
set!(no_collection + Go: [ctx.odd.is_empty()] [ctx.odd.len() > 3]);
set!(both_ends + Go: [matches!(ctx.v[..], [1, ..])] [matches!(ctx.v[..], [.., 2])]);
set!(a_gap_inside: [matches!(ctx.o, Some(0 | 2..))] [ctx.o.is_none()]);

// These hang on how a type orders its values, which nothing shows until the program runs.
set!(ordered_newtypes + Go: [ctx.c < Cents(100)] [ctx.c >= Cents(500)]);
set!(greatest_variant: [ctx.l < Level::High] [ctx.l == Level::High]);
set!(ordered_variants + Go: [ctx.l == Level::Low] [ctx.l >= Level::Mid]);

/// Lints are silent on what another crate's macro writes, so the build compares the values.
macro_rules! written_by_a_macro {
    () => {
        set!(written + Go: [matches!(ctx.s, Status::OK)] [matches!(ctx.s, Status::FINE)]);

        // Without `strict`, the build's own findings are warnings. The lint still speaks here, in the macro's own crate.
        state_machine! {
            machine Lenient { context: C, initial: A, terminal: [Z] }
            transitions {
                A + Name => Z { guard: matches!(ctx.name.as_str(), GET) }
                A + Name => _ { guard: matches!(ctx.name.as_str(), FETCH) }
                A + Cipher => Z { guard: ctx.cipher == Cipher::V1 }
                A + Cipher => _ { guard: ctx.cipher == Cipher::V2 }
            }
        }
    };
}
written_by_a_macro!();

fn main() {}
