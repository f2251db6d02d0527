//! Finding the instances that are due, and visiting a bounded number at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::core::Core;
use super::visit::Visit;
use crate::Error;
use crate::store::InstanceKey;

/// One scan fetches this many times what can run at once, so that a backlog costs few scans.
const LOOKAHEAD: usize = 4;
/// One instance with a long inbox gives up its place after this many letters.
const MAX_LETTERS_A_VISIT: usize = 32;
const MAX_COOLING: usize = 10_000;
const FIRST_COOLING: Duration = Duration::from_millis(5);
const LONGEST_COOLING: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Scheduler {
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

pub(super) async fn run(core: Arc<Core>) {
    let mut scheduler = Scheduler::default();
    let mut visits = FuturesUnordered::new();
    let has_room = |scheduler: &Scheduler| scheduler.running.len() < core.settings.max_background;
    while !core.stopping.is_cancelled() {
        let mut wake = Instant::now() + core.settings.poll_interval;
        if scheduler.backlog.is_empty() && has_room(&scheduler) {
            tokio::select! {
                biased;
                () = core.stopping.cancelled() => return,
                next = scheduler.scan(&core) => wake = next,
            }
        }
        while has_room(&scheduler)
            && let Some(id) = scheduler.backlog.pop()
        {
            scheduler.running.insert(id.clone());
            let (visitor, instance) = (core.clone(), InstanceKey::new(core.admin.machine.clone(), id.as_str()));
            let visit = core.spawn(Box::pin(async move { visitor.visit_due(&instance).await }));
            visits.push(visit.map(|helped| (id, matches!(helped, Ok(Some(true))))));
        }
        tokio::select! {
            biased;
            () = core.stopping.cancelled() => {}
            Some((id, helped)) = visits.next() => scheduler.finish(id, helped),
            () = core.nudge.notified() => {}
            () = sleep_until(wake) => {}
        }
        while let Some(Some((id, helped))) = visits.next().now_or_never() {
            scheduler.finish(id, helped);
        }
    }
}

impl Scheduler {
    /// Fills the backlog, and says when to scan again.
    async fn scan(&mut self, core: &Core) -> Instant {
        let (gateway, machine) = (&core.admin.gateway, &*core.admin.machine);
        let versions: Vec<_> = core.plans.keys().copied().collect();
        // Those that are passed over must not crowd out the rest.
        let limit = core.settings.max_background * LOOKAHEAD + self.cooling.len();
        let due = gateway.bounded(gateway.store.due(machine, &versions, limit)).await;
        let now = Instant::now();
        let poll = now + core.settings.poll_interval;
        let was_down = std::mem::replace(&mut self.store_is_down, due.is_err());
        let due = match due {
            Ok(due) => due,
            Err(error) => {
                if !was_down {
                    tracing::warn!(machine, %error, "cannot look for timers, mail and abandoned work; still trying");
                }
                return poll;
            }
        };
        let ids: BTreeSet<_> = due.ids.into_iter().collect();
        self.cooling.retain(|id, _| ids.contains(id));
        let is_cooling = |id: &String| self.cooling.get(id).is_some_and(|cooling| cooling.until > now);
        self.backlog = ids.into_iter().filter(|id| !self.running.contains(id) && !is_cooling(id)).collect();
        // Every engine on the store sees the same ids. In different orders, they rarely race for one.
        core.admin.dice.shuffle(&mut self.backlog);

        let next_due = due.next.map(|next| now + due.now.until(next).min(core.settings.poll_interval));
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

impl Core {
    /// Has the scheduler look for a letter that has just been committed.
    pub(super) fn expect_mail(&self) {
        self.letters_sent.fetch_add(1, Ordering::Relaxed);
        self.nudge.notify_one();
    }

    /// Says whether it got anything done.
    pub(super) async fn visit_due(&self, instance: &InstanceKey) -> bool {
        let Some(mut hold) = self.hold(instance).await else { return false };
        let mut helped = false;
        for _ in 0..MAX_LETTERS_A_VISIT {
            let visit = async {
                let loaded = self.admin.gateway.load(instance, None).await?;
                let has_more_mail = loaded.inbox_len > 1;
                Ok((self.visit(&mut hold, loaded).await?, has_more_mail))
            };
            let go_on = match visit.await {
                Ok((Visit::Worked, has_more_mail)) => {
                    helped = true;
                    has_more_mail && !self.stopping.is_cancelled()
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
        hold.release().await;
        helped
    }
}
