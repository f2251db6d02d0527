//! What an action of a durable machine is given, and what it returns.

use std::error::Error;
use std::fmt;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use machine_step::configuration::Cut;
use serde::Serialize;
use tokio::sync::watch;

use crate::api::input;
use crate::api::transaction::TransactionSlot;
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::json::{Json, stable_hash};
use crate::format::receipt::TypedError;
use crate::format::record::Name;
use crate::graph::Graph;
use crate::store::InstanceKey;
use crate::store::transaction::Ticket;
use crate::sync::panic_message;
use crate::{Machine, Replies, Spawns};

/// What an action returns.
pub type ActionResult = Result<(), ActionError>;

/// The failure of one attempt at an action.
///
/// `?` makes one from any error or message. Such a failure is retried as the action declares, and leaves the action
/// *in doubt*: it may have taken effect, so its undo runs if it never completes.
pub struct ActionError {
    pub(crate) cause: Box<dyn Error + Send + Sync>,
    pub(crate) kind: FailureKind,
    pub(crate) typed: Option<TypedError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Ordinary,
    Permanent,
    TimedOut,
    RetryAfter(Duration),
    /// The action has broken a rule of the table.
    Fault,
}

impl ActionError {
    /// A failure that ends the retries, and promises that this attempt did nothing.
    pub fn permanent(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::of_kind(FailureKind::Permanent, cause)
    }

    /// A [permanent](Self::permanent) failure whose value reaches the caller, through
    /// [`Error::typed`](crate::Error::typed). It is kept with the call's key, so a duplicate gets it too.
    #[allow(clippy::needless_pass_by_value, reason = "an error is given away, and reads better so")]
    pub fn typed<E: Serialize + fmt::Display>(error: E) -> Self {
        match TypedError::new(&error) {
            Ok(typed) => Self { typed: Some(typed), ..Self::permanent(error.to_string()) },
            Err(reason) => Self::permanent(format!("{error} (its value cannot be stored: {reason})")),
        }
    }

    /// Promises that this attempt did nothing, and has it made again after `pause`. That spends no retry, so the next
    /// attempt has the same [number](Step::attempt).
    #[must_use]
    pub fn retry_after(pause: Duration) -> Self {
        Self::of_kind(FailureKind::RetryAfter(pause), format!("it asked to be tried again after {pause:?}"))
    }

    pub(crate) fn fault(reason: String) -> Self {
        Self::of_kind(FailureKind::Fault, reason)
    }

    pub(crate) fn timed_out() -> Self {
        Self::of_kind(FailureKind::TimedOut, "it timed out")
    }

    fn of_kind(kind: FailureKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { cause: cause.into(), kind, typed: None }
    }

    /// The text of the user's error. Their `Display` may panic, and that must not cut the chain short.
    pub(crate) fn message(&self) -> String {
        let text = catch_unwind(AssertUnwindSafe(|| self.to_string()));
        text.unwrap_or_else(|panic| format!("displaying its error {}", panic_message(&*panic)))
    }

    /// Whether it came from [`permanent`](Self::permanent) or [`typed`](Self::typed).
    #[must_use]
    pub fn is_permanent(&self) -> bool {
        self.kind == FailureKind::Permanent
    }
}

// This conversion is why `ActionError` can never implement `Error` itself.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ActionError {
    fn from(cause: E) -> Self {
        Self::of_kind(FailureKind::Ordinary, cause)
    }
}

/// The error, followed by each of its sources.
impl fmt::Display for ActionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        std::iter::successors(self.cause.source(), |&error| error.source()).try_for_each(|error| write!(f, ": {error}"))
    }
}

impl fmt::Debug for ActionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActionError").field("cause", &self.cause).field("kind", &self.kind).finish()
    }
}

/// An idempotency key for the service that an action calls: at most 53 ASCII letters, digits and hyphens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepKey(Arc<str>);

impl StepKey {
    pub(crate) fn new(instance: &InstanceKey, incarnation: u64, serial: u64) -> Self {
        let name = stable_hash(&[&instance.machine, &instance.id]);
        let both = u128::from(name) << 64 | u128::from(incarnation);
        Self(format!("{both:032x}-{serial}").into())
    }

    /// The key as text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for StepKey {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One attempt at one action of one instance. It needs the feature `engine`, which is on by default.
///
/// ```
/// use machine_runtime::{ActionError, ActionResult, Step, state_machine};
///
/// state_machine! {
///     durable machine Order { context: Option<String>, initial: Cart, terminal: [Paid] }
///     actions { charge { retries: 3 } }
///     transitions { Cart + Pay => Paid { action: charge } }
/// }
///
/// struct Shop;
///
/// impl OrderActions for Shop {
///     async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
///         // `?` leads to a retry, in which the key is the same, so the bank charges once.
///         let receipt = ask_the_bank(&step.key()).await?;
///         step.ctx = Some(receipt.ok_or_else(|| ActionError::permanent("the card was declined"))?);
///         Ok(())
///     }
/// }
/// # async fn ask_the_bank(_key: &str) -> std::io::Result<Option<String>> { Ok(None) }
/// ```
pub struct Step<M: Machine> {
    /// The instance's context. Changes are committed with the action's completion, and dropped if the attempt fails.
    pub ctx: M::Context,
    pub(crate) facts: StepFacts,
    pub(crate) outbox: Vec<(InstanceKey, IncomingEvent)>,
    /// The last reply, or why it cannot be stored.
    pub(crate) reply: Option<Result<Json, String>>,
    pub(crate) spawns: Vec<Spawn>,
}

/// They are all written in one transaction.
const MAX_SPAWNS_AN_ATTEMPT: usize = 100_000;

/// A child that an attempt has asked for.
pub(crate) struct Spawn {
    /// The position of its machine in the parent's `children`.
    pub child: usize,
    pub graph: &'static Graph,
    pub instance: InstanceKey,
    pub context: CheckedContext,
}

/// All of a [`Step`] that does not depend on the machine's types.
pub(crate) struct StepFacts {
    pub id: Arc<str>,
    pub key: StepKey,
    pub undoes: Option<StepKey>,
    pub attempt: u32,
    pub now: SystemTime,
    pub max_bytes: usize,
    pub source: Name,
    pub target: Name,
    pub actor: Option<String>,
    /// The children that the action is declared to spawn. A step for a test has no action, and may spawn any.
    pub may_spawn: Option<&'static [&'static str]>,
    /// Only a transactional action has one.
    pub transaction: Option<Arc<TransactionSlot>>,
    /// Only a table with regions or interrupts has one.
    pub cancellation: Option<Cancellation>,
}

/// Tells an attempt how its row is being cut.
#[derive(Clone)]
pub(crate) struct Cancellation(pub watch::Receiver<Option<Cut>>);

// It holds one value that is only ever replaced, and `Step` was unwind safe before it had one.
impl std::panic::UnwindSafe for Cancellation {}
impl std::panic::RefUnwindSafe for Cancellation {}

impl<M: Machine> Step<M> {
    pub(crate) fn new(ctx: M::Context, facts: StepFacts) -> Self {
        Self { ctx, facts, outbox: Vec::new(), reply: None, spawns: Vec::new() }
    }

    /// The instance's id.
    pub fn id(&self) -> &str {
        &self.facts.id
    }

    /// A key that is the same on each retry and recovery of this action, and new on each visit and for a reused id.
    ///
    /// An action runs at least once. Hand this to the service that it calls, and the effect happens once.
    pub fn key(&self) -> StepKey {
        self.facts.key.clone()
    }

    /// In an undo, the [`key`](Self::key) of the action that it undoes. That action may never have landed, or may
    /// land later.
    pub fn undoes(&self) -> Option<StepKey> {
        self.facts.undoes.clone()
    }

    /// The number of this attempt, from 1. A run after a crash repeats the number.
    pub fn attempt(&self) -> u32 {
        self.facts.attempt
    }

    /// When this attempt began, by the store's clock, which is the one that timers use.
    pub fn now(&self) -> SystemTime {
        self.facts.now
    }

    /// The state that the row leaves. For the entries of a new instance, it is the initial state.
    pub fn source(&self) -> M::State {
        state_named::<M>(&self.facts.source)
    }

    /// The state that the row is bound for: its failure state once it has failed, and the source if it stays.
    pub fn target(&self) -> M::State {
        state_named::<M>(&self.facts.target)
    }

    /// Who made the call or sent the letter that led to this row, if they said.
    pub fn actor(&self) -> Option<&str> {
        self.facts.actor.as_deref()
    }

    /// Returns once a row that `interrupts` this one has been committed, and otherwise never. It does not borrow the
    /// step, so it can stand in a `select!` beside the work.
    ///
    /// The action should then stop, and return an error: a [permanent](ActionError::permanent) one if it has left
    /// nothing to undo. One that has not returned after the [grace period](crate::Builder::interrupt_grace) is dropped.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + 'static + use<M> {
        let cancellation = self.facts.cancellation.clone();
        async move {
            if let Some(Cancellation(mut cut)) = cancellation
                && cut.wait_for(|cut| *cut == Some(Cut::Interrupted)).await.is_ok()
            {
                return;
            }
            std::future::pending().await
        }
    }

    /// Sets the answer that [`Engine::ask`](crate::Engine::ask) gives. Of a chain's replies, the last one of an attempt
    /// that completed counts.
    ///
    /// A reply that cannot be stored, or is over `max_bytes`, fails the attempt.
    #[allow(clippy::needless_pass_by_value, reason = "a reply is given away, and reads better so")]
    pub fn reply(&mut self, reply: M::Reply)
    where
        M: Replies,
    {
        let checked = input::value("reply", &reply, self.facts.max_bytes);
        self.reply = Some(checked.map(|(json, _)| json).map_err(|error| error.to_string()));
    }

    /// What a store's method `transaction` begins with.
    #[doc(hidden)]
    pub async fn ticket(&mut self) -> Result<Ticket, ActionError> {
        let not_declared = "it asked for a transaction, and is not declared `transactional: true`";
        self.facts.transaction.as_ref().ok_or(not_declared)?.ticket().await
    }

    /// Creates an instance of `C` as a child of this one, if and only if the action completes. An engine of `C`, in any
    /// process, then runs it.
    ///
    /// If there is such an instance already, the action fails with no retry. It has run by then, so its undo runs.
    ///
    /// # Errors
    /// If the action does not have `C` in its `spawns`, the id is not a valid one, or the context cannot be stored.
    #[allow(clippy::needless_pass_by_value, reason = "a context is given away, and reads better so")]
    pub fn spawn<C: Machine>(&mut self, id: impl AsRef<str>, ctx: C::Context) -> ActionResult
    where
        M: Spawns<C>,
    {
        let child = <M as Spawns<C>>::CHILD;
        let name = M::GRAPH.children[child].name;
        if self.facts.may_spawn.is_some_and(|declared| !declared.contains(&name)) {
            return Err(format!("it cannot spawn a `{name}` unless it is declared with `spawns: {name}`").into());
        }
        if self.spawns.len() >= MAX_SPAWNS_AN_ATTEMPT {
            return Err(format!("an action may spawn at most {MAX_SPAWNS_AN_ATTEMPT} children").into());
        }
        let instance = input::instance(C::GRAPH.name, id.as_ref())?;
        let context = input::context::<C>(&ctx, self.facts.max_bytes)?.0;
        self.spawns.push(Spawn { child, graph: C::GRAPH, instance, context });
        Ok(())
    }

    /// Mails an instance of any machine on the same store, atomically with this action's completion.
    ///
    /// The attempt fails if that instance does not exist or its inbox is full.
    ///
    /// # Errors
    /// If the id is not a valid one, or the event cannot be stored.
    pub fn send<To: Machine>(&mut self, id: impl AsRef<str>, event: To::Event) -> ActionResult {
        let instance = input::instance(To::GRAPH.name, id.as_ref())?;
        self.outbox.push((instance, input::event::<To>(&event, self.facts.max_bytes)?));
        Ok(())
    }
}

/// Only `replace_definitions` can leave work under way for a state that the table lacks.
fn state_named<M: Machine>(name: &str) -> M::State {
    name.parse().or_else(|_| M::GRAPH.initial.parse()).ok().expect("a table has its own initial state")
}

impl<M: Machine<Context: fmt::Debug>> fmt::Debug for Step<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let StepFacts { id, key, .. } = &self.facts;
        f.debug_struct("Step").field("id", id).field("key", key).field("ctx", &self.ctx).finish_non_exhaustive()
    }
}
