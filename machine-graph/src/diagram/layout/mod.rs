//! A layered layout, from top to bottom.
//!
//! Each parent is a scope that is laid out alone, innermost first, and is then one box of the scope around it. An edge
//! that crosses its border does so at a port in its top or bottom. Every phase is a loop with a budget, so a graph of
//! any size is drawn, and a very large one less neatly.

mod layers;
mod order;
mod place;
mod rank;
mod solve;

use std::collections::HashMap;

use self::layers::{End, Item, Layers, Link, layer_of};
use super::{Diagram, EdgeKind, NodeKind};
use crate::sort;

/// The straight run at each end of an edge.
pub(super) const ARROW: i32 = 9;
/// How far a loop stands out from its box.
pub(super) const LOOP_REACH: i32 = 26;
const LOOP_HEIGHT: i32 = 26;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Size {
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rect {
    pub x: i32,
    pub y: i32,
    pub size: Size,
}

impl Rect {
    pub fn right(self) -> i32 {
        self.x + self.size.width
    }

    pub fn bottom(self) -> i32 {
        self.y + self.size.height
    }

    pub fn middle(self) -> Point {
        Point { x: self.x + self.size.width / 2, y: self.y + self.size.height / 2 }
    }

    fn inside(self, outer: Rect) -> Rect {
        Rect { x: self.x + outer.x, y: self.y + outer.y, ..self }
    }
}

/// Where an edge runs.
#[derive(Clone, Debug, Default)]
pub(super) struct Route {
    /// From source to target. Each is joined to the next by a curve that leaves and arrives vertically.
    pub points: Vec<Point>,
    /// Whether it instead swings out to the right between its two points.
    pub is_loop: bool,
    /// Edges that have joined have the same one.
    pub label: Option<Rect>,
}

/// How much height the curves between two layers get.
#[derive(Clone, Copy)]
pub(super) enum Spacing {
    Roomy,
    Tight,
}

pub(super) struct Layout {
    pub size: Size,
    pub nodes: Vec<Rect>,
    pub routes: Vec<Route>,
}

/// Lays out a diagram, given the size of each node (for a parent, of its title) and of each edge's label.
pub(super) fn layout(diagram: &Diagram, nodes: &[Size], labels: &[Option<Size>], spacing: Spacing) -> Layout {
    let attempt = |earlier: &[Rect]| {
        let mut plan = Plan::new(diagram, nodes, labels);
        let outermost_first = plan.outermost_first();
        outermost_first.iter().for_each(|&scope| plan.rank(scope));
        outermost_first.iter().rev().for_each(|&scope| plan.place(scope, earlier, spacing));
        plan.assemble(&outermost_first)
    };
    // A parent's inside is placed before the outside, so only a second attempt knows where its edges are bound.
    let first = attempt(&[]);
    if diagram.nodes.iter().any(|node| node.kind == NodeKind::Parent) { attempt(&first.nodes) } else { first }
}

/// The part of an edge in one scope, between two of its members or, for `None`, its border.
#[derive(Clone, Copy)]
struct Part {
    edge: usize,
    from: Option<usize>,
    to: Option<usize>,
}

/// The work so far. Scopes go by their parent's index, and the whole diagram by one past the last node.
struct Plan<'a> {
    diagram: &'a Diagram,
    labels: &'a [Option<Size>],
    members: Vec<Vec<usize>>,
    /// Each node's index among the members of its scope.
    seat: Vec<usize>,
    parts: Vec<Vec<Part>>,
    loops: Vec<Vec<usize>>,
    ranks: Vec<usize>,
    upwards: Vec<bool>,
    /// Within its scope, until the layout is assembled.
    rects: Vec<Rect>,
    /// How far from a parent's middle an edge crosses its border.
    ports: HashMap<(usize, usize), i32>,
    /// The line and label of each part.
    drawn: Vec<Vec<(Vec<Point>, Option<Rect>)>>,
}

impl<'a> Plan<'a> {
    fn new(diagram: &'a Diagram, sizes: &[Size], labels: &'a [Option<Size>]) -> Self {
        let whole = diagram.nodes.len();
        let (mut members, mut seat) = (vec![Vec::new(); whole + 1], Vec::new());
        for (index, node) in diagram.nodes.iter().enumerate() {
            let scope = &mut members[node.parent.unwrap_or(whole)];
            seat.push(scope.len());
            scope.push(index);
        }
        let (mut parts, mut loops) = (vec![Vec::new(); whole + 1], vec![Vec::new(); whole]);
        for (edge, ends) in diagram.edges.iter().enumerate() {
            let [mut from, mut to] = [ends.from, ends.to].map(|node| diagram.lineage(node).collect::<Vec<_>>());
            let mut scope = whole;
            while let Some(shared) = from.pop_if(|outer| Some(&*outer) == to.last()) {
                to.pop();
                scope = shared;
            }
            if from.is_empty() || to.is_empty() {
                loops[scope].push(edge);
                continue;
            }
            parts[scope].push(Part { edge, from: from.last().copied(), to: to.last().copied() });
            from.windows(2).for_each(|pair| parts[pair[1]].push(Part { edge, from: Some(pair[0]), to: None }));
            to.windows(2).for_each(|pair| parts[pair[1]].push(Part { edge, from: None, to: Some(pair[0]) }));
        }
        let rects = sizes.iter().chain([&Size::default()]).map(|&size| Rect { size, ..Rect::default() }).collect();
        let (ranks, upwards, drawn) = (vec![0; whole], vec![false; labels.len()], vec![Vec::new(); whole + 1]);
        Self { diagram, labels, members, seat, parts, loops, ranks, upwards, rects, ports: HashMap::new(), drawn }
    }

    fn outermost_first(&self) -> Vec<usize> {
        let mut scopes = vec![self.diagram.nodes.len()];
        let mut next = 0;
        while let Some(&scope) = scopes.get(next) {
            scopes.extend(self.members[scope].iter().filter(|&&member| !self.members[member].is_empty()));
            next += 1;
        }
        scopes
    }

    /// The ordinary course of a lifecycle is drawn short and straight, and its failures give way.
    fn weight(&self, edge: usize) -> i64 {
        match self.diagram.edges[edge].kind {
            EdgeKind::Start => 8,
            EdgeKind::Event | EdgeKind::Automatic => 3,
            EdgeKind::Timer => 2,
            EdgeKind::Failure | EdgeKind::Timeout => 1,
        }
    }

    fn rank(&mut self, scope: usize) {
        let (members, parts) = (&self.members[scope], &self.parts[scope]);
        let starts = members.iter().copied().filter(|&node| self.diagram.nodes[node].kind == NodeKind::Start);
        let entered = parts.iter().filter(|part| part.from.is_none()).filter_map(|part| part.to);
        let entries: Vec<usize> = starts.chain(entered).map(|node| self.seat[node]).collect();
        let inner = || parts.iter().filter_map(|part| Some((part.edge, part.from?, part.to?)));
        let step = |(edge, from, to): (usize, usize, usize)| rank::Step {
            from: self.seat[from],
            to: self.seat[to],
            weight: self.weight(edge),
        };
        let ranks = rank::ranks(members.len(), &entries, &inner().map(step).collect::<Vec<_>>());
        members.iter().zip(ranks).for_each(|(&node, rank)| self.ranks[node] = rank);
        inner().for_each(|(edge, from, to)| self.upwards[edge] = self.ranks[from] > self.ranks[to]);
    }

    fn place(&mut self, scope: usize, earlier: &[Rect], spacing: Spacing) {
        let boxes = self.members[scope].iter().map(|&node| self.item(node)).collect();
        let (mut layers, chains) = Layers::new(boxes, self.rects[scope].size, &self.links(scope));
        for (item, &node) in layers.items.iter_mut().zip(&self.members[scope]) {
            let ports = item.above.len().max(item.below.len()).min(24) as i32;
            if ports > 1 && self.members[node].is_empty() {
                item.size.width = item.size.width.max((ports - 1) * place::PORT_GAP + 2 * place::CORNER);
            }
        }
        order::arrange(&mut layers);
        let mut placed = place::place(&layers, &chains, spacing);
        self.sort_ports(scope, earlier, &mut placed.lines);

        self.rects[scope].size = placed.size;
        self.members[scope].iter().zip(&placed.items).for_each(|(&node, &rect)| self.rects[node] = rect);
        for ((part, chain), mut line) in self.parts[scope].iter().zip(chains).zip(placed.lines) {
            if self.upwards[part.edge] {
                line.reverse();
            }
            if let Some(port) =
                if part.from.is_none() { line.first() } else { line.last().filter(|_| part.to.is_none()) }
            {
                self.ports.insert((scope, part.edge), port.x - placed.size.width / 2);
            }
            self.drawn[scope].push((line, chain.label.map(|item| placed.items[item])));
        }
    }

    /// The lines from one box to one border are interchangeable, so they go in the order of their far ends.
    fn sort_ports(&self, scope: usize, earlier: &[Rect], lines: &mut [Vec<Point>]) {
        let mut fans: HashMap<(usize, bool), Vec<(usize, usize)>> = HashMap::new();
        for (index, part) in self.parts[scope].iter().enumerate() {
            let (edge, upwards) = (&self.diagram.edges[part.edge], self.upwards[part.edge]);
            match (part.from, part.to) {
                (Some(inside), None) => fans.entry((inside, upwards)).or_default().push((edge.to, index)),
                (None, Some(inside)) => fans.entry((inside, !upwards)).or_default().push((edge.from, index)),
                _ => {}
            }
        }
        // A parent has ports of its own, which tell its lines apart.
        for (_, mut fan) in fans.into_iter().filter(|((inside, _), _)| self.members[*inside].is_empty()) {
            let mut sorted: Vec<Vec<Point>> = fan.iter().map(|&(_, index)| std::mem::take(&mut lines[index])).collect();
            sort::by_key(&mut sorted, |line| line[0].x);
            sort::by_key(&mut fan, |&(far, _)| earlier.get(far).map(|rect| rect.middle().x));
            fan.into_iter().zip(sorted).for_each(|((_, index), line)| lines[index] = line);
        }
    }

    fn item(&self, node: usize) -> Item {
        let (mut size, mut loops) = (self.rects[node].size, Size::default());
        for label in self.loops[node].iter().map(|&edge| self.labels[edge].unwrap_or_default()) {
            loops = Size { width: loops.width.max(LOOP_REACH + label.width), height: loops.height + label.height };
        }
        if self.members[node].is_empty() {
            size.height = size.height.max(LOOP_HEIGHT * self.loops[node].len() as i32);
        }
        Item { layer: layer_of(self.ranks[node]), size, loops, is_box: true, ..Item::default() }
    }

    fn links(&self, scope: usize) -> Vec<Link> {
        let mut bundles = HashMap::new();
        let link = |(index, part): (usize, &Part)| {
            let (edge, upwards) = (&self.diagram.edges[part.edge], self.upwards[part.edge]);
            let end = |node: usize| End { item: self.seat[node], port: self.ports.get(&(node, part.edge)).copied() };
            let (upper, lower) = if upwards { (part.to, part.from) } else { (part.from, part.to) };
            let label = self.labels[part.edge].filter(|_| upper.is_some() && lower.is_some());
            let bundle = match label.is_some() && part.to == Some(edge.to) {
                true => *bundles.entry((edge.to, edge.kind, &edge.captions, upwards)).or_insert(index),
                false => index,
            };
            Link {
                upper: upper.map(end),
                lower: lower.map(end),
                upwards,
                label,
                bundle,
                weight: self.weight(part.edge),
            }
        };
        self.parts[scope].iter().enumerate().map(link).collect()
    }

    /// Moves each scope to where its box is, and joins the parts of each edge.
    fn assemble(mut self, outermost_first: &[usize]) -> Layout {
        let mut routes = vec![Route::default(); self.labels.len()];
        for &scope in outermost_first {
            let outer = self.rects[scope];
            self.members[scope].iter().for_each(|&node| self.rects[node] = self.rects[node].inside(outer));
            for (part, (line, label)) in self.parts[scope].iter().zip(&self.drawn[scope]) {
                let route = &mut routes[part.edge];
                let at = if part.to.is_none() { 0 } else { route.points.len() };
                route
                    .points
                    .splice(at..at, line.iter().map(|point| Point { x: point.x + outer.x, y: point.y + outer.y }));
                route.label = route.label.or(label.map(|label| label.inside(outer)));
            }
        }
        for (node, loops) in self.loops.iter().enumerate() {
            let rect = self.rects[node];
            let mut label_top = rect.middle().y - self.item(node).loops.height / 2;
            for (index, &edge) in loops.iter().enumerate() {
                let y = rect.middle().y + LOOP_HEIGHT * (2 * index as i32 + 1 - loops.len() as i32) / 2;
                let label = self.labels[edge].map(|size| Rect { x: rect.right() + LOOP_REACH, y: label_top, size });
                label_top = label.map_or(label_top, Rect::bottom);
                let points = [y - 7, y + 7].map(|y| Point { x: rect.right(), y }).to_vec();
                routes[edge] = Route { points, is_loop: true, label };
            }
        }
        let size = self.rects.pop().unwrap_or_default().size;
        Layout { size, nodes: self.rects, routes }
    }
}

#[cfg(test)]
mod tests;
