//! Runs a plain or async machine that has regions, history or `in(..)`, with no allocator.
//!
//! The macro writes a [`Chart`], and code that answers for the guards and calls the actions. A [`Position`] is where the
//! machine is, a [`Run`] is one call of it, and a [`Move`] is one transition. They mean what the stepper does, and are
//! tested against it.

mod choice;
mod moves;
mod position;
mod run;

pub use moves::Move;
pub use position::Position;
pub use run::Run;

use super::support::Names;

/// An index of [`Chart::nodes`], or of the table's events or actions.
type Id = u16;

#[derive(Debug)]
pub struct Chart {
    pub names: &'static Names,
    /// The variants of the state enum, in order, and then the parents and regions.
    pub nodes: &'static [Node],
    pub initial: Id,
    pub step_limit: u32,
    /// Whether the steps at which that limit stops it are kept, as the proofs of its rules assume.
    pub keeps_pending_steps: bool,
}

/// A state of any kind.
#[derive(Debug)]
pub struct Node {
    pub parent: Option<Id>,
    pub initial: Option<Id>,
    pub regions: &'static [Id],
    /// The innermost region that it is or lies in.
    pub region: Option<Id>,
    /// That region's lane, or 0.
    pub lane: Id,
    pub completes: bool,
    /// Where a position keeps the state that it was last in.
    pub memory: Option<Id>,
    pub entry: &'static [Call],
    pub exit: &'static [Call],
    /// The slot and the code of each.
    pub timers: &'static [(Id, u32)],
    pub groups: &'static [Group],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trigger {
    Arrival,
    Done,
    Event(Id),
    /// By its slot.
    Timer(Id),
}

#[derive(Debug)]
pub struct Group {
    pub trigger: Trigger,
    /// The trigger as the observer is told it.
    pub text: &'static str,
    pub rows: &'static [Row],
    pub on_reject: Option<Failure>,
}

#[derive(Debug)]
pub struct Row {
    pub code: u32,
    /// The code of the guard's conditions that are Rust.
    pub guard: Option<u32>,
    /// Its `in(..)`, and the number of that condition.
    pub in_test: Option<(&'static InTest, u32)>,
    pub priority: Option<u32>,
    /// Its own.
    pub calls: &'static [Call],
    /// `None` if it stays.
    pub way: Option<Way>,
    /// The state whose history it enters, and whether that is the deep one.
    pub history: Option<(Id, bool)>,
    pub auto_event: Option<Id>,
    pub on_error: Option<Failure>,
    /// Whether it enters a history, or it or its way to a failure state leaves or enters a region.
    pub is_composed: bool,
}

/// The way to a failure state, and the event that is fired there.
type Failure = (Way, Option<Id>);

#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub target: Id,
    /// The innermost state that is not left.
    pub within: Option<Id>,
}

#[derive(Debug)]
pub struct Call {
    pub code: u32,
    pub action: Id,
    pub undo: Option<Id>,
}

#[derive(Debug)]
pub enum InTest {
    In(Id),
    Not(&'static InTest),
    All(&'static [InTest]),
    Any(&'static [InTest]),
}

/// What a move leaves and enters: all that is inside a state, or inside just one of its regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Border {
    within: Option<Id>,
    only: Option<Id>,
}

impl Border {
    const AROUND_ALL: Self = Self { within: None, only: None };
}

impl Node {
    pub const BARE: Self = Self {
        parent: None,
        initial: None,
        regions: &[],
        region: None,
        lane: 0,
        completes: false,
        memory: None,
        entry: &[],
        exit: &[],
        timers: &[],
        groups: &[],
    };

    fn group(&self, trigger: Trigger) -> Option<&'static Group> {
        self.groups.iter().find(|group| group.trigger == trigger)
    }
}

impl Group {
    /// Whether it is tried again when another lane moves, if it takes no row.
    fn can_wait(&self) -> bool {
        matches!(self.trigger, Trigger::Arrival | Trigger::Done) && self.rows.iter().any(|row| row.in_test.is_some())
    }
}

impl Chart {
    fn node(&self, state: Id) -> &'static Node {
        &self.nodes[usize::from(state)]
    }

    fn lane(&self, state: Id) -> usize {
        self.node(state).lane.into()
    }

    /// Whether it is a variant of the state enum, which a lane can be in.
    fn ends_lane(&self, state: Id) -> bool {
        usize::from(state) < self.names.states.len()
    }

    fn is_fork(&self, state: Id) -> bool {
        !self.node(state).regions.is_empty()
    }

    /// `state`, then its parents from the inside out.
    fn ancestry(&self, state: Id) -> impl Iterator<Item = Id> {
        core::iter::successors(Some(state), |&state| self.node(state).parent)
    }

    fn contains(&self, outer: Id, state: Id) -> bool {
        self.ancestry(state).any(|ancestor| ancestor == outer)
    }

    /// Whether `state` is in the region `home`. The main lane, which is `None`, has every state.
    fn covers(&self, home: Option<Id>, state: Id) -> bool {
        home.is_none_or(|home| self.contains(home, state))
    }

    /// The child of `parent` that `state` is or lies in.
    fn child_towards(&self, parent: Option<Id>, state: Id) -> Option<Id> {
        self.ancestry(state).find(|&outer| self.node(outer).parent == parent)
    }

    fn border(&self, source: Id, Way { target, within }: Way) -> Border {
        let region = within.filter(|&within| self.is_fork(within)).and_then(|_| self.child_towards(within, source));
        Border { within, only: region.filter(|&region| self.contains(region, target)) }
    }

    fn is_inside(&self, state: Id, border: Border) -> bool {
        Some(state) != border.within && self.covers(border.only.or(border.within), state)
    }

    /// The innermost region that outlasts a move with this border.
    fn home(&self, border: Border) -> Option<Id> {
        border.only.or_else(|| self.node(border.within?).region)
    }

    /// Visits the states inside `border` that are entered, outer before inner. `child` chooses among a parent's
    /// children, and `initial` does where it has no answer.
    fn descend(&self, border: Border, child: &impl Fn(Option<Id>) -> Option<Id>, visit: &mut impl FnMut(Id)) {
        let only;
        let children = match (border.only, border.within.map(|state| self.node(state))) {
            (None, Some(fork)) if !fork.regions.is_empty() => fork.regions,
            (region, parent) => {
                only = region.or_else(|| child(border.within)).or_else(|| parent?.initial);
                only.as_slice()
            }
        };
        for &state in children {
            visit(state);
            self.descend(Border { within: Some(state), only: None }, child, visit);
        }
    }
}

/// States, of which there are never more than `N`.
#[derive(Clone, Copy, Debug)]
struct States<const N: usize> {
    states: [Id; N],
    length: usize,
}

impl<const N: usize> States<N> {
    const NONE: Self = Self { states: [0; N], length: 0 };

    fn push(&mut self, state: Id) {
        self.states[self.length] = state;
        self.length += 1;
    }
}

impl<const N: usize> core::ops::Deref for States<N> {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        &self.states[..self.length]
    }
}
