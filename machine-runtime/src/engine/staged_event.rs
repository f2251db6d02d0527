//! The deciding half of a store's `fire_in`: an event fired inside the user's own transaction.
//!
//! The store locks and loads the record, asks here for a write, and applies it. It does so again for each timer or
//! letter that has to go first. Only the stores name this type, so the docs hide it.

use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::calls::{Fire, Reply};
use super::chain::Driver;
use super::gateway::CommitError;
use super::request::{MAX_GOING_FIRST, Request};
use crate::api::reply::Delivery;
use crate::format::receipt::Report;
use crate::step::{Draft, DueWork, Runner};
use crate::store::{Loaded, Mail, Read, Verdict, Write};
use crate::{Error, Machine, Outcome};

/// An event for an instance of `M`.
pub struct StagedEvent<'a, M> {
    driver: &'a Driver,
    request: Request,
    read: Read,
    /// How many more timers and letters may go first.
    going_first: Option<u32>,
    /// The result that stands once the last write is applied, if that is the event's own.
    decided: Option<(Report, Delivery)>,
    machine: PhantomData<M>,
}

impl<'a, M: Machine> Fire<'a, M> {
    #[doc(hidden)]
    pub fn stage(self) -> Reply<M, StagedEvent<'a, M>> {
        let request = self.call.request(self.parts).map_err(Error::parsed)?;
        let read = Read::new(request.instance.clone(), request.claim.as_ref().map(|claim| claim.key.clone()));
        let driver = &self.parts.driver;
        Ok(StagedEvent { driver, request, read, going_first: None, decided: None, machine: PhantomData })
    }
}

impl<M: Machine> StagedEvent<'_, M> {
    /// What to load, with the record locked.
    pub fn read(&self) -> &Read {
        &self.read
    }

    /// The call's result if there is nothing to write, or else the write to apply.
    pub fn decide(&mut self, loaded: Loaded) -> ControlFlow<Reply<M, Outcome<M::State>>, Write> {
        match self.request.answer_from(&loaded) {
            Some(answer) => ControlFlow::Break(self.typed(answer.map(|answer| answer.outcome))),
            None => match self.next_write(loaded) {
                Ok(write) => ControlFlow::Continue(write),
                Err(error) => ControlFlow::Break(Err(error.parsed())),
            },
        }
    }

    /// The call's result, or `None` if the record is to be loaded again.
    pub fn applied(&mut self, verdict: Verdict) -> Option<Reply<M, Outcome<M::State>>> {
        let id = &*self.request.instance.id;
        let result = match (verdict, self.decided.take()) {
            (Verdict::Applied(_), None) => return None,
            (Verdict::Applied(_), Some((report, delivery))) => report.into_result(id, delivery).map(|it| it.outcome),
            (Verdict::Taken(taken), Some(_)) => Err(CommitError::Taken(taken).before_commit(id)),
            // An engine will park the instance for what could not go first.
            (Verdict::Stale | Verdict::Taken(_), _) => Err(self.conflict()),
            (Verdict::Rejected(error) | Verdict::Unknown(error), _) => Err(error.into()),
        };
        Some(self.typed(result))
    }

    fn next_write(&mut self, loaded: Loaded) -> Result<Write, Error> {
        let (driver, instance) = (self.driver, self.request.instance.clone());
        let id = &*instance.id;
        let record = loaded.record.ok_or_else(|| Error::NotFound { id: id.into() })?;
        let opened = Draft::open(instance.clone(), &record, loaded.now);
        let mut draft = opened.map_err(|reason| Error::undecodable(id, reason))?;
        driver.check_indexes(&draft)?;
        let (plan, mut ctx) = driver.take_on(&mut draft)?;
        if let Some(cause) = draft.parked() {
            let state = record.listing.state;
            return Err(Error::Parked { id: id.into(), state, cause: cause.clone(), committed: false });
        }
        if draft.has_lanes {
            return self.next_write_among_lanes(
                driver.runner(&mut draft, plan, &mut ctx),
                loaded.mail.zip(Some(loaded.mail_receipt)),
                loaded.inbox_len,
            );
        }
        if draft.is_busy() {
            return Err(self.conflict());
        }
        match draft.due_work(loaded.mail, loaded.mail_receipt) {
            Some(due) => {
                let left = self.going_first.get_or_insert(loaded.inbox_len.saturating_add(MAX_GOING_FIRST));
                let may_go = *left > 0 && !matches!(due, DueWork::Continue { takeover: true });
                *left = left.saturating_sub(1);
                draft.check_readable(&due, plan, &*driver.program).map_err(|reason| Error::undecodable(id, reason))?;
                let mut runner = driver.runner(&mut draft, plan, &mut ctx);
                runner.take_up(due).map_err(|reason| Error::undecodable(id, reason))?;
                let next = runner.advance();
                // Only an engine can run an action that is not inline, and the event must not overtake that.
                if runner.pass_inline(next).is_some() || !may_go {
                    return Err(self.conflict());
                }
            }
            None => {
                self.request.open_chain(&mut draft);
                let is_left_to_engine = driver.runner(&mut draft, plan, &mut ctx).begin_call().is_some();
                if draft.refusal().is_some() {
                    draft.report().into_result(id, Delivery::Uncommitted)?;
                }
                let delivery = if is_left_to_engine { Delivery::BackingOff } else { Delivery::Rested };
                self.decided = Some((draft.report(), delivery));
            }
        }
        Ok(draft.write(driver.random.token(), None))
    }

    /// Where there are regions or interrupts, the event need not wait for the actions that an engine is left with.
    fn next_write_among_lanes(
        &mut self,
        mut runner: Runner,
        mail: Option<(Mail, Option<Vec<u8>>)>,
        inbox_len: u32,
    ) -> Result<Write, Error> {
        let id = self.request.instance.id.clone();
        let outlook = runner.outlook();
        let due = if outlook.can_go_on {
            Some(DueWork::Continue { takeover: false })
        } else {
            outlook.due_work(runner.draft.now, mail)
        };
        if let Some(due) = due {
            let left = self.going_first.get_or_insert(inbox_len.saturating_add(MAX_GOING_FIRST));
            *left = left.checked_sub(1).ok_or(Error::Conflict { id: id.to_string() })?;
            let readable = runner.draft.check_readable(&due, runner.plan, runner.code);
            readable.and_then(|()| runner.take_up(due)).map_err(|reason| Error::undecodable(&id, reason))?;
            let next = runner.advance();
            runner.pass_inline(next);
        } else {
            if !self.request.incoming.as_ref().is_some_and(|incoming| runner.admits_call(incoming)) {
                return Err(self.conflict());
            }
            let chain = self.request.open_chain(runner.draft);
            runner.begin_call();
            if runner.draft.refusal().is_some() {
                runner.draft.report().into_result(&id, Delivery::Uncommitted)?;
            }
            let ended = runner.draft.end_of_chain(chain).map(|report| (report.clone(), Delivery::Rested));
            self.decided = Some(ended.unwrap_or_else(|| {
                runner.draft.turn_to_chain(chain);
                (runner.draft.report_so_far(), Delivery::BackingOff)
            }));
        }
        let outlook = runner.outlook();
        runner.draft.wake_by(&outlook);
        Ok(runner.draft.write(self.driver.random.token(), None))
    }

    fn conflict(&self) -> Error {
        Error::Conflict { id: self.request.instance.id.to_string() }
    }

    fn typed(&self, result: Result<Outcome<String>, Error>) -> Reply<M, Outcome<M::State>> {
        result.map_err(Error::parsed)?.typed(&self.request.instance.id)
    }
}
