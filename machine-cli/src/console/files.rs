//! The page's own files, which are part of the program.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("assets/", $name))),)* ("diagram.css", machine_graph::diagram::STYLESHEET)]
    };
}

const FILES: &[(&str, &str)] = &files![
    "api.js",
    "backlog.js",
    "bar.js",
    "causes.js",
    "dom.js",
    "format.js",
    "graph.css",
    "graph.js",
    "icon.svg",
    "instance.js",
    "load.js",
    "main.js",
    "minimap.js",
    "missing.js",
    "operator.js",
    "outcome.js",
    "overview.js",
    "page.css",
    "panel.css",
    "place.js",
    "related.js",
    "simulator.js",
    "states.js",
    "timeline.js",
    "times.js",
    "viewport.js",
];

pub(super) const SVG: &str = "image/svg+xml";

pub(super) async fn page() -> Html<&'static str> {
    Html(include_str!("assets/index.html"))
}

pub(super) async fn file(Path((_token, name)): Path<(String, String)>) -> Response {
    let Some((_, content)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => SVG,
    };
    ([(header::CONTENT_TYPE, media_type)], *content).into_response()
}
