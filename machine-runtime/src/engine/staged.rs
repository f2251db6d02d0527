//! Calls that a SQL store makes inside the user's own transaction. An engine finds them once that has committed.
//!
//! Only the stores name these types, so the docs hide them. Released stores call them all the same, so they may only grow.

use std::marker::PhantomData;

use super::{Create, Post, Reply};
use crate::admin::StagedLetter;
use crate::input::Caller;
use crate::receipt::Claim;
use crate::store::{Enqueued, Letter, Write};
use crate::view::Sent;
use crate::{Error, Machine};

/// An instance's first write, which leaves all of its work to an engine.
pub struct StagedCreation<M> {
    write: Write,
    claim: Option<Claim>,
    machine: PhantomData<M>,
}

/// A letter for an instance of `M`.
pub struct StagedMail<M> {
    staged: StagedLetter,
    machine: PhantomData<M>,
}

impl<M: Machine> Create<'_, M> {
    #[doc(hidden)]
    pub fn stage(self) -> Reply<M, StagedCreation<M>> {
        let core = self.core;
        let request = self.call.request(core).map_err(Error::typed)?;
        let creation = request.creation.expect("`create` is given a context");
        let mut draft = core.new_draft(&request.instance, &creation).map_err(Error::typed)?;
        draft.open_chain(request.claim.clone(), request.offer);
        let write = draft.write(core.admin.dice.token(), None);
        Ok(StagedCreation { write, claim: request.claim, machine: PhantomData })
    }
}

impl<M: Machine> StagedCreation<M> {
    pub fn write(&self) -> &Write {
        &self.write
    }

    pub fn key(&self) -> Option<&str> {
        self.claim.as_ref().map(|claim| claim.key.as_str())
    }

    /// The reply if the write was applied.
    pub fn created(&self) -> Sent {
        Sent { duplicate: false }
    }

    /// The reply if the instance was there already, with this receipt for the key.
    pub fn existed(&self, receipt: Option<&[u8]>) -> Reply<M, Sent> {
        let id = &*self.write.instance.id;
        let (claim, receipt) =
            self.claim.as_ref().zip(receipt).ok_or_else(|| Error::AlreadyExists { id: id.into() })?;
        claim.recognise(id, receipt).map(|_| Sent { duplicate: true }).map_err(Error::typed)
    }
}

impl<M: Machine> Post<'_, M> {
    #[doc(hidden)]
    pub fn stage(self) -> Reply<M, StagedMail<M>> {
        let request = self.call.request(self.core).map_err(Error::typed)?;
        let offer = request.offer.expect("`send` is given an event");
        let caller = Caller { key: request.claim.map(|claim| claim.key), actor: offer.actor.clone() };
        let staged = self.core.admin.stage(&request.instance.id, offer, caller).map_err(Error::typed)?;
        Ok(StagedMail { staged, machine: PhantomData })
    }
}

impl<M: Machine> StagedMail<M> {
    pub fn letter(&self) -> &Letter {
        &self.staged.letter
    }

    pub fn capacity(&self) -> u32 {
        self.staged.capacity
    }

    pub fn outcome(&self, enqueued: Enqueued) -> Reply<M, Sent> {
        self.staged.outcome(enqueued).map_err(Error::typed)
    }
}
