//! Finding the instances that are due, and visiting a bounded number at a time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::agenda::{Agenda, Visited};
use super::chain::Driver;
use super::leases::Leases;
use super::metrics;
use super::saturation::{SATURATED_AFTER, Saturation, Work};
use super::tasks::Tasks;
use super::throttle::LogThrottle;
use super::visit::Visit;
use crate::Error;
use crate::store::{Due, InstanceKey, NOTICE_PREFIX, StoreError};

/// One instance with a long inbox gives up its place after this many letters.
const MAX_LETTERS_A_VISIT: usize = 32;

pub(crate) struct Scheduler {
    driver: Arc<Driver>,
    leases: Arc<Leases>,
    tasks: Tasks,
    saturation: Saturation,
    unreadable_log: LogThrottle,
    unserved_log: LogThrottle,
    failure_log: LogThrottle,
}

/// What has been logged of the store, and is not to be said again.
#[derive(Default)]
struct Reported {
    is_down: bool,
    hides_abilities: bool,
}

impl Scheduler {
    pub(super) fn new(driver: Arc<Driver>, leases: Arc<Leases>, tasks: Tasks) -> Self {
        Self {
            saturation: Saturation::new(driver.machine.clone(), Work::Background),
            driver,
            leases,
            tasks,
            unreadable_log: LogThrottle::default(),
            unserved_log: LogThrottle::default(),
            failure_log: LogThrottle::default(),
        }
    }

    pub(super) async fn run(self: Arc<Self>) {
        let Driver { settings, wakeup, .. } = &*self.driver;
        let mut agenda = Agenda::new(settings);
        let mut reported = Reported::default();
        let mut visits = FuturesUnordered::new();
        let mut full_since = None;
        let mut long_wait = None;
        while !self.tasks.is_stopping() {
            let mut wake = Instant::now() + settings.poll_interval;
            agenda.make_room();
            let scans = agenda.needs_scan();
            if scans {
                tokio::select! {
                    biased;
                    () = self.tasks.stopping() => return,
                    next = self.scan(&mut agenda, &mut reported) => wake = next,
                }
            }
            while let Some(id) = agenda.begin() {
                visits.push(self.spawn_visit(id));
            }

            // Only a scan that leaves room shows that nothing waits.
            if scans && agenda.has_room() {
                (full_since, long_wait) = (None, None);
            } else if long_wait.is_none() && full_since.get_or_insert_with(Instant::now).elapsed() >= SATURATED_AFTER {
                long_wait = Some(self.saturation.long_wait());
            }
            tokio::select! {
                biased;
                () = self.tasks.stopping() => {}
                Some((id, visited)) = visits.next() => agenda.finish(id, visited),
                () = wakeup.woken() => {}
                () = sleep_until(agenda.next_change().map_or(wake, |change| change.min(wake))) => {}
            }
            while let Some(Some((id, visited))) = visits.next().now_or_never() {
                agenda.finish(id, visited);
            }
        }
    }

    fn spawn_visit(self: &Arc<Self>, id: String) -> impl Future<Output = (String, Visited)> + use<> {
        let (scheduler, visited_id) = (self.clone(), id.clone());
        // Nobody waits for the answer, so every backoff is stored, and takes up no place.
        let visit = self.tasks.spawn(Box::pin(async move { scheduler.visit(&visited_id, Duration::ZERO).await }));
        visit.map(|visited| (id, visited.ok().flatten().unwrap_or(Visited::NotNow)))
    }

    /// Fills the agenda, and says when to scan again.
    async fn scan(&self, agenda: &mut Agenda, reported: &mut Reported) -> Instant {
        let Driver { gateway, settings, random, .. } = &*self.driver;
        let machine = &*self.driver.machine;
        let due = self.due(agenda.scan_limit()).await;
        let now = Instant::now();
        let was_down = std::mem::replace(&mut reported.is_down, due.is_err());
        let due = match due {
            Ok(due) => due,
            Err(error) => {
                if !was_down {
                    tracing::warn!(machine, %error, "cannot look for timers, mail and abandoned work; still trying");
                }
                return now + settings.poll_interval;
            }
        };
        if !reported.hides_abilities
            && let Err(error) = gateway.store.abilities().require(due.abilities)
        {
            reported.hides_abilities = true;
            tracing::warn!(machine, %error, "a wrapper hides some of the store's abilities");
        }
        agenda.refill(due.ids, random);
        self.report_unserved(agenda);
        now + due.next.map_or(settings.poll_interval, |next| due.now.until(next).min(settings.poll_interval))
    }

    fn report_unserved(&self, agenda: &Agenda) {
        let (machine, instances) = (&*self.driver.machine, agenda.unserved().count());
        metrics::unserved(machine, metrics::UNREADABLE, instances);
        if let Some(example) = agenda.unserved().next()
            && self.unserved_log.allows_line()
        {
            let trouble = "due instances are not being served: this program cannot read them, and no other has";
            tracing::error!(machine, instances, example, "{trouble} taken them up");
        }
    }

    #[cfg(feature = "testing")]
    pub fn doorbells(&self) -> &super::doorbell::Doorbells {
        &self.driver.doorbells
    }

    /// The instances that are due. An engine that is stopping has none, nor has one that only serves callers.
    pub async fn due(&self, limit: usize) -> Result<Due, StoreError> {
        if self.tasks.is_stopping() || self.driver.settings.client_only {
            return Ok(Due::default());
        }
        let Driver { machine, gateway, versions, .. } = &*self.driver;
        gateway.bounded(gateway.store.due(machine, &versions.numbers(), limit)).await
    }

    /// Does what is due on the instance. A backoff longer than `longest_sleep` ends the visit.
    pub async fn visit(&self, id: &str, longest_sleep: Duration) -> Visited {
        let instance = &InstanceKey::new(self.driver.machine.clone(), id);
        let Some(mut lock) = self.leases.lock(instance, longest_sleep).await else { return Visited::NotNow };
        let mut visited = Visited::NotNow;
        for _ in 0..MAX_LETTERS_A_VISIT {
            let visit = async {
                let loaded = self.driver.gateway.load(instance, None).await?;
                // Notices are not counted.
                let has_more_mail = loaded.inbox_len > 1
                    || loaded.mail.as_ref().is_some_and(|mail| mail.key.starts_with(NOTICE_PREFIX));
                Ok((self.driver.visit(&mut lock, loaded, None).await?, has_more_mail))
            };
            let go_on = match visit.await {
                Ok((Visit::Worked | Visit::Answered(_), has_more_mail)) => {
                    visited = Visited::Helped;
                    has_more_mail && !self.tasks.is_stopping()
                }
                Ok((Visit::Free(_), _)) | Err(Error::NotFound { .. }) => false,
                Err(error @ Error::Undecodable { .. }) => {
                    self.log_failure(&self.unreadable_log, id, &error);
                    visited = Visited::Unreadable;
                    false
                }
                Err(error) => {
                    self.log_failure(&self.failure_log, id, &error);
                    false
                }
            };
            if !go_on {
                break;
            }
        }
        lock.release().await;
        visited
    }

    fn log_failure(&self, throttle: &LogThrottle, id: &str, error: &Error) {
        let machine = &*self.driver.machine;
        if throttle.allows_line() {
            tracing::warn!(machine, id, %error, "cannot serve an instance; others like it are logged at DEBUG");
        } else {
            tracing::debug!(machine, id, %error, "cannot serve an instance");
        }
    }
}
