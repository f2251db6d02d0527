//! The diagram in Graphviz's DOT.

use super::{Diagram, EdgeKind, NodeKind, Role, Visit, printable};

impl Diagram {
    /// The diagram in Graphviz's language.
    pub fn dot(&self) -> String {
        let mut lines = vec![
            format!("digraph \"{}\" {{", escape(&self.name)),
            "    graph [compound=true, fontname=Helvetica, fontsize=12, labeljust=l, style=rounded]".to_owned(),
            "    node [shape=box, style=rounded, fontname=Helvetica, fontsize=12]".to_owned(),
            "    edge [fontname=Helvetica, fontsize=10]".to_owned(),
        ];
        for visit in self.nested() {
            let (depth, line) = match visit {
                Visit::Node { node, depth } => (depth, self.dot_node(node)),
                Visit::EndOfParent { depth, .. } => (depth, "}".to_owned()),
            };
            lines.push("    ".repeat(depth) + &line);
        }
        for edge in &self.edges {
            let label: Vec<String> = edge.signed_lines().iter().map(|line| escape(line)).collect();
            let style = match edge.kind {
                EdgeKind::Start | EdgeKind::Event => "",
                EdgeKind::Automatic => ", arrowhead=veevee, color=\"#2563eb\"",
                EdgeKind::Timer => ", style=dotted, color=\"#b45309\"",
                EdgeKind::Failure => ", style=dashed, color=\"#dc2626\"",
                EdgeKind::Timeout => ", style=dashed, arrowhead=normalodot, color=\"#b45309\"",
            };
            let clip = |key: &str, end: usize, other: usize| {
                let is_outside =
                    self.nodes[end].kind == NodeKind::Parent && self.lineage(other).all(|node| node != end);
                if is_outside { format!(", {key}=cluster_{end}") } else { String::new() }
            };
            let ends = clip("ltail", edge.from, edge.to) + &clip("lhead", edge.to, edge.from);
            lines.push(format!("    s{} -> s{} [label=\"{}\"{style}{ends}]", edge.from, edge.to, label.join("\\n")));
        }
        lines.join("\n") + "\n}\n"
    }

    fn dot_node(&self, node: usize) -> String {
        let label = escape(&self.nodes[node].label);
        match self.nodes[node].kind {
            NodeKind::Start => format!("s{node} [shape=point, width=0.15]"),
            NodeKind::State if self.nodes[node].role != Role::Completes => format!("s{node} [label=\"{label}\"]"),
            NodeKind::State | NodeKind::Terminal => format!("s{node} [label=\"{label}\", peripheries=2]"),
            NodeKind::History => format!("s{node} [label=\"{label}\", shape=circle, width=0.35, fixedsize=true]"),
            NodeKind::Any => format!("s{node} [label=\"{label}\", style=\"rounded,dashed\"]"),
            // An edge cannot start at a cluster, only at a node that is clipped to it.
            NodeKind::Parent => {
                // A cluster hands its style down to those in it.
                let style = match self.lineage(node).position(|outer| self.nodes[outer].role == Role::Region) {
                    Some(0) => "style=\"rounded,dashed\"; ",
                    Some(_) => "style=rounded; ",
                    None => "",
                };
                format!("subgraph cluster_{node} {{ label=\"{label}\"; {style}s{node} [shape=point, style=invis]")
            }
        }
    }
}

fn escape(text: &str) -> String {
    // Graphviz reads HTML entities in any label.
    printable(text).collect::<String>().replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
