//! Driving an instance whose table has regions or interrupts.
//!
//! Any task may commit a step that needs no action, or the mark of an interrupt. One task, which has the lease, makes
//! all the attempts, side by side. It learns of the others' commits by its doorbell, by polling, or by a stale write,
//! and it serves the instance's timers and mail meanwhile.

mod caller;
mod change;
mod jobs;

use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep};

use self::caller::Caller;
use self::change::Change;
use self::jobs::Jobs;
use super::{Chain, TAKEN_OVER, store_failed};
use crate::Error;
use crate::engine::doorbell::Doorbell;
use crate::engine::request::{MAX_GOING_FIRST, Request};
use crate::engine::visit::Visit;
use crate::step::{Draft, Outlook};
use crate::store::{Loaded, Mail, Timestamp};

/// A caller whose chain another task is running asks this soon whether it has ended, and then less and less often.
const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);

struct Lanes<'a, 'h, 'r> {
    chain: Chain<'a, 'h>,
    caller: Caller<'r>,
    jobs: Jobs<'a>,
    doorbell: Doorbell<'a>,
    inbox: Inbox,
    /// When the store's clock showed the draft's time.
    read_at: Instant,
    has_committed: bool,
    /// How many more timers and letters may go before a caller that waits.
    going_first: u32,
    /// Why this program must leave the rest to another. It only sees its running attempts through.
    trouble: Option<Error>,
    poll: Duration,
}

/// What is known of the inbox.
#[derive(Default)]
struct Inbox {
    /// The first letter, with its receipt.
    first: Option<(Mail, Option<Vec<u8>>)>,
    /// Whether none waits behind that.
    is_alone: bool,
    /// Whether a letter may wait that is not `first`.
    may_have_more: bool,
}

impl Inbox {
    fn of(loaded: &mut Loaded) -> Self {
        Self {
            is_alone: loaded.inbox_len.saturating_sub(loaded.deferred_len) == 1,
            may_have_more: loaded.mail.is_some(),
            first: loaded.mail.take().map(|mail| (mail, loaded.mail_receipt.take())),
        }
    }
}

/// Why the task stops before it has to.
enum Exit {
    /// The record is another's, or is gone.
    TakenOver,
    /// The rest is left to whoever holds the lease next.
    Interrupted(String),
    /// Nothing of the caller's has been committed.
    Failed(Error),
}

impl From<String> for Exit {
    fn from(reason: String) -> Self {
        Self::Interrupted(reason)
    }
}

impl<'a> Chain<'a, '_> {
    /// Does what is due, and the caller's `request`. `loaded` is what the draft came from, unless it is a new instance's.
    pub async fn run_lanes(self, loaded: Option<&mut Loaded>, request: Option<&Request>) -> Result<Visit, Error> {
        let (jobs, runner) = Jobs::new();
        self.turn.iter().for_each(|turn| turn.share());
        let mut lanes = Lanes {
            caller: request.map_or(Caller::Nobody, Caller::Waiting),
            jobs,
            doorbell: self.driver.doorbells.hang(self.draft.instance.id.clone(), self.lock.token),
            going_first: loaded.as_ref().map_or(0, |loaded| loaded.inbox_len).saturating_add(MAX_GOING_FIRST),
            inbox: loaded.map(Inbox::of).unwrap_or_default(),
            read_at: Instant::now(),
            has_committed: false,
            trouble: None,
            poll: FIRST_POLL,
            chain: self,
        };
        // The attempts go on while a commit is awaited: one of them may have the turn that it needs.
        let ended = tokio::select! {
            biased;
            ended = lanes.run() => ended,
            never = runner => match never {},
        };
        lanes.conclude(ended)
    }
}

impl Lanes<'_, '_, '_> {
    async fn run(&mut self) -> Result<(), Exit> {
        loop {
            while let Some(finished) = self.jobs.try_next() {
                self.receive(finished).await?;
            }
            let outlook = self.chain.runner().outlook();
            self.jobs.tell_of_cuts(&outlook);
            self.answer_if_stalled(&outlook);
            // Otherwise the task is about to end, and the caller's next call should find the lock free.
            if let (Caller::Answered(reply), false) = (&self.caller, self.jobs.is_empty()) {
                self.chain.lock.answer_early(reply);
            }
            match self.next_change(&outlook) {
                Some(change) => self.make(change).await?,
                None if self.wait(&outlook).await? => {}
                None => return Ok(()),
            }
        }
    }

    fn next_change(&mut self, outlook: &Outlook) -> Option<Change> {
        if let Some(key) = self.jobs.next_ending() {
            return Some(Change::Ending(key));
        }
        let draft = &self.chain.draft;
        if draft.stamp.revision == 0 {
            return self.caller.is_waiting().then_some(Change::Call);
        }
        // With its own work done, it leaves the rest to the scheduler, which knows when to stop.
        let has_stake =
            !self.has_committed || !self.jobs.is_empty() || self.caller.is_waiting() || self.caller.is_open();
        if self.trouble.is_some() || draft.parked().is_some() {
            return None;
        }
        let serves_others = has_stake && (!self.chain.driver.settings.client_only || !self.jobs.is_empty());
        let may_launch = self.may_launch();
        let orphans: Vec<_> = draft.running().into_iter().filter(|&key| may_launch && !self.jobs.has(key)).collect();
        let due = outlook.due_work(draft.now, self.inbox.first.clone());
        let is_ready = may_launch && outlook.ready().next().is_some();
        let is_awake = draft.is_awake() && !self.has_committed;
        if !serves_others
            && !self.has_committed
            && (!orphans.is_empty() || outlook.can_go_on || (due.is_some() && may_launch))
        {
            self.trouble = Some(Error::Conflict { id: draft.instance.id.to_string() });
            return None;
        }
        if !orphans.is_empty() {
            return Some(Change::TakeOver(orphans));
        }
        if outlook.can_go_on {
            return Some(Change::GoOn);
        }
        if let Some(due) = due.filter(|_| serves_others) {
            if self.caller.is_waiting() {
                self.going_first = self.going_first.checked_sub(1).or_else(|| self.refuse_as_busy())?;
            }
            return Some(Change::Due(due));
        }
        if let Caller::Waiting(Request { incoming: Some(incoming), .. }) = self.caller
            && self.chain.runner().admits_call(incoming)
        {
            return Some(Change::Call);
        }
        let may_begin = !self.chain.driver.settings.client_only || self.has_committed;
        ((is_ready || is_awake) && may_begin).then_some(Change::GoOn)
    }

    /// Whether the lease is this task's, or is to be had.
    fn may_launch(&self) -> bool {
        let Chain { draft, driver, lock, .. } = &self.chain;
        draft.lease().is_none_or(|(token, has_run_out)| {
            token == lock.token || (has_run_out && !driver.doorbells.is_hung(&draft.instance.id, token))
        })
    }

    /// Waits for anything that may bring a change, and says whether there is any to wait for.
    async fn wait(&mut self, outlook: &Outlook) -> Result<bool, Exit> {
        let (driver, draft) = (self.chain.driver, &self.chain.draft);
        let is_anyones = draft.has_running();
        let short = outlook.attempts.iter().filter_map(|attempt| attempt.short_pause);
        let backoff = short.filter(|&pause| pause <= self.chain.lock.longest_sleep && !pause.is_zero()).min();
        let sleeps = self.has_committed && !self.caller.is_answered() && !is_anyones && draft.parked().is_none();
        let backoff = backoff.filter(|_| sleeps && self.trouble.is_none());
        if self.jobs.is_empty()
            && backoff.is_none()
            && (!self.caller.is_open() || self.trouble.is_some() || !is_anyones)
        {
            return Ok(false);
        }
        let now = Timestamp::from(driver.time.now(draft.now, self.read_at));
        let mut pause = driver.settings.poll_interval;
        if self.jobs.is_empty() && is_anyones {
            pause = pause.min(self.poll);
            self.poll = (self.poll * 2).min(LONGEST_POLL);
        }
        if let Some(wake) = outlook.wake.at.filter(|&wake| wake > draft.now) {
            pause = pause.min(now.until(wake).max(FIRST_POLL));
        }
        let time_passes = async { if backoff.is_some() { driver.time.sleep(pause).await } else { sleep(pause).await } };
        let transaction_nears = OptionFuture::from(self.chain.turn.as_ref().map(|turn| turn.wants_reading()));
        self.doorbell.be_idle(self.jobs.running(), outlook.wake.at.filter(|&wake| wake > draft.now));
        let finished = tokio::select! {
            biased;
            finished = self.jobs.next() => Some(finished),
            () = self.doorbell.rings() => None,
            Some(()) = transaction_nears => None,
            () = time_passes => None,
        };
        self.doorbell.be_busy();
        match finished {
            Some(finished) => self.receive(finished).await?,
            None => match self.reload(false).await {
                // The attempts may well outlast the outage.
                Err(Exit::Interrupted(_)) if !self.jobs.is_empty() => {}
                reloaded => reloaded?,
            },
        }
        Ok(true)
    }

    /// After a write that `was_stale`, a lease that has run out is not relied on.
    async fn reload(&mut self, was_stale: bool) -> Result<(), Exit> {
        let (driver, instance) = (self.chain.driver, self.chain.lock.instance);
        self.doorbell.answer();
        let key = self.caller.key();
        let loaded = driver.gateway.persist(|| driver.gateway.load(instance, key)).await;
        let mut loaded = loaded.map_err(|error| store_failed(&error))?;
        self.read_at = Instant::now();
        let old = &self.chain.draft;
        let record = loaded.record.as_ref().filter(|record| record.stamp.incarnation == old.stamp.incarnation);
        let record = record.filter(|record| record.listing.version == old.listing.version);
        let draft = record.and_then(|record| Draft::open(instance.clone(), record, loaded.now).ok());
        let draft = draft.filter(|draft| driver.lacking_index(draft).is_none());
        self.answer_from(&loaded);
        let mut draft = draft.ok_or(Exit::TakenOver)?;
        (_, self.chain.ctx) = driver.take_on(&mut draft).map_err(|error| error.to_string())?;
        let is_ours = |(token, has_run_out): (u64, bool)| token == self.chain.lock.token && !(was_stale && has_run_out);
        if !self.jobs.is_empty() && !draft.lease().is_some_and(is_ours) {
            return Err(Exit::TakenOver);
        }
        self.jobs.keep_only(&draft.running());
        self.chain.turn.iter().for_each(|turn| turn.has_read(draft.stamp));
        self.chain.draft = draft;
        self.inbox = Inbox::of(&mut loaded);
        Ok(())
    }

    fn conclude(self, ended: Result<(), Exit>) -> Result<Visit, Error> {
        let id = self.chain.draft.instance.id.to_string();
        let is_open = self.caller.is_open();
        let reason = match (self.caller, ended, self.trouble) {
            (Caller::Answered(reply), ..) => return Ok(Visit::Answered(reply)),
            (_, Err(Exit::Failed(error)), _) | (_, Ok(()), Some(error)) if !is_open => return Err(error),
            (Caller::Waiting(_), Ok(()), _) => return Ok(Visit::Free(Box::new(self.chain.draft))),
            (Caller::Nobody, Ok(()), _) if !self.has_committed => return Ok(Visit::Free(Box::new(self.chain.draft))),
            (_, Ok(()) | Err(Exit::TakenOver), _) if !is_open => return Ok(Visit::Worked),
            (_, Err(Exit::Interrupted(reason)), _) => reason,
            (_, Err(Exit::Failed(error)), _) | (_, Ok(()), Some(error)) => error.to_string(),
            (_, Ok(()) | Err(Exit::TakenOver), _) => TAKEN_OVER.into(),
        };
        self.chain.interrupted(reason.clone());
        Ok(if is_open { Visit::Answered(Err(Error::Interrupted { id, reason })) } else { Visit::Worked })
    }
}
