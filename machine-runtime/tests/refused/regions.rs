//! Regions that cannot work together. Where the order of their steps is to blame, that order is printed.

use machine_runtime::state_machine;

macro_rules! order {
    ($name:ident { $($payment:tt)* } { $($parcel:tt)* } $($sections:tt)*) => {
        state_machine! {
            durable machine $name { context: (u8, u8), initial: Open, terminal: [Done] }
            states { Open { regions {
                Payment { initial: Charging, states { Charging, Charged } $($payment)* }
                Parcel { initial: Packing, states { Packing, Packed } $($parcel)* }
            } } }
            $($sections)*
        }
    };
}

order!(Crossing { terminal: [Charged] } { terminal: [Packed] }
    transitions { Charging + Pay => Charged, Charged => Packed, Open + done => Done }
);

order!(Sharing { terminal: [Charged], writes: [0] } { terminal: [Packed], writes: [0, 1] }
    transitions { Charging + Pay => Charged, Packing + Pack => Packed, Open + done => Done }
);

order!(NoSuchField { terminal: [Charged], writes: [total] } { terminal: [Packed] }
    transitions { Charging + Pay => Charged, Packing + Pack => Packed, Open + done => Done }
);

order!(Endless { terminal: [Charged] } {}
    transitions { Charging + Pay => Charged, Packing + Pack => Packed, Open + done => Done }
);

order!(Waiting { terminal: [Charged] } { terminal: [Packed] }
    transitions {
        Charging => Charged { guard: in(Packed) }
        Packing => Packed { guard: in(Charged) }
        Open + done => Done,
    }
);

order!(Stuck { terminal: [Charged] } { terminal: [Packed] }
    transitions { Charging + Pay => Charged, Packing + Pack => Packed { guard: in(Charging) } Open + done => Done }
);

order!(Unranked { terminal: [Charged] } { terminal: [Packed] }
    transitions {
        Charging + Pay => Charged,
        Packing + Pack => Packed,
        Charging + Abort => Done,
        Packed + Abort => Packing,
        Open + done => Done,
    }
);

order!(Racing { terminal: [Charged] } { terminal: [Packed] }
    transitions { Charging => Charged { action: charge } Packing => Packed { action: ship } Open + done => Done }
    rules { needs(ship, charge) }
);

state_machine! {
    machine Apart { initial: Both, terminal: [] }
    states { Both { regions { Left { initial: A, states { A, B, C } } Right { initial: X, states { X, Y } } } } }
    transitions { A + Go => B, X + Go => Y, A + Slip => C { guard: in(Y) } }
}

state_machine! {
    machine Forgetful { initial: Off, terminal: [] }
    transitions { Off + Go => On.history, On + Go => Off }
}

fn main() {}
