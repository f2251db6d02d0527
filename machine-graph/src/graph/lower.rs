//! From a table to the graph of each version.

use std::collections::HashMap;
use std::rc::Rc;

use super::actions::Actions;
use super::{Child, Place, details, fallback, possible_calls, rule};
use super::{Event, EventId, Failure, Graph, Group, Kind, Origin, Row, StateId, Timer, TimerId, Trigger};
use crate::sort;
use crate::table::{self, ChildNews, Deadline, Name, Source, Table, in_version};
use crate::{Error, Errors, Tag, limits, print};

/// The table is past [`limits::FLAT_SIZE`].
pub(super) struct TooLarge;

/// One version on its way to a [`Graph`].
pub(super) struct Lowering<'a> {
    pub table: &'a Table,
    pub errors: &'a mut Errors,
    pub graph: Graph,
    /// This version's rows.
    pub written: Vec<&'a Rc<table::Row>>,
    /// By symbol, as are the next two.
    pub state_ids: Vec<Option<StateId>>,
    pub event_ids: &'a [EventId],
    pub actions: Actions<'a>,
    /// Whether a mistake cost the graph an edge.
    pub lost: bool,
    pub uses: &'a mut Uses,
    /// By the state that starts the timer, and its [`timer_key`].
    timer_ids: HashMap<(StateId, String), TimerId>,
    budget: &'a mut usize,
}

/// What has had an effect in some version, by the row's index.
pub(super) struct Uses {
    pub passes: Vec<bool>,
    reentries: Vec<bool>,
}

/// A written row, in the state that it is written for.
#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub trigger: Trigger,
    pub written: &'a Rc<table::Row>,
    pub origin: Origin,
    /// In a group that `super` has joined, rows with a lower depth are tried first.
    pub depth: usize,
}

pub(crate) fn lower(table: &mut Table, errors: &mut Errors) -> Vec<Graph> {
    let (events, event_ids) = events(table);
    let mut budget = limits::FLAT_SIZE;
    let (mut graphs, mut lost) = (Vec::new(), false);
    // An unknown event has been reported, which is enough to say of its row.
    let is_unknown = |row: &Rc<table::Row>| matches!(&row.trigger, table::Trigger::Event { name, .. } if event_ids[name.symbol] == EventId::MAX);
    let mut uses =
        Uses { passes: table.passes.iter().map(is_unknown).collect(), reentries: vec![false; table.rows.len()] };
    for version in table.versions.clone() {
        let graph = Graph {
            events: events.clone(),
            children: table.children.iter().map(fate).collect(),
            ..Graph::empty(version, kind(table))
        };
        let mut lowering = Lowering {
            table,
            graph,
            written: table.rows.iter().filter(|row| in_version(&row.versions, version)).collect(),
            state_ids: vec![None; table.symbols],
            event_ids: &event_ids,
            actions: Actions::new(table, version, errors),
            errors,
            lost: false,
            uses: &mut uses,
            timer_ids: HashMap::new(),
            budget: &mut budget,
        };
        if lowering.run().is_err() {
            let message = format!("machine `{}` is too large", table.name);
            let note = format!("once flat, its versions have over {} states, rows and calls", limits::FLAT_SIZE);
            errors.push(Error::new(Tag::Limit, &table.name, message).note(note).help("split it, or drop old versions"));
            table.incomplete = true;
            return Vec::new();
        }
        lost |= lowering.lost;
        if !lowering.graph.states.is_empty() {
            graphs.push(lowering.graph);
        }
    }
    table.incomplete |= lost;
    if !table.incomplete {
        uses.report_needless(table, errors);
    }
    graphs
}

impl Uses {
    fn report_needless(&self, table: &Table, errors: &mut Errors) {
        for pass in table.passes.iter().filter(|pass| !self.passes[pass.index]) {
            let error = Error::new(Tag::DeadRow, pass.location, "this row never passes anything on")
                .help("a parent or the wildcard needs a row for the trigger, and this state's other rows need guards");
            errors.push(error);
        }
        for location in table.rows.iter().filter(|row| !self.reentries[row.index]).filter_map(|row| row.reenter) {
            let error = Error::new(Tag::DeadRow, location, "`reenter` has no effect on this row");
            errors
                .push(error.help("it is for a row between a parent and a state in it: remove it, or name the parent"));
        }
    }
}

fn fate(child: &table::Child) -> Child {
    match child {
        table::Child { detach: true, .. } => Child::Detached,
        table::Child { cancel: Some(_), .. } => Child::Cancelled,
        _ => Child::Joined,
    }
}

fn kind(table: &Table) -> Kind {
    match table.kind {
        table::Kind::Durable => Kind::Durable,
        _ if table.actions_can_fail() => Kind::Fallible,
        _ => Kind::Infallible,
    }
}

/// The table's events, and their indices by symbol.
fn events(table: &Table) -> (Vec<Event>, Vec<EventId>) {
    let (mut events, mut ids) = (Vec::new(), vec![EventId::MAX; table.symbols]);
    let mut add = |name: &Name, declaration: Option<&Rc<table::Event>>| {
        if ids[name.symbol] == EventId::MAX {
            ids[name.symbol] = events.len();
            events.push(Event { name: name.clone(), declaration: declaration.cloned() });
        }
    };
    table.events.iter().flatten().for_each(|event| add(&event.name, Some(event)));
    for row in &table.rows {
        if let table::Trigger::Event { name, .. } = &row.trigger {
            add(name, None);
        }
        row.auto_event.iter().chain(&row.fail_auto_event).for_each(|event| add(&event.value, None));
    }
    table.states.iter().flat_map(|state| &state.defer).for_each(|event| add(event, None));
    (events, ids)
}

impl<'a> Lowering<'a> {
    fn run(&mut self) -> Result<(), TooLarge> {
        self.collect_states();
        self.spend(self.graph.states.len() + self.graph.events.len())?;
        if self.graph.states.is_empty() {
            return Ok(());
        }
        self.collect_actions();
        if self.graph.has_regions() || self.written.iter().any(|row| row.history.is_some() || row.in_test.is_some()) {
            self.list_entries_and_exits();
        }
        self.graph.rules = self.table.rules.iter().filter_map(|written| rule(&self.graph, written)).collect();
        let initial = self.table.initial.as_ref().map_or(0, |initial| self.enter(&initial.value));
        self.graph.initial = initial;
        self.graph.start = self.entries(None, initial);

        let mut claims = vec![Vec::new(); self.graph.states.len()];
        let mut wildcards = Vec::new();
        let is_any_event = |row: &table::Row| matches!(row.trigger, table::Trigger::AnyEvent);
        let has_fallbacks = !self.table.passes.is_empty() || self.written.iter().any(|row| is_any_event(row));
        for written in self.written.clone().into_iter().filter(|row| !is_any_event(row)) {
            match &written.source {
                Source::States(names) => {
                    for name in names {
                        let state = self.state(name);
                        let trigger = self.trigger(written, state);
                        claims[state].push(Claim { trigger, written, origin: Origin::Named, depth: 0 });
                    }
                }
                Source::Wildcard { except, .. } => wildcards.push((written, except)),
            }
        }
        for leaf in 0..self.graph.states.len() {
            let first_group = self.graph.groups.len();
            if self.graph.states[leaf].is_leaf() {
                let mut claims = self.inherit(leaf, &claims)?;
                if !self.graph.states[leaf].terminal && self.graph.region_of(leaf).is_none() {
                    self.cover(leaf, &wildcards, &mut claims)?;
                }
                if has_fallbacks {
                    self.fall_back(leaf, &mut claims)?;
                }
                self.add_groups(leaf, claims)?;
            }
            self.graph.states[leaf].groups = first_group..self.graph.groups.len();
        }
        self.graph.link();
        self.check_data();
        Ok(())
    }

    pub(super) fn spend(&mut self, size: usize) -> Result<(), TooLarge> {
        *self.budget = self.budget.checked_sub(size).ok_or(TooLarge)?;
        Ok(())
    }

    /// The trigger of `written` in `state`, where a timer may be one that another row has already.
    fn trigger(&mut self, written: &table::Row, state: StateId) -> Trigger {
        match &written.trigger {
            table::Trigger::Arrival => Trigger::Arrival,
            table::Trigger::Done => {
                if !self.graph.is_fork(state) && !self.table.incomplete {
                    self.errors.push(table::done_without_regions(&self.graph.states[state].name));
                    self.lost = true;
                }
                Trigger::Done
            }
            table::Trigger::Child(trigger) => match trigger.kind {
                ChildNews::Ended => Trigger::Ended(trigger.child),
                ChildNews::Parked => Trigger::Parked(trigger.child),
                ChildNews::AllEnded => Trigger::AllEnded(trigger.child),
            },
            table::Trigger::AnyEvent => unreachable!("`fall_back` places the rows that have no one trigger"),
            table::Trigger::Event { name, .. } => Trigger::Event(self.event_ids[name.symbol]),
            table::Trigger::Timer(timer) => match self.timer_ids.get(&(state, timer_key(timer))) {
                Some(&id) => Trigger::Timer(id),
                None => Trigger::Timer(self.add_timer(state, timer, written)),
            },
        }
    }

    fn add_timer(&mut self, state: StateId, timer: &Rc<table::Timer>, row: &table::Row) -> usize {
        let id = self.graph.timers.len();
        self.graph.states[state].timers.push(id);
        self.timer_ids.insert((state, timer_key(timer)), id);
        self.graph.timers.push(Timer {
            state,
            follows_context: matches!(timer.deadline, Deadline::At(_)),
            delay: if let Deadline::Fixed(delay) = timer.deadline { Some(delay) } else { None },
            details: details::Timer { written: timer.clone(), row: row.index },
        });
        id
    }

    /// The rows of `leaf`, and those of its parents within its region for the triggers that no state further in has.
    /// Sorted by trigger.
    fn inherit(&mut self, leaf: StateId, claims: &[Vec<Claim<'a>>]) -> Result<Vec<Claim<'a>>, TooLarge> {
        let mut own = claims[leaf].clone();
        sort::by_key(&mut own, |claim| claim.trigger);
        let mut state = leaf;
        while let Some(parent) = self.graph.states[state].parent
            && !self.graph.is_fork(parent)
            && self.graph.states[parent].terminal == self.graph.states[leaf].terminal
        {
            self.spend(claims[parent].len())?;
            let inherited = claims[parent].iter().filter(|claim| !has(&own, claim.trigger));
            let inherited: Vec<_> = inherited.map(|claim| Claim { origin: Origin::Parent(parent), ..*claim }).collect();
            own.extend(inherited);
            sort::by_key(&mut own, |claim| claim.trigger);
            state = parent;
        }
        Ok(own)
    }

    /// Adds the wildcard rows for whose trigger `leaf` has no row.
    fn cover(
        &mut self,
        leaf: StateId,
        wildcards: &[(&'a Rc<table::Row>, &Vec<Name>)],
        claims: &mut Vec<Claim<'a>>,
    ) -> Result<(), TooLarge> {
        let named = claims.len();
        for &(written, except) in wildcards {
            let mut skip = self.is_left_out(leaf, except);
            self.spend(1 + except.len() / 16)?;
            if let table::Trigger::Timer(timer) = &written.trigger {
                let mut same =
                    self.graph.ancestry(leaf).filter_map(|state| self.timer_ids.get(&(state, timer_key(timer))));
                skip |= same.any(|&id| has(&claims[..named], Trigger::Timer(id)));
            }
            if !skip
                && let trigger = self.trigger(written, leaf)
                && !has(&claims[..named], trigger)
            {
                claims.push(Claim { trigger, written, origin: Origin::Wildcard, depth: 0 });
            }
        }
        if claims.len() > named {
            sort::by_key(claims, |claim| claim.trigger);
        }
        Ok(())
    }

    pub(super) fn is_left_out(&self, leaf: StateId, except: &[Name]) -> bool {
        except.iter().any(|name| self.graph.ancestry(leaf).any(|state| self.state_ids[name.symbol] == Some(state)))
    }

    fn add_groups(&mut self, source: StateId, mut claims: Vec<Claim<'a>>) -> Result<(), TooLarge> {
        for group in claims.chunk_by_mut(|a, b| a.trigger == b.trigger) {
            if group.len() > 1 {
                sort::by_cached_key(group, |Claim { written, depth, .. }| {
                    let texts: Vec<_> = written.conditions().iter().map(|condition| &*condition.text).collect();
                    let priority = written.priority.as_ref().map_or(u32::MAX, |priority| priority.value);
                    (*depth, written.is_else(), priority, texts)
                });
            }
            let first_row = self.graph.rows.len();
            let is_joined = group[0].depth != group[group.len() - 1].depth;
            let ranked = if is_joined { fallback::ranked(group) } else { Vec::new() };
            for (index, claim) in group.iter().enumerate() {
                let row = self.row(source, &Claim { written: ranked.get(index).unwrap_or(claim.written), ..*claim })?;
                // Between regions, the priority counts as it was written.
                let priority = claim.written.priority.as_ref().map(|priority| priority.value);
                self.graph.rows.push(if self.graph.region_of(source).is_some() {
                    Row { priority, ..row }
                } else {
                    row
                });
            }
            let rows = first_row..self.graph.rows.len();
            let on_reject = self.on_reject(rows.clone())?;
            self.graph.groups.push(Group { source, trigger: group[0].trigger, rows, on_reject });
        }
        Ok(())
    }

    fn row(&mut self, source: StateId, &Claim { trigger, written, origin, .. }: &Claim) -> Result<Row, TooLarge> {
        let mut row = Row {
            details: details::Row { written: written.clone(), origin },
            source,
            trigger,
            is_guarded: !written.conditions().is_empty(),
            in_guard: self.in_guard(written),
            priority: written.priority.as_ref().map(|priority| priority.value),
            interrupts: written.interrupts.is_some(),
            target: None,
            history: self.history(written),
            own_calls: 0..0,
            within: self.graph.states[source].parent,
            calls: Vec::new(),
            auto_event: written.auto_event.as_ref().map(|event| self.event_ids[event.value.symbol]),
            on_error: None,
            on_timeout: None,
        };
        if let Some(name) = &written.target {
            let target = self.enter(name);
            self.check_crossing(source, name);
            (row.target, row.within) = (Some(target), self.within(&row, name, target));
            if let Some(within) = written.reenter.and_then(|_| self.outside_both(&row, name)) {
                row.within = within;
                self.uses.reentries[written.index] = true;
            }
        }
        row.calls = self.calls(&row);
        self.spend(1 + row.calls.len())?;
        let exits = row.calls.iter().take_while(|call| matches!(call.place, Place::Exit(_))).count();
        row.own_calls = exits..exits + written.actions.len();
        if written.failure_states().next().is_some()
            && self.table.actions_can_fail()
            && possible_calls(&self.graph, &row).into_iter().any(|call| self.graph.can_fail(call))
        {
            if let Some(state) = written.error_state.as_ref().or(written.fail_state.as_ref()) {
                row.on_error = Some(self.failure(&row, &state.value, row.calls.len().max(1))?);
            }
            if let Some(state) = &written.timeout_state {
                row.on_timeout = Some(self.failure(&row, &state.value, row.calls.len().max(1))?);
            }
        }
        Ok(row)
    }

    fn on_reject(&mut self, rows: std::ops::Range<usize>) -> Result<Option<Failure>, TooLarge> {
        let rows = &self.graph.rows[rows];
        if rows.iter().any(|row| row.written.conditions().is_empty()) {
            return Ok(None);
        }
        let named = rows.iter().find_map(|row| Some((row.clone(), row.written.fail_state.clone()?)));
        named.map(|(row, state)| self.failure(&row, &state.value, 1)).transpose()
    }
}

fn has(sorted: &[Claim], trigger: Trigger) -> bool {
    sorted.binary_search_by_key(&trigger, |claim| claim.trigger).is_ok()
}

/// `after(60s)` and `after(1min)` are one timer.
fn timer_key(timer: &table::Timer) -> String {
    if let Deadline::Fixed(delay) = timer.deadline { print::duration(delay) } else { timer.text.clone() }
}
