//! The engine: the I/O around the step logic.
//!
//! Each part is a struct that holds what it needs, and uses only the parts listed before it.

// The store, with no user code.
pub mod admin;
pub(crate) mod doorbell;
mod gateway;
pub mod lock;

// What the parts above them share.
mod leases;
mod limits;
mod metrics;
mod observe;
pub(crate) mod program;
mod recent;
mod saturation;
pub(crate) mod settings;
mod stragglers;
mod tasks;
mod throttle;
pub(crate) mod time;
mod traces;
mod versions;
mod wakeup;
mod writes;

// Working on one instance.
pub(crate) mod chain;
mod check;
mod visit;

// The sources of work: callers, what is due, feeds, and chores.
mod agenda;
pub(crate) mod feed;
pub(crate) mod indexing;
pub(crate) mod request;
pub(crate) mod scheduler;
mod upkeep;
mod waiters;

// The parts put together.
mod needs;
mod parts;

// What users hold.
pub(crate) mod builder;
mod calls;
#[doc(hidden)]
pub mod guest;
mod handle;
mod migration;
mod staged;
mod staged_event;

pub use builder::Builder;
pub use calls::{Ask, Create, Fire, Operation, Post};
pub use handle::Engine;
pub use migration::{MigrateAll, Migrated};
pub use traces::Propagator;
pub use versions::StartError;
