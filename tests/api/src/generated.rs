//! A machine of each kind, which between them have every item that `state_machine!` can generate.

#![cfg(feature = "machines")]

use machine_runtime::state_machine;

state_machine! {
    pub machine Plain { initial: Open, terminal: [Closed] }
    transitions { Open + Close => Closed { action: note } }
}

state_machine! {
    pub machine Generic<'line, T: Clone> { context: Vec<T>, initial: Open, terminal: [Closed], error: String }
    events { Add(T), Close { why: &'line str } }
    actions { push(item: T) { undo: pop } note(why: &'line str) }
    transitions {
        Open + Add(item) => _ { action: push(item) }
        Open + Close { why } => Closed { action: note(why) }
    }
}

state_machine! {
    pub async machine Async { context: u32, initial: Busy, terminal: [Closed], error: String }
    states { Busy { initial: Opening, entry: note, states { Opening, Open } } }
    transitions { Opening => Open, Busy + Close => Closed }
}

state_machine! {
    pub durable machine Durable { context: u32, initial: Open, terminal: [Closed] }
    events { Pay(u64) }
    actions { charge(amount: u64) { undo: refund } }
    transitions { Open + Pay(amount) => Closed { action: charge(amount) } }
}

state_machine! {
    pub machine Carrying { io: Vec<u8>, observer: moved, saved: [Clone], initial: Dialing(0), terminal: [Closed] }
    events { Opened(u16), Close }
    states { Dialing(tries: u8), Online(port: u16) }
    transitions {
        Dialing + after(5s) => Closed,
        Dialing + Opened(port) => Online(port) { action: note }
        Online + Close => Closed,
    }
}

state_machine! {
    pub async machine Divided { send: true, initial: On, terminal: [Closed] }
    states {
        On {
            regions {
                Sound { initial: Loud, states { Loud, Muted(level: u8) } }
                Screen { initial: Lit, states { Lit, Dark } }
            }
        }
    }
    transitions {
        Loud + Mute => Muted(3) { action: note }
        Lit + after(5s) => Dark,
        On + Close => Closed,
    }
}

state_machine! {
    pub machine Remembering { initial: On, terminal: [Closed] }
    states { On { initial: Slow, states { Slow, Fast } } }
    transitions { Slow + Hurry => Fast, On + Pause => Paused, Paused + Resume => On.history, On + Close => Closed }
}

state_machine! {
    pub durable machine Child { context: u32, initial: Open, terminal: [Closed] }
    transitions { Open + Stop => Closed }
}

state_machine! {
    pub durable machine Parent { context: u32, reply: String, initial: Open, terminal: [Closed] }
    indexes { number: *ctx }
    children { Child { cancel: Stop } }
    actions { split { spawns: Child } }
    transitions { Open + Split => Waiting { action: split } Waiting + all_ended(Child) => Closed }
}
