//! What a proof assumes of a type is checked by rustc, and each error points into the guard.

use machine_runtime::state_machine;

enum Tier {
    Free,
    Paid,
    Staff,
}

struct Data {
    score: f64,
    limit: f64,
    balance: i64,
    count: u32,
    tier: Tier,
}

state_machine! {
    machine Floats { context: Data, initial: Check, terminal: [Low, High] }
    transitions {
        Check => Low { guard: ctx.score < ctx.limit }
        Check => High { guard: ctx.score >= ctx.limit }
    }
}

state_machine! {
    machine FloatLiteral { context: Data, initial: Check, terminal: [Low, High] }
    transitions {
        Check => Low { guard: ctx.score < 0.5 }
        Check => High { guard: ctx.score >= 0.5 }
    }
}

state_machine! {
    machine Signed { context: Data, initial: Check, terminal: [Empty, Funded] }
    transitions {
        Check => Empty { guard: ctx.balance == 0 }
        Check => Funded { guard: ctx.balance > 0 }
    }
}

state_machine! {
    machine Variants { context: Data, initial: Check, terminal: [Slow, Fast] }
    transitions {
        Check => Slow { guard: matches!(ctx.tier, Tier::Free) }
        Check => Fast { guard: matches!(ctx.tier, Tier::Paid) }
    }
}

state_machine! {
    machine Mistyped { context: Data, initial: Cart, terminal: [Done] }
    events { Pay(u32), Gift, Skip }
    transitions {
        Cart + Pay(amount) => Done { guard: amount <= ctx.count }
        Cart + Gift => Done { guard: ctx.cuont > 0 }
        Cart + Skip => Done { guard: ctx.count }
    }
}

state_machine! {
    machine MistypedInProof { context: Data, initial: Check, terminal: [Empty, Full] }
    transitions {
        Check => Empty { guard: ctx.cuont == 0 }
        Check => Full { guard: ctx.cuont > 0 }
    }
}

state_machine! {
    machine EarlyReturn { context: Option<Data>, initial: Cart, terminal: [Done] }
    transitions { Cart + Pay => Done { guard: ctx.as_ref()?.count > 0 } }
}

fn main() {}
