//! Chores that no instance waits for.

use std::sync::Arc;
use std::time::Duration;

use super::admin::Admin;
use super::chain::Driver;
use super::check::Checker;
use super::metrics;
use super::throttle::LogThrottle;
use crate::store::{Filter, Listed, Status, StoreError};

const PERIOD: Duration = Duration::from_secs(5);
/// Counting by a bounded list keeps an idle engine from scanning the store.
const MAX_COUNTED: usize = 1000;
/// So few instances of a version show whether it is served, and whether its types fit.
const SAMPLE: usize = 4;

pub(super) struct Upkeep {
    admin: Admin,
    driver: Arc<Driver>,
    unserved_log: LogThrottle,
}

impl Upkeep {
    pub fn new(admin: Admin, driver: Arc<Driver>) -> Self {
        Self { admin, driver, unserved_log: LogThrottle::default() }
    }

    pub async fn run(self: Arc<Self>) {
        self.driver.versions.plans().for_each(|plan| metrics::register(plan.graph));
        self.log_failure("look for instances of other versions", self.warn_of_lacking_versions().await);
        self.log_failure("try reading some instances", self.warn_of_unreadable().await);
        loop {
            self.log_failure("count parked instances", self.count_parked().await);
            self.log_failure("count unserved instances", self.count_unserved().await);
            self.log_failure("measure the feeds", self.measure_feeds().await);
            tokio::time::sleep(PERIOD).await;
            self.report_traffic().await;
            self.log_failure("read the definitions", self.driver.versions.refresh().await);
        }
    }

    /// The scheduler says so when the store is down, and each chore is tried again anyway.
    fn log_failure(&self, chore: &str, result: Result<(), StoreError>) {
        if let Err(error) = result {
            tracing::debug!(machine = &*self.admin.machine, %error, "could not {chore}");
        }
    }

    /// A report that fails is not repeated: it may have landed, and these counts only weigh edges in a picture.
    pub async fn report_traffic(&self) {
        let traffic = self.driver.traffic.take();
        let (gateway, machine) = (&self.admin.gateway, &*self.admin.machine);
        if !traffic.is_empty()
            && let Err(error) = gateway.bounded(gateway.store.add_traffic(machine, &traffic)).await
        {
            tracing::debug!(machine, %error, "could not report traffic");
        }
    }

    async fn count_parked(&self) -> Result<(), StoreError> {
        for status in [Status::Failed, Status::TimedOut].into_iter().filter(|_| cfg!(feature = "metrics")) {
            let parked = self.admin.listed(&Filter::default().status(status), None, MAX_COUNTED).await?;
            metrics::parked_now(&self.admin.machine, status, parked.len().try_into().unwrap_or(u32::MAX));
        }
        Ok(())
    }

    async fn measure_feeds(&self) -> Result<(), StoreError> {
        for feed in self.driver.settings.feeds.iter().filter(|_| cfg!(feature = "metrics")) {
            metrics::feed_lag(&self.admin.machine, &self.admin.feed_lag(feed).await?);
        }
        Ok(())
    }

    /// After a rollback there may be no other program, and the time to hear of that is before a timer is missed.
    async fn warn_of_lacking_versions(&self) -> Result<(), StoreError> {
        for version in self.driver.versions.lacking() {
            if let Some(example) = self.running_on(version, 1).await?.pop() {
                let trouble = "instances run on a version that this program lacks; another program must serve them";
                tracing::warn!(machine = &*self.admin.machine, version, example = example.id, "{trouble}");
            }
        }
        Ok(())
    }

    /// A changed type most often fails on every instance, so a sample finds it. [`Checker::check_all`] is the proof.
    async fn warn_of_unreadable(&self) -> Result<(), StoreError> {
        let versions = self.driver.versions.numbers();
        let checker = Checker { admin: &self.admin, program: &*self.driver.program, versions: &versions };
        let mut sample = self.admin.listed(&Filter::default().status(Status::Running), None, SAMPLE).await?;
        sample.retain(|listed| versions.contains(&listed.listing.version));
        if let Some((example, reason)) = checker.check_page(&sample).await?.pop() {
            let trouble = "this program cannot read some stored instances; `Builder::check` finds them all";
            tracing::warn!(machine = &*self.admin.machine, example, reason, "{trouble}");
        }
        Ok(())
    }

    /// Counts the running instances of each version that this program lacks, and that no other is serving.
    async fn count_unserved(&self) -> Result<(), StoreError> {
        // Another program has a lease's time to take up what is due.
        let grace = self.driver.settings.lease;
        let (mut instances, mut versions, mut example) = (0, Vec::new(), None);
        for version in self.driver.versions.lacking() {
            if let Some(overdue) = self.admin.overdue_on(&[version], grace, SAMPLE).await?.pop() {
                instances += self.running_on(version, MAX_COUNTED).await?.len();
                versions.push(version);
                example = Some(overdue.id);
            }
        }
        let machine = &*self.admin.machine;
        metrics::unserved(machine, metrics::UNKNOWN_VERSION, instances);
        if example.is_some() && self.unserved_log.allows_line() {
            let trouble = "due instances are not being served: this program lacks their version, and no other has";
            tracing::error!(machine, ?versions, instances, example, "{trouble} taken them up");
        }
        Ok(())
    }

    async fn running_on(&self, version: u32, limit: usize) -> Result<Vec<Listed>, StoreError> {
        self.admin.listed(&Filter::default().version(version).status(Status::Running), None, limit).await
    }
}
