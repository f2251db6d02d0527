//! Coordinates for the ordered layers of one scope.

use std::ops::RangeInclusive;

use super::layers::{Chain, End, Item, Layers};
use super::solve::Problem;
use super::{ARROW, Point, Rect, Size, Spacing};
use crate::sort;

const MARGIN: i32 = 16;
/// Between two edges that meet the same side of a box.
pub(super) const PORT_GAP: i32 = 14;
/// From a box's corner to its first edge.
pub(super) const CORNER: i32 = 16;
const LANE: i32 = 6;
/// How far to look for a clear place on a border, in half gaps.
const MOST_SHIFTS: i32 = 24;

/// A scope, drawn with its top left corner at the origin.
pub(super) struct Placed {
    pub size: Size,
    /// Each item's box or label.
    pub items: Vec<Rect>,
    /// The points of each chain, from top to bottom.
    pub lines: Vec<Vec<Point>>,
}

pub(super) fn place(layers: &Layers, chains: &[Chain], spacing: Spacing) -> Placed {
    let middles = middles(layers);
    let ends = segment_ends(layers, &middles);
    let bands = bands(layers, &ends, spacing);
    let rect = |(item, middle): (&Item, &i32)| {
        let (top, bottom) = bands[item.layer];
        Rect { x: middle - item.size.width / 2, y: (top + bottom - item.size.height) / 2, size: item.size }
    };
    let items: Vec<Rect> = layers.items.iter().zip(&middles).map(rect).collect();
    let right = layers.items.iter().zip(&items).map(|(item, rect)| rect.right() + item.loops.width).max();
    let mut width = right.unwrap_or(0);

    let mut lines = Vec::new();
    for chain in chains {
        let mut line: Vec<Point> = Vec::new();
        let mut previous: Option<usize> = None;
        for (step, &index) in chain.segments.iter().enumerate() {
            let (upper, lower) = (layers.segments[index].upper.item, layers.segments[index].lower.item);
            let (from, to) = (layers.items[upper].layer, layers.items[lower].layer);
            let (start, end) = ends[index];
            if step == 0 {
                line.push(Point { x: start, y: if layers.items[upper].is_box { items[upper].bottom() } else { 0 } });
            }
            if let Some(left) = previous.filter(|&left| left != upper) {
                width += LANE;
                let layer = layers.items[left].layer;
                line.push(Point { x: middles[left], y: bands[layer].1 });
                line.extend([bands[layer + 1].0, bands[from - 1].1].map(|y| Point { x: width, y }));
                line.push(Point { x: start, y: bands[from].0 });
            }
            // An arrowhead needs a straight run to sit on.
            let run = |item: usize| if layers.items[item].is_box { ARROW } else { 0 };
            line.push(Point { x: start, y: bands[from].1.max(items[upper].bottom() + run(upper)) });
            line.push(Point { x: end, y: bands[to].0.min(items[lower].y - run(lower)) });
            if step + 1 == chain.segments.len() {
                line.push(Point { x: end, y: items[lower].y });
            }
            previous = Some(lower);
        }
        lines.push(line);
    }
    Placed { size: Size { width: width + MARGIN, height: bands.last().map_or(0, |band| band.1) }, items, lines }
}

/// The horizontal middle of each item.
fn middles(layers: &Layers) -> Vec<i32> {
    let items = &layers.items;
    let mut problem = Problem::new(items.len());
    for pair in layers.order.iter().flat_map(|layer| layer.windows(2)) {
        let (left, right) = (&items[pair[0]], &items[pair[1]]);
        let space = match (left.is_box, right.is_box) {
            (true, true) => 28,
            (false, false) => 14,
            _ => 20,
        };
        problem.gap(pair[0], pair[1], (left.size.width + right.size.width) / 2 + left.loops.width + space);
        // Keeps parts that no edge joins from drifting apart.
        problem.pull(pair[0], pair[1], 0, 1);
    }
    for segment in &layers.segments {
        let offset = segment.upper.port.unwrap_or(0) - segment.lower.port.unwrap_or(0);
        // An edge that must bend does so once, as it leaves, rather than a little on each side of its label.
        let arrives = items[segment.lower.item].is_box;
        problem.pull(segment.upper.item, segment.lower.item, offset, 8 * segment.weight + if arrives { 5 } else { 0 });
    }
    let mut middles = problem.solve();
    let left = |index: usize| middles[index] - items[index].size.width / 2;
    let is_drawn = |&index: &usize| index != layers.title || layers.order[0].len() > 1;
    let shift = MARGIN - (0..items.len()).filter(is_drawn).map(left).min().unwrap_or(0);
    middles.iter_mut().for_each(|middle| *middle += shift);
    middles[layers.title] = MARGIN + items[layers.title].size.width / 2;
    middles
}

/// Where each segment starts and ends. Those that meet one side of a box spread out along it.
fn segment_ends(layers: &Layers, middles: &[i32]) -> Vec<(i32, i32)> {
    let at = |end: End| middles[end.item] + end.port.unwrap_or(0);
    let mut ends: Vec<(i32, i32)> =
        layers.segments.iter().map(|segment| (at(segment.upper), at(segment.lower))).collect();
    for (item, middle) in layers.items.iter().zip(middles).filter(|(item, _)| item.is_box) {
        let [reach, usual] = [CORNER / 2 + 1, CORNER].map(|corner| (item.size.width / 2 - corner).max(0));
        for (side, is_top) in [(&item.above, true), (&item.below, false)] {
            let near_and_far = |index: usize| {
                let segment = &layers.segments[index];
                if is_top { (segment.lower, segment.upper) } else { (segment.upper, segment.lower) }
            };
            let wish = |&index: &usize| {
                let (near, far) = near_and_far(index);
                let offset = at(far) - middle;
                let free = if offset.abs() <= reach { offset } else { offset.clamp(-usual, usual) };
                (at(far), middle + near.port.unwrap_or(free), index, near.port.is_some())
            };
            let mut ports: Vec<_> = side.iter().map(wish).collect();
            sort::ascending(&mut ports);
            let gap = PORT_GAP.min(2 * reach / (ports.len() as i32 - 1).max(1));
            let mut least = middle - reach;
            for (_, x, _, is_fixed) in &mut ports {
                *x = if *is_fixed { *x } else { least.max(*x) };
                least = *x + gap;
            }
            let mut most = middle + reach;
            for (_, x, _, is_fixed) in ports.iter_mut().rev() {
                *x = if *is_fixed { *x } else { most.min(*x).max(middle - reach) };
                most = *x - gap;
            }
            let mut places: Vec<_> = ports.iter().map(|&(_, x, _, is_fixed)| (x, is_fixed)).collect();
            keep_clear(&mut places, middle - reach..=middle + reach);
            for (&(_, _, index, _), (x, _)) in ports.iter().zip(places) {
                *(if is_top { &mut ends[index].1 } else { &mut ends[index].0 }) = x;
            }
        }
    }
    ends
}

/// Moves a parent's own edges away from its children's, whose places on its border are fixed. Among those, one would
/// seem to be a child's too.
fn keep_clear(places: &mut [(i32, bool)], border: RangeInclusive<i32>) {
    if !places.iter().any(|&(_, is_fixed)| is_fixed) {
        return;
    }
    for index in 0..places.len() {
        let (own, is_fixed) = places[index];
        let is_clear = |x: i32, clearance: i32| {
            let mut others = places.iter().enumerate().filter(|&(other, _)| other != index);
            others.all(|(_, &(other, is_fixed))| (x - other).abs() >= if is_fixed { clearance } else { PORT_GAP })
        };
        let nearest = |clearance| {
            let nearby = (0..MOST_SHIFTS).flat_map(|shifts| [own - shifts * PORT_GAP / 2, own + shifts * PORT_GAP / 2]);
            nearby.filter(|x| border.contains(x)).find(|&x| is_clear(x, clearance))
        };
        if !is_fixed {
            places[index].0 = nearest(4 * PORT_GAP).or_else(|| nearest(PORT_GAP)).unwrap_or(own);
        }
    }
}

/// The top and bottom of each layer. A gap is taller where edges have far to go sideways in it.
fn bands(layers: &Layers, ends: &[(i32, i32)], spacing: Spacing) -> Vec<(i32, i32)> {
    let mut y = 0;
    let mut bands = Vec::new();
    for (index, layer) in layers.order.iter().enumerate() {
        let items = || layer.iter().map(|&item| &layers.items[item]);
        let height = items().map(|item| item.size.height.max(item.loops.height)).max().unwrap_or(0);
        bands.push((y, y + height));
        let sideways = items().flat_map(|item| &item.below).map(|&index| (ends[index].0 - ends[index].1).abs()).max();
        let at_border = index < 2 || index + 3 >= layers.order.len();
        y += height;
        y += match (sideways.filter(|&far| far > 0), spacing) {
            (None, _) if at_border => MARGIN / 2,
            (None, Spacing::Roomy) => ARROW + 7,
            (None, Spacing::Tight) => ARROW,
            (Some(far), Spacing::Roomy) => (ARROW + 16 + far / 7).min(76),
            (Some(far), Spacing::Tight) => (ARROW + 6 + far / 24).min(26),
        };
    }
    bands
}
