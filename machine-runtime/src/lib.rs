//! State machines that the compiler proves and your own database keeps.

#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "testing")]
pub mod conformance;
pub mod graph;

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

/// What generated code calls. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::proof::{disjoint, total};
    #[cfg(feature = "engine")]
    pub use {
        crate::machine::{Deadline, DeadlineTime},
        serde, serde_json,
    };
}
