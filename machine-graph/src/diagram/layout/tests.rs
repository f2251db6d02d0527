use super::super::outline::{Failure, Outline, Row, State, Trigger};
use super::super::svg::Drawing;
use super::super::{Diagram, NodeKind, Setting};
use super::{Layout, Point, Rect};

fn row(source: usize, event: &str, target: usize) -> Row {
    let target = Some(format!("S{target}"));
    Row { source: format!("S{source}"), trigger: Trigger::Event(event.into()), target, ..Row::default() }
}

fn outline(rows: Vec<Row>) -> Outline {
    Outline { initial: "S0".into(), rows, ..Outline::default() }
}

/// A chain of states, with more rows at random, nested in `parents` at random.
fn random_outline(seed: u64, states: usize, rows: usize, parents: usize) -> Outline {
    let mut random = fastrand::Rng::with_seed(seed);
    let events = ["Go", "Cancel", "支付已经完成", "AnEventWhoseNameGoesOnAndOnForWellOverOneLine"];
    let mut outline =
        outline((1..states).map(|state| row(random.usize(state.saturating_sub(2)..state), "Next", state)).collect());
    for _ in 0..rows {
        let mut row = row(random.usize(..states), events[random.usize(..events.len())], random.usize(..states));
        let failure = Failure { target: format!("S{}", random.usize(..states)), auto_event: None };
        row.on_error = (random.u8(..4) == 0).then_some(failure);
        row.guard.extend((random.u8(..3) == 0).then(|| "ctx.amount <= ctx.limit".to_owned()));
        row.target = row.target.filter(|_| random.u8(..8) > 0);
        outline.rows.push(row);
    }
    let names = (0..parents)
        .map(|parent| (format!("P{parent}"), parent))
        .chain((0..states).map(|state| (format!("S{state}"), parents)));
    for (name, choices) in names {
        let parent = random.usize(..=choices).checked_sub(1).map(|parent| format!("P{parent}"));
        outline.states.push(State { name, parent, ..State::default() });
    }
    outline
}

fn drawn(outline: &Outline) -> (Diagram, Layout) {
    let diagram = Diagram::new(outline);
    let layout = Drawing::new(&diagram, Setting::File).layout;
    (diagram, layout)
}

fn overlap(a: Rect, b: Rect) -> bool {
    a.x < b.right() && b.x < a.right() && a.y < b.bottom() && b.y < a.bottom()
}

fn holds(outer: Rect, inner: Rect) -> bool {
    outer.x <= inner.x && outer.y <= inner.y && inner.right() <= outer.right() && inner.bottom() <= outer.bottom()
}

fn around(a: Point, b: Point) -> Rect {
    Rect { x: a.x.min(b.x), y: a.y.min(b.y), size: super::Size { width: (a.x - b.x).abs(), height: (a.y - b.y).abs() } }
}

fn assert_ends_meet_their_nodes(diagram: &Diagram, layout: &Layout) {
    for (edge, route) in diagram.edges.iter().zip(&layout.routes) {
        for (node, point) in [(edge.from, route.points[0]), (edge.to, route.points[route.points.len() - 1])] {
            let rect = layout.nodes[node];
            let on_border =
                if route.is_loop { point.x == rect.right() } else { [rect.y, rect.bottom()].contains(&point.y) };
            assert!(on_border && holds(rect, around(point, point)), "{point:?} is off {rect:?}");
        }
    }
}

fn assert_tidy(diagram: &Diagram, layout: &Layout) {
    assert_ends_meet_their_nodes(diagram, layout);
    let whole = Rect { size: layout.size, ..Rect::default() };
    for (index, (node, &rect)) in diagram.nodes.iter().zip(&layout.nodes).enumerate() {
        assert!(holds(node.parent.map_or(whole, |parent| layout.nodes[parent]), rect), "{node:?} sticks out");
        let mut siblings =
            diagram.nodes.iter().zip(&layout.nodes).take(index).filter(|(other, _)| other.parent == node.parent);
        assert!(siblings.all(|(_, &other)| !overlap(rect, other)), "{node:?} overlaps another");
    }
    let leaves = diagram.nodes.iter().zip(&layout.nodes).filter(|(node, _)| node.kind != NodeKind::Parent);
    let leaves: Vec<Rect> = leaves.map(|(_, &rect)| rect).collect();
    for (edge, route) in diagram.edges.iter().zip(&layout.routes) {
        let others = diagram.edges.iter().zip(&layout.routes).filter(|(other, other_route)| {
            (other.to, other.kind, &other.captions, other_route.label)
                != (edge.to, edge.kind, &edge.captions, route.label)
        });
        let obstacles: Vec<Rect> = others.filter_map(|(_, route)| route.label).chain(leaves.iter().copied()).collect();
        assert!(route.label.is_none_or(|label| holds(whole, label)), "the label of {edge:?} sticks out");
        // A curve stays inside the box around its two ends.
        for part in route.points.windows(2).map(|pair| around(pair[0], pair[1])).chain(route.label) {
            assert!(obstacles.iter().all(|&obstacle| !overlap(part, obstacle)), "{edge:?} runs into something");
        }
    }
}

#[test]
fn nothing_overlaps_in_random_graphs() {
    for seed in 0..60 {
        let states = 1 + seed as usize % 12;
        let (diagram, layout) = drawn(&random_outline(seed, states, states + 2, seed as usize % 5));
        assert_tidy(&diagram, &layout);
        assert_tidy(&diagram, &Drawing::new(&diagram, Setting::Console { counted: true, compact: true }).layout);
    }
}

#[test]
fn a_parents_own_edge_starts_apart_from_those_of_its_children() {
    let mut rows = vec![row(0, "Go", 1), row(0, "Quit", 5), row(1, "Quit", 5)];
    rows.extend([2, 3, 4].map(|target| row(1, &format!("To{target}"), target)));
    let child = |name: &str| State { name: name.into(), parent: Some("P".into()), ..State::default() };
    let (diagram, layout) = drawn(&Outline { states: vec![child("S0"), child("S1")], ..outline(rows) });
    let own = diagram.edges.iter().position(|edge| diagram.nodes[edge.from].kind == NodeKind::Parent).unwrap();
    let start = layout.routes[own].points[0];
    let others = layout.routes.iter().enumerate().filter(|&(edge, _)| edge != own);
    let crossings = others.filter_map(|(_, route)| route.points.iter().find(|point| point.y == start.y));
    let distances: Vec<i32> = crossings.map(|point| (point.x - start.x).abs()).collect();
    assert!(distances.len() == 3 && distances.iter().all(|&distance| distance >= 14), "{distances:?}");
}

#[test]
fn a_chain_is_one_straight_line() {
    let (_, layout) = drawn(&outline((0..8).map(|state| row(state, &"Go".repeat(state + 1), state + 1)).collect()));
    let points: Vec<Point> = layout.routes.iter().flat_map(|route| route.points.clone()).collect();
    assert!(points.iter().all(|point| point.x == points[0].x));
    assert!(points.is_sorted_by_key(|point| point.y));
}

#[test]
fn crossings_that_can_be_avoided_are() {
    let pairs = [(0, 1), (0, 2), (0, 3), (1, 4), (3, 4), (2, 5), (3, 5)];
    let (diagram, layout) = drawn(&outline(pairs.map(|(from, to)| row(from, &format!("E{from}"), to)).to_vec()));
    let x = |name: &str| layout.nodes[diagram.nodes.iter().position(|node| node.name == name).unwrap()].x;
    assert_eq!(x("S1") < x("S3"), x("S3") < x("S2"), "S3 shares a target with each of the others, so it lies between");
}

#[test]
fn edges_that_say_the_same_share_a_label() {
    let mut rows: Vec<Row> = (0..3).map(|state| row(state, "Next", state + 1)).collect();
    rows.extend((0..3).map(|state| row(state, "Cancel", 9)));
    let (diagram, layout) = drawn(&outline(rows));
    let cancels = diagram.edges.iter().zip(&layout.routes).filter(|(edge, _)| diagram.nodes[edge.to].name == "S9");
    let labels: Vec<Rect> = cancels.filter_map(|(_, route)| route.label).collect();
    assert_eq!(labels, [labels[0]; 3]);
}

#[test]
fn a_thousand_tangled_states_are_drawn() {
    let (diagram, layout) = drawn(&random_outline(1, 1000, 1000, 0));
    assert_ends_meet_their_nodes(&diagram, &layout);
    let points: usize = layout.routes.iter().map(|route| route.points.len()).sum();
    assert!(points < 50 * layout.routes.len(), "{points} points");
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    let mut outline = outline(vec![row(0, "Go", 1)]);
    let nested =
        |depth: usize| State { name: format!("S{depth}"), parent: Some(format!("S{}", depth + 1)), ..State::default() };
    outline.states = (1..1000).map(nested).collect();
    let small_stack = std::thread::Builder::new().stack_size(128 * 1024);
    let (diagram, layout) = small_stack.spawn(move || drawn(&outline)).unwrap().join().unwrap();
    assert_ends_meet_their_nodes(&diagram, &layout);
}

#[test]
fn a_definition_whose_names_do_not_fit_together_is_still_drawn() {
    let mut outline = outline(vec![row(0, "Go", 1), row(1, "Go", 2), row(2, "Go", 0), row(3, "Go", 1)]);
    let nested =
        |(name, parent): (&str, &str)| State { name: name.into(), parent: Some(parent.into()), ..State::default() };
    outline.states = [("S0", "S1"), ("S1", "S0"), ("S2", "S2"), ("S3", "Unknown")].map(nested).to_vec();
    let (diagram, layout) = drawn(&outline);
    assert_eq!(layout.routes.len(), 5);
    assert_eq!(diagram.nodes.iter().filter(|node| node.kind == NodeKind::Parent).count(), 2);
}
