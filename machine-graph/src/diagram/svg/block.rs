//! The lines of text in a node or a label.

use super::super::layout::{Rect, Size};
use super::super::{Edge, EdgeKind, Node, NodeKind};
use super::Setting;
use super::shapes::icon;
use super::text::{escape, width, wrap};

const ICON_WIDTH: i32 = 15;
const WIDEST_COUNT: &str = "999,999";
/// More captions than this are left to the edge's tooltip.
const MOST_CAPTIONS: usize = 8;

/// A style of line. The sizes are those of the stylesheet.
#[derive(Clone, Copy)]
struct Font {
    class: &'static str,
    size: i32,
    height: i32,
}

/// Bold, and so as wide as a size more.
const NAME: Font = Font { class: "name", size: 15, height: 18 };
const COUNT: Font = Font { class: "count", size: 12, height: 17 };
const TITLE: Font = Font { class: "title", size: 12, height: 15 };
const DETAIL: Font = Font { class: "detail", size: 11, height: 14 };

struct Line {
    text: String,
    font: Font,
    icon: Option<&'static str>,
    /// Whether it ends in an empty count.
    counted: bool,
}

impl Line {
    fn width(&self) -> i32 {
        let text = if self.font.class == COUNT.class { WIDEST_COUNT } else { &self.text };
        let count = if self.counted { width(WIDEST_COUNT, COUNT.size) } else { 0 };
        width(text, self.font.size) + self.icon.map_or(0, |_| ICON_WIDTH) + count
    }
}

/// Centred lines.
#[derive(Default)]
pub(super) struct Block(Vec<Line>);

impl Block {
    /// A node's label. The console's has the name that its lists use too, and may have an empty count to fill.
    pub fn of_node(node: &Node, setting: Setting) -> Self {
        let mut block = Self::default();
        match node.kind {
            NodeKind::Start => {}
            NodeKind::Any | NodeKind::History => block.add(&node.label, TITLE),
            NodeKind::State | NodeKind::Terminal | NodeKind::Parent => block.add(&node.label, NAME),
        }
        let Setting::Console { counted, compact } = setting else { return block };
        let is_leaf = matches!(node.kind, NodeKind::State | NodeKind::Terminal);
        if !node.name.is_empty() && node.label != node.name {
            block.add(&node.name, DETAIL);
        }
        if counted && is_leaf {
            match block.0.last_mut() {
                Some(line) if compact => line.counted = true,
                _ => block.add("", COUNT),
            }
        }
        block
    }

    pub fn of_edge(edge: &Edge, counted: bool) -> Self {
        let mut block = Self::default();
        for caption in edge.captions.iter().take(MOST_CAPTIONS) {
            let first = block.0.len();
            if !caption.title.is_empty() {
                block.add(&caption.title, TITLE);
            }
            caption.details().for_each(|detail| block.add(&detail, DETAIL));
            if let Some(line) = block.0.get_mut(first) {
                line.icon = icon(edge.kind);
            }
        }
        if edge.captions.len() > MOST_CAPTIONS {
            block.add(&format!("and {} more", edge.captions.len() - MOST_CAPTIONS), DETAIL);
        }
        if counted && edge.kind != EdgeKind::Start {
            block.add("", Font { height: DETAIL.height, ..COUNT });
        }
        block
    }

    pub fn of_key(kind: EdgeKind) -> Self {
        Self(vec![Line { text: kind.name().to_owned(), font: DETAIL, icon: icon(kind), counted: false }])
    }

    fn add(&mut self, text: &str, font: Font) {
        self.0.extend(wrap(text).into_iter().map(|text| Line { text, font, icon: None, counted: false }));
    }

    /// The size with this much space on each side, unless there is no line.
    pub fn padded(&self, sideways: i32, vertically: i32) -> Option<Size> {
        let width = self.0.iter().map(Line::width).max()?;
        Some(Size { width: width + width % 2 + 2 * sideways, height: self.height() + 2 * vertically })
    }

    fn height(&self) -> i32 {
        self.0.iter().map(|line| line.font.height).sum()
    }

    pub fn svg(&self, within: Rect) -> String {
        let middle = within.middle();
        let (mut svg, mut top) = (String::new(), middle.y - self.height() / 2);
        for line in &self.0 {
            let y = top + line.font.height / 2;
            let mut x = middle.x;
            if let Some(icon) = line.icon {
                svg += &format!(r#"<path class="icon" d="M{} {y}{icon}"/>"#, x - line.width() / 2 + 5);
                x += ICON_WIDTH / 2;
            }
            let baseline = y + (line.font.size + 1) / 3;
            let (class, text) = (line.font.class, escape(&line.text));
            let count = if line.counted { r#"<tspan class="count" dx="8"/>"# } else { "" };
            svg += &format!(r#"<text class="{class}" x="{x}" y="{baseline}">{text}{count}</text>"#);
            top += line.font.height;
        }
        svg
    }
}
