//! Driving a chain of transitions: commit, run an action, commit, until the instance rests.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::gateway::{CommitError, Gateway, Urgency};
use super::leases::HeldLock;
use super::observe::{Observer, TrafficCounts};
use super::program::{ActionOutput, Program};
use super::settings::Settings;
use super::tasks::CALLERS;
use super::time::Time;
use super::versions::Versions;
use super::wakeup::Wakeup;
use crate::api::action::{FailureKind, StepFacts, StepKey};
use crate::api::reply::Delivery;
use crate::format::event::IncomingEvent;
use crate::format::journal::Cause;
use crate::format::receipt::Report;
use crate::step::{Draft, DueWork, Invocation, Lease, Mishap, Plan, Policy, Runner, Value};
use crate::store::{Abilities, InstanceKey, Letter, StoreError};
use crate::sync::{RandomSource, panic_message};
use crate::{ActionError, Error};

/// What every chain of one engine runs on.
pub(super) struct Driver {
    pub machine: Arc<str>,
    pub gateway: Gateway,
    pub program: Box<dyn Program>,
    pub random: Arc<RandomSource>,
    pub time: Arc<dyn Time>,
    pub settings: Arc<Settings>,
    pub versions: Arc<Versions>,
    pub traffic: TrafficCounts,
    pub wakeup: Arc<Wakeup>,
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
}

/// An attempt that failed.
struct Failure {
    cause: Cause,
    mishap: Mishap,
}

impl Failure {
    fn in_doubt(action: &str, message: impl Into<String>) -> Self {
        Self { cause: Cause::action_failed(action, message), mishap: Mishap::InDoubt }
    }
}

impl<'a, 'h> Chain<'a, 'h> {
    /// Gives the draft back if this program cannot run it.
    pub fn new(driver: &'a Driver, lock: &'a mut HeldLock<'h>, draft: Draft) -> Result<Self, (Box<Draft>, Error)> {
        let id = &draft.instance.id;
        let decoded = driver.program.context(&draft.context).map_err(|reason| Error::undecodable(id, reason));
        match driver.versions.plan(id, draft.listing.version).and_then(|plan| Ok((plan, decoded?))) {
            Ok((plan, ctx)) => {
                let observer = Observer::new(&*driver.program, &driver.traffic, plan, id.clone());
                Ok(Self { observer, driver, lock, plan, draft, ctx })
            }
            Err(error) => Err((Box::new(draft), error)),
        }
    }

    fn runner(&mut self) -> Runner<'_> {
        let Driver { settings, program, gateway, .. } = self.driver;
        let policy = Policy {
            step_limit: settings.step_limit,
            max_bytes: settings.max_bytes,
            drops_failed_mail: settings.drop_failed_mail,
            recalls_singly: gateway.store.abilities().has(Abilities::DEFERRED_MAIL),
        };
        Runner { draft: &mut self.draft, plan: self.plan, code: program.as_ref(), ctx: &self.ctx, policy }
    }

    /// An event that does not fit commits nothing, and so does not use up its key.
    pub async fn run_for_caller(mut self) -> End {
        let next = self.runner().advance();
        if let Some(entries) = self.draft.refusal() {
            self.observer.tell(entries, &self.ctx);
            return End::Reported(self.draft.report(), Delivery::Uncommitted);
        }
        self.run(next).await
    }

    pub async fn run_due_work(mut self, due: DueWork) -> Result<End, String> {
        self.runner().take_up(due)?;
        let next = self.runner().advance();
        Ok(self.run(next).await)
    }

    async fn run(mut self, mut next: Option<Invocation>) -> End {
        let mut urgency = Urgency::Optional;
        let mut just_completed = None::<String>;
        loop {
            let pause = self.draft.pause();
            let backs_off = next.is_some() && pause.is_some_and(|pause| pause > self.lock.longest_sleep);
            let unreadable = next.as_ref().and_then(|call| self.check_readable(call).err());
            let attempt = next.filter(|_| !backs_off && unreadable.is_none());
            let report = attempt.is_none().then(|| self.draft.report());
            let lease_is_fresh = match (self.commit(attempt.is_some(), urgency).await, just_completed.take()) {
                (Ok(fresh), _) => fresh,
                (Err(error), _) if urgency == Urgency::Optional => return End::NotStarted(error),
                (Err(CommitError::Rejected(error)), Some(action)) => {
                    if let Err(reason) = self.fail_unstorable(&action, &error).await {
                        return self.interrupted(reason);
                    }
                    next = self.runner().advance();
                    continue;
                }
                (Err(CommitError::Stale), _) => return self.interrupted(TAKEN_OVER.into()),
                (Err(CommitError::Rejected(error) | CommitError::Failed(error) | CommitError::Unknown(error)), _) => {
                    return self.interrupted(store_failed(&error));
                }
            };
            urgency = Urgency::Owed { lease: self.lock.token, lifetime: self.driver.settings.lease };
            if let Some(reason) = unreadable {
                return self.interrupted(reason);
            }
            let Some(attempt) = attempt else {
                let delivery = if backs_off { Delivery::BackingOff } else { Delivery::Rested };
                return End::Reported(report.unwrap_or_else(|| self.draft.report()), delivery);
            };
            match self.attempt(&attempt, pause, lease_is_fresh).await {
                Ok(completed) => just_completed = completed.then_some(attempt.action),
                Err(reason) => return self.interrupted(reason),
            }
            next = self.runner().advance();
        }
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

    /// Says whether the lease, if one was asked for, is certain to have time left.
    async fn commit(&mut self, leased: bool, urgency: Urgency) -> Result<bool, CommitError> {
        let (settings, token) = (&self.driver.settings, self.driver.random.token());
        let write =
            self.draft.write(token, leased.then_some(Lease { token: self.lock.token, lifetime: settings.lease }));
        let wake = write.wake;
        let recalls_mail = write.recall || write.recall_one.is_some();
        let addressees: BTreeSet<_> = write.letters.iter().map(|letter| letter.instance.machine.clone()).collect();
        let sent = Instant::now();
        let committed = self.driver.gateway.commit(write, token, urgency).await?;

        let horizon = committed.at.after(settings.poll_interval * 2);
        self.lock.due_soon |= recalls_mail || (!leased && wake.resolve(committed.at).is_some_and(|at| at < horizon));
        for machine in addressees {
            self.driver.wakeup.expect_mail_for(&machine);
        }
        self.draft.committed(committed.at, |entries| self.observer.tell(entries, &self.ctx));
        Ok(!committed.resent && sent.elapsed() < settings.lease / 2)
    }

    /// Makes the attempt and puts its result in the draft. Says whether it completed.
    async fn attempt(
        &mut self,
        call: &Invocation,
        pause: Option<Duration>,
        lease_is_fresh: bool,
    ) -> Result<bool, String> {
        let committed = Instant::now();
        if let Some(pause) = pause {
            self.driver.time.sleep(pause).await;
        }
        if (pause.is_some() || !lease_is_fresh) && !self.lock.confirm().await.map_err(|error| store_failed(&error))? {
            return Err(TAKEN_OVER.into());
        }
        let key = |serial| StepKey::new(&self.draft.instance, self.draft.stamp.incarnation, serial);
        let facts = StepFacts {
            id: self.draft.instance.id.clone(),
            key: key(call.key),
            undoes: call.undoes.map(key),
            attempt: call.attempt,
            now: self.driver.time.now(self.draft.now, committed),
            max_bytes: self.driver.settings.max_bytes,
        };
        let step_key = facts.key.clone();
        let failure = match self.act(call, facts).await {
            Ok(ActionOutput { context, ctx, outbox }) => match self.undeliverable(&outbox).await? {
                None => {
                    let kept = self.runner().complete(context, letters(outbox, &step_key));
                    self.ctx = if kept { ctx } else { self.driver.program.context(&self.draft.context)? };
                    return Ok(true);
                }
                Some(problem) => Failure::in_doubt(&call.action, problem),
            },
            Err(failure) => failure,
        };
        self.fail(failure).map(|()| false)
    }

    async fn act(&mut self, call: &Invocation, facts: StepFacts) -> Result<ActionOutput, Failure> {
        let mut callers = CALLERS.try_with(Clone::clone).unwrap_or_default();
        callers.push(self.draft.instance.clone());
        // The action may leave the context half changed, so it takes this copy, and a failure decodes another.
        let ctx = std::mem::replace(&mut self.ctx, Box::new(()));
        let action = AssertUnwindSafe(self.driver.program.act(call, ctx, facts)).catch_unwind();
        let action = CALLERS.scope(callers, action).instrument(self.observer.action_span(&self.draft, call));
        let result = match self.plan.action(&call.action).and_then(|action| action.timeout) {
            Some(limit) => timeout(limit, action).await.unwrap_or_else(|_| Ok(Err(ActionError::timed_out()))),
            None => action.await,
        };
        let result = result.unwrap_or_else(|panic| Err(ActionError::from(panic_message(&*panic))));
        result.map_err(|error| {
            let cause = match error.kind {
                FailureKind::TimedOut => Cause::ActionTimedOut { action: call.action.clone() },
                _ => Cause::action_failed(&call.action, error.message()),
            };
            let mishap = match error.kind {
                FailureKind::Ordinary => Mishap::InDoubt,
                FailureKind::Permanent => Mishap::Permanent,
                FailureKind::TimedOut => Mishap::TimedOut,
            };
            Failure { cause, mishap }
        })
    }

    fn fail(&mut self, failure: Failure) -> Result<(), String> {
        self.ctx = self.driver.program.context(&self.draft.context)?;
        let jitter = self.driver.random.fraction();
        self.runner().fail(failure.cause, failure.mishap, jitter);
        Ok(())
    }

    /// The store will not take the action's result, so go back to the last commit and fail the attempt.
    async fn fail_unstorable(&mut self, action: &str, error: &StoreError) -> Result<(), String> {
        let (gateway, instance) = (&self.driver.gateway, self.lock.instance);
        let loaded = gateway.persist(|| gateway.load(instance, None)).await.map_err(|error| store_failed(&error))?;
        let record = loaded.record.filter(|record| record.stamp == self.draft.stamp).ok_or(TAKEN_OVER)?;
        self.draft = Draft::open(instance.clone(), &record, loaded.now)?;
        self.fail(Failure::in_doubt(action, format!("the store will not take its result: {error}")))
    }

    /// Why the action's mail cannot be sent, if it cannot.
    async fn undeliverable(&self, outbox: &[(InstanceKey, IncomingEvent)]) -> Result<Option<String>, String> {
        let (gateway, capacity) = (&self.driver.gateway, self.driver.settings.inbox_capacity);
        let mut addressed = BTreeMap::<_, Vec<_>>::new();
        for (instance, incoming) in outbox {
            addressed.entry(instance).or_default().push(incoming);
        }
        let loads = addressed.keys().map(|&instance| gateway.persist(move || gateway.load(instance, None)));
        let inboxes = try_join_all(loads).await.map_err(|error| store_failed(&error))?;
        Ok(addressed.into_iter().zip(inboxes).find_map(|((InstanceKey { machine, id }, events), loaded)| {
            let all_fit = |state: &str| {
                events.iter().zip(0..).all(|(incoming, ahead)| {
                    let letter = Letter { deferred_in: incoming.deferred_in.clone(), ..Letter::default() };
                    letter.fits(capacity, state, loaded.inbox_len.saturating_add(ahead), loaded.deferred_len)
                })
            };
            let problem = match &loaded.record {
                None => "there is no such instance",
                Some(record) if !all_fit(&record.listing.state) => "its inbox is full",
                Some(_) => return None,
            };
            Some(format!("it cannot send mail to `{machine}` {id:?}: {problem}"))
        }))
    }
}

const TAKEN_OVER: &str = "its lease ran out, and another engine or an operator took it over";

fn store_failed(error: &StoreError) -> String {
    format!("the store failed: {error}")
}

fn letters(outbox: Vec<(InstanceKey, IncomingEvent)>, key: &StepKey) -> Vec<Letter> {
    let letter = |(index, (instance, incoming)): (usize, (_, IncomingEvent))| {
        incoming.letter(instance, format!("~{key}.{index}")).0
    };
    outbox.into_iter().enumerate().map(letter).collect()
}
