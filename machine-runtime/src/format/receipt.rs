//! What is remembered of an idempotency key.

use serde::{Deserialize, Serialize};

use super::event::IncomingEvent;
use super::journal::Cause;
use super::{Document, Format};
use crate::store::{Receipt, Status};

const NEWEST_FORMAT: u32 = 1;

/// A key, with a hash of the event that it was used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub key: String,
    fingerprint: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ReceiptBody {
    format: Format<NEWEST_FORMAT>,
    fingerprint: u64,
    pub stage: Stage,
}

impl Document for ReceiptBody {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Queued,
    Started,
    Ended(Report),
}

impl Claim {
    /// The context of a creation is left out: a redelivered request may well build it with a new timestamp.
    pub fn new(key: String, incoming: Option<&IncomingEvent>) -> Self {
        Self { key, fingerprint: incoming.map_or(0, |incoming| incoming.event.fingerprint()) }
    }

    /// Whether the receipt is for the same event.
    pub fn matches(&self, receipt: &ReceiptBody) -> bool {
        self.fingerprint == receipt.fingerprint
    }

    pub fn receipt(&self, stage: Stage) -> Receipt {
        Receipt::new(
            &self.key,
            super::encode(&ReceiptBody { format: Format::FIRST, fingerprint: self.fingerprint, stage }),
        )
    }
}

/// Where a chain of transitions ended, and the first thing that went wrong in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub state: String,
    pub status: Status,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<FirstFailure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FirstFailure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    pub cause: Cause,
}
