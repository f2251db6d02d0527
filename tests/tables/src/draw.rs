//! Drawing a table at random.
//!
//! A row leads from each state to the next, so that most tables pass the checks of their structure. Rows that lead back
//! tend to undo, so that many rules only just hold.

use fastrand::Rng;

use crate::table::{
    ACTIONS, AGAIN, Action, Argument, Call, ENDS, EVENTS, Guard, Kind, LEAVES, Name, PARENTS, PAY, Row, Rule, SETTLED,
    State, Table, Trigger, is_undo,
};

/// A small table. It is well formed, but the proofs may refuse its structure or its rules.
pub fn draw(rng: &mut Rng, kind: Kind) -> Table {
    let is_durable = kind == Kind::Durable;
    let table = Table {
        kind,
        can_fail: is_durable || rng.u32(..3) > 0,
        versions: if is_durable && rng.u32(..3) == 0 { 2 } else { 1 },
        // A loop that runs to the usual limit is slow to judge.
        step_limit: (!is_durable && rng.u32(..10) > 0).then_some(8),
        rules: Vec::new(),
        states: Vec::new(),
        actions: Vec::new(),
        rows: Vec::new(),
    };
    let leaves = &LEAVES[..rng.usize(2..=LEAVES.len())];
    let mut drawing = Drawing { rng, table, leaves, is_durable };
    drawing.add_actions();
    drawing.add_states();
    drawing.add_rows();
    drawing.add_second_try();
    drawing.rename_in_second_version();
    drawing.add_auto_events();
    drawing.remove_unused();
    drawing.add_rules();
    drawing.table
}

struct Drawing<'a> {
    rng: &'a mut Rng,
    table: Table,
    leaves: &'static [Name],
    is_durable: bool,
}

impl Drawing<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn durable_chance(&mut self, percent: u32) -> bool {
        self.is_durable && self.chance(percent)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn add_actions(&mut self) {
        // Actions that share an undo must agree on their parameters, so all do.
        let has_parameter = self.chance(35);
        for (name, undo) in ACTIONS {
            if name != "charge" && self.chance(35) {
                continue;
            }
            let undo = undo.filter(|_| self.chance(80));
            let undo_varies = self.table.versions > 1 && undo == Some("refund") && self.chance(25);
            let action = Action {
                name,
                undo,
                undo_version: undo_varies.then(|| self.rng.u32(1..=2)),
                has_parameter,
                has_timeout: self.durable_chance(35),
                retries: if self.durable_chance(30) { self.rng.u32(1..=2) } else { 0 },
                has_long_backoff: self.chance(30),
            };
            self.table.actions.push(action);
        }
    }

    /// A parent holds a run of leaves, and another may hold the start of that run.
    fn add_states(&mut self) {
        let count = self.leaves.len();
        let outer = if self.chance(45) { self.rng.usize(..count - 1)..self.rng.usize(count - 1..=count) } else { 0..0 };
        let inner =
            if !outer.is_empty() && self.chance(35) { outer.start..self.rng.usize(outer.clone()) + 1 } else { 0..0 };
        let parents = [("Outer", None, &outer), ("Inner", Some("Outer"), &inner)];
        let mut states = Vec::new();
        for (name, parent, _) in parents.into_iter().filter(|(.., leaves)| !leaves.is_empty()) {
            states.push((name, parent));
        }
        for (index, &name) in self.leaves.iter().enumerate() {
            let parent = parents.iter().rfind(|(.., leaves)| leaves.contains(&index));
            states.push((name, parent.map(|&(name, ..)| name)));
        }
        for (name, parent) in states {
            let state = State {
                name,
                parent,
                entry: if self.chance(15) { self.calls(false, 20) } else { Vec::new() },
                exit: if self.chance(12) { self.calls(false, 60) } else { Vec::new() },
                has_timeout: self.durable_chance(8),
                defers: self.durable_chance(8).then_some("Go"),
            };
            self.table.states.push(state);
        }
        for name in ENDS {
            let entry = if name == "Void" && self.chance(40) { self.calls(false, 100) } else { Vec::new() };
            self.table.states.push(State { name, entry, ..State::default() });
        }
    }

    fn add_rows(&mut self) {
        let mut waiting = Vec::new();
        for (index, &source) in self.leaves.iter().enumerate() {
            let next = self.leaves.get(index + 1).copied().unwrap_or("Done");
            let trigger = match self.rng.u32(..100) {
                0..35 => Trigger::Arrival,
                35..50 if self.is_durable => self.pick(&[Trigger::After, Trigger::After, Trigger::At]),
                _ => Trigger::Event(self.pick(&["Go", "Go", PAY])),
            };
            self.add_group(source, trigger, Some(next));
            if trigger != Trigger::Arrival
                || self.table.rows.iter().any(|row| row.source == source && row.target.is_none())
            {
                waiting.push(source);
            }
        }
        let has_children = |name: &Name| waiting.iter().any(|leaf| self.table.is_in(leaf, name));
        let parents: Vec<_> = PARENTS.into_iter().filter(has_children).collect();
        let sources = [waiting, parents].concat();
        for _ in 0..self.rng.usize(..=sources.len()) {
            let source = self.pick(&sources);
            let trigger = if self.durable_chance(20) { Trigger::After } else { Trigger::Event(self.pick(&EVENTS)) };
            if !self.table.rows.iter().any(|row| row.source == source && row.trigger == trigger) {
                let target = self.target();
                self.add_group(source, trigger, target);
            }
        }
        if !sources.is_empty() && self.chance(45) {
            self.add_group("_", Trigger::Event("Stop"), Some("Void"));
        }
    }

    /// The rows of one source and trigger. The second version may have others, which then run other actions.
    fn add_group(&mut self, source: Name, trigger: Trigger, target: Option<Name>) {
        let differs = self.table.versions > 1 && self.chance(45);
        for &version in if differs { &[Some(1), Some(2)][..] } else { &[None] } {
            let is_arrival = trigger == Trigger::Arrival;
            let guards: &[Guard] = match self.rng.u32(..100) + if is_arrival { 15 } else { 0 } {
                0..65 => &[Guard::None],
                65..77 => &[Guard::Alone],
                77..82 if !is_arrival => &[Guard::Ranked(1), Guard::Ranked(2)],
                82..87 => &[Guard::Ranked(2), Guard::Ranked(1), Guard::Else],
                _ => &[Guard::Alone, Guard::Else],
            };
            let can_refuse = !matches!(guards.last(), Some(Guard::None | Guard::Else));
            let on_refusal = (can_refuse && (is_arrival || self.chance(40))).then(|| self.state());
            for (index, &guard) in guards.iter().enumerate() {
                let target = if index == 0 { target } else { self.target() };
                let mut row = Row { source, trigger, target, guard, fail_state: on_refusal, version, ..Row::default() };
                self.add_calls(&mut row, !can_refuse);
                self.table.rows.push(row);
            }
        }
    }

    fn add_calls(&mut self, row: &mut Row, is_fail_state_free: bool) {
        if self.chance(25) {
            return;
        }
        let leads_on = row.target.is_some_and(|target| target != "Void" && (target > row.source || target == "Done"));
        row.calls = self.calls(row.trigger == Trigger::Event(PAY), if leads_on { 12 } else { 65 });
        if self.table.can_fail && self.chance(30) {
            let option = if is_fail_state_free && self.chance(40) { &mut row.fail_state } else { &mut row.error_state };
            *option = Some(self.state());
        }
        if row.calls.iter().any(|call| self.table.has_timeout(call.name)) && self.chance(35) {
            row.timeout_state = Some(self.state());
        }
    }

    fn state(&mut self) -> Name {
        if self.chance(25) { "Void" } else { self.table.states[self.rng.usize(..self.table.states.len())].name }
    }

    fn target(&mut self) -> Option<Name> {
        self.chance(82).then(|| self.state())
    }

    fn calls(&mut self, has_payload: bool, percent_undos: u32) -> Vec<Call> {
        let mut calls = Vec::new();
        for _ in 0..self.pick(&[1, 1, 1, 2, 2, 3]) {
            let Action { name, undo, has_parameter, .. } =
                self.table.actions[self.rng.usize(..self.table.actions.len())];
            let argument = if has_payload { Argument::Payload } else { Argument::Constant(self.pick(&[1, 1, 2])) };
            let action = Call { name, argument: has_parameter.then_some(argument) };
            // The engine gives an undo the arguments that its action had.
            let undo = undo.map(|name| Call { name, argument: action.argument.filter(|_| !self.is_durable) });
            let bare = |name| Call { name, argument: None };
            if !self.chance(percent_undos) {
                calls.push(action);
                calls.extend(undo.filter(|_| self.chance(12)));
            } else if self.durable_chance(25) {
                calls.extend([bare("settle"), bare(SETTLED)]);
            } else if self.durable_chance(50) {
                calls.push(bare("rollback"));
            } else {
                calls.push(undo.unwrap_or(action));
            }
        }
        calls
    }

    /// Chance alone seldom calls an action again only where it has failed.
    fn add_second_try(&mut self) {
        let index = self.rng.usize(..self.table.rows.len());
        let Row { target: Some(target), version: None, ref calls, .. } = self.table.rows[index] else { return };
        let Some(&Call { name, argument }) = calls.last() else { return };
        // `settled` tells the ledger of a `settle`, and so never stands alone.
        if !self.table.can_fail || self.chance(30) || name == SETTLED {
            return;
        }
        let call = Call { name, argument: argument.map(|_| Argument::Constant(self.pick(&[1, 1, 2]))) };
        let trigger = if self.durable_chance(30) { Trigger::After } else { Trigger::Event("Poke") };
        self.table.rows[index].error_state = Some(AGAIN);
        self.table.rows.push(Row { source: AGAIN, trigger, target: Some(target), calls: vec![call], ..Row::default() });
        self.table.states.push(State { name: AGAIN, ..State::default() });
    }

    /// The second version calls `hold` and `free` where the first calls `charge` and `refund`.
    fn rename_in_second_version(&mut self) {
        let can_rename = self.table.undo_of("charge", 1).is_some() && self.table.undo_of("hold", 2).is_some();
        if self.table.versions == 1 || !can_rename {
            return;
        }
        let renamed = |call: &Call| match call.name {
            "charge" => Call { name: "hold", ..*call },
            "refund" => Call { name: "free", ..*call },
            _ => *call,
        };
        for row in std::mem::take(&mut self.table.rows) {
            let calls = row.calls.iter().map(renamed).collect();
            let both = [(1, row.calls.clone()), (2, calls)];
            for (version, calls) in both.into_iter().filter(|(version, _)| row.version.is_none_or(|it| it == *version))
            {
                self.table.rows.push(Row { calls, version: Some(version), ..row.clone() });
            }
        }
    }

    fn add_auto_events(&mut self) {
        for index in 0..self.table.rows.len() {
            let Row { source, target, fail_state, error_state, timeout_state, .. } = self.table.rows[index];
            if self.chance(25) {
                self.table.rows[index].auto_event = self.event_taken_in(&[target.unwrap_or(source)]);
            }
            let failure_states: Vec<_> = [fail_state, error_state, timeout_state].into_iter().flatten().collect();
            if !failure_states.is_empty() && self.chance(40) {
                self.table.rows[index].fail_auto_event = self.event_taken_in(&failure_states);
            }
        }
    }

    fn event_taken_in(&mut self, states: &[Name]) -> Option<Name> {
        let has_row = |state: Name, event: Name| {
            self.table.rows.iter().any(|row| row.source == state && row.trigger == Trigger::Event(event))
        };
        let fits = |event: &Name| *event != PAY && states.iter().all(|&state| state != "_" && has_row(state, event));
        self.rng.choice(EVENTS.into_iter().filter(fits).collect::<Vec<_>>())
    }

    fn remove_unused(&mut self) {
        let table = &mut self.table;
        let names_void =
            |row: &Row| [row.target, row.fail_state, row.error_state, row.timeout_state].contains(&Some("Void"));
        table.states.retain(|state| state.name != "Void" || table.rows.iter().any(names_void));
        let has_row = |event: &Name| table.rows.iter().any(|row| row.trigger == Trigger::Event(event));
        table.states.iter_mut().for_each(|state| state.defers = state.defers.filter(has_row));
        table.actions = table.actions.iter().filter(|action| table.runs(action.name)).cloned().collect();

        // With no action to declare it, an undo would be an action like any other.
        let is_orphan =
            |call: &Call| is_undo(call.name) && table.actions.iter().all(|action| action.undo != Some(call.name));
        let of_states = table.states.iter_mut().flat_map(|state| [&mut state.entry, &mut state.exit]);
        for calls in table.rows.iter_mut().map(|row| &mut row.calls).chain(of_states) {
            calls.retain(|call| !is_orphan(call));
        }
    }

    fn add_rules(&mut self) {
        let table = &self.table;
        let mut candidates = Vec::new();
        for action in &table.actions {
            candidates.push((Rule::NeverTwice(action.name), 65));
            for needed in table.actions.iter().filter(|needed| needed.name != action.name) {
                candidates.push((Rule::Needs(action.name, needed.name), 22));
            }
            candidates.extend(action.undo.map(|undo| (Rule::Needs(undo, action.name), 30)));
        }
        if table.actions.iter().any(|action| action.undo.is_some()) {
            // The journal does not show when the entries of a new instance have run.
            let starts_with_entries =
                table.states.iter().any(|state| table.is_in(LEAVES[0], state.name) && !state.entry.is_empty());
            let states =
                table.states.iter().filter(|state| !(starts_with_entries && table.is_in(LEAVES[0], state.name)));
            candidates.extend(
                states.map(|state| (Rule::Clean(state.name), if ENDS.contains(&state.name) { 80 } else { 25 })),
            );
        }
        self.table.rules =
            candidates.into_iter().filter(|&(_, percent)| self.chance(percent)).map(|(rule, _)| rule).collect();
    }
}
