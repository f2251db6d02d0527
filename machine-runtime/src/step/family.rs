//! Spawning and cancelling children, and a child's notices to its parent.

use machine_step::configuration::Notice;
use machine_step::graph::{ChildId, Trigger};

use super::host::Stepper;
use super::translate::Payload;
use super::{Draft, Plan, Runner};
use crate::format::event::IncomingEvent;
use crate::format::family::{Brood, NoticeBody, NoticeName, Parent, live_tag};
use crate::format::journal::EntryKind;
use crate::format::json::{Json, stable_hash};
use crate::graph::Child;
use crate::store::{Broadcast, InstanceKey, Letter, NOTICE_PREFIX, Write};

/// The children of one machine that an attempt has spawned.
#[derive(Clone)]
pub(crate) struct Spawned {
    /// The machine's position in the table's `children`.
    pub child: ChildId,
    /// What the store calls it.
    pub machine: &'static str,
    /// The first write of each.
    pub writes: Vec<Write>,
}

impl NoticeName<'_> {
    pub(super) fn notice(self) -> Notice {
        if self.has_ended { Notice::Ended } else { Notice::Parked }
    }
}

impl Draft {
    /// Makes a new instance the child of `parent`. Its first steps are part of the chain that spawns it.
    pub fn link_to(&mut self, parent: &Self, child: &Child) {
        self.body.parent = Some(Parent {
            machine: parent.instance.machine.to_string(),
            id: parent.instance.id.to_string(),
            incarnation: parent.stamp.incarnation,
            calls_it: child.name.into(),
            has_ended: false,
        });
        self.attribute_chain(parent.actor().map(Into::into), parent.trace().cloned());
    }

    pub fn parent(&self) -> Option<&Parent> {
        self.body.parent.as_ref()
    }

    pub fn broods(&self) -> &[Brood] {
        &self.body.children
    }

    /// Takes each machine's `cancel` event from the table, which may have changed it since the spawn.
    pub fn follow_cancel_events(&mut self, children: &[Child]) {
        for brood in &mut self.body.children {
            if let Some(child) = children.iter().find(|child| child.name == brood.name) {
                brood.cancel = child.cancel.map(Into::into);
            }
        }
    }

    /// Mails the `cancel` event to each of these children that is live at the next commit.
    pub(super) fn cancel_children(&mut self, name: &str) {
        let Some(Brood { machine, cancel: Some(event), .. }) = self.broods().iter().find(|it| it.name == name) else {
            return;
        };
        if self.changes.broadcasts.iter().any(|earlier| *earlier.letter.instance.machine == **machine) {
            return;
        }
        let tag = live_tag(&self.instance, self.stamp.incarnation);
        let key = format!("~{:016x}", stable_hash(&[&tag.value, &self.next_step().to_string()]));
        let mut incoming = IncomingEvent::named(event, Json::string(event));
        (incoming.actor, incoming.trace) = (self.actor().map(Into::into), self.trace().cloned());
        let letter = incoming.letter(InstanceKey::new(&**machine, ""), key).0;
        self.changes.broadcasts.push(Broadcast::new(tag, letter));
    }

    /// Cancels the children that would be left without a parent by a purge, and says whether there are any.
    pub fn cancel_live_children(&mut self) -> bool {
        let live: Vec<_> = self.broods().iter().filter(|brood| brood.live > 0).map(|it| it.name.clone()).collect();
        live.iter().for_each(|name| self.cancel_children(name));
        !self.changes.broadcasts.is_empty()
    }

    /// Has the next commit mail a child's notice to this instance once more.
    pub(super) fn put_back_notice(&mut self, incoming: &IncomingEvent) {
        let (incarnation, number) = (self.stamp.incarnation, self.changes.letters.len());
        let key = format!("{NOTICE_PREFIX}{incarnation:016x}-{}-{number}", self.next_step());
        let letter = incoming.letter(self.instance.clone(), key).0;
        self.changes.letters.push(Letter { incarnation: Some(incarnation), ..letter });
    }

    /// The notice that the next commit sends, if that finishes or parks a child. It finishes only once.
    pub(super) fn notice(&mut self) -> Option<Letter> {
        let has_ended = self.is_finished();
        let parent = self.body.parent.as_mut().filter(|parent| !parent.has_ended)?;
        if !has_ended && self.changes.entries.iter().all(|entry| entry.kind != EntryKind::Parked) {
            return None;
        }
        parent.has_ended = has_ended;
        let (name, addressee, incarnation) =
            (NoticeName { child: &parent.calls_it, has_ended }.text(), parent.instance(), parent.incarnation);
        let (id, state) = (self.instance.id.to_string(), self.listing.state.clone());
        let body = Json::of(&NoticeBody { id, state, ctx: Json::stored(&self.context) }).ok()?;
        let mut incoming = IncomingEvent::named(&name, body);
        incoming.trace = self.trace().cloned();
        let key = format!("{NOTICE_PREFIX}{:016x}-{}", self.stamp.incarnation, self.next_step());
        Some(Letter { incarnation: Some(incarnation), ..incoming.letter(addressee, key).0 })
    }
}

impl Runner<'_> {
    /// Puts the children in the draft, and returns how many there are of each machine.
    pub(super) fn adopt_children(&mut self, spawned: Vec<Spawned>) -> Vec<(ChildId, u64)> {
        let mut counts = Vec::new();
        for Spawned { child, machine, writes } in spawned {
            let Child { name, cancel, .. } = self.plan.graph.children[child];
            let broods = &mut self.draft.body.children;
            if broods.iter().all(|brood| brood.name != name) {
                broods.push(Brood {
                    name: name.into(),
                    machine: machine.into(),
                    cancel: cancel.map(Into::into),
                    live: 0,
                });
            }
            counts.push((child, writes.len() as u64));
            self.draft.changes.spawns.extend(writes);
        }
        counts
    }
}

impl Plan {
    pub(super) fn child(&self, name: &str) -> Option<ChildId> {
        self.graph.children.iter().position(|child| child.name == name)
    }

    /// Whether a notice waits in `state`, for one that has any row for its machine.
    pub(super) fn holds_back_notice(&self, state: usize, notice: NoticeName) -> bool {
        let has_row = |child| {
            let triggers = [Trigger::Ended(child), Trigger::Parked(child), Trigger::AllEnded(child)];
            triggers.into_iter().any(|trigger| self.flat.group(state, trigger).is_some())
        };
        !self.flat.is_terminal(state) && !self.child(notice.child).is_some_and(has_row)
    }
}

/// Fires a letter, which may be a notice. Only a notice is kept through every failure of its row.
pub(super) fn fire_mail(stepper: &mut Stepper, incoming: IncomingEvent, drops_failed_mail: bool) {
    let names = &mut stepper.host.names;
    let notice = NoticeName::parse(&incoming.name).map(|name| (names.child(name.child), name.notice()));
    let event = names.event(&incoming.name);
    let payload = Payload { incoming: Box::new(incoming), is_letter: true };
    match notice {
        Some((child, notice)) => stepper.fire_notice(child, notice, payload),
        None if drops_failed_mail => stepper.fire_event(event, payload),
        None => stepper.fire_letter(event, payload),
    }
}
