//! From flat rows to nodes and edges.

use std::collections::{HashMap, HashSet};

use super::outline::{Outcome, Row, Trigger};
use super::{Caption, Diagram, Edge, EdgeKind, Node, NodeKind, Outline, merge};

impl Diagram {
    /// The diagram of an outline. Any outline has one, even if its names do not fit together.
    pub fn new(outline: &Outline) -> Self {
        let mut diagram = Self { name: outline.name.clone(), nodes: Vec::new(), edges: Vec::new() };
        let states = diagram.add_states(outline);
        diagram.add_start(states[outline.initial.as_str()], None);
        for state in outline.states.iter().filter(|state| state.external) {
            // An external parent has passed this on to its initial child.
            let node = states[state.name.as_str()];
            if diagram.nodes[node].kind != NodeKind::Parent {
                diagram.add_start(node, Some("adopt"));
            }
        }
        let automatic = automatic_events(outline);
        let edges = outline.rows.iter().enumerate().flat_map(|(index, row)| edges_of(index, row, &states, &automatic));
        merge::add_edges(&mut diagram, edges.collect());
        diagram
    }

    fn add_states<'a>(&mut self, outline: &'a Outline) -> HashMap<&'a str, usize> {
        let declared = outline.states.iter().flat_map(|state| state.parent.iter().chain([&state.name]));
        let in_rows = outline.rows.iter().flat_map(|row| row.ends().map(|(_, target, _)| target).chain([&*row.source]));
        let mut states = HashMap::new();
        for name in declared.chain([&outline.initial]).map(String::as_str).chain(in_rows) {
            states.entry(name).or_insert_with(|| {
                self.nodes.push(Node { name: name.into(), label: name.into(), kind: NodeKind::State, parent: None });
                self.nodes.len() - 1
            });
        }
        for state in &outline.states {
            let index = states[state.name.as_str()];
            let parent = state.parent.as_deref().map(|name| states[name]);
            let parent = parent.filter(|&parent| self.lineage(parent).all(|outer| outer != index));
            let node = &mut self.nodes[index];
            node.parent = parent;
            node.label = state.label.clone().filter(|label| !label.trim().is_empty()).unwrap_or(state.name.clone());
            node.kind = if state.terminal { NodeKind::Terminal } else { NodeKind::State };
        }
        for index in 0..self.nodes.len() {
            if let Some(parent) = self.nodes[index].parent {
                self.nodes[parent].kind = NodeKind::Parent;
            }
        }
        states
    }

    fn add_start(&mut self, to: usize, title: Option<&str>) {
        let captions = title.map(|title| Caption { title: title.into(), ..Caption::default() }).into_iter().collect();
        self.edges.push(Edge { from: self.nodes.len(), to, kind: EdgeKind::Start, captions, rows: Vec::new() });
        self.nodes.push(Node { name: String::new(), label: String::new(), kind: NodeKind::Start, parent: None });
    }
}

/// The states in which no instance waits, because every way in fires the same event, each with that event.
fn automatic_events(outline: &Outline) -> HashSet<(&str, &str)> {
    let roots = outline.states.iter().filter(|state| state.external).map(|state| &state.name).chain([&outline.initial]);
    let mut fired: HashMap<&str, Option<&str>> = roots.map(|name| (name.as_str(), None)).collect();
    for row in &outline.rows {
        for (_, target, event) in row.ends().filter(|&(outcome, ..)| outcome != Outcome::Taken || row.target.is_some())
        {
            fired.entry(target).and_modify(|all| *all = all.filter(|&all| Some(all) == event)).or_insert(event);
        }
    }
    fired.into_iter().filter_map(|(state, event)| Some((state, event?))).collect()
}

/// An edge for each place that a row can lead.
fn edges_of(index: usize, row: &Row, states: &HashMap<&str, usize>, automatic: &HashSet<(&str, &str)>) -> Vec<Edge> {
    let (taken, failures): (Vec<_>, Vec<_>) = row.ends().partition(|&(outcome, ..)| outcome == Outcome::Taken);
    let same_place = failures.chunk_by(|first, second| (first.1, first.2) == (second.1, second.2));
    let edge = |ends: &[(Outcome, &str, Option<&str>)]| {
        let (_, target, event) = ends[0];
        let outcomes: Vec<Outcome> = ends.iter().map(|&(outcome, ..)| outcome).collect();
        let (kind, mut caption) = match outcomes[0] {
            Outcome::Taken => (kind_of(row, automatic), caption_of(row)),
            Outcome::TimedOut => (EdgeKind::Timeout, failure_caption(row, &outcomes)),
            Outcome::Rejected | Outcome::Failed => (EdgeKind::Failure, failure_caption(row, &outcomes)),
        };
        caption.then = event.filter(|&event| !automatic.contains(&(target, event))).map(String::from);
        let rows = outcomes.into_iter().map(|outcome| (index, outcome)).collect();
        Edge { from: states[row.source.as_str()], to: states[target], kind, captions: vec![caption], rows }
    };
    taken.chunks(1).chain(same_place).map(edge).collect()
}

fn kind_of(row: &Row, automatic: &HashSet<(&str, &str)>) -> EdgeKind {
    match &row.trigger {
        Trigger::Event(event) if !automatic.contains(&(row.source.as_str(), event.as_str())) => EdgeKind::Event,
        Trigger::Event(_) | Trigger::Arrival => EdgeKind::Automatic,
        Trigger::Timer(_) => EdgeKind::Timer,
    }
}

fn caption_of(row: &Row) -> Caption {
    let grouped =
        |part: &String| if row.guard.len() > 1 && part.contains("||") { format!("({part})") } else { part.clone() };
    let guard = row.guard.iter().map(grouped).collect::<Vec<_>>().join(" && ");
    let guard = match row.priority {
        _ if row.otherwise => "else".to_owned(),
        Some(priority) if !guard.is_empty() => format!("{priority}. {guard}"),
        _ => guard,
    };
    Caption { title: row.trigger.text().to_owned(), guard, actions: row.actions.clone(), then: None }
}

fn failure_caption(row: &Row, outcomes: &[Outcome]) -> Caption {
    let what = match outcomes {
        [Outcome::Rejected] => "rejected",
        [Outcome::Rejected, Outcome::TimedOut] => "rejected or timed out",
        [Outcome::Rejected, ..] => "rejected or failed",
        [Outcome::TimedOut] => "timed out",
        _ => "failed",
    };
    let subject = match (&row.trigger, outcomes, row.actions.as_slice()) {
        (Trigger::Arrival, [Outcome::Rejected], _) => "guard",
        (Trigger::Arrival, [Outcome::Failed | Outcome::TimedOut, ..], [action]) => action,
        (Trigger::Arrival, ..) => "step",
        (trigger, ..) => trigger.text(),
    };
    Caption { title: format!("{subject} {what}"), ..Caption::default() }
}
