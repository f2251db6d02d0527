//! Sending mail, and looking into an inbox.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::de::IgnoredAny;

use super::Admin;
use crate::Error;
use crate::api::input::{self, Caller};
use crate::api::view::Sent;
use crate::format::definition::Definition;
use crate::format::event::IncomingEvent;
use crate::format::receipt::Claim;
use crate::format::{self, json::Json};
use crate::store::{Enqueued, Letter, Mail, StoreErrorKind};

pub(crate) const DEFAULT_INBOX_CAPACITY: u32 = 1000;

/// An event that waits in an inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitingMail {
    /// The sender's key, or one that the engine made up.
    pub key: String,
    /// The event's name.
    pub event: String,
    /// The whole event, if it has a payload.
    pub payload: Option<Json>,
    /// Who sent it, if the sender said.
    pub actor: Option<String>,
    /// When it was sent.
    pub sent_at: SystemTime,
    /// Whether it waits for the next state.
    pub deferred: bool,
}

/// A checked letter that a store has yet to enqueue.
#[derive(Clone, Debug)]
pub(crate) struct StagedLetter {
    pub letter: Letter,
    pub capacity: u32,
    claim: Claim,
}

impl StagedLetter {
    pub(crate) fn outcome(&self, enqueued: Enqueued) -> Result<Sent, Error> {
        let id = &*self.letter.instance.id;
        match enqueued {
            Enqueued::Added => Ok(Sent { duplicate: false }),
            Enqueued::Duplicate(receipt) => self.claim.recognise(id, &receipt).map(|_| Sent { duplicate: true }),
            Enqueued::NoInstance => Err(Error::NotFound { id: id.into() }),
            Enqueued::Full => Err(Error::InboxFull { id: id.into(), capacity: self.capacity }),
        }
    }
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// Mails an event, written as serde writes the event enum: `"Ship"`, or `{"Confirm": {"signed_by": "Kim"}}`.
    ///
    /// The name is checked against the instance's version. A payload that no engine can read parks the
    /// instance, and `skip` then drops it.
    pub async fn send(&self, id: &str, event: Json, key: Option<&str>) -> Result<Sent, Error> {
        input::size("event", &event, self.max_bytes)?;
        let keys = || event.decode::<BTreeMap<String, IgnoredAny>>().ok().filter(|keys| keys.len() == 1);
        let Some(name) = event.decode::<String>().ok().or_else(|| keys()?.into_keys().next()) else {
            return Err(Error::refused(r#"an event is a name, as in "Ship", or has one key, as in {"Pay": 5}"#));
        };
        let version = self.load(id).await?.1.listing.version;
        let Definition { events, states, .. } = self.definition(version).await?;
        let Some(known) = events.iter().find(|known| known.name == name) else {
            let names: Vec<_> = events.iter().map(|event| event.name.as_str()).collect();
            return Err(Error::refused(format!(
                "version {version} has no event {name:?}; it has {}",
                names.join(", ")
            )));
        };
        let mut incoming = IncomingEvent::named(&name, event);
        let deferring = states.iter().filter(|state| state.defer.contains(&name)).map(|state| &*state.name);
        incoming.note_deferred_in(deferring, &states.iter().map(|state| (&*state.name, state.parent.as_deref())));
        match (known.payload.as_str(), incoming.payload()) {
            ("", Some(_)) => return Err(Error::refused(format!("`{name}` takes no payload"))),
            ("", None) | (_, Some(_)) => {}
            (payload, None) => return Err(Error::refused(format!("`{name}` needs a payload: {}", payload.trim()))),
        }
        self.post(id, incoming, Caller { key: key.map(Into::into), actor: self.actor.clone() }).await
    }

    /// Up to `limit` of the letters that wait in the instance's inbox, oldest first.
    pub async fn inbox(&self, id: &str, limit: usize) -> Result<Vec<WaitingMail>, Error> {
        let (instance, _, loaded) = self.load(id).await?;
        let limit = limit.min(usize::try_from(loaded.inbox_len).unwrap_or(usize::MAX));
        let waiting = |Mail { key, body, sent_at, deferred }| {
            let incoming: IncomingEvent =
                format::decode("a letter", &body).map_err(|reason| Error::undecodable(id, reason))?;
            let payload = incoming.payload();
            Ok(WaitingMail {
                key,
                event: incoming.name,
                payload,
                actor: incoming.actor,
                sent_at: sent_at.into(),
                deferred,
            })
        };
        self.gateway.bounded(self.gateway.store.inbox(&instance, limit)).await?.into_iter().map(waiting).collect()
    }

    pub(crate) fn stage(&self, id: &str, mut incoming: IncomingEvent, caller: Caller) -> Result<StagedLetter, Error> {
        caller.check()?;
        incoming.actor = caller.actor;
        // Even a letter without a key needs one, so that sending it again after a lost answer is safe.
        let key = caller.key.unwrap_or_else(|| format!("~{:016x}", self.random.token()));
        let (letter, claim) = incoming.letter(self.instance(id)?, key);
        Ok(StagedLetter { letter, capacity: self.inbox_capacity, claim })
    }

    pub(crate) async fn post(&self, id: &str, incoming: IncomingEvent, caller: Caller) -> Result<Sent, Error> {
        let staged = self.stage(id, incoming, caller)?;
        match self.gateway.enqueue(&staged.letter, staged.capacity).await {
            // An earlier sending may still be on its way, and find room or the instance.
            Ok((enqueued @ (Enqueued::Full | Enqueued::NoInstance), true)) => {
                staged.outcome(enqueued).map_err(|error| Error::OutcomeUnknown {
                    id: id.into(),
                    reason: format!("an answer was lost, and then {error}"),
                })
            }
            Ok((enqueued, resent)) => {
                staged.outcome(enqueued).map(|sent| Sent { duplicate: sent.duplicate && !resent })
            }
            Err(error) if error.kind() == StoreErrorKind::Unavailable => {
                Err(Error::OutcomeUnknown { id: id.into(), reason: error.to_string() })
            }
            Err(error) => Err(error.into()),
        }
    }
}
