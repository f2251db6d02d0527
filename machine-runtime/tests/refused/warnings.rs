//! A fault that release 0.1.0 did not find is a warning whatever the crate denies, and an error in a strict table.

#![deny(warnings, deprecated)]

use machine_runtime::state_machine;

state_machine! {
    machine Lenient { initial: Cart, terminal: [Done], error: () }
    transitions { Cart + Pay => Paying, Paying => Done { action: [charge, notify] } }
    rules { never_twice(charge) }
}

state_machine! {
    machine Strict { initial: Cart, terminal: [Done], error: (), strict: true }
    transitions { Cart + Pay => Paying, Paying => Done { action: [charge, notify] } }
    rules { never_twice(charge) }
}

fn main() {
    let _ = Lenient::new(()).state();
}
