//! From a `state_machine!` table to a checked graph and its diagrams.
