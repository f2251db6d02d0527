//! Chores that no instance waits for.

use std::sync::Arc;
use std::time::Duration;

use super::admin::Admin;
use super::metrics;
use super::observe::TrafficCounts;
use super::versions::Versions;
use crate::store::{Filter, Status, StoreError};

const PERIOD: Duration = Duration::from_secs(5);
/// Counting by a bounded list keeps an idle engine from scanning the store.
const MAX_PARKED_COUNTED: usize = 1000;

pub(super) struct Upkeep {
    pub admin: Admin,
    pub versions: Arc<Versions>,
    pub traffic: Arc<TrafficCounts>,
}

impl Upkeep {
    pub async fn run(self: Arc<Self>) {
        self.versions.plans().for_each(|plan| metrics::register(plan.graph));
        loop {
            if let Err(error) = self.count_parked().await {
                tracing::debug!(machine = &*self.admin.machine, %error, "could not count parked instances");
            }
            tokio::time::sleep(PERIOD).await;
            self.report_traffic().await;
            if let Err(error) = self.versions.refresh().await {
                tracing::debug!(machine = &*self.admin.machine, %error, "could not read the definitions");
            }
        }
    }

    /// A report that fails is not repeated: it may have landed, and these counts only weigh edges in a picture.
    pub async fn report_traffic(&self) {
        let traffic = self.traffic.take();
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
