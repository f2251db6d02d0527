//! The end of a machine's rustdoc page: its diagram, and a table of its rows as they were written.

use super::svg::escape;
use super::{Diagram, Outline, Setting};
use crate::graph::Graph;
use crate::table::{self, Name, Row, Source, Table, Trigger};

const HEADINGS: [&str; 6] = ["From", "On", "To", "Guard", "Actions", "Also"];
const STYLESHEET: &str = "<style>\
    .machine-figure { overflow-x: auto; text-align: center; margin-bottom: 1em }\
    .docblock .machine-rows { font-size: 0.875rem; overflow-x: auto }\
    .docblock .machine-rows :is(th, td) { text-align: left; vertical-align: top; padding: 0.35em 0.6em }\
    .docblock .machine-rows table tbody tr { background: none }\
    .docblock .machine-rows tbody:nth-of-type(even) { background: var(--table-alt-row-background-color) }\
    .docblock .machine-rows td[colspan] { font-style: italic }\
    </style>";

/// Markdown that shows the newest version's diagram, and the rows of all versions.
///
/// Each part is HTML on one line, inside which Markdown reads no syntax.
pub fn rustdoc(table: &Table, graphs: &[Graph]) -> String {
    let Some(graph) = graphs.last() else { return String::new() };
    let version = if graphs.len() > 1 { format!(" of version {}", graph.version) } else { String::new() };
    let svg = Diagram::new(&Outline::of(table, graph)).svg(Setting::Rustdoc);
    let figure = format!("<div class=\"machine-figure\" tabindex=\"0\">{STYLESHEET}{svg}</div>");
    format!(
        "\n\n# Diagram{version}\n\n{figure}\n\n# Transitions\n\n<div class=\"machine-rows\">{}</div>\n",
        rows(table)
    )
}

fn rows(table: &Table) -> String {
    let passes = table.passes.iter().map(|pass| cells(pass, "<em>passed on</em>"));
    let cells: Vec<[String; 6]> = table.rows.iter().map(|row| cells(row, "<em>stays</em>")).chain(passes).collect();
    let used: Vec<usize> =
        (0..HEADINGS.len()).filter(|&column| cells.iter().any(|row| !row[column].is_empty())).collect();
    let mut html = "<table><thead><tr>".to_owned();
    html.extend(used.iter().map(|&column| format!("<th>{}</th>", HEADINGS[column])));
    html += "</tr></thead>";
    for (row, cells) in table.rows.iter().chain(&table.passes).zip(&cells) {
        html += "<tbody><tr>";
        html.extend(used.iter().map(|&column| format!("<td>{}</td>", cells[column])));
        if !row.doc.trim().is_empty() {
            html += &format!("</tr><tr><td colspan=\"{}\">{}</td>", used.len(), prose(row.doc.trim()));
        }
        html += "</tr></tbody>";
    }
    html + "</table>"
}

fn cells(row: &Row, without_target: &str) -> [String; 6] {
    let names = |names: &[Name]| names.iter().map(|name| escape(&name.text)).collect::<Vec<_>>().join(", ");
    let from = match &row.source {
        Source::States(states) => names(states),
        Source::Wildcard { except, .. } if except.is_empty() => "<em>any other</em>".to_owned(),
        Source::Wildcard { except, .. } => format!("<em>any other except</em> {}", names(except)),
    };
    let on = match &row.trigger {
        Trigger::Event { name, pattern: None } => escape(&name.text),
        Trigger::Event { name, pattern: Some(pattern) } => {
            format!("{} {}", escape(&name.text), code(&pattern.written.text))
        }
        Trigger::AnyEvent => "<em>any other</em>".to_owned(),
        Trigger::Timer(timer) => code(&timer.text),
        Trigger::Arrival => "<em>arrival</em>".to_owned(),
        Trigger::Done => code("done"),
        Trigger::Child(trigger) => code(&trigger.text),
    };
    let history = row.history.as_ref().map(|history| format!(".{}", history.value.word())).unwrap_or_default();
    let to = row.target.as_ref().map_or(without_target.to_owned(), |target| escape(&target.text) + &history);
    let conditions = row.conditions().iter().map(|condition| code(&condition.text));
    let priority = row.priority.as_ref().map(|priority| format!("<em>priority {}</em>", priority.value));
    let guard = conditions.chain(row.is_else().then(|| code("else"))).chain(priority);
    let actions = row.actions.iter().map(|call| code(&call.to_string()));
    [from, on, to, lines(guard), lines(actions), lines(options(row))]
}

fn options(row: &Row) -> impl Iterator<Item = String> {
    let name = |setting: &Option<table::Setting<Name>>| setting.as_ref().map(|setting| setting.value.to_string());
    let versions = row.versions.as_ref().map(|versions| match (*versions.value.start(), *versions.value.end()) {
        (first, u32::MAX) => format!("from {first}"),
        (0 | 1, last) => format!("up to {last}"),
        (first, last) => format!("{first} to {last}"),
    });
    let options = [
        ("reenter", row.reenter.map(|_| String::new())),
        ("interrupts", row.interrupts.map(|_| String::new())),
        ("then", name(&row.auto_event)),
        ("on failure", name(&row.fail_state)),
        ("on error", name(&row.error_state)),
        ("on timeout", name(&row.timeout_state)),
        ("after a failure", name(&row.fail_auto_event)),
        ("id", row.id.as_ref().map(|id| id.value.clone())),
        ("versions", versions),
    ];
    options.into_iter().filter_map(|(key, value)| Some(format!("<em>{key}</em> {}", escape(&value?))))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("<br>")
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", escape(text))
}

/// A doc comment as text, with what stands between backticks as code.
fn prose(doc: &str) -> String {
    if doc.matches('`').count() % 2 == 1 {
        return escape(doc);
    }
    doc.split('`').enumerate().map(|(index, part)| if index % 2 == 1 { code(part) } else { escape(part) }).collect()
}
