//! The diagram as a Mermaid `stateDiagram-v2`.

use super::{Diagram, Node, NodeKind, Role, Visit, printable};

impl Diagram {
    /// The diagram in Mermaid's language.
    pub fn mermaid(&self) -> String {
        // Many names are keywords to Mermaid, so each state goes by its index.
        let id =
            |node: usize| if self.nodes[node].kind == NodeKind::Start { "[*]".to_owned() } else { format!("s{node}") };
        let mut lines = vec!["stateDiagram-v2".to_owned()];
        for visit in self.nested() {
            match visit {
                Visit::Node { node, .. } if self.nodes[node].kind == NodeKind::Start => {}
                Visit::Node { node, depth } => {
                    if self.nodes[node].role == Role::Region && lines.last().is_some_and(|line| line.ends_with('}')) {
                        lines.push("    ".repeat(depth) + "--");
                    }
                    let opening = if self.nodes[node].kind == NodeKind::Parent { " {" } else { "" };
                    let label = escape(&self.nodes[node].label, |c| !"[]".contains(c));
                    lines.push(format!("{}state \"{label}\" as s{node}{opening}", "    ".repeat(depth)));
                }
                Visit::EndOfParent { node, depth } => {
                    lines.extend(self.ends_of_region(node).map(|line| "    ".repeat(depth + 1) + &line));
                    lines.push(format!("{}}}", "    ".repeat(depth)));
                }
            }
        }

        let arrow = |from: usize, to: usize, captions: &[String]| {
            let label: Vec<String> = captions.iter().map(|line| escape(line, |_| true)).collect();
            let colon = if label.is_empty() { "" } else { ": " };
            format!("    {} --> {}{colon}{}", id(from), id(to), label.join("<br>"))
        };
        // Mermaid draws only one of a state's loops.
        let mut loops: Vec<Option<Vec<String>>> = vec![None; self.nodes.len()];
        let starts_region = |node: &Node| node.kind == NodeKind::Start && node.parent.is_some();
        for edge in self.edges.iter().filter(|edge| !starts_region(&self.nodes[edge.from])) {
            if edge.from == edge.to {
                loops[edge.from].get_or_insert_default().extend(edge.signed_lines());
            } else {
                lines.push(arrow(edge.from, edge.to, &edge.signed_lines()));
            }
        }
        lines.extend(
            loops.iter().enumerate().filter_map(|(node, captions)| Some(arrow(node, node, captions.as_ref()?))),
        );

        let of_kind = |kind| (0..self.nodes.len()).filter(move |&node| self.nodes[node].kind == kind);
        lines.extend(of_kind(NodeKind::Terminal).map(|node| format!("    s{node} --> [*]")));
        let stand_ins: Vec<String> = of_kind(NodeKind::Any).map(id).collect();
        if !stand_ins.is_empty() {
            lines.push("    classDef any stroke-dasharray:4 3,font-style:italic".to_owned());
            lines.push(format!("    class {} any", stand_ins.join(",")));
        }
        lines.join("\n") + "\n"
    }

    /// The arrows that show where a region starts and is complete. `[*]` belongs to the block that it is written in.
    fn ends_of_region(&self, region: usize) -> impl Iterator<Item = String> {
        let is_region = self.nodes[region].role == Role::Region;
        let starts = self.edges.iter().take_while(move |_| is_region).filter(move |edge| {
            self.nodes[edge.from].kind == NodeKind::Start && self.nodes[edge.from].parent == Some(region)
        });
        let ends = (0..self.nodes.len()).take_while(move |_| is_region).filter(move |&node| {
            self.nodes[node].role == Role::Completes
                && self.nodes[node].kind == NodeKind::State
                && self.lineage(node).find(|&outer| self.nodes[outer].role == Role::Region) == Some(region)
        });
        starts.map(|edge| format!("[*] --> s{}", edge.to)).chain(ends.map(|node| format!("s{node} --> [*]")))
    }
}

/// Writes as an entity code whatever Mermaid, or the Markdown and HTML inside it, could read as syntax.
fn escape(text: &str, may_be_plain: impl Fn(char) -> bool) -> String {
    let chars: Vec<char> = printable(text).collect();
    let mut escaped = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|index| chars[index]), chars.get(index + 1).copied());
        let is_plain = match c {
            '_' => before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric),
            // `direction LR` is a statement wherever it stands.
            _ if c.is_whitespace() => !ends_with_direction(&chars[..index]),
            '(' => before != Some(']'),
            '[' => after != Some('['),
            // The start of a quotation or of a list.
            '>' | '-' | '+' => index > 0,
            '.' | ')' => !chars[..index].iter().all(char::is_ascii_digit),
            _ => !c.is_ascii() || c.is_ascii_alphanumeric() || ",=!?/|']".contains(c),
        };
        if is_plain && may_be_plain(c) {
            escaped.push(c);
        } else {
            escaped += &format!("#{};", u32::from(c));
        }
    }
    escaped
}

fn ends_with_direction(text: &[char]) -> bool {
    text.last_chunk::<9>().is_some_and(|end| end.iter().map(char::to_ascii_lowercase).eq("direction".chars()))
}
