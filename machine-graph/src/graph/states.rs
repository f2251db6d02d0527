//! The states of one version, and how they nest.

use std::rc::Rc;

use super::lower::Lowering;
use super::{State, StateId, details};
use crate::table::{self, Name, Source, Table, in_version};
use crate::{Error, Tag, limits};

/// The items of `states` that one version has, by symbol.
type Declarations<'a> = [Option<&'a Rc<table::State>>];

impl Lowering<'_> {
    pub(super) fn collect_states(&mut self) {
        let (table, version) = (self.table, self.graph.version);
        let declared: Vec<_> = table.states.iter().filter(|state| in_version(&state.versions, version)).collect();
        let mut declarations = vec![None; table.symbols];
        declared.iter().for_each(|state| declarations[state.name.symbol] = Some(*state));

        if let Some(initial) = &table.initial {
            self.add_state(&initial.value, &declarations);
        }
        for row in self.written.clone() {
            each_state(row, |name| self.add_state(name, &declarations));
        }
        declared.iter().filter(|state| state.external).for_each(|state| self.add_state(&state.name, &declarations));
        // This loop also meets the states that it adds.
        let mut state = 0;
        while state < self.graph.states.len() {
            if let Some(declaration) = self.graph.states[state].declaration.clone() {
                self.nest(state, &declaration, &declarations);
                let is_own = |region: &&&Rc<table::State>| region.parent.as_ref() == Some(&declaration.name);
                for region in declared.iter().take_while(|_| declaration.has_regions).filter(is_own) {
                    self.add_state(&region.name, &declarations);
                }
            }
            state += 1;
        }
        self.mark_terminal();
        self.connect_regions(&declared);
        for state in declared.iter().filter(|state| state.external) {
            let leaf = self.enter(&state.name);
            self.graph.states[leaf].external = true;
        }
        each_mention(table, |name| {
            if let Some(state) = self.state_ids[name.symbol] {
                self.graph.states[state].mentions += 1;
            }
        });
    }

    fn add_state(&mut self, name: &Name, declarations: &Declarations) {
        if self.state_ids[name.symbol].is_none() {
            self.state_ids[name.symbol] = Some(self.graph.states.len());
            let declaration = declarations[name.symbol];
            let deferred = declaration.iter().flat_map(|state| &state.defer);
            self.graph.states.push(State {
                parent: None,
                initial: None,
                regions: Vec::new(),
                terminal: false,
                completes: false,
                entry: Vec::new(),
                exit: Vec::new(),
                external: declaration.is_some_and(|state| state.external),
                timeout: declaration.and_then(|state| Some(state.timeout.as_ref()?.value.or_stand_in())),
                defer: deferred.map(|event| self.event_ids[event.symbol]).collect(),
                timers: Vec::new(),
                groups: 0..0,
                details: details::State { name: name.clone(), declaration: declaration.cloned(), mentions: 0 },
            });
        }
    }

    fn nest(&mut self, state: StateId, declaration: &table::State, declarations: &Declarations) {
        // A repeated declaration has been dropped, which can leave its children a parent that is none, or a cycle.
        let parent_of = |child: &table::State| {
            declarations[child.parent.as_ref()?.symbol]
                .filter(|parent| parent.is_parent || parent.has_regions)
                .map(|parent| &**parent)
        };
        let depth =
            std::iter::successors(parent_of(declaration), |child| parent_of(child)).take(limits::STATE_DEPTH).count();
        if let Some(parent) = parent_of(declaration).filter(|_| depth < limits::STATE_DEPTH) {
            self.add_state(&parent.name, declarations);
            self.graph.states[state].parent = Some(self.state(&parent.name));
        }
        let Some(initial) = &declaration.initial else { return };
        match declarations[initial.symbol].filter(|child| child.parent.as_ref() == Some(&declaration.name)) {
            Some(child) if declaration.is_parent && depth + 1 < limits::STATE_DEPTH => {
                self.add_state(&child.name, declarations);
                self.graph.states[state].initial = Some(self.state(initial));
            }
            _ if self.table.incomplete => {}
            _ => {
                let parent = &declaration.name;
                let error = Error::new(Tag::UnknownName, initial, format!("`{initial}` is not a child of `{parent}`"));
                self.errors.push(error.help(format!("name one of the states in `{parent} {{ states {{ .. }} }}`")));
                self.lost = true;
            }
        }
    }

    fn mark_terminal(&mut self) {
        for name in self.table.terminal_names() {
            if let Some(state) = self.state_ids[name.symbol] {
                self.graph.states[state].terminal = true;
            }
        }
        for state in 0..self.graph.states.len() {
            if self.graph.states[state].parent.is_some() {
                let inherited = self.graph.ancestry(state).any(|outer| self.graph.states[outer].terminal);
                self.graph.states[state].terminal = inherited;
            }
        }
    }

    /// The state that `name` stands for in one of this version's rows.
    pub(super) fn state(&self, name: &Name) -> StateId {
        self.state_ids[name.symbol].expect("every state that a row names has been collected")
    }

    /// The leaf, or state with regions, that a move to `name` ends in.
    pub(super) fn enter(&mut self, name: &Name) -> StateId {
        let mut state = self.state(name);
        while let Some(child) = self.graph.states[state].initial {
            state = child;
        }
        if let Some(parent) = self.graph.states[state].declaration.as_ref().filter(|declaration| declaration.is_parent)
        {
            if parent.initial.is_none() && !self.table.incomplete {
                let message = format!("parent `{}` is entered, but has no `initial`", parent.name);
                let error = Error::new(Tag::Misuse, &parent.name, message);
                self.errors.push(
                    error.help("add `initial: Child`, or lead to one of its children").also(name, "it is entered here"),
                );
            }
            self.lost = true;
        }
        state
    }
}

/// Visits the states that `row` leaves by name or leads to.
fn each_state(row: &table::Row, mut visit: impl FnMut(&Name)) {
    if let Source::States(names) = &row.source {
        for name in names {
            visit(name);
        }
    }
    if let Some(target) = &row.target {
        visit(target);
    }
    row.failure_states().for_each(|state| visit(&state.value));
}

fn each_mention(table: &Table, mut visit: impl FnMut(&Name)) {
    table.initial.iter().for_each(|initial| visit(&initial.value));
    table.terminal_names().iter().for_each(&mut visit);
    for state in &table.states {
        visit(&state.name);
        state.initial.iter().for_each(&mut visit);
        state.region.iter().flat_map(|region| &region.terminal).for_each(&mut visit);
    }
    for row in &table.rows {
        each_state(row, &mut visit);
        if let Source::Wildcard { except, .. } = &row.source {
            except.iter().for_each(&mut visit);
        }
    }
    for rule in &table.rules {
        if let table::RuleKind::Clean(state) = &rule.kind {
            visit(state);
        }
    }
}
