//! What instances can really do, which the stepper tells once it knows what each guard can answer.

use std::collections::HashMap;
use std::rc::Rc;

use machine_step::proof::{Reach, Standstill};

use super::guards::{self, Answers, Dead};
use super::moves::{origins, reversed, spread};
use super::words::{self, guard_location};
use crate::graph::{EventId, Graph, Group, StateId, Trigger};
use crate::table::{Row, Table};
use crate::{Location, sort};

/// What each set of rows can answer, by the rows' identities and whether something follows when no guard holds.
pub(super) type KnownAnswers = HashMap<(Vec<(usize, Option<u32>)>, bool), Rc<Answers>>;

pub(super) struct Runs<'a> {
    graph: &'a Graph,
    /// For each group, unless its guards can plainly give any answer.
    answers: Vec<Option<Rc<Answers>>>,
    /// For each group, whether it is ever fired.
    pub fired: Vec<bool>,
    /// For each state, whether it is a parent or an instance can be in it.
    pub reached: Vec<bool>,
    /// The states with regions in which an instance can get stuck.
    pub standstills: Vec<Standstill>,
    /// For each state, whether an instance can wait there.
    rests: Vec<bool>,
    /// The state of each position, and whether an instance waits in it.
    positions: Vec<(StateId, bool)>,
    /// For each position, those that can follow it.
    next: Vec<Vec<usize>>,
}

/// An edge of the table that is never taken.
pub(super) struct Blocked<'a> {
    pub row: &'a Row,
    pub location: Location,
    /// Names it, and says that it is never taken.
    pub claim: String,
    /// Says why, and what to do.
    pub help: &'static str,
}

impl<'a> Runs<'a> {
    /// `None` if the graph is too large to explore.
    pub fn find(table: &Table, graph: &'a Graph, known: &mut KnownAnswers) -> Option<Self> {
        let mut is_automatic = vec![false; graph.events.len()];
        auto_events(graph).for_each(|(_, event)| is_automatic[event] = true);
        let has_fallback = |group: &Group| {
            // An event from outside that is refused leaves all as it was, so it does not matter whether it can be.
            let is_from_outside = matches!(group.trigger, Trigger::Event(event) if !is_automatic[event]);
            !graph.rows[group.rows.end - 1].is_guarded
                || group.on_reject.is_some()
                || !is_from_outside && !graph.must_be_total(group)
        };
        let mut all_answers = |has_fallback: &dyn Fn(&Group) -> bool| -> Vec<_> {
            graph.groups.iter().map(|group| answers(table, graph, group, has_fallback(group), known)).collect()
        };
        // Reading guards is slow, and most tables are sound even if no `else` or `fail_state` is ever taken.
        let is_open = |group: &Group| graph.rows[group.rows.start].is_guarded && has_fallback(group);
        if graph.is_simple() && graph.groups.iter().any(is_open) && !has_automatic_chain(graph, &is_automatic) {
            let runs = Self::explore(graph, all_answers(&|_| false), false)?;
            let ends: Vec<_> = graph.states.iter().map(|state| state.terminal).collect();
            if !runs.reached.contains(&false) && (!ends.contains(&true) || runs.traps(&ends).is_empty()) {
                return Some(runs);
            }
        }
        Self::explore(graph, all_answers(&has_fallback), true)
    }

    /// Unless `may_fall_back`, one of the guards of each group is taken to hold.
    fn explore(graph: &'a Graph, answers: Vec<Option<Rc<Answers>>>, may_fall_back: bool) -> Option<Self> {
        let (mut can_hold, mut can_reject) = (vec![true; graph.rows.len()], vec![true; graph.rows.len()]);
        for (group, answers) in graph.groups.iter().zip(&answers) {
            let guarded = group.rows.clone().take_while(|&row| graph.rows[row].is_guarded);
            let Some(last) = guarded.last() else { continue };
            can_reject[last] = may_fall_back && !answers.as_ref().is_some_and(|answers| answers.is_total);
            let dead = answers.iter().flat_map(|answers| &answers.dead);
            group.rows.clone().zip(dead).for_each(|(row, dead)| can_hold[row] = dead.is_none());
        }
        let Reach { visits, fired, standstills } =
            Reach::of(graph, &|row, holds| if holds { can_hold[row] } else { can_reject[row] }).ok()?;

        let mut reached: Vec<_> = graph.states.iter().map(|state| !state.is_leaf()).collect();
        let mut rests = vec![false; graph.states.len()];
        for visit in &visits {
            for &state in visit.active.iter().chain([&visit.state]) {
                reached[state] = true;
                rests[state] |= visit.rests;
            }
        }
        let (positions, next) = visits.into_iter().map(|visit| ((visit.state, visit.rests), visit.next)).unzip();
        Some(Self { graph, answers, fired, reached, standstills, rests, positions, next })
    }

    /// For each position, whether it leads to one that `is_goal`.
    fn leads_to(&self, is_goal: impl Fn(StateId, bool) -> bool) -> Vec<bool> {
        let goals = self.positions.iter().enumerate().filter(|(_, position)| is_goal(position.0, position.1));
        let mut leads = vec![false; self.next.len()];
        spread(&reversed(&self.next), goals.map(|(position, _)| position), &mut leads);
        leads
    }

    /// The states of each set of positions that are not `free`, and that lead only to one another.
    fn closed_sets(&self, free: &[bool]) -> Vec<Vec<StateId>> {
        if !free.contains(&false) {
            return Vec::new();
        }
        let states = |set: Vec<usize>| {
            let mut states: Vec<_> = set.into_iter().map(|position| self.positions[position].0).collect();
            sort::ascending(&mut states);
            states.dedup();
            states
        };
        origins(&reversed(&self.next), &self.next, free).into_iter().map(states).collect()
    }

    /// The sets of states that instances end up in, once they are in a state that can never lead to any of the `ends`.
    pub fn traps(&self, ends: &[bool]) -> Vec<Vec<StateId>> {
        let can_end = self.leads_to(|state, _| ends[state]);
        // A timer whose guard refuses may leave an instance with no way on. The engine parks it, and that is no trap.
        let mut has_way_out = vec![false; ends.len()];
        self.positions.iter().zip(&can_end).for_each(|(&(state, _), can_end)| has_way_out[state] |= can_end);
        let mut is_trapped = vec![false; self.next.len()];
        let stuck = (0..self.next.len()).filter(|&position| !has_way_out[self.positions[position].0]);
        spread(&self.next, stuck, &mut is_trapped);
        self.closed_sets(&is_trapped.into_iter().map(|is_trapped| !is_trapped).collect::<Vec<_>>())
    }

    /// The states of each loop of automatic steps from which no instance comes to rest.
    pub fn endless_chains(&self) -> Vec<Vec<StateId>> {
        if self.positions.iter().all(|&(_, rests)| rests) {
            return Vec::new();
        }
        let mut stops = self.leads_to(|_, rests| rests);
        spread(
            &reversed(&self.next),
            (0..self.next.len()).filter(|&position| self.next[position].is_empty()),
            &mut stops,
        );
        self.closed_sets(&stops)
    }

    /// The first by name of the edges that are never taken from one of the `sources` to a state that `is_target`.
    pub fn blocked(&self, sources: &[StateId], is_target: impl Fn(StateId) -> bool) -> Option<Blocked<'a>> {
        let groups = sources.iter().flat_map(|&state| self.graph.states[state].groups.clone());
        groups.filter_map(|group| self.blocked_in(group, &is_target)).min_by(|left, right| left.claim.cmp(&right.claim))
    }

    fn blocked_in(&self, index: usize, is_target: &impl Fn(StateId) -> bool) -> Option<Blocked<'a>> {
        let (graph, answers) = (self.graph, self.answers[index].as_deref());
        let group = &graph.groups[index];
        let is_total = answers.is_some_and(|answers| answers.is_total);
        let name = || words::group(graph, group);
        let rows = graph.rows_of(group).iter().enumerate().filter(|(_, row)| {
            let failures = [&row.on_error, &row.on_timeout].into_iter().flatten().map(|failure| failure.target);
            row.target.into_iter().chain(failures).any(is_target)
        });
        let rejection = group.on_reject.as_ref().filter(|failure| is_target(failure.target));
        if !self.fired[index] {
            let row = rows.map(|(_, row)| &row.written).chain(rejection.map(|failure| &failure.written)).next()?;
            return Some(Blocked {
                row,
                location: row.location,
                claim: format!("`{}` never fires", name()),
                help: self.why_idle(group),
            });
        }
        for (position, row) in rows {
            let (what, help) = match answers.and_then(|answers| answers.dead.get(position)) {
                Some(Some(Dead::Unsatisfiable)) => ("a row", "its guard can never hold: correct it"),
                Some(Some(Dead::Outranked)) => (
                    "a row",
                    "whenever its guard holds, so does one that outranks it: give the narrower guard the lower `priority`",
                ),
                _ if row.in_guard.is_some() => (
                    "a row",
                    "its `in(..)` never holds while the machine is in its source: name a state that can be active then",
                ),
                None if is_total => ("the `else`", "the other guards cover every case: narrow one of them"),
                _ => continue,
            };
            let claim = format!("{what} of `{}` is never taken", name());
            return Some(Blocked { row: &row.written, location: guard_location(&row.written), claim, help });
        }
        let row = &rejection.filter(|_| is_total)?.written;
        Some(Blocked {
            row,
            location: row.fail_state.as_ref().map_or(row.location, |state| state.location),
            claim: format!("the `fail_state` of `{}` is never taken", name()),
            help: "the guards cover every case, so they never all reject: narrow one of them",
        })
    }

    fn why_idle(&self, group: &Group) -> &'static str {
        let arrival = self.graph.group_index(group.source, Trigger::Arrival);
        if self.graph.is_fork(group.source) && self.rests[group.source] && matches!(group.trigger, Trigger::Event(_)) {
            "one of the state's regions always has rows for the event, and those go first: leave the state from there"
        } else if self.rests[group.source] && matches!(group.trigger, Trigger::Ended(_) | Trigger::Parked(_)) {
            "no such child is ever live here: spawn one on the way, or remove the row"
        } else if self.rests[group.source] && group.trigger != Trigger::Arrival {
            "a shorter timer always leaves the state first, and entering it again restarts both: let that one stay with `=> _`, or put this one on a parent"
        } else if arrival.is_some_and(|arrival| self.fired[arrival]) {
            "the state's triggerless rows always leave it at once: move this row to a state that waits, or let one of them stay with `=> _`"
        } else {
            "every way into the state fires an automatic event, which goes first: remove that `auto_event`, or move this row to a state that waits"
        }
    }
}

/// Whether one automatic step may follow another, as it must in an endless loop.
fn has_automatic_chain(graph: &Graph, is_automatic: &[bool]) -> bool {
    graph.groups.iter().any(|group| {
        let is_automatic = match group.trigger {
            Trigger::Event(event) => is_automatic[event],
            trigger => trigger == Trigger::Arrival,
        };
        is_automatic && !graph.is_one_plain_step(group)
    })
}

/// Each automatic event, with the state that it is fired in.
pub(super) fn auto_events(graph: &Graph) -> impl Iterator<Item = (StateId, EventId)> {
    let failures = graph.rows.iter().flat_map(|row| [&row.on_error, &row.on_timeout]);
    let failures = failures.chain(graph.groups.iter().map(|group| &group.on_reject)).flatten();
    let rows = graph.rows.iter().filter_map(|row| Some((row.target.unwrap_or(row.source), row.auto_event?)));
    rows.chain(failures.filter_map(|failure| Some((failure.target, failure.auto_event?))))
}

fn answers(
    table: &Table,
    graph: &Graph,
    group: &Group,
    has_fallback: bool,
    known: &mut KnownAnswers,
) -> Option<Rc<Answers>> {
    let rows = graph.rows_of(group);
    if !rows[0].is_guarded {
        return None;
    }
    let tried: Vec<_> = rows.iter().take_while(|row| row.is_guarded).map(|row| &row.written).collect();
    if guards::can_answer_anything(&tried, has_fallback) {
        return None;
    }
    let key = (tried.iter().map(|row| row.identity()).collect(), has_fallback);
    Some(Rc::clone(known.entry(key).or_insert_with(|| Rc::new(guards::answers(table, &tried, has_fallback)))))
}
