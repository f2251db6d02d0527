//! Children, constants, indexes and inline actions that are wrong.

use std::time::Duration;

use machine_runtime::state_machine;

const NONE: usize = 0;
const LIMIT: Duration = Duration::from_secs(1);

state_machine! {
    durable machine Parcel { initial: Packing, terminal: [Delivered, Stopped] }
    transitions { Packing + Ship => InTransit, Packing + Stop => Stopped, InTransit + Deliver => Delivered }
}

state_machine! {
    durable machine Orphaning { initial: Paid, terminal: [Done] }
    children { Parcel }
    actions { split { spawns: Parcel } }
    transitions { Paid => Shipping { action: split } Shipping + all_ended(Parcel) => Done, Shipping + Abort => Done }
}

state_machine! {
    durable machine Unheeded { initial: Paid, terminal: [Done] }
    children { Parcel { cancel: Stop } }
    actions { split { spawns: Parcel } }
    transitions { Paid => Done { action: split } }
}

state_machine! {
    durable machine NoSuchEvent { initial: Paid, terminal: [Done] }
    children { Parcel { cancel: Halt } }
    actions { split { spawns: Parcel } }
    transitions { Paid => Done { action: split } }
}

state_machine! {
    durable machine Limited { context: u8, initial: Paid, terminal: [Done] }
    indexes { customer: ctx.customer }
    actions { call { concurrency: NONE, timeout: NONE, rate: 10/LIMIT } }
    transitions { Paid => Done { action: call } }
}

state_machine! {
    durable machine Retried { context: u8, initial: Paid, terminal: [Done] }
    actions { add { retries: 3 } => *ctx += 1 }
    transitions { Paid => Done { action: add } }
}

fn main() {}
