//! How a call's result is told from what was stored of it.

use crate::format;
use crate::format::journal::Cause;
use crate::format::receipt::{Claim, FirstFailure, ReceiptBody, Report, Stage};
use crate::store::Status;
use crate::{Answer, Error, Json, Outcome};

impl Claim {
    /// How far the earlier call with this key has come, if it was the same call.
    pub fn recognise(&self, id: &str, receipt: &[u8]) -> Result<Stage, Error> {
        let body: ReceiptBody =
            format::decode("a receipt", receipt).map_err(|reason| Error::undecodable(id, reason))?;
        if self.matches(&body) {
            Ok(body.stage)
        } else {
            Err(Error::KeyReused { id: id.to_owned(), key: self.key.clone() })
        }
    }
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
    pub fn into_result(self, id: &str, delivery: Delivery) -> Result<Answer<String, Json>, Error> {
        let Self { state, status, first_failure, step, reply } = self;
        let (committed, duplicate) = (delivery != Delivery::Uncommitted, delivery == Delivery::Duplicate);
        let Some(FirstFailure { event, cause, typed }) = first_failure else {
            let backing_off = delivery == Delivery::BackingOff;
            return Ok(Answer { outcome: Outcome { state, status, duplicate, backing_off, step }, reply });
        };
        let typed = typed.map(Box::new);
        let (id, event) = (id.to_owned(), event.unwrap_or_default());
        Err(match cause {
            Cause::GuardRejected { guard } => {
                Error::GuardRejected { id, state, status, event, guard, committed, duplicate }
            }
            Cause::ActionFailed { action, message } => {
                Error::ActionFailed { id, state, status, action, message, timed_out: false, duplicate, typed }
            }
            Cause::ActionTimedOut { action } => {
                let message = "it timed out".to_owned();
                Error::ActionFailed { id, state, status, action, message, timed_out: true, duplicate, typed }
            }
            Cause::Cut => Error::Cut { id, state, status, duplicate },
            cause if status.is_parked() => Error::Parked { id, state, cause, committed },
            Cause::NoRow if status == Status::Finished => Error::Finished { id, state, committed },
            Cause::NoRow => Error::InvalidTransition { id, state, event, committed },
            cause => Error::Fault { id, state, reason: cause.to_string(), committed },
        })
    }
}
