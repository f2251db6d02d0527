use std::collections::BTreeSet;
use std::sync::Arc;

use crate::store::Timestamp;

/// Where an instance is on an agenda: its version, and a time.
pub(super) type Slot = (u32, Timestamp);

/// An index of instances by version and then time.
#[derive(Default)]
pub(super) struct Agenda(BTreeSet<(Slot, Option<Arc<str>>)>);

impl Agenda {
    pub(super) fn reschedule(&mut self, id: &Arc<str>, from: Option<Slot>, to: Option<Slot>) {
        if from == to {
            return;
        }
        if let Some(slot) = from {
            self.0.remove(&(slot, Some(id.clone())));
        }
        if let Some(slot) = to {
            self.0.insert((slot, Some(id.clone())));
        }
    }

    /// The ids of the `limit` earliest entries up to the time `until`.
    pub(super) fn earliest(&self, versions: &[u32], until: Timestamp, limit: usize) -> Vec<String> {
        let of_version = |&version| {
            self.starting_at((version, Timestamp::default())).take_while(move |(at, _)| *at <= until).take(limit)
        };
        let mut entries: Vec<_> = versions.iter().flat_map(of_version).collect();
        entries.sort_unstable();
        entries.into_iter().take(limit).map(|(_, id)| id.to_owned()).collect()
    }

    pub(super) fn first_after(&self, versions: &[u32], now: Timestamp) -> Option<Timestamp> {
        let next = now.after(std::time::Duration::from_millis(1));
        let firsts = versions.iter().filter_map(|&version| self.starting_at((version, next)).next());
        firsts.map(|(at, _)| at).filter(|at| *at > now).min()
    }

    /// The entries of the slot's version, from its time on. `None` sorts before every id.
    fn starting_at(&self, slot: Slot) -> impl Iterator<Item = (Timestamp, &str)> {
        let entries = self.0.range((slot, None)..).take_while(move |((version, _), _)| *version == slot.0);
        entries.filter_map(|((_, at), id)| Some((*at, id.as_deref()?)))
    }
}
