//! The largest table that is accepted. Each limit keeps a build from hanging or overflowing its stack.

/// How deep states nest.
pub const STATE_DEPTH: usize = 16;
/// How deep the brackets of one expression or type nest.
pub const BRACKET_DEPTH: usize = 64;
/// The versions that one table holds.
pub const VERSIONS: u32 = 100;
/// The different names in a table: states, events, actions and bindings.
pub const NAMES: usize = 20_000;
/// The states, rows and calls of all versions together, once wildcards, source lists and nesting are resolved.
pub const FLAT_SIZE: usize = 500_000;
/// The indexes of a machine.
pub const INDEXES: usize = 32;
/// The bytes in the name of an index.
pub const INDEX_NAME: usize = 64;
/// The days in a duration: far beyond any use, and well within what every store's clock can add.
pub const LONGEST_DAYS: u64 = 36_500;
