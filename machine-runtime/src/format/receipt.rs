//! What is remembered of an idempotency key.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::event::IncomingEvent;
use super::journal::Cause;
use super::json::Json;
use super::{Document, Format, is_default};
use crate::store::{Receipt, Status, Timestamp};

const NEWEST_FORMAT: u32 = 2;

/// A key, with a hash of the event that it was used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub key: String,
    fingerprint: u64,
    /// Only for an event with integers beyond 64 bits. The first release neither writes nor reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    exact: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ReceiptBody {
    format: Format<NEWEST_FORMAT>,
    fingerprint: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    exact: Option<u64>,
    pub stage: Stage,
    /// For a deferred letter, the next one with the same event.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<QueuedLetter>,
    /// When the call ended, if the engine made its key up. The first release neither writes nor reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
}

/// Whether the key has one of the two shapes that the engine gives to letters: `~` and 16 hex digits, or `~`, a step's
/// key, a dot and a number. Only the engine that sent such a letter ever sends it again.
pub(crate) fn is_made_up(key: &str) -> bool {
    let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    key.strip_prefix('~').is_some_and(|rest| match rest.split_once('-') {
        None => is_hex(rest, 16),
        Some((step, numbers)) => {
            is_hex(step, 32)
                && numbers.split_once('.').is_some_and(|(serial, index)| is_number(serial) && is_number(index))
        }
    })
}

impl ReceiptBody {
    pub fn next_in_queue(receipt: &[u8]) -> Option<QueuedLetter> {
        super::decode::<Self>("a receipt", receipt).ok()?.next
    }
}

/// A deferred letter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct QueuedLetter {
    pub key: String,
    /// The revision at which it was first deferred, which orders it among the letters of other events.
    pub since: u64,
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
        let event = incoming.map(|incoming| &incoming.event);
        Self { key, fingerprint: event.map_or(0, Json::fingerprint), exact: event.and_then(Json::exact_fingerprint) }
    }

    /// Whether the receipt is for the same event.
    pub fn matches(&self, receipt: &ReceiptBody) -> bool {
        self.fingerprint == receipt.fingerprint
            && self.exact.zip(receipt.exact).is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub fn receipt(&self, stage: Stage) -> Receipt {
        self.receipt_with(stage, None, None)
    }

    /// The receipt of a deferred letter that another has joined.
    pub fn queued_before(&self, next: QueuedLetter) -> Receipt {
        self.receipt_with(Stage::Queued, Some(next), None)
    }

    /// The receipt of a call that has just ended.
    pub fn ended(&self, report: Report, now: Timestamp) -> Receipt {
        self.receipt_with(Stage::Ended(report), None, is_made_up(&self.key).then_some(now))
    }

    fn receipt_with(&self, stage: Stage, next: Option<QueuedLetter>, ended_at: Option<Timestamp>) -> Receipt {
        let was_cut =
            matches!(stage, Stage::Ended(Report { first_failure: Some(FirstFailure { cause: Cause::Cut, .. }), .. }));
        let body = ReceiptBody {
            format: Format::second_if(was_cut),
            fingerprint: self.fingerprint,
            exact: self.exact,
            stage,
            next,
            ended_at,
        };
        Receipt::new(&self.key, super::encode(&body))
    }
}

/// Where a chain of transitions ended, and the first thing that went wrong in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub state: String,
    pub status: Status,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<FirstFailure>,
    /// The commit that the chain ended at. The first release leaves it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: u64,
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Json>,
}

/// A reply of `()` or `None` is written as null, and is a reply all the same.
pub(super) fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FirstFailure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    pub cause: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<TypedError>,
}

/// The value given to [`ActionError::typed`](crate::ActionError::typed).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypedError {
    /// Two types with the same fields must not be taken for each other.
    #[serde(rename = "type")]
    type_name: String,
    pub(crate) value: Json,
}

impl TypedError {
    pub(crate) fn new<E: Serialize>(error: &E) -> Result<Self, String> {
        Ok(Self { type_name: short_name::<E>().to_owned(), value: Json::of(error)? })
    }

    pub(crate) fn decode<E: DeserializeOwned>(&self) -> Option<E> {
        (self.type_name == short_name::<E>()).then(|| self.value.decode().ok())?
    }
}

/// A type's name without its path or parameters, so that it may move between modules and crates.
fn short_name<E>() -> &'static str {
    let path = std::any::type_name::<E>().split('<').next().unwrap_or_default();
    match path.rsplit("::").next().unwrap_or_default().trim_start_matches('&') {
        "str" => "String",
        name => name,
    }
}
