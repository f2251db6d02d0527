//! The MongoDB store, on real servers.

mod cluster;
mod faults;
mod process;
mod setup;
mod support;
mod transactions;
mod work;
