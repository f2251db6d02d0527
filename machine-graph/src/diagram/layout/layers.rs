//! One scope as layers of items, joined by segments that each span one gap.
//!
//! Boxes and labels take turns: the first layer holds the title and the ports through the top border, odd layers hold
//! labels, even ones boxes, and the last the ports through the bottom border. A label is an item like any other, which
//! is why nothing can overlap it.

use std::collections::HashMap;

use super::Size;

/// How many items the edges of one scope may add. Past that, the longest edges go round the side.
const BUDGET: usize = 12_000;

/// Something that takes room in a layer.
#[derive(Clone, Default)]
pub(super) struct Item {
    pub layer: usize,
    /// The box or label; nothing for a bend.
    pub size: Size,
    /// The room that a box's loops take on its right.
    pub loops: Size,
    pub is_box: bool,
    /// The segments that end at its top.
    pub above: Vec<usize>,
    /// The segments that start at its bottom.
    pub below: Vec<usize>,
}

/// Where a segment meets an item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct End {
    pub item: usize,
    /// The distance from the item's middle, if the edge goes on inside it.
    pub port: Option<i32>,
}

pub(super) struct Segment {
    pub upper: End,
    pub lower: End,
    /// How much it matters that this is straight.
    pub weight: i64,
}

/// The part of an edge that lies in one scope. An end that is `None` is on the scope's border.
pub(super) struct Link {
    pub upper: Option<End>,
    pub lower: Option<End>,
    pub upwards: bool,
    pub label: Option<Size>,
    /// Links with the same number say the same and lead to the same box, so they join and share a label.
    pub bundle: usize,
    pub weight: i64,
}

/// The segments of a link from top to bottom. Where two do not meet, the link goes round the side.
pub(super) struct Chain {
    pub segments: Vec<usize>,
    pub label: Option<usize>,
}

#[derive(Default)]
pub(super) struct Layers {
    pub items: Vec<Item>,
    pub segments: Vec<Segment>,
    /// The items of each layer, from left to right.
    pub order: Vec<Vec<usize>>,
    /// The item that stays leftmost in the first layer.
    pub title: usize,
}

/// The layer of the boxes of a rank.
pub(super) fn layer_of(rank: usize) -> usize {
    2 * rank + 2
}

impl Layers {
    /// The boxes keep their indices as items. There is a chain for each link.
    pub fn new(boxes: Vec<Item>, title: Size, links: &[Link]) -> (Self, Vec<Chain>) {
        let last = boxes.iter().map(|item| item.layer).max().unwrap_or(0) + 2;
        let mut layers =
            Self { title: boxes.len(), items: boxes, order: vec![Vec::new(); last + 1], ..Self::default() };
        layers.items.push(Item { size: title, ..Item::default() });

        let layer = |end: Option<End>, border| end.map_or(border, |end| layers.items[end.item].layer);
        let spans: Vec<(usize, usize)> =
            links.iter().map(|link| (layer(link.upper, 0), layer(link.lower, last))).collect();
        let longest = longest_affordable(links, &spans);
        let bundle = |index: usize| {
            let (top, bottom) = spans[index];
            if bottom - top > longest { (true, index) } else { (false, links[index].bundle) }
        };

        // A label goes next to the source, or where the last source of its bundle has joined.
        let mut label_layers = HashMap::new();
        for (index, (link, &(top, bottom))) in links.iter().zip(&spans).enumerate() {
            let layer = label_layers.entry(bundle(index)).or_insert(if link.upwards { last } else { 0 });
            *layer = if link.upwards { (bottom - 1).min(*layer) } else { (top + 1).max(*layer) };
        }

        let (mut bends, mut joined, mut chains) = (HashMap::new(), HashMap::new(), Vec::new());
        for (index, (link, &(top, bottom))) in links.iter().zip(&spans).enumerate() {
            let bundle @ (round_the_side, _) = bundle(index);
            let mut end_at = |layers: &mut Self, layer: usize| {
                let own = if layer == top { link.upper } else { link.lower.filter(|_| layer == bottom) };
                own.unwrap_or_else(|| End {
                    item: *bends.entry((bundle, layer)).or_insert_with(|| layers.bend(layer)),
                    port: None,
                })
            };
            let gaps = if round_the_side { vec![top, bottom - 1] } else { (top..bottom).collect() };
            let weight = if bottom - top == 2 && !link.upwards { 2 * link.weight } else { link.weight };
            let mut segments = Vec::new();
            for layer in gaps {
                let (upper, lower) = (end_at(&mut layers, layer), end_at(&mut layers, layer + 1));
                segments.push(*joined.entry((upper, lower)).or_insert_with(|| layers.join(upper, lower, weight)));
            }
            let label = link.label.map(|size| {
                let item = end_at(&mut layers, label_layers[&bundle]).item;
                layers.items[item].size = size;
                item
            });
            chains.push(Chain { segments, label });
        }
        (layers, chains)
    }

    fn bend(&mut self, layer: usize) -> usize {
        self.items.push(Item { layer, ..Item::default() });
        self.items.len() - 1
    }

    fn join(&mut self, upper: End, lower: End, weight: i64) -> usize {
        let index = self.segments.len();
        // A long edge that wavers is harder to follow than one that swings out once at each end.
        let between_bends = !self.items[upper.item].is_box && !self.items[lower.item].is_box;
        self.segments.push(Segment { upper, lower, weight: if between_bends { 24 } else { weight } });
        self.items[upper.item].below.push(index);
        self.items[lower.item].above.push(index);
        index
    }
}

/// The most layers that a link may cross item by item.
fn longest_affordable(links: &[Link], spans: &[(usize, usize)]) -> usize {
    let mut bundles = HashMap::new();
    for (link, (top, bottom)) in links.iter().zip(spans) {
        let length = bundles.entry(link.bundle).or_insert(0);
        *length = (bottom - top).max(*length);
    }
    if bundles.values().sum::<usize>() <= BUDGET { usize::MAX } else { (BUDGET / bundles.len()).max(6) }
}
