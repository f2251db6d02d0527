//! A chart's static tables, as source.

use machine_graph::graph::{self, Call, Callee, Failure, Group, InTest, StateId, Trigger};
use machine_graph::table::Kind;

use super::Chart;
use crate::data::{list, option};
use crate::model::Model;
use crate::step_limit;

impl Chart<'_> {
    pub fn source(&self, model: &Model) -> String {
        let graph = self.graph();
        // A state that only an older version has is a leaf with no rows.
        let mut nodes = vec![String::from("chart::Node::BARE"); self.node_count];
        let first_conditions: Vec<_> = model
            .table
            .rows
            .iter()
            .scan(0, |next, row| Some(std::mem::replace(next, *next + row.conditions().len())))
            .collect();
        let tables = Tables { chart: self, model, first_conditions };
        (0..graph.states.len()).for_each(|state| nodes[self.nodes[state]] = tables.node(state));
        format!(
            "pub static CHART: chart::Chart = chart::Chart {{ \
                names: NAMES, nodes: {}, initial: {}, step_limit: {}, keeps_pending_steps: {} \
             }};",
            list(nodes, |node| node),
            self.nodes[graph.initial],
            step_limit::of(model.table),
            !graph.rules.is_empty(),
        )
    }

    /// What the generated `__run` knows a row by. Only data makes the code of a written row depend on its source.
    pub(super) fn row_code(&self, model: &Model, row: usize) -> usize {
        if model.has_data { row } else { self.graph().rows[row].written.index }
    }
}

struct Tables<'a> {
    chart: &'a Chart<'a>,
    model: &'a Model<'a>,
    /// The number of each written row's first condition.
    first_conditions: Vec<usize>,
}

impl Tables<'_> {
    fn id(&self, state: StateId) -> String {
        self.chart.nodes[state].to_string()
    }

    fn node(&self, id: StateId) -> String {
        let (chart, graph) = (self.chart, self.chart.graph());
        let (state, region) = (&graph.states[id], graph.region_of(id));
        format!(
            "chart::Node {{ parent: {}, initial: {}, regions: {}, region: {}, lane: {}, completes: {}, memory: {:?}, \
             entry: {}, exit: {}, timers: {}, groups: {} }}",
            option(state.parent, |parent| self.id(parent)),
            option(state.initial, |child| self.id(child)),
            list(&state.regions, |&region| self.id(region)),
            option(region, |region| self.id(region)),
            chart.regions.iter().position(|&it| Some(it) == region).map_or(0, |position| position + 1),
            state.completes,
            chart.remembered.binary_search(&id).ok(),
            self.calls(&state.entry),
            self.calls(&state.exit),
            list(&state.timers, |&timer| format!("({}, {timer})", chart.slots[timer])),
            list(graph.groups_of(id).iter().filter_map(|group| self.group(group)), |group| group),
        )
    }

    /// The engine runs a durable machine's actions, and its chart serves only `next` and `permitted`.
    fn calls(&self, calls: &[Call]) -> String {
        let call = |call: &Call| {
            let Callee::Action(action) = call.callee else { return None };
            let undo = self.chart.graph().actions[action].undo;
            Some(format!("chart::Call {{ code: {}, action: {action}, undo: {undo:?} }}", call.written.index))
        };
        list(calls.iter().filter(|_| self.model.table.kind != Kind::Durable).filter_map(call), |call| call)
    }

    fn group(&self, group: &Group) -> Option<String> {
        let graph = self.chart.graph();
        let trigger = match group.trigger {
            Trigger::Arrival => "Arrival".into(),
            Trigger::Done => "Done".into(),
            Trigger::Event(event) => format!("Event({event})"),
            Trigger::Timer(timer) => format!("Timer({})", self.chart.slots[timer]),
            Trigger::Ended(_) | Trigger::Parked(_) | Trigger::AllEnded(_) => return None,
        };
        Some(format!(
            "chart::Group {{ trigger: chart::Trigger::{trigger}, text: {:?}, rows: {}, on_reject: {} }}",
            if self.model.table.observer.is_some() { graph::trigger_text(graph, group.trigger) } else { "" },
            list(group.rows.clone(), |row| self.row(row)),
            self.failure(group.on_reject.as_ref()),
        ))
    }

    fn row(&self, id: usize) -> String {
        let graph = self.chart.graph();
        let (row, written) = (&graph.rows[id], &graph.rows[id].written);
        let in_condition = self.first_conditions[written.index] + written.rust_conditions().len();
        format!(
            "chart::Row {{ code: {}, guard: {:?}, in_test: {}, priority: {:?}, calls: {}, way: {}, history: {}, \
             auto_event: {:?}, on_error: {}, is_composed: {} }}",
            self.chart.row_code(self.model, id),
            (!written.rust_conditions().is_empty()).then_some(written.index),
            option(row.in_guard.as_ref(), |guard| format!("(&{}, {in_condition})", self.in_test(&guard.test))),
            row.priority,
            self.calls(graph.own_calls(id)),
            option(row.target, |target| self.way(target, row.within)),
            option(row.history, |history| format!("({}, {})", self.id(history.state), history.is_deep)),
            row.auto_event,
            self.failure(row.on_error.as_ref()),
            graph.is_composed(id),
        )
    }

    fn way(&self, target: StateId, within: Option<StateId>) -> String {
        format!("chart::Way {{ target: {}, within: {} }}", self.id(target), option(within, |state| self.id(state)))
    }

    fn failure(&self, edge: Option<&Failure>) -> String {
        option(edge, |edge| format!("({}, {:?})", self.way(edge.target, edge.routes[0].within), edge.auto_event))
    }

    fn in_test(&self, test: &InTest) -> String {
        match test {
            InTest::In(state) => format!("chart::InTest::In({})", self.id(*state)),
            InTest::Not(test) => format!("chart::InTest::Not(&{})", self.in_test(test)),
            InTest::All(tests) => format!("chart::InTest::All({})", list(tests, |test| self.in_test(test))),
            InTest::Any(tests) => format!("chart::InTest::Any({})", list(tests, |test| self.in_test(test))),
        }
    }
}
