//! Lines, arrowheads and icons. None is a marker or a symbol, since those need ids and a page may hold many diagrams.

use super::super::EdgeKind;
use super::super::layout::{LOOP_REACH, Point, Rect, Route};

/// A path around the current point.
pub(super) fn icon(kind: EdgeKind) -> Option<&'static str> {
    match kind {
        EdgeKind::Start | EdgeKind::Event => None,
        EdgeKind::Automatic => Some("m-4-3.5l3.5 3.5-3.5 3.5m4.5-7l3.5 3.5-3.5 3.5"),
        EdgeKind::Timer => Some("m0-2.5v2.5h2m3 0a5 5 0 0 0-10 0 5 5 0 0 0 10 0"),
        EdgeKind::Failure => Some("m-3.5-3.5l7 7m0-7l-7 7"),
        EdgeKind::Timeout => Some("m-3.5-4.5h7l-7 9h7z"),
    }
}

pub(super) fn rect(class: &str, rect: Rect, radius: i32) -> String {
    let Rect { x, y, size } = rect;
    format!(r#"<rect class="{class}" x="{x}" y="{y}" width="{}" height="{}" rx="{radius}"/>"#, size.width, size.height)
}

/// A ring where an edge leaves a parent's border, without which it seems to come from the child just above.
pub(super) fn socket(route: &Route) -> String {
    let ring = |Point { x, y }: &Point| format!(r#"<circle class="socket" cx="{x}" cy="{y}" r="4.5"/>"#);
    route.points.first().map(ring).unwrap_or_default()
}

/// An edge's line and its head.
pub(super) fn arrow(route: &Route, kind: EdgeKind) -> String {
    // Drawn from the head back, so that the dashes of edges that have joined fall on one another.
    let mut points = route.points.iter().rev().copied();
    let Some(tip) = points.next() else { return String::new() };
    let back = match points.clone().find(|&point| point != tip) {
        _ if route.is_loop => Point { x: 1, y: 0 },
        Some(next) => Point { x: (next.x - tip.x).signum(), y: (next.y - tip.y).signum() },
        None => Point::default(),
    };
    let at = |along: i32, across: i32| {
        format!("{} {}", tip.x + along * back.x + across * back.y, tip.y + along * back.y + across * back.x)
    };

    let mut line = format!("M{}", at(if kind == EdgeKind::Automatic { 2 } else { 7 }, 0));
    let (mut here, mut points) = (tip, points.peekable());
    while let Some(Point { x, y }) = points.next() {
        if route.is_loop {
            let out = x + LOOP_REACH;
            line += &format!("C{out} {} {out} {} {x} {y}", here.y + 4, y - 6);
        } else if y == here.y && x != here.x {
            line += &format!("H{x}");
        } else if x != here.x {
            let half = (here.y + y) / 2;
            line += &format!("C{} {half} {x} {half} {x} {y}", here.x);
        } else if points.peek().is_none_or(|next| next.x != x) {
            line += &format!("V{y}");
        }
        here = Point { x, y };
    }
    let head = match kind {
        EdgeKind::Automatic => {
            format!("M{} {} {}M{} {} {}", at(6, -4), at(2, 0), at(6, 4), at(11, -4), at(7, 0), at(11, 4))
        }
        _ => format!("M{} {} {}z", at(8, -3), at(1, 0), at(8, 3)),
    };
    format!(r#"<path class="line" d="{line}"/><path class="head" d="{head}"/>"#)
}
