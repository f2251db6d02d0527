//! From flat rows to nodes and edges.

use std::collections::{HashMap, HashSet};

use super::outline::{self, Outcome, Row, Trigger};
use super::{Caption, Diagram, Edge, EdgeKind, Node, NodeKind, Outline, Role, merge};

impl Diagram {
    /// The diagram of an outline. Any outline has one, even if its names do not fit together.
    pub fn new(outline: &Outline) -> Self {
        let mut diagram = Self { name: outline.name.clone(), nodes: Vec::new(), edges: Vec::new() };
        let states = diagram.add_states(outline);
        diagram.add_start(states[outline.initial.as_str()], None, None);
        diagram.start_regions(outline, &states);
        for state in outline.states.iter().filter(|state| state.external) {
            // An external parent has passed this on to its initial child.
            let node = states[state.name.as_str()];
            if diagram.nodes[node].kind != NodeKind::Parent || state.has_regions {
                diagram.add_start(node, Some("adopt"), None);
            }
        }
        let automatic = automatic_events(outline);
        let (mut edges, mut histories) = (Vec::new(), HashMap::new());
        for (index, row) in outline.rows.iter().enumerate() {
            let first = edges.len();
            edges.extend(edges_of(index, row, &states, &automatic));
            let taken = &mut edges[first];
            if let Some((parent, is_deep)) = row.history.as_ref().and_then(|it| Some((*states.get(&*it.0)?, it.1))) {
                taken.to = *histories
                    .entry((parent, is_deep))
                    .or_insert_with(|| diagram.add_history(parent, is_deep, taken.to));
            }
            taken.captions[0].actions.iter_mut().for_each(|action| name_children(outline, action));
            edges[first..].iter_mut().for_each(|edge| diagram.name_inner_end(edge));
        }
        merge::add_edges(&mut diagram, edges);
        diagram
    }

    fn add_states<'a>(&mut self, outline: &'a Outline) -> HashMap<&'a str, usize> {
        let declared = outline.states.iter().flat_map(|state| state.parent.iter().chain([&state.name]));
        let in_rows = outline.rows.iter().flat_map(|row| row.ends().map(|(_, target, _)| target).chain([&*row.source]));
        let mut states = HashMap::new();
        for name in declared.chain([&outline.initial]).map(String::as_str).chain(in_rows) {
            states.entry(name).or_insert_with(|| {
                self.nodes.push(Node { name: name.into(), ..Node::sign(NodeKind::State, name, None) });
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
            node.role = match state {
                outline::State { has_regions: true, .. } => Role::HasRegions,
                outline::State { completes: true, .. } => Role::Completes,
                _ => Role::None,
            };
        }
        for index in 0..self.nodes.len() {
            if let Some(parent) = self.nodes[index].parent {
                self.nodes[parent].kind = NodeKind::Parent;
                if self.nodes[parent].role == Role::HasRegions {
                    self.nodes[index].role = Role::Region;
                }
            }
        }
        states
    }

    fn add_start(&mut self, to: usize, title: Option<&str>, region: Option<usize>) {
        let captions = title.map(|title| Caption { title: title.into(), ..Caption::default() }).into_iter().collect();
        self.edges.push(Edge { from: self.nodes.len(), to, kind: EdgeKind::Start, captions, rows: Vec::new() });
        self.nodes.push(Node::sign(NodeKind::Start, "", region));
    }

    /// Marks the leaf in which each region starts.
    fn start_regions(&mut self, outline: &Outline, states: &HashMap<&str, usize>) {
        let mut initial = vec![None; self.nodes.len()];
        for state in &outline.states {
            let (node, child) = (states[&*state.name], state.initial.as_deref().and_then(|name| states.get(name)));
            initial[node] = child.copied().filter(|&child| self.nodes[child].parent == Some(node));
        }
        for region in 0..initial.len() {
            let leaf = std::iter::successors(initial[region], |&node| initial[node]).last();
            if let Some(leaf) = leaf.filter(|_| self.nodes[region].role == Role::Region) {
                self.add_start(leaf, None, Some(region));
            }
        }
    }

    /// An arrow leads on to the `default`, unless that is the parent itself, whose regions show where they start.
    fn add_history(&mut self, parent: usize, is_deep: bool, default: usize) -> usize {
        let (from, inside) = (self.nodes.len(), Some(parent).filter(|&it| self.nodes[it].kind == NodeKind::Parent));
        self.nodes.push(Node::sign(NodeKind::History, if is_deep { "H*" } else { "H" }, inside));
        let onwards = Edge { from, to: default, kind: EdgeKind::Start, captions: Vec::new(), rows: Vec::new() };
        self.edges.extend((default != parent).then_some(onwards));
        from
    }

    /// An edge between a state with regions and one inside it is drawn as a loop, which does not show its inner end.
    fn name_inner_end(&self, edge: &mut Edge) {
        let holds = |outer: usize, inner: usize| self.lineage(inner).skip(1).any(|node| node == outer);
        let title = &mut edge.captions[0].title;
        if holds(edge.from, edge.to) {
            *title = format!("{title} → {}", self.nodes[edge.to].label).trim_start().to_owned();
        } else if holds(edge.to, edge.from) {
            *title = format!("in {}: {title}", self.nodes[edge.from].label).trim_end_matches([':', ' ']).to_owned();
        }
    }
}

/// Adds to the name of an action the machines that it spawns.
fn name_children(outline: &Outline, action: &mut String) {
    if let Some((_, children)) = outline.spawners.iter().find(|(spawner, _)| spawner == action) {
        *action = format!("{action} (spawns {})", children.join(", "));
    }
}

/// The states in which no instance waits, because every way in fires the same event, each with that event.
fn automatic_events(outline: &Outline) -> HashSet<(&str, &str)> {
    let roots = outline.states.iter().filter(|state| state.external).map(|state| &state.name).chain([&outline.initial]);
    let roots = roots.chain(outline.states.iter().flat_map(|state| &state.initial));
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
        Trigger::Event(_) | Trigger::Condition(_) | Trigger::Arrival => EdgeKind::Automatic,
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
    let (title, actions) = (row.trigger.text().to_owned(), row.actions.clone());
    Caption { title, guard, actions, then: None, interrupts: row.interrupts }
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
