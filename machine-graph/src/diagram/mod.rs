//! Pictures of a graph. An [`Outline`] becomes a [`Diagram`], which is written as Mermaid, DOT or SVG.

mod build;
mod dot;
mod layout;
mod lowered;
mod merge;
mod mermaid;
pub mod outline;
mod page;
mod svg;

use std::fmt;

use self::outline::Outcome;
pub use self::outline::Outline;
pub use self::page::rustdoc;
pub use self::svg::{STYLESHEET, Setting};
use crate::{Graph, Table};

/// A machine's `MERMAID`. It needs no layout.
pub fn mermaid(table: &Table, graph: &Graph) -> String {
    Diagram::new(&Outline::of(table, graph)).mermaid()
}

/// The boxes and arrows that show one version of a machine.
///
/// Every format knows a node or an edge by its index here, and one outline always gives the same indices.
#[derive(Clone, Debug)]
pub struct Diagram {
    name: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

/// A box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The state's name; empty if the node is not a state.
    pub name: String,
    /// What it shows.
    pub label: String,
    /// What it stands for.
    pub kind: NodeKind,
    /// The part that it plays among regions.
    pub role: Role,
    /// The node that it lies in.
    pub parent: Option<usize>,
}

impl Node {
    /// A node that is not a state.
    fn sign(kind: NodeKind, label: &str, parent: Option<usize>) -> Self {
        Self { name: String::new(), label: label.into(), kind, role: Role::None, parent }
    }
}

/// What a node has to do with regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing.
    None,
    /// It is a parent whose children are regions.
    HasRegions,
    /// It is a region.
    Region,
    /// Its region is complete in it.
    Completes,
}

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// Where instances come from, or where a region starts.
    Start,
    /// A state that instances pass through.
    State,
    /// A state that instances end in.
    Terminal,
    /// A parent of states.
    Parent,
    /// Nearly every state, as the source of rows that they all have.
    Any,
    /// The past of the parent that it lies in.
    History,
}

/// An arrow, for all the rows of one kind between two nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The node that it leaves.
    pub from: usize,
    /// The node that it enters.
    pub to: usize,
    /// What makes an instance take it.
    pub kind: EdgeKind,
    /// What it says of each row.
    pub captions: Vec<Caption>,
    /// What it stands for: indices into [`Outline::rows`], and how each ends.
    pub rows: Vec<(usize, Outcome)>,
}

/// What makes an instance take an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeKind {
    /// It is created or adopted.
    Start,
    /// An event from outside.
    Event,
    /// Nothing: the row has no trigger, or every way into its source fires its event.
    Automatic,
    /// A timer.
    Timer,
    /// A guard rejects, or an action fails.
    Failure,
    /// An action times out.
    Timeout,
}

/// What an edge says of one row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caption {
    /// The trigger, or what went wrong; empty for a row that fires on arrival.
    pub title: String,
    /// The guard, with its priority; empty if there is none.
    pub guard: String,
    /// The actions.
    pub actions: Vec<String>,
    /// The event fired on arrival, unless the edge that it fires is drawn as automatic.
    pub then: Option<String>,
    /// Whether the row is taken even while the instance is busy.
    pub interrupts: bool,
}

impl Diagram {
    /// The boxes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The arrows.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// A node and its parents, innermost first.
    fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// The nodes as a text format lists them, each parent around its children.
    fn nested(&self) -> Vec<Visit> {
        let whole = self.nodes.len();
        let mut children = vec![Vec::new(); whole + 1];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            children[node.parent.unwrap_or(whole)].push(index);
        }
        let (mut visits, mut open) = (Vec::new(), vec![whole]);
        while let Some(&parent) = open.last() {
            let depth = open.len();
            if let Some(node) = children[parent].pop() {
                visits.push(Visit::Node { node, depth });
                open.extend((self.nodes[node].kind == NodeKind::Parent).then_some(node));
            } else {
                open.pop();
                visits.extend((parent != whole).then_some(Visit::EndOfParent { node: parent, depth: depth - 1 }));
            }
        }
        visits
    }
}

enum Visit {
    Node { node: usize, depth: usize },
    EndOfParent { node: usize, depth: usize },
}

impl EdgeKind {
    /// The kind in one word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Event => "event",
            Self::Automatic => "automatic",
            Self::Timer => "timer",
            Self::Failure => "failure",
            Self::Timeout => "timeout",
        }
    }
}

impl Edge {
    /// A line for each caption, with a sign for the edge's kind, since a text format may not be able to style it.
    fn signed_lines(&self) -> Vec<String> {
        let sign = match self.kind {
            EdgeKind::Start | EdgeKind::Event => "",
            EdgeKind::Automatic => "»",
            EdgeKind::Timer => "◷",
            EdgeKind::Failure => "✗",
            EdgeKind::Timeout => "✗◷",
        };
        let lines = self.captions.iter().map(|caption| format!("{sign} {caption}").trim().to_owned());
        lines.filter(|line| !line.is_empty()).collect()
    }
}

impl Caption {
    /// What follows the title, in the notation of statecharts.
    fn details(&self) -> impl Iterator<Item = String> {
        let guard = (!self.guard.is_empty()).then(|| format!("[{}]", self.guard));
        let actions = (!self.actions.is_empty()).then(|| format!("/ {}", self.actions.join(", ")));
        let interrupts = self.interrupts.then(|| "(interrupts)".to_owned());
        [interrupts, guard, actions, self.then.as_ref().map(|event| format!("then {event}"))].into_iter().flatten()
    }
}

impl fmt::Display for Caption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = (!self.title.is_empty()).then(|| self.title.clone());
        f.write_str(&title.into_iter().chain(self.details()).collect::<Vec<_>>().join(" "))
    }
}

/// Text with a space for each character that cannot be shown on a line, or that XML forbids.
fn printable(text: &str) -> impl Iterator<Item = char> {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    text.chars().map(move |c| if hidden(c) { ' ' } else { c })
}
