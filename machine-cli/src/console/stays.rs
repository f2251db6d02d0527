//! How long an instance stayed in each state, read from its journal.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use machine_runtime::definition::Definition;
use machine_runtime::{Entry, EntryKind};

/// Each state's parent.
pub(super) struct Nesting(HashMap<String, String>);

impl Nesting {
    /// Where versions differ, the last of `definitions` counts.
    pub fn of<'a>(definitions: impl IntoIterator<Item = &'a Definition>) -> Self {
        let mut parents = HashMap::new();
        for state in definitions.into_iter().flat_map(|definition| &definition.states) {
            match &state.parent {
                Some(parent) => parents.insert(state.name.clone(), parent.clone()),
                None => parents.remove(&state.name),
            };
        }
        Self(parents)
    }

    /// A state and its parents, innermost first. A damaged definition may make a ring of them.
    fn lineage<'a>(&'a self, state: &'a str) -> Vec<&'a str> {
        let parent = |state: &&str| self.0.get(*state).map(String::as_str);
        std::iter::successors(Some(state), parent).take(self.0.len() + 1).collect()
    }

    /// The stays that have ended, parents' too. A row from a state to itself ends none.
    pub fn stays<'a>(&'a self, journal: &'a [Entry]) -> Vec<(&'a str, Duration)> {
        let (mut active, mut stays) = (HashMap::<&str, SystemTime>::new(), Vec::new());
        for entry in journal {
            let Some(target) = entry.entered() else { continue };
            let (from, to) = (self.lineage(&entry.source), self.lineage(target));
            let is_start = matches!(entry.kind, EntryKind::Created | EntryKind::Adopted);

            let left: Vec<_> = from.iter().copied().filter(|state| !to.contains(state)).collect();
            // No entry names the first states of regions. They began with the state that has the regions.
            for (depth, state) in left.iter().enumerate() {
                if let Some(&began) = from[depth..].iter().find_map(|state| active.get(state)) {
                    active.insert(state, began);
                }
            }
            let is_left = |state: &str| self.lineage(state).iter().any(|state| left.contains(state));
            for (state, began) in active.extract_if(|state, _| is_left(state)) {
                stays.push((state, entry.at.duration_since(began).unwrap_or_default()));
            }
            // In a trimmed journal, nobody knows since when the instance is in the parents that it does not leave.
            for state in to.iter().filter(|state| is_start || !from.contains(state)) {
                active.insert(state, entry.at);
            }
        }
        stays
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
        let (nesting, journal) = (Nesting::of([&Definition::of(Claim::GRAPH)]), claims.history("c").steps(from_step..));
        let journal = journal.await.unwrap();
        let mut stays: Vec<_> =
            nesting.stays(&journal).into_iter().map(|(state, stay)| (state.into(), stay.as_secs() / 3600)).collect();
        stays.sort();
        stays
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
