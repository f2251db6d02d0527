//! Finding the instances that are due, and visiting a bounded number at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::chain::Driver;
use super::leases::Leases;
use super::tasks::Tasks;
use super::visit::Visit;
use crate::Error;
use crate::store::{Due, InstanceKey, StoreError};

/// One scan fetches this many times what can run at once, so that a backlog costs few scans.
const LOOKAHEAD: usize = 4;
/// One instance with a long inbox gives up its place after this many letters.
const MAX_LETTERS_A_VISIT: usize = 32;
const MAX_COOLING: usize = 10_000;
const FIRST_COOLING: Duration = Duration::from_millis(5);
const LONGEST_COOLING: Duration = Duration::from_secs(2);

pub(crate) struct Scheduler {
    driver: Arc<Driver>,
    leases: Arc<Leases>,
    tasks: Tasks,
}

#[derive(Default)]
struct Agenda {
    backlog: Vec<String>,
    running: BTreeSet<String>,
    /// Instances that were due but could not be helped, and would otherwise be visited in a tight loop.
    cooling: BTreeMap<String, Cooling>,
    store_is_down: bool,
}

struct Cooling {
    until: Instant,
    pause: Duration,
}

impl Agenda {
    /// Fills the backlog, and says when to scan again.
    async fn scan(&mut self, scheduler: &Scheduler) -> Instant {
        let Driver { machine, settings, random, .. } = &*scheduler.driver;
        // Those that are passed over must not crowd out the rest.
        let limit = settings.max_background * LOOKAHEAD + self.cooling.len();
        let due = scheduler.due(limit).await;
        let now = Instant::now();
        let poll = now + settings.poll_interval;
        let was_down = std::mem::replace(&mut self.store_is_down, due.is_err());
        let due = match due {
            Ok(due) => due,
            Err(error) => {
                if !was_down {
                    tracing::warn!(machine = &**machine, %error, "cannot look for timers, mail and abandoned work; still trying");
                }
                return poll;
            }
        };
        let ids: BTreeSet<_> = due.ids.into_iter().collect();
        self.cooling.retain(|id, _| ids.contains(id));
        let is_cooling = |id: &String| self.cooling.get(id).is_some_and(|cooling| cooling.until > now);
        self.backlog = ids.into_iter().filter(|id| !self.running.contains(id) && !is_cooling(id)).collect();
        // Every engine on the store sees the same ids. In different orders, they rarely race for one.
        random.shuffle(&mut self.backlog);

        let next_due = due.next.map(|next| now + due.now.until(next).min(settings.poll_interval));
        let next_cooled = self.cooling.values().map(|cooling| cooling.until).filter(|&until| until > now);
        next_cooled.chain(next_due).fold(poll, Instant::min)
    }

    fn finish(&mut self, id: String, helped: bool) {
        self.running.remove(&id);
        let before = self.cooling.remove(&id);
        if !helped && self.cooling.len() < MAX_COOLING {
            let pause = before.map_or(FIRST_COOLING, |cooling| (cooling.pause * 2).min(LONGEST_COOLING));
            self.cooling.insert(id, Cooling { until: Instant::now() + pause, pause });
        }
    }
}

impl Scheduler {
    pub(super) fn new(driver: Arc<Driver>, leases: Arc<Leases>, tasks: Tasks) -> Self {
        Self { driver, leases, tasks }
    }

    pub(super) async fn run(self: Arc<Self>) {
        let Driver { settings, wakeup, .. } = &*self.driver;
        let mut agenda = Agenda::default();
        let mut visits = FuturesUnordered::new();
        let has_room = |agenda: &Agenda| agenda.running.len() < settings.max_background;
        while !self.tasks.is_stopping() {
            let mut wake = Instant::now() + settings.poll_interval;
            if agenda.backlog.is_empty() && has_room(&agenda) {
                tokio::select! {
                    biased;
                    () = self.tasks.stopping() => return,
                    next = agenda.scan(&self) => wake = next,
                }
            }
            while has_room(&agenda)
                && let Some(id) = agenda.backlog.pop()
            {
                agenda.running.insert(id.clone());
                let (visitor, instance) = (self.clone(), id.clone());
                let visit = self.tasks.spawn(Box::pin(async move { visitor.visit(&instance).await }));
                visits.push(visit.map(|helped| (id, matches!(helped, Ok(Some(true))))));
            }
            tokio::select! {
                biased;
                () = self.tasks.stopping() => {}
                Some((id, helped)) = visits.next() => agenda.finish(id, helped),
                () = wakeup.woken() => {}
                () = sleep_until(wake) => {}
            }
            while let Some(Some((id, helped))) = visits.next().now_or_never() {
                agenda.finish(id, helped);
            }
        }
    }

    /// The instances that are due. An engine that is stopping has none.
    pub async fn due(&self, limit: usize) -> Result<Due, StoreError> {
        if self.tasks.is_stopping() {
            return Ok(Due::default());
        }
        let Driver { machine, gateway, versions, .. } = &*self.driver;
        gateway.bounded(gateway.store.due(machine, &versions.numbers(), limit)).await
    }

    /// Says whether it got anything done.
    pub async fn visit(&self, id: &str) -> bool {
        let instance = &InstanceKey::new(self.driver.machine.clone(), id);
        let Some(mut lock) = self.leases.lock(instance).await else { return false };
        let mut helped = false;
        for _ in 0..MAX_LETTERS_A_VISIT {
            let visit = async {
                let loaded = self.driver.gateway.load(instance, None).await?;
                let has_more_mail = loaded.inbox_len > 1;
                Ok((self.driver.visit(&mut lock, loaded).await?, has_more_mail))
            };
            let go_on = match visit.await {
                Ok((Visit::Worked, has_more_mail)) => {
                    helped = true;
                    has_more_mail && !self.tasks.is_stopping()
                }
                Ok((Visit::Free(_), _)) | Err(Error::NotFound { .. }) => false,
                Err(error) => {
                    tracing::warn!(machine = &*instance.machine, id = &*instance.id, %error, "cannot serve an instance");
                    false
                }
            };
            if !go_on {
                break;
            }
        }
        lock.release().await;
        helped
    }
}
