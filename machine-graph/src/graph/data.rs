//! Each way into a state that has data must give it a value.

use super::lower::Lowering;
use super::{Failure, Place, Row, StateId};
use crate::table::{Field, Fragment, Name};
use crate::{Error, Tag};

impl Lowering<'_> {
    pub(super) fn check_data(&mut self) {
        let table = self.table;
        let has_values = !table.initial_values.is_empty() || self.written.iter().any(|row| !row.values.is_empty());
        if table.incomplete || self.lost || !table.has_data() && !has_values {
            return;
        }
        let mut found = Vec::new();
        if let Some(initial) = &table.initial {
            found.extend(self.wrong_values(&initial.value, &table.initial_values, self.graph.initial, None));
        }
        for row in &self.graph.rows {
            if let (Some(name), Some(target)) = (&row.written.target, row.target) {
                found.extend(self.wrong_values(name, &row.written.values, target, row.within));
            }
            found.extend(row.on_error.as_ref().and_then(|failure| self.exit_too_early(row, failure)));
        }
        let rejections = self.graph.groups.iter().flat_map(|group| &group.on_reject);
        let failures = self.graph.rows.iter().flat_map(|row| &row.on_error).chain(rejections);
        found.extend(failures.filter_map(|failure| self.failure_without_value(failure)));
        found.into_iter().for_each(|error| self.errors.push(error));
    }

    /// The data of `leaf` that a move builds if it stays inside `within`.
    fn built(&self, leaf: StateId, within: Option<StateId>) -> &[Field] {
        let kept = within.map_or(0, |parent| self.graph.states[parent].data().len());
        self.graph.states[leaf].data().get(kept..).unwrap_or_default()
    }

    fn wrong_values(&self, name: &Name, values: &[Fragment], leaf: StateId, within: Option<StateId>) -> Option<Error> {
        let built = self.built(leaf, within);
        if built.len() == values.len() {
            return None;
        }
        let (message, help) = match (built.is_empty(), self.graph.states[leaf].data().is_empty()) {
            (true, true) => (
                format!("state `{name}` has no data"),
                format!("remove the values, or declare it in a plain machine: `states {{ {name}(name: Type) }}`"),
            ),
            (true, false) => (
                format!("this row to `{name}` keeps the data that it has"),
                "remove the values, or add `reenter: true` to a row that names the state with the data".into(),
            ),
            (false, _) => (
                format!("entering `{name}` needs {}", list(built)),
                format!("give each a value, in that order: `{name}({})`", names(built).collect::<Vec<_>>().join(", ")),
            ),
        };
        Some(Error::new(Tag::Misuse, name, message).help(help))
    }

    fn failure_without_value(&self, failure: &Failure) -> Option<Error> {
        let mut built = failure.routes.iter().map(|route| self.built(failure.target, route.within));
        let (name, built) = (&failure.name, built.find(|built| !built.is_empty())?);
        let error = Error::new(Tag::Misuse, name, format!("a failure has no value for {} of `{name}`", list(built)));
        Some(error.help("fail to a state that has no data, or only that of a parent which the row does not leave"))
    }

    /// A row that fails among its entries runs the exits of the states that it has entered, which have no data yet.
    fn exit_too_early(&self, row: &Row, failure: &Failure) -> Option<Error> {
        let built = self.built(row.target?, row.within);
        let is_entering =
            |completed: usize| matches!(row.calls[..completed].last(), Some(it) if matches!(it.place, Place::Entry(_)));
        let calls = failure.routes.iter().filter(|route| is_entering(route.completed)).flat_map(|route| &route.calls);
        let mut exits = calls.filter(|call| matches!(call.place, Place::Exit(state) if self.is_entered(row, state)));
        exits.find_map(|exit| {
            let arguments = || exit.written.arguments.iter();
            let name = names(built).find(|name| arguments().any(|argument| argument.mentions(name)))?;
            let message = format!("the way to `{}` would run an exit on `{name}` before it is built", failure.name);
            let error = Error::new(Tag::Misuse, &failure.name, message)
                .note("a state's data is built when the row completes, and a later entry can fail")
                .help("run that entry's action from a triggerless row instead, or remove this failure state");
            Some(error.also(&exit.written.name, "the exit is here"))
        })
    }

    fn is_entered(&self, row: &Row, state: StateId) -> bool {
        let entered = row.target.into_iter().flat_map(|target| self.graph.ancestry(target));
        entered.take_while(|&inner| Some(inner) != row.within).any(|inner| inner == state)
    }
}

fn names(fields: &[Field]) -> impl Iterator<Item = &str> {
    fields.iter().flat_map(|field| &field.name).map(|name| &*name.text)
}

fn list(fields: &[Field]) -> String {
    names(fields).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
