//! What a feed is told of one commit or purge. It stands alone, since the journal may be gone when it is read.

use serde::{Deserialize, Serialize};

use super::journal::Entry;
use super::json::Json;
use super::{Document, Format, is_default};
use crate::store::Status;

const NEWEST_FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ChangeBody {
    pub format: Format<NEWEST_FORMAT>,
    pub step: u64,
    pub version: u32,
    pub state: String,
    /// The leaves of the active regions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<String>,
    pub status: Status,
    pub context: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purged: bool,
}

impl Document for ChangeBody {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}
