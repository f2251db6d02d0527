//! Random tables with regions and history, compiled as plain and async machines, beside the stepper.

use std::cell::Cell;
use std::fmt::Write;

use fastrand::Rng;
use machine_graph::Graph;
use machine_graph::graph::{Call, Kind, Trigger, Written};
use machine_random_tables::chart::Chart;
use machine_random_tables::survey::{Tally, survey};
use machine_step::configuration::Alarm;
use machine_step::graph::{ActionId, StateId};
use machine_step::{Configuration, Data, Host, Mishap, News, Obstacle, Question, Stepper};

use crate::machines::{self, CHART_SEEDS};
use crate::script::{Asked, Context, End, Mood};

const WALKS: usize = 40;
const MOVES: usize = 15;
const ENOUGH_CHARTS: u64 = 24;
/// What each chart's header says.
const STEP_LIMIT: u32 = 12;

#[test]
fn a_compiled_machine_with_regions_and_history_does_what_the_stepper_does() {
    survey("COMPILED_CHARTS", CHART_SEEDS, ENOUGH_CHARTS, |seed, tally| {
        let ((chart, graph), mut rng) = (Chart::to_compile(seed), Rng::with_seed(seed));
        let names: Vec<_> = graph.actions.iter().map(|action| &*action.name.to_string().leak()).collect();
        tally.note_all([
            ("history", graph.has_history()),
            ("an `in(..)`", graph.rows.iter().any(|row| row.in_guard.is_some())),
            ("regions in a region", graph.states.iter().filter(|state| !state.regions.is_empty()).count() > 1),
        ]);
        (0..WALKS)
            .try_for_each(|_| walk(seed, &graph, &names, &mut rng, tally))
            .map_err(|story| format!("{chart}{story}"))
    });
}

fn walk(seed: u64, graph: &Graph, names: &[&'static str], rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let (script_seed, mood) = (rng.u64(..), Mood::Fickle { percent_failing: rng.u32(..40) });
    let [context, stepped_context] = [(); 2].map(|()| Context::new(script_seed, mood, None));
    let instance = Configuration::created(graph.initial);
    let mut stepped = Stepped { graph, names, instance, context: stepped_context, outcome: Outcome::default() };
    let (compiled, end) = (machines::start_chart(seed, context.clone()), stepped.run());
    let mut story = String::new();
    let mut compare = |call: &str, seen: (End, Vec<String>), stepped_end, stepped: &Stepped| {
        let asked = |context: &Context| -> Vec<Asked> { std::mem::take(&mut context.script().asked) };
        let (seen, expected) = ((seen, asked(&context)), ((stepped_end, stepped.leaves()), asked(&stepped.context)));
        _ = writeln!(story, "> {call}: {seen:?}");
        if seen == expected { Ok(()) } else { Err(format!("{story}but the stepper: {expected:?}")) }
    };
    let Some(mut compiled) = compiled else {
        return compare("start", (if end == End::Rests { End::Fails } else { end }, stepped.leaves()), end, &stepped);
    };
    compare("start", (End::Rests, compiled.leaves()), end, &stepped)?;
    for _ in 0..MOVES {
        let groups = stepped.instance.lanes().flat_map(|lane| graph.groups_of(lane.state));
        let events = groups.filter_map(|group| if let Trigger::Event(it) = group.trigger { Some(it) } else { None });
        let event = rng.choice(events.collect::<Vec<_>>()).filter(|_| rng.u32(..10) > 0);
        let (call, end) = match event.or_else(|| rng.choice(0..graph.events.len())).filter(|_| rng.u32(..8) > 0) {
            Some(event) => {
                stepped.stepper().fire_event(event, ());
                (&*graph.events[event].name.text, compiled.fire_named(&graph.events[event].name.text))
            }
            None => {
                let Some(end) = compiled.try_resume() else { continue };
                stepped.stepper().resume();
                ("resume", end)
            }
        };
        let stepped_end = stepped.run();
        tally.note_rare("a row that was cut", std::mem::take(&mut stepped.outcome.has_cut));
        compare(call, (end, compiled.leaves()), stepped_end, &stepped)?;
    }
    Ok(())
}

struct Stepped<'a> {
    graph: &'a Graph,
    /// Of the actions.
    names: &'a [&'static str],
    instance: Configuration<NoValues>,
    context: Context,
    outcome: Outcome,
}

impl Stepped<'_> {
    fn stepper(&mut self) -> Stepper<'_, Written, NoValues, Outcome> {
        Stepper { graph: self.graph, instance: &mut self.instance, host: &mut self.outcome }
    }

    fn leaves(&self) -> Vec<String> {
        let leaves = self.instance.lanes().map(|lane| lane.state).filter(|&state| !self.graph.is_fork(state));
        leaves.map(|state| self.graph.states[state].name.to_string()).collect()
    }

    fn run(&mut self) -> End {
        let (graph, context) = (self.graph, self.context.clone());
        loop {
            match self.stepper().advance() {
                Question::Guard(row) if context.holds(graph.rows[row].written.index) => self.stepper().guard_holds(),
                Question::Guard(_) => self.stepper().guard_rejects(()),
                Question::Action(action) if graph.kind == Kind::Infallible => {
                    context.act(self.names[action], None);
                    self.stepper().complete();
                }
                Question::Action(action) => match context.attempt(self.names[action], None) {
                    Ok(()) => drop(self.stepper().complete()),
                    Err(()) => self.stepper().fail_action((), Mishap::Permanent),
                },
                Question::Between => {}
                Question::Rests | Question::Parked => break,
            }
        }
        match (self.outcome.is_at_limit.take(), std::mem::take(&mut self.outcome.has_failed)) {
            (true, _) => End::StepLimit,
            (false, true) => End::Fails,
            (false, false) => End::Rests,
        }
    }
}

#[derive(Clone, Debug)]
struct NoValues;

impl Data for NoValues {
    type Payload = ();
    type Arguments = ();
    type Cause = ();
    type Due = ();
}

#[derive(Default)]
struct Outcome {
    has_failed: bool,
    has_cut: bool,
    is_at_limit: Cell<bool>,
}

impl Host<Written, NoValues> for Outcome {
    fn step_limit(&self) -> u32 {
        STEP_LIMIT
    }

    fn arguments(&mut self, _: &Call, _: Option<&()>) -> Result<(), ()> {
        Ok(())
    }

    fn deadline(&mut self, _: Alarm) -> Result<Option<()>, ()> {
        unreachable!("no plain chart has timers")
    }

    fn name_call(&self, _: ActionId, _: Option<(StateId, &())>) -> u64 {
        unreachable!("a plain machine has no doubts")
    }

    fn cause(&self, obstacle: Obstacle) {
        self.is_at_limit.set(self.is_at_limit.get() || matches!(obstacle, Obstacle::Steps(_)));
    }

    fn hear(&mut self, news: News<'_, NoValues>, _: &Configuration<NoValues>) {
        self.has_failed |= matches!(news, News::Rejected(..) | News::Refused(..) | News::GaveUp(..));
        self.has_cut |= matches!(news, News::Cut(..) | News::Discarded(..));
    }
}
