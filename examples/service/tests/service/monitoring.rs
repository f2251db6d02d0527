//! Holds the dashboard and the alerts against a real scrape.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{Service, wait_until};

const KEYWORDS: [&str; 6] = ["by", "ignoring", "group_left", "max", "or", "sum"];

/// A query, and the text that shows its labels.
struct Query {
    expression: String,
    caption: String,
}

fn dashboard_queries() -> Vec<Query> {
    let dashboard: Value = serde_json::from_str(include_str!("../../monitoring/dashboard.json")).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let targets = list(&dashboard["panels"]).into_iter().flat_map(|panel| list(&panel["targets"]));
    let variables = list(&dashboard["templating"]["list"]).into_iter().filter(|variable| variable["type"] == "query");
    (targets.map(|target| Query { expression: text(&target["expr"]), caption: text(&target["legendFormat"]) }))
        .chain(variables.map(|variable| Query { expression: text(&variable["query"]), caption: String::new() }))
        .collect()
}

fn alert_queries() -> Vec<Query> {
    let query = |rule: &str| {
        let (expression, rest) = rule.split_once("labels:").unwrap();
        let caption = rest.replace("{{ $labels.", "{{");
        Query { expression: expression.split("for:").next().unwrap().to_owned(), caption }
    };
    include_str!("../../monitoring/alerts.yml").split("expr:").skip(1).map(query).collect()
}

/// What the query names and the scrape lacks. Each label must be on one of the query's own metrics.
fn missing(query: &Query, scrape: &str) -> Vec<String> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
    let pieces: Vec<_> = query.expression.split('"').collect();
    let code = pieces.iter().step_by(2).flat_map(|code| code.split_inclusive(|letter| !is_word(letter)));
    let names = code.filter(|word| !word.ends_with('(')).map(|word| word.trim_end_matches(|letter| !is_word(letter)));
    let shown = query.caption.split("{{").skip(1).map(|rest| rest.split([' ', '}']).next().unwrap());
    let (metrics, labels): (BTreeSet<_>, BTreeSet<_>) = (names.chain(shown))
        .filter(|name| name.starts_with(char::is_alphabetic) && !KEYWORDS.contains(name))
        .partition(|name| name.starts_with("machine_"));
    assert!(!metrics.is_empty(), "no metric was found in {}", query.expression);

    let series: Vec<_> = scrape.lines().filter_map(|line| line.split_once('{')).collect();
    let has = |text: &str| {
        series.iter().any(|(name, labels)| metrics.contains(name) && format!(",{labels}").contains(&format!(",{text}")))
    };
    let matchers = pieces.chunks_exact(2).filter_map(|pair| {
        let label = pair[0].strip_suffix('=')?.rsplit(|letter| !is_word(letter)).next()?;
        Some(format!("{label}=\"{}\"", pair[1]))
    });
    let absent = metrics.iter().filter(|metric| series.iter().all(|(name, _)| name != *metric));
    let wanted = labels.iter().map(|label| format!("{label}=")).chain(matchers);
    absent.map(ToString::to_string).chain(wanted.filter(|text| !has(text))).collect()
}

#[test]
fn each_query_names_only_what_a_scrape_returns() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path());
    service.place("paid");
    assert_eq!(service.pay("paid", None, "good", 1).0, 422);
    assert_eq!(service.pay("paid", None, "flaky", 60).0, 200);
    service.call("PUT /orders/unpaid", None, &json!({ "items": 1, "total": 1, "hold_seconds": 0 }));
    wait_until(|| ["timer_lag", "parked_instances", "feed_lag"].iter().all(|name| service.scrape().contains(name)));
    assert_eq!(service.order("unpaid")["state"], "Cancelled");

    let scrape = service.scrape();
    for query in dashboard_queries().into_iter().chain(alert_queries()) {
        assert_eq!(missing(&query, &scrape), [""; 0], "in {}", query.expression);
    }
    for line in [
        r#"machine_retries_total{machine="Order",action="charge"} 1"#,
        r#"machine_compensations_total{machine="Order",action="release_stock",result="success"} 1"#,
        r#"machine_guard_rejections_total{machine="Order",source="Reserved",event="Pay",guard="*amount == ctx.total"} 1"#,
    ] {
        assert!(scrape.lines().any(|scraped| scraped == line), "{line} is not in:\n{scrape}");
    }
    for name in scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(scrape.contains(&format!("# HELP {name} ")), "{name} has no description");
        assert!(include_str!("../../../../docs/metrics.md").contains(&format!("`{name}`")), "{name} is undocumented");
    }

    let expression = r#"sum by (state) (machine_retries_total{action="fly"}) / machine_tries_total"#.into();
    let mistaken = Query { expression, caption: "{{guard}}".into() };
    assert_eq!(missing(&mistaken, &scrape), ["machine_tries_total", "guard=", "state=", "action=\"fly\""]);
}

#[test]
fn the_counters_of_rare_events_start_at_zero() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path());
    for line in [
        r#"machine_parked_total{machine="Order"} 0"#,
        r#"machine_takeovers_total{machine="Order",action="charge"} 0"#,
        r#"machine_compensations_total{machine="Order",action="refund",result="failure"} 0"#,
    ] {
        wait_until(|| service.scrape().contains(line));
    }
}
