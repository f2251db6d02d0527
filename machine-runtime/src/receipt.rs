//! What is remembered of an idempotency key, and how a call's result is told from it.

use serde::{Deserialize, Serialize};

use crate::input::Offer;
use crate::journal::Cause;
use crate::json::{self, Format};
use crate::store::{Receipt, Status};
use crate::{Error, Outcome};

/// A key, with a hash of the event that it was used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub key: String,
    fingerprint: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct ReceiptBody {
    format: Format,
    fingerprint: u64,
    stage: Stage,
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
    pub fn new(key: String, offer: Option<&Offer>) -> Self {
        Self { key, fingerprint: offer.map_or(0, |offer| offer.event.fingerprint()) }
    }

    pub fn receipt(&self, stage: Stage) -> Receipt {
        Receipt::new(&self.key, json::encode(&ReceiptBody { format: Format, fingerprint: self.fingerprint, stage }))
    }

    /// How far the earlier call with this key has come, if it was the same call.
    pub fn recognise(&self, id: &str, receipt: &[u8]) -> Result<Stage, Error> {
        let body: ReceiptBody = json::decode("a receipt", receipt).map_err(|reason| Error::undecodable(id, reason))?;
        if body.fingerprint == self.fingerprint {
            Ok(body.stage)
        } else {
            Err(Error::KeyReused { id: id.to_owned(), key: self.key.clone() })
        }
    }
}

/// Where a chain of transitions ended, and the first thing that went wrong in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub state: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setback {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    pub cause: Cause,
}

/// How a caller came by a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    Uncommitted,
    Rested,
    BackingOff,
    Duplicate,
}

impl Report {
    pub fn into_result(self, id: &str, delivery: Delivery) -> Result<Outcome<String>, Error> {
        let Self { state, status, setback } = self;
        let (committed, duplicate) = (delivery != Delivery::Uncommitted, delivery == Delivery::Duplicate);
        let Some(Setback { event, cause }) = setback else {
            return Ok(Outcome { state, status, duplicate, backing_off: delivery == Delivery::BackingOff });
        };
        let (id, event) = (id.to_owned(), event.unwrap_or_default());
        Err(match cause {
            Cause::GuardRejected { guard } => {
                Error::GuardRejected { id, state, status, event, guard, committed, duplicate }
            }
            Cause::ActionFailed { action, message } => {
                Error::ActionFailed { id, state, status, action, message, timed_out: false, duplicate }
            }
            Cause::ActionTimedOut { action } => {
                let message = "it timed out".to_owned();
                Error::ActionFailed { id, state, status, action, message, timed_out: true, duplicate }
            }
            cause if status.is_parked() => Error::Parked { id, state, cause, committed },
            Cause::NoRow if status == Status::Finished => Error::Finished { id, state, committed },
            Cause::NoRow => Error::InvalidTransition { id, state, event, committed },
            cause => Error::Fault { id, state, reason: cause.to_string(), committed },
        })
    }
}
