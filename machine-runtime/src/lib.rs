//! State machines that the compiler proves and your own database keeps.

#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "testing")]
pub mod conformance;
pub mod graph;
mod macros;
mod plain;

#[cfg(feature = "engine")]
pub mod lock;
#[cfg(feature = "engine")]
mod machine;
#[cfg(feature = "engine")]
mod memory;
mod proof;
#[cfg(feature = "engine")]
pub mod store;
#[cfg(feature = "engine")]
mod sync;

#[cfg(feature = "engine")]
pub use machine::Machine;
#[cfg(feature = "engine")]
pub use memory::{Clock, MemoryStore};
pub use plain::{FireError, ParseStateError, Permit, Reason, Rejection, Verdict};

/// What generated code calls. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::proof::{disjoint, total};
    #[cfg(feature = "engine")]
    pub use machine_macros::expand;
    #[cfg(not(feature = "engine"))]
    pub use machine_macros::expand_without_engine as expand;
    pub use machine_macros::rustdoc;

    pub use crate::graph::build;
    pub use crate::plain::support::*;
    #[cfg(feature = "engine")]
    pub use {
        crate::machine::{Deadline, DeadlineTime},
        serde, serde_json,
    };
}
