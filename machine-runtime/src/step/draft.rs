//! An instance, with the changes that its next commit will make.

use std::mem::take;
use std::time::Duration;

use crate::api::view::{Activity, Instance, active_states};
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::journal::{Cause, Entry, EntryKind, PageBody, PageContext, PageEntry};
use crate::format::json::Json;
use crate::format::receipt::Report;
use crate::format::record::{Body, Next, Trigger, Work};
use crate::format::{self, Format};
use crate::store::{
    Broadcast, InstanceKey, Letter, Listing, Receipt, Record, Stamp, Status, Tag, Timestamp, Wake, Write,
};

#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub instance: InstanceKey,
    /// The last commit; revision 0 before the first.
    pub stamp: Stamp,
    pub listing: Listing,
    pub context: Vec<u8>,
    /// The latest reading of the store's clock.
    pub now: Timestamp,
    pub(super) body: Body,
    /// The time of the commit that was loaded.
    pub(super) updated_at: Timestamp,
    /// The token of the record's lease, and when that or its backoff ends. Without lanes, they stay as they were loaded.
    pub(super) lease: Option<u64>,
    pub(super) wake_at: Option<Timestamp>,
    /// The tags of the last commit.
    pub(super) tags: Vec<Tag>,
    /// Whether its table has regions or interrupts, as far as is known.
    pub has_lanes: bool,
    /// The key of the attempt that the next answer is about, where there may be several.
    pub(super) turn: Option<u64>,
    pub(super) changes: Changes,
}

#[derive(Clone, Default)]
pub(super) struct Changes {
    pub context: Option<Json>,
    pub entries: Vec<Entry>,
    pub receipts: Vec<Receipt>,
    pub letters: Vec<Letter>,
    pub spawns: Vec<Write>,
    pub broadcasts: Vec<Broadcast>,
    /// Whether the feeds have yet to hear of the creation, which a parent's commit has made.
    pub announces_creation: bool,
    /// Whether the record was remembered and not loaded, so that the store must check what a load would have shown.
    pub is_guess: bool,
    pub consume: Option<String>,
    pub defer: Option<String>,
    pub recall: bool,
    pub recall_one: Option<String>,
    /// How long to wait before the next attempt.
    pub pause: Option<Duration>,
    /// Whether that wait is to hold no task or lease, however short it is.
    pub stores_pause: bool,
    /// Why an inline action could not be run.
    pub inline_fault: Option<Cause>,
    /// The result of the chain that ended.
    pub report: Option<Report>,
    /// Whether the caller's event did not fit, so that a `fire` need commit nothing.
    pub refused: bool,
    /// Where there are lanes, the id and result of each chain that ended.
    pub ended_chains: Vec<(u64, Report)>,
    /// When such an instance is next due, if its table has been asked.
    pub wake: Option<Wake>,
    /// The lease and the wake time of its last write.
    pub written: Option<(Option<u64>, Wake)>,
    /// Whether what was fired concerns a busy lane, and was not taken.
    pub must_wait: bool,
    /// Whether a letter has been set aside for that reason.
    pub postpones_mail: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub token: u64,
    pub lifetime: Duration,
}

impl Draft {
    /// A new instance, about to arrive in `state` as its initial one, or adopted there.
    pub fn create(
        instance: InstanceKey,
        incarnation: u64,
        listing: Listing,
        context: CheckedContext,
        origin: Origin,
    ) -> Self {
        let mut draft = Self { instance, stamp: Stamp::new(incarnation, 0), listing, ..Self::default() };
        draft.body.indexes.clone_from(&context.indexes);
        draft.set_context(context);
        let (kind, next) = if origin.adopted {
            (EntryKind::Adopted, Next::Resume)
        } else {
            (EntryKind::Created, Next::Fire(Trigger::Creation.into()))
        };
        draft.body.next = Some(next);
        let version = draft.listing.version;
        let entry = draft.note(kind);
        (entry.version, entry.actor) = (Some(version), origin.actor);
        draft
    }

    pub fn open(instance: InstanceKey, record: &Record, now: Timestamp) -> Result<Self, String> {
        let mut draft = Self { body: format::decode("its record", &record.body)?, ..Self::bare(instance, record, now) };
        draft.fix_deadlines(record.updated_at);
        draft.tags = draft.body.tags();
        draft.has_lanes = draft.body.lanes.is_concurrent();
        Ok(draft)
    }

    fn bare(instance: InstanceKey, record: &Record, now: Timestamp) -> Self {
        let (stamp, listing, context) = (record.stamp, record.listing.clone(), record.context.clone());
        let (lease, wake_at) = (record.lease, record.wake_at);
        Self {
            instance,
            stamp,
            listing,
            context,
            now,
            updated_at: record.updated_at,
            lease,
            wake_at,
            ..Self::default()
        }
    }

    /// Parks a record whose body is damaged, and keeps its bytes for whoever will repair them.
    pub fn park_damaged(instance: InstanceKey, record: &Record, reason: String, token: u64) -> Write {
        let mut draft = Self::bare(instance, record, record.updated_at);
        draft.park(Cause::fault(reason));
        Write { body: record.body.clone(), ..draft.write(token, None) }
    }

    /// The number of the commit that this draft will be.
    pub(super) fn next_step(&self) -> u64 {
        self.stamp.revision.saturating_add(1)
    }

    pub(super) fn set_context(&mut self, CheckedContext { json, indexes }: CheckedContext) {
        if json.as_str().as_bytes() != self.context {
            self.context = json.as_str().into();
            self.body.context_as_of = self.next_step();
            self.changes.context = Some(json);
            self.update_indexes(indexes);
        }
    }

    pub(super) fn note(&mut self, kind: EntryKind) -> &mut Entry {
        self.changes.entries.push_mut(Entry::new(kind, &self.listing.state))
    }

    pub(super) fn note_incoming(&mut self, kind: EntryKind, incoming: &IncomingEvent) -> &mut Entry {
        let entry = self.note(kind);
        (entry.event, entry.payload, entry.actor) =
            (Some(incoming.name.clone()), incoming.payload(), incoming.actor.clone());
        entry
    }

    pub(super) fn note_dropped(&mut self, incoming: &IncomingEvent, cause: Cause) {
        self.note_incoming(EntryKind::Dropped, incoming).cause = Some(cause);
    }

    pub(super) fn put_in(&mut self, state: &str) {
        state.clone_into(&mut self.listing.state);
        self.recall_unqueued();
    }

    /// Parks the instance for a reason that has nothing to do with its table.
    pub(super) fn park(&mut self, cause: Cause) {
        self.note_parked(&cause);
        self.body.parked = Some(cause);
    }

    pub(super) fn note_parked(&mut self, cause: &Cause) {
        self.listing.status = Status::parked_by(cause);
        self.note_failure(None, cause);
        self.note(EntryKind::Parked).cause = Some(cause.clone());
    }

    pub(super) fn is_finished(&self) -> bool {
        self.listing.status == Status::Finished
    }

    /// The transition under way, as its `Started` entry would name it.
    pub fn transition(&self) -> Option<Entry> {
        let (state, work) = self.work_in_turn()?;
        let mut entry = Entry::new(EntryKind::Started, state);
        entry.target = work.target().map(Into::into);
        work.row.iter().for_each(|row| row.describe(&mut entry));
        Some(entry)
    }

    /// Why it is parked. If one region is, the instance is once no attempt is running.
    pub fn parked(&self) -> Option<&Cause> {
        self.body.parked_lane().map(|(_, cause, _)| cause).filter(|_| !self.has_running())
    }

    /// Whether it is parked, or will be then.
    pub fn is_parking(&self) -> bool {
        self.body.parked_lane().is_some()
    }

    /// The transition whose attempt has the turn, or else the first, with its source.
    fn work_in_turn(&self) -> Option<(&str, &Work)> {
        let regions = self.body.lanes.regions.iter().map(|region| (&*region.state, &region.next));
        let lanes = std::iter::once((&*self.listing.state, &self.body.next)).chain(regions);
        let works = lanes.filter_map(|(state, next)| Some((state, next.as_ref()?.work()?)));
        works
            .min_by_key(|(_, work)| work.attempt.as_ref().map_or(2, |attempt| u8::from(Some(attempt.key) != self.turn)))
    }

    pub fn pause(&self) -> Option<Duration> {
        self.changes.pause
    }

    /// Whether the pause before the next attempt is left to the store, by one who would sleep for at most `longest`.
    pub fn backs_off(&self, longest: Duration) -> bool {
        self.changes.pause.is_some_and(|pause| pause > longest || self.changes.stores_pause)
    }

    /// The entries of a guard's rejection, if the caller's event did not fit and there is nothing to commit.
    pub fn refusal(&self) -> Option<&[Entry]> {
        let entries = self.changes.refused.then_some(self.changes.entries.as_slice())?;
        let before_dropping = entries.split_last().map_or(&[][..], |(_dropped, before)| before);
        let started_and_rejected =
            before_dropping.last_chunk::<2>().filter(|[_, last]| last.kind == EntryKind::Rejected);
        Some(started_and_rejected.map_or(&[], |entries| entries))
    }

    /// Turns a draft that has just been committed into what a load would give, if its next event could be decided on it.
    pub fn into_guess(mut self) -> Option<Self> {
        (self.lease, self.wake_at, self.changes.is_guess) = (None, None, true);
        (self.listing.status == Status::Running && self.body.next.is_none()).then_some(self)
    }

    /// The write of changes that have no bearing on the instance's work, and so leave its lease and backoff as loaded.
    ///
    /// Only an engine can tell whether busy lanes take mail, so such an instance is woken for one to see to that.
    pub fn write_aside(&mut self, token: u64) -> Write {
        let write = self.write(token, None);
        if self.has_lanes {
            write
        } else {
            Write { lease: self.lease, wake: Wake { at: self.wake_at, after: None }, ..write }
        }
    }

    pub fn is_guess(&self) -> bool {
        self.changes.is_guess
    }

    /// The write of these changes. With a lease, the writer goes on to run the next action.
    pub fn write(&mut self, token: u64, lease: Option<Lease>) -> Write {
        let (lease, wake, takes_mail) = self.schedule(lease);
        self.changes.written = self.has_lanes.then_some((lease, wake));
        let notice = self.notice();
        self.changes.letters.extend(notice);
        let new_key =
            self.changes.receipts.first().filter(|_| self.changes.is_guess).map(|receipt| receipt.key.clone());
        let (untag, tag) = self.changed_tags();
        self.settle_traces();
        Write {
            instance: self.instance.clone(),
            stamp: Stamp::new(self.stamp.incarnation, self.next_step()),
            listing: self.listing.clone(),
            context: self.changes.context.is_some().then(|| self.context.clone()),
            body: self.body.encode(),
            lease,
            wake,
            takes_mail,
            page: format::encode(&self.page(token)),
            receipts: take(&mut self.changes.receipts),
            consume: self.changes.consume.take(),
            defer: self.changes.defer.take(),
            recall: self.changes.recall,
            recall_one: self.changes.recall_one.take().filter(|_| !self.changes.recall),
            letters: take(&mut self.changes.letters),
            untag,
            tag,
            changes: self.feed_changes(),
            spawns: take(&mut self.changes.spawns),
            broadcasts: take(&mut self.changes.broadcasts),
            new_key,
            no_mail: self.changes.is_guess,
        }
    }

    /// The lease and wake time of the next write, and whether mail makes the instance due.
    fn schedule(&self, lease: Option<Lease>) -> (Option<u64>, Wake, bool) {
        let after = |delay| Wake { at: None, after: Some(delay) };
        let pending = self.body.has_next().then_some(Duration::ZERO);
        match (lease, self.changes.wake, self.changes.pause.or(pending)) {
            _ if self.parked().is_some() => (lease.map(|lease| lease.token), Wake::default(), false),
            (Some(lease), ..) => (Some(lease.token), after(lease.lifetime), false),
            // The lease stays with its holder, who sees to timers and mail.
            _ if self.has_running() => (self.lease, Wake { at: self.wake_at, after: None }, false),
            (None, Some(wake), _) => (None, wake, true),
            // Timers and mail are held while work is in flight.
            (None, None, Some(delay)) => (None, after(delay), false),
            (None, None, None) => (None, self.timer_wake(), true),
        }
    }

    fn page(&self, token: u64) -> PageBody<&str, PageEntry<'_>> {
        use EntryKind::{Completed, Dropped, Failed, Noticed, Rejected, Started};
        let all = &self.changes.entries;
        let entries = all.iter().enumerate().filter_map(|(index, entry)| match entry.kind {
            // A transition that ends in the commit that starts it needs one entry.
            Started if all.get(index + 1).is_some_and(|next| matches!(next.kind, Completed | Rejected)) => None,
            Started | Completed | Rejected | Failed | Dropped | Noticed => Some(PageEntry::Whole(entry)),
            _ if entry.payload.is_none() => Some(PageEntry::Whole(entry)),
            _ => Some(PageEntry::Shortened(Box::new(Entry { payload: None, ..entry.clone() }))),
        });
        let Listing { version, ref state, ref entering, status } = self.listing;
        let context = self.changes.context.clone().map_or(PageContext::AsOf(self.body.context_as_of), PageContext::Is);
        let (entering, entries) = (entering.as_deref(), entries.collect());
        let format = Format::second_if(all.iter().any(|entry| entry.needs_second_format()));
        let leaves = self.body.lanes.leaves().collect();
        PageBody { format, token, version, state, leaves, entering, status, context, entries }
    }

    /// Takes note that the write was applied at this time, and shows its entries to `tell`.
    pub fn committed(&mut self, at: Timestamp, tell: impl FnOnce(&[Entry])) {
        self.stamp.revision = self.next_step();
        self.tags = self.body.tags();
        self.now = at;
        self.fix_deadlines(at);
        if let Some((lease, wake)) = self.changes.written {
            (self.lease, self.wake_at, self.updated_at) = (lease, wake.resolve(at), at);
        }
        let mut entries = take(&mut self.changes).entries;
        tell(&entries);
        entries.clear();
        self.changes.entries = entries;
    }

    pub fn view(&self, record: &Record, inbox_len: u32) -> Instance<String, Json> {
        let Listing { version, state, entering, status } = self.listing.clone();
        let wake_at = self.wake_at.map(Into::into);
        let activities = self.body.works().filter_map(|work| work.attempt.as_ref()).map(|attempt| {
            let is_running = self.running().contains(&attempt.key);
            let pause = self.body.lanes.pauses.iter().find(|pause| pause.key == attempt.key);
            Activity {
                action: attempt.action.to_string(),
                failures: attempt.failures,
                takeovers: attempt.takeovers,
                leased_until: wake_at.filter(|_| is_running),
                retry_at: pause.map(|it| it.due.resolve(self.now).into()).or(wake_at.filter(|_| self.lease.is_none())),
            }
        });
        let activities: Vec<_> = activities.collect();
        let active = active_states(&state, self.body.lanes.leaves().map(Into::into).collect());
        Instance {
            id: self.instance.id.to_string(),
            state,
            active,
            entering,
            status,
            cause: self.parked().cloned(),
            ctx: Json::stored(&self.context),
            version,
            step: self.stamp.revision,
            created_at: record.created_at.into(),
            updated_at: record.updated_at.into(),
            activity: activities.first().cloned(),
            activities,
            timers: self.pending_timers(),
            effects: self.body.effects.iter().map(|effect| effect.action.to_string()).collect(),
            inbox_len,
        }
    }
}

/// How an instance comes to be.
pub(crate) struct Origin {
    pub adopted: bool,
    pub actor: Option<String>,
}
