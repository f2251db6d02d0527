//! Sending mail, and looking into an inbox.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;

use super::{Admin, MAX_PAGE, MAX_RACES};
use crate::Error;
use crate::api::input::{self, Caller};
use crate::api::view::Sent;
use crate::engine::gateway::{CommitError, Urgency};
use crate::format::definition::Definition;
use crate::format::event::IncomingEvent;
use crate::format::receipt::Claim;
use crate::format::{self, json::Json};
use crate::store::{Abilities, Enqueued, Letter, Mail, StoreError, StoreErrorKind, Tag, Write};

pub(crate) const DEFAULT_INBOX_CAPACITY: u32 = 1000;
/// Providers give up on a webhook after about three days.
pub(crate) const DEFAULT_EARLY_MAIL_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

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

impl WaitingMail {
    fn of(id: &str, Mail { key, body, sent_at, deferred }: Mail) -> Result<Self, Error> {
        let incoming: IncomingEvent =
            format::decode("a letter", &body).map_err(|reason| Error::undecodable(id, reason))?;
        let payload = incoming.payload();
        Ok(Self { key, event: incoming.name, payload, actor: incoming.actor, sent_at: sent_at.into(), deferred })
    }
}

/// A letter that waits for an instance to take the value that it was [sent by](crate::Engine::send_by).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EarlyMail {
    /// The unique index.
    pub index: String,
    /// The value.
    pub value: String,
    /// The letter.
    pub mail: WaitingMail,
}

/// A checked letter that a store has yet to enqueue.
#[derive(Clone, Debug)]
pub(crate) struct StagedLetter {
    pub letter: Letter,
    pub capacity: u32,
    /// The unique value that it is for, in place of an id, and how long it may wait for an instance to take that.
    pub value: Option<(Tag, Duration)>,
    /// The first write of its instance, in case there is none, and the token in that.
    pub creation: Option<(Write, u64)>,
    claim: Claim,
}

impl StagedLetter {
    pub(crate) fn address_by(&mut self, tag: Tag, lifetime: Duration) {
        // A store ignores the id, and errors name the value by it.
        self.letter.instance.id = format!("{} = {}", tag.name, tag.value).into();
        self.value = Some((tag, lifetime));
    }

    pub(crate) fn or_create(&mut self, mut write: Write, token: u64) {
        write.letters.push(self.letter.clone());
        self.creation = Some((write, token));
    }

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
        self.post(&self.stage(id, incoming, Caller { key: key.map(Into::into), actor: self.actor.clone() })?).await
    }

    /// Up to `limit` of the letters that wait in the instance's inbox, oldest first.
    pub async fn inbox(&self, id: &str, limit: usize) -> Result<Vec<WaitingMail>, Error> {
        let (instance, _, loaded) = self.load(id).await?;
        // Children's notices are not counted.
        let limit = limit.min(usize::try_from(loaded.inbox_len).unwrap_or(usize::MAX).saturating_add(MAX_PAGE));
        let inbox = self.gateway.bounded(self.gateway.store.inbox(&instance, limit)).await?;
        inbox.into_iter().map(|mail| WaitingMail::of(id, mail)).collect()
    }

    /// Up to `limit` (at most 10,000) of the letters that wait for an instance to take their value.
    pub async fn early_mail(&self, limit: usize) -> Result<Vec<EarlyMail>, Error> {
        self.gateway.prepare(Abilities::TAGS).await?;
        let early = self.gateway.bounded(self.gateway.store.early_mail(&self.machine, limit.min(MAX_PAGE))).await?;
        let view = |(Tag { name, value, .. }, mail)| {
            Ok(EarlyMail { mail: WaitingMail::of(&value, mail)?, index: name, value })
        };
        early.into_iter().map(view).collect()
    }

    pub(crate) fn stage(&self, id: &str, mut incoming: IncomingEvent, caller: Caller) -> Result<StagedLetter, Error> {
        caller.check()?;
        incoming.actor = caller.actor;
        // Even a letter without a key needs one, so that sending it again after a lost answer is safe.
        let key = caller.key.unwrap_or_else(|| format!("~{:016x}", self.random.token()));
        let (letter, claim) = incoming.letter(self.instance(id)?, key);
        Ok(StagedLetter { letter, capacity: self.inbox_capacity, value: None, creation: None, claim })
    }

    pub(crate) async fn post(&self, staged: &StagedLetter) -> Result<Sent, Error> {
        let id = &*staged.letter.instance.id;
        for _ in 0..MAX_RACES {
            let enqueued = self.enqueue(staged).await;
            let (Ok((Enqueued::NoInstance, _)), Some((write, token))) = (&enqueued, &staged.creation) else {
                return Self::outcome(staged, enqueued);
            };
            match self.gateway.commit(write.clone(), *token, Urgency::Optional).await {
                Ok(_) => return Ok(Sent { duplicate: false }),
                Err(CommitError::Stale) => {}
                Err(error) => return Err(error.before_commit(id)),
            }
        }
        Err(Error::Conflict { id: id.into() })
    }

    /// Says too whether the letter was sent more than once, so that a duplicate may be of itself.
    async fn enqueue(
        &self,
        StagedLetter { letter, capacity, value, .. }: &StagedLetter,
    ) -> Result<(Enqueued, bool), StoreError> {
        let gateway = &self.gateway;
        let Some((tag, lifetime)) = value else { return gateway.enqueue(letter, *capacity).await };
        let mut tries = 0;
        let send = || {
            tries += 1;
            gateway.bounded(gateway.store.enqueue_by(tag, letter, *capacity, *lifetime))
        };
        Ok((gateway.persist(send).await?.enqueued, tries > 1))
    }

    fn outcome(staged: &StagedLetter, enqueued: Result<(Enqueued, bool), StoreError>) -> Result<Sent, Error> {
        let id = &*staged.letter.instance.id;
        match enqueued {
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
