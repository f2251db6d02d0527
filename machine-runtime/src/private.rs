//! What generated code calls. Not part of the API.

#[cfg(feature = "engine")]
pub use machine_macros::expand;
#[cfg(not(feature = "engine"))]
pub use machine_macros::expand_without_engine as expand;
pub use machine_macros::rustdoc;

pub use crate::graph::build;
pub use crate::plain::chart;
pub use crate::plain::support::*;
pub use crate::proof::{constants, disjoint, total, variants};
#[cfg(feature = "engine")]
pub use {
    crate::api::machine::{AnyNotice, Deadline, DeadlineTime, index_value, notice},
    crate::engine::builder::builder,
    crate::engine::guest,
    crate::engine::program::{ActionFn, ActionFuture},
    crate::format::json::{arguments, parameters},
    crate::graph::cancel::unheeded_cancel,
    serde, serde_json,
};
