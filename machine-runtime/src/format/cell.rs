//! The small documents that the engines of one machine share. Each is the body of a store's cell.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Document, Format, is_default};
use crate::store::Timestamp;

const NEWEST_FORMAT: u32 = 1;

/// The cell `rate:ACTION`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Starts {
    format: Format<NEWEST_FORMAT>,
    /// The first start that nobody has reserved, in microseconds since 1970.
    pub next: i64,
}

/// The cell `concurrency:ACTION`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slots {
    format: Format<NEWEST_FORMAT>,
    pub holders: Vec<Holder>,
}

/// An engine that is running the action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    /// A random number.
    pub engine: u64,
    pub slots: u32,
    pub until: Timestamp,
}

/// The cell `indexes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Indexes {
    format: Format<NEWEST_FORMAT>,
    pub indexes: BTreeMap<String, Index>,
    /// How far the instances have been gone through for those that are not filled in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass: Pass,
}

impl Indexes {
    pub const CELL: &str = "indexes";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Index {
    /// Its expression as written. It has none while it is being dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: bool,
    /// Whether every instance is in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pass {
    /// The last id that has been reached.
    pub after: Option<String>,
    pub has_ended: bool,
    /// The instances that could not be filled in, and why.
    pub left: BTreeMap<String, String>,
    /// Whether there were more of those than are listed, so that another pass must follow.
    pub left_more: bool,
}

/// The cell `feeds`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FeedNames {
    format: Format<NEWEST_FORMAT>,
    pub names: BTreeSet<String>,
}

impl FeedNames {
    pub const CELL: &str = "feeds";
}

macro_rules! documents {
    ($($name:ident),*) => {
        $(impl Document for $name {
            const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
        })*
    };
}

documents!(Starts, Slots, Indexes, FeedNames);
