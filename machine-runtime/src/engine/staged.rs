//! Writes that a store makes inside the user's own transaction. An engine finds them once that has committed.

use super::calls::Call;
use super::{Engine, Reply};
use crate::admin::StagedLetter;
use crate::gateway::CommitError;
use crate::input::{Caller, Offer};
use crate::store::{Enqueued, Verdict, Write};
use crate::view::Sent;
use crate::{Error, Machine};

#[doc(hidden)]
#[allow(clippy::missing_errors_doc, clippy::needless_pass_by_value)]
impl<M: Machine> Engine<M> {
    pub fn stage_create(&self, id: &str, ctx: M::Context) -> Reply<M, Write> {
        let core = self.core();
        let request = Call::new(id).creating::<M>(core, &ctx, None).request(core).map_err(Error::typed)?;
        let creation = request.creation.expect("the call was given a context");
        let mut draft = core.new_draft(&request.instance, &creation).map_err(Error::typed)?;
        Ok(draft.write(core.admin.dice.token(), None))
    }

    pub fn staged_created(&self, id: &str, verdict: Verdict) -> Reply<M, ()> {
        let error = match verdict {
            Verdict::Applied(_) => return Ok(()),
            Verdict::Stale => return Err(Error::AlreadyExists { id: id.into() }),
            Verdict::Rejected(error) => CommitError::Rejected(error),
            Verdict::Unknown(error) => CommitError::Unknown(error),
        };
        Err(error.before_commit(id).typed())
    }

    pub fn stage_send(&self, id: &str, event: &M::Event, key: Option<&str>) -> Reply<M, StagedLetter> {
        let (admin, caller) = (self.admin(), Caller { key: key.map(Into::into), actor: None });
        Offer::new::<M>(event, admin.max_bytes).and_then(|offer| admin.stage(id, offer, caller)).map_err(Error::typed)
    }

    pub fn staged_sent(&self, staged: &StagedLetter, enqueued: Enqueued) -> Reply<M, Sent> {
        staged.outcome(enqueued).map_err(Error::typed)
    }
}
