//! Driving a chain of transitions: commit, run an action, commit, until the instance rests.

mod attempt;
mod lanes;
mod recovery;
mod spawn;
mod transaction;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;

pub(crate) use transaction::Bridge;
use transaction::Open;

use super::doorbell::Doorbells;
use super::gateway::{CommitError, Committed, Gateway, Urgency};
use super::leases::HeldLock;
use super::limits::{Limits, Slot};
use super::observe::{Observer, TrafficCounts};
use super::program::Program;
use super::recent::Recent;
use super::settings::Settings;
use super::stragglers::Stragglers;
use super::time::Time;
use super::traces::Tracer;
use super::versions::Versions;
use super::wakeup::Wakeup;
use crate::Error;
use crate::api::reply::Delivery;
use crate::api::transaction::{HeldTurn, Turn};
use crate::format::receipt::Report;
use crate::graph::Graph;
use crate::step::{Draft, DueWork, Invocation, Lease, Plan, Policy, Runner, Value};
use crate::store::{Abilities, StoreError, Wake, Write};
use crate::sync::RandomSource;

/// What every chain of one engine runs on.
pub(super) struct Driver {
    pub machine: Arc<str>,
    /// The newest version.
    pub graph: &'static Graph,
    pub gateway: Gateway,
    pub program: Box<dyn Program>,
    pub random: Arc<RandomSource>,
    pub time: Arc<dyn Time>,
    pub settings: Arc<Settings>,
    pub versions: Arc<Versions>,
    pub traffic: TrafficCounts,
    pub wakeup: Arc<Wakeup>,
    pub bridge: Option<Bridge>,
    pub limits: Arc<Limits>,
    pub tracer: Tracer,
    pub stragglers: Stragglers,
    pub doorbells: Doorbells,
    /// Absent if the store cannot check a write.
    pub recent: Option<Recent>,
}

impl Driver {
    /// Gets a draft ready to be stepped by this program, and returns its plan and context.
    pub fn take_on(&self, draft: &mut Draft) -> Result<(&Plan, Value), Error> {
        let id = &draft.instance.id;
        let plan = self.versions.plan(id, draft.listing.version)?;
        let ctx = self.program.context(&draft.context).map_err(|reason| Error::undecodable(id, reason))?;
        self.settings.mark(draft);
        draft.follow_cancel_events(plan.graph.children);
        draft.has_lanes = plan.has_lanes();
        Ok((plan, ctx))
    }

    pub fn runner<'a>(&'a self, draft: &'a mut Draft, plan: &'a Plan, ctx: &'a mut Value) -> Runner<'a> {
        let policy = Policy {
            step_limit: self.settings.step_limit,
            max_bytes: self.settings.max_bytes,
            drops_failed_mail: self.settings.drop_failed_mail,
            recalls_singly: self.gateway.store.abilities().has(Abilities::DEFERRED_MAIL),
        };
        Runner { draft, plan, code: self.program.as_ref(), ctx, policy }
    }
}

pub(super) enum End {
    Reported(Report, Delivery),
    /// The first commit did not go through.
    NotStarted(CommitError),
    /// The rest is left to whoever holds the lease next.
    Interrupted(String),
}

pub(super) struct Chain<'a, 'h> {
    driver: &'a Driver,
    lock: &'a mut HeldLock<'h>,
    plan: &'a Plan,
    draft: Draft,
    ctx: Value,
    observer: Observer<'a>,
    /// Only a version that has transactional actions needs one.
    turn: Option<Arc<Turn>>,
    /// The draft as it was when the first inline action since the last commit was to run, and that action.
    before_inline: Option<Box<(Draft, Invocation)>>,
    /// Once the store has refused a write with inline actions in it, each gets a commit, to show which is to blame.
    commits_inline: bool,
    /// The slot of the last attempt, which is freed once its result is committed.
    slot: Option<Slot>,
    /// How often the transaction of the call under way has met a conflict.
    conflicts: u32,
    /// For how much longer it sleeps through pauses that spend no retry, of which there may be no end.
    patience: Duration,
}

/// An attempt whose completion is in the draft, and is not yet committed.
struct Completed {
    call: Invocation,
    /// The transaction that it worked in, and the draft to go back to if that does not commit.
    transaction: Option<Box<(Open, Draft)>>,
    is_in_transaction: bool,
}

/// What has to be done once a write has been applied.
struct Sequel {
    wake: Wake,
    is_leased: bool,
    may_have_mail: bool,
    has_changes: bool,
    addressees: BTreeSet<Arc<str>>,
    body_bytes: usize,
    sent: Instant,
}

impl<'a, 'h> Chain<'a, 'h> {
    /// Gives the draft back if this program cannot run it.
    pub fn new(driver: &'a Driver, lock: &'a mut HeldLock<'h>, mut draft: Draft) -> Result<Self, (Box<Draft>, Error)> {
        let (plan, ctx) = match driver.take_on(&mut draft) {
            Ok(taken) => taken,
            Err(error) => return Err((Box::new(draft), error)),
        };
        Ok(Self {
            observer: Observer::new(&*driver.program, &driver.traffic, plan, draft.instance.id.clone()),
            turn: plan.has_transactional.then(|| lock.new_turn(draft.stamp)),
            before_inline: None,
            commits_inline: false,
            slot: None,
            conflicts: 0,
            patience: lock.longest_sleep,
            driver,
            lock,
            plan,
            draft,
            ctx,
        })
    }

    fn runner(&mut self) -> Runner<'_> {
        self.driver.runner(&mut self.draft, self.plan, &mut self.ctx)
    }

    /// An event that does not fit commits nothing, and so does not use up its key.
    pub async fn run_for_caller(&mut self) -> End {
        let next = self.runner().begin_call();
        if let Some(entries) = self.draft.refusal() {
            if self.draft.is_guess() {
                return End::NotStarted(CommitError::Stale);
            }
            self.observer.tell(entries, &self.ctx);
            return End::Reported(self.draft.report(), Delivery::Uncommitted);
        }
        self.run(next).await
    }

    pub async fn run_due_work(&mut self, due: DueWork) -> Result<End, String> {
        self.runner().take_up(due)?;
        let span = self.driver.tracer.resume(self.draft.trace(), &self.driver.machine, &self.draft.instance.id);
        let next = self.advance();
        Ok(self.run(next).instrument(span).await)
    }

    /// Goes on to the next attempt that needs a commit before it.
    fn advance(&mut self) -> Option<Invocation> {
        let call = self.runner().advance()?;
        self.pass_inline(call)
    }

    fn pass_inline(&mut self, call: Invocation) -> Option<Invocation> {
        if !call.is_inline || self.commits_inline {
            return Some(call);
        }
        self.before_inline = Some(Box::new((self.draft.clone(), call.clone())));
        self.runner().pass_inline(Some(call))
    }

    /// What is rare or slow anyway is boxed, since each call allocates and copies the whole of this future.
    async fn run(&mut self, mut next: Option<Invocation>) -> End {
        let mut urgency = Urgency::Optional;
        let mut completed = None::<Completed>;
        loop {
            let pause = self.draft.pause();
            let backs_off = next.is_some() && self.draft.backs_off(self.lock.longest_sleep);
            let unreadable = next.as_ref().and_then(|call| self.check_readable(call).err());
            let attempt = next.filter(|_| !backs_off && unreadable.is_none());
            let report = attempt.is_none().then(|| self.draft.report());
            let committed = match completed.as_mut().and_then(|completed| completed.transaction.take()) {
                Some(open) => Box::pin(self.commit_in_transaction(*open, self.own_lease(attempt.is_some()))).await,
                None => self.commit(attempt.is_some(), urgency).await,
            };
            if self.slot.is_some() {
                Box::pin(self.driver.limits.release(self.slot.take())).await;
            }
            let last = match committed {
                Ok(last) => last,
                Err(error) => {
                    next = match Box::pin(self.recover(error, &mut completed, urgency)).await {
                        Ok(next) => next,
                        Err(end) => return end,
                    };
                    continue;
                }
            };
            if completed.take().is_some() {
                self.conflicts = 0;
            }
            urgency = self.owed();
            if let Some(reason) = unreadable {
                return self.interrupted(reason);
            }
            let Some(call) = attempt else {
                let delivery = if backs_off { Delivery::BackingOff } else { Delivery::Rested };
                let report = report.unwrap_or_else(|| self.draft.report());
                if let Some(recent) = self.driver.recent.as_ref().filter(|_| !last.may_have_mail)
                    && let Some(draft) = std::mem::take(&mut self.draft).into_guess()
                {
                    recent.keep(draft, last.body_bytes);
                }
                return End::Reported(report, delivery);
            };
            if call.is_inline {
                next = self.runner().run_inline(&call);
                completed = Some(Completed { call, transaction: None, is_in_transaction: false });
                continue;
            }
            next = match self.attempt(call, pause, last, &mut completed).await {
                Ok(next) => next,
                Err(reason) => return self.interrupted(reason),
            };
        }
    }

    fn owed(&self) -> Urgency {
        Urgency::Owed { lease: self.lock.token, lifetime: self.driver.settings.lease }
    }

    /// An attempt that this program cannot make is left to another.
    fn check_readable(&mut self, call: &Invocation) -> Result<(), String> {
        let checked = self.driver.program.check_arguments(&call.action, call.arguments.as_ref());
        checked.inspect_err(|_| self.draft.mark_unreadable())
    }

    fn interrupted(&self, reason: String) -> End {
        tracing::warn!(
            machine = self.plan.graph.name,
            id = &*self.draft.instance.id,
            reason,
            "left a chain unfinished"
        );
        End::Interrupted(reason)
    }

    async fn commit(&mut self, is_leased: bool, urgency: Urgency) -> Result<LastCommit, CommitError> {
        let mut turn = match &self.turn {
            Some(turn) => Some(turn.take().await),
            None => None,
        };
        self.commit_in_turn(self.own_lease(is_leased), urgency, turn.as_mut()).await
    }

    /// A version that has transactional actions needs the `turn`.
    async fn commit_in_turn(
        &mut self,
        lease: Option<Lease>,
        urgency: Urgency,
        turn: Option<&mut HeldTurn>,
    ) -> Result<LastCommit, CommitError> {
        let (write, token, sequel) = self.write(lease);
        let committed = self.driver.gateway.commit(write, token, urgency).await?;
        let last = self.committed(&committed, sequel);
        turn.into_iter().for_each(|turn| turn.committed(self.draft.stamp));
        Ok(last)
    }

    fn own_lease(&self, is_leased: bool) -> Option<Lease> {
        is_leased.then_some(Lease { token: self.lock.token, lifetime: self.driver.settings.lease })
    }

    /// The draft's write, and the token in its journal page.
    fn write(&mut self, lease: Option<Lease>) -> (Write, u64, Sequel) {
        let token = self.driver.random.token();
        let write = self.draft.write(token, lease);
        let sequel = Sequel {
            wake: write.wake,
            is_leased: write.lease.is_some(),
            // Letters may have been waiting for a unique value.
            may_have_mail: write.recall || write.recall_one.is_some() || write.tag.iter().any(|tag| tag.unique),
            has_changes: !write.changes.is_empty(),
            addressees: addressees(&write),
            body_bytes: write.body.len(),
            sent: Instant::now(),
        };
        (write, token, sequel)
    }

    fn committed(&mut self, &Committed { at, resent }: &Committed, sequel: Sequel) -> LastCommit {
        let settings = &self.driver.settings;
        let horizon = at.after(settings.poll_interval * 2);
        let wakes_soon = !sequel.is_leased && sequel.wake.resolve(at).is_some_and(|wake| wake < horizon);
        self.lock.due_soon |= sequel.may_have_mail || wakes_soon;
        for machine in sequel.addressees {
            self.driver.wakeup.expect_mail_for(&machine);
        }
        if sequel.has_changes {
            self.driver.wakeup.expect_changes();
        }
        self.before_inline = None;
        self.draft.committed(at, |entries| self.observer.tell(entries, &self.ctx));
        let Sequel { may_have_mail, body_bytes, .. } = sequel;
        LastCommit {
            may_have_mail,
            body_bytes,
            answered: Instant::now(),
            fresh_until: (!resent).then(|| sequel.sent + settings.lease / 2),
        }
    }
}

/// What is known of the last commit.
#[derive(Clone, Copy)]
struct LastCommit {
    /// When its answer came.
    answered: Instant,
    /// Until when its lease is certain to have time left.
    fresh_until: Option<Instant>,
    /// Whether it may have brought letters into the instance's inbox.
    may_have_mail: bool,
    body_bytes: usize,
}

/// The machines whose engines get work from the write.
fn addressees(write: &Write) -> BTreeSet<Arc<str>> {
    let letters = write.letters.iter().chain(write.broadcasts.iter().map(|broadcast| &broadcast.letter));
    let instances = letters.map(|letter| &letter.instance).chain(write.spawns.iter().map(|spawn| &spawn.instance));
    instances.map(|instance| instance.machine.clone()).collect()
}

const TAKEN_OVER: &str = "its lease ran out, and another engine or an operator took it over";

fn store_failed(error: &StoreError) -> String {
    format!("the store failed: {error}")
}
