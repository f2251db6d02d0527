//! Which names an expression may use, and how: the data of states, and payloads that move.

use std::rc::Rc;

use super::{Binding, Call, Deadline, Field, Fragment, Kind, Name, Passing, Row, Source, State, Table, Trigger};
use crate::{Error, Errors, Tag};

/// Gives each row the data that it names, and reports what rustc would find only inside generated code. Tells whether
/// it reported anything.
pub(super) fn resolve(table: &mut Table, errors: &mut Errors) -> bool {
    let before = errors.len();
    if table.has_data() {
        let data = Data::new(&table.states, table.symbols);
        for row in &mut table.rows {
            data.check_timer(row, errors);
            data.add_to_scope(Rc::make_mut(row), errors);
        }
        table.states.iter().for_each(|state| data.check_entry_and_exit(state, errors));
    }
    let mut has_undo = vec![false; table.symbols];
    table.actions.iter().for_each(|action| has_undo[action.name.symbol] |= action.undo.is_some());
    for row in table.rows.iter().filter(|row| !row.actions.is_empty()) {
        check_arguments(table, row, &has_undo, errors);
    }
    for call in table.states.iter().flat_map(|state| state.entry.iter().chain(&state.exit)) {
        for argument in call.arguments.iter().filter(|argument| is_move(argument)) {
            errors.push(not_a_payload(argument));
        }
    }
    errors.len() > before
}

struct Data<'a> {
    /// The data that exists in each state, by symbol.
    of_state: Vec<&'a [Field]>,
    /// Each name that any state's data has, once.
    names: Vec<&'a Name>,
}

impl<'a> Data<'a> {
    fn new(states: &'a [Rc<State>], symbols: usize) -> Self {
        let (mut of_state, mut seen) = (vec![&[][..]; symbols], vec![false; symbols]);
        states.iter().for_each(|state| of_state[state.name.symbol] = &state.data);
        let names = states.iter().flat_map(|state| &state.data).flat_map(|field| &field.name);
        Self { of_state, names: names.filter(|name| !std::mem::replace(&mut seen[name.symbol], true)).collect() }
    }

    fn in_state(&self, state: &Name, name: &Name) -> Option<&'a Name> {
        self.of_state[state.symbol].iter().flat_map(|field| &field.name).find(|declared| *declared == name)
    }

    fn add_to_scope(&self, row: &mut Row, errors: &mut Errors) {
        let expressions: Vec<_> = row.conditions().iter().chain(row.arguments()).chain(&row.values).collect();
        // The test of a pattern names no data, whatever its text.
        let expressions = &expressions[usize::from(row.pattern().is_some_and(|pattern| pattern.test.is_some()))..];
        let sources = if let Source::States(states) = &row.source { &states[..] } else { &[] };
        let mut found = Vec::new();
        for &name in self.names.iter().filter(|&&name| row.payload_names().all(|bound| bound != name)) {
            if !expressions.iter().any(|expression| expression.mentions(&name.text)) {
                continue;
            }
            let lacking = sources.iter().find(|source| self.in_state(source, name).is_none());
            match sources.first().and_then(|source| self.in_state(source, name)).filter(|_| lacking.is_none()) {
                Some(declared) => found.push(Binding { name: declared.clone(), field: format!("self {name}").into() }),
                None => report_use(expressions.iter().copied(), name, errors, |at| absent(at, name, lacking)),
            }
        }
        row.scope.extend(found);
    }

    fn check_timer(&self, row: &Row, errors: &mut Errors) {
        let Trigger::Timer(timer) = &row.trigger else { return };
        let Deadline::After(delay) = &timer.deadline else { return };
        for &name in &self.names {
            report_use([delay].into_iter(), name, errors, |at| {
                Error::new(Tag::Misuse, at, format!("a timer's delay cannot see `{name}`"))
                    .help(format!("keep it in the context, and read it as `ctx.{name}`"))
            });
        }
    }

    fn check_entry_and_exit(&self, state: &State, errors: &mut Errors) {
        fn arguments(calls: &[Rc<Call>]) -> impl Iterator<Item = &Fragment> {
            calls.iter().flat_map(|call| &call.arguments)
        }
        for &name in &self.names {
            report_use(arguments(&state.entry), name, errors, |at| {
                Error::new(Tag::Misuse, at, format!("an entry cannot see `{name}`"))
                    .note("a state's data is built when the row completes, which is after its entries")
                    .help("run the action from a triggerless row of this state, or from the row that leads here")
            });
            if self.in_state(&state.name, name).is_none() {
                report_use(arguments(&state.exit), name, errors, |at| absent(at, name, Some(&state.name)));
            }
        }
    }
}

/// Reports the first use of `name` in `expressions`.
fn report_use<'a>(
    mut expressions: impl Iterator<Item = &'a Fragment>,
    name: &Name,
    errors: &mut Errors,
    describe: impl FnOnce(proc_macro2::Span) -> Error,
) {
    if let Some(used) =
        expressions.find_map(|expression| expression.variable(&name.text).filter(|_| !may_bind(expression)))
    {
        errors.push(describe(used.span()));
    }
}

/// Whether it has a closure or a pattern, whose own names rustc must tell from those around it.
fn may_bind(expression: &Fragment) -> bool {
    let opens_closure = |after: &str| !after.is_empty() && !after.starts_with(' ');
    expression.text.split('|').skip(1).any(opens_closure)
        || ["matches!", "let ", "=>"].iter().any(|sign| expression.text.contains(sign))
}

/// `state` is `None` for a wildcard.
fn absent(at: proc_macro2::Span, name: &Name, state: Option<&Name>) -> Error {
    let place = state.map_or("every state that `_` covers".into(), |state| format!("`{state}`"));
    Error::new(Tag::Misuse, at, format!("`{name}` does not exist in {place}"))
        .help("use it only in the state that declares it and that state's children, or keep it in the context")
}

fn is_move(argument: &Fragment) -> bool {
    matches!(argument.passes(), Some((Passing::Moved, _)))
}

fn not_a_payload(argument: &Fragment) -> Error {
    Error::new(Tag::Misuse, argument.location, "only a binding of the row's trigger can be moved")
        .note("a state keeps its data until the row has completed")
        .help("lend it with `&mut`, or hand it to the next state, as in `=> Closing(socket)`")
}

fn check_arguments(table: &Table, row: &Row, has_undo: &[bool], errors: &mut Errors) {
    for (position, call) in row.actions.iter().enumerate() {
        for (index, argument) in call.arguments.iter().enumerate() {
            let Some((passing, text)) = argument.passes() else { continue };
            let misuse = |message: String| Error::new(Tag::Misuse, argument.location, message);
            match (passing, row.payload_names().find(|name| *name.text == *text)) {
                (Passing::Moved, None) => errors.push(not_a_payload(argument)),
                (Passing::Moved, Some(_)) if table.kind == Kind::Durable => errors.push(
                    misuse("`move` is not for a durable machine".into())
                        .help(format!("write `{text}` alone: an action gets its arguments from the store")),
                ),
                (Passing::Moved, Some(_)) if has_undo[call.name.symbol] => errors.push(
                    misuse(format!("`{}` has an undo, which needs `{text}` too", call.name))
                        .help(format!("write `{text}` to clone it, or `&{text}` to lend it")),
                ),
                (Passing::Moved, Some(name)) => {
                    let undone = row.actions[..position].iter().filter(|earlier| has_undo[earlier.name.symbol]);
                    let undone = undone.filter(|_| table.actions_can_fail() && row.failure_states().next().is_none());
                    report_use(undone.flat_map(|earlier| &earlier.arguments), name, errors, |at| {
                        Error::new(Tag::Misuse, at, format!("this action's undo would need `{name}` after it is moved"))
                            .help("run the action that takes it last, in a row of its own, or let that one clone it")
                    });
                    let lent = call.arguments[..index].iter().filter(|earlier| earlier.text.starts_with('&'));
                    let later_calls = row.actions[position + 1..].iter().flat_map(|later| &later.arguments);
                    let later = lent.chain(&call.arguments[index + 1..]).chain(later_calls).chain(&row.values);
                    report_use(later, name, errors, |at| {
                        Error::new(Tag::Misuse, at, format!("`{name}` is used after it is moved"))
                            .help(format!("keep `move` for its last use, and write `&{name}` before that"))
                    });
                }
                _ => {}
            }
        }
    }
}
