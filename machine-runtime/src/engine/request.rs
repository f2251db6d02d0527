//! A caller's request, from waiting for its turn to its first commit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::admin::MAX_RACES;
use super::chain::{Chain, Driver, End};
use super::gateway::CommitError;
use super::leases::{HeldLock, Leases};
use super::metrics;
use super::saturation::{Places, Work};
use super::settings::SHORT_BACKOFF;
use super::tasks::{CALLERS, Tasks, is_within_action};
use super::visit::Visit;
use super::waiters::WaitQueues;
use crate::api::reply::Delivery;
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::json::Json;
use crate::format::receipt::{Claim, Stage};
use crate::format::trace::Trace;
use crate::step::{Draft, Origin, Plan};
use crate::store::{InstanceKey, Listing, Loaded, StoreErrorKind};
use crate::{Answer, Error, Outcome};

/// How many timers and new letters a caller lets go first, beside the mail that was waiting when it came.
pub(super) const MAX_GOING_FIRST: u32 = 64;

/// With neither a creation nor an event, it asks only that the instance catch up with what is due.
#[derive(Clone)]
pub(crate) struct Request {
    pub instance: InstanceKey,
    pub claim: Option<Claim>,
    pub creation: Option<Creation>,
    pub incoming: Option<IncomingEvent>,
    pub actor: Option<String>,
    pub trace: Option<Trace>,
}

#[derive(Clone)]
pub(crate) struct Creation {
    pub context: CheckedContext,
    pub version: Option<u32>,
    pub adopt_at: Option<String>,
}

pub(crate) type Reply = Result<Answer<String, Json>, Error>;

/// Whatever answers an engine's callers.
pub(crate) trait Server: Send + Sync {
    /// `wait` is how long to wait for other work on the instance to end.
    fn call(self: Arc<Self>, request: Request, wait: Duration) -> BoxFuture<'static, Reply>;
}

pub(super) struct Requests {
    driver: Arc<Driver>,
    leases: Arc<Leases>,
    tasks: Tasks,
    queues: WaitQueues,
    /// An action must not queue behind a caller who is waiting for the place that the action holds.
    queues_of_actions: WaitQueues,
    places: Places,
    /// Whether any version has regions or interrupts.
    has_lanes: bool,
}

fn is_busy(reply: &Reply) -> bool {
    matches!(reply, Err(Error::Conflict { .. } | Error::InProgress { .. }))
}

fn is_about_content(error: &Error) -> bool {
    match error {
        Error::Store { error } => error.kind() == StoreErrorKind::Rejected,
        error => matches!(error, Error::ValueTaken { .. } | Error::Undecodable { .. }),
    }
}

impl Server for Requests {
    fn call(self: Arc<Self>, request: Request, wait: Duration) -> BoxFuture<'static, Reply> {
        Box::pin(async move {
            let reply = self.call_in_turn(&Arc::new(request), wait).await;
            if matches!(reply, Err(Error::Conflict { .. })) {
                metrics::conflict(&self.driver.machine);
            }
            reply
        })
    }
}

impl Requests {
    pub fn new(driver: Arc<Driver>, leases: Arc<Leases>, tasks: Tasks) -> Self {
        let places = Places::new(driver.machine.clone(), Work::Calls, driver.settings.max_calls);
        let has_lanes = |version| driver.versions.plan("", version).is_ok_and(Plan::has_lanes);
        let has_lanes = driver.versions.numbers().iter().copied().any(has_lanes);
        let (queues, queues_of_actions) = Default::default();
        Self { driver, leases, tasks, queues, queues_of_actions, places, has_lanes }
    }

    async fn call_in_turn(self: &Arc<Self>, request: &Arc<Request>, wait: Duration) -> Reply {
        if CALLERS.try_with(|callers| callers.contains(&request.instance)).unwrap_or(false) {
            return Err(Error::OwnInstance { id: request.instance.id.to_string() });
        }
        if wait.is_zero() {
            return self.try_call(request).await;
        }
        // It must not queue behind a caller who waits for another region, or for the row that it interrupts.
        if self.has_lanes
            && let reply = self.try_call(request).await
            && !is_busy(&reply)
        {
            return reply;
        }
        let began = Instant::now();
        let left = || wait.saturating_sub(began.elapsed());
        let queues = if is_within_action() { &self.queues_of_actions } else { &self.queues };
        let queue = queues.of(&request.instance.id);
        let _turn = match queue.try_lock() {
            Ok(turn) => Some(turn),
            Err(_) => tokio::select! {
                biased;
                // Whoever runs out of time still gets one try.
                turn = timeout(wait, queue.lock()) => turn.ok(),
                Some(reply) = self.answer_without_turn(request) => return reply,
            },
        };
        let mut pause = Duration::from_millis(1);
        loop {
            let reply = self.try_call(request).await;
            if !is_busy(&reply) || left().is_zero() {
                return reply;
            }
            sleep(pause.min(left())).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    /// A duplicate needs nothing of the instance, and so does not wait for those before it.
    async fn answer_without_turn(&self, request: &Request) -> Option<Reply> {
        let _admission = match self.tasks.admit() {
            Ok(admission) => admission,
            Err(error) => return Some(Err(error)),
        };
        Some(self.answer_without_lock(request).await).filter(|reply| !is_busy(reply))
    }

    /// The work runs in a task of its own, so that dropping the caller's future cannot cut it short.
    async fn try_call(self: &Arc<Self>, request: &Arc<Request>) -> Reply {
        let id = || request.instance.id.to_string();
        let callers = CALLERS.try_with(Clone::clone).unwrap_or_default();
        // An action's calls are part of one that was admitted. Making them wait for a place could deadlock.
        let nested = !callers.is_empty();
        let place = if nested { None } else { Some(self.places.take().await) };
        let admission = self.tasks.admit()?;
        let (requests, request) = (self.clone(), request.clone());
        let (early_answer, answered_early) = self.has_lanes.then(oneshot::channel).unzip();
        let work = CALLERS.scope(
            callers,
            Box::pin(async move {
                let _held = (place, admission);
                let mut lock = match requests.leases.lock(&request.instance, SHORT_BACKOFF).await {
                    Some(lock) => lock,
                    // The event may be for an idle region, or may interrupt.
                    None if requests.has_lanes && request.incoming.is_some() && request.creation.is_none() => {
                        requests.leases.bypass(&request.instance, SHORT_BACKOFF)
                    }
                    None => return requests.answer_without_lock(&request).await,
                };
                lock.early_answer = early_answer;
                let reply = requests.serve(&mut lock, &request).await;
                lock.release().await;
                reply
            }),
        );
        let task = self.tasks.spawn(work.in_current_span());
        if let Some(answered_early) = answered_early
            && let Ok(reply) = answered_early.await
        {
            return reply;
        }
        let stopped = || Err(Error::OutcomeUnknown { id: id(), reason: "the engine stopped".into() });
        task.await.ok().flatten().unwrap_or_else(stopped)
    }

    async fn answer_without_lock(&self, request: &Request) -> Reply {
        if request.claim.is_some() || request.creation.is_some() {
            let loaded = self.load(request).await?;
            if let Some(reply) = request.answer_from(&loaded) {
                return reply;
            }
        }
        Err(Error::Conflict { id: request.instance.id.to_string() })
    }

    async fn load(&self, request: &Request) -> Result<Loaded, Error> {
        Ok(self.driver.gateway.load(&request.instance, request.claim.as_ref().map(|claim| claim.key.as_str())).await?)
    }

    async fn serve(&self, lock: &mut HeldLock<'_>, request: &Request) -> Reply {
        match self.serve_from_memory(lock, request).await {
            Some(reply) => reply,
            None => Box::pin(self.serve_from_store(lock, request)).await,
        }
    }

    async fn serve_from_store(&self, lock: &mut HeldLock<'_>, request: &Request) -> Reply {
        let id = &*request.instance.id;
        // Most ids are new, so a creation is tried before anything is loaded. Its refusal holds only if the id is new.
        let new_draft = |creation: &Creation| creation.draft(request, &self.driver);
        let unborn_reply = match request.creation.as_ref().map(new_draft) {
            None => None,
            Some(Err(error)) => Some(Err(error)),
            Some(Ok(draft)) => match self.run(lock, request, Box::new(draft)).await {
                Some(Err(error)) if error.state().is_some() && !error.committed() => Some(Err(error)),
                Some(reply) => return reply,
                None => None,
            },
        };
        let (mut going_first, mut races) = (None, 0);
        while races < MAX_RACES {
            let loaded = self.load(request).await?;
            let in_progress = match request.answer_from(&loaded) {
                Some(reply @ Err(Error::InProgress { .. })) => Some(reply),
                Some(reply) => return reply,
                None => None,
            };
            if loaded.record.is_none() && request.creation.is_some() {
                return unborn_reply.unwrap_or_else(|| Err(Error::Conflict { id: id.into() }));
            }
            let going_first = going_first.get_or_insert(loaded.inbox_len.saturating_add(MAX_GOING_FIRST));
            let caller = Some(request).filter(|request| request.incoming.is_some() && in_progress.is_none());
            let draft = match self.driver.visit(lock, loaded, caller).await? {
                Visit::Answered(reply) => return reply,
                Visit::Worked if *going_first == 0 => break,
                Visit::Worked => {
                    *going_first -= 1;
                    continue;
                }
                Visit::Free(draft) => draft,
            };
            if let Some(reply) = in_progress {
                return reply;
            }
            let Listing { state, status, .. } = draft.listing.clone();
            if request.incoming.is_none() && !draft.is_leased() {
                let (backing_off, step) = (draft.is_busy(), draft.stamp.revision);
                return Ok(Answer {
                    outcome: Outcome { state, status, duplicate: false, backing_off, step },
                    reply: None,
                });
            }
            if let Some(cause) = draft.parked() {
                return Err(Error::Parked { id: id.into(), state, cause: cause.clone(), committed: false });
            }
            if draft.is_busy() || draft.has_lanes {
                break;
            }
            match self.run(lock, request, draft).await {
                Some(reply) => return reply,
                None => races += 1,
            }
        }
        Err(Error::Conflict { id: id.into() })
    }

    /// Fires the event at the record as this engine last wrote it. `None` if that has done nothing.
    async fn serve_from_memory(&self, lock: &mut HeldLock<'_>, request: &Request) -> Option<Reply> {
        let recent = self.driver.recent.as_ref().filter(|_| request.creation.is_none())?;
        let draft = recent.take(&request.instance.id).filter(|_| request.incoming.is_some())?;
        let reply = self.run(lock, request, draft).await;
        recent.note_guess(reply.is_some());
        // The store may have refused the write for its content, before it came to the checks.
        reply.filter(|reply| !reply.as_ref().is_err_and(is_about_content))
    }

    /// Runs the request's own chain. `None` if it lost the race for its first commit, and so has done nothing.
    async fn run(&self, lock: &mut HeldLock<'_>, request: &Request, mut draft: Box<Draft>) -> Option<Reply> {
        let id = &*request.instance.id;
        let has_lanes =
            self.has_lanes && self.driver.versions.plan(id, draft.listing.version).is_ok_and(Plan::has_lanes);
        if !has_lanes {
            request.open_chain(&mut draft);
        }
        let mut chain = match Chain::new(&self.driver, lock, *draft) {
            Ok(chain) => chain,
            Err((_, error)) => return Some(Err(error)),
        };
        if has_lanes {
            return match Box::pin(chain.run_lanes(None, Some(request))).await {
                Ok(Visit::Answered(reply)) => Some(reply),
                Ok(Visit::Worked | Visit::Free(_)) => None,
                Err(error) => Some(Err(error)),
            };
        }
        Some(match chain.run_for_caller().await {
            End::Reported(report, delivery) => report.into_result(id, delivery),
            End::NotStarted(CommitError::Stale) => return None,
            End::NotStarted(error) => Err(error.before_commit(id)),
            End::Interrupted(reason) => Err(Error::Interrupted { id: id.into(), reason }),
        })
    }
}

impl Creation {
    pub(super) fn draft(&self, request: &Request, driver: &Driver) -> Result<Draft, Error> {
        let plan = driver.versions.plan_for_new(self.version)?;
        let version = plan.graph.version;
        let state = self.adopt_at.clone().unwrap_or_else(|| plan.graph.initial.into());
        if self.adopt_at.is_some() && plan.definition.leaf(&state).is_none() {
            return Err(Error::refused(format!("version {version} has no state `{state}` to adopt an instance at")));
        }
        let origin = Origin { adopted: self.adopt_at.is_some(), actor: request.actor.clone() };
        let listing = Listing { version, state, ..Listing::default() };
        let mut draft =
            Draft::create(request.instance.clone(), driver.random.token(), listing, self.context.clone(), origin);
        driver.settings.mark(&mut draft);
        Ok(draft)
    }
}

impl Request {
    /// Returns the chain's id.
    pub(super) fn open_chain(&self, draft: &mut Draft) -> u64 {
        let chain = draft.open_chain(self.claim.clone(), self.incoming.clone());
        draft.attribute_chain(self.actor.clone(), self.trace.clone());
        chain
    }

    /// The reply that follows from the key's receipt, or from there being an instance already.
    pub(super) fn answer_from(&self, loaded: &Loaded) -> Option<Reply> {
        let id = &*self.instance.id;
        let Some((claim, receipt)) = self.claim.as_ref().zip(loaded.receipt.as_ref()) else {
            let exists = self.creation.is_some() && loaded.record.is_some();
            return exists.then(|| Err(Error::AlreadyExists { id: id.into() }));
        };
        Some(claim.recognise(id, receipt).and_then(|stage| match stage {
            Stage::Ended(report) => report.into_result(id, Delivery::Duplicate),
            Stage::Queued | Stage::Started => Err(Error::InProgress { id: id.into(), key: claim.key.clone() }),
        }))
    }
}
