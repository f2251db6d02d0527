//! A second, smaller simulation, of what joins a machine to its application and to its children.
//!
//! Its checkers compare what the callers, services and feed saw with what the store holds once all has settled.

mod check;
pub mod deals;
mod service;
mod store;
mod tables;
mod world;

pub use check::{RARE_PATHS, judge};
pub use world::simulate;
