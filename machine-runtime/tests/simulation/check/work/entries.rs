//! What each kind of entry needs to be true, and what follows from it.

use machine_runtime::graph::{Failure, Row};
use machine_runtime::{Cause, Entry, EntryKind as Kind};

use super::{Letter, Model, Task, Transition, ensure};
use crate::check::Verdict;
use crate::trace::{End, is_guard_panic, parks_unread, ticket_in};

const MAX_TAKEOVERS: u32 = 20;
const UNDO_RETRIES: u32 = 3;

impl Model {
    /// `end` is how the run that the last commit allowed has ended.
    pub(super) fn entry(&mut self, entry: &Entry, end: Option<&End>) -> Verdict {
        let owed = self.owed.take();
        if let Some(owed) = owed.filter(|&owed| owed != entry.kind) {
            return Err(format!("{owed:?} is owed"));
        }
        match entry.kind {
            Kind::Created => self.unborn = true,
            Kind::Started => drop(self.begin_row(entry)?),
            Kind::Rejected => match self.begin_row(entry)?.on_reject {
                Some(edge) => self.transition()?.fail(Some(edge)),
                None => self.transition = None,
            },
            Kind::Completed | Kind::Diverted => self.arrive(entry)?,
            Kind::ActionCompleted | Kind::Undone => {
                let visit = self.visit_named(entry)?;
                // A spoiled context that is dropped never reaches the store.
                let is_harmless = end == Some(&End::Spoiled) && self.visits[visit].drops_changes;
                ensure(is_harmless || matches!(end, Some(End::Succeeded { .. })), "no run of it has succeeded")?;
                self.visits[visit].completed = true;
                self.effects.extend(self.undo_of(visit).map(|_| visit));
                self.doubts.retain(|&doubt| self.visits[doubt].key_of != self.visits[visit].key_of);
                self.leave_visit()?;
            }
            Kind::AttemptFailed | Kind::ActionFailed | Kind::UndoFailed => self.attempt_failed(entry, end)?,
            Kind::Failed => self.row_failed(entry)?,
            Kind::TakenOver => {
                let visit = self.visit_named(entry)?;
                let visit = &mut self.visits[visit];
                (visit.in_doubt, visit.takeovers) = (true, visit.takeovers + 1);
                self.owed = (visit.takeovers >= MAX_TAKEOVERS).then_some(Kind::Parked);
            }
            Kind::Parked => {
                let has_timed_out = matches!(entry.cause, Some(Cause::StateTimedOut { .. }));
                let is_faulty = is_guard_panic(entry) || parks_unread(entry);
                ensure(owed.is_some() || has_timed_out || is_faulty, "it has no reason")?;
                self.parked = true;
            }
            Kind::Retried | Kind::Skipped | Kind::Moved => self.obey(entry)?,
            Kind::Deferred => ensure(self.transition.is_none(), "work is in flight")?,
            _ => {}
        }
        entry.entered().unwrap_or(&entry.source).clone_into(&mut self.state);
        Ok(())
    }

    fn transition(&mut self) -> Verdict<&mut Transition> {
        Ok(self.transition.as_mut().ok_or("no transition is under way")?)
    }

    fn visit_named(&self, entry: &Entry) -> Verdict<usize> {
        let visit = self.current.filter(|&visit| Some(self.visits[visit].action) == entry.action.as_deref());
        Ok(visit.ok_or("that action is not the one that is owed")?)
    }

    fn begin_row(&mut self, entry: &Entry) -> Verdict<&'static Row> {
        ensure(self.transition.is_none(), "another transition is under way")?;
        let (graph, event) = (self.graph(), entry.event.as_deref().unwrap_or_default());
        ensure(self.auto_event.take().is_none_or(|owed| owed == event), "the automatic event was passed over")?;
        let written = (entry.source.as_str(), event, entry.target.as_deref());
        let row = graph.rows.iter().find(|row| (row.source, graph.trigger_text(row.trigger), row.target) == written);
        let row = row.ok_or("the table has no such row")?;
        self.begin(Some(row), entry.payload.as_ref().and_then(ticket_in));
        Ok(row)
    }

    fn arrive(&mut self, entry: &Entry) -> Verdict {
        // A transition with nothing to run has no entry for its start.
        if self.transition.is_none() {
            self.begin_row(entry)?;
            self.advance();
        }
        ensure(self.current.is_none(), "an action has not run")?;
        let transition = self.transition.take().ok_or("no transition is under way")?;
        ensure(transition.failed == (entry.kind == Kind::Diverted), "the transition ended the other way")?;
        ensure(transition.target() == entry.target.as_deref(), "the target is another")?;
        self.auto_event = transition.edge.map_or(transition.row.and_then(|row| row.auto_event), |edge| edge.auto_event);
        self.forget_tries();
        Ok(())
    }

    /// The current visit is done, or an operator says that it need not be.
    fn leave_visit(&mut self) -> Verdict {
        let visit = self.current.take().ok_or("no action is owed")?;
        self.effects.retain(|&effect| Some(effect) != self.visits[visit].undoes);
        let transition = self.transition()?;
        if matches!(transition.tasks.front(), Some(Task::Call(_))) {
            transition.finish_task();
        }
        Ok(())
    }

    fn attempt_failed(&mut self, entry: &Entry, end: Option<&End>) -> Verdict {
        let (index, end) = (self.visit_named(entry)?, end.ok_or("no run of it has ended")?);
        ensure(!matches!(end, End::Succeeded { mailed: None, .. }), "its run succeeded")?;
        ensure(is_timeout(entry) == (*end == End::Dropped), "its run ended otherwise")?;
        let retries = self.policy(index).and_then(|action| action.retries);
        let visit = &mut self.visits[index];
        let (is_undo, permanent) = (visit.undoes.is_some(), *end == End::FailedPermanently);
        visit.failures += 1;
        visit.in_doubt |= !permanent;
        let goes_on = !permanent && visit.failures <= retries.unwrap_or(if is_undo { UNDO_RETRIES } else { 0 });
        ensure(goes_on == (entry.kind == Kind::AttemptFailed), "its retries say otherwise")?;
        if !goes_on {
            let has_nowhere_to_go = self.transition()?.failed || (is_undo && self.edge_for(entry).is_none());
            if permanent && !has_nowhere_to_go && self.letter == Letter::Kept {
                self.letter = Letter::UsedUp;
            }
            self.owed = Some(if has_nowhere_to_go { Kind::Parked } else { Kind::Failed });
        }
        Ok(())
    }

    fn edge_for(&self, entry: &Entry) -> Option<&'static Failure> {
        let row = self.transition.as_ref()?.row?;
        if is_timeout(entry) { row.on_timeout } else { row.on_error }
    }

    fn row_failed(&mut self, entry: &Entry) -> Verdict {
        let (edge, doubted) = (self.edge_for(entry), self.give_up());
        let Transition { tasks_done, first_visit, .. } = *self.transition()?;
        let is_to_be_undone = |position: &usize| {
            self.effects.iter().any(|&it| it >= first_visit && self.visits[it].position == *position)
        };
        self.standing = (0..tasks_done).filter(|position| edge.is_none() && !is_to_be_undone(position)).collect();
        self.transition()?.fail(edge);
        match doubted {
            Some(visit) if self.undo_of(visit).is_none() => self.owed = Some(Kind::InDoubt),
            Some(visit) if edge.is_some() => self.transition()?.tasks.push_front(Task::UndoFrom(visit)),
            _ => {}
        }
        Ok(())
    }

    /// Ends the current visit for good, and returns it if it is an action that may have taken effect.
    fn give_up(&mut self) -> Option<usize> {
        let visit = self.current.take().filter(|&visit| self.visits[visit].in_doubt)?;
        match (self.visits[visit].undoes, self.undo_of(visit)) {
            (Some(effect), _) => {
                self.visits[effect].undo_key_of = Some(self.visits[visit].key_of);
                return None;
            }
            (None, Some(_)) => self.effects.push(visit),
            (None, None) => self.doubts.push(visit),
        }
        Some(visit)
    }

    fn obey(&mut self, entry: &Entry) -> Verdict {
        let was_parked = std::mem::take(&mut self.parked);
        match (entry.kind, self.current) {
            (Kind::Retried, Some(visit)) if was_parked => {
                (self.visits[visit].failures, self.visits[visit].takeovers) = (0, 0);
            }
            (Kind::Skipped, Some(_)) => self.leave_visit()?,
            (Kind::Skipped, None) if entry.action.is_none() => self.forget_tries(),
            (Kind::Skipped, None) => self.skipped.extend(entry.action.clone()),
            (Kind::Moved, _) => {
                self.give_up();
                self.forget_tries();
                (self.transition, self.unborn, self.auto_event) = (None, false, None);
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_timeout(entry: &Entry) -> bool {
    matches!(entry.cause, Some(Cause::ActionTimedOut { .. }))
}
