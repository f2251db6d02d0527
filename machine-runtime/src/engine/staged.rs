//! Calls that a SQL store makes inside the user's own transaction. An engine finds them once that has committed.
//!
//! Only the stores name these types, so the docs hide them. Released stores call them all the same, so they may only grow.

use std::marker::PhantomData;
use std::time::Duration;

use super::admin::StagedLetter;
use super::calls::{Create, Post, Reply};
use crate::api::view::Sent;
use crate::format::receipt::Claim;
use crate::store::{Enqueued, Letter, Tag, Taken, Write};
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
        let request = self.call.request(parts).map_err(Error::parsed)?;
        let creation = request.creation.as_ref().expect("`create` is given a context");
        let mut draft = creation.draft(&request, &parts.driver).map_err(Error::parsed)?;
        request.open_chain(&mut draft);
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

    /// The error if another instance has one of its unique values.
    pub fn taken(&self, taken: Taken) -> Error<M::State> {
        Error::taken(&self.write.instance.id, taken)
    }

    /// The reply if the instance was there already, with this receipt for the key.
    pub fn existed(&self, receipt: Option<&[u8]>) -> Reply<M, Sent> {
        let id = &*self.write.instance.id;
        let (claim, receipt) =
            self.claim.as_ref().zip(receipt).ok_or_else(|| Error::AlreadyExists { id: id.into() })?;
        claim.recognise(id, receipt).map(|_| Sent { duplicate: true }).map_err(Error::parsed)
    }
}

impl<M: Machine> Post<'_, M> {
    #[doc(hidden)]
    pub fn stage(self) -> Reply<M, StagedMail<M>> {
        Ok(StagedMail { staged: self.staged().map_err(Error::parsed)?, machine: PhantomData })
    }
}

impl<M: Machine> StagedMail<M> {
    pub fn letter(&self) -> &Letter {
        &self.staged.letter
    }

    /// The unique value that the letter is for, and how long it may wait for that, after `send_by`.
    pub fn value(&self) -> Option<(&Tag, Duration)> {
        self.staged.value.as_ref().map(|(tag, lifetime)| (tag, *lifetime))
    }

    /// The write to make if there is no instance, after `or_create`. It has the letter in it.
    pub fn creation(&self) -> Option<&Write> {
        self.staged.creation.as_ref().map(|(write, _)| write)
    }

    /// The error if another instance has one of that creation's unique values.
    pub fn taken(&self, taken: Taken) -> Error<M::State> {
        Error::taken(&self.staged.letter.instance.id, taken)
    }

    pub fn capacity(&self) -> u32 {
        self.staged.capacity
    }

    pub fn outcome(&self, enqueued: Enqueued) -> Reply<M, Sent> {
        self.staged.outcome(enqueued).map_err(Error::parsed)
    }
}
