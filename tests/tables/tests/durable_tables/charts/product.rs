//! A search of every interleaving that forgets nothing, to hold the proofs against.

use std::collections::{BTreeSet, HashSet, VecDeque};

use machine_graph::Graph;
use machine_random_tables::survey::Tally;
use machine_step::explore::{Explorer, Happening, Input, Precision, Standing};
use machine_step::graph::{ActionId, Rule};
use machine_step::proof::{Method, Reach};

use super::breaches;

/// A loop that piles up effects has no end of positions.
const MOST_POSITIONS: usize = 400;

pub fn compare(graph: &Graph, tally: &mut Tally) -> Result<(), String> {
    let watches = |rule: Rule, action: ActionId| match rule {
        Rule::NeverTwice(watched) | Rule::Needs(_, Some(watched)) => watched == action,
        Rule::Needs(_, None) => false,
        Rule::Clean(_) => graph.actions[action].undo.is_some(),
    };
    let verdicts: Vec<_> = graph.rules.iter().map(|&rule| breaches(graph, Method::Apart, rule)).collect();
    for action in 0..graph.actions.len() {
        let rules: Vec<_> = graph.rules.iter().zip(&verdicts).filter(|(rule, _)| watches(**rule, action)).collect();
        if rules.is_empty() {
            continue;
        }
        let (happenings, is_complete) = all_happenings(graph, action);
        for (&rule, verdict) in rules {
            let Ok(found) = verdict else { continue };
            let path = found.iter().find(|breach| breach.watched == Some(action)).map(|breach| &breach.path);
            let is_broken = happenings.iter().any(|&happening| breaks(graph, rule, action, happening));
            let is_summed_up = path.is_some_and(|path| path.iter().any(|it| matches!(it.input, Input::Unseen(_))));
            tally.note_all([
                ("a rule that holds in the whole product", is_complete && !is_broken),
                ("a rule that it breaks", is_broken),
                ("a path that sums up some regions", is_summed_up),
            ]);
            let name = &graph.actions[action].name;
            if is_broken && path.is_none() {
                return Err(format!("{rule:?} is proved of `{name}`, and the whole product breaks it"));
            }
            if is_complete && !is_broken && path.is_some() {
                tally.note_rare("a path that only the summary has", true);
                let fastest = breaches(graph, Method::Fastest, rule).unwrap_or_default();
                if fastest.iter().any(|breach| breach.watched == Some(action)) {
                    return Err(format!("{rule:?} is refuted of `{name}`, and holds in the whole product"));
                }
            }
        }
    }
    compare_reach(graph, tally)
}

/// Says too whether that is all.
fn all_happenings(graph: &Graph, watched: ActionId) -> (Vec<Happening>, bool) {
    let explorer = Explorer::new(graph, Some(watched), Precision::Exact);
    let (mut waiting, mut seen, mut happenings) = (VecDeque::from(explorer.beginnings()), HashSet::new(), Vec::new());
    while let Some(transition) = waiting.pop_front() {
        happenings.extend(transition.happenings);
        if let Some(to) = transition.to.filter(|to| seen.len() < MOST_POSITIONS && seen.insert(to.clone())) {
            waiting.extend(explorer.inputs(&to).into_iter().flat_map(|input| explorer.transitions(&to, input)));
        }
    }
    (happenings, seen.len() < MOST_POSITIONS)
}

fn breaks(graph: &Graph, rule: Rule, watched: ActionId, happening: Happening) -> bool {
    match (rule, happening) {
        (Rule::NeverTwice(_), Happening::Starts { action, watched: stands, .. }) => {
            action == watched && stands != Standing::No
        }
        (Rule::Needs(needy, _), Happening::Starts { action, watched: stands, .. }) => {
            action == needy && stands != Standing::Yes
        }
        (Rule::Clean(state), Happening::Arrives { target: Some(target), watched: stands, .. }) => {
            graph.contains(state, target) && stands != Standing::No
        }
        _ => false,
    }
}

fn compare_reach(graph: &Graph, tally: &mut Tally) -> Result<(), String> {
    let reach = |method| Reach::by(method, graph, &|_, _| true);
    let (Ok(apart), Ok(whole)) = (reach(Method::Apart), reach(Method::Whole)) else { return Ok(()) };
    let reached = |reach: &Reach| -> BTreeSet<_> {
        let states = reach.visits.iter().flat_map(|visit| visit.active.iter().chain([&visit.state]));
        states.map(|&state| graph.states[state].name.to_string()).collect()
    };
    tally.note_all([
        ("a search that is smaller apart", apart.visits.len() < whole.visits.len()),
        ("a group that never fires", whole.fired.contains(&false)),
    ]);
    tally.note_rare("a standstill", !whole.standstills.is_empty());
    tally.note_rare("a state that is reached only apart", reached(&apart) != reached(&whole));
    if !reached(&apart).is_superset(&reached(&whole)) {
        return Err(format!("apart, only {:?} of {:?} are reached", reached(&apart), reached(&whole)));
    }
    if let Some(group) = (0..graph.groups.len()).find(|&group| whole.fired[group] && !apart.fired[group]) {
        return Err(format!("apart, a group of `{}` never fires", graph.states[graph.groups[group].source].name));
    }
    let stuck = |reach: &Reach| Vec::from_iter(reach.standstills.iter().map(|it| (it.fork, it.active.clone())));
    if apart.standstills.is_empty() != whole.standstills.is_empty() {
        return Err(format!("the standstills are {:?} apart, and {:?} in the whole", stuck(&apart), stuck(&whole)));
    }
    Ok(())
}
