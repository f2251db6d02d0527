//! What callers are shown of an instance.

use std::str::FromStr;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use crate::Error;
use crate::api::error::parse_state;
use crate::format::journal::{Cause, Entry};
use crate::format::json::Json;
use crate::store::Status;

/// Where a call left an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome<S> {
    /// The state in which the chain of transitions came to rest.
    pub state: S,
    /// Whether the instance is alive, done or parked.
    pub status: Status,
    /// Whether this is the recorded result of an earlier call with the same key. Nothing ran.
    pub duplicate: bool,
    /// Whether an action waits: out a long backoff, for its turn under a limit, or after `fire_in` for an engine. The
    /// chain then goes on from `state` in the background.
    pub backing_off: bool,
    /// The number of the commit that the call ended at, for [`at_step`](crate::Engine::at_step). It is 0 for the
    /// duplicate of a call that release 0.1.0 served.
    pub step: u64,
}

/// What [`Engine::ask`](crate::Engine::ask) gives. `R` is the table's `reply` type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer<S, R> {
    /// Where the call left the instance.
    pub outcome: Outcome<S>,
    /// The last [`reply`](crate::Step::reply) of the chain's actions, if any gave one.
    pub reply: Option<R>,
}

/// What a [feed](crate::Builder::feed) is told of one commit, or of a purge.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change<S, C> {
    /// The instance's id.
    pub id: String,
    /// The number of the commit. A purge has the number after the last commit's.
    pub step: u64,
    /// Its time, by the store's clock.
    pub at: SystemTime,
    /// The state that it left the instance in.
    pub state: S,
    /// The leaves that it left the instance in, as [`Instance::active`] has them.
    pub active: Vec<S>,
    /// Whether it left the instance alive, done or parked.
    pub status: Status,
    /// The version that the instance ran on.
    pub version: u32,
    /// The context as it left it.
    pub ctx: C,
    /// Its creation, arrivals, parking, dropped letters and operator's changes, in order. A purge has none.
    pub entries: Vec<Entry>,
    /// Whether the instance has been deleted. The other fields then show how it was last.
    pub purged: bool,
}

/// What became of a call that only hands work over, such as `send`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// Whether the key had been used for this event before, so that nothing was added.
    pub duplicate: bool,
}

/// An instance as it is now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Instance<S, C> {
    /// Its id.
    pub id: String,
    /// The state that it is in. During a transition, this is still the source. Among regions, it is the outermost
    /// state that has them.
    pub state: S,
    /// The leaves that it is in, in the order that their regions are declared. With no regions, that is `state` alone.
    pub active: Vec<S>,
    /// The target of the transition under way.
    pub entering: Option<S>,
    /// Whether it is alive, done or parked.
    pub status: Status,
    /// Why it is parked.
    pub cause: Option<Cause>,
    /// Its context.
    pub ctx: C,
    /// The version of the graph that it runs on.
    pub version: u32,
    /// The number of its last commit.
    pub step: u64,
    /// When it was created.
    pub created_at: SystemTime,
    /// When it last changed.
    pub updated_at: SystemTime,
    /// The action or undo that is running, waiting to be retried, or parked. Of several regions, it is the first's.
    pub activity: Option<Activity>,
    /// The same for each region that is at one.
    pub activities: Vec<Activity>,
    /// The timers that have yet to fire, soonest first.
    pub timers: Vec<PendingTimer>,
    /// The actions that `rollback` would undo, oldest first.
    pub effects: Vec<String>,
    /// How many letters wait in its inbox.
    pub inbox_len: u32,
}

/// The action that an instance is at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// The action or undo.
    pub action: String,
    /// How many attempts have failed.
    pub failures: u32,
    /// How often an engine has taken it over from a dead one.
    pub takeovers: u32,
    /// When the lease of the engine that runs it ends, unless that engine renews it.
    pub leased_until: Option<SystemTime>,
    /// When the next attempt is due, during a long backoff.
    pub retry_at: Option<SystemTime>,
}

/// A timer that has yet to fire.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingTimer {
    /// The state, leaf or parent, that it belongs to.
    pub state: String,
    /// The trigger as written, or `timeout` for the state's own.
    pub trigger: String,
    /// When it is due.
    pub due: SystemTime,
}

/// An instance as a past commit left it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot<S, C> {
    /// The number of that commit.
    pub step: u64,
    /// Its time.
    pub at: SystemTime,
    /// The state that the instance was in.
    pub state: S,
    /// The leaves that it was in, as [`Instance::active`] has them.
    pub active: Vec<S>,
    /// The target of the transition that was under way.
    pub entering: Option<S>,
    /// Whether it was alive, done or parked.
    pub status: Status,
    /// The version that it ran on.
    pub version: u32,
    /// Its context.
    pub ctx: C,
}

/// One line of a list. States are names here, since a list may hold instances of versions that this program lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The instance's id.
    pub id: String,
    /// The state that it is in.
    pub state: String,
    /// The target of the transition under way.
    pub entering: Option<String>,
    /// Whether it is alive, done or parked.
    pub status: Status,
    /// The version of the graph that it runs on.
    pub version: u32,
    /// When it was created.
    pub created_at: SystemTime,
    /// When it last changed.
    pub updated_at: SystemTime,
}

fn parse_view<S: FromStr, C: DeserializeOwned>(
    id: &str,
    state: &str,
    entering: Option<&str>,
    ctx: &Json,
) -> Result<(S, Option<S>, C), Error<S>> {
    let ctx = crate::format::json::decode("its context", ctx.as_str().as_bytes());
    let ctx = ctx.map_err(|reason| Error::undecodable(id, reason))?;
    Ok((parse_state(id, state)?, entering.map(|name| parse_state(id, name)).transpose()?, ctx))
}

/// `leaves` are those of the active regions, if there are any.
pub(crate) fn active_states(state: &str, leaves: Vec<String>) -> Vec<String> {
    if leaves.is_empty() { vec![state.to_owned()] } else { leaves }
}

fn parse_states<S: FromStr>(id: &str, names: &[String]) -> Result<Vec<S>, Error<S>> {
    names.iter().map(|name| parse_state(id, name)).collect()
}

impl Outcome<String> {
    pub(crate) fn typed<S: FromStr>(self, id: &str) -> Result<Outcome<S>, Error<S>> {
        let Self { state, status, duplicate, backing_off, step } = self;
        Ok(Outcome { state: parse_state(id, &state)?, status, duplicate, backing_off, step })
    }
}

impl Answer<String, Json> {
    pub(crate) fn typed<S: FromStr, R: DeserializeOwned>(self, id: &str) -> Result<Answer<S, R>, Error<S>> {
        let reply = self.reply.map(|json| crate::format::json::decode("its reply", json.as_str().as_bytes()));
        let reply = reply.transpose().map_err(|reason| Error::undecodable(id, reason))?;
        Ok(Answer { outcome: self.outcome.typed(id)?, reply })
    }
}

impl Change<String, Json> {
    pub(crate) fn typed<S: FromStr, C: DeserializeOwned>(self) -> Result<Change<S, C>, Error<S>> {
        let (state, _, ctx) = parse_view(&self.id, &self.state, None, &self.ctx)?;
        let active = parse_states(&self.id, &self.active)?;
        let Self { id, step, at, status, version, entries, purged, .. } = self;
        Ok(Change { id, step, at, state, active, status, version, ctx, entries, purged })
    }
}

impl Instance<String, Json> {
    pub(crate) fn typed<S: FromStr, C: DeserializeOwned>(self) -> Result<Instance<S, C>, Error<S>> {
        let (state, entering, ctx) = parse_view(&self.id, &self.state, self.entering.as_deref(), &self.ctx)?;
        let active = parse_states(&self.id, &self.active)?;
        let Self {
            id,
            status,
            cause,
            version,
            step,
            created_at,
            updated_at,
            activity,
            activities,
            timers,
            effects,
            inbox_len,
            ..
        } = self;
        Ok(Instance {
            id,
            state,
            active,
            entering,
            status,
            cause,
            ctx,
            version,
            step,
            created_at,
            updated_at,
            activity,
            activities,
            timers,
            effects,
            inbox_len,
        })
    }
}

impl Snapshot<String, Json> {
    pub(crate) fn typed<S: FromStr, C: DeserializeOwned>(self, id: &str) -> Result<Snapshot<S, C>, Error<S>> {
        let (state, entering, ctx) = parse_view(id, &self.state, self.entering.as_deref(), &self.ctx)?;
        let Self { step, at, status, version, .. } = self;
        Ok(Snapshot { step, at, state, active: parse_states(id, &self.active)?, entering, status, version, ctx })
    }
}
