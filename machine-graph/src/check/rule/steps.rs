//! Every step that a machine can take, with guards going either way and any call failing.

use crate::check::auto_loop::next_group;
use crate::check::dead_row::can_time_out;
use crate::graph::{Call, Callee, EventId, Failure, Graph, Group, Row, StateId, TimerId, Trigger};
use crate::sort;
use crate::table::{Kind, Name, Table};

/// Where a machine is between steps: a state's index if it rests there, or else past the states, the index of the
/// group that fires by itself next.
pub(super) type Node = usize;

/// How a step comes about.
#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    Start,
    Adoption,
    Taken(&'a Group),
    Rejected(&'a Group),
    Failed(&'a Group),
    TimedOut(&'a Group),
}

#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub cause: Cause<'a>,
    /// The row that was chosen.
    pub row: Option<&'a Row>,
    /// The calls that complete.
    pub done: &'a [Call],
    /// The call that then starts and fails. Its own undo, run for doubt, leaves things as they were.
    pub failed: Option<&'a Call>,
    /// Whether the actions in `done` are then undone, for want of a failure state.
    pub is_saga: bool,
    /// The exits and entries that then complete.
    pub route: &'a [Call],
    /// The one of those that fails. A durable machine would be parked, so this is for the other kinds.
    pub route_failed: Option<&'a Call>,
    pub arrival: Option<Arrival<'a>>,
    /// `None` if the instance is parked.
    pub to: Option<Node>,
}

#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub leaf: StateId,
    /// The innermost parent that was not left.
    pub within: Option<StateId>,
    /// The state as the table names it there.
    pub name: &'a Name,
}

impl<'a> Step<'a> {
    fn new(cause: Cause<'a>) -> Self {
        let (row, failed, route_failed) = (None, None, None);
        Self { cause, row, done: &[], failed, is_saga: false, route: &[], route_failed, arrival: None, to: None }
    }

    pub fn group(&self) -> Option<&'a Group> {
        match self.cause {
            Cause::Start | Cause::Adoption => None,
            Cause::Taken(group) | Cause::Rejected(group) | Cause::Failed(group) | Cause::TimedOut(group) => Some(group),
        }
    }

    pub fn timer(&self) -> Option<TimerId> {
        if let Trigger::Timer(timer) = self.group()?.trigger { Some(timer) } else { None }
    }
}

pub(super) struct Steps<'a> {
    pub list: Vec<Step<'a>>,
    /// The steps by which an instance comes to be.
    pub first: Vec<usize>,
    /// The steps from each node, in an order that does not depend on that of the rows.
    pub from: Vec<Vec<usize>>,
    table: &'a Table,
    graph: &'a Graph,
}

impl<'a> Steps<'a> {
    pub fn new(table: &'a Table, graph: &'a Graph) -> Self {
        let from = vec![Vec::new(); graph.states.len() + graph.groups.len()];
        let mut steps = Self { list: Vec::new(), first: Vec::new(), from, table, graph };
        steps.add_roots();
        for (id, state) in graph.states.iter().enumerate().filter(|(_, state)| !state.terminal) {
            let mut groups: Vec<_> = state.groups.clone().collect();
            sort::by_key(&mut groups, |&group| graph.trigger_text(graph.groups[group].trigger));
            for index in groups {
                let group = &graph.groups[index];
                let start = steps.list.len();
                steps.add_group(group, true);
                steps.from[graph.states.len() + index] = (start..steps.list.len()).collect();
                if group.trigger != Trigger::Arrival {
                    // The two differ only in what becomes of a failure with nowhere to go.
                    let own = steps.list.len();
                    let differs = steps.list[start..].iter().any(|step| step.to.is_none());
                    if differs {
                        steps.add_group(group, matches!(group.trigger, Trigger::Timer(_)));
                    }
                    steps.from[id].extend(if differs { own..steps.list.len() } else { start..own });
                }
            }
        }
        steps
    }

    fn add_roots(&mut self) {
        let graph = self.graph;
        let root = |leaf: StateId| Arrival { leaf, within: None, name: &graph.states[leaf].name };
        self.arrive(Step { done: &graph.start, ..Step::new(Cause::Start) }, root(graph.initial), None);
        let mut external: Vec<_> = (0..graph.states.len()).collect();
        external.retain(|&state| graph.states[state].external && graph.states[state].is_leaf());
        sort::by_key(&mut external, |&state| &graph.states[state].name.text);
        for state in external {
            // Adoption runs no entries, and a triggerless row that stays counts as one.
            let moves_on = |group: &Group| graph.rows_of(group).iter().any(|row| row.target.is_some());
            let to = if graph.group(state, Trigger::Arrival).is_some_and(moves_on) {
                self.node(state, Some(state), None)
            } else {
                state
            };
            self.list.push(Step { arrival: Some(root(state)), to: Some(to), ..Step::new(Cause::Adoption) });
        }
        self.first = (0..self.list.len()).collect();
    }

    fn add_group(&mut self, group: &'a Group, is_automatic: bool) {
        let (graph, source) = (self.graph, group.source);
        // With nowhere to go, a durable machine parks unless there is a caller to tell.
        let stays = (!is_automatic || self.table.kind != Kind::Durable).then_some(source);
        let rows = graph.rows_of(group);
        for row in rows {
            let step = Step { row: Some(row), done: &row.calls, ..Step::new(Cause::Taken(group)) };
            match row.target.zip(row.written.target.as_ref()) {
                Some((leaf, name)) => self.arrive(step, Arrival { leaf, within: row.within, name }, row.auto_event),
                None => self.list.push(Step { to: Some(self.node(source, None, row.auto_event)), ..step }),
            }
        }
        if let Some(failure) = &group.on_reject {
            self.divert(Step::new(Cause::Rejected(group)), failure, source);
        } else if self.table.kind != Kind::Durable && rows.iter().all(|row| !row.written.conditions().is_empty()) {
            // A rejected automatic event leaves the machine at rest. Triggerless rows are known to cover every case.
            let rests = matches!(group.trigger, Trigger::Event(_));
            self.list.extend(rests.then(|| Step { to: Some(source), ..Step::new(Cause::Rejected(group)) }));
        }
        for row in rows.iter().filter(|_| self.table.actions_can_fail()) {
            for (index, call) in row.calls.iter().enumerate().filter(|(_, call)| call.callee != Callee::Settle) {
                let step = Step {
                    row: Some(row),
                    done: &row.calls[..index],
                    failed: Some(call),
                    ..Step::new(Cause::Failed(group))
                };
                match &row.on_error {
                    Some(failure) => self.divert(step, failure, source),
                    // An undo that gives up parks a durable machine, whoever asked.
                    None if self.table.kind == Kind::Durable && is_undo(graph, call) => self.list.push(step),
                    None => self.list.push(Step { is_saga: true, to: stays, ..step }),
                }
                if let Some(failure) = row.on_timeout.as_ref().filter(|_| can_time_out(graph, call)) {
                    self.divert(Step { cause: Cause::TimedOut(group), ..step }, failure, source);
                }
            }
        }
    }

    fn divert(&mut self, step: Step<'a>, failure: &'a Failure, source: StateId) {
        let route = failure.route(step.done.len());
        let arrival = Arrival { leaf: failure.target, within: route.within, name: &failure.name };
        self.arrive(Step { route: &route.calls, ..step }, arrival, failure.auto_event);
        if self.table.kind != Kind::Durable && self.table.actions_can_fail() {
            for (index, call) in route.calls.iter().enumerate() {
                self.list.push(Step {
                    route: &route.calls[..index],
                    route_failed: Some(call),
                    to: Some(source),
                    ..step
                });
            }
        }
    }

    fn arrive(&mut self, step: Step<'a>, arrival: Arrival<'a>, auto_event: Option<EventId>) {
        let to = self.node(arrival.leaf, Some(arrival.leaf), auto_event);
        self.list.push(Step { arrival: Some(arrival), to: Some(to), ..step });
    }

    fn node(&self, source: StateId, target: Option<StateId>, auto_event: Option<EventId>) -> Node {
        let group = next_group(self.graph, source, target, auto_event);
        group.map_or(target.unwrap_or(source), |group| self.graph.states.len() + group)
    }
}

fn is_undo(graph: &Graph, call: &Call) -> bool {
    match call.callee {
        Callee::Action(action) => graph.actions[action].is_undo,
        Callee::Rollback => true,
        Callee::Settle => false,
    }
}
