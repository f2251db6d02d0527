//! Doing the one thing that is most due on an instance: work that was left, a timer, or a letter.

use tracing::{Instrument, Span};

use super::chain::{Chain, Driver, End};
use super::gateway::{CommitError, Urgency};
use super::leases::HeldLock;
use super::metrics;
use super::request::{Reply, Request};
use crate::format::record::Body;
use crate::graph::Index;
use crate::step::{Draft, DueWork, UnreadablePart};
use crate::store::{Loaded, StoreError, StoreErrorKind, Write};
use crate::{Error, format};

/// How long another program gets to take up what this one cannot read.
const UNREADABLE_LEASES: u32 = 4;

pub(super) enum Visit {
    /// The record has changed since it was loaded, by our work or another engine's.
    Worked,
    /// Nothing is due. The instance may still be parked or busy.
    Free(Box<Draft>),
    /// The caller has been served too.
    Answered(Reply),
}

impl Driver {
    /// Its errors are those of a call that has committed nothing of its own.
    ///
    /// Where there are lanes, the `caller` is served as soon as its event is admitted, whatever else is under way.
    pub async fn visit(
        &self,
        lock: &mut HeldLock<'_>,
        mut loaded: Loaded,
        caller: Option<&Request>,
    ) -> Result<Visit, Error> {
        let (instance, token) = (lock.instance, self.random.token());
        let id = &*instance.id;
        let record = loaded.record.take().ok_or_else(|| Error::NotFound { id: id.into() })?;
        let plan = self.versions.plan(id, record.listing.version)?;
        let draft = match Draft::open(instance.clone(), &record, loaded.now) {
            Ok(draft) => draft,
            Err(reason) => {
                if !format::is_newer::<Body>(&record.body) && !record.listing.status.is_parked() {
                    let write = Draft::park_damaged(instance.clone(), &record, reason.clone(), token);
                    self.set_aside(write, token, &reason).await;
                }
                return Err(Error::undecodable(id, reason));
            }
        };
        self.check_indexes(&draft)?;
        if plan.has_lanes() {
            return Box::pin(self.visit_lanes(lock, draft, loaded, caller)).await;
        }
        let Some(due) = draft.due_work(loaded.mail, loaded.mail_receipt) else {
            return Ok(Visit::Free(Box::new(draft)));
        };
        if self.settings.client_only {
            return Err(Error::Conflict { id: id.into() });
        }
        let lag = if let DueWork::Timer { lag, .. } = due { Some(lag) } else { None };
        let mut chain = self.chain_for(lock, draft, Some(&due)).await?;
        match chain.run_due_work(due).await.map_err(|reason| Error::undecodable(id, reason))? {
            End::NotStarted(CommitError::Stale) => {}
            End::NotStarted(error @ (CommitError::Rejected(_) | CommitError::Taken(_))) => {
                if let Ok(mut draft) = Draft::open(instance.clone(), &record, loaded.now) {
                    draft.park_unstorable(&error);
                    self.set_aside(draft.write(token, None), token, &error.to_string()).await;
                }
                return Err(match error {
                    CommitError::Rejected(error) => error.into(),
                    error => StoreError::new(StoreErrorKind::Rejected, error).into(),
                });
            }
            End::NotStarted(CommitError::Failed(error) | CommitError::Unknown(error)) => return Err(error.into()),
            End::Reported(..) | End::Interrupted(_) => {
                lag.into_iter().for_each(|lag| metrics::timer_fired(&self.machine, lag));
            }
        }
        Ok(Visit::Worked)
    }

    async fn visit_lanes(
        &self,
        lock: &mut HeldLock<'_>,
        draft: Draft,
        mut loaded: Loaded,
        caller: Option<&Request>,
    ) -> Result<Visit, Error> {
        let due = draft.due_work(loaded.mail.clone(), loaded.mail_receipt.clone());
        let (id, trace) = (draft.instance.id.clone(), draft.trace().filter(|_| caller.is_none()).cloned());
        let chain = self.chain_for(lock, draft, due.as_ref().filter(|_| !self.settings.client_only)).await?;
        let span = if caller.is_some() { Span::none() } else { self.tracer.resume(trace.as_ref(), &self.machine, &id) };
        chain.run_lanes(Some(&mut loaded), caller).instrument(span).await
    }

    /// If this program cannot read what is `due`, that is left to another.
    async fn chain_for<'a, 'h>(
        &'a self,
        lock: &'a mut HeldLock<'h>,
        draft: Draft,
        due: Option<&DueWork>,
    ) -> Result<Chain<'a, 'h>, Error> {
        let id = &*lock.instance.id;
        let plan = self.versions.plan(id, draft.listing.version)?;
        let (chain, part) = match due.map_or(Ok(()), |due| draft.check_readable(due, plan, &*self.program)) {
            Ok(()) => (Chain::new(self, lock, draft), UnreadablePart::Context),
            Err(reason) => (Err((Box::new(draft), Error::undecodable(id, reason))), UnreadablePart::Work),
        };
        let (mut draft, error) = match chain {
            Ok(chain) => return Ok(chain),
            Err(unreadable) => unreadable,
        };
        let patience = self.settings.lease * UNREADABLE_LEASES;
        if due.is_some_and(|due| draft.leave_unreadable(due, part, error.to_string(), patience)) {
            let token = self.random.token();
            self.set_aside(draft.write(token, None), token, &error.to_string()).await;
        }
        Err(error)
    }

    /// A program that lacks one of the instance's indexes would leave its values there out of date.
    pub fn check_indexes(&self, draft: &Draft) -> Result<(), Error> {
        if let Some(name) = self.lacking_index(draft) {
            let reason = format!("it is in the index `{name}`, which this table lacks; `drop_index` takes it out");
            return Err(Error::undecodable(&draft.instance.id, reason));
        }
        let is_in = |index: &Index| {
            draft.indexes().iter().any(|known| (&*known.name, known.unique) == (index.name, index.unique))
        };
        if !self.graph.indexes.iter().all(is_in) {
            self.stragglers.note(&draft.instance.id);
        }
        Ok(())
    }

    pub fn lacking_index<'a>(&self, draft: &'a Draft) -> Option<&'a str> {
        let is_known = |name: &str| {
            self.graph.indexes.iter().any(|index| index.name == name)
                || self.settings.dropped_indexes.iter().any(|dropped| dropped == name)
        };
        draft.indexes().iter().map(|index| &*index.name).find(|name| !is_known(name))
    }

    /// If this commit fails the instance stays due, and the next visit tries again.
    async fn set_aside(&self, write: Write, token: u64, cause: &str) {
        let (id, parks) = (write.instance.id.clone(), write.listing.status.is_parked());
        if self.gateway.commit(write, token, Urgency::Optional).await.is_ok() && parks {
            tracing::error!(machine = &*self.machine, id = &*id, cause, "Parked");
            metrics::parked(&self.machine);
        }
    }
}
