//! A [`Step`] with no engine behind it.

use std::time::SystemTime;

use crate::api::action::StepFacts;
use crate::api::input::DEFAULT_MAX_BYTES;
use crate::store::InstanceKey;
use crate::sync::RandomSource;
use crate::{Machine, Replies, Step, StepKey};

/// With the `testing` feature.
impl<M: Machine> Step<M> {
    /// A first attempt with a new key, for calling one action directly. Call it twice with the same step to see what a
    /// recovery does.
    pub fn for_test(id: &str, ctx: M::Context) -> Self {
        let instance = InstanceKey::new(M::GRAPH.name, id);
        let (key, now) = (StepKey::new(&instance, RandomSource::new(None).token(), 1), SystemTime::now());
        let facts = StepFacts {
            key,
            undoes: None,
            attempt: 1,
            now,
            max_bytes: DEFAULT_MAX_BYTES,
            source: M::GRAPH.initial.into(),
            target: M::GRAPH.initial.into(),
            actor: None,
            may_spawn: None,
            transaction: None,
            cancellation: None,
            id: instance.id,
        };
        Self::new(ctx, facts)
    }

    /// Sets what [`source`](Self::source) and [`target`](Self::target) return, in place of the initial state.
    #[must_use]
    pub fn with_row(mut self, source: M::State, target: M::State) -> Self {
        (self.facts.source, self.facts.target) = (source.to_string().into(), target.to_string().into());
        self
    }

    /// Sets what [`actor`](Self::actor) returns.
    #[must_use]
    pub fn with_actor(mut self, actor: impl Into<String>) -> Self {
        self.facts.actor = Some(actor.into());
        self
    }

    /// The action's last [reply](Self::reply).
    pub fn replied(&self) -> Option<M::Reply>
    where
        M: Replies,
    {
        self.reply.as_ref()?.as_ref().ok()?.decode().ok()
    }

    /// Sets what [`undoes`](Self::undoes) returns.
    #[must_use]
    pub fn with_undoes(mut self, key: StepKey) -> Self {
        self.facts.undoes = Some(key);
        self
    }

    /// Sets what [`attempt`](Self::attempt) returns.
    #[must_use]
    pub fn with_attempt(mut self, attempt: u32) -> Self {
        self.facts.attempt = attempt;
        self
    }

    /// Sets what [`now`](Self::now) returns.
    #[must_use]
    pub fn with_now(mut self, now: SystemTime) -> Self {
        self.facts.now = now;
        self
    }

    /// The id and context of each child of the machine `C` that the action has [spawned](Self::spawn).
    pub fn spawned<C: Machine>(&self) -> Vec<(String, C::Context)> {
        let spawns = self.spawns.iter().filter(|spawn| spawn.graph.name == C::GRAPH.name);
        spawns.filter_map(|spawn| Some((spawn.instance.id.to_string(), spawn.context.json.decode().ok()?))).collect()
    }

    /// The id and event of each letter that the action has [sent](Self::send) to the machine `To`.
    pub fn sent<To: Machine>(&self) -> Vec<(String, To::Event)> {
        let addressed = self.outbox.iter().filter(|(to, _)| *to.machine == *To::GRAPH.name);
        addressed.filter_map(|(to, incoming)| Some((to.id.to_string(), incoming.event.decode().ok()?))).collect()
    }
}
