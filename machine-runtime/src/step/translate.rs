//! A record's body as the stepper's configuration, and back.

use std::mem::take;

use machine_step::configuration::{self as step, Configuration, Reason};
use machine_step::graph;

use super::names::Names;
use crate::format::event::IncomingEvent;
use crate::format::family::NoticeName;
use crate::format::journal::Cause;
use crate::format::json::Json;
use crate::format::record::{
    Attempt, Body, Doubt, Due, Effect, Ending, Firing, Mark, Name, Next, RowName, RowRef, Task, Timer, Trigger, Work,
};

/// The values of a stored instance.
#[derive(Clone, Debug)]
pub(super) struct Stored;

impl machine_step::Data for Stored {
    type Payload = Payload;
    type Arguments = Option<Json>;
    type Cause = Cause;
    type Due = Deadline;
}

#[derive(Clone, Debug)]
pub(super) struct Payload {
    pub incoming: IncomingEvent,
    pub is_letter: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Deadline {
    pub due: Due,
    /// The trigger as it was written when the timer was started.
    pub text: Name,
}

impl PartialEq for Deadline {
    fn eq(&self, other: &Self) -> bool {
        self.due == other.due
    }
}

/// Takes all that the stepper knows of out of `body`, with the stored name of the row under way.
pub(super) fn read(body: &mut Body, state: &str, names: &mut Names) -> (Configuration<Stored>, Option<RowRef>) {
    let was_moved = matches!(body.next, Some(Next::Resume));
    let mut row = None;
    let next = body.next.take().map(|next| match next {
        Next::Resume => step::Next::TakeUp,
        Next::Fire(firing) => step::Next::Fire(read_firing(firing, names)),
        Next::Work(work) if work.is_empty_step() => step::Next::Rest,
        Next::Work(mut work) => {
            row = work.row.take();
            step::Next::Work(Box::new(read_work(*work, row.as_ref(), names)))
        }
    });
    let timer = |timer: Timer| step::RunningTimer {
        alarm: names.alarm(&timer, was_moved),
        due: Deadline { due: timer.due, text: timer.text },
        spent: timer.spent,
    };
    let timers = take(&mut body.timers).into_iter().map(timer).collect();
    let mut doubts = take(&mut body.doubts);
    let effects = take(&mut body.effects).into_iter().map(|effect| read_effect(effect, &mut doubts, names)).collect();
    let announced = body.all_ended.iter().map(|name| graph::Trigger::AllEnded(names.child(name))).collect();
    let broods = body.children.iter().filter(|brood| brood.live > 0);
    let mut live: Vec<_> = broods.map(|brood| (names.child(&brood.name), brood.live)).collect();
    live.sort_unstable();
    let configuration = Configuration {
        live,
        main: step::Lane {
            next,
            announced,
            parked: body.parked.take(),
            ..step::Lane::resting_in(None, names.state(state))
        },
        timers,
        effects,
        doubts: doubts.into_iter().map(|Doubt { call, key }| step::Doubt { call, key }).collect(),
        last_key: body.serial,
        steps: body.chain.as_ref().map_or(0, |chain| chain.steps),
        by_timer: body.chain.as_ref().is_some_and(|chain| chain.by_timer),
        overdue: body.overdue,
        ..Configuration::resting_in(0)
    };
    (configuration, row)
}

/// Puts it back.
pub(super) fn write(instance: Configuration<Stored>, row: Option<RowRef>, names: &Names, body: &mut Body) {
    body.next = instance.main.next.map(|next| match next {
        step::Next::TakeUp => Next::Resume,
        step::Next::Rest => Next::Work(Box::new(Work::empty_step())),
        step::Next::Fire(firing) | step::Next::Choose { firing, .. } => Next::Fire(write_firing(firing, names)),
        step::Next::Work(work) => Next::Work(Box::new(write_work(*work, row, names))),
    });
    body.parked = instance.main.parked;
    let all_ended =
        |trigger| if let graph::Trigger::AllEnded(child) = trigger { Some(names.child_name(child)) } else { None };
    body.all_ended = instance.main.announced.into_iter().filter_map(all_ended).collect();
    for brood in &mut body.children {
        let live = instance.live.iter().find(|&&(child, _)| names.child_name(child) == brood.name);
        brood.live = live.map_or(0, |&(_, live)| live);
    }
    let timer = |step::RunningTimer { alarm, due: Deadline { due, text }, spent }: step::RunningTimer<Stored>| {
        let (key, state) = names.alarm_names(alarm);
        Timer { key, state, text, due, spent }
    };
    body.timers = instance.timers.into_iter().map(timer).collect();
    body.doubts = instance.doubts.into_iter().map(|step::Doubt { call, key }| Doubt { call, key }).collect();
    for step::Effect { action, undo, arguments, key, in_doubt, undo_in_doubt, .. } in instance.effects {
        let (action, undo) = (names.action_name(action), names.action_name(undo));
        body.effects.push(Effect { action, undo, arguments, key, in_doubt });
        body.doubts.extend(undo_in_doubt.map(|undo_key| Doubt { call: Doubt::undo_of(key), key: undo_key }));
    }
    body.serial = instance.last_key;
    body.overdue = instance.overdue;
    if body.chain.is_some() || instance.steps > 0 || instance.by_timer {
        let chain = body.chain.get_or_insert_default();
        chain.steps = instance.steps;
        chain.by_timer = instance.by_timer;
    }
}

fn read_effect(effect: Effect, doubts: &mut Vec<Doubt>, names: &mut Names) -> step::Effect<Stored> {
    let Effect { action, undo, arguments, key, in_doubt } = effect;
    let call = (!doubts.is_empty()).then(|| Doubt::undo_of(key));
    let doubt = doubts.iter().position(|doubt| Some(doubt.call) == call);
    let undo_in_doubt = doubt.map(|doubt| doubts.remove(doubt).key);
    step::Effect {
        action: names.action(&action),
        undo: names.action(&undo),
        arguments,
        key,
        in_doubt,
        undo_in_doubt,
        region: None,
    }
}

fn read_firing(firing: Firing, names: &mut Names) -> step::Firing<Payload> {
    let (mut left_out, mut progress, mut letter) = (Vec::new(), None, None);
    for mark in firing.marks {
        match mark {
            Mark::Skip(action) => left_out.push(names.action(&action)),
            Mark::Letter { is_kept } => letter = Some(is_kept),
            Mark::Done { row, calls } => {
                progress = Some(step::Progress { row: row.map(|row| names.row(row)), done: calls })
            }
            Mark::Twin(_) => {}
        }
    }
    let reason = match firing.trigger {
        Trigger::Creation => Reason::Creation,
        Trigger::Incoming(incoming) => match NoticeName::parse(&incoming.name) {
            Some(name) => {
                let (child, notice) = (names.child(name.child), name.notice());
                Reason::Notice { child, notice, payload: Payload { incoming, is_letter: true } }
            }
            None => Reason::Event {
                event: names.event(&incoming.name),
                payload: Payload { incoming, is_letter: letter.is_some() },
                is_kept: letter == Some(true),
            },
        },
        Trigger::AllEnded(child) => Reason::AllEnded(names.child(&child)),
        Trigger::AutoEvent(event) => Reason::AutoEvent(names.event(&event)),
        Trigger::Timer(key) => Reason::Timer(names.timer(&key)),
        Trigger::Arrival => Reason::Arrival,
    };
    step::Firing { reason, left_out, progress, chain: 0 }
}

fn write_firing(firing: step::Firing<Payload>, names: &Names) -> Firing {
    let mut marks: Vec<_> = firing.left_out.into_iter().map(|action| Mark::Skip(names.action_name(action))).collect();
    let done = |step::Progress { row, done }| Mark::Done { row: row.map(|row| names.row_name(row)), calls: done };
    marks.extend(firing.progress.map(done));
    let trigger = match firing.reason {
        Reason::Creation => Trigger::Creation,
        Reason::Event { payload, is_kept, .. } => {
            marks.extend(payload.is_letter.then_some(Mark::Letter { is_kept }));
            Trigger::Incoming(payload.incoming)
        }
        Reason::AutoEvent(event) => Trigger::AutoEvent(names.event_name(event)),
        Reason::Timer(timer) => Trigger::Timer(names.timer_key(timer)),
        Reason::Notice { payload, .. } => Trigger::Incoming(payload.incoming),
        Reason::AllEnded(child) => Trigger::AllEnded(names.child_name(child)),
        Reason::Arrival | Reason::Done => Trigger::Arrival,
    };
    Firing { trigger, marks }
}

fn read_work(work: Work, row: Option<&RowRef>, names: &mut Names) -> step::Work<Stored> {
    let twin = work.firing.marks.iter().find_map(|mark| if let Mark::Twin(twin) = mark { Some(*twin) } else { None });
    let task = |task| match task {
        Task::Act { action, arguments, undo } => {
            step::Task::Act { action: names.action(&action), arguments, undo: undo.map(|undo| names.action(&undo)) }
        }
        Task::Undo(undo) => step::Task::Undo(names.action(&undo)),
        Task::Rollback(first_key) => step::Task::Rollback(first_key),
        Task::Settle => step::Task::Settle,
        Task::Cancel(child) => step::Task::Cancel(names.child(&child)),
        Task::Skipped => step::Task::Skipped,
    };
    step::Work {
        tasks: work.tasks.into_iter().map(task).collect(),
        firing: read_firing(work.firing, names),
        row: row.map(|row| names.row_under_way(RowName { structure: row.structure, twin: twin.unwrap_or(0) })),
        completed: work.completed,
        first_key: work.first_key,
        attempt: work.attempt.map(|Attempt { action, key, undoes, failures, takeovers, in_doubt }| step::Attempt {
            action: names.action(&action),
            key,
            undoes,
            failures,
            takeovers,
            in_doubt,
        }),
        failure: work.failure,
        arrival: match work.ending {
            Ending::Arrive { target, within, auto_event } => Some(step::Arrival {
                target: target.map(|state| names.state(&state)),
                within: within.map(|state| names.state(&state)),
                auto_event: auto_event.map(|event| names.event(&event)),
            }),
            Ending::Abandon => None,
        },
        scope: step::Scope::default(),
    }
}

fn write_work(work: step::Work<Stored>, row: Option<RowRef>, names: &Names) -> Work {
    let mut firing = write_firing(work.firing, names);
    firing.marks.extend(work.row.map(|row| names.row_name(row).twin).filter(|&twin| twin > 0).map(Mark::Twin));
    let task = |task| match task {
        step::Task::<Stored>::Act { action, arguments, undo } => {
            Task::Act { action: names.action_name(action), arguments, undo: undo.map(|undo| names.action_name(undo)) }
        }
        step::Task::Undo(undo) => Task::Undo(names.action_name(undo)),
        step::Task::Rollback(first_key) => Task::Rollback(first_key),
        step::Task::Settle => Task::Settle,
        step::Task::Cancel(child) => Task::Cancel(names.child_name(child)),
        step::Task::Skipped => Task::Skipped,
    };
    Work {
        firing,
        row: row.filter(|_| work.row.is_some()),
        tasks: work.tasks.into_iter().map(task).collect(),
        completed: work.completed,
        first_key: work.first_key,
        attempt: work.attempt.map(|step::Attempt { action, key, undoes, failures, takeovers, in_doubt }| Attempt {
            action: names.action_name(action),
            key,
            undoes,
            failures,
            takeovers,
            in_doubt,
        }),
        failure: work.failure,
        ending: work.arrival.map_or(Ending::Abandon, |step::Arrival { target, within, auto_event }| Ending::Arrive {
            target: target.map(|state| names.state_name(state)),
            within: within.map(|state| names.state_name(state)),
            auto_event: auto_event.map(|event| names.event_name(event)),
        }),
    }
}
