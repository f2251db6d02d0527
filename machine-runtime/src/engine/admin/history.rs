//! Reading and trimming the journal.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::str::FromStr;
use std::time::SystemTime;

use futures_util::future::BoxFuture;

use super::Admin;
use crate::Error;
use crate::api::view::{Snapshot, active_states};
use crate::format::journal::{Entry, PageBody, PageContext};
use crate::format::{self, json::Json};
use crate::store::{InstanceKey, Order, Page, Stamp, Timestamp};

/// Pages may each hold a context and a payload, so few are read at once.
const PAGES_A_READ: usize = 128;

/// A request for an instance's journal entries, oldest first. Await it.
#[must_use = "nothing is read until it is awaited"]
#[derive(Debug)]
pub struct History<'a, S = String> {
    admin: &'a Admin,
    id: String,
    steps: Range<u64>,
    order: Order,
    limit: usize,
    state: PhantomData<fn() -> S>,
}

impl<'a, S> History<'a, S> {
    pub(crate) fn new(admin: &'a Admin, id: &str) -> Self {
        Self {
            admin,
            id: id.into(),
            steps: 0..u64::MAX,
            order: Order::OldestFirst,
            limit: usize::MAX,
            state: PhantomData,
        }
    }

    /// Only the entries of these steps.
    pub fn steps(self, steps: impl RangeBounds<u64>) -> Self {
        let start = match steps.start_bound() {
            Bound::Included(&step) => step,
            Bound::Excluded(&step) => step.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match steps.end_bound() {
            Bound::Included(&step) => step.saturating_add(1),
            Bound::Excluded(&step) => step,
            Bound::Unbounded => u64::MAX,
        };
        Self { steps: start..end, ..self }
    }

    /// Only the entries of the first `steps` steps.
    pub fn first(self, steps: usize) -> Self {
        Self { order: Order::OldestFirst, limit: steps, ..self }
    }

    /// Only the entries of the last `steps` steps.
    pub fn last(self, steps: usize) -> Self {
        Self { order: Order::NewestFirst, limit: steps, ..self }
    }

    async fn read(self) -> Result<Vec<Entry>, Error> {
        let Self { admin, id, mut steps, order, mut limit, .. } = self;
        let (instance, record, _) = admin.load(&id).await?;
        steps.end = steps.end.min(record.stamp.revision.saturating_add(1));
        let mut entries = Vec::new();
        while limit > 0 && !steps.is_empty() {
            let pages = admin.pages(&instance, steps.clone(), order, limit.min(PAGES_A_READ)).await?;
            let Some(last) = pages.last() else { break };
            match order {
                Order::OldestFirst => steps.start = last.revision.saturating_add(1),
                Order::NewestFirst => steps.end = last.revision,
            }
            limit = limit.saturating_sub(pages.len());
            for page in &pages {
                let dated = |entry| Entry { step: page.revision, at: page.at.into(), ..entry };
                entries.extend(decode(&id, page)?.entries.into_iter().map(dated));
            }
        }
        entries.sort_by_key(|entry| entry.step);
        Ok(entries)
    }
}

impl<'a, S: FromStr + 'a> IntoFuture for History<'a, S> {
    type Output = Result<Vec<Entry>, Error<S>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.read().await.map_err(Error::parsed) })
    }
}

#[allow(clippy::missing_errors_doc, reason = "`Error` documents each way to fail")]
impl Admin {
    /// The instance's journal.
    pub fn history(&self, id: &str) -> History<'_> {
        History::new(self, id)
    }

    /// The instance as the commit with this [`Entry::step`] left it.
    pub async fn at_step(&self, id: &str, step: u64) -> Result<Snapshot<String, Json>, Error> {
        let (instance, record, _) = self.load(id).await?;
        let page = if step <= record.stamp.revision { self.page_from(&instance, step).await? } else { None };
        let Some(page) = page.filter(|page| page.revision == step) else {
            let last = record.stamp.revision;
            return Err(Error::refused(format!(
                "instance {id:?} has no step {step}: it is trimmed, or not in 1 to {last}"
            )));
        };
        self.snapshot(&instance, &page).await
    }

    /// The instance as it was at this time, by the store's clock.
    pub async fn at_time(&self, id: &str, time: SystemTime) -> Result<Snapshot<String, Json>, Error> {
        let (instance, record, _) = self.load(id).await?;
        let (time, mut steps, mut found) = (Timestamp::from(time), 1..record.stamp.revision.saturating_add(1), None);
        while !steps.is_empty() {
            let middle = steps.start.midpoint(steps.end);
            match self.page_from(&instance, middle).await?.filter(|page| page.at <= time) {
                Some(page) => (steps.start, found) = (page.revision.max(middle).saturating_add(1), Some(page)),
                None => steps.end = middle,
            }
        }
        let early = || Error::refused(format!("the journal of instance {id:?} starts after that time"));
        self.snapshot(&instance, &found.ok_or_else(early)?).await
    }

    /// Deletes the journal before this step, with the payloads and contexts in it. The last step always stays.
    ///
    /// It also deletes the receipts of letters that were sent with no key and were used up over ten minutes ago.
    pub async fn trim(&self, id: &str, before_step: u64) -> Result<(), Error> {
        let (instance, record, loaded) = self.load(id).await?;
        let Some(page) = self.page_from(&instance, before_step.min(record.stamp.revision)).await? else {
            return Ok(());
        };
        // The page that becomes the first must hold the context that it used to point back to.
        let mut body = decode(id, &page)?;
        body.context = PageContext::Is(self.context(&instance, page.revision, body.context).await?);
        let first = Stamp::new(record.stamp.incarnation, page.revision);
        if self.gateway.bounded(self.gateway.store.trim(&instance, first, &format::encode(&body))).await? {
            Ok(self.forget_made_up_keys(&instance, &record, loaded.now).await?)
        } else {
            Err(Error::Conflict { id: id.into() })
        }
    }

    async fn snapshot(&self, instance: &InstanceKey, page: &Page) -> Result<Snapshot<String, Json>, Error> {
        let (id, step) = (&*instance.id, page.revision);
        let PageBody { token, version, state, leaves, entering, status, context, .. } = decode(id, page)?;
        let points_back = matches!(context, PageContext::AsOf(_));
        let mut ctx = self.context(instance, step, context).await;
        // After a trim or purge between the two reads, that would be the context of another step.
        if points_back {
            let again = self.page_from(instance, step).await?.map(|page| decode(id, &page)).transpose()?;
            let Some(again) = again.filter(|again| again.token == token) else {
                return Err(Error::refused(format!("step {step} of instance {id:?} has just been trimmed or purged")));
            };
            // A trim up to this very step has moved the context into its page.
            if let PageContext::Is(json) = again.context {
                ctx = Ok(json);
            }
        }
        let active = active_states(&state, leaves);
        Ok(Snapshot { step, at: page.at.into(), state, active, entering, status, version, ctx: ctx? })
    }

    /// The context that the page of `step` holds or points to.
    async fn context(&self, instance: &InstanceKey, mut step: u64, mut context: PageContext) -> Result<Json, Error> {
        loop {
            let earlier = match context {
                PageContext::Is(json) => return Ok(json),
                // The commit that parks a damaged record cannot know where the context is, and leaves it as it was.
                PageContext::AsOf(0) => step.saturating_sub(1),
                PageContext::AsOf(earlier) => earlier,
            };
            // If that page was trimmed, the first that is left has its context.
            let Some(page) = self.page_from(instance, earlier).await?.filter(|page| page.revision < step) else {
                let reason = format!("its journal lacks the context of step {earlier}");
                return Err(Error::undecodable(&instance.id, reason));
            };
            (step, context) = (page.revision, decode(&instance.id, &page)?.context);
        }
    }

    /// The first page of this step or a later one.
    async fn page_from(&self, instance: &InstanceKey, step: u64) -> Result<Option<Page>, Error> {
        Ok(self.pages(instance, step..i64::MAX.unsigned_abs(), Order::OldestFirst, 1).await?.pop())
    }

    async fn pages(
        &self,
        key: &InstanceKey,
        steps: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, Error> {
        Ok(self.gateway.bounded(self.gateway.store.journal(key, steps, order, limit)).await?)
    }
}

fn decode(id: &str, page: &Page) -> Result<PageBody, Error> {
    let what = format!("step {} of its journal", page.revision);
    format::decode(&what, &page.body).map_err(|reason| Error::undecodable(id, reason))
}
