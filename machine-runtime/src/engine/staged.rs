//! Calls that a SQL store makes inside the user's own transaction. An engine finds them once that has committed.
//!
//! Only the stores name these types, so the docs hide them. Released stores call them all the same, so they may only grow.

use std::marker::PhantomData;

use super::admin::StagedLetter;
use super::calls::{Create, Post, Reply};
use crate::api::input::Caller;
use crate::api::view::Sent;
use crate::format::receipt::Claim;
use crate::store::{Enqueued, Letter, Write};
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
        let parts = self.parts;
        let request = self.call.request(&parts.admin).map_err(Error::typed)?;
        let creation = request.creation.expect("`create` is given a context");
        let mut draft =
            creation.draft(&request.instance, &parts.versions, &parts.admin.random).map_err(Error::typed)?;
        draft.open_chain(request.claim.clone(), request.incoming);
        let write = draft.write(parts.admin.random.token(), None);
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
        let request = self.call.request(&self.parts.admin).map_err(Error::typed)?;
        let incoming = request.incoming.expect("`send` is given an event");
        let caller = Caller { key: request.claim.map(|claim| claim.key), actor: incoming.actor.clone() };
        let staged = self.parts.admin.stage(&request.instance.id, incoming, caller).map_err(Error::typed)?;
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
