//! The diagram as a Mermaid `stateDiagram-v2`.

use super::{Diagram, NodeKind, Visit, printable};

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
                    let opening = if self.nodes[node].kind == NodeKind::Parent { " {" } else { "" };
                    let label = escape(&self.nodes[node].label, |c| !"[]".contains(c));
                    lines.push(format!("{}state \"{label}\" as s{node}{opening}", "    ".repeat(depth)));
                }
                Visit::EndOfParent { depth } => lines.push(format!("{}}}", "    ".repeat(depth))),
            }
        }

        let arrow = |from: usize, to: usize, captions: &[String]| {
            let label: Vec<String> = captions.iter().map(|line| escape(line, |_| true)).collect();
            let colon = if label.is_empty() { "" } else { ": " };
            format!("    {} --> {}{colon}{}", id(from), id(to), label.join("<br>"))
        };
        // Mermaid draws only one of a state's loops.
        let mut loops: Vec<Option<Vec<String>>> = vec![None; self.nodes.len()];
        for edge in &self.edges {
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
