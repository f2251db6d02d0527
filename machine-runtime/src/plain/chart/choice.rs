//! From a trigger to the rows that the lanes take.

use super::{Chart, Group, Id, Position, Row, Trigger};
use crate::plain::support::Miss;
use crate::plain::{Permit, Rejection};

/// What one lane has chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pick {
    pub source: Id,
    pub group: &'static Group,
    /// The row, or why none holds if the group then has a failure state.
    pub row: Result<&'static Row, Miss>,
}

impl Pick {
    /// The innermost region that it does not leave.
    fn home(self, chart: &Chart) -> Option<Id> {
        let way = self.row.map_or(self.group.on_reject.map(|(way, _)| way), |row| row.way);
        way.map_or(chart.node(self.source).region, |way| chart.home(chart.border(self.source, way)))
    }

    fn conflicts_with(self, chart: &Chart, other: Self) -> bool {
        chart.covers(self.home(chart), other.source) || chart.covers(other.home(chart), self.source)
    }
}

/// What the lanes make of a trigger from outside.
pub(super) struct Offer<const LANES: usize> {
    pub picks: [Option<Pick>; LANES],
    /// The first state in which no guard held, and why.
    refusal: (usize, Miss),
}

impl<const LANES: usize> Offer<LANES> {
    pub fn rejection(&self, chart: &'static Chart, event: usize) -> Rejection {
        chart.names.rejection(self.refusal.0, event, self.refusal.1)
    }

    fn first_row(&self) -> Option<(Id, &'static Row)> {
        self.picks.iter().flatten().find_map(|pick| Some((pick.source, pick.row.ok()?)))
    }
}

/// The code and the source of a guard give the first of its conditions that does not hold.
pub trait Guards: Fn(u32, usize) -> Option<Miss> {}

impl<F: Fn(u32, usize) -> Option<Miss>> Guards for F {}

impl<const LANES: usize, const MEMORIES: usize, const TIMERS: usize> Position<LANES, MEMORIES, TIMERS> {
    /// The first row of `group` whose guard holds.
    pub(super) fn choose(&self, chart: &Chart, source: Id, group: &'static Group, guards: &impl Guards) -> Pick {
        let mut miss = Miss::NO_ROW;
        let row = group.rows.iter().find(|row| {
            let not_in = row.in_test.filter(|(test, _)| !self.holds(chart, test)).map(|(_, condition)| Miss(condition));
            miss.holds(not_in.or_else(|| guards(row.guard?, source.into())))
        });
        Pick { source, group, row: row.ok_or(miss) }
    }

    /// Reads the guards of each lane that has a group for `trigger`, unless a lane inside it has one.
    pub(super) fn offer(&self, chart: &Chart, trigger: Trigger, guards: &impl Guards) -> Offer<LANES> {
        let mut offer = Offer { picks: [None; LANES], refusal: (self.state(), Miss::NO_ROW) };
        for (lane, state) in self.active() {
            let Some(group) = chart.node(state).group(trigger) else { continue };
            let takes_it_first = |(_, inner): (usize, Id)| {
                inner != state && chart.contains(state, inner) && chart.node(inner).group(trigger).is_some()
            };
            if chart.is_fork(state) && self.active().any(takes_it_first) {
                continue;
            }
            let pick = self.choose(chart, state, group, guards);
            if let Err(miss) = pick.row
                && (offer.refusal.1 == Miss::NO_ROW || miss == Miss::NEEDS_PAYLOAD)
            {
                offer.refusal = (state.into(), miss);
            }
            offer.picks[lane] = Some(pick).filter(|pick| pick.row.is_ok() || group.on_reject.is_some());
        }
        offer.picks = without_conflicts(chart, offer.picks);
        offer
    }

    /// Where the first row that `event` takes leads.
    ///
    /// # Errors
    ///
    /// If it takes none.
    pub fn target<const N: usize>(
        &self,
        chart: &'static Chart,
        event: usize,
        guards: impl Guards,
    ) -> Result<usize, Rejection> {
        let offer = self.offer(chart, event_trigger(event), &guards);
        let (source, row) = offer.first_row().ok_or_else(|| offer.rejection(chart, event))?;
        let Some(way) = row.way else { return Ok(source.into()) };
        let entered = self.entered_by::<N>(chart, chart.border(source, way), way.target, row.history);
        Ok(end_of_lane(chart, &entered, way.target).into())
    }

    pub fn permit(&self, chart: &'static Chart, event: usize, guards: impl Guards) -> Permit {
        let offer = self.offer(chart, event_trigger(event), &guards);
        chart.names.permit(offer.refusal.0, event, &offer.first_row().ok_or(offer.refusal.1))
    }
}

pub(super) fn event_trigger(event: usize) -> Trigger {
    Trigger::Event(Id::try_from(event).unwrap_or(Id::MAX))
}

/// The state that the lane of `target` is in once these are `entered`. It differs only through a history.
pub(super) fn end_of_lane(chart: &Chart, entered: &[Id], target: Id) -> Id {
    entered.iter().copied().rfind(|&state| chart.lane(state) == chart.lane(target)).unwrap_or(target)
}

/// Where one pick would leave the state of another, only the one with the lower priority is kept.
fn without_conflicts<const LANES: usize>(chart: &Chart, mut picks: [Option<Pick>; LANES]) -> [Option<Pick>; LANES] {
    if picks.iter().flatten().count() < 2 {
        return picks;
    }
    let rank = |pick: Pick| pick.row.ok().and_then(|row| row.priority).map_or(u64::MAX, u64::from);
    let mut kept = [None; LANES];
    while let Some((_, lane)) = (0..LANES).filter_map(|lane| Some((rank(picks[lane]?), lane))).min() {
        let pick = picks[lane].take();
        kept[lane] = pick.filter(|pick| !kept.iter().flatten().any(|&other| pick.conflicts_with(chart, other)));
    }
    kept
}
