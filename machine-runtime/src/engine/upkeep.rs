//! Chores that no instance waits for.

use std::sync::Arc;
use std::time::Duration;

use super::core::Core;
use super::{metrics, versions};
use crate::store::{Filter, Status, StoreError, Traffic};
use crate::sync::locked;

const PERIOD: Duration = Duration::from_secs(5);
/// Counting by a bounded list keeps an idle engine from scanning the store.
const MAX_PARKED_COUNTED: usize = 1000;

impl Core {
    pub(super) async fn do_upkeep(self: Arc<Self>) {
        self.plans.values().for_each(|plan| metrics::register(plan.graph));
        loop {
            if let Err(error) = self.count_parked().await {
                tracing::debug!(machine = &*self.admin.machine, %error, "could not count parked instances");
            }
            tokio::time::sleep(PERIOD).await;
            self.report_traffic().await;
            if let Err(error) = self.refresh_statuses().await {
                tracing::debug!(machine = &*self.admin.machine, %error, "could not read the definitions");
            }
        }
    }

    pub(super) async fn refresh_statuses(&self) -> Result<(), StoreError> {
        let statuses = versions::statuses(&self.admin.stored_definitions().await?);
        *locked(&self.statuses) = statuses;
        Ok(())
    }

    /// A report that fails is not repeated: it may have landed, and these counts only weigh edges in a picture.
    pub(super) async fn report_traffic(&self) {
        let taken = std::mem::take(&mut *locked(&self.traffic));
        let line = |((version, counter), taken): ((u32, u64), u64)| Traffic::new(version, counter.to_string(), taken);
        let mut traffic: Vec<_> = taken.into_iter().map(line).collect();
        traffic.sort();
        let (gateway, machine) = (&self.admin.gateway, &*self.admin.machine);
        if !traffic.is_empty()
            && let Err(error) = gateway.bounded(gateway.store.add_traffic(machine, &traffic)).await
        {
            tracing::debug!(machine, %error, "could not report traffic");
        }
    }

    async fn count_parked(&self) -> Result<(), StoreError> {
        let (gateway, machine) = (&self.admin.gateway, &*self.admin.machine);
        for status in [Status::Failed, Status::TimedOut].into_iter().filter(|_| cfg!(feature = "metrics")) {
            let filter = Filter::default().status(status);
            let parked = gateway.bounded(gateway.store.list(machine, &filter, None, MAX_PARKED_COUNTED)).await?;
            metrics::parked_now(machine, status, parked.len().try_into().unwrap_or(u32::MAX));
        }
        Ok(())
    }
}
