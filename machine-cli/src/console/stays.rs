//! How long an instance stayed in each state, read from its journal.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use machine_runtime::definition::{Definition, State};
use machine_runtime::{Entry, EntryKind};

/// The states, by name.
pub(super) struct Nesting<'a>(HashMap<&'a str, &'a State>);

impl<'a> Nesting<'a> {
    /// Where versions differ, the last of `definitions` counts.
    pub fn of(definitions: impl IntoIterator<Item = &'a Definition>) -> Self {
        let states = definitions.into_iter().flat_map(|definition| &definition.states);
        Self(states.map(|state| (state.name.as_str(), state)).collect())
    }

    /// A state and its parents, innermost first. A damaged definition may make a ring of them.
    fn lineage(&self, state: &'a str) -> Vec<&'a str> {
        let parent = |state: &&str| self.0.get(*state)?.parent.as_deref();
        std::iter::successors(Some(state), parent).take(self.0.len() + 1).collect()
    }

    /// The stays that have ended, parents' too. A row from a state to itself ends none.
    pub fn stays(&self, journal: &'a [Entry]) -> Vec<(&'a str, Duration)> {
        let (mut active, mut stays) = (HashMap::<&str, SystemTime>::new(), Vec::new());
        for entry in journal {
            let Some(target) = entry.entered() else { continue };
            let (from, to) = (self.lineage(&entry.source), self.lineage(target));
            let is_start = matches!(entry.kind, EntryKind::Created | EntryKind::Adopted);
            let is_move = entry.kind == EntryKind::Moved;
            let is_left = |state: &'a str| {
                let lineage = self.lineage(state);
                let is_inside = |outer: &&str| lineage.contains(outer);
                !to.contains(&state)
                    && (is_move || is_inside(&target) || from.iter().filter(|it| !to.contains(it)).any(is_inside))
            };
            for (state, began) in active.extract_if(|state, _| is_left(state)) {
                stays.push((state, entry.at.duration_since(began).unwrap_or_default()));
            }
            // In a trimmed journal, nobody knows since when the instance is in the parents that it does not leave.
            for &state in &to {
                let is_new = is_start || !from.contains(&state);
                if is_new {
                    active.entry(state).or_insert(entry.at);
                }
                if is_new || is_move || state == target {
                    active.extend(self.first_states(state, &to).into_iter().map(|state| (state, entry.at)));
                }
            }
        }
        stays
    }

    /// The regions of `state` but for those among `named`, and the states that they start in, which no entry names.
    fn first_states(&self, state: &str, named: &[&str]) -> Vec<&'a str> {
        let regions = |state: &str| self.0.get(state).into_iter().flat_map(|state| &state.regions).map(String::as_str);
        let mut found: Vec<_> = regions(state).filter(|region| !named.contains(region)).collect();
        for index in 0..self.0.len() {
            let Some(&state) = found.get(index) else { break };
            found.extend(regions(state).chain(self.0.get(state).and_then(|state| state.initial.as_deref())));
        }
        found
    }
}

/// The least of the `sorted` durations that this many percent of them do not exceed.
pub(super) fn percentile(sorted: &[Duration], percent: usize) -> Option<Duration> {
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}

#[cfg(test)]
mod tests {
    use machine_runtime::state_machine;
    use machine_runtime::testing::TestKit;

    use super::*;

    state_machine! {
        durable machine Claim { initial: Filed, terminal: [Paid] }
        states { Open { initial: Assessing, states { Assessing, Queried } } }
        transitions {
            Filed + Take => Open,
            Assessing + Note => _,
            Assessing + Remind => Assessing,
            Assessing + Query => Queried,
            Queried + Answer => Assessing,
            Open + Pay => Paid,
        }
    }

    const HOUR: Duration = Duration::from_secs(3600);

    async fn hours_in_each_state(from_step: u64) -> Vec<(String, u64)> {
        use ClaimEvent::{Answer, Note, Pay, Query, Remind, Take};
        let kit = TestKit::new();
        let claims = kit.start(|store| Claim::engine(store, ())).await.unwrap();
        claims.create("c", ()).await.unwrap();
        for (hours, event) in [(1, Take), (2, Note), (4, Remind), (8, Query), (16, Answer), (32, Pay)] {
            kit.advance(hours * HOUR).await;
            claims.fire("c", event).await.unwrap();
        }
        hours(&Definition::of(Claim::GRAPH), &claims.history("c").steps(from_step..).await.unwrap())
    }

    fn hours(definition: &Definition, journal: &[Entry]) -> Vec<(String, u64)> {
        let stays = Nesting::of([definition]).stays(journal).into_iter();
        let mut stays: Vec<_> = stays.map(|(state, stay)| (state.into(), stay.as_secs() / 3600)).collect();
        stays.sort();
        stays
    }

    state_machine! {
        durable machine Hire { initial: Checks, terminal: [Off] }
        states { Checks { regions { Left { initial: A, states { A, B } } Right { initial: C, states { C } } } } }
        transitions { A + Sign => B, Checks + Restart => Checks, Checks + Drop => Off }
    }

    #[tokio::test]
    async fn the_states_of_regions_end_when_the_regions_are_left_or_start_again() {
        let kit = TestKit::new();
        let hires = kit.start(|store| Hire::engine(store, ())).await.unwrap();
        hires.create("h", ()).await.unwrap();
        for (hours, event) in [(1, HireEvent::Sign), (2, HireEvent::Restart), (4, HireEvent::Drop)] {
            kit.advance(hours * HOUR).await;
            hires.fire("h", event).await.unwrap();
        }
        let mut stays = hours(&Definition::of(Hire::GRAPH), &hires.history("h").await.unwrap());
        stays.retain(|(state, _)| !["Left", "Right"].contains(&state.as_str()));
        let expected = [("A", 1), ("A", 4), ("B", 2), ("C", 3), ("C", 4), ("Checks", 7)];
        assert_eq!(stays, expected.map(|(state, hours)| (state.into(), hours)));
    }

    #[tokio::test]
    async fn a_stay_lasts_until_the_state_is_left_and_a_parent_s_covers_its_children_s() {
        let expected = [("Assessing", 14), ("Assessing", 32), ("Filed", 1), ("Open", 62), ("Queried", 16)];
        assert_eq!(hours_in_each_state(1).await, expected.map(|(state, hours)| (state.into(), hours)));
    }

    #[tokio::test]
    async fn a_stay_whose_start_is_trimmed_is_left_out() {
        let expected = [("Assessing", 32), ("Queried", 16)];
        assert_eq!(hours_in_each_state(3).await, expected.map(|(state, hours)| (state.into(), hours)));
    }

    #[test]
    fn a_percentile_is_one_of_the_durations() {
        let sorted: Vec<_> = (1..=20).map(|hours| hours * HOUR).collect();
        assert_eq!([50, 95].map(|percent| percentile(&sorted, percent)), [Some(10 * HOUR), Some(19 * HOUR)]);
        assert_eq!((percentile(&sorted[..1], 50), percentile(&[], 50)), (Some(HOUR), None));
    }
}
