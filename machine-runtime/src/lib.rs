//! State machines that the compiler proves and your own database keeps.
//!
//! Write the graph with [`state_machine!`]. A plain or async machine is a value with a `fire` method, and needs neither
//! `std` nor an allocator. A durable one runs on an [`Engine`], which keeps its instances in a [`store::Store`] through
//! duplicates, races and crashes.
//!
//! | Feature | Gives |
//! |---|---|
//! | `engine` (default) | Durable machines |
//! | `metrics` (default) | The engine's counters and histograms, through the `metrics` facade |
//! | `testing` | The test kit for flows, and the conformance suite for stores and locks |
//! | `std` | Paths for testers, without the engine |

#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "testing")]
pub mod conformance;
pub mod graph;
mod macros;
#[cfg(feature = "std")]
pub mod paths;
mod plain;
mod proof;
#[cfg(feature = "testing")]
pub mod testing;

pub use plain::{FireError, ParseStateError, Permission, Permit, Reason, Rejection};

#[cfg(feature = "engine")]
mod action;
#[cfg(feature = "engine")]
pub mod admin;
#[cfg(feature = "engine")]
pub mod definition;
#[cfg(feature = "engine")]
mod engine;
#[cfg(feature = "engine")]
mod error;
#[cfg(feature = "engine")]
mod gateway;
#[cfg(feature = "engine")]
mod input;
#[cfg(feature = "engine")]
mod journal;
#[cfg(feature = "engine")]
mod json;
#[cfg(feature = "engine")]
mod listener;
#[cfg(feature = "engine")]
pub mod lock;
#[cfg(feature = "engine")]
mod machine;
#[cfg(feature = "engine")]
mod memory;
#[cfg(feature = "engine")]
mod receipt;
#[cfg(feature = "engine")]
mod step;
#[cfg(feature = "engine")]
pub mod store;
#[cfg(feature = "engine")]
mod sync;
#[cfg(feature = "engine")]
mod view;

#[cfg(feature = "engine")]
pub use {
    action::{ActionError, ActionResult, Step, StepKey},
    engine::{Builder, Create, Engine, Fire, Operation, Post, StartError},
    error::Error,
    journal::{Cause, Entry, EntryKind},
    json::Json,
    listener::{Listener, Transition},
    machine::Machine,
    memory::{Clock, MemoryStore},
    store::{Filter, Status},
    view::{Activity, Instance, Outcome, PendingTimer, Sent, Snapshot, Summary},
};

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
        crate::engine::program::{ActionFn, ActionFuture, builder},
        crate::json::{arguments, parameters},
        crate::machine::{Deadline, DeadlineTime},
        serde, serde_json,
    };
}
