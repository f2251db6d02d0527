//! An instance, with the changes that its next commit will make.

use std::borrow::Cow;
use std::mem::take;
use std::time::Duration;

use crate::api::view::{Activity, Instance};
use crate::format::event::IncomingEvent;
use crate::format::index::CheckedContext;
use crate::format::journal::{Cause, Entry, EntryKind, PageBody, PageContext};
use crate::format::json::Json;
use crate::format::receipt::{Claim, FirstFailure, Report, Stage};
use crate::format::record::{Body, Chain, Next, Trigger, Work};
use crate::format::trace::Trace;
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
    /// Whether the record, as loaded, has a lease, and when that or its backoff ends.
    pub(super) leased: bool,
    pub(super) wake_at: Option<Timestamp>,
    /// The tags of the last commit.
    pub(super) tags: Vec<Tag>,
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
        Ok(draft)
    }

    fn bare(instance: InstanceKey, record: &Record, now: Timestamp) -> Self {
        let (stamp, listing, context) = (record.stamp, record.listing.clone(), record.context.clone());
        let (leased, wake_at) = (record.lease.is_some(), record.wake_at);
        Self {
            instance,
            stamp,
            listing,
            context,
            now,
            updated_at: record.updated_at,
            leased,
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

    /// Starts the chain of a call or a letter. Its key is used up if this draft is committed.
    pub fn open_chain(&mut self, claim: Option<Claim>, incoming: Option<IncomingEvent>) {
        self.changes.receipts.extend(claim.as_ref().map(|claim| claim.receipt(Stage::Started)));
        self.body.chain = Some(Chain { claim, incoming, ..Chain::default() });
    }

    /// Says who began the chain that has just been opened, and in which trace.
    pub fn attribute_chain(&mut self, actor: Option<String>, trace: Option<Trace>) {
        self.chain().actor = actor;
        self.body.traces.chain = trace;
    }

    /// Who began the chain under way.
    pub fn actor(&self) -> Option<&str> {
        self.body.chain.as_ref()?.actor.as_deref()
    }

    pub(super) fn chain(&mut self) -> &mut Chain {
        self.body.chain.get_or_insert_default()
    }

    /// Only the first failure is the caller's result; later ones are its consequences.
    pub(super) fn note_failure(&mut self, event: Option<String>, cause: &Cause) {
        self.chain().first_failure.get_or_insert_with(|| FirstFailure { event, cause: cause.clone(), typed: None });
    }

    pub(super) fn close_chain(&mut self) {
        self.close_chain_with(self.report());
    }

    pub(super) fn close_chain_with(&mut self, report: Report) {
        let Chain { claim, incoming, first_failure, .. } = self.body.chain.take().unwrap_or_default();
        if let Some(incoming) = incoming {
            self.note_incoming(EntryKind::Dropped, &incoming).cause = first_failure.map(|failure| failure.cause);
        }
        if let Some(claim) = claim {
            self.changes.receipts.retain(|receipt| receipt.key != claim.key);
            self.changes.receipts.push(claim.ended(report.clone(), self.now));
        }
        self.body.waits.clear();
        self.changes.report = Some(report);
    }

    /// The result of the chain that has just ended, or of the open one so far.
    pub fn report(&self) -> Report {
        self.changes.report.clone().unwrap_or_else(|| Report {
            state: self.listing.state.clone(),
            status: self.listing.status,
            first_failure: self.body.chain.as_ref().and_then(|chain| chain.first_failure.clone()),
            step: self.next_step(),
            reply: self.body.chain.as_ref().and_then(|chain| chain.reply.clone()),
        })
    }

    /// Parks the instance for a reason that has nothing to do with its table.
    pub(super) fn park(&mut self, cause: Cause) {
        self.note_parked(&cause);
        self.body.parked = Some(cause);
    }

    pub(super) fn note_parked(&mut self, cause: &Cause) {
        self.listing.status = if cause.is_timeout() { Status::TimedOut } else { Status::Failed };
        self.note_failure(None, cause);
        self.note(EntryKind::Parked).cause = Some(cause.clone());
    }

    pub(super) fn is_finished(&self) -> bool {
        self.listing.status == Status::Finished
    }

    /// The transition under way, as its `Started` entry would name it.
    pub fn transition(&self) -> Option<Entry> {
        let (work, mut entry) = (self.work()?, Entry::new(EntryKind::Started, &self.listing.state));
        entry.target = work.target().map(Into::into);
        work.row.iter().for_each(|row| row.describe(&mut entry));
        Some(entry)
    }

    pub fn parked(&self) -> Option<&Cause> {
        self.body.parked.as_ref()
    }

    pub(super) fn work(&self) -> Option<&Work> {
        if let Some(Next::Work(work)) = &self.body.next { Some(work) } else { None }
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
        (self.leased, self.wake_at, self.changes.is_guess) = (false, None, true);
        (self.listing.status == Status::Running && self.body.next.is_none()).then_some(self)
    }

    pub fn is_guess(&self) -> bool {
        self.changes.is_guess
    }

    /// The write of these changes. With a lease, the writer goes on to run the next action.
    pub fn write(&mut self, token: u64, lease: Option<Lease>) -> Write {
        let pending = self.body.next.is_some().then_some(Duration::ZERO);
        let delay = lease.map(|lease| lease.lifetime).or(self.changes.pause).or(pending);
        let parked = self.body.parked.is_some();
        // Timers and mail are held while work is in flight.
        let wake = match delay {
            _ if parked => Wake::default(),
            Some(delay) => Wake { at: None, after: Some(delay) },
            None => self.timer_wake(),
        };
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
            lease: lease.map(|lease| lease.token),
            wake,
            takes_mail: !parked && delay.is_none(),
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

    fn page(&self, token: u64) -> PageBody<&str, Cow<'_, Entry>> {
        use EntryKind::{Completed, Dropped, Failed, Noticed, Rejected, Started};
        let all = &self.changes.entries;
        let entries = all.iter().enumerate().filter_map(|(index, entry)| match entry.kind {
            // A transition that ends in the commit that starts it needs one entry.
            Started if all.get(index + 1).is_some_and(|next| matches!(next.kind, Completed | Rejected)) => None,
            Started | Completed | Rejected | Failed | Dropped | Noticed => Some(Cow::Borrowed(entry)),
            _ if entry.payload.is_none() => Some(Cow::Borrowed(entry)),
            _ => Some(Cow::Owned(Entry { payload: None, ..entry.clone() })),
        });
        let Listing { version, ref state, ref entering, status } = self.listing;
        let context = self.changes.context.clone().map_or(PageContext::AsOf(self.body.context_as_of), PageContext::Is);
        let (entering, entries) = (entering.as_deref(), entries.collect());
        let format = Format::second_if(all.iter().any(|entry| entry.kind.needs_second_format()));
        PageBody { format, token, version, state, entering, status, context, entries }
    }

    /// Takes note that the write was applied at this time, and shows its entries to `tell`.
    pub fn committed(&mut self, at: Timestamp, tell: impl FnOnce(&[Entry])) {
        self.stamp.revision = self.next_step();
        self.tags = self.body.tags();
        self.now = at;
        self.fix_deadlines(at);
        let mut entries = take(&mut self.changes).entries;
        tell(&entries);
        entries.clear();
        self.changes.entries = entries;
    }

    pub fn view(&self, record: &Record, inbox_len: u32) -> Instance<String, Json> {
        let Listing { version, state, entering, status } = self.listing.clone();
        let wake_at = self.wake_at.map(Into::into);
        let activity = self.work().and_then(|work| work.attempt.as_ref()).map(|attempt| Activity {
            action: attempt.action.to_string(),
            failures: attempt.failures,
            takeovers: attempt.takeovers,
            leased_until: wake_at.filter(|_| self.leased),
            retry_at: wake_at.filter(|_| !self.leased),
        });
        Instance {
            id: self.instance.id.to_string(),
            state,
            entering,
            status,
            cause: self.body.parked.clone(),
            ctx: Json::stored(&self.context),
            version,
            step: self.stamp.revision,
            created_at: record.created_at.into(),
            updated_at: record.updated_at.into(),
            activity,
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
