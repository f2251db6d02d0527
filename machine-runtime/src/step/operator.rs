//! What an operator can do to an instance. None of it runs the user's code: engines do the work that follows.

use super::translate::{Deadline, Payload};
use super::{Draft, Plans};
use crate::Error;
use crate::format::definition::Definition;
use crate::format::event::IncomingEvent;
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::format::receipt::Report;
use crate::format::record::{Due, Next, STATE_TIMEOUT, Task, Work};
use crate::store::Status;

#[derive(Clone, Debug)]
pub(crate) enum Command {
    Retry,
    Skip,
    Move { state: String },
    Migrate { version: u32, state: Option<String> },
}

impl Draft {
    /// `definition` is that of the version that the instance will be on. Only a migration needs `plans`.
    pub fn obey(
        &mut self,
        command: &Command,
        definition: &Definition,
        plans: &Plans,
        actor: Option<String>,
    ) -> Result<(), Error> {
        let id = self.instance.id.to_string();
        if self.is_leased() {
            return Err(Error::Conflict { id });
        }
        if self.is_finished() {
            return Err(Error::Finished { id, state: self.listing.state.clone(), committed: false });
        }
        self.doubt_lapsed_attempt();
        let (source, parked_lane) = (self.listing.state.clone(), self.body.parked_lane().map(|(region, ..)| region));
        let entry =
            match command {
                Command::Retry => self.retry(definition).map(|()| Entry::new(EntryKind::Retried, &source)),
                Command::Skip => self.skip().map(|action| Entry { action, ..Entry::new(EntryKind::Skipped, &source) }),
                Command::Move { state } => self
                    .move_to(state, definition)
                    .map(|()| Entry { target: Some(state.clone()), ..Entry::new(EntryKind::Moved, &source) }),
                Command::Migrate { version, state } => self.migrate(state.as_deref(), definition, plans).map(|()| {
                    Entry { target: state.clone(), version: Some(*version), ..Entry::new(EntryKind::Migrated, &source) }
                }),
            };
        let entry = entry.map_err(|problem| Error::refused(format!("instance {id:?} {problem}")))?;
        self.changes.entries.push(Entry { actor, ..entry });
        match parked_lane.flatten().and_then(|region| self.body.lanes.regions.get_mut(region)) {
            Some(region) => region.parked = None,
            None => self.body.parked = None,
        }
        self.body.unreadable = 0;
        if self.listing.status.is_parked() {
            self.listing.status = self.parked().map_or(Status::Running, Status::parked_by);
        }
        // What the other regions have waited for is worked out by an engine. An offer must find them all idle.
        if !self.body.lanes.regions.is_empty() && self.parked().is_none() && self.body.lanes.offer.is_none() {
            self.body.next.get_or_insert_with(|| Next::Work(Box::new(Work::empty_step())));
        }
        Ok(())
    }

    /// An instance that is not parked needs no more than to be woken, which ends a backoff.
    fn retry(&mut self, definition: &Definition) -> Result<(), String> {
        self.body.lanes.pauses.clear();
        match self.parked().cloned() {
            None if !self.body.has_next() => return Err("is not parked and has no action to retry".into()),
            Some(Cause::StateTimedOut { state }) => {
                let timeout = definition.states.iter().find(|known| known.name == state).and_then(|it| it.timeout_ms);
                let due = timeout.map(|ms| Deadline { due: Due::In(ms.unsigned_abs()), text: STATE_TIMEOUT.into() });
                self.step(None, |stepper| {
                    let state = stepper.host.names.state(&state);
                    stepper.wait_again(state, due);
                });
            }
            _ => self.step(None, |stepper| stepper.retry()),
        }
        Ok(())
    }

    /// Returns the action that is left out.
    fn skip(&mut self) -> Result<Option<String>, String> {
        let (_, cause, next) = self.body.parked_lane().ok_or("is not parked, so there is nothing to skip")?;
        let (cause, offer) = (cause.clone(), self.body.lanes.offer.clone().map(Next::Fire));
        let nothing = || format!("has no failed action or letter to skip ({cause}); retry or move it");
        match (offer.as_ref().or(next), cause.action()) {
            (Some(Next::Work(work)), _) if !work.is_empty_step() => {
                let waiting = match work.tasks.front() {
                    Some(Task::Act { action, .. }) => Some(action.to_string()),
                    _ => None,
                };
                let attempted = self.step(None, |stepper| {
                    stepper.skip_task().map(|action| stepper.host.names.action_name(action).into_owned())
                });
                Ok(attempted.or(waiting))
            }
            (Some(Next::Fire(_)), Some(action)) => {
                self.step(None, |stepper| {
                    let action = stepper.host.names.action(action);
                    stepper.skip_action(action);
                });
                Ok(Some(action.into()))
            }
            (Some(Next::Fire(_)), None) => {
                let Payload { incoming, .. } = self.step(None, |stepper| stepper.skip_letter()).ok_or_else(nothing)?;
                self.leave_to_drop(*incoming, &Cause::fault("an operator skipped it"));
                Ok(None)
            }
            (None, _) if cause.is_timeout() => Ok(None),
            _ => Err(nothing()),
        }
    }

    fn move_to(&mut self, state: &str, definition: &Definition) -> Result<(), String> {
        let version = definition.version;
        let leaf =
            definition.leaf(state).ok_or(format!("cannot go to `{state}`: version {version} has no such state"))?;
        let (moved, source) = (Cause::fault("an operator moved the instance"), self.listing.state.clone());
        let letters = self.step(None, |stepper| {
            let state = stepper.host.names.state(state);
            stepper.move_to(state, leaf.terminal)
        });
        let first_dropped = self.changes.entries.len();
        (self.body.lanes.pauses, self.body.waits) = Default::default();
        for id in self.body.chains().map(|chain| chain.id).collect::<Vec<_>>() {
            self.turn_to_chain(id);
            self.note_failure(None, &moved);
            let status = if leaf.terminal { Status::Finished } else { Status::Running };
            self.close_chain_with(Report { status, ..self.report_so_far() });
        }
        self.changes.entries[first_dropped..].iter_mut().for_each(|entry| entry.source.clone_from(&source));
        for Payload { incoming, .. } in letters {
            self.leave_to_drop(*incoming, &moved);
        }
        Ok(())
    }

    /// An engine journals the letter as dropped when it closes this chain, so that its listeners and metrics hear of it
    /// whichever tool the operator used.
    fn leave_to_drop(&mut self, incoming: IncomingEvent, cause: &Cause) {
        self.open_chain(None, Some(incoming));
        self.note_failure(None, cause);
        self.body.next.get_or_insert_with(|| Next::Work(Box::new(Work::empty_step())));
    }

    fn migrate(&mut self, state: Option<&str>, definition: &Definition, plans: &Plans) -> Result<(), String> {
        let version = definition.version;
        match state {
            Some(state) => self.move_to(state, definition)?,
            None if self.parked().is_some() || self.body.firings().next().is_some() => {
                return Err("is parked or in mid-transition; let it come to rest, or name a state to put it in".into());
            }
            None => {
                let regions = self.body.lanes.regions.iter().map(|region| &*region.state);
                let mut states = std::iter::once(&*self.listing.state).chain(regions);
                if let Some(state) = states.find(|state| definition.leaf(state).is_none()) {
                    return Err(format!("is in `{state}`, which version {version} lacks; name a state for it"));
                }
                self.check_migration(plans, version)?;
                // The new version may defer other events.
                self.recall_unqueued();
                self.body.next = Some(Next::Resume);
            }
        }
        self.listing.version = version;
        Ok(())
    }
}
