//! What an operator can do to an instance. None of it needs the user's code: engines do the work that follows.

use super::Draft;
use super::plan::STATE_TIMEOUT;
use crate::Error;
use crate::format::definition::Definition;
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::format::receipt::Report;
use crate::format::record::Next;
use crate::store::Status;

#[derive(Clone, Debug)]
pub(crate) enum Command {
    Retry,
    Skip,
    Move { state: String },
    Migrate { version: u32, state: Option<String> },
}

impl Draft {
    /// `definition` is that of the version that the instance will be on.
    pub fn obey(&mut self, command: &Command, definition: &Definition, actor: Option<String>) -> Result<(), Error> {
        let id = self.instance.id.to_string();
        if self.is_leased() {
            return Err(Error::Conflict { id });
        }
        if self.listing.status == Status::Finished {
            return Err(Error::Finished { id, state: self.listing.state.clone(), committed: false });
        }
        self.doubt_lapsed_attempt();
        let source = self.listing.state.clone();
        let entry = match command {
            Command::Retry => self.retry().map(|()| Entry::new(EntryKind::Retried, &source)),
            Command::Skip => self.skip().map(|action| Entry { action, ..Entry::new(EntryKind::Skipped, &source) }),
            Command::Move { state } => self
                .move_to(state, definition)
                .map(|()| Entry { target: Some(state.clone()), ..Entry::new(EntryKind::Moved, &source) }),
            Command::Migrate { version, state } => self.migrate(state.as_deref(), definition).map(|()| Entry {
                target: state.clone(),
                version: Some(*version),
                ..Entry::new(EntryKind::Migrated, &source)
            }),
        };
        let entry = entry.map_err(|problem| Error::refused(format!("instance {id:?} {problem}")))?;
        self.changes.entries.push(Entry { actor, ..entry });
        self.body.parked = None;
        self.body.unreadable = 0;
        if self.listing.status.is_parked() {
            self.listing.status = Status::Running;
        }
        Ok(())
    }

    fn retry(&mut self) -> Result<(), String> {
        match (&self.body.parked, &mut self.body.next) {
            (None, None) => return Err("is not parked and has no action to retry".into()),
            (Some(_), Some(Next::Work(work))) => {
                if let Some(attempt) = &mut work.attempt {
                    (attempt.failures, attempt.takeovers) = (0, 0);
                }
            }
            (Some(Cause::StateTimedOut { state }), next) => {
                self.body.timers.retain(|timer| timer.state != *state || timer.text != STATE_TIMEOUT);
                *next = Some(Next::Resume);
            }
            // The rest need no more than to be woken, which ends a backoff too.
            _ => {}
        }
        Ok(())
    }

    /// Returns the action that is left out.
    fn skip(&mut self) -> Result<Option<String>, String> {
        let cause = self.body.parked.clone().ok_or("is not parked, so there is nothing to skip")?;
        match (&mut self.body.next, cause.action()) {
            (Some(Next::Work(_)), _) => Ok(self
                .with_work(|draft, work| {
                    let attempt = work.attempt.take();
                    match attempt.as_ref().and_then(|attempt| attempt.undoes) {
                        Some(effect) => drop(draft.drop_effect(work, effect)),
                        None => drop(work.finish_task()),
                    }
                    attempt.map(|attempt| attempt.action)
                })
                .flatten()),
            (Some(Next::Fire(firing)), Some(action)) => {
                firing.skip.push(action.into());
                Ok(Some(action.into()))
            }
            (None, _) if cause.is_timeout() => Ok(None),
            _ => Err(format!("has no failed action to skip ({cause}); retry or move it")),
        }
    }

    fn move_to(&mut self, state: &str, definition: &Definition) -> Result<(), String> {
        let version = definition.version;
        let leaf =
            definition.leaf(state).ok_or(format!("cannot go to `{state}`: version {version} has no such state"))?;
        // What may have landed stays on the stack, so that a `rollback` in the new state reaches it.
        self.with_work(Self::give_up);
        if self.body.chain.is_some() {
            self.note_failure(None, &Cause::fault("an operator moved the instance"));
            let status = if leaf.terminal { Status::Finished } else { Status::Running };
            self.close_chain_with(Report { state: state.into(), status, ..self.report() });
        }
        self.put_in(state);
        self.listing.entering = None;
        self.body.timers.clear();
        self.body.next = (!leaf.terminal).then_some(Next::Resume);
        if leaf.terminal {
            self.end();
        }
        Ok(())
    }

    fn migrate(&mut self, state: Option<&str>, definition: &Definition) -> Result<(), String> {
        let version = definition.version;
        match state {
            Some(state) => self.move_to(state, definition)?,
            None if self.parked().is_some() || !matches!(self.body.next, None | Some(Next::Resume)) => {
                return Err("is parked or in mid-transition; let it come to rest, or name a state to put it in".into());
            }
            None if definition.leaf(&self.listing.state).is_none() => {
                return Err(format!(
                    "is in `{}`, which version {version} lacks; name a state for it",
                    self.listing.state
                ));
            }
            None => {
                // The new version may defer other events.
                self.put_in(&self.listing.state.clone());
                self.body.next = Some(Next::Resume);
            }
        }
        self.listing.version = version;
        Ok(())
    }
}
