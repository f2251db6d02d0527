//! A caller's request, from waiting for its turn to its first commit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::Instrument;

use super::chain::{Chain, End};
use super::core::Core;
use super::leases::Hold;
use super::{metrics, visit::Visit};
use crate::admin::MAX_RACES;
use crate::gateway::CommitError;
use crate::input::Offer;
use crate::json::Json;
use crate::receipt::{Claim, Delivery, Stage};
use crate::step::{Draft, Origin};
use crate::store::{InstanceKey, Listing, Loaded};
use crate::sync::locked;
use crate::{Error, Outcome};

/// How many timers and new letters a caller lets go first, beside the mail that was waiting when it came.
const MAX_DUTIES: u32 = 64;

tokio::task_local! {
    /// The instances whose actions are, however indirectly, making this call.
    pub(super) static CALLERS: Vec<InstanceKey>;
}

/// With neither a creation nor an event, it asks only that the instance catch up with what is due.
pub(super) struct Request {
    pub instance: InstanceKey,
    pub claim: Option<Claim>,
    pub creation: Option<Creation>,
    pub offer: Option<Offer>,
}

pub(super) struct Creation {
    pub context: Json,
    pub version: Option<u32>,
    pub adopt_at: Option<String>,
    pub actor: Option<String>,
}

type Reply = Result<Outcome<String>, Error>;

/// Callers who wait for one instance queue here, so that only the first of them polls.
#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<Arc<str>, Weak<tokio::sync::Mutex<()>>>>);

impl Lines {
    fn join(&self, id: &Arc<str>) -> Arc<tokio::sync::Mutex<()>> {
        let mut lines = locked(&self.0);
        // Sweeping only when the map would grow keeps the cost constant on average.
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let slot = lines.entry(id.clone()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let line = Arc::default();
            *slot = Arc::downgrade(&line);
            line
        })
    }
}

fn is_busy(reply: &Reply) -> bool {
    matches!(reply, Err(Error::Conflict { .. } | Error::InProgress { .. }))
}

impl Core {
    pub(super) async fn call(self: &Arc<Self>, request: &Arc<Request>, wait: Duration) -> Reply {
        let began = Instant::now();
        let left = || wait.saturating_sub(began.elapsed());
        let mut reply = self.try_call(request).await;
        if is_busy(&reply) && !wait.is_zero() {
            let _turn = timeout(left(), self.lines.join(&request.instance.id).lock_owned()).await;
            let mut pause = Duration::from_millis(1);
            loop {
                reply = self.try_call(request).await;
                if !is_busy(&reply) || left().is_zero() {
                    break;
                }
                sleep(pause.min(left())).await;
                pause = (pause * 2).min(Duration::from_millis(100));
            }
        }
        if matches!(reply, Err(Error::Conflict { .. })) {
            metrics::conflict(&self.admin.machine);
        }
        reply
    }

    /// The work runs in a task of its own, so that dropping the caller's future cannot cut it short.
    async fn try_call(self: &Arc<Self>, request: &Arc<Request>) -> Reply {
        let id = || request.instance.id.to_string();
        let callers = CALLERS.try_with(Clone::clone).unwrap_or_default();
        if callers.contains(&request.instance) {
            return Err(Error::OwnInstance { id: id() });
        }
        // An action's calls are part of one that was admitted. Making them wait for a place could deadlock.
        let nested = !callers.is_empty();
        let place = if nested { None } else { self.calls.clone().acquire_owned().await.ok() };
        let admission = self.admit()?;
        let (core, request) = (self.clone(), request.clone());
        let work = Box::pin(CALLERS.scope(callers, async move {
            let _held = (place, admission);
            let Some(mut hold) = core.hold(&request.instance).await else { return core.answer_unheld(&request).await };
            let reply = core.serve(&mut hold, &request).await;
            hold.release().await;
            reply
        }));
        let stopped = || Err(Error::OutcomeUnknown { id: id(), reason: "the engine stopped".into() });
        self.spawn(work.in_current_span()).await.ok().flatten().unwrap_or_else(stopped)
    }

    /// A shutdown either refuses the call or waits for this token. It lets an action under way make its calls.
    pub(super) fn admit(&self) -> Result<TaskTrackerToken, Error> {
        let token = self.tasks.token();
        let nested = CALLERS.try_with(|callers| !callers.is_empty()).unwrap_or(false);
        if self.stopping.is_cancelled() && !nested { Err(Error::ShutDown {}) } else { Ok(token) }
    }

    async fn answer_unheld(&self, request: &Request) -> Reply {
        if request.claim.is_some() || request.creation.is_some() {
            let loaded = self.load(request).await?;
            if let Some(reply) = request.answer_from(&loaded) {
                return reply;
            }
        }
        Err(Error::Conflict { id: request.instance.id.to_string() })
    }

    async fn load(&self, request: &Request) -> Result<Loaded, Error> {
        Ok(self.admin.gateway.load(&request.instance, request.claim.as_ref().map(|claim| claim.key.as_str())).await?)
    }

    async fn serve(&self, hold: &mut Hold<'_>, request: &Request) -> Reply {
        let id = &*request.instance.id;
        // Most ids are new, so a creation is tried before anything is loaded. Its refusal holds only if the id is new.
        let unborn_reply = match request.creation.as_ref().map(|creation| self.new_draft(&request.instance, creation)) {
            None => None,
            Some(Err(error)) => Some(Err(error)),
            Some(Ok(draft)) => match self.run(hold, request, draft).await {
                Some(Err(error)) if error.state().is_some() && !error.committed() => Some(Err(error)),
                Some(reply) => return reply,
                None => None,
            },
        };
        let (mut duties, mut races) = (None, 0);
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
            let duties = duties.get_or_insert(loaded.inbox_len.saturating_add(MAX_DUTIES));
            let draft = match self.visit(hold, loaded).await? {
                Visit::Worked if *duties == 0 => break,
                Visit::Worked => {
                    *duties -= 1;
                    continue;
                }
                Visit::Free(draft) => *draft,
            };
            if let Some(reply) = in_progress {
                return reply;
            }
            let Listing { state, status, .. } = draft.listing.clone();
            if request.offer.is_none() && !draft.is_leased() {
                return Ok(Outcome { state, status, duplicate: false, backing_off: draft.is_busy() });
            }
            if let Some(cause) = draft.parked() {
                return Err(Error::Parked { id: id.into(), state, cause: cause.clone(), committed: false });
            }
            if draft.is_busy() {
                break;
            }
            match self.run(hold, request, draft).await {
                Some(reply) => return reply,
                None => races += 1,
            }
        }
        Err(Error::Conflict { id: id.into() })
    }

    pub(super) fn new_draft(&self, instance: &InstanceKey, creation: &Creation) -> Result<Draft, Error> {
        let plan = self.plan_for_new(creation.version)?;
        let version = plan.graph.version;
        let state = creation.adopt_at.clone().unwrap_or_else(|| plan.graph.initial.into());
        if creation.adopt_at.is_some() && plan.definition.leaf(&state).is_none() {
            return Err(Error::refused(format!("version {version} has no state `{state}` to adopt an instance at")));
        }
        let origin = Origin { adopted: creation.adopt_at.is_some(), actor: creation.actor.clone() };
        let listing = Listing { version, state, ..Listing::default() };
        Ok(Draft::create(instance.clone(), self.admin.dice.token(), listing, creation.context.clone(), origin))
    }

    /// Runs the request's own chain. `None` if it lost the race for its first commit, and so has done nothing.
    async fn run(&self, hold: &mut Hold<'_>, request: &Request, mut draft: Draft) -> Option<Reply> {
        let id = &*request.instance.id;
        draft.open_chain(request.claim.clone(), request.offer.clone());
        let chain = match Chain::new(self, hold, draft) {
            Ok(chain) => chain,
            Err((_, error)) => return Some(Err(error)),
        };
        Some(match chain.run_for_caller().await {
            End::Reported(report, delivery) => report.into_result(id, delivery),
            End::NotStarted(CommitError::Stale) => return None,
            End::NotStarted(error) => Err(error.before_commit(id)),
            End::Interrupted(reason) => Err(Error::Interrupted { id: id.into(), reason }),
        })
    }
}

impl Request {
    /// The reply that follows from the key's receipt, or from there being an instance already.
    fn answer_from(&self, loaded: &Loaded) -> Option<Reply> {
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
