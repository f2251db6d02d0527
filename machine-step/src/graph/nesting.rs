//! How states, regions and forks lie in one another.
//!
//! A lane is named by its region, and the main lane by `None`.

use super::{ActionId, Call, Callee, Details, Failure, Graph, Group, RowId, StateId};

/// What a move leaves and enters: all that is inside a state, or inside just one of its regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Border {
    /// The innermost state that is not left.
    pub within: Option<StateId>,
    /// If that is a fork whose other regions stay as they are, the region that does not.
    pub only: Option<StateId>,
}

impl Border {
    pub(crate) const AROUND_ALL: Self = Self { within: None, only: None };
}

impl<D: Details> Graph<D> {
    /// Whether `state` has regions.
    #[must_use]
    pub fn is_fork(&self, state: StateId) -> bool {
        self.states.get(state).is_some_and(|state| !state.regions.is_empty())
    }

    /// Whether `state` is a region.
    #[must_use]
    pub fn is_region(&self, state: StateId) -> bool {
        self.parent(state).is_some_and(|parent| self.is_fork(parent))
    }

    pub(crate) fn parent(&self, state: StateId) -> Option<StateId> {
        self.states.get(state)?.parent
    }

    /// Whether `state` is `outer`, or lies in it.
    #[must_use]
    pub fn contains(&self, outer: StateId, state: StateId) -> bool {
        let mut inner = Some(state);
        while let Some(state) = inner {
            if state == outer {
                return true;
            }
            inner = self.parent(state);
        }
        false
    }

    /// The innermost region that `state` is or lies in.
    #[must_use]
    pub fn region_of(&self, state: StateId) -> Option<StateId> {
        if self.survey.has_regions { self.ancestry(state).find(|&outer| self.is_region(outer)) } else { None }
    }

    /// What the main lane is in while `state` is active: the outermost fork around it, or else itself.
    #[must_use]
    pub fn outermost(&self, state: StateId) -> StateId {
        self.ancestry(state).filter(|&outer| self.is_fork(outer)).last().unwrap_or(state)
    }

    /// `state` and its parents, from the inside out, as far as its region.
    pub fn in_lane(&self, state: StateId) -> impl Iterator<Item = StateId> {
        let outer = |&state: &StateId| self.parent(state).filter(|&parent| !self.is_fork(parent));
        std::iter::successors((state < self.states.len()).then_some(state), outer)
    }

    /// Whether the lane `inner` is `outer`, or lies in it.
    #[must_use]
    pub fn covers(&self, outer: Option<StateId>, inner: Option<StateId>) -> bool {
        outer.is_none_or(|outer| inner.is_some_and(|inner| self.contains(outer, inner)))
    }

    /// The child of `parent` that `state` is or lies in.
    pub(crate) fn child_towards(&self, parent: Option<StateId>, state: StateId) -> Option<StateId> {
        self.ancestry(state).find(|&outer| self.states[outer].parent == parent)
    }

    /// Whether two states lie in different regions of one fork.
    #[must_use]
    pub fn are_concurrent(&self, left: StateId, right: StateId) -> bool {
        let common = self.ancestry(left).find(|&outer| self.contains(outer, right));
        common.is_some_and(|common| self.is_fork(common) && common != left && common != right)
    }

    /// The border of a move from `source` to `target` that does not leave `within`.
    #[must_use]
    pub fn border(&self, source: StateId, within: Option<StateId>, target: StateId) -> Border {
        let region = within.filter(|&within| self.is_fork(within)).and_then(|_| self.child_towards(within, source));
        Border { within, only: region.filter(|&region| self.contains(region, target)) }
    }

    /// Whether a move with this border leaves `state` if it is active.
    #[must_use]
    pub fn is_inside(&self, state: StateId, border: Border) -> bool {
        match (border.only, border.within) {
            (Some(region), _) => self.contains(region, state),
            (None, Some(within)) => state != within && self.contains(within, state),
            (None, None) => true,
        }
    }

    /// The innermost lane that outlasts a move with this border.
    #[must_use]
    pub fn home(&self, border: Border) -> Option<StateId> {
        border.only.or_else(|| self.region_of(border.within?))
    }

    /// The same for a row.
    #[must_use]
    pub fn home_of(&self, row: RowId) -> Option<StateId> {
        let row = &self.rows[row];
        match row.target {
            Some(target) => self.home(self.border(row.source, row.within, target)),
            None => self.region_of(row.source),
        }
    }

    /// Whether the row leaves the region of its source for an outer lane, and so stops the other regions.
    #[must_use]
    pub fn leaves_region(&self, row: RowId) -> bool {
        self.home_of(row) != self.region_of(self.rows[row].source)
    }

    /// Whether a move leaves or enters a region.
    pub(crate) fn crosses(&self, source: StateId, within: Option<StateId>, target: StateId) -> bool {
        let way = |end| self.ancestry(end).take_while(move |&state| Some(state) != within);
        self.survey.has_regions && way(source).chain(way(target)).chain(within).any(|state| self.is_fork(state))
    }

    /// The same for the way from `source` to a failure state.
    #[must_use]
    pub fn edge_crosses(&self, source: StateId, edge: &Failure<D>) -> bool {
        self.crosses(source, edge.routes[0].within, edge.target)
    }

    /// Whether the row's exits and entries depend on more than its source, so that the stepper lists them: it enters a
    /// history, or it or one of its failure edges leaves or enters a region.
    #[must_use]
    pub fn is_composed(&self, row: RowId) -> bool {
        self.rows.get(row).is_some_and(|row| {
            row.history.is_some()
                || self.survey.has_regions
                    && (row.target.is_some_and(|target| self.crosses(row.source, row.within, target))
                        || row.on_error.iter().chain(&row.on_timeout).any(|edge| self.edge_crosses(row.source, edge)))
        })
    }

    /// The group that `row` is part of.
    #[must_use]
    pub fn group_of(&self, row: RowId) -> &Group<D> {
        &self.groups[self.groups.partition_point(|group| group.rows.end <= row)]
    }

    /// The row's own calls, in a graph that has regions or history.
    #[must_use]
    pub fn own_calls(&self, row: RowId) -> &[Call<D>] {
        &self.rows[row].calls[self.rows[row].own_calls.clone()]
    }

    /// Whether only the rows and states of this lane, and of those in it, run `action`.
    #[must_use]
    pub fn is_confined(&self, action: ActionId, region: Option<StateId>) -> bool {
        let Some(region) = region else { return true };
        let runs = |calls: &[Call<D>]| calls.iter().any(|call| call.callee == Callee::Action(action));
        let mut states = self.states.iter().enumerate().filter(|(_, state)| runs(&state.entry) || runs(&state.exit));
        let mut rows = (0..self.rows.len()).filter(|&row| runs(self.own_calls(row)));
        states.all(|(state, _)| self.contains(region, state))
            && rows.all(|row| self.covers(Some(region), self.home_of(row)))
    }
}
