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
