//! Public machines of each kind under strict lints. The test is that this compiles, and that clippy passes.

#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications, unused_results, clippy::pedantic)]

use machine_runtime::state_machine;

/// A context.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Data {
    ratio: f64,
    due: Option<std::time::SystemTime>,
}

state_machine! {
    pub machine Plain { context: Data, initial: Outer, terminal: [Done, Failed], error: String }
    events { Go { amount: u32, note: String }, Stop }
    states { Outer { initial: Inner, entry: greet, states { Inner, Checking } } }
    actions { take(amount: u32, note: String) { undo: give } }
    transitions {
        Inner + Go { amount, note } => Checking { guard: *amount > 0, action: [take(amount, note), greet] }
        #[allow(clippy::float_cmp)]
        Checking => Done { guard: ctx.ratio == 0.5, action: greet, fail_state: Failed }
        Outer + Stop => Done,
    }
}

state_machine! {
    pub async machine Waiting { initial: A, terminal: [B] }
    transitions { A + Go => B }
}

state_machine! {
    pub async machine Acting<'a, T> { context: &'a T, initial: A, terminal: [C], error: String }
    transitions { A + Go => B { action: greet } B => C { action: greet } }
}

state_machine! {
    pub durable machine Durable { context: Data, initial: A, terminal: [B] }
    events { Go(u32, String) }
    actions { take(amount: u32, note: String) { undo: give } }
    transitions {
        A + Go(amount, note) => B { guard: *amount > 0 && !note.is_empty(), action: take(amount, note) }
        A + at(ctx.due) => B,
        A + after(30d) => B,
    }
}

#[deprecated]
fn is_old(data: &Data) -> bool {
    data.ratio > 0.0
}

state_machine! {
    pub machine Aging { context: Data, initial: A, terminal: [B] }
    transitions { A + Go => B { guard: is_old(ctx) } }
}

/// Only the user's own uses of a deprecated name are reported.
#[deny(deprecated)]
pub mod retiring {
    machine_runtime::state_machine! {
        pub machine Retiring { initial: A, terminal: [B] }
        events { Go, #[deprecated] Run }
        transitions { A + Go | Run => B }
    }
}

const TRIES: usize = 3;

state_machine! {
    pub durable machine Parent { context: Data, reply: u8, initial: Both, terminal: [Done] }
    indexes { ratio: ctx.ratio.to_bits() }
    children { Parent { cancel: Stop } }
    states { Both { regions { Only { initial: Going, writes: [ratio], states { Going } } } } }
    actions { split { spawns: Parent, retries: TRIES } note(id: String) => ctx.due = id.is_empty().then_some(std::time::UNIX_EPOCH) }
    transitions {
        Going + Split => _ { action: split }
        Going + ended(Parent, child) => _ { guard: child.ctx.ratio > 0.5, action: note(child.id.clone()) }
        Both + Stop => Done,
    }
}
