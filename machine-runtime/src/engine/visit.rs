//! Doing the one thing that is most due on an instance: work that was left, a timer, or a letter.

use super::chain::{Chain, End};
use super::core::Core;
use super::leases::Hold;
use super::metrics;
use crate::Error;
use crate::gateway::{CommitError, Urgency};
use crate::json;
use crate::step::{Draft, Duty};
use crate::store::{Loaded, Write};

pub(super) enum Visit {
    /// The record has changed since it was loaded, by our work or another engine's.
    Worked,
    /// Nothing is due. The instance may still be parked or busy.
    Free(Box<Draft>),
}

impl Core {
    /// Its errors are those of a call that has committed nothing of its own.
    pub(super) async fn visit(&self, hold: &mut Hold<'_>, loaded: Loaded) -> Result<Visit, Error> {
        let (instance, token) = (hold.instance, self.admin.dice.token());
        let id = &*instance.id;
        let record = loaded.record.ok_or_else(|| Error::NotFound { id: id.into() })?;
        self.plan(id, record.listing.version)?;
        let draft = match Draft::open(instance.clone(), &record, loaded.now) {
            Ok(draft) => draft,
            Err(reason) => {
                if !json::is_newer(&record.body) && !record.listing.status.is_parked() {
                    let write = Draft::park_damaged(instance.clone(), &record, reason.clone(), token);
                    self.set_aside(write, token, &reason).await;
                }
                return Err(Error::undecodable(id, reason));
            }
        };
        let Some(duty) = draft.duty(loaded.mail, loaded.mail_receipt) else { return Ok(Visit::Free(Box::new(draft))) };
        let lag = if let Duty::Timer { lag, .. } = duty { Some(lag) } else { None };
        let chain = match Chain::new(self, hold, draft) {
            Ok(chain) => chain,
            Err((mut draft, error)) => {
                if draft.leave_unreadable(error.to_string(), self.settings.lease) {
                    self.set_aside(draft.write(token, None), token, &error.to_string()).await;
                }
                return Err(error);
            }
        };
        match chain.run_duty(duty).await.map_err(|reason| Error::undecodable(id, reason))? {
            End::NotStarted(CommitError::Stale) => {}
            End::NotStarted(CommitError::Rejected(error)) => {
                if let Ok(mut draft) = Draft::open(instance.clone(), &record, loaded.now) {
                    draft.park_unstorable(&error);
                    self.set_aside(draft.write(token, None), token, &error.to_string()).await;
                }
                return Err(error.into());
            }
            End::NotStarted(CommitError::Failed(error) | CommitError::Unknown(error)) => return Err(error.into()),
            End::Reported(..) | End::Interrupted(_) => {
                lag.into_iter().for_each(|lag| metrics::timer_fired(&self.admin.machine, lag));
            }
        }
        Ok(Visit::Worked)
    }

    /// If this commit fails the instance stays due, and the next visit tries again.
    async fn set_aside(&self, write: Write, token: u64, cause: &str) {
        let (id, parks) = (write.instance.id.clone(), write.listing.status.is_parked());
        if self.admin.gateway.commit(write, token, Urgency::Optional).await.is_ok() && parks {
            tracing::error!(machine = &*self.admin.machine, id = &*id, cause, "Parked");
            metrics::parked(&self.admin.machine);
        }
    }
}
