//! What callers hand in, checked before anything is read or written.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::event::IncomingEvent;
use crate::format::index::{CheckedContext, Indexed};
use crate::format::json::Json;
use crate::graph::{Graph, Index};
use crate::store::{InstanceKey, MAX_NAME_BYTES, Tag};
use crate::sync::caught;
use crate::{Error, Machine};

pub(crate) const DEFAULT_MAX_BYTES: usize = 1 << 20;
/// Each is a row that a commit may have to write.
const MAX_VALUES_AN_INDEX: usize = 1000;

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

/// A context as it will be stored, and as it reads back.
pub(crate) fn context<M: Machine>(ctx: &M::Context, limit: usize) -> Result<(CheckedContext, M::Context), Error> {
    let (json, copy) = value("context", ctx, limit)?;
    Ok((CheckedContext { json, indexes: indexes::<M>(&copy)? }, copy))
}

/// A context's values in each of the table's indexes.
pub(crate) fn indexes<M: Machine>(ctx: &M::Context) -> Result<Vec<Indexed>, Error> {
    let indexed = |(position, index): (usize, &Index)| {
        let json = caught("its expression", || M::index(position, ctx)?.parse::<Json>().map_err(|it| it.to_string()));
        let values = json.and_then(|json| index_values(&json));
        let values = values.map_err(|reason| Error::InvalidIndexValue { index: index.name.into(), reason })?;
        Ok(Indexed { name: index.name.into(), unique: index.unique, values })
    };
    M::GRAPH.indexes.iter().enumerate().map(indexed).collect()
}

/// The value that a letter is addressed by.
pub(crate) fn unique_value(graph: &Graph, index: &str, value: &impl Serialize) -> Result<Tag, Error> {
    let unique = graph.indexes.iter().filter(|index| index.unique).map(|index| index.name);
    if !unique.clone().any(|name| name == index) {
        return Err(no_such("unique index", graph.name, index, unique));
    }
    let invalid = |reason| Error::InvalidIndexValue { index: index.into(), reason };
    match <[String; 1]>::try_from(Tag::values(value).map_err(invalid)?) {
        Ok([value]) => Ok(Tag::unique(index, value)),
        Err(values) => Err(invalid(format!("a letter needs one value, and this is {}", values.len()))),
    }
}

/// The error for a name that is not among those `known`.
pub(crate) fn no_such<'a>(what: &str, machine: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = Some(known.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    Error::refused(format!("`{machine}` has no {what} {name:?}; it has {}", known.as_deref().unwrap_or("none")))
}

fn index_values(json: &Json) -> Result<Vec<String>, String> {
    let values = Tag::values(json)?;
    match values.len() {
        count if count > MAX_VALUES_AN_INDEX => {
            Err(format!("it has {count} items, over the limit of {MAX_VALUES_AN_INDEX}"))
        }
        _ => Ok(values),
    }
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
