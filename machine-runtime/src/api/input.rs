//! What callers hand in, checked before anything is read or written.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::event::IncomingEvent;
use crate::format::json::Json;
use crate::store::{InstanceKey, MAX_NAME_BYTES};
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

pub(crate) fn event<M: Machine>(event: &M::Event, max_bytes: usize) -> Result<IncomingEvent, Error> {
    let name = M::event_name(event);
    let mut incoming = IncomingEvent::named(name, value("event", event, max_bytes)?.0);
    for version in M::GRAPH.versions() {
        // An event that only a later version has waits in every state.
        let is_ahead = version.version < M::GRAPH.version && !version.has_event(name);
        let deferring =
            version.states.iter().filter(|state| is_ahead || state.defer.contains(&name)).map(|state| state.name);
        incoming.note_deferred_in(deferring, &version.states.iter().map(|state| (state.name, state.parent)));
    }
    Ok(incoming)
}
