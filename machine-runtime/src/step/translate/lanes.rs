//! One lane of a record as the stepper's, and back.

use machine_step::configuration as step;
use machine_step::graph::{StateId, Trigger};

use super::work::{read_firing, read_work, write_firing, write_work};
use super::{RowsUnderWay, Stored};
use crate::format::journal::Cause;
use crate::format::lanes::{Backlog, Condition, Queued};
use crate::format::record::{Next, Work};
use crate::step::names::Names;

/// All of a lane but where it is.
pub(super) struct Parts {
    pub next: Option<Next>,
    pub parked: Option<Cause>,
    pub backlog: Backlog,
}

pub(super) fn read_lane(
    (region, state): (Option<StateId>, StateId),
    Parts { next, parked, backlog }: Parts,
    rows: &mut RowsUnderWay,
    names: &mut Names,
) -> step::Lane<Stored> {
    let next = next.map(|next| match next {
        Next::Resume => step::Next::TakeUp,
        Next::Fire(firing) => step::Next::Fire(read_firing(firing, names)),
        Next::Work(work) if work.is_empty_step() => step::Next::Rest,
        Next::Work(mut work) => {
            let row = work.row.take();
            let work = read_work(*work, row.as_ref(), names);
            rows.set(region, row);
            step::Next::Work(Box::new(work))
        }
    });
    if backlog.is_empty() {
        return step::Lane { next, parked, ..step::Lane::resting_in(region, state) };
    }
    let mut triggers = |conditions: Vec<Condition>| {
        let trigger = |condition| match condition {
            Condition::Arrival => Trigger::Arrival,
            Condition::Done => Trigger::Done,
            Condition::AllEnded(child) => Trigger::AllEnded(names.child(&child)),
        };
        conditions.into_iter().map(trigger).collect()
    };
    let (waiting, announced) = (triggers(backlog.waiting), triggers(backlog.announced));
    let queued = backlog.queued.map(|queued| {
        let Queued { firing, row, rejection, home } = *queued;
        let (firing, home) = (read_firing(firing, names), home.map(|home| names.state(&home)));
        Box::new(step::Pick { firing, row: names.row(row), rejection, home })
    });
    let set_aside = backlog.set_aside.into_iter().map(|firing| read_firing(firing, names)).collect();
    step::Lane { region, state, next, parked, queued, set_aside, waiting, is_woken: backlog.is_woken, announced }
}

pub(super) fn write_lane(lane: step::Lane<Stored>, rows: &mut RowsUnderWay, names: &Names) -> Parts {
    let next = lane.next.map(|next| match next {
        step::Next::TakeUp => Next::Resume,
        step::Next::Rest => Next::Work(Box::new(Work::empty_step())),
        step::Next::Fire(firing) | step::Next::Choose { firing, .. } => Next::Fire(write_firing(firing, names)),
        step::Next::Work(work) => Next::Work(Box::new(write_work(*work, rows.take(lane.region), names))),
    });
    let conditions = |triggers: Vec<Trigger>| {
        let condition = |trigger| match trigger {
            Trigger::Done => Condition::Done,
            Trigger::AllEnded(child) => Condition::AllEnded(names.child_name(child)),
            _ => Condition::Arrival,
        };
        triggers.into_iter().map(condition).collect()
    };
    let queued = lane.queued.map(|pick| {
        let step::Pick { firing, row, rejection, home } = *pick;
        let (firing, home) = (write_firing(firing, names), home.map(|home| names.state_name(home)));
        Box::new(Queued { firing, row: names.row_name(row), rejection, home })
    });
    let backlog = Backlog {
        queued,
        set_aside: lane.set_aside.into_iter().map(|firing| write_firing(firing, names)).collect(),
        waiting: conditions(lane.waiting),
        is_woken: lane.is_woken,
        announced: conditions(lane.announced),
    };
    Parts { next, parked: lane.parked, backlog }
}
