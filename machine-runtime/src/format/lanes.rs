//! What a record holds only because of regions, interrupts, history or children. Any of it needs the second format.
//!
//! A *lane* takes one row at a time. Each active region has one. The main lane is in no region, and what the first
//! release knew of it is in the [`Body`] itself.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::journal::Cause;
use super::record::{Body, Chain, Due, Firing, Name, Next, RowName, Work};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lanes {
    #[serde(default, skip_serializing_if = "Backlog::is_empty")]
    pub main: Backlog,
    /// In the order declared, outer before inner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<Region>,
    /// Those of their states that have regions in turn, so that a tool without the table can tell the leaves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forks: Vec<Name>,
    /// A letter that parked the instance before any region had taken it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<Firing>,
    /// The last child of each state whose history a row may enter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Name>,
    /// The chains under way, beside [`Body::chain`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chains: Vec<Chain>,
    /// The keys of the attempts that the holder of the lease is making. There is a lease just while there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
}

impl Lanes {
    pub fn is_empty(&self) -> bool {
        self.main.is_empty() && self.history.is_empty() && !self.is_concurrent()
    }

    /// The states of the active regions, but for those that have regions in turn.
    pub fn leaves(&self) -> impl Iterator<Item = &str> {
        self.regions.iter().filter(|region| !self.forks.contains(&region.state)).map(|region| &*region.state)
    }

    /// Whether only a table with regions or interrupts can have left it.
    pub fn is_concurrent(&self) -> bool {
        !self.regions.is_empty()
            || !self.chains.is_empty()
            || !self.running.is_empty()
            || !self.pauses.is_empty()
            || self.offer.is_some()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Region {
    pub name: Name,
    pub state: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Next>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked: Option<Cause>,
    #[serde(default, skip_serializing_if = "Backlog::is_empty")]
    pub backlog: Backlog,
}

/// What a lane remembers beside its next step. [`machine_step::configuration::Lane`] documents each field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Backlog {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<Box<Queued>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<Firing>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<Condition>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_woken: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub announced: Vec<Condition>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.queued.is_none()
            && self.set_aside.is_empty()
            && self.waiting.is_empty()
            && !self.is_woken
            && self.announced.is_empty()
    }

    fn firings(&self) -> impl Iterator<Item = &Firing> {
        self.queued.iter().map(|queued| &queued.firing).chain(&self.set_aside)
    }
}

/// A row that has been chosen, and waits for those that it cuts to clean up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queued {
    pub firing: Firing,
    pub row: RowName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<Name>,
}

/// A trigger that fires by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Condition {
    Arrival,
    Done,
    AllEnded(Name),
}

/// How a transition stands to the other lanes. [`machine_step::configuration::Scope`] documents each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entered: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detour: Option<Detour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Detour {
    Failed,
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cut {
    Stopped,
    Interrupted,
}

/// The time before which an attempt is not made. The one wake time of a record cannot hold several.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    /// The attempt's key.
    pub key: u64,
    pub due: Due,
    /// Whether no caller waits for its end, however soon that is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_long: bool,
}

impl Next {
    pub fn work(&self) -> Option<&Work> {
        if let Self::Work(work) = self { Some(work) } else { None }
    }

    fn firing(&self) -> Option<&Firing> {
        match self {
            Self::Resume => None,
            Self::Fire(firing) => Some(firing),
            Self::Work(work) => Some(&work.firing),
        }
    }
}

impl Body {
    /// What each lane does next.
    pub fn next_steps(&self) -> impl Iterator<Item = &Next> {
        self.next.iter().chain(self.lanes.regions.iter().flat_map(|region| &region.next))
    }

    /// The transitions under way.
    pub fn works(&self) -> impl Iterator<Item = &Work> {
        self.next_steps().filter_map(Next::work)
    }

    pub fn works_mut(&mut self) -> impl Iterator<Item = &mut Work> {
        let all = self.next.iter_mut().chain(self.lanes.regions.iter_mut().flat_map(|region| &mut region.next));
        all.filter_map(|next| if let Next::Work(work) = next { Some(&mut **work) } else { None })
    }

    /// All that has been fired and has not come to an end.
    pub fn firings(&self) -> impl Iterator<Item = &Firing> {
        let backlogs = std::iter::once(&self.lanes.main).chain(self.lanes.regions.iter().map(|region| &region.backlog));
        self.next_steps().filter_map(Next::firing).chain(backlogs.flat_map(Backlog::firings)).chain(&self.lanes.offer)
    }

    /// Whether any lane has anything under way or yet to begin.
    pub fn has_next(&self) -> bool {
        self.next.is_some() || self.firings().next().is_some()
    }

    /// The chains under way.
    pub fn chains(&self) -> impl Iterator<Item = &Chain> {
        self.chain.iter().chain(&self.lanes.chains)
    }

    /// The first lane that is parked, by its position among the regions, with why and what it would do next.
    pub fn parked_lane(&self) -> Option<(Option<usize>, &Cause, Option<&Next>)> {
        let mut regions = self.lanes.regions.iter().enumerate();
        let main = self.parked.as_ref().map(|cause| (None, cause, self.next.as_ref()));
        main.or_else(|| regions.find_map(|(index, it)| Some((Some(index), it.parked.as_ref()?, it.next.as_ref()))))
    }
}
