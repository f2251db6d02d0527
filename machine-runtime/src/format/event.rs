//! An event on its way to an instance. Its JSON is the body of a letter, and part of a record's.

use serde::{Deserialize, Serialize};

use super::json::Json;
use super::receipt::{Claim, Stage};
use super::{Document, Format};
use crate::store::{InstanceKey, Letter};

const NEWEST_FORMAT: u32 = 1;

/// An event from outside, fired or mailed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct IncomingEvent {
    format: Format<NEWEST_FORMAT>,
    pub name: String,
    pub event: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
}

impl Document for IncomingEvent {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

impl IncomingEvent {
    pub fn named(name: &str, event: Json) -> Self {
        Self { format: Format::FIRST, name: name.to_owned(), event, actor: None }
    }

    /// A unit variant is a JSON string, and says no more than the name does.
    pub fn payload(&self) -> Option<Json> {
        (!self.event.as_str().starts_with('"')).then(|| self.event.clone())
    }

    pub fn letter(&self, instance: InstanceKey, key: String) -> (Letter, Claim) {
        let claim = Claim::new(key.clone(), Some(self));
        let receipt = claim.receipt(Stage::Queued).body;
        (Letter { instance, key, body: super::encode(self), receipt, deferred_in: None }, claim)
    }
}
