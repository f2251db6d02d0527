//! Tables that cannot be read, or cannot mean what they say.

use machine_runtime::state_machine;

state_machine! {
    machine Syntax { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay -> Paid,
        Paid + Ship => Done { failState: Cart }
    }
}

state_machine! {
    machine Misuse { initial: Cart, terminal: [Done] }
    transitions {
        Cart + at(ctx.expires_at) => Done,
        #[cfg(test)]
        Cart + Skip => Done,
    }
}

state_machine! {
    durable machine Limit { initial: Cart, terminal: [Done], versions: 1..=500 }
    transitions { Cart + Pay => Done }
}

state_machine! {
    machine Names { initial: Cart, terminal: [Done] }
    events { Pay, Refund }
    transitions { Cart + Pya => Done }
}

state_machine! {
    machine Unused { initial: Cart, terminal: [Done] }
    events { Pay, Refund }
    transitions { Cart + Pay => Done }
}

fn main() {}
