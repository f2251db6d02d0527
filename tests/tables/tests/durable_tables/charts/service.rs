//! The types that serve every random chart, and a service that honours keys and judges what it is asked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use machine_runtime::__private::Deadline;
use machine_runtime::graph::{Graph, Rule};
use machine_runtime::{ActionError, ActionResult, Machine, Spawns, Step, StepKey, state_machine};
use serde::{Deserialize, Serialize};

state_machine! {
    pub durable machine Kid { initial: Young, terminal: [Grown] }
    transitions { Young + Stop | after(2h) => Grown }
}

state_machine! {
    /// Lends its list of children to a constant: each engine is given the graph of its own table.
    durable machine Lender { initial: Open, terminal: [Closed] }
    children { Kid { cancel: Stop } }
    actions { beget { spawns: Kid } }
    transitions { Open + Close => Closed { action: beget } }
}

pub struct Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State(pub &'static str);

#[derive(Debug, Serialize, Deserialize)]
pub struct Event(pub String);

thread_local! {
    /// Each test runs its engines on its own thread.
    static SERVICE: RefCell<Option<Service>> = const { RefCell::new(None) };
}

pub fn with<R>(use_it: impl FnOnce(&mut Service) -> R) -> R {
    SERVICE.with_borrow_mut(|service| use_it(service.as_mut().expect("a service is open")))
}

pub struct Service {
    pub graph: &'static Graph,
    rng: Rng,
    pub percent_failing: u32,
    /// The rules that are proved.
    rules: Vec<Rule>,
    calls: BTreeMap<StepKey, Call>,
    running: usize,
    pub most_running: usize,
    pub was_cancelled: bool,
    pub story: Vec<String>,
    pub breach: Option<String>,
}

#[derive(Clone, Copy)]
struct Call {
    action: &'static str,
    is_in_effect: bool,
    /// Whether the engine has been told that it completed, which it may not have committed.
    was_answered: bool,
    is_undone: bool,
}

impl Service {
    pub fn open(graph: &'static Graph, rules: Vec<Rule>, mut rng: Rng) {
        let (calls, story) = Default::default();
        let percent_failing = rng.u32(..40);
        let (running, most_running, was_cancelled) = (0, 0, false);
        let service = Self {
            graph,
            rng,
            percent_failing,
            rules,
            calls,
            running,
            most_running,
            was_cancelled,
            story,
            breach: None,
        };
        SERVICE.set(Some(service));
    }

    /// The actions with an undo that are really in effect.
    pub fn undoable_effects(&self) -> Vec<&'static str> {
        let has_undo = |name: &&str| self.graph.actions.iter().any(|it| it.name == *name && it.undo.is_some());
        self.calls.values().filter(|call| call.is_in_effect).map(|call| call.action).filter(has_undo).collect()
    }

    pub fn is_proved(&self, rule: Rule) -> bool {
        self.rules.contains(&rule)
    }

    fn judge(&mut self, action: &'static str, key: &StepKey, undoes: Option<&StepKey>) {
        let others = || self.calls.iter().filter(|(other, call)| *other != key && call.is_in_effect).map(|(_, it)| it);
        let is_broken = |rule: &&Rule| match **rule {
            Rule::NeverTwice(once) => once == action && others().any(|it| it.action == once && it.was_answered),
            Rule::Needs(needy, needed) => needy == action && others().all(|call| call.action != needed),
            _ => false,
        };
        let mut breach = self.rules.iter().find(is_broken).map(|rule| format!("{rule:?} is broken"));
        let undo_of = |name| self.graph.actions.iter().find(|it| it.name == name).and_then(|it| it.undo);
        if undoes.and_then(|key| self.calls.get(key)).is_some_and(|call| undo_of(call.action) != Some(action)) {
            breach = Some(format!("`{action}` runs for a call that is not its to undo"));
        }
        if self.calls.get(key).is_some_and(|call| call.action != action || call.is_undone) {
            breach = Some(format!("`{action}` is called under a key that is used up"));
        }
        self.breach = self.breach.take().or(breach);
    }

    fn land(&mut self, action: &'static str, key: &StepKey, undoes: Option<&StepKey>, is_answered: bool) {
        if let Some(undone) = undoes.and_then(|key| self.calls.get_mut(key)) {
            (undone.is_in_effect, undone.is_undone) = (false, true);
        }
        let new = Call { action, is_in_effect: undoes.is_none(), was_answered: false, is_undone: false };
        self.calls.entry(key.clone()).or_insert(new).was_answered |= is_answered;
    }
}

/// Counts an attempt as running until it ends or is dropped.
struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        with(|service| service.running = service.running.saturating_sub(1));
    }
}

pub async fn attempt(action: &'static str, step: &mut Step<Random>) -> ActionResult {
    let (key, undoes, _running) = (step.key(), step.undoes(), Running);
    let serial = |key: &StepKey| key.rsplit('-').next().unwrap_or_default().to_owned();
    let (time, listens) = with(|service| {
        service.running += 1;
        service.most_running = service.most_running.max(service.running);
        service.story.push(format!("{action} {} starts {:?}", serial(&key), undoes.as_ref().map(serial)));
        service.judge(action, &key, undoes.as_ref());
        let longest = if service.percent_failing > 0 && service.rng.u32(..8) == 0 { 9000 } else { 1500 };
        (Duration::from_millis(service.rng.u64(..longest)), service.rng.bool())
    });
    tokio::select! {
        biased;
        () = step.cancelled(), if listens => {
            with(|service| service.was_cancelled = true);
            return Err(ActionError::permanent("cancelled"));
        }
        () = tokio::time::sleep(time) => {}
    }
    if action == "beget" {
        step.spawn::<Kid>(format!("kid {}", serial(&key)), ())?;
    }
    with(|service| {
        let fate = if service.rng.u32(..100) < service.percent_failing { service.rng.u32(1..4) } else { 0 };
        let fate = ["completes", "is refused", "loses its request", "loses its answer"][fate as usize];
        service.story.push(format!("{action} {} {fate}", serial(&key)));
        if matches!(fate, "completes" | "loses its answer") {
            service.land(action, &key, undoes.as_ref(), fate == "completes");
        }
        match fate {
            "completes" => Ok(()),
            "is refused" => Err(ActionError::permanent(fate)),
            _ => Err(fate.into()),
        }
    })
}

impl Machine for Random {
    type State = State;
    type Event = Event;
    type Context = ();

    const GRAPH: &'static Graph = <Lender as Machine>::GRAPH;

    fn event_name(event: &Event) -> &'static str {
        let events = with(|service| service.graph.events);
        events.iter().find(|known| known.name == event.0).expect("an event of the table").name
    }

    fn guard(_: u32, _: Option<&Event>, (): &()) -> Option<&'static str> {
        // An interrupt's guard is read twice, and must give one answer.
        with(|service| (service.story.len() % 3 == 0).then_some("the guard"))
    }

    fn arguments(_: u32, _: Option<&Event>) -> Result<String, String> {
        unreachable!("no action has parameters")
    }

    fn deadline(_: u32, (): &()) -> Deadline {
        Deadline::After(Duration::from_secs(3600))
    }

    fn child(position: usize) -> Option<&'static Graph> {
        Lender::child(position)
    }

    fn notice(child: usize, id: &str, state: &str, ctx: &[u8]) -> Result<Box<dyn std::any::Any + Send + Sync>, String> {
        Lender::notice(child, id, state, ctx)
    }
}

impl Spawns<Kid> for Random {
    const CHILD: usize = 0;
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::str::FromStr for State {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        with(|service| service.graph.states).iter().find(|state| state.name == text).map(|it| Self(it.name)).ok_or(())
    }
}
