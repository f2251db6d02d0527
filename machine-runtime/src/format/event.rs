//! An event on its way to an instance. Its JSON is the body of a letter, and part of a record's.

use serde::{Deserialize, Serialize};

use super::family::NoticeName;
use super::json::Json;
use super::receipt::{Claim, Stage};
use super::trace::Trace;
use super::{Document, Format};
use crate::store::{InstanceKey, Letter};

const NEWEST_FORMAT: u32 = 2;

/// An event from outside, fired or mailed, or a child's notice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct IncomingEvent {
    format: Format<NEWEST_FORMAT>,
    pub name: String,
    pub event: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Only a letter has one. A record keeps its traces apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// As [`Letter::deferred_in`].
    #[serde(skip)]
    pub deferred_in: Option<Vec<String>>,
}

impl Document for IncomingEvent {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

impl IncomingEvent {
    pub fn named(name: &str, event: Json) -> Self {
        let format = Format::second_if(NoticeName::parse(name).is_some());
        Self { format, name: name.to_owned(), event, actor: None, trace: None, deferred_in: None }
    }

    /// Notes that the `deferring` states defer it, and so do those inside them. `parents` has each state with its parent.
    pub fn note_deferred_in<'a>(
        &mut self,
        deferring: impl Iterator<Item = &'a str>,
        parents: &(impl Iterator<Item = (&'a str, Option<&'a str>)> + Clone),
    ) {
        let mut found: Vec<_> = deferring.collect();
        let mut next = 0;
        while let Some(&outer) = found.get(next) {
            for (state, parent) in parents.clone() {
                if parent == Some(outer) && !found.contains(&state) {
                    found.push(state);
                }
            }
            next += 1;
        }
        self.deferred_in.get_or_insert_default().extend(found.into_iter().map(str::to_owned));
    }

    /// A unit variant is a JSON string, and says no more than the name does.
    pub fn payload(&self) -> Option<Json> {
        (!self.event.as_str().starts_with('"')).then(|| self.event.clone())
    }

    pub fn letter(&self, instance: InstanceKey, key: String) -> (Letter, Claim) {
        let claim = Claim::new(key.clone(), Some(self));
        let receipt = claim.receipt(Stage::Queued).body;
        let (body, deferred_in) = (super::encode(self), self.deferred_in.clone());
        (Letter { instance, key, body, receipt, deferred_in, ..Letter::default() }, claim)
    }
}
