//! Each way into a state that has data must give it a value.

use super::lower::Lowering;
use super::regions::possibly_entered;
use super::{Border, Call, Failure, Place, Row, StateId, entered_by, own_data};
use crate::table::{Field, Fragment, Name};
use crate::{Error, Tag};

impl Lowering<'_> {
    pub(super) fn check_data(&mut self) {
        let (table, graph) = (self.table, &self.graph);
        let has_values = !table.initial_values.is_empty() || self.written.iter().any(|row| !row.values.is_empty());
        if table.incomplete || self.lost || !table.has_data() && !has_values {
            return;
        }
        let mut found = Vec::new();
        if let Some(initial) = &table.initial {
            let all = Border { within: None, only: None };
            found.extend(self.wrong_values(&initial.value, &table.initial_values, graph.initial, all));
        }
        for (index, row) in graph.rows.iter().enumerate() {
            if let (Some(name), Some(target)) = (&row.written.target, row.target) {
                let border = graph.border(row.source, row.within, target);
                let wrong_values = || self.wrong_values(name, &row.written.values, target, border);
                found.extend(self.history_without_value(row).or_else(wrong_values));
            }
            if let Some(failure) = &row.on_error {
                let is_composed = graph.is_composed(index);
                found.extend(self.exit_too_early(row, failure, is_composed));
                found.extend(self.failure_without_value(row.source, failure, is_composed.then_some(row)));
            }
        }
        let rejections = graph.groups.iter().filter_map(|group| Some((group.source, group.on_reject.as_ref()?)));
        found.extend(rejections.filter_map(|(source, failure)| self.failure_without_value(source, failure, None)));
        found.into_iter().for_each(|error| self.errors.push(error));
    }

    /// The data that a move to `target` builds.
    fn built(&self, target: StateId, border: Border) -> Vec<&Field> {
        entered_by(&self.graph, border, target).into_iter().flat_map(|state| own_data(&self.graph, state)).collect()
    }

    fn wrong_values(&self, name: &Name, values: &[Fragment], target: StateId, border: Border) -> Option<Error> {
        let built = self.built(target, border);
        if built.len() == values.len() {
            return None;
        }
        let (message, help) = match (built.is_empty(), self.graph.states[target].data().is_empty()) {
            (true, true) => (
                format!("state `{name}` has no data"),
                format!("remove the values, or declare it in a plain machine: `states {{ {name}(name: Type) }}`"),
            ),
            (true, false) => (
                format!("this row to `{name}` keeps the data that it has"),
                "remove the values, or add `reenter: true` to a row that names the state with the data".into(),
            ),
            (false, _) => (
                format!("entering `{name}` needs {}", list(&built)),
                format!("give each a value, in that order: `{name}({})`", names(&built).collect::<Vec<_>>().join(", ")),
            ),
        };
        Some(Error::new(Tag::Misuse, name, message).help(help))
    }

    fn history_without_value(&self, row: &Row) -> Option<Error> {
        let (graph, parent, written) = (&self.graph, row.history?.state, row.written.history.as_ref()?);
        let mut inside = (0..graph.states.len()).filter(|&state| state != parent && graph.contains(parent, state));
        let state = &graph.states[inside.find(|&state| !own_data(graph, state).is_empty())?].name;
        let error =
            Error::new(Tag::Misuse, written.location, format!("a history has no value for the data of `{state}`"))
                .note("a state's data is dropped when it is left")
                .help(format!("keep that data in `{}` itself, or in the context", graph.states[parent].name));
        Some(error)
    }

    /// A `composed` row may have left all that it would by the time that it fails.
    fn failure_without_value(&self, source: StateId, failure: &Failure, composed: Option<&Row>) -> Option<Error> {
        let (graph, name, target) = (&self.graph, &failure.name, failure.target);
        let own = composed.and_then(|row| Some(graph.border(source, row.within, row.target?)));
        let borders = failure.routes.iter().map(|route| graph.border(source, route.within, target));
        let borders = borders.chain(own.filter(|&own| graph.is_inside(target, own)));
        let built = borders.map(|border| self.built(target, border)).find(|built| !built.is_empty())?;
        let error = Error::new(Tag::Misuse, name, format!("a failure has no value for {} of `{name}`", list(&built)));
        Some(error.help("fail to a state that has no data, or only that of a parent which the row does not leave"))
    }

    /// A row that fails among its entries runs the exits of the states that it has entered, which have no data yet.
    fn exit_too_early(&self, row: &Row, failure: &Failure, is_composed: bool) -> Option<Error> {
        let (graph, target) = (&self.graph, row.target?);
        let (built, entered) =
            (self.built(target, graph.border(row.source, row.within, target)), possibly_entered(graph, row));
        let exits: Vec<&Call> = if is_composed {
            let may_fail = |&state: &StateId| graph.states[state].entry.iter().any(|call| graph.can_fail(call));
            let last = entered.iter().rposition(may_fail)?;
            // The states of a history are in no order.
            let before = if row.history.is_some() { &entered[..] } else { &entered[..last] };
            before.iter().flat_map(|&state| &graph.states[state].exit).collect()
        } else {
            let is_entering =
                |done: usize| matches!(row.calls[..done].last(), Some(it) if matches!(it.place, Place::Entry(_)));
            let calls =
                failure.routes.iter().filter(|route| is_entering(route.completed)).flat_map(|route| &route.calls);
            calls.filter(|call| matches!(call.place, Place::Exit(state) if entered.contains(&state))).collect()
        };
        exits.into_iter().find_map(|exit| {
            let arguments = || exit.written.arguments.iter();
            let name = names(&built).find(|name| arguments().any(|argument| argument.mentions(name)))?;
            let message = format!("the way to `{}` would run an exit on `{name}` before it is built", failure.name);
            let error = Error::new(Tag::Misuse, &failure.name, message)
                .note("a state's data is built when the row completes, and a later entry can fail")
                .help("run that entry's action from a triggerless row instead, or remove this failure state");
            Some(error.also(&exit.written.name, "the exit is here"))
        })
    }
}

fn names<'a>(fields: &[&'a Field]) -> impl Iterator<Item = &'a str> {
    fields.iter().flat_map(|field| &field.name).map(|name| &*name.text)
}

fn list(fields: &[&Field]) -> String {
    names(fields).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
