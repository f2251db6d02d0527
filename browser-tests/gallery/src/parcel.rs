//! A machine that parks, defers mail and has two versions.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What a parcel knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ParcelData {
    /// Anything that the sender wrote.
    pub note: String,
    /// A number that JavaScript cannot hold.
    pub serial: u64,
    /// Its weight, once it is known.
    pub grams: Option<u32>,
    /// Who took it.
    pub signed_by: Option<String>,
}

state_machine! {
    /// A parcel, from the bench to the door.
    pub durable machine Parcel { context: ParcelData, initial: Packing, terminal: [Delivered, Lost], versions: 1..=2 }

    events { Dispatch, Scan, Deliver { signed_by: String }, Vanish }

    states {
        Packing { label: "<img src=x onerror=alert(1)>", defer: [Deliver] }
    }

    actions {
        weigh { undo: forget_weight }
        print_label { retries: 1, backoff: fixed(1ms) }
        sign(signed_by: String),
    }

    transitions {
        Packing + Dispatch => Labelling { action: weigh }
        Labelling => InTransit { action: print_label }
        InTransit + Scan => _,
        InTransit + Deliver { signed_by } => Delivered { action: sign(signed_by) }
        InTransit + after(30d) => Lost,
        InTransit + Vanish => Lost { versions: 2.. }
    }
}
