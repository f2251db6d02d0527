//! Machines in a module that forbids lints, where an `allow` of one is an error. The test is that this compiles.

#![forbid(missing_docs, dead_code, deprecated, unused_imports, unused_mut, unreachable_code, non_camel_case_types)]
#![forbid(unused_assignments, unused_labels, non_snake_case)]

use machine_runtime::state_machine;

state_machine! {
    pub machine Public { context: u8, initial: Outer, terminal: [done], error: (), saved: [] }
    events { Go { amount: u32 }, Stop(u8) }
    states { Outer { initial: Inner, states { Inner, Holding(amount: u32) } } }
    actions { take(amount: u32) { undo: give } }
    transitions {
        Inner + Go { amount } => Holding(amount) { guard: *amount > 0, action: [take(amount), greet] }
        Holding + after(1s) => Inner,
        Outer + Stop => done,
    }
}

state_machine! {
    pub machine Regional { initial: Off, terminal: [] }
    states { On(port: u8) { regions { Only { initial: First, states { First, Second } } } } }
    transitions { Off + Go => On.history(1), First + after(1s) => Second { guard: *port > 0 } On + Go => Off }
}

state_machine! {
    machine UnusedRegional { initial: On, terminal: [] }
    states { On { regions { Only { initial: First, states { First, Second } } } } }
    transitions { First + Go => Second { action: greet } }
}

state_machine! {
    machine Unused { initial: A, terminal: [B] }
    events { Go(u8), Stop { why: u8 } }
    transitions { A + Go | Stop => B { action: greet } }
}

state_machine! {
    machine PartlyUsed { initial: A, terminal: [B] }
    events { Go(u8), Stop { why: u8 }, Never }
    transitions { A + _ => B }
}

/// Reads no payload, and makes only some of the events.
pub fn use_partly() -> bool {
    [PartlyUsedEvent::Go(1), PartlyUsedEvent::Stop { why: 1 }].map(|event| PartlyUsed::new(()).fire(event).is_ok())[0]
}
