//! A call's place in a distributed trace, kept so that the work which follows from it can join that trace.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// W3C Trace Context asks that this much of `tracestate` be passed on. `traceparent` has 55 bytes.
const MAX_HEADER_BYTES: usize = 512;

/// The two headers of W3C Trace Context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trace {
    parent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
}

impl Trace {
    pub fn from_headers(mut headers: HashMap<String, String>) -> Option<Self> {
        let mut take = |name| headers.remove(name).filter(|value| (1..=MAX_HEADER_BYTES).contains(&value.len()));
        Some(Self { parent: take(PARENT)?, state: take(STATE) })
    }

    pub fn headers(&self) -> HashMap<String, String> {
        let state = self.state.clone().map(|state| (STATE.to_owned(), state));
        state.into_iter().chain([(PARENT.to_owned(), self.parent.clone())]).collect()
    }
}

/// The traces that a record's future work belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traces {
    /// That of the chain under way, or of the one that parked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chain: Option<Trace>,
    /// That of the chain which started each timer, by the timer's key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Trace>,
}
