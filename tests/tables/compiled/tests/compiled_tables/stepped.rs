//! A plain machine as the stepper runs it.

use std::cell::Cell;

use machine_graph::Graph;
use machine_graph::graph::{Call, Failure, Trigger, Written};
use machine_random_tables::table::{Name, name};
use machine_step::configuration::{Alarm, Task, Work};
use machine_step::graph::{ActionId, Kind, StateId};
use machine_step::{Configuration, Data, Host, Mishap, News, Obstacle, Question, Stepper};

use crate::script::{Context, End, PAYLOAD};

/// The limit that `docs/language.md` gives.
const USUAL_STEP_LIMIT: u32 = 1000;

pub struct Stepped<'a> {
    instance: Configuration<Values>,
    observer: Observer<'a>,
}

/// An arrival in a leaf, which a compiled machine does not show in mid-chain.
pub struct Arrival {
    /// How many questions had been asked.
    pub after: usize,
    /// The innermost parent that was not left.
    pub within: Option<Name>,
    pub target: Name,
}

#[derive(Clone, Debug)]
struct Values;

impl Data for Values {
    type Payload = ();
    type Arguments = Option<u8>;
    type Cause = ();
    type Due = ();
}

struct Observer<'a> {
    graph: &'a Graph,
    step_limit: u32,
    context: Context,
    /// The calls of the row under way, or of the way to its failure state.
    calls: &'a [Call],
    arrivals: Vec<Arrival>,
    has_failed: bool,
    is_at_limit: Cell<bool>,
}

impl<'a> Stepped<'a> {
    /// The machine and how its start ended.
    pub fn start(graph: &'a Graph, step_limit: Option<u32>, context: Context) -> (Self, End) {
        let observer = Observer {
            graph,
            step_limit: step_limit.unwrap_or(USUAL_STEP_LIMIT),
            context,
            calls: &graph.start,
            arrivals: Vec::new(),
            has_failed: false,
            is_at_limit: false.into(),
        };
        let mut machine = Self { instance: Configuration::created(graph.initial), observer };
        let end = machine.run();
        (machine, end)
    }

    pub fn leaf(&self) -> Name {
        self.observer.state(self.instance.state)
    }

    pub fn take_arrivals(&mut self) -> Vec<Arrival> {
        std::mem::take(&mut self.observer.arrivals)
    }

    pub fn fire(&mut self, event: Name) -> End {
        // A machine that the step limit has stopped first goes on with its chain.
        let caught_up = if self.instance.parked.is_some() { self.resume() } else { End::Rests };
        if caught_up != End::Rests {
            return caught_up;
        }
        let event = self.observer.graph.events.iter().position(|known| *known.name.text == *event);
        self.stepper().fire_event(event.expect("an event of the table"), ());
        self.run()
    }

    pub fn resume(&mut self) -> End {
        if self.instance.parked.is_some() {
            self.stepper().retry()
        } else {
            self.stepper().resume()
        }
        self.run()
    }

    /// The events that the state has rows for.
    pub fn fitting_events(&self) -> Vec<usize> {
        let groups = self.observer.graph.groups_of(self.instance.state).iter();
        groups.filter_map(|group| if let Trigger::Event(event) = group.trigger { Some(event) } else { None }).collect()
    }

    fn stepper(&mut self) -> Stepper<'_, Written, Values, Observer<'a>> {
        Stepper { graph: self.observer.graph, instance: &mut self.instance, host: &mut self.observer }
    }

    fn run(&mut self) -> End {
        let (graph, context) = (self.observer.graph, self.observer.context.clone());
        loop {
            match self.stepper().advance() {
                Question::Guard(row) if context.holds(graph.rows[row].written.index) => self.stepper().guard_holds(),
                Question::Guard(_) => self.stepper().guard_rejects(()),
                Question::Action(action) => self.call(action),
                Question::Between => {}
                Question::Rests | Question::Parked => break,
            }
        }
        match (self.observer.is_at_limit.take(), std::mem::take(&mut self.observer.has_failed)) {
            (true, _) => End::StepLimit,
            (false, true) => End::Fails,
            (false, false) => End::Rests,
        }
    }

    fn call(&mut self, action: ActionId) {
        let Observer { graph, context, .. } = &self.observer;
        let name = name(&graph.actions[action].name.text);
        let work = self.instance.work().expect("an action is part of a transition");
        let argument = match work.tasks.front() {
            // A plain machine's named undo has arguments of its own, which the stepper does not carry.
            Some(Task::Undo(_)) => argument(&self.observer.calls[self.observer.calls.len() - work.tasks.len()]),
            _ => *self.instance.arguments().expect("an attempt has arguments"),
        };
        if graph.kind == Kind::Infallible {
            context.act(name, argument);
        } else if context.attempt(name, argument).is_err() {
            return self.stepper().fail_action((), Mishap::Permanent);
        }
        self.stepper().complete();
    }
}

fn argument(call: &Call) -> Option<u8> {
    match &*call.written.arguments_text() {
        "" => None,
        "amount" => Some(PAYLOAD),
        constant => constant.parse().ok(),
    }
}

impl Observer<'_> {
    fn state(&self, state: StateId) -> Name {
        name(&self.graph.states[state].name.text)
    }
}

impl<'a> Host<Written, Values> for Observer<'a> {
    fn step_limit(&self) -> u32 {
        self.step_limit
    }

    fn arguments(&mut self, call: &Call, _: Option<&()>) -> Result<Option<u8>, ()> {
        Ok(argument(call))
    }

    fn deadline(&mut self, _: Alarm) -> Result<Option<()>, ()> {
        unreachable!("a plain machine has no timers")
    }

    fn name_call(&self, _: ActionId, _: Option<(StateId, &Option<u8>)>) -> u64 {
        unreachable!("a plain machine has no doubts")
    }

    fn cause(&self, obstacle: Obstacle) {
        self.is_at_limit.set(matches!(obstacle, Obstacle::Steps(_)));
    }

    fn hear(&mut self, news: News<'_, Values>, _: &Configuration<Values>) {
        let graph = self.graph;
        let row = |work: &Work<Values>| work.row.map(|row| &graph.rows[row]);
        let route = |edge: Option<&'a Failure>, work: &Work<Values>| {
            edge.map_or(&[][..], |edge| &edge.route(work.completed).calls)
        };
        self.has_failed |= matches!(news, News::Rejected(..) | News::Refused(..) | News::GaveUp(..));
        match news {
            News::Started(work) => self.calls = row(work).map_or(&[], |row| &row.calls),
            News::RowFailed(work, _) => self.calls = route(row(work).and_then(|row| row.on_error.as_ref()), work),
            News::Rejected(work, _) => {
                let group = row(work).and_then(|row| graph.group(row.source, row.trigger));
                self.calls = route(group.and_then(|group| group.on_reject.as_ref()), work);
            }
            News::Arrived(work) => {
                let after = self.context.script().asked.len();
                let within = work.arrival.and_then(|arrival| arrival.within).map(|parent| self.state(parent));
                let arrival = work.target().map(|target| Arrival { after, within, target: self.state(target) });
                self.arrivals.extend(arrival);
            }
            _ => {}
        }
    }
}
