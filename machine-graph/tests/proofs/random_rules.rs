//! Random tables with a rule, against a machine that keeps the whole stack of effects.

use std::collections::BTreeSet;

use fastrand::Rng;
use machine_graph::{Analysis, Tag};

use crate::{in_any_order, messages};

const STATES: [&str; 4] = ["Amber", "Blue", "Cyan", "End"];
const END: usize = 3;
const TRIGGERS: [&str; 4] = ["", " + Go", " + Halt", " + after(1h)"];
const TIMER: usize = 3;
/// `hold` and `lock` share an undo, and `mail` has none. The last two need a durable machine.
const CALLS: [&str; 8] = ["pay", "hold", "lock", "mail", "refund", "free", "rollback", "settle"];
/// How many steps the brute force looks ahead.
const HORIZON: usize = 8;

fn undo(action: &str) -> Option<&'static str> {
    match action {
        "pay" => Some("refund"),
        "hold" | "lock" => Some("free"),
        _ => None,
    }
}

struct Row {
    source: usize,
    trigger: usize,
    target: Option<usize>,
    guarded: bool,
    actions: Vec<&'static str>,
    fail_state: Option<usize>,
    /// Only `pay` has a timeout.
    timeout_state: Option<usize>,
    fires_go: bool,
}

enum Rule {
    NeverTwice(&'static str),
    Needs(&'static str, &'static str),
    Clean(usize),
}

struct Table {
    durable: bool,
    rows: Vec<Row>,
    entries: [Option<&'static str>; 4],
    exits: [Option<&'static str>; 4],
    external: Option<usize>,
    rule: Rule,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Instance {
    state: usize,
    /// The trigger that fires by itself next.
    pending: Option<usize>,
    timer_spent: bool,
    effects: Vec<&'static str>,
    parked: bool,
    /// Whether a plain machine's `start` is under way, which gives no machine if anything in it `has_failed`.
    starting: bool,
    has_failed: bool,
    broke_rule: bool,
}

impl Table {
    fn random(rng: &mut Rng) -> Self {
        let durable = rng.u8(..3) > 0;
        let call = |rng: &mut Rng| CALLS[rng.usize(..if durable { 8 } else { 6 })];
        let mut rows: Vec<Row> = Vec::new();
        for (source, trigger) in
            (0..END).flat_map(|source| (0..3 + usize::from(durable)).map(move |trigger| (source, trigger)))
        {
            // Every state has a row for `Go`, so that any row may fire it.
            if trigger == 1 || rng.u8(..4) == 0 {
                let (target, fail_state) =
                    ((rng.u8(..5) > 0).then(|| rng.usize(source..4)), rng.bool().then(|| rng.usize(..4)));
                rows.push(Row {
                    source,
                    trigger,
                    target: if rng.u8(..6) == 0 { Some(0) } else { target },
                    guarded: rng.u8(..4) == 0 && (trigger > 0 || fail_state.is_some()),
                    actions: (0..rng.usize(..4)).map(|_| call(rng)).collect(),
                    fail_state,
                    timeout_state: (durable && rng.u8(..5) == 0).then(|| rng.usize(..4)),
                    fires_go: rng.u8(..4) == 0 && target != Some(END),
                });
            }
        }
        let mut sometimes = |state| (state != END && rng.u8(..6) == 0).then(|| call(rng));
        let (entries, exits) = (std::array::from_fn(&mut sometimes), std::array::from_fn(&mut sometimes));
        let rule = match rng.u8(..3) {
            0 => Rule::NeverTwice(CALLS[rng.usize(..4)]),
            1 => Rule::Needs(CALLS[rng.usize(..4)], CALLS[rng.usize(..4)]),
            _ => Rule::Clean(rng.usize(1..4)),
        };
        Self { durable, rows, entries, exits, external: (rng.u8(..6) == 0).then_some(2), rule }
    }

    /// A quick test that spares the macro most tables that it would refuse before it came to their rule.
    fn uses_every_name(&self) -> bool {
        let runs = |action| self.rows.iter().any(|row| row.actions.contains(action));
        let enters = |state| self.rows.iter().any(|row| row.source < state && row.target == Some(state));
        CALLS[..4].iter().all(runs) && (1..=END).all(enters)
    }

    fn head(&self) -> String {
        let (kind, error, timeout) = if self.durable { ("durable", "", "timeout: 5s") } else { ("", "error: E", "") };
        let option = |key: &str, call: Option<&str>| call.map(|call| format!("{key}: {call},")).unwrap_or_default();
        let state = |state: usize| {
            let (entry, exit) = (option("entry", self.entries[state]), option("exit", self.exits[state]));
            format!("{} {{ {entry} {exit} external: {} }}", STATES[state], self.external == Some(state))
        };
        let rule = match self.rule {
            Rule::NeverTwice(action) => format!("never_twice({action})"),
            Rule::Needs(action, needed) => format!("needs({action}, {needed})"),
            Rule::Clean(state) => format!("clean({})", STATES[state]),
        };
        format!(
            "{kind} machine M {{ initial: Amber, terminal: [End], {error} }} states {{ {} }} rules {{ {rule} }}
             actions {{ pay {{ undo: refund, {timeout} }} hold {{ undo: free }} lock {{ undo: free }} }}",
            (0..END).map(state).collect::<String>()
        )
    }

    fn row_texts(&self) -> Vec<String> {
        let text = |row: &Row| {
            let options = [
                row.guarded.then(|| "guard: ctx.ok".into()),
                (!row.actions.is_empty()).then(|| format!("action: [{}]", row.actions.join(", "))),
                row.fail_state.map(|state| format!("fail_state: {}", STATES[state])),
                row.timeout_state.map(|state| format!("timeout_state: {}", STATES[state])),
                row.fires_go.then(|| "auto_event: Go".into()),
            ];
            format!("{} {{ {} }}", label(row, row.target), options.into_iter().flatten().collect::<Vec<_>>().join(", "))
        };
        self.rows.iter().map(text).collect()
    }

    fn start(&self, instance: &mut Instance, call: &str) {
        instance.broke_rule |= match self.rule {
            Rule::NeverTwice(action) => call == action && instance.effects.contains(&action),
            Rule::Needs(action, needed) => call == action && !instance.effects.contains(&needed),
            Rule::Clean(_) => false,
        };
    }

    /// Returns which of the earlier effects remain.
    fn complete(&self, instance: &mut Instance, call: &'static str) -> Vec<bool> {
        self.start(instance, call);
        let newest = instance.effects.iter().rposition(|effect| undo(effect) == Some(call));
        let remains = |(index, effect): (usize, &&str)| match call {
            "settle" => false,
            "rollback" => undo(effect).is_none(),
            _ => Some(index) != newest,
        };
        let remaining: Vec<_> = instance.effects.iter().enumerate().map(remains).collect();
        let mut keep = remaining.iter();
        instance.effects.retain(|_| keep.next() == Some(&true));
        instance.effects.extend(CALLS[..4].contains(&call).then_some(call));
        remaining
    }

    fn arrive(&self, mut instance: Instance, target: Option<usize>, fires_go: bool) -> Instance {
        instance.pending = fires_go.then_some(1);
        if let Some(state) = target {
            (instance.state, instance.timer_spent) = (state, false);
            let triggerless = self.rows.iter().any(|row| (row.source, row.trigger) == (state, 0));
            instance.pending = instance.pending.or(triggerless.then_some(0));
            let is_dirty = instance.effects.iter().any(|effect| undo(effect).is_some());
            instance.broke_rule |= is_dirty && matches!(self.rule, Rule::Clean(clean) if clean == state);
        }
        instance
    }

    fn roots(&self) -> Vec<(String, Instance)> {
        let mut created = Instance::default();
        self.entries[0].into_iter().for_each(|call| _ = self.complete(&mut created, call));
        let mut created = self.arrive(created, Some(0), false);
        created.starting = !self.durable && created.pending.is_some();
        let mut roots = vec![("starts in Amber".into(), created)];
        if let Some(state) = self.external {
            let mut adopted = self.arrive(Instance::default(), Some(state), false);
            adopted
                .pending
                .take_if(|_| self.rows.iter().any(|row| (row.source, row.trigger, row.target) == (state, 0, None)));
            roots.push((format!("adopted in {}, with nothing in effect", STATES[state]), adopted));
        }
        roots
    }

    /// All that can happen next, each with the head of the line that a message prints for it.
    fn steps(&self, before: &Instance) -> Vec<(String, Instance)> {
        let mut steps = Vec::new();
        let can_fire = |row: &&Row| match before.pending {
            Some(trigger) => row.trigger == trigger,
            None => row.trigger > 0 && !(row.trigger == TIMER && before.timer_spent),
        };
        for row in self.rows.iter().filter(|row| row.source == before.state && !before.parked).filter(can_fire) {
            let timer_spent = before.timer_spent || row.trigger == TIMER;
            let mut instance = Instance { pending: None, timer_spent, ..before.clone() };
            let parks = self.durable && (before.pending.is_some() || row.trigger == TIMER);
            let exit = self.exits[row.source];
            if row.guarded {
                let instance = Instance { has_failed: true, ..instance.clone() };
                match row.fail_state {
                    Some(state) => self.divert(row, instance.clone(), exit, state, &mut steps),
                    None => steps.push((
                        label(row, None),
                        Instance { parked: parks && row.trigger != TIMER, ..instance.clone() },
                    )),
                }
            }
            let (leaving, entry) = (row.target.and(exit), row.target.and_then(|state| self.entries[state]));
            let mut earlier = instance.effects.len();
            for (index, call) in leaving.into_iter().chain(row.actions.iter().copied()).chain(entry).enumerate() {
                let exit = exit.filter(|_| index == 0 || leaving.is_none());
                for mut failed in self.failures(&instance, call) {
                    if let Some(state) = row.timeout_state.filter(|_| call == "pay") {
                        self.divert(row, failed.clone(), exit, state, &mut steps);
                    }
                    if let Some(state) = row.fail_state {
                        self.divert(row, failed, exit, state, &mut steps);
                    } else {
                        let own = failed.effects.split_off(earlier.min(failed.effects.len()));
                        failed.effects.extend(own.into_iter().filter(|effect| undo(effect).is_none()));
                        let is_undo = call == "rollback" || self.durable && ["refund", "free"].contains(&call);
                        steps.push((label(row, None), Instance { parked: parks || is_undo, ..failed }));
                    }
                }
                earlier = self.complete(&mut instance, call)[..earlier].iter().filter(|remains| **remains).count();
            }
            steps.push((label(row, row.target), self.arrive(instance, row.target, row.fires_go)));
        }
        for (_, after) in &mut steps {
            after.parked |= after.starting && after.has_failed && after.pending.is_none();
            after.starting &= after.pending.is_some();
            after.has_failed &= after.starting;
        }
        steps
    }

    /// What `call` can leave behind when it fails. A rollback may give up at any undo, and one with nothing to undo
    /// cannot fail.
    fn failures(&self, instance: &Instance, call: &str) -> Vec<Instance> {
        let mut failed = Instance { has_failed: true, ..instance.clone() };
        self.start(&mut failed, call);
        let can_undo = |effect: &&str| undo(effect).is_some_and(|undo| undo == call || call == "rollback");
        let is_idle = self.durable && !CALLS[..4].contains(&call) && !instance.effects.iter().any(can_undo);
        let mut failures = Vec::from_iter((!is_idle).then(|| failed.clone()));
        while call == "rollback"
            && failed.effects.iter().filter(|effect| undo(effect).is_some()).count() > 1
            && let Some(newest) = failed.effects.iter().rposition(|effect| undo(effect).is_some())
        {
            failed.effects.remove(newest);
            failures.push(failed.clone());
        }
        failures
    }

    fn divert(
        &self,
        row: &Row,
        mut instance: Instance,
        exit: Option<&'static str>,
        state: usize,
        steps: &mut Vec<(String, Instance)>,
    ) {
        for call in exit.into_iter().chain(self.entries[state]) {
            let failures = self.failures(&instance, call).into_iter().filter(|_| !self.durable);
            steps.extend(failures.map(|failed| (label(row, None), failed)));
            self.complete(&mut instance, call);
        }
        steps.push((label(row, Some(state)), self.arrive(instance, Some(state), false)));
    }

    /// The number of steps to the first breach, among those that `admits` by their number and head.
    fn shortest_breach(&self, horizon: usize, admits: impl Fn(usize, &str) -> bool) -> Option<usize> {
        let mut steps = self.roots();
        for length in 1..=horizon {
            steps.retain(|(head, _)| admits(length, head));
            let instances: BTreeSet<_> = steps.into_iter().map(|(_, instance)| instance).collect();
            if instances.iter().any(|instance| instance.broke_rule) {
                return Some(length);
            }
            steps = instances.iter().flat_map(|instance| self.steps(instance)).collect();
        }
        None
    }
}

fn label(row: &Row, target: Option<usize>) -> String {
    [STATES[row.source], TRIGGERS[row.trigger], " => ", target.map_or("_", |state| STATES[state])].concat()
}

fn printed_path(analysis: &Analysis) -> String {
    let notes = analysis.errors.iter().filter(|error| error.tag == Tag::Rule).flat_map(|error| &error.notes);
    notes.filter_map(|note| Some(format!("{}\n", note.split_once(". ")?.1))).collect()
}

#[test]
fn a_rule_is_reported_exactly_when_a_path_breaks_it() {
    let (mut rng, mut seen) = (Rng::with_seed(3), [0; 2]);
    let mut draws = rng.fork();
    for table in std::iter::repeat_with(|| Table::random(&mut draws)).filter(Table::uses_every_name).take(1_500) {
        let (text, analysis) = in_any_order(&mut rng, &table.head(), &table.row_texts(), printed_path);
        if analysis.errors.iter().any(|error| matches!(error.tag, Tag::UnknownName | Tag::Unused | Tag::Unreachable)) {
            continue;
        }
        let path = printed_path(&analysis);
        let heads: Vec<_> = path.lines().map(|line| line.split_once(": ").map_or(line, |(head, _)| head)).collect();
        let length = Some(heads.len()).filter(|length| *length > 0);
        let report = || format!("{text}\n{}", messages(&analysis));
        assert_eq!(table.shortest_breach(length.unwrap_or(HORIZON), |_, _| true), length, "{}", report());
        assert_eq!(table.shortest_breach(heads.len(), |step, head| heads[step - 1] == head), length, "{}", report());
        seen[usize::from(length.is_some())] += 1;
    }
    assert!(seen.iter().all(|&count| count > 300), "some outcome is rarely drawn: {seen:?}");
}
