//! Which rows a leaf has for a trigger when `+ _` or `=> super` has a say.
//!
//! The rows of one state for one trigger are a layer. A leaf uses the innermost layer that names the trigger, else the
//! innermost for `_`, else the wildcard's. `super` joins a layer to those behind it.

use std::rc::Rc;

use super::lower::{Claim, Lowering, TooLarge};
use super::{EventId, Origin, StateId, Trigger};
use crate::sort;
use crate::table::{self, Guard, Setting, Source, in_version};

/// A row that may bear on one leaf.
struct Candidate<'a> {
    written: &'a Rc<table::Row>,
    /// `None` for `_`.
    trigger: Option<Trigger>,
    origin: Origin,
    /// How many parents out it is written. A wildcard is beyond them all.
    depth: usize,
    is_pass: bool,
}

const WILDCARD: usize = usize::MAX;

impl<'a> Lowering<'a> {
    /// Replaces those of the leaf's `claims` whose trigger has a `_` or a `super` there.
    pub(super) fn fall_back(&mut self, leaf: StateId, claims: &mut Vec<Claim<'a>>) -> Result<(), TooLarge> {
        let candidates = self.candidates(leaf)?;
        let mut triggers: Vec<_> = candidates.iter().filter(|row| row.is_pass).filter_map(|row| row.trigger).collect();
        if candidates.iter().any(|row| row.trigger.is_none()) {
            let taken_outside = self.events_named_beyond_region(leaf);
            triggers.extend((0..self.graph.events.len()).filter(|&event| !taken_outside[event]).map(Trigger::Event));
        }
        sort::by_key(&mut triggers, |trigger| *trigger);
        triggers.dedup();
        claims.retain(|claim| triggers.binary_search(&claim.trigger).is_err());
        for trigger in triggers {
            self.spend(1 + candidates.len() / 64)?;
            self.claim_layers(trigger, &candidates, claims);
        }
        sort::by_key(claims, |claim| claim.trigger);
        Ok(())
    }

    /// For each event, whether a state around the leaf's region has a row for it, which a `_` must not hide.
    fn events_named_beyond_region(&self, leaf: StateId) -> Vec<bool> {
        let mut is_named = vec![false; self.graph.events.len()];
        let Some(fork) = self.graph.region_of(leaf).and_then(|region| self.graph.states[region].parent) else {
            return is_named;
        };
        for row in &self.written {
            if let (Source::States(sources), table::Trigger::Event { name, .. }) = (&row.source, &row.trigger)
                && sources.iter().any(|source| self.graph.contains(self.state(source), fork))
            {
                is_named[self.event_ids[name.symbol]] = true;
            }
        }
        is_named
    }

    fn candidates(&mut self, leaf: StateId) -> Result<Vec<Candidate<'a>>, TooLarge> {
        let is_terminal = self.graph.states[leaf].terminal;
        let states: Vec<_> =
            self.graph.in_lane(leaf).take_while(|&state| self.graph.states[state].terminal == is_terminal).collect();
        let has_wildcards = !is_terminal && self.graph.region_of(leaf).is_none();
        let passes = self.table.passes.iter().filter(|pass| in_version(&pass.versions, self.graph.version));
        let rows = self.written.iter().map(|&row| (row, false)).chain(passes.map(|pass| (pass, true)));
        let (mut candidates, mut looked_at) = (Vec::new(), 0);
        for (written, is_pass) in rows {
            looked_at += 1;
            let trigger = match &written.trigger {
                table::Trigger::AnyEvent => None,
                table::Trigger::Arrival => Some(Trigger::Arrival),
                table::Trigger::Event { name, .. } if self.event_ids[name.symbol] != EventId::MAX => {
                    Some(Trigger::Event(self.event_ids[name.symbol]))
                }
                _ => continue,
            };
            let mut add = |origin, depth| candidates.push(Candidate { written, trigger, origin, depth, is_pass });
            match &written.source {
                Source::States(names) => {
                    for (depth, &state) in states.iter().enumerate() {
                        if names.iter().any(|name| self.state_ids[name.symbol] == Some(state)) {
                            add(if depth == 0 { Origin::Named } else { Origin::Parent(state) }, depth);
                        }
                    }
                }
                Source::Wildcard { except, .. } if has_wildcards && !self.is_left_out(leaf, except) => {
                    add(Origin::Wildcard, WILDCARD);
                }
                Source::Wildcard { .. } => {}
            }
        }
        self.spend(looked_at / 64)?;
        Ok(candidates)
    }

    fn claim_layers(&mut self, trigger: Trigger, candidates: &[Candidate<'a>], claims: &mut Vec<Claim<'a>>) {
        let (mut passes, mut from) = (Vec::new(), 0);
        while let Some(layer) = next_layer(trigger, candidates, from) {
            let (depth, has_passed) = (layer[0].depth, from > 0);
            let (own_passes, rows): (Vec<_>, Vec<_>) = layer.into_iter().partition(|row| row.is_pass);
            if !rows.is_empty() {
                passes.drain(..).for_each(|pass: usize| self.uses.passes[pass] = true);
            }
            claims.extend(rows.iter().map(|row| Claim { trigger, written: row.written, origin: row.origin, depth }));
            let takes_all = rows.iter().any(|row| row.written.conditions().is_empty());
            let has_fail_state = rows.iter().any(|row| row.written.fail_state.is_some());
            from = match own_passes.is_empty() {
                _ if takes_all || depth == WILDCARD => return,
                false => depth + 1,
                true if has_passed && !has_fail_state => WILDCARD,
                true => return,
            };
            passes.extend(own_passes.iter().map(|pass| pass.written.index));
        }
    }
}

/// The layer that takes `trigger`, of those at least `from` parents out.
fn next_layer<'b, 'a>(
    trigger: Trigger,
    candidates: &'b [Candidate<'a>],
    from: usize,
) -> Option<Vec<&'b Candidate<'a>>> {
    let fits = |row: &&Candidate| row.trigger.map_or(matches!(trigger, Trigger::Event(_)), |named| named == trigger);
    let rows = candidates.iter().filter(|row| row.depth >= from).filter(fits);
    let rank = |row: &Candidate| (row.depth == WILDCARD, row.trigger.is_none(), row.depth);
    let first = rows.clone().map(rank).min()?;
    Some(rows.filter(|row| rank(row) == first).collect())
}

/// The rows of a group that has several layers, in order, with the priorities and `else` that say so. The proofs and
/// diagrams then need know nothing of `super`.
pub(super) fn ranked(group: &[Claim]) -> Vec<Rc<table::Row>> {
    let is_else = |claim: &Claim| {
        let is_alone = group.iter().filter(|other| other.depth == claim.depth).count() == 1;
        claim.written.is_else() || is_alone && claim.written.guard.is_none()
    };
    let tried: Vec<_> = group.iter().filter(|claim| !is_else(claim)).collect();
    let needs_priorities = tried.iter().any(|claim| claim.depth != tried[0].depth);
    // That is a mistake, which the proofs must still see.
    let lacks_priority = |claim: &Claim| {
        let is_ranked = |other: &&Claim| other.depth == claim.depth && other.written.priority.is_some();
        claim.written.priority.is_none() && tried.iter().any(is_ranked)
    };
    let (mut rank, mut previous) = (0, None);
    let rank_row = |claim: &Claim| {
        let mut row = table::Row::clone(claim.written);
        let place = Some((claim.depth, row.priority.as_ref().map(|priority| priority.value)));
        rank += u32::from(std::mem::replace(&mut previous, place) != place);
        if is_else(claim) {
            row.guard.get_or_insert(Setting { location: row.location, value: Guard::Else });
            row.priority = None;
        } else if needs_priorities && !lacks_priority(claim) {
            row.priority.get_or_insert(Setting { location: row.location, value: 0 }).value = rank;
        }
        Rc::new(row)
    };
    group.iter().map(rank_row).collect()
}
