//! Where an instance is between two transitions, and how much of that a search tells apart.

use super::recorder::{Abstract, Setback, Sort};
use super::snapshot::Snapshot;
use crate::Data;
use crate::configuration::{Alarm, Configuration, Effect, Firing, Lane, Next, Reason, RunningTimer};
use crate::graph::{ActionId, Call, Callee, Details, Graph, Group, StateId, TimerId, Trigger};

/// With more timers that fire once and matter to the watched action, all are taken to repeat: each doubles the search.
const ONE_SHOT_TIMERS: usize = 8;
/// More effects of the watched action than this are not counted.
const DEPTH: usize = 16;

/// How much of a position is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// All of it, so each path is one that can be taken. A loop that piles up effects has no end of positions.
    Exact,
    /// The state and what fires next, and which timers have fired. Any undo may have something to undo.
    NoEffects,
    /// Few positions, with every path that can be taken among theirs. The watched action stands whenever it might.
    MayStand,
    /// The same, but the watched action stands only when it must.
    MustStand,
}

/// An instance between two transitions, or where things happen at once between two answers, with no values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    state: StateId,
    next: Option<Firing<()>>,
    is_parked: bool,
    /// The `after(..)` timers that have fired, ascending.
    spent: Vec<TimerId>,
    effects: Vec<BareEffect>,
    /// Whether the watched action is in effect with no undo.
    is_lasting: bool,
    /// Whether the watched action has more effects than are counted.
    is_deep: bool,
    pub(super) start: Start,
    /// All but its timers, in a graph that is not simple.
    snapshot: Option<Snapshot>,
}

/// How a fallible plain machine's `start` is going. It gives no machine if anything in its chain has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Start {
    Over,
    UnderWay,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct BareEffect {
    action: ActionId,
    undo: ActionId,
    maybe_undone: bool,
}

impl Position {
    /// The position of an instance that rests. `is_lasting` says that the watched action is in effect with no undo.
    #[must_use]
    pub fn resting<D: Details, T: Data>(graph: &Graph<D>, instance: &Configuration<T>, is_lasting: bool) -> Self {
        let snapshot = (!graph.is_simple() || !instance.regions.is_empty()).then(|| Snapshot::resting(instance));
        Self { snapshot, ..Self::outline(graph, instance, is_lasting) }
    }

    fn outline<D: Details, T: Data>(graph: &Graph<D>, instance: &Configuration<T>, is_lasting: bool) -> Self {
        let fires_once = |timer: &RunningTimer<T>| match timer.alarm {
            Alarm::Timer(id) if timer.spent && graph.timers.get(id).is_some_and(|id| !id.follows_context) => Some(id),
            _ => None,
        };
        let mut spent: Vec<_> = instance.timers.iter().filter_map(fires_once).collect();
        spent.sort_unstable();
        let bare = |&Effect { action, undo, undo_in_doubt, .. }: &Effect<T>| BareEffect {
            action,
            undo,
            maybe_undone: undo_in_doubt.is_some(),
        };
        let effects = instance.effects.iter().take_while(|_| graph.is_simple()).map(bare).collect();
        Self { spent, effects, is_lasting, ..Self::at(instance.main.state) }
    }

    /// The position of an instance that rests in `state`, and of which nothing else is so.
    pub(crate) fn at(state: StateId) -> Self {
        let (spent, effects) = (Vec::new(), Vec::new());
        Self {
            state,
            next: None,
            is_parked: false,
            spent,
            effects,
            is_lasting: false,
            is_deep: false,
            start: Start::Over,
            snapshot: None,
        }
    }

    pub(super) fn of<D: Details>(graph: &Graph<D>, instance: Configuration<Abstract>, is_lasting: bool) -> Self {
        let mut position = Self::outline(graph, &instance, is_lasting);
        position.next = instance.firings().next().cloned();
        position.is_parked = instance.cause().is_some();
        if !graph.is_simple() {
            position.next = position.next.or_else(|| instance.duty(graph).map(|_| Reason::Arrival.into()));
            position.snapshot = Some(Snapshot::of(graph, instance));
        }
        position
    }

    /// The same instance, at rest in the states of another version, with no effect that has an undo. `None` if that
    /// lacks one of the states that it is in.
    #[must_use]
    pub fn carried_over(
        &self,
        state: impl Fn(StateId) -> Option<StateId>,
        timer: impl Fn(TimerId) -> Option<TimerId>,
    ) -> Option<Self> {
        let mut spent: Vec<_> = self.spent.iter().filter_map(|&spent| timer(spent)).collect();
        spent.sort_unstable();
        let mut carried =
            Self { spent, is_lasting: self.is_lasting, start: self.start, ..Self::at(state(self.state)?) };
        if let Some(instance) = self.instance() {
            let lane = |lane: &Lane<Abstract>| Some(Lane::resting_in(lane.region.and_then(&state), state(lane.state)?));
            carried.snapshot = Some(Snapshot::as_it_is(Configuration {
                regions: instance.regions.iter().map(lane).collect::<Option<_>>()?,
                history: instance.history.iter().filter_map(|&child| state(child)).collect(),
                live: instance.live.clone(),
                ..Configuration::resting_in(carried.state)
            }));
        }
        Some(carried)
    }

    pub(crate) fn forget_timers(&mut self, is_forgotten: impl Fn(TimerId) -> bool) {
        self.spent.retain(|&timer| !is_forgotten(timer));
    }

    pub(super) fn instance(&self) -> Option<&Configuration<Abstract>> {
        self.snapshot.as_ref().map(|snapshot| &*snapshot.instance)
    }

    /// The state of each lane, the main one first.
    #[must_use]
    pub fn states(&self) -> Vec<StateId> {
        self.instance().map_or_else(|| vec![self.state], |instance| instance.lanes().map(|lane| lane.state).collect())
    }

    /// Those whose triggerless rows wait for an `in(..)`.
    pub(crate) fn waiting(&self) -> Vec<StateId> {
        let lanes = self.instance().into_iter().flat_map(Configuration::lanes);
        lanes.filter(|lane| lane.waiting.contains(&Trigger::Arrival)).map(|lane| lane.state).collect()
    }

    /// The same position, whichever timers have fired.
    #[must_use]
    pub fn without_timers(&self) -> Self {
        Self { spent: Vec::new(), ..self.clone() }
    }

    /// The leaf or fork that the main lane is in.
    #[must_use]
    pub fn state(&self) -> StateId {
        self.state
    }

    /// What fires next by itself or on a retry, or is under way. It is `None` just if the instance rests.
    #[must_use]
    pub fn pending(&self) -> Option<&Reason<()>> {
        self.next.as_ref().map(|firing| &firing.reason)
    }

    /// Whether the instance waits for an operator.
    #[must_use]
    pub fn is_parked(&self) -> bool {
        self.is_parked
    }

    /// The `after(..)` timers that have fired since their states were entered, ascending.
    #[must_use]
    pub fn spent(&self) -> &[TimerId] {
        &self.spent
    }

    /// Whether the watched action is in effect with no undo.
    #[must_use]
    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    pub(super) fn has_spent(&self, timer: TimerId) -> bool {
        self.spent.contains(&timer)
    }

    pub(super) fn configuration(&self) -> Configuration<Abstract> {
        let mut instance = self.instance().cloned().unwrap_or_else(|| {
            let mut instance = Configuration::resting_in(self.state);
            instance.next = self.next.clone().map(Next::Fire);
            instance.parked = self.is_parked.then_some(Setback::Failed);
            set_effects(&mut instance, self.effects.iter().copied());
            instance
        });
        let spent = |&timer| RunningTimer { alarm: Alarm::Timer(timer), due: false, spent: true };
        instance.timers = self.spent.iter().map(spent).collect();
        instance
    }
}

fn set_effects(instance: &mut Configuration<Abstract>, effects: impl Iterator<Item = BareEffect>) {
    instance.effects.clear();
    for BareEffect { action, undo, maybe_undone } in effects {
        let key = instance.new_key();
        let undo_in_doubt = maybe_undone.then_some(0);
        instance.effects.push(Effect {
            action,
            undo,
            arguments: Sort::Real,
            key,
            in_doubt: false,
            undo_in_doubt,
            region: None,
        });
    }
}

/// Forgets all effects but the watched action's, and makes up for that by assuming the others before each transition.
///
/// A named undo ends the newest effect that it undoes, so one number tells all about the watched action: how many such
/// undos it would take to end its oldest effect. An undo that runs and completes leaves things as one that had nothing
/// to undo, so assuming an effect loses no path.
pub(super) struct Blur {
    precision: Precision,
    /// The watched action and its undo, if it has one.
    watched: Option<BareEffect>,
    depth: usize,
    /// The timers whose having fired is remembered, or `None` for all.
    one_shots: Option<Vec<TimerId>>,
}

impl Blur {
    pub fn new<D: Details>(graph: &Graph<D>, watched: Option<ActionId>, precision: Precision) -> Option<Self> {
        let undo = watched.and_then(|action| graph.actions[action].undo);
        let mut blur = Self { precision, watched: None, depth: 0, one_shots: None };
        match precision {
            Precision::Exact => return None,
            Precision::NoEffects => return Some(blur),
            Precision::MayStand | Precision::MustStand => {}
        }
        let matters = |action: ActionId| {
            Some(action) == watched || undo.is_some() && [Some(action), graph.actions[action].undo].contains(&undo)
        };
        let (mut named_undos, mut one_shots) = (0, Vec::new());
        for group in &graph.groups {
            named_undos += actions_of(graph, group).filter(|&action| Some(action) == undo).count();
            if let Trigger::Timer(timer) = group.trigger
                && !one_shots.contains(&timer)
                && one_shots.len() <= ONE_SHOT_TIMERS
                && can_outlast_its_row(graph, group, timer)
                && actions_of(graph, group).any(matters)
            {
                one_shots.push(timer);
            }
        }
        one_shots.truncate(if one_shots.len() > ONE_SHOT_TIMERS { 0 } else { ONE_SHOT_TIMERS });
        blur.watched = watched.zip(undo).map(|(action, undo)| BareEffect { action, undo, maybe_undone: false });
        blur.depth = DEPTH.min(named_undos + 1);
        blur.one_shots = Some(one_shots);
        Some(blur)
    }

    pub fn apply(&self, mut position: Position, before: &Position) -> Position {
        if let Some(one_shots) = &self.one_shots {
            position.spent.retain(|timer| one_shots.contains(timer));
        }
        let effects = std::mem::take(&mut position.effects);
        let Some(watched) = self.watched else { return position };
        let counts = |effect: &&BareEffect| {
            effect.action == watched.action && (self.precision == Precision::MayStand || !effect.maybe_undone)
        };
        let from_oldest = effects.iter().skip_while(|effect| !counts(effect));
        let depth = from_oldest.filter(|effect| effect.undo == watched.undo).count();
        position.is_deep = self.precision == Precision::MayStand && (depth > self.depth || before.is_deep && depth > 0);
        position.effects = vec![watched; if position.is_deep { self.depth } else { depth.min(self.depth) }];
        position
    }

    pub fn assume_effects<D: Details>(
        &self,
        graph: &Graph<D>,
        group: Option<usize>,
        position: &Position,
        instance: &mut Configuration<Abstract>,
    ) {
        let Some(group) = group.map(|group| &graph.groups[group]) else { return };
        // No action is its own undo, so this is never taken for an effect of the watched one.
        let assumed = |undo| BareEffect { action: undo, undo, maybe_undone: false };
        let named: Vec<_> = actions_of(graph, group).filter(|&action| graph.actions[action].is_undo).collect();
        let rolls_back = calls_of(graph, group).any(|call| call.callee == Callee::Rollback);
        let rolled_back =
            (0..graph.actions.len()).take_while(|_| rolls_back).filter(|&undo| graph.actions[undo].is_undo);
        let watched_undo = self.watched.map(|watched| watched.undo);

        let older = rolled_back.clone().chain(named.iter().copied()).map(assumed);
        let uncounted = self.watched.filter(|_| position.is_deep).into_iter().cycle().take(named.len());
        let newer = rolled_back.filter(|&undo| Some(undo) != watched_undo).map(assumed);
        set_effects(instance, older.chain(position.effects.iter().copied()).chain(uncounted).chain(newer));
    }
}

/// Whether the timer's state may still be the instance's after the group has been fired.
fn can_outlast_its_row<D: Details>(graph: &Graph<D>, group: &Group<D>, timer: TimerId) -> bool {
    let owner = graph.timers[timer].state;
    !graph.timers[timer].follows_context
        && (owner != group.source || graph.rows_of(group).iter().any(|row| row.target.is_none()))
}

/// The calls of the group's rows, and of their ways to failure states.
pub(super) fn calls_of<'a, D: Details>(graph: &'a Graph<D>, group: &'a Group<D>) -> impl Iterator<Item = &'a Call<D>> {
    let rows = graph.rows_of(group);
    let edges = rows.iter().flat_map(|row| [&row.on_error, &row.on_timeout]).chain([&group.on_reject]).flatten();
    let routes = edges.flat_map(|edge| &edge.routes).flat_map(|route| &route.calls);
    rows.iter().flat_map(|row| &row.calls).chain(routes)
}

fn actions_of<'a, D: Details>(graph: &'a Graph<D>, group: &'a Group<D>) -> impl Iterator<Item = ActionId> {
    calls_of(graph, group).filter_map(|call| if let Callee::Action(action) = call.callee { Some(action) } else { None })
}
