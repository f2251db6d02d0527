//! A breadth-first search that follows one action's effect.

use std::collections::HashSet;

use super::clusters::{Clusters, running};
use super::product::combinations;
use super::view::{Abilities, View};
use super::{Method, Scope, TooLong};
use crate::Mishap;
use crate::explore::{Explorer, Happening, Input, Position, Precision, Standing, Transition};
use crate::graph::{ActionId, ChildId, Details, Graph, Kind, RowId, StateId};

/// An exact search may have no end, so it gets at most this much of the budget.
const EXACT_BUDGET: usize = 200_000;
/// What the search for a path through all regions gets, once one through some of them is known.
const WHOLE_BUDGET: usize = 100_000;
/// With more combinations of states, that search is not even begun.
const LARGE_PRODUCT: usize = 100_000;
/// What each lane adds to the cost of a transition, where a position holds a whole configuration.
const COST_A_LANE: usize = 6;

/// What breaks a rule.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// The watched action starts while it is in effect.
    Twice,
    /// This action starts while the watched one is not in effect.
    Without(ActionId),
    /// This state is entered while the watched action is in effect.
    Dirty(StateId),
    /// The instance finishes while a child of this machine is live.
    Orphan(ChildId),
}

pub(super) struct Search<'a, D: Details> {
    pub graph: &'a Graph<D>,
    pub watched: Option<ActionId>,
    pub goal: Goal,
    pub scope: Scope,
    pub order: &'a dyn Fn(&mut [Input]),
    /// Where an instance is put from outside, in place of being created or adopted.
    pub from: Option<&'a Position>,
}

type Path = Vec<Transition>;

/// A position that has been reached, by the transition that led there.
struct Visit {
    transition: Transition,
    before: Option<usize>,
}

impl<D: Details> Search<'_, D> {
    pub fn run_by(&self, method: Method, budget: &mut usize) -> Result<Option<Path>, TooLong> {
        let Some(view) = self.view().filter(|_| method != Method::Whole) else { return self.run(budget) };
        let partial = Search { graph: &view.graph, ..*self };
        // The view lacks the effects of the other regions, so only a search that assumes them proves anything.
        let Some(rough) = partial.rough(budget)? else { return Ok(None) };
        if method == Method::Fastest
            && combinations(self.graph) <= LARGE_PRODUCT
            && let Ok(found) = with_share(budget, WHOLE_BUDGET, |share| self.run(share))
        {
            return Ok(found);
        }
        let exact = partial.make_exact(&rough, budget).ok().flatten();
        Ok(Some(view.translate(exact.unwrap_or(rough))))
    }

    /// The graph with only those regions that have a bearing on the goal, if it has others.
    fn view(&self) -> Option<View<'_, D>> {
        let graph = Some(self.graph).filter(|graph| graph.has_regions())?;
        let undo = self.watched.and_then(|action| graph.actions[action].undo);
        let needy = if let Goal::Without(needy) = self.goal { Some(needy) } else { None };
        let matters = |action: ActionId| {
            let names = [Some(action), graph.actions[action].undo];
            Some(action) == self.watched || [undo, needy].iter().any(|name| name.is_some() && names.contains(name))
        };
        let entered = if let Goal::Dirty(state) = self.goal { Some(state) } else { None };
        let followed = Clusters::of(graph).followed(graph, running(graph, &matters).into_iter().chain(entered));
        View::new(graph, &followed, &Abilities::all(graph, false), &matters)
    }

    pub fn run(&self, budget: &mut usize) -> Result<Option<Path>, TooLong> {
        self.rough(budget)?.map_or(Ok(None), |rough| self.make_exact(&rough, budget))
    }

    fn rough(&self, budget: &mut usize) -> Result<Option<Path>, TooLong> {
        let precision = if matches!(self.goal, Goal::Without(_)) { Precision::MustStand } else { Precision::MayStand };
        if self.is_given() { Ok(None) } else { self.shortest(precision, budget) }
    }

    fn make_exact(&self, rough: &[Transition], budget: &mut usize) -> Result<Option<Path>, TooLong> {
        match self.take_exactly(rough) {
            Some(path) => Ok(Some(path)),
            None => with_share(budget, EXACT_BUDGET, |share| self.shortest(Precision::Exact, share)),
        }
    }

    /// The engine runs an undo only for an effect, so one that undoes nothing else has what it needs.
    fn is_given(&self) -> bool {
        let (Goal::Without(undo), graph) = (self.goal, self.graph) else { return false };
        let mut undone = (0..graph.actions.len()).filter(|&action| graph.actions[action].undo == Some(undo));
        graph.kind == Kind::Durable && graph.actions[undo].is_undo && undone.all(|action| Some(action) == self.watched)
    }

    fn beginnings(&self, explorer: &Explorer<D>) -> Vec<Transition> {
        let Some(from) = self.from else {
            let mut beginnings = explorer.beginnings();
            let mut inputs: Vec<_> = beginnings.iter().map(|transition| transition.input).collect();
            inputs.dedup();
            (self.order)(&mut inputs);
            beginnings.sort_by_cached_key(|transition| inputs.iter().position(|&input| input == transition.input));
            return beginnings;
        };
        let input = Input::Adopt(from.state());
        vec![Transition { input, group: None, happenings: Vec::new(), to: explorer.take_up(from) }]
    }

    fn shortest(&self, precision: Precision, budget: &mut usize) -> Result<Option<Path>, TooLong> {
        let explorer = Explorer::new(self.graph, self.watched, precision);
        let (mut visits, mut seen) = (Vec::<Visit>::new(), HashSet::new());
        let mut cost = 1;
        let (mut current, mut options) = (None, self.beginnings(&explorer));
        loop {
            for mut transition in options {
                *budget = budget.checked_sub(cost + transition.happenings.len()).ok_or(TooLong)?;
                if self.cut_at_breach(&mut transition) {
                    let earlier = std::iter::successors(current, |&visit: &usize| visits[visit].before);
                    let mut path = vec![transition];
                    path.extend(earlier.map(|visit| visits[visit].transition.clone()));
                    path.reverse();
                    return Ok(Some(path));
                }
                if let Some(to) = transition.to.as_ref().filter(|to| self.counts(&transition) && !seen.contains(*to)) {
                    seen.insert(to.clone());
                    visits.push(Visit { transition, before: current });
                }
            }
            let next = current.map_or(0, |visit| visit + 1);
            let Some(position) = visits.get(next).and_then(|visit| visit.transition.to.as_ref()) else {
                return Ok(None);
            };
            if !self.graph.is_simple() {
                cost = COST_A_LANE * position.states().len();
            }
            let mut inputs = explorer.inputs(position);
            inputs.retain(|input| self.scope == Scope::Everything || !matches!(input, Input::Retry | Input::Resume));
            (self.order)(&mut inputs);
            options = inputs.into_iter().flat_map(|input| explorer.transitions(position, input)).collect();
            current = Some(next);
        }
    }

    /// The path with the same inputs, rows and failures, if that can be taken and breaks the rule too.
    fn take_exactly(&self, rough: &[Transition]) -> Option<Path> {
        let explorer = Explorer::new(self.graph, self.watched, Precision::Exact);
        let mut path = Path::new();
        for wanted in rough {
            let options = match path.last() {
                None => self.beginnings(&explorer),
                Some(last) => {
                    let position = last.to.as_ref().filter(|_| self.counts(last))?;
                    explorer.inputs(position).contains(&wanted.input).then_some(())?;
                    explorer.transitions(position, wanted.input)
                }
            };
            let is_same = |option: &Transition| option.input == wanted.input && turns(option).eq(turns(wanted));
            let mut transition = options.into_iter().find(is_same)?;
            let is_breach = self.cut_at_breach(&mut transition);
            path.push(transition);
            if is_breach {
                return Some(path);
            }
        }
        None
    }

    /// Ends the transition at the first happening that breaks the rule, and says whether there is one.
    fn cut_at_breach(&self, transition: &mut Transition) -> bool {
        let in_scope = &transition.happenings[..self.in_scope(transition)];
        let breach = in_scope.iter().position(|&happening| self.breaks_rule(happening));
        breach.inspect(|&breach| transition.happenings.truncate(breach + 1)).is_some()
    }

    fn breaks_rule(&self, happening: Happening) -> bool {
        match (self.goal, happening) {
            (Goal::Twice, Happening::Starts { action, watched, .. }) => {
                Some(action) == self.watched && watched != Standing::No
            }
            (Goal::Without(needy), Happening::Starts { action, undoes, in_rollback, watched, .. }) => {
                let undoes_it = undoes.is_some() && undoes == self.watched;
                let counts = self.scope == Scope::Everything || !in_rollback;
                action == needy && watched != Standing::Yes && !undoes_it && counts
            }
            (Goal::Dirty(state), Happening::Arrives { target: Some(leaf), within, watched }) => {
                let mut entered = self.graph.ancestry(leaf).take_while(|&outer| Some(outer) != within);
                watched != Standing::No && entered.any(|entered| entered == state)
            }
            (Goal::Dirty(goal), Happening::Enters { state, watched }) => state == goal && watched != Standing::No,
            (Goal::Orphan(goal), Happening::Orphans(child)) => child == goal,
            _ => false,
        }
    }

    fn counts(&self, transition: &Transition) -> bool {
        self.in_scope(transition) == transition.happenings.len()
    }

    /// How many of the transition's happenings come before the first that the scope leaves out.
    fn in_scope(&self, transition: &Transition) -> usize {
        let happenings = &transition.happenings;
        let is_left_out = |pair: &[Happening]| match *pair {
            [Happening::Starts { undoes, call, .. }, Happening::Fails { mishap, .. }] => {
                let may_have_undone_it = undoes.is_some() && undoes == self.watched && mishap != Mishap::Permanent;
                transition.input == Input::Create
                    || call.is_none()
                    || may_have_undone_it && matches!(self.goal, Goal::Without(_))
            }
            _ => false,
        };
        let first = happenings.windows(2).take_while(|_| self.scope == Scope::Ordinary).position(is_left_out);
        first.map_or(happenings.len(), |start| start + 1)
    }
}

/// Lets `search` spend no more than `most` of the budget.
fn with_share<R>(budget: &mut usize, most: usize, search: impl FnOnce(&mut usize) -> R) -> R {
    let share = most.min(*budget);
    let mut left = share;
    let found = search(&mut left);
    *budget -= share - left;
    found
}

/// The happenings at which a transition could have gone another way.
fn turns(transition: &Transition) -> impl Iterator<Item = Turn> {
    let mut call = None;
    transition.happenings.iter().filter_map(move |happening| match *happening {
        Happening::Guard { holds, .. } => Some(Turn::Guard(holds)),
        Happening::Fails { action, mishap } => Some(Turn::Fails(action, call, mishap)),
        Happening::Spawns(child) => Some(Turn::Spawns(child)),
        Happening::Takes(row) => Some(Turn::Takes(row)),
        Happening::Starts { call: started, .. } => {
            call = started;
            None
        }
        _ => None,
    })
}

#[derive(PartialEq)]
enum Turn {
    Guard(bool),
    Takes(RowId),
    Spawns(ChildId),
    Fails(ActionId, Option<usize>, Mishap),
}
