//! Between the names in a record and the stepper's indices.
//!
//! A record may name what the plan lacks, and an operator's tool has no plan at all. Such a name gets an index past the
//! end of any graph, so that it comes back as it was.

use std::borrow::Cow;

use machine_step::configuration::Alarm;
use machine_step::graph::{ActionId, ChildId, EventId, RowId, StateId, TimerId};

use super::Plan;
use crate::format::record::{Name, RowName, STATE_TIMEOUT, Timer};

const FIRST_UNKNOWN: usize = usize::MAX / 2;

pub(super) struct Names<'a> {
    plan: Option<&'a Plan>,
    unknown: Vec<Name>,
    unknown_rows: Vec<RowName>,
    /// Each row that stands in for one under way, and the name of that.
    stand_ins: Vec<(RowId, RowName)>,
}

impl<'a> Names<'a> {
    pub fn new(plan: Option<&'a Plan>) -> Self {
        Self { plan, unknown: Vec::new(), unknown_rows: Vec::new(), stand_ins: Vec::new() }
    }

    fn index(&mut self, name: &str, find: impl FnOnce(&Plan) -> Option<&usize>) -> usize {
        self.plan.and_then(find).copied().unwrap_or_else(|| index_unknown(&mut self.unknown, name.to_owned().into()))
    }

    fn name(&self, index: usize, find: impl FnOnce(&'a Plan) -> Name) -> Name {
        match self.plan.filter(|_| index < FIRST_UNKNOWN) {
            Some(plan) => find(plan),
            None => self.unknown[index - FIRST_UNKNOWN].clone(),
        }
    }

    pub fn state(&mut self, name: &str) -> StateId {
        self.index(name, |plan| plan.indices.states.get(name))
    }

    pub fn state_name(&self, state: StateId) -> Name {
        self.name(state, |plan| plan.graph.states[state].name.into())
    }

    /// `None` if there is no plan to tell by.
    pub fn is_fork(&self, state: StateId) -> Option<bool> {
        self.plan.map(|plan| plan.flat.is_fork(state))
    }

    pub fn event(&mut self, name: &str) -> EventId {
        self.index(name, |plan| plan.indices.events.get(name))
    }

    pub fn event_name(&self, event: EventId) -> Name {
        self.name(event, |plan| plan.graph.events[event].name.into())
    }

    pub fn action(&mut self, name: &str) -> ActionId {
        self.index(name, |plan| plan.indices.actions.get(name))
    }

    pub fn action_name(&self, action: ActionId) -> Name {
        self.name(action, |plan| plan.graph.actions[action].name.into())
    }

    pub fn child(&mut self, name: &str) -> ChildId {
        self.plan.and_then(|plan| plan.child(name)).unwrap_or_else(|| self.index(name, |_| None))
    }

    pub fn child_name(&self, child: ChildId) -> Name {
        self.name(child, |plan| plan.graph.children[child].name.into())
    }

    pub fn timer(&mut self, key: &str) -> TimerId {
        self.index(key, |plan| plan.timers.get(key))
    }

    pub fn timer_key(&self, timer: TimerId) -> Name {
        self.name(timer, |plan| Cow::Owned(plan.timer_keys[timer].clone()))
    }

    pub fn row(&mut self, name: RowName) -> RowId {
        let known = self.plan.and_then(|plan| plan.rows.get(&name).copied());
        known.unwrap_or_else(|| index_unknown(&mut self.unknown_rows, name))
    }

    /// The row under way. If its arguments have been rewritten, any with its structure has its failure edges.
    pub fn row_under_way(&mut self, name: RowName) -> RowId {
        let alike = self
            .plan
            .filter(|plan| !plan.rows.contains_key(&name))
            .and_then(|plan| plan.row_names.iter().position(|known| known.structure == name.structure));
        self.stand_ins.extend(alike.map(|row| (row, name)));
        alike.unwrap_or_else(|| self.row(name))
    }

    /// The row now goes by its own name.
    pub fn begin_row(&mut self, row: Option<RowId>) {
        self.stand_ins.retain(|&(stand_in, _)| Some(stand_in) != row);
    }

    pub fn row_name(&self, row: RowId) -> RowName {
        if let Some(&(_, name)) = self.stand_ins.iter().find(|&&(stand_in, _)| stand_in == row) {
            return name;
        }
        match self.plan.filter(|_| row < FIRST_UNKNOWN) {
            Some(plan) => plan.row_names[row],
            None => self.unknown_rows[row - FIRST_UNKNOWN],
        }
    }

    /// If the instance `was_moved`, the timer's key may be that of another version.
    pub fn alarm(&mut self, timer: &Timer, was_moved: bool) -> Alarm {
        if timer.text == STATE_TIMEOUT {
            return Alarm::Timeout(self.state(&timer.state));
        }
        Alarm::Timer(match self.plan.filter(|_| was_moved) {
            Some(plan) => {
                plan.timer_written(&timer.state, &timer.text).unwrap_or_else(|| self.index(&timer.key, |_| None))
            }
            None => self.timer(&timer.key),
        })
    }

    /// The key and the state under which an alarm is stored.
    pub fn alarm_names(&self, alarm: Alarm) -> (Name, Name) {
        match alarm {
            Alarm::Timeout(state) => {
                (format!("{}#{STATE_TIMEOUT}", self.state_name(state)).into(), self.state_name(state))
            }
            Alarm::Timer(timer) => {
                let key = self.timer_key(timer);
                let state = match self.plan.filter(|_| timer < FIRST_UNKNOWN) {
                    Some(plan) => plan.graph.timers[timer].state.into(),
                    None => key.split('#').next().unwrap_or_default().to_owned().into(),
                };
                (key, state)
            }
        }
    }
}

fn index_unknown<T: PartialEq>(unknown: &mut Vec<T>, name: T) -> usize {
    let position = unknown.iter().position(|known| *known == name).unwrap_or_else(|| {
        unknown.push(name);
        unknown.len() - 1
    });
    FIRST_UNKNOWN + position
}
