//! Each kind of rule, with the shortest path that breaks it.

use machine_runtime::state_machine;

state_machine! {
    durable machine Order { initial: Cart, terminal: [Done, Cancelled] }
    actions { charge { undo: refund } }
    transitions {
        Cart + Pay => Paid { action: charge }
        Cart + Gift => Paid,
        Paid + Ship => Done { action: ship, error_state: Cart }
        _ + Cancel => Cancelled,
    }
    rules { never_twice(charge), needs(ship, charge), clean(Cancelled) }
}

fn main() {}
