//! A record's firings and transitions as the stepper's, and back.

use machine_step::configuration::{self as step, Reason};

use super::{Payload, Stored};
use crate::format::family::NoticeName;
use crate::format::lanes::{Cut, Detour, Scope};
use crate::format::record::{Attempt, Ending, Firing, Mark, RowName, RowRef, Task, Trigger, Work};
use crate::step::names::Names;

pub(super) fn read_firing(firing: Firing, names: &mut Names) -> step::Firing<Payload> {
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
        Trigger::Done => Reason::Done,
    };
    step::Firing { reason, left_out, progress, chain: firing.chain }
}

pub(super) fn write_firing(firing: step::Firing<Payload>, names: &Names) -> Firing {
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
        Reason::Arrival => Trigger::Arrival,
        Reason::Done => Trigger::Done,
    };
    Firing { trigger, marks, chain: firing.chain }
}

pub(super) fn read_work(work: Work, row: Option<&RowRef>, names: &mut Names) -> step::Work<Stored> {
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
        scope: read_scope(work.scope, names),
    }
}

pub(super) fn write_work(work: step::Work<Stored>, row: Option<RowRef>, names: &Names) -> Work {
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
        scope: write_scope(work.scope, names),
        ending: work.arrival.map_or(Ending::Abandon, |step::Arrival { target, within, auto_event }| Ending::Arrive {
            target: target.map(|state| names.state_name(state)),
            within: within.map(|state| names.state_name(state)),
            auto_event: auto_event.map(|event| names.event_name(event)),
        }),
    }
}

fn read_scope(Scope { home, entered, detour, cut }: Scope, names: &mut Names) -> step::Scope {
    step::Scope {
        home: home.map(|region| names.state(&region)),
        entered: entered.iter().map(|state| names.state(state)).collect(),
        detour: detour.map(|it| if it == Detour::TimedOut { step::Detour::TimedOut } else { step::Detour::Failed }),
        cut: cut.map(|cut| if cut == Cut::Stopped { step::Cut::Stopped } else { step::Cut::Interrupted }),
    }
}

fn write_scope(step::Scope { home, entered, detour, cut }: step::Scope, names: &Names) -> Scope {
    Scope {
        home: home.map(|region| names.state_name(region)),
        entered: entered.into_iter().map(|state| names.state_name(state)).collect(),
        detour: detour.map(|it| if it == step::Detour::TimedOut { Detour::TimedOut } else { Detour::Failed }),
        cut: cut.map(|cut| if cut == step::Cut::Stopped { Cut::Stopped } else { Cut::Interrupted }),
    }
}
