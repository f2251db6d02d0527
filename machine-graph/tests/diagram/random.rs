//! Over random tables, each format has every row, on an arrow from its source to its target.

use std::collections::HashSet;

use fastrand::Rng;
use machine_graph::Errors;
use machine_graph::diagram::outline::Row;
use machine_graph::diagram::{Diagram, NodeKind, Outline, Setting};

const LEAVES: [&str; 9] = ["A", "B", "C", "D", "E", "F", "G", "H", "I"];
const SOURCES: [&str; 8] = ["_", "_", "_ except A", "Outer", "Inner", "Other", "A | B", "D | E"];

/// Few triggers and targets, so that many rows are alike but for a guard or an action.
fn table(random: &mut Rng) -> String {
    let mut state = |name: &str| if random.u8(..6) == 0 { format!("{name} {{ exit: leave }}") } else { name.into() };
    let [a, b, c, d, e] = ["A", "B", "C", "D", "E"].map(&mut state);
    let mut rows: Vec<String> = LEAVES.windows(2).map(|pair| format!("{} + Next => {},", pair[0], pair[1])).collect();
    let mut taken = HashSet::new();
    for _ in 0..random.usize(4..14) {
        let source = if random.bool() { random.choice(SOURCES) } else { random.choice(LEAVES) }.unwrap();
        let trigger = random.choice(["Stop", "Stop", "Ping", "after(1h)"]).unwrap();
        let target = random.choice(["Done", "Done", "Done", "_", "A", "Other"]).unwrap();
        let guard = random.choice(["", "", "", "guard: ctx.red,", "guard: ctx.blue,"]).unwrap();
        let actions = random.choice(["", "action: free", "action: [refund, free]", "action: [free, free]"]).unwrap();
        if taken.insert((source, trigger)) {
            rows.push(format!("{source} + {trigger} => {target} {{ {guard} {actions} }}"));
        }
    }
    format!(
        "durable machine M {{ initial: A, terminal: [Done] }}
        states {{
            Outer {{ initial: Inner, states {{ Inner {{ initial: A, states {{ {a}, {b} }} }}, {c} }} }}
            Other {{ initial: D, entry: enter, states {{ {d}, {e} }} }}
        }}
        transitions {{ {} }}",
        rows.join("\n")
    )
}

/// One line of an arrow's label, with the nodes at its ends.
type Line = (usize, usize, String);

fn lines<'a>(from: &str, to: &str, label: impl Iterator<Item = &'a str>) -> Vec<Line> {
    let node = |id: &str| id.trim().strip_prefix('s')?.parse().ok();
    let line = |line: &str| Some((node(from)?, node(to)?, line.trim_start_matches(['◷', '»', ' ']).to_owned()));
    label.filter_map(line).collect()
}

fn in_mermaid(diagram: &Diagram) -> Vec<Line> {
    let arrow = |text: &str| {
        let (ends, label) = text.split_once(": ")?;
        let (from, to) = ends.split_once(" --> ")?;
        Some(lines(from, to, label.split("<br>")))
    };
    diagram.mermaid().lines().filter_map(arrow).flatten().collect()
}

fn in_dot(diagram: &Diagram) -> Vec<Line> {
    let arrow = |text: &str| {
        let (ends, label) = text.split_once(" [label=\"")?;
        let (from, to) = ends.split_once(" -> ")?;
        Some(lines(from, to, label.split_once('"')?.0.split("\\n")))
    };
    diagram.dot().lines().filter_map(arrow).flatten().collect()
}

fn in_svg(diagram: &Diagram) -> Vec<Line> {
    let arrow = |text: &str| {
        let (index, title) = text.split_once("data-edge=\"")?.1.split_once("\"><title>")?;
        let edge = &diagram.edges()[index.parse::<usize>().ok()?];
        Some(lines(&format!("s{}", edge.from), &format!("s{}", edge.to), title.split_once("</title>")?.0.split("; ")))
    };
    diagram.svg(Setting::File).split("<g class=\"edge ").skip(1).filter_map(arrow).flatten().collect()
}

/// Whether a reader takes an arrow from `node` to be one from `state`.
fn stands_for(diagram: &Diagram, node: usize, state: &str) -> bool {
    let nodes = diagram.nodes();
    if nodes[node].kind == NodeKind::Any {
        return !nodes[node].label.split([' ', ',']).any(|exception| exception == state);
    }
    let leaf = nodes.iter().position(|node| node.name == state);
    std::iter::successors(leaf, |&inner| nodes[inner].parent).any(|outer| outer == node)
}

fn shows(diagram: &Diagram, (from, to, text): &Line, row: &Row) -> bool {
    let guard = row.guard.iter().map(|guard| format!(" [{guard}]")).collect::<String>();
    let actions = if row.actions.is_empty() { String::new() } else { format!(" / {}", row.actions.join(", ")) };
    let target = row.target.as_ref().unwrap_or(&row.source);
    let arrives = if from == to { *target == row.source } else { diagram.nodes()[*to].name == *target };
    arrives && stands_for(diagram, *from, &row.source) && *text == format!("{}{guard}{actions}", row.trigger.text())
}

#[test]
fn every_format_has_each_row_and_claims_none_that_is_not_there() {
    let (mut from_parents, mut from_any) = (0, 0);
    for seed in 0..50 {
        let text = table(&mut Rng::with_seed(seed));
        let (table, graphs) = machine_graph::read(text.parse().unwrap(), &mut Errors::default());
        let outline = Outline::of(&table.unwrap(), &graphs[0]);
        let diagram = Diagram::new(&outline);
        for (format, lines) in [("Mermaid", in_mermaid(&diagram)), ("DOT", in_dot(&diagram)), ("SVG", in_svg(&diagram))]
        {
            for row in &outline.rows {
                assert!(lines.iter().any(|line| shows(&diagram, line, row)), "{format} lacks {row:?} of {text}");
            }
            for line in &lines {
                for state in LEAVES.into_iter().filter(|state| stands_for(&diagram, line.0, state)) {
                    let mut rows = outline.rows.iter().filter(|row| row.source == state);
                    assert!(rows.any(|row| shows(&diagram, line, row)), "{format} gives {state} {line:?} in {text}");
                }
            }
        }
        let leaves = |kind| diagram.edges().iter().any(|edge| diagram.nodes()[edge.from].kind == kind);
        from_parents += usize::from(leaves(NodeKind::Parent));
        from_any += usize::from(leaves(NodeKind::Any));
    }
    assert!(from_parents > 15 && from_any > 3, "only {from_parents} and {from_any} tables have merged edges");
}
