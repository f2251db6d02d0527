//! The engine as its users hold it.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::admin::{Admin, History};
use super::calls::{Ask, Call, Create, Fire, Operation, Post, Reply};
use super::parts::Parts;
use crate::api::input;
use crate::api::view::{Instance, Snapshot, Summary};
use crate::step::Command;
use crate::store::{Filter, Status};
use crate::{Error, Machine, Replies};

/// Runs the instances of one durable machine on a store.
///
/// Clones share one engine. Any number of engines, in any number of processes, may share a store. Dropping the last
/// clone stops the engine taking up timers and mail; [`shutdown`](Self::shutdown) also waits for work under way.
///
/// It needs the feature `engine`, which is on by default. [The engine](crate::manual::engine) has its errors and settings.
///
/// ```
/// use machine_runtime::{MemoryStore, state_machine};
///
/// state_machine! {
///     durable machine Ticket { context: String, initial: Open, terminal: [Closed] }
///     transitions { Open + Close => Closed, Open + after(7d) => Closed }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let tickets = Ticket::engine(MemoryStore::new(), ()).start().await?;
/// tickets.create("t-1", "The printer jams".into()).await?;
/// let outcome = tickets.fire("t-1", TicketEvent::Close).key("click-1").actor("support").await?;
/// assert_eq!(outcome.state, TicketState::Closed);
/// tickets.shutdown().await;
/// # Ok(()) }
/// ```
pub struct Engine<M: Machine> {
    pub(super) parts: Arc<Parts>,
    machine: PhantomData<M>,
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
#[allow(clippy::needless_pass_by_value, reason = "a context or event is given away, and reads better so")]
impl<M: Machine> Engine<M> {
    pub(crate) fn new(parts: Parts) -> Self {
        Self { parts: Arc::new(parts), machine: PhantomData }
    }

    /// Creates an instance in the initial state, whose entries and triggerless rows then run.
    ///
    /// Add [`.fire(event)`](Create::fire) to fire its first event in the same commit.
    pub fn create(&self, id: impl AsRef<str>, ctx: M::Context) -> Create<'_, M> {
        let call = Call::new(id.as_ref()).creating::<M>(&self.parts.settings, &ctx, None);
        Create { parts: &self.parts, call, machine: PhantomData }
    }

    /// Creates an instance for a business object that is already in `state`. No entries run; the state's timers and
    /// triggerless rows do.
    pub fn adopt(&self, id: impl AsRef<str>, state: M::State, ctx: M::Context) -> Create<'_, M> {
        let call = Call::new(id.as_ref()).creating::<M>(&self.parts.settings, &ctx, Some(state));
        Create { parts: &self.parts, call, machine: PhantomData }
    }

    /// Fires an event, and returns when the chain of transitions that it starts has come to rest.
    ///
    /// Timers that are due and mail that is waiting go first. Dropping the future does not stop the chain.
    pub fn fire(&self, id: impl AsRef<str>, event: M::Event) -> Fire<'_, M> {
        let call = Call::new(id.as_ref()).with_event::<M>(&self.parts.settings, &event);
        Fire { parts: &self.parts, call, machine: PhantomData }
    }

    /// Does as [`fire`](Self::fire), and also gives the [reply](crate::Step::reply) of the chain's actions. A duplicate
    /// gets the first call's.
    pub fn ask(&self, id: impl AsRef<str>, event: M::Event) -> Ask<'_, M>
    where
        M: Replies,
    {
        let call = Call::new(id.as_ref()).with_event::<M>(&self.parts.settings, &event);
        Ask { parts: &self.parts, call, machine: PhantomData }
    }

    /// Puts an event in the instance's durable inbox, even while it is busy or parked, and returns.
    ///
    /// Mail is applied in order. An event that the state defers waits for the next state, and any other that does
    /// not fit is journalled as dropped.
    pub fn send(&self, id: impl AsRef<str>, event: M::Event) -> Post<'_, M> {
        let call = Call::new(id.as_ref()).with_event::<M>(&self.parts.settings, &event);
        Post { parts: &self.parts, call, value: None, machine: PhantomData }
    }

    /// [Sends](Self::send) an event to whichever instance has `value` in the unique index `index`.
    ///
    /// If none has it yet, the letter waits in the store until one does, or until its
    /// [lifetime](crate::Builder::early_mail_lifetime) ends. A key belongs to the value for that long, and from
    /// delivery to the instance too.
    pub fn send_by(&self, index: &str, value: impl Serialize, event: M::Event) -> Post<'_, M> {
        // The id is a stand-in, since the store finds the real one.
        let call = Call::new(index).with_event::<M>(&self.parts.settings, &event);
        let value = Some(input::unique_value(self.parts.driver.graph, index, &value));
        Post { parts: &self.parts, call, value, machine: PhantomData }
    }

    /// The instance as it is now. Reading it runs nothing.
    pub async fn get(&self, id: impl AsRef<str>) -> Reply<M, Instance<M::State, M::Context>> {
        self.admin().get(id.as_ref()).await.map_err(Error::parsed)?.typed()
    }

    /// Waits until the instance is in `state`, or has passed through it during the wait, and returns it as it is then.
    ///
    /// It fails at once if the instance finishes elsewhere or is parked.
    pub async fn wait_for(
        &self,
        id: impl AsRef<str>,
        state: M::State,
        timeout: Duration,
    ) -> Reply<M, Instance<M::State, M::Context>> {
        let (id, name, began) = (id.as_ref(), state.to_string(), tokio::time::Instant::now());
        let (mut seen, mut pause) = (None, Duration::from_millis(1));
        loop {
            let instance = self.get(id).await?;
            let is_there = instance.state == state || instance.active.contains(&state);
            let since = seen.replace(instance.step).filter(|&step| step < instance.step && !is_there);
            let passed = match since {
                Some(step) => {
                    // A later step would have this return an instance from before it got there.
                    let entries = self.history(id).steps(step + 1..=instance.step).await?;
                    // A region's first state is entered with no entry of its own.
                    let was_left = |entry: &crate::Entry| entry.entered().is_some() && entry.source == name;
                    entries.iter().any(|entry| entry.entered() == Some(&name) || was_left(entry))
                }
                None => false,
            };
            if passed || is_there {
                return Ok(instance);
            }
            let (id, state, left) = (id.to_owned(), instance.state, timeout.saturating_sub(began.elapsed()));
            match instance.cause {
                Some(cause) => return Err(Error::Parked { id, state, cause, committed: false }),
                None if instance.status == Status::Finished => {
                    return Err(Error::Finished { id, state, committed: false });
                }
                None if left.is_zero() => return Err(Error::WaitTimedOut { id, state }),
                None => tokio::time::sleep(pause.min(left)).await,
            }
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    /// Up to `limit` matching instances (at most 10,000) by ascending id. For the next page, give the last id as
    /// `after`.
    pub async fn list(&self, filter: &Filter, after: Option<&str>, limit: usize) -> Reply<M, Vec<Summary>> {
        self.admin().list(filter, after, limit).await.map_err(Error::parsed)
    }

    /// The instance's journal, oldest entry first.
    pub fn history(&self, id: impl AsRef<str>) -> History<'_, M::State> {
        History::new(self.admin(), id.as_ref())
    }

    /// The state and context as the commit with this [`Entry::step`](crate::Entry::step) left them.
    pub async fn at_step(&self, id: impl AsRef<str>, step: u64) -> Reply<M, Snapshot<M::State, M::Context>> {
        self.admin().at_step(id.as_ref(), step).await.map_err(Error::parsed)?.typed(id.as_ref())
    }

    /// The state and context as they were at this time, by the store's clock.
    pub async fn at_time(&self, id: impl AsRef<str>, time: SystemTime) -> Reply<M, Snapshot<M::State, M::Context>> {
        self.admin().at_time(id.as_ref(), time).await.map_err(Error::parsed)?.typed(id.as_ref())
    }

    /// Deletes the journal before this step, with the payloads and contexts in it. The last step always stays.
    pub async fn trim(&self, id: impl AsRef<str>, before_step: u64) -> Reply<M, ()> {
        self.admin().trim(id.as_ref(), before_step).await.map_err(Error::parsed)
    }

    /// Deletes an instance with its journal, keys and mail, unless an action is running on it or it is a live child.
    ///
    /// Its own live children are cancelled first, if they have a `cancel` event.
    pub async fn purge(&self, id: impl AsRef<str>) -> Reply<M, ()> {
        let purged = self.admin().purge(id.as_ref()).await;
        self.parts.wakeup.expect_changes();
        purged.map_err(Error::parsed)
    }

    /// Has a parked instance try again what failed, with its retries renewed. It also ends a backoff.
    pub fn retry(&self, id: impl AsRef<str>) -> Operation<'_, M> {
        self.operation(id.as_ref(), Command::Retry)
    }

    /// Has a parked instance go on without the action, undo or state timeout that parked it.
    pub fn skip(&self, id: impl AsRef<str>) -> Operation<'_, M> {
        self.operation(id.as_ref(), Command::Skip)
    }

    /// Puts an unfinished instance in a state, with no exits or entries, and abandons its transition. Its effects stay.
    pub fn move_to(&self, id: impl AsRef<str>, state: M::State) -> Operation<'_, M> {
        self.operation(id.as_ref(), Command::Move { state: state.to_string() })
    }

    /// Puts a resting instance on another version, in the same state. Timers written the same in both keep running.
    pub fn migrate(&self, id: impl AsRef<str>, version: u32) -> Operation<'_, M> {
        self.operation(id.as_ref(), Command::Migrate { version, state: None })
    }

    /// Puts an instance on another version and [moves](Self::move_to) it to a state of that version, in one commit.
    pub fn migrate_to(&self, id: impl AsRef<str>, version: u32, state: M::State) -> Operation<'_, M> {
        self.operation(id.as_ref(), Command::Migrate { version, state: Some(state.to_string()) })
    }

    fn operation(&self, id: &str, command: Command) -> Operation<'_, M> {
        Operation { parts: &self.parts, call: Call::new(id), command, machine: PhantomData }
    }

    /// Publishes a draft or deprecated version. New instances take the newest published one.
    pub async fn publish(&self, version: u32) -> Reply<M, ()> {
        self.admin().publish(version).await.map_err(Error::parsed)?;
        Ok(self.parts.versions.refresh().await?)
    }

    /// Keeps new instances off this version. Those on it run on.
    pub async fn deprecate(&self, version: u32) -> Reply<M, ()> {
        self.admin().deprecate(version).await.map_err(Error::parsed)?;
        Ok(self.parts.versions.refresh().await?)
    }

    /// The same store without the machine's types, for counts, definitions and inboxes.
    #[must_use]
    pub fn admin(&self) -> &Admin {
        &self.parts.admin
    }

    /// Refuses new calls, and gives the chains under way one lease's time to come to rest. Any that has not is dropped,
    /// and the next engine on the store finishes it.
    pub async fn shutdown(&self) {
        self.parts.shutdown().await;
    }

    /// Drops all work under way at once, as the death of the process would.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn crash(&self) {
        self.parts.tasks.halt();
    }
}

impl<M: Machine> Clone for Engine<M> {
    fn clone(&self) -> Self {
        Self { parts: self.parts.clone(), machine: PhantomData }
    }
}

impl<M: Machine> std::fmt::Debug for Engine<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("machine", &self.parts.admin.machine).finish_non_exhaustive()
    }
}
