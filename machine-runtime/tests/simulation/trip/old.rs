//! The release before: it lacks a version and an event, and its types cannot read all that the new one writes.

use std::borrow::{Borrow, BorrowMut};
use std::ops::Deref;
use std::time::Duration;

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

use super::is_approved;

/// A payload or an argument.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "super::Ticket")]
pub struct Ticket(super::Ticket);

#[derive(Debug, Serialize, Deserialize)]
#[serde(try_from = "super::Data")]
pub struct Data(super::Data);

pub fn reads_ticket(ticket: super::Ticket) -> bool {
    !ticket.is_multiple_of(3)
}

pub fn reads_context(data: &super::Data) -> bool {
    !data.window_ms.is_multiple_of(4)
}

release! { versions: 1..=1, events {} transitions {} }

impl TryFrom<super::Ticket> for Ticket {
    type Error = &'static str;

    fn try_from(ticket: super::Ticket) -> Result<Self, Self::Error> {
        reads_ticket(ticket).then_some(Self(ticket)).ok_or("a kind of ticket that is newer than this release")
    }
}

impl TryFrom<super::Data> for Data {
    type Error = &'static str;

    fn try_from(data: super::Data) -> Result<Self, Self::Error> {
        reads_context(&data).then_some(Self(data)).ok_or("a kind of context that is newer than this release")
    }
}

impl Deref for Ticket {
    type Target = super::Ticket;

    fn deref(&self) -> &super::Ticket {
        &self.0
    }
}

impl Deref for Data {
    type Target = super::Data;

    fn deref(&self) -> &super::Data {
        &self.0
    }
}

impl Borrow<super::Data> for Data {
    fn borrow(&self) -> &super::Data {
        &self.0
    }
}

impl BorrowMut<super::Data> for Data {
    fn borrow_mut(&mut self) -> &mut super::Data {
        &mut self.0
    }
}
