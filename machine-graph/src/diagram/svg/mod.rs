//! The diagram as SVG, on one line, with no script, id or outside resource.

mod block;
mod shapes;
mod text;

use self::block::Block;
pub(super) use self::text::escape;
use super::layout::{Layout, Point, Rect, Route, Size, Spacing, layout};
use super::{Diagram, Edge, EdgeKind, Node, NodeKind, Role};
use crate::sort;

/// The styles of every diagram. One drawn for [`Setting::Console`] leaves them to its page.
pub const STYLESHEET: &str = include_str!("diagram.css");

const KEY_LINE: i32 = 28;
const KEY_HEIGHT: i32 = 30;
const MARGIN: i32 = 16;

/// Where an SVG will be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// On its own or as an image. It brings a background, light or dark as the reader prefers.
    File,
    /// Inline in a rustdoc page, in the colours of its theme.
    Rustdoc,
    /// Inline in the console. A node has its index in `data-node`, and an edge or a label its indices in `data-edge`.
    Console {
        /// Whether each state and label has an empty `.count` line for the page to fill.
        counted: bool,
        /// Whether to save height: edges have only their tooltips, and a state's count is beside its name.
        compact: bool,
    },
}

/// A diagram's text, measured and laid out.
pub(super) struct Drawing {
    nodes: Vec<Block>,
    labels: Vec<Block>,
    pub layout: Layout,
}

impl Drawing {
    pub fn new(diagram: &Diagram, setting: Setting) -> Self {
        let (counted, compact) = match setting {
            Setting::Console { counted, compact } => (counted, compact),
            Setting::File | Setting::Rustdoc => (false, false),
        };
        let nodes: Vec<Block> = diagram.nodes.iter().map(|node| Block::of_node(node, setting)).collect();
        let label = |edge| if compact { Block::default() } else { Block::of_edge(edge, counted) };
        let labels: Vec<Block> = diagram.edges.iter().map(label).collect();
        let size = |(node, block): (&Node, &Block)| match (node.kind, block.padded(16, 9)) {
            (_, None) => Size { width: 14, height: 14 },
            (NodeKind::History, _) => Size { width: 30, height: 30 },
            (NodeKind::Parent, Some(size)) => Size { width: size.width - 32, height: size.height - 4 },
            (_, Some(size)) if compact => Size { width: size.width.max(72), height: size.height - 10 },
            (_, Some(size)) => Size { width: size.width.max(if counted { 108 } else { 72 }), ..size },
        };
        let sizes: Vec<Size> = diagram.nodes.iter().zip(&nodes).map(size).collect();
        let label_sizes: Vec<Option<Size>> = labels.iter().map(|block| block.padded(4, 2)).collect();
        let spacing = if compact { Spacing::Tight } else { Spacing::Roomy };
        Self { layout: layout(diagram, &sizes, &label_sizes, spacing), nodes, labels }
    }
}

impl Diagram {
    /// The diagram as an `<svg>` element.
    pub fn svg(&self, setting: Setting) -> String {
        let Drawing { nodes, labels, layout } = Drawing::new(self, setting);
        let in_console = matches!(setting, Setting::Console { .. });
        let (key, key_size) = if in_console { Default::default() } else { self.key() };
        let (width, height) = (layout.size.width.max(key_size.width), layout.size.height + key_size.height);
        let class = match setting {
            Setting::File => "file",
            Setting::Rustdoc => "in-rustdoc",
            Setting::Console { .. } => "in-console",
        };
        let left = (layout.size.width - width) / 2;
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="machine-diagram {class}" width="{width}" height="{height}" viewBox="{left} 0 {width} {height}" role="img" aria-label="The states of {}">"#,
            escape(&self.name)
        );
        if !in_console {
            svg += &format!("<style>{}</style>", STYLESHEET.lines().map(str::trim).collect::<String>());
        }
        if setting == Setting::File {
            svg += &shapes::rect("paper", Rect { x: left, y: 0, size: Size { width, height } }, 10);
        }

        let node = |index: usize| node_svg(index, &self.nodes[index], &nodes[index], layout.nodes[index]);
        let (mut parents, leaves): (Vec<_>, Vec<_>) =
            (0..self.nodes.len()).partition(|&index| self.nodes[index].kind == NodeKind::Parent);
        sort::by_key(&mut parents, |&index| -layout.nodes[index].size.height);
        svg.extend(parents.into_iter().map(node));
        let mut labelled: Vec<(Rect, usize)> = Vec::new();
        for (index, (edge, route)) in self.edges.iter().zip(&layout.routes).enumerate() {
            let mut arrow = shapes::arrow(route, edge.kind);
            if self.nodes[edge.from].kind == NodeKind::Parent {
                arrow += &shapes::socket(route);
            }
            svg += &edge_group("edge", &[index], edge, &arrow);
            labelled.extend(route.label.map(|rect| (rect, index)));
        }
        let corner = |(rect, _): &(Rect, usize)| (rect.y, rect.x);
        sort::by_key(&mut labelled, corner);
        for sharing in labelled.chunk_by(|left, right| corner(left) == corner(right)) {
            let (rect, edges) = (sharing[0].0, sharing.iter().map(|&(_, index)| index).collect::<Vec<_>>());
            let class = if parents_hold(&self.nodes, &layout, rect) { "plate nested" } else { "plate" };
            let content = shapes::rect(class, rect, 4) + &labels[edges[0]].svg(rect);
            svg += &edge_group("caption", &edges, &self.edges[edges[0]], &content);
        }
        svg.extend(leaves.into_iter().map(node));
        if !key.is_empty() {
            let x = (layout.size.width - key_size.width) / 2;
            svg += &format!(r#"<g class="key" transform="translate({x} {})">{key}</g>"#, layout.size.height);
        }
        svg + "</svg>"
    }

    /// A sample of each kind of edge, if there is any but events.
    fn key(&self) -> (String, Size) {
        use EdgeKind::{Automatic, Event, Failure, Timeout, Timer};
        let mut kinds = vec![Event, Automatic, Timer, Failure, Timeout];
        kinds.retain(|&kind| self.edges.iter().any(|edge| edge.kind == kind));
        if kinds.iter().all(|&kind| kind == Event) {
            return Default::default();
        }
        let (mut svg, mut x) = (String::new(), MARGIN);
        for kind in kinds {
            let block = Block::of_key(kind);
            let label = Rect { x: x + KEY_LINE, y: 2, size: block.padded(6, 0).unwrap_or_default() };
            let points = [x, label.x].map(|x| Point { x, y: label.middle().y }).to_vec();
            let arrow = shapes::arrow(&Route { points, ..Route::default() }, kind);
            svg += &format!(r#"<g class="is-{}">{arrow}{}</g>"#, kind.name(), block.svg(label));
            x = label.right() + 10;
        }
        (svg, Size { width: x, height: KEY_HEIGHT })
    }
}

fn edge_group(class: &str, indices: &[usize], edge: &Edge, content: &str) -> String {
    let indices = indices.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let captions: Vec<String> = edge.captions.iter().map(ToString::to_string).collect();
    let title = escape(captions.join("; ").trim());
    format!(r#"<g class="{class} is-{}" data-edge="{indices}"><title>{title}</title>{content}</g>"#, edge.kind.name())
}

/// Whether a label lies on a parent's background.
fn parents_hold(nodes: &[Node], layout: &Layout, label: Rect) -> bool {
    let holds = |rect: &Rect| (rect.x..rect.right()).contains(&label.x) && (rect.y..rect.bottom()).contains(&label.y);
    nodes.iter().zip(&layout.nodes).any(|(node, rect)| node.kind == NodeKind::Parent && holds(rect))
}

fn node_svg(index: usize, node: &Node, block: &Block, rect: Rect) -> String {
    let Rect { x, y, size } = rect;
    let (class, content) = match node.kind {
        NodeKind::Start => ("origin", shapes::rect("box", rect, size.width / 2)),
        NodeKind::State if node.role != Role::Completes => ("state", shapes::rect("box", rect, 8) + &block.svg(rect)),
        NodeKind::Any => ("any", shapes::rect("box", rect, 16) + &block.svg(rect)),
        NodeKind::History => ("history", shapes::rect("box", rect, 15) + &block.svg(rect)),
        NodeKind::State | NodeKind::Terminal => {
            let inner = Rect { x: x + 3, y: y + 3, size: Size { width: size.width - 6, height: size.height - 6 } };
            let class = if node.kind == NodeKind::Terminal { "state terminal" } else { "state" };
            (class, shapes::rect("box", rect, 11) + &shapes::rect("rim", inner, 8) + &block.svg(rect))
        }
        NodeKind::Parent => {
            let title = Rect { x: x + 10, y: y + 2, size: block.padded(0, 7).unwrap_or_default() };
            let class = if node.role == Role::Region { "parent region" } else { "parent" };
            (class, shapes::rect("box", rect, 12) + &block.svg(title))
        }
    };
    let title = escape(if node.name.is_empty() { &node.label } else { &node.name });
    format!(r#"<g class="node {class}" data-node="{index}"><title>{title}</title>{content}</g>"#)
}
