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
#![cfg_attr(feature = "engine", doc = include_str!("tour.md"))]
#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The root package runs the pages' examples, since they need the stores.
#[cfg(all(doc, not(doctest)))]
pub mod manual;

// The floors, from the ground up. Each uses only those before it.

// A table without an engine, which needs no `std`.
pub mod graph;
mod macros;
mod plain;
mod proof;

// Stores, which keep bytes and know nothing of tables.
#[cfg(feature = "engine")]
mod memory;
#[cfg(feature = "engine")]
pub mod store;
#[cfg(feature = "engine")]
mod sync;

// What those bytes hold.
#[cfg(feature = "engine")]
mod format;

// The types that users' code meets, and the step logic, which does no I/O.
#[cfg(feature = "engine")]
mod api;
#[cfg(feature = "engine")]
mod step;

// The I/O around the step logic.
#[cfg(feature = "engine")]
mod engine;

// For testers.
#[cfg(feature = "testing")]
pub mod conformance;
#[cfg(feature = "std")]
pub mod paths;
#[cfg(feature = "testing")]
pub mod testing;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use plain::{FireError, ParseStateError, Permission, Permit, Reason, Rejection};
#[cfg(feature = "engine")]
pub use {
    api::machine::{Notice, Replies, Spawns},
    api::{ActionError, ActionResult, Error, Listener, Machine, Step, StepKey, Transition},
    api::{Activity, Answer, Change, Instance, Outcome, PendingTimer, Sent, Snapshot, Summary},
    engine::{Ask, Builder, Create, Engine, Fire, MigrateAll, Migrated, Operation, Post, Propagator, StartError},
    engine::{admin, lock},
    format::definition,
    format::journal::{Cause, Entry, EntryKind},
    format::json::Json,
    memory::{Clock, MemoryStore},
    store::{Filter, Status},
};
