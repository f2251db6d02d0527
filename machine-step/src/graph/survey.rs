//! What the stepper would otherwise work out from the whole graph at each step.

use super::{Details, Graph, Kind, StateId, Trigger};

/// Facts that follow from the rest of a graph.
#[derive(Clone, Debug)]
pub struct Survey {
    pub(crate) has_regions: bool,
    has_interrupts: bool,
    /// Whether any row waits for `done` or `all_ended`.
    pub(crate) has_conditions: bool,
    /// The parents and regions whose last child a row enters, ascending.
    pub(crate) shallow: Vec<StateId>,
    /// The states whose last leaves a row enters, ascending.
    pub(crate) deep: Vec<StateId>,
    /// Each region with each event or notice that a state in it has rows for or defers, ascending.
    concerns: Vec<(StateId, Trigger)>,
    /// From this state on, each stands for regions that a search does not follow.
    pub(crate) first_unseen: StateId,
}

impl Survey {
    pub(super) const SIMPLE: Self = Self {
        has_regions: false,
        has_interrupts: false,
        has_conditions: false,
        shallow: Vec::new(),
        deep: Vec::new(),
        concerns: Vec::new(),
        first_unseen: StateId::MAX,
    };
}

impl<D: Details> Graph<D> {
    /// Fills in [`survey`](Self::survey). A graph's maker calls it last.
    pub fn link(&mut self) {
        let has_regions = self.states.iter().any(|state| !state.regions.is_empty());
        let mut survey = Survey { has_regions, ..Survey::SIMPLE };
        for row in &self.rows {
            survey.has_interrupts |= row.interrupts && self.kind == Kind::Durable;
            survey.has_conditions |= matches!(row.trigger, Trigger::Done | Trigger::AllEnded(_));
            match row.history {
                Some(history) if history.is_deep => survey.deep.push(history.state),
                Some(history) if self.is_fork(history.state) => {
                    survey.shallow.extend(&self.states[history.state].regions)
                }
                Some(history) => survey.shallow.push(history.state),
                None => {}
            }
        }
        for (id, state) in self.states.iter().enumerate().take_while(|_| has_regions) {
            let triggers = self.groups_of(id).iter().flat_map(|group| match group.trigger {
                Trigger::Ended(child) | Trigger::Parked(child) | Trigger::AllEnded(child) => {
                    [Trigger::Ended(child), Trigger::Parked(child)]
                }
                trigger => [trigger; 2],
            });
            for trigger in triggers.chain(state.defer.iter().map(|&event| Trigger::Event(event))) {
                let regions = self.ancestry(id).filter(|&outer| self.is_region(outer));
                survey.concerns.extend(regions.map(|region| (region, trigger)));
            }
        }
        put_in_order(&mut survey.shallow);
        put_in_order(&mut survey.deep);
        put_in_order(&mut survey.concerns);
        self.survey = survey;
    }

    /// Whether it has no regions, interrupts, history or children.
    #[must_use]
    pub fn is_simple(&self) -> bool {
        !self.is_concurrent() && !self.has_history() && self.children.is_empty()
    }

    /// Whether anything can happen to an instance while one of its rows is under way.
    #[must_use]
    pub fn is_concurrent(&self) -> bool {
        self.survey.has_regions || self.survey.has_interrupts
    }

    /// Whether any state has regions.
    #[must_use]
    pub fn has_regions(&self) -> bool {
        self.survey.has_regions
    }

    /// Whether any row enters a history.
    #[must_use]
    pub fn has_history(&self) -> bool {
        !self.survey.shallow.is_empty() || !self.survey.deep.is_empty()
    }

    pub(crate) fn is_unseen(&self, state: StateId) -> bool {
        state >= self.survey.first_unseen
    }

    /// Whether any state in `region` has rows for `trigger`, or defers it. Any row for a child stands for its notices.
    #[must_use]
    pub fn concerns(&self, region: StateId, trigger: Trigger) -> bool {
        self.survey.concerns.binary_search(&(region, trigger)).is_ok()
    }
}

fn put_in_order<T: Ord>(items: &mut Vec<T>) {
    items.sort_unstable();
    items.dedup();
}
