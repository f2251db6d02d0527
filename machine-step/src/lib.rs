//! What a table means, written once. Nothing here has a dependency, does I/O or reads a clock.
//!
//! A [`Graph`] is one version of a table, and a [`Configuration`] is all that one instance of it remembers. The
//! [`Stepper`] takes a configuration as far as it can go by itself. Then it asks a [`Question`], or says that the
//! machine rests or is parked.
//!
//! An instance has one [lane](configuration::Lane) for the states that are in no region, and one for each active
//! region. A table that has no regions has only the first, and pays for no other.
//!
//! | Who steps | What answers the questions |
//! |---|---|
//! | the engine | the user's code, with commits between the questions |
//! | [`explore`], and so the [`proof`] of a rule and the paths for testers | every answer in turn |
//! | the console's simulator | a person |
//!
//! A plain machine's `fire` is generated, for speed, and is tested against the stepper.

pub mod configuration;
pub mod explore;
pub mod graph;
mod host;
pub mod proof;
mod stepper;

pub use configuration::Configuration;
pub use graph::Graph;
pub use host::{Data, Host, News, Obstacle};
pub use stepper::{Mishap, Question, Stepper, standing_effects};
