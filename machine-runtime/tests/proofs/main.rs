//! What the proofs promise, seen from a user's crate.

#![cfg(feature = "engine")]

mod coverage;
mod guards;
mod paths;
mod region_paths;
