//! The calls that take options before they are awaited.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::admin::StagedLetter;
use super::parts::Parts;
use super::request::{Creation, Request};
use super::settings::Settings;
use crate::api::input::{self, Caller};
use crate::api::view::Sent;
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::json::Json;
use crate::format::receipt::Claim;
use crate::step::Command;
use crate::store::Tag;
use crate::{Answer, Error, Machine, Outcome, Replies};

pub(super) type Reply<M, T> = Result<T, Error<<M as Machine>::State>>;

/// What is common to firing and creating. Errors in the input wait here until the call is awaited.
#[derive(Debug)]
pub(super) struct Call {
    id: String,
    caller: Caller,
    wait: Duration,
    context: Option<Result<CheckedContext, Error>>,
    version: Option<u32>,
    adopt_at: Option<String>,
    incoming: Option<Result<IncomingEvent, Error>>,
}

impl Call {
    pub fn new(id: &str) -> Self {
        let (caller, wait) = (Caller::default(), Duration::ZERO);
        Self { id: id.into(), caller, wait, context: None, version: None, adopt_at: None, incoming: None }
    }

    pub fn creating<M: Machine>(self, settings: &Settings, ctx: &M::Context, adopt_at: Option<M::State>) -> Self {
        let context = input::context::<M>(ctx, settings.max_bytes).map(|(checked, _)| checked);
        Self { context: Some(context), adopt_at: adopt_at.map(|state| state.to_string()), ..self }
    }

    pub fn with_event<M: Machine>(self, settings: &Settings, event: &M::Event) -> Self {
        Self { incoming: Some(input::event::<M>(event, settings.max_bytes)), ..self }
    }

    pub fn request(self, parts: &Parts) -> Result<Request, Error> {
        let Self { id, caller, context, version, adopt_at, incoming, .. } = self;
        let instance = parts.admin.instance(&id)?;
        caller.check()?;
        let Caller { key, actor } = caller;
        let creation = context.transpose()?.map(|context| Creation { context, version, adopt_at });
        let mut incoming = incoming.transpose()?;
        incoming.iter_mut().for_each(|incoming| incoming.actor.clone_from(&actor));
        let claim = key.map(|key| Claim::new(key, incoming.as_ref()));
        Ok(Request { instance, claim, creation, incoming, actor, trace: parts.driver.tracer.current() })
    }

    /// Returns the instance's id with the answer.
    async fn ask(self, parts: &Parts) -> Result<(Arc<str>, Answer<String, Json>), Error> {
        let wait = self.wait;
        let request = self.request(parts)?;
        Ok((request.instance.id.clone(), parts.server.clone().call(request, wait).await?))
    }

    async fn make<M: Machine>(self, parts: &Parts) -> Reply<M, Outcome<M::State>> {
        let (id, answer) = self.ask(parts).await.map_err(Error::parsed)?;
        answer.outcome.typed(&id)
    }
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident: $bound:ident { $($field:ident: $type:ty),* } -> $output:ty;)*) => {
        $($(#[$doc])*
        #[must_use = "nothing happens until it is awaited"]
        pub struct $name<'a, M: Machine> {
            pub(super) parts: &'a Parts,
            pub(super) call: Call,
            $(pub(super) $field: $type,)*
            pub(super) machine: PhantomData<M>,
        }

        impl<M: Machine> $name<'_, M> {
            /// Names who asks, for the journal.
            pub fn actor(mut self, actor: impl Into<String>) -> Self {
                self.call.caller.actor = Some(actor.into());
                self
            }
        }

        impl<'a, M: $bound> IntoFuture for $name<'a, M> {
            type Output = Result<$output, Error<M::State>>;
            type IntoFuture = BoxFuture<'a, Self::Output>;

            fn into_future(self) -> Self::IntoFuture {
                Box::pin(self.run())
            }
        }

        impl<M: Machine> std::fmt::Debug for $name<'_, M> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).field("id", &self.call.id).finish_non_exhaustive()
            }
        })*
    };
}

calls! {
    /// A call to [`Engine::fire`](super::Engine::fire). Await it.
    Fire: Machine {} -> Outcome<M::State>;
    /// A call to [`Engine::ask`](super::Engine::ask). Await it.
    Ask: Replies {} -> Answer<M::State, M::Reply>;
    /// A call to [`Engine::create`](super::Engine::create) or [`adopt`](super::Engine::adopt). Await it.
    Create: Machine {} -> Outcome<M::State>;
    /// A call to [`Engine::send`](super::Engine::send) or [`send_by`](super::Engine::send_by). Await it.
    Post: Machine { value: Option<Result<Tag, Error>> } -> Sent;
    /// An operator's retry, skip, move or migration. Await it.
    Operation: Machine { command: Command } -> Outcome<M::State>;
}

macro_rules! option {
    (key) => {
        /// Makes the call idempotent: one that repeats the key gets the first one's result, and runs nothing.
        ///
        /// A key belongs to one instance, lasts until that is purged, and is used up only by a commit.
        pub fn key(mut self, key: impl AsRef<str>) -> Self {
            self.call.caller.key = Some(key.as_ref().into());
            self
        }
    };
    (wait) => {
        /// Waits up to this long for other work on the instance to end, in place of failing with
        /// [`Error::Conflict`] or [`Error::InProgress`].
        pub fn wait(mut self, wait: Duration) -> Self {
            self.call.wait = wait;
            self
        }
    };
}

impl<M: Machine> Fire<'_, M> {
    option!(key);
    option!(wait);

    async fn run(self) -> Reply<M, Outcome<M::State>> {
        self.call.make::<M>(self.parts).await
    }
}

impl<M: Replies> Ask<'_, M> {
    option!(key);
    option!(wait);

    async fn run(self) -> Reply<M, Answer<M::State, M::Reply>> {
        let (id, answer) = self.call.ask(self.parts).await.map_err(Error::parsed)?;
        answer.typed(&id)
    }
}

impl<M: Machine> Create<'_, M> {
    option!(key);
    option!(wait);

    /// Fires this event at the new instance, within the creation's own commit. If the event does not fit, and the
    /// creation has no actions to run first, nothing is created.
    pub fn fire(self, event: M::Event) -> Self {
        Self { call: self.call.with_event::<M>(&self.parts.settings, &event), ..self }
    }

    /// Creates the instance on this version, which may be a draft, in place of the newest published one.
    pub fn version(mut self, version: u32) -> Self {
        self.call.version = Some(version);
        self
    }

    async fn run(self) -> Reply<M, Outcome<M::State>> {
        self.call.make::<M>(self.parts).await
    }
}

impl<M: Machine> Post<'_, M> {
    option!(key);

    /// Creates the instance with this context if there is none, in one commit with the letter. Its entries run first.
    #[allow(clippy::needless_pass_by_value, reason = "a context is given away, and reads better so")]
    pub fn or_create(self, ctx: M::Context) -> Self {
        Self { call: self.call.creating::<M>(&self.parts.settings, &ctx, None), ..self }
    }

    pub(super) fn staged(self) -> Result<StagedLetter, Error> {
        let (parts, value) = (self.parts, self.value.transpose()?);
        let mut request = self.call.request(parts)?;
        let mut incoming = request.incoming.take().expect("`send` is given an event");
        incoming.trace.clone_from(&request.trace);
        let caller = Caller { key: request.claim.take().map(|claim| claim.key), actor: request.actor.clone() };
        let mut staged = parts.admin.stage(&request.instance.id, incoming, caller)?;
        match (value, &request.creation) {
            (Some(_), Some(_)) => return Err(Error::refused("`or_create` needs an id, so it cannot follow `send_by`")),
            (Some(tag), None) => staged.address_by(tag, parts.settings.early_mail_lifetime),
            (None, Some(creation)) => {
                let (mut draft, token) = (creation.draft(&request, &parts.driver)?, parts.admin.random.token());
                request.open_chain(&mut draft);
                staged.or_create(draft.write(token, None), token);
            }
            (None, None) => {}
        }
        Ok(staged)
    }

    async fn run(self) -> Reply<M, Sent> {
        let parts = self.parts;
        let staged = self.staged().map_err(Error::parsed)?;
        let _place = parts.send_places.take().await;
        let _admission = parts.tasks.admit().map_err(Error::parsed)?;
        parts.driver.recent.iter().for_each(|recent| recent.forget(&staged.letter.instance.id));
        let sent = parts.admin.post(&staged).await;
        parts.driver.doorbells.ring(&staged.letter.instance.id, None);
        parts.wakeup.expect_mail();
        sent.map_err(Error::parsed)
    }
}

impl<M: Machine> Operation<'_, M> {
    async fn run(self) -> Reply<M, Outcome<M::State>> {
        let Self { parts, call, command, .. } = self;
        if let Command::Migrate { version, .. } = command {
            parts.versions.plan_in_table(version).map_err(Error::parsed)?;
        }
        let _admission = parts.tasks.admit().map_err(Error::parsed)?;
        let mut admin = parts.admin.clone();
        admin.actor.clone_from(&call.caller.actor);
        admin.command_with(&call.id, &command, parts.versions.table()).await.map_err(Error::parsed)?;
        parts.wakeup.expect_changes();
        let id = call.id.clone();
        // A scheduler may get to the instance first, and then this waits for it.
        let caught_up = Call { wait: parts.settings.lease, ..call }.make::<M>(parts).await;
        caught_up.map_err(|error| Error::Interrupted { id, reason: error.to_string() })
    }
}
