//! The MongoDB store, on real servers.

mod faults;
mod process;
mod setup;
mod support;
mod work;
