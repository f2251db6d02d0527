//! A capital in a trigger's pattern that names nothing. Left to itself, rustc would bind it and match every payload.

use machine_runtime::state_machine;

const CONNACK: u8 = 2;

state_machine! {
    machine Misspelt { initial: Off, terminal: [Up] }
    events { Code(u8), Pick(Option<u8>) }
    transitions { Off + Code(CONACK) => Up, Off + Pick(Nothing) => Up }
}

fn main() {}
