//! Guards that overlap, leave a gap or never win, each with a witness where there is one.

use machine_runtime::state_machine;

struct Data {
    risk: u32,
}

state_machine! {
    machine Overlap { context: Data, initial: Cart, terminal: [Done, Held] }
    transitions {
        Cart + Pay => Held { guard: ctx.risk > 80 }
        Cart + Pay => Done { guard: ctx.risk < 90 }
    }
}

state_machine! {
    machine Fallthrough { context: Data, initial: Cart, terminal: [Done, Held] }
    transitions {
        Cart + Pay => Held { guard: ctx.risk > 80 }
        Cart + Pay => Done,
    }
}

state_machine! {
    machine Gap { context: Data, initial: Scoring, terminal: [Done, Held] }
    transitions {
        Scoring => Held { guard: ctx.risk > 80 }
        Scoring => Done { guard: ctx.risk < 80 }
    }
}

state_machine! {
    machine NeverWins { context: Data, initial: Cart, terminal: [Done, Held] }
    transitions {
        Cart + Pay => Done { guard: ctx.risk > 50, priority: 1 }
        Cart + Pay => Held { guard: ctx.risk > 80, priority: 2 }
        Cart + Flag => Held { guard: ctx.risk < 10 && ctx.risk > 90 }
    }
}

fn main() {}
