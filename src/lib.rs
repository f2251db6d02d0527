//! What the examples, tests and benchmarks share.

#[cfg(doctest)]
mod manual;
