//! The test kit's hold on an engine: its time, its background work and the moment of its crash.

#![cfg_attr(not(feature = "testing"), allow(dead_code))]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::core::Core;
use super::leases::Hold;
use super::request::Request;
use crate::gateway::CommitError;
use crate::receipt::Claim;
use crate::store::{InstanceKey, StoreError, StoreErrorKind, Timestamp};
use crate::{Clock, Error, Outcome};

#[derive(Debug)]
pub(crate) struct Rig {
    pub clock: Clock,
    /// The points passed so far. Each commit has one before it and one after.
    pub points: AtomicU64,
    pub crash_at: Option<u64>,
}

impl Core {
    /// An engine keeps nothing between commits but the chain itself, so giving that up is all that a crash does to it.
    pub(super) async fn crash_point(&self, hold: &Hold<'_>) -> Result<(), CommitError> {
        let Some(rig) = &self.settings.rig else { return Ok(()) };
        if Some(rig.points.fetch_add(1, Ordering::Relaxed)) != rig.crash_at {
            return Ok(());
        }
        // Ending the lease, where waiting it out would move the clock, leaves the scenario's timers alone.
        let lease = [(hold.instance.clone(), hold.token)];
        self.admin.gateway.store.renew(&lease, Duration::ZERO).await.map_err(CommitError::Unknown)?;
        Err(CommitError::Unknown(StoreError::new(StoreErrorKind::Unavailable, "the test kit crashed the engine")))
    }

    /// Does as a client should whose server has died: repeats the call with the same key.
    pub(super) async fn call_through_crash(
        self: &Arc<Self>,
        mut request: Request,
        wait: Duration,
    ) -> Result<Outcome<String>, Error> {
        let made_up = || Claim::new(format!("~{:016x}", self.admin.dice.token()), request.offer.as_ref());
        request.claim.get_or_insert_with(made_up);
        let request = Arc::new(request);
        match self.call(&request, wait).await {
            Err(Error::Interrupted { .. } | Error::OutcomeUnknown { .. } | Error::Store { .. }) => {
                self.call(&request, wait).await
            }
            reply => reply,
        }
    }

    /// Visits each instance that is due, by id, and says when the next will be.
    pub(crate) async fn serve_due(&self) -> Option<Timestamp> {
        if self.stopping.is_cancelled() {
            return None;
        }
        let versions: Vec<_> = self.plans.keys().copied().collect();
        let due = |limit| self.admin.gateway.store.due(&self.admin.machine, &versions, limit);
        let mut ids = due(usize::MAX).await.ok()?.ids;
        ids.sort();
        for id in ids {
            Box::pin(self.visit_due(&InstanceKey::new(self.admin.machine.clone(), id))).await;
        }
        due(1).await.ok()?.next
    }
}
