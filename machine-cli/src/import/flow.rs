//! A flow as its file has it.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;

use super::object::{Object, text, whole};
use super::quoted;
use super::settings::{self, Policy, Setting};

const MAX_NODES: usize = 1000;
const MAX_EDGES: usize = 5000;

pub struct Flow {
    pub id: Option<String>,
    pub version: Option<u32>,
    /// The node that the file says to start at.
    pub start: Option<usize>,
    /// Never empty.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

pub struct Node {
    pub title: String,
    pub id: String,
    pub label: Option<String>,
    pub kind: Kind,
}

pub enum Kind {
    Action {
        settings: Vec<Setting>,
        policy: Policy,
    },
    Decision,
    /// A decision at which instances start.
    Start,
    /// With its timeout, as a table writes it.
    Event(Option<String>),
    /// All of its edges are taken at once.
    Split,
    /// A decision that waits for every branch of a split.
    Join,
}

pub struct Edge {
    pub title: String,
    pub id: Option<String>,
    pub from: usize,
    pub to: usize,
    pub condition: Option<String>,
    pub priority: Option<i64>,
}

pub fn read(json: &str, notes: &mut Vec<String>) -> Result<Flow> {
    let mut flow = Object::new("the flow".into(), serde_json::from_str(json).context("it is not JSON")?)?;
    let (nodes, edges) = (flow.required_list("nodes")?, flow.required_list("edges")?);
    ensure!(!nodes.is_empty(), "the flow has no nodes");
    ensure!(nodes.len() <= MAX_NODES, "the flow has {} nodes, over the limit of {MAX_NODES}", nodes.len());
    ensure!(edges.len() <= MAX_EDGES, "the flow has {} edges, over the limit of {MAX_EDGES}", edges.len());

    let id = flow.optional(&["flow_id", "id"], (KEY, key), notes);
    let version = flow.optional(&["version"], ("a whole number from 1", |n| whole(n).filter(|&n: &u32| n > 0)), notes);
    let start = flow.optional(&["start", "startNode", "startNodeId"], ("a node's id", text), notes);
    flow.finish(notes);

    let nodes: Vec<_> = (1..).zip(nodes).map(|(number, value)| node(number, value, notes)).collect::<Result<_>>()?;
    let only_decides = nodes.iter().all(|node| matches!(node.kind, Kind::Decision | Kind::Start));
    ensure!(!only_decides || !edges.is_empty(), "the flow does nothing: it has no edge, action or event");
    let mut indices = HashMap::new();
    if let Some((_, twice)) = nodes.iter().enumerate().find(|(index, node)| indices.insert(&*node.id, *index).is_some())
    {
        bail!("two nodes have the id {}", quoted(&twice.id));
    }
    let find = |id: &str| indices.get(id).copied().with_context(|| format!("there is no node {}", quoted(id)));
    let start = start.map(|id| find(&id).context("the flow's `start`")).transpose()?;
    let start = start.or_else(|| nodes.iter().position(|node| matches!(node.kind, Kind::Start)));
    let edges = (1..).zip(edges).map(|(number, value)| edge(number, value, find, notes));
    let edges: Vec<_> = edges.collect::<Result<_>>()?;
    let mut ids = HashSet::new();
    if let Some(twice) = edges.iter().filter_map(|edge| edge.id.as_ref()).find(|id| !ids.insert(*id)) {
        bail!("two edges have the id {}", quoted(twice));
    }
    Ok(Flow { id, version, start, nodes, edges })
}

const KEY: &str = "1 to 255 bytes of text on one line";

/// Text that a table accepts as a `name` or an `id`.
fn key(value: &RawValue) -> Option<String> {
    text(value).filter(|text| (1..=255).contains(&text.len()) && !text.contains(char::is_control))
}

fn node(number: usize, value: &RawValue, notes: &mut Vec<String>) -> Result<Node> {
    let mut node = Object::new(format!("node {number}"), value)?;
    let id = node.required_text(&["nodeId", "id"])?;
    node.title = format!("node {}", quoted(&id));
    let label = node.optional(&["name", "label"], ("text", text), notes).filter(|label| !label.is_empty());
    let kind = match &*node.required_text(&["type"])?.to_lowercase() {
        "action" => {
            Kind::Action { settings: settings::read(&mut node, notes)?, policy: Policy::read(&mut node, notes)? }
        }
        "decision" | "end" => Kind::Decision,
        "start" => Kind::Start,
        "event" => Kind::Event(settings::timeout(&mut node, notes)),
        "split" | "parallel" | "fork" => Kind::Split,
        "join" => Kind::Join,
        other => {
            let types = "action, decision, event, split, join, start and end";
            bail!("{} has the type {}; choose from {types}", node.title, quoted(other))
        }
    };
    let title = node.title.clone();
    node.finish(notes);
    Ok(Node { title, id, label, kind })
}

fn edge(
    number: usize,
    value: &RawValue,
    find: impl Fn(&str) -> Result<usize>,
    notes: &mut Vec<String>,
) -> Result<Edge> {
    let mut edge = Object::new(format!("edge {number}"), value)?;
    let id = edge.optional(&["edgeId", "id"], (KEY, key), notes);
    let title = id.as_ref().map_or(edge.title.clone(), |id| format!("edge {}", quoted(id)));
    edge.title.clone_from(&title);
    let from = find(&edge.required_text(&["from", "source"])?).context(title.clone())?;
    let to = find(&edge.required_text(&["to", "target"])?).context(title.clone())?;
    // A condition in some other form is still a condition, and must not become none.
    let condition =
        edge.take(&["condition"]).map(|value| text(value).unwrap_or_else(|| crate::json::compact(value.get())));
    let word = condition.as_deref().unwrap_or_default().to_lowercase();
    let is_last_resort = matches!(&*word, "else" | "default" | "otherwise");
    let condition = condition.filter(|_| !is_last_resort && !matches!(&*word, "" | "true"));
    let priority = edge.optional(&["priority"], ("a whole number", whole), notes).filter(|_| !is_last_resort);
    edge.finish(notes);
    Ok(Edge { title, id, from, to, condition, priority })
}
