//! Misuses of data, moves and patterns. Each is reported on what was typed, and none inside generated code.

use machine_runtime::state_machine;

struct Socket;

state_machine! {
    machine NoValue { initial: Off, terminal: [Online] }
    states { Online(socket: Socket) }
    transitions { Off + Dial => Online }
}

state_machine! {
    machine WrongValue { initial: Off, terminal: [Online] }
    states { Online(socket: Socket) }
    transitions { Off + Dial => Online(80) }
}

state_machine! {
    machine Elsewhere { initial: Off, terminal: [Online] }
    states { Online(port: u16) }
    transitions { Off + Dial => Online(80) { guard: *port > 0 } }
}

state_machine! {
    machine MovedTwice { initial: Off, terminal: [Online] }
    events { Opened(Socket) }
    states { Online(socket: Socket) }
    actions { keep(socket: Socket) }
    transitions { Off + Opened(socket) => Online(socket) { action: keep(move socket) } }
}

state_machine! {
    machine Overlapping { initial: Off, terminal: [Up, Down] }
    events { Code(u8) }
    transitions {
        Off + Code(0..=3) => Up,
        Off + Code(3..) => Down,
    }
}

state_machine! {
    machine Orphan { initial: Off, terminal: [Up] }
    transitions {
        Off + Go => Up { guard: 1 > 0 }
        Off + Go => super { guard: else }
    }
}

state_machine! {
    durable machine Borrowing { initial: Off, terminal: [Up] }
    actions { log(text: &'static str) }
    transitions { Off + Go => Up { action: log("up") } }
}

fn main() {}
