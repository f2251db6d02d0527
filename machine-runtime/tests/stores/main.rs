//! The stores and locks of this crate, and the conformance suite itself.

mod broken;
mod memory;
