//! The actions of one version: their undos, their parameters and the arguments that calls give them.

use std::rc::Rc;

use machine_step::graph::Nature;

use super::lower::Lowering;
use super::{Action, ActionId, Call, Callee, Place, details};
use crate::table::{self, Field, Kind, Name, Table, in_version};
use crate::{Error, Errors, Tag};

/// What is known of each name as an action, by symbol.
pub(super) struct Actions<'a>(Vec<Entry<'a>>);

#[derive(Clone, Copy, Default)]
struct Entry<'a> {
    /// Its declaration in this version.
    declaration: Option<&'a Rc<table::Action>>,
    /// The declaration that gives its parameters. An action is one method, so they are the same in all versions.
    signature: Option<&'a table::Action>,
    is_undo: bool,
    /// Whether it undoes a transactional action.
    undoes_transaction: bool,
    id: Option<ActionId>,
}

impl<'a> Actions<'a> {
    pub(super) fn new(table: &'a Table, version: u32, errors: &mut Errors) -> Self {
        let mut actions = Self(vec![Entry::default(); table.symbols]);
        let mut ever_undo = vec![false; table.symbols];
        for action in &table.actions {
            if let Some(undo) = &action.undo {
                ever_undo[undo.symbol] = true;
                actions.sign(undo, action, table, errors);
            }
        }
        for action in &table.actions {
            // An undo may be declared for its policy alone.
            if !(ever_undo[action.name.symbol] && action.parameters.is_empty()) {
                actions.sign(&action.name, action, table, errors);
            }
            if in_version(&action.versions, version) {
                actions.0[action.name.symbol].declaration = Some(action);
                if let Some(undo) = &action.undo {
                    actions.0[undo.symbol].is_undo = true;
                    actions.0[undo.symbol].undoes_transaction |= action.is_transactional();
                }
            }
        }
        for action in table.actions.iter().filter(|action| in_version(&action.versions, version)) {
            if let Some(undo) = action.undo.as_ref().filter(|_| actions.0[action.name.symbol].is_undo) {
                let error =
                    Error::new(Tag::Misuse, undo, format!("`{}` is an undo, so it cannot have one", action.name));
                errors.push(error.help("remove this `undo`: an undo ends an effect, and starts none"));
            }
        }
        actions
    }

    /// Gives `name` the parameters of `action`.
    fn sign(&mut self, name: &Name, action: &'a table::Action, table: &Table, errors: &mut Errors) {
        let first = *self.0[name.symbol].signature.get_or_insert(action);
        let types = |action: &'a table::Action| action.parameters.iter().map(|parameter| &parameter.ty.text);
        if !types(first).eq(types(action)) && !table.incomplete {
            let (here, there) = (list(&action.parameters), list(&first.parameters));
            let error = Error::new(Tag::Misuse, name, format!("`{name}` cannot take both `({here})` and `({there})`"));
            let error =
                error.note("an undo has the parameters of its action, and an action has the same in all versions");
            errors
                .push(error.help("use the same types, or another name").also(&first.name, "the others are from here"));
        }
    }
}

fn list(parameters: &[Field]) -> String {
    let named = parameters.iter().flat_map(|field| Some(format!("{}: {}", field.name.as_ref()?, field.ty.text)));
    named.collect::<Vec<_>>().join(", ")
}

impl Lowering<'_> {
    pub(super) fn collect_actions(&mut self) {
        let declarations: Vec<_> = self.graph.states.iter().filter_map(|state| state.declaration.clone()).collect();
        let rows = self.written.clone();
        let of_states = declarations.iter().flat_map(|state| state.entry.iter().chain(&state.exit));
        for call in rows.iter().flat_map(|row| &row.actions).chain(of_states) {
            if built_in(&call.name).is_none() && call.child.is_none() {
                self.add_action(&call.name);
            }
            if !self.table.incomplete && call.child.is_none() {
                self.check_arguments(call);
            }
        }
    }

    fn add_action(&mut self, name: &Name) -> ActionId {
        let entry = self.actions.0[name.symbol];
        if let Some(id) = entry.id {
            return id;
        }
        let id = self.graph.actions.len();
        self.actions.0[name.symbol].id = Some(id);
        self.graph.actions.push(Action {
            undo: None,
            is_undo: entry.is_undo,
            has_timeout: entry.declaration.is_some_and(|action| action.timeout.is_some()),
            retries: entry.declaration.and_then(|action| Some(action.retries.as_ref()?.value.or_stand_in())),
            nature: match entry.declaration {
                Some(action) if action.body.is_some() => Nature::Inline,
                _ if entry.undoes_transaction => Nature::Transactional,
                Some(action) if action.is_transactional() => Nature::Transactional,
                _ => Nature::Ordinary,
            },
            spawns: entry.declaration.iter().flat_map(|it| &it.spawns).filter_map(|it| self.table.child(it)).collect(),
            details: details::Action {
                name: entry.declaration.map_or(name, |declaration| &declaration.name).clone(),
                declaration: entry.declaration.cloned(),
                parameters: entry.signature.map(|action| action.parameters.clone()).unwrap_or_default(),
            },
        });
        if let Some(undo) = entry.declaration.and_then(|action| action.undo.as_ref()).filter(|_| !entry.is_undo) {
            self.graph.actions[id].undo = Some(self.add_action(undo));
        }
        id
    }

    fn check_arguments(&mut self, call: &table::Call) {
        let (name, entry, given) = (&call.name, self.actions.0[call.name.symbol], call.arguments.len());
        let parameters = entry.signature.map_or(&[][..], |action| &action.parameters);
        let from_stack = entry.is_undo && self.table.kind == Kind::Durable;
        let wanted = if from_stack { 0 } else { parameters.len() };
        if given == wanted {
            return;
        }
        if let ("cancel", [only], None) = (&*name.text, &call.arguments[..], entry.signature)
            && let Some(child) = table::meant_child(&only.text)
        {
            return self.errors.push(table::unknown_child(&self.table.children, child, only.location));
        }
        let help = if from_stack {
            format!("write `{name}` alone: an undo gets the arguments that its action had")
        } else if built_in(name).is_some() {
            format!("write `{name}` alone")
        } else if wanted == 0 {
            format!("declare its parameters: `actions {{ {name}(name: Type) }}`")
        } else {
            format!("its parameters are `({})`", list(parameters))
        };
        let plural = if wanted == 1 { "" } else { "s" };
        let message = format!("`{name}` takes {wanted} argument{plural}, but is given {given}");
        self.errors.push(Error::new(Tag::Misuse, name, message).help(help));
    }

    pub(super) fn call(&self, written: &Rc<table::Call>, place: Place) -> Call {
        let cancel = written.child.as_ref().and_then(|child| self.table.child(child)).map(Callee::Cancel);
        let action = cancel.or(self.actions.0[written.name.symbol].id.map(Callee::Action));
        let callee =
            action.or_else(|| built_in(&written.name)).expect("every action that is called has been collected");
        Call { callee, details: details::Call { written: written.clone(), place } }
    }
}

fn built_in(name: &Name) -> Option<Callee> {
    match &*name.text {
        "rollback" => Some(Callee::Rollback),
        "settle" => Some(Callee::Settle),
        _ => None,
    }
}
