//! What callers hand in, checked before anything is read or written.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::json::{self, Format, Json};
use crate::receipt::{Claim, Stage};
use crate::store::{InstanceKey, Letter, MAX_NAME_BYTES};
use crate::{Error, Machine};

pub(crate) const DEFAULT_MAX_BYTES: usize = 1 << 20;

/// Checks an id, a key or an actor.
pub(crate) fn name(what: &'static str, text: &str) -> Result<(), Error> {
    match text.len() {
        0 => Err(Error::InvalidName { what, problem: "is empty" }),
        size if size > MAX_NAME_BYTES => Err(Error::TooLarge { what, size, limit: MAX_NAME_BYTES }),
        _ if text.contains('\0') => Err(Error::InvalidName { what, problem: "holds a NUL character" }),
        _ => Ok(()),
    }
}

pub(crate) fn instance(machine: impl Into<Arc<str>>, id: &str) -> Result<InstanceKey, Error> {
    name("id", id).map(|()| InstanceKey::new(machine, id))
}

pub(crate) fn size(what: &'static str, json: &Json, limit: usize) -> Result<(), Error> {
    let size = json.as_str().len();
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

/// A value's JSON, and the value as it reads back.
pub(crate) fn value<T>(what: &'static str, value: &T, limit: usize) -> Result<(Json, T), Error>
where
    T: Serialize + DeserializeOwned,
{
    let (json, copy) = Json::round_trip(value).map_err(|reason| Error::Unserializable { what, reason })?;
    size(what, &json, limit)?;
    Ok((json, copy))
}

/// Who calls, and under which idempotency key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Caller {
    pub key: Option<String>,
    pub actor: Option<String>,
}

impl Caller {
    pub fn check(&self) -> Result<(), Error> {
        self.key.iter().try_for_each(|key| name("key", key))?;
        self.actor.iter().try_for_each(|actor| name("actor", actor))
    }
}

/// An event from outside, fired or mailed. It is also the body of a letter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    format: Format,
    pub name: String,
    pub event: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
}

impl Offer {
    pub fn new<M: Machine>(event: &M::Event, max_bytes: usize) -> Result<Self, Error> {
        value("event", event, max_bytes).map(|(json, _)| Self::named(M::event_name(event), json))
    }

    pub fn named(name: &str, event: Json) -> Self {
        Self { format: Format, name: name.to_owned(), event, actor: None }
    }

    /// A unit variant is a JSON string, and says no more than the name does.
    pub fn payload(&self) -> Option<Json> {
        (!self.event.as_str().starts_with('"')).then(|| self.event.clone())
    }

    pub fn letter(&self, instance: InstanceKey, key: String) -> (Letter, Claim) {
        let claim = Claim::new(key.clone(), Some(self));
        (
            Letter {
                instance,
                key,
                body: json::encode(self),
                receipt: claim.receipt(Stage::Queued).body,
                deferred_in: None,
            },
            claim,
        )
    }
}
