//! What links a parent and its children: a link in each child, a count in the parent, and the notices between them.
//!
//! The parent lists no child, so its record does not grow with them. The store finds them by their tags.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::json::{Json, stable_hash};
use super::record::Name;
use crate::store::{InstanceKey, Tag};

/// A child's link to the instance that spawned it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parent {
    pub machine: String,
    pub id: String,
    pub incarnation: u64,
    /// What the parent's table calls the child's machine.
    pub calls_it: Name,
    /// Whether the notice of the child's end has been sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_ended: bool,
}

impl Parent {
    pub fn instance(&self) -> InstanceKey {
        InstanceKey::new(self.machine.as_str(), self.id.as_str())
    }

    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        let (parent, incarnation) = (self.instance(), self.incarnation);
        [child_tag(&parent, incarnation)].into_iter().chain((!self.has_ended).then(|| live_tag(&parent, incarnation)))
    }
}

/// Each child of this incarnation of `parent` has it.
pub(crate) fn child_tag(parent: &InstanceKey, incarnation: u64) -> Tag {
    Tag::new("~parent", format!("{:016x}{incarnation:016x}", stable_hash(&[&parent.machine, &parent.id])))
}

/// Each that has not finished has this too.
pub(crate) fn live_tag(parent: &InstanceKey, incarnation: u64) -> Tag {
    Tag { name: "~live".into(), ..child_tag(parent, incarnation) }
}

/// A parent's children of one machine. It is there from the first spawn on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Brood {
    /// What the parent's table calls the machine.
    pub name: Name,
    /// What the store calls it.
    pub machine: Name,
    /// The event that cancels one. It is here so that a tool without the table can finish the parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<Name>,
    /// How many have not been heard to end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live: u64,
}

/// The `event` of a letter that is a notice.
#[derive(Serialize, Deserialize)]
pub(crate) struct NoticeBody {
    pub id: String,
    pub state: String,
    pub ctx: Json,
}

/// The `name` of such a letter, which no event can have.
#[derive(Clone, Copy)]
pub(crate) struct NoticeName<'a> {
    pub child: &'a str,
    /// If not, it has been parked.
    pub has_ended: bool,
}

impl<'a> NoticeName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (kind, child) = name.strip_suffix(')')?.split_once('(')?;
        matches!(kind, "ended" | "parked").then_some(Self { child, has_ended: kind == "ended" })
    }

    pub fn text(self) -> String {
        format!("{}({})", if self.has_ended { "ended" } else { "parked" }, self.child)
    }
}
