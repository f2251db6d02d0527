//! What a table needs without an engine. Nothing here allocates.

#[doc(hidden)]
pub mod chart;
mod error;
mod rejection;
#[doc(hidden)]
pub mod support;
mod timers;

pub use error::{FireError, ParseStateError};
pub use rejection::{Permission, Permit, Reason, Rejection};
