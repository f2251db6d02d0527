//! Each fault of a graph's shape is one error, on the token to change.

use machine_runtime::state_machine;

state_machine! {
    machine DeadEnd { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Payed,
        Paid + Ship => Done,
    }
}

state_machine! {
    machine Unreachable { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Done,
        Review + Approve => Approved,
        Approved + Pay => Done,
    }
}

state_machine! {
    machine Trap { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Done,
        Cart + Flag => Review,
        Review + Ask => Waiting,
        Waiting + Answer => Review,
    }
}

state_machine! {
    machine TerminalExit { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Done,
        Done + Reopen => Cart,
    }
}

state_machine! {
    machine DeadRow { initial: Cart, terminal: [Done, Failed] }
    transitions {
        Cart + Pay => Done { fail_state: Failed }
        _ + Pay => Failed,
    }
}

state_machine! {
    machine AutoEvent { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Paid { auto_event: Shp }
        Paid + Ship => Done,
    }
}

state_machine! {
    machine AutoLoop { initial: Cart, terminal: [Done] }
    transitions {
        Cart + Pay => Polling,
        Cart + Cancel => Done,
        Polling => Checking,
        Checking => Polling,
    }
}

state_machine! {
    durable machine Versions { initial: Cart, terminal: [Done], versions: 1..=2 }
    transitions {
        Cart + Pay => Done,
        Cart + Flag => Review,
        Review + Approve => Done { versions: 2.. }
    }
}

fn main() {}
