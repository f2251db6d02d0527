//! A record's body as the stepper's configuration, and back.

mod lanes;
mod work;

use std::mem::take;

use machine_step::configuration::{self as step, Configuration};
use machine_step::graph::StateId;

use self::lanes::{Parts, read_lane, write_lane};
use self::work::{read_firing, write_firing};
use super::names::Names;
use crate::format::event::IncomingEvent;
use crate::format::journal::Cause;
use crate::format::json::Json;
use crate::format::lanes::Region;
use crate::format::record::{Body, Doubt, Due, Effect, Name, Next, RowRef, Timer};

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
    /// Boxed, since each lane has room for one, and lanes are moved often.
    pub incoming: Box<IncomingEvent>,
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

/// The stored name of the row that each lane has under way.
#[derive(Default)]
pub(super) struct RowsUnderWay {
    main: Option<RowRef>,
    regions: Vec<(StateId, RowRef)>,
}

impl RowsUnderWay {
    pub fn get(&self, region: Option<StateId>) -> Option<&RowRef> {
        let Some(region) = region else { return self.main.as_ref() };
        self.regions.iter().find(|(known, _)| *known == region).map(|(_, row)| row)
    }

    pub fn set(&mut self, region: Option<StateId>, row: Option<RowRef>) {
        self.take(region);
        match region {
            Some(region) => self.regions.extend(row.map(|row| (region, row))),
            None => self.main = row,
        }
    }

    fn take(&mut self, region: Option<StateId>) -> Option<RowRef> {
        let Some(region) = region else { return self.main.take() };
        Some(self.regions.swap_remove(self.regions.iter().position(|(known, _)| *known == region)?).1)
    }
}

/// Takes all that the stepper knows of out of `body`.
pub(super) fn read(body: &mut Body, state: &str, names: &mut Names) -> (Configuration<Stored>, RowsUnderWay) {
    let was_moved = matches!(body.next, Some(Next::Resume));
    let mut rows = RowsUnderWay::default();
    let main = Parts { next: body.next.take(), parked: body.parked.take(), backlog: take(&mut body.lanes.main) };
    let main = read_lane((None, names.state(state)), main, &mut rows, names);
    let region = |Region { name, state, next, parked, backlog }| {
        read_lane((Some(names.state(&name)), names.state(&state)), Parts { next, parked, backlog }, &mut rows, names)
    };
    let regions = take(&mut body.lanes.regions).into_iter().map(region).collect();
    let mut history: Vec<_> = take(&mut body.lanes.history).iter().map(|state| names.state(state)).collect();
    history.sort_unstable();
    let timer = |timer: Timer| step::RunningTimer {
        alarm: names.alarm(&timer, was_moved),
        due: Deadline { due: timer.due, text: timer.text },
        spent: timer.spent,
    };
    let timers = take(&mut body.timers).into_iter().map(timer).collect();
    let mut doubts = take(&mut body.doubts);
    let effects = take(&mut body.effects).into_iter().map(|effect| read_effect(effect, &mut doubts, names)).collect();
    let broods = body.children.iter().filter(|brood| brood.live > 0);
    let mut live: Vec<_> = broods.map(|brood| (names.child(&brood.name), brood.live)).collect();
    live.sort_unstable();
    let configuration = Configuration {
        live,
        main,
        regions,
        turn: 0,
        offer: body.lanes.offer.take().map(|firing| Box::new(read_firing(firing, names).into())),
        history,
        chain: body.chain.as_ref().map_or(0, |chain| chain.id),
        timers,
        effects,
        doubts: doubts.into_iter().map(|Doubt { call, key }| step::Doubt { call, key }).collect(),
        last_key: body.serial,
        steps: body.chains().map(|chain| chain.steps).max().unwrap_or(0),
        by_timer: body.chains().any(|chain| chain.by_timer),
        overdue: body.overdue,
    };
    (configuration, rows)
}

/// Puts it back.
pub(super) fn write(instance: Configuration<Stored>, mut rows: RowsUnderWay, names: &Names, body: &mut Body) {
    Parts { next: body.next, parked: body.parked, backlog: body.lanes.main } =
        write_lane(instance.main, &mut rows, names);
    let was_fork = |state: &Name| body.lanes.forks.contains(state);
    let forks = instance.regions.iter().map(|lane| (names.is_fork(lane.state), names.state_name(lane.state)));
    let forks = forks.filter(|(is_fork, state)| is_fork.unwrap_or_else(|| was_fork(state)));
    body.lanes.forks = forks.map(|(_, state)| state).collect();
    for lane in instance.regions {
        let (name, state) = (names.state_name(lane.region.unwrap_or(lane.state)), names.state_name(lane.state));
        let Parts { next, parked, backlog } = write_lane(lane, &mut rows, names);
        body.lanes.regions.push(Region { name, state, next, parked, backlog });
    }
    body.lanes.offer = instance.offer.map(|offer| write_firing(offer.firing, names));
    body.lanes.history = instance.history.into_iter().map(|state| names.state_name(state)).collect();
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
    for step::Effect { action, undo, arguments, key, in_doubt, undo_in_doubt, region } in instance.effects {
        let (action, undo) = (names.action_name(action), names.action_name(undo));
        let region = region.map(|region| names.state_name(region));
        body.effects.push(Effect { action, undo, arguments, key, in_doubt, region });
        body.doubts.extend(undo_in_doubt.map(|undo_key| Doubt { call: Doubt::undo_of(key), key: undo_key }));
    }
    body.serial = instance.last_key;
    body.overdue = instance.overdue;
    if body.chains().next().is_none() && (instance.steps > 0 || instance.by_timer) {
        body.chain.get_or_insert_default();
    }
    for chain in body.chain.iter_mut().chain(&mut body.lanes.chains) {
        chain.steps = instance.steps;
        chain.by_timer = instance.by_timer;
    }
}

fn read_effect(effect: Effect, doubts: &mut Vec<Doubt>, names: &mut Names) -> step::Effect<Stored> {
    let Effect { action, undo, arguments, key, in_doubt, region } = effect;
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
        region: region.map(|region| names.state(&region)),
    }
}
