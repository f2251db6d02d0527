//! `machine import`. Beside each flow in `flows/` is the Rust that it gives, which is compiled and run here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Status, Step};
use serde_json::{Value, json};

use self::awkward::{FlowOption, FlowOptionActions, FlowOptionContext, FlowOptionState};
use self::onboarding::{Onboarding, OnboardingActions, OnboardingContext, OnboardingEvent, OnboardingState};
use self::risk::{RiskCheck, RiskCheckActions, RiskCheckContext, RiskCheckEvent, RiskCheckState};
use crate::shell::Shell;

#[path = "flows/awkward.rs"]
mod awkward;
#[path = "flows/onboarding.rs"]
mod onboarding;
#[path = "flows/risk.rs"]
mod risk;

const RISK: &str = include_str!("flows/risk.json");
const ONBOARDING: &str = include_str!("flows/onboarding.json");

#[test]
fn the_compiled_tables_are_what_the_command_prints() {
    let shell = Shell::new();
    for (name, flow, code) in [
        ("risk", RISK, include_str!("flows/risk.rs")),
        ("awkward", include_str!("flows/awkward.json"), include_str!("flows/awkward.rs")),
        ("onboarding", ONBOARDING, include_str!("flows/onboarding.rs")),
    ] {
        shell.write(&format!("{name}.json"), flow);
        let output = shell.output(&format!("import {name}.json"));
        assert_eq!((output.status, &*output.stdout), (0, code), "run `machine import {name}.json >{name}.rs`");
        let notes = code.lines().filter_map(|line| Some(format!("note: {}\n", line.strip_prefix("// - ")?)));
        assert_eq!(output.stderr, notes.collect::<String>());
    }
}

/// Scores each user by the number in the instance's id.
#[derive(Default)]
struct Services {
    texts: Mutex<Vec<[String; 2]>>,
}

impl RiskCheckActions for Services {
    async fn score_user(&self, step: &mut Step<RiskCheck>) -> ActionResult {
        step.ctx.risk_score = step.id().parse().unwrap();
        Ok(())
    }

    async fn send_alert(&self, _: &mut Step<RiskCheck>) -> ActionResult {
        Ok(())
    }

    async fn send_sms(&self, _: &mut Step<RiskCheck>, provider: String, template_id: String) -> ActionResult {
        self.texts.lock().unwrap().push([provider, template_id]);
        Ok(())
    }

    async fn allow(&self, _: &mut Step<RiskCheck>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test]
async fn the_risk_flow_takes_the_edges_of_its_file() {
    let (kit, services) = (TestKit::new(), Arc::new(Services::default()));
    let checks = kit.start(|store| RiskCheck::engine(store, services.clone())).await.unwrap();
    for (score, actions, edges) in [
        ("81", "score_user send_alert", "e1 e2"),
        ("80", "score_user send_sms allow", "e1 e3 e5 e6"),
        ("41", "score_user send_sms allow", "e1 e3 e5 e6"),
        ("40", "score_user allow", "e1 e4"),
    ] {
        if checks.create(score, RiskCheckContext::default()).await.unwrap().state == RiskCheckState::AwaitCode {
            checks.fire(score, RiskCheckEvent::AwaitCode).await.unwrap();
        }
        assert_eq!(checks.get(score).await.unwrap().status, Status::Finished);
        assert_eq!(kit.take_attempts().join(" "), actions);
        let mut taken: Vec<_> =
            checks.history(score).await.unwrap().into_iter().filter_map(|entry| entry.row).collect();
        taken.dedup();
        assert_eq!(taken.join(" "), edges);
    }
    assert_eq!(*services.texts.lock().unwrap(), [["acme", "SMS_001"]; 2]);
}

#[tokio::test]
async fn the_risk_flow_keeps_its_retries_and_timeouts() {
    let kit = TestKit::new();
    let checks = kit.start(|store| RiskCheck::engine(store, Services::default())).await.unwrap();
    kit.fail_next("send_sms", Fault::Error, 3);
    assert_eq!(checks.create("50", RiskCheckContext::default()).await.unwrap().state, RiskCheckState::AwaitCode);
    kit.advance(Duration::from_millis(299_999)).await;
    assert_eq!(checks.get("50").await.unwrap().status, Status::Running);
    kit.advance(Duration::from_millis(1)).await;
    assert_eq!(checks.get("50").await.unwrap().status, Status::TimedOut);

    kit.fail_next("send_sms", Fault::Error, 4);
    _ = checks.create("51", RiskCheckContext::default()).await;
    assert_eq!(checks.get("51").await.unwrap().status, Status::Failed);

    let timeout = |name| RiskCheck::GRAPH.actions.iter().find(|action| action.name == name).unwrap().timeout;
    assert_eq!(
        ["score_user", "send_sms", "allow"].map(timeout),
        [Some(2), Some(5), None].map(|s| s.map(Duration::from_secs))
    );
}

/// Sets the total, so that a condition that was read before its node's action would go the wrong way.
struct Totals;

impl FlowOptionActions for Totals {
    async fn node_self(
        &self,
        step: &mut Step<FlowOption>,
        _: bool,
        _: String,
        _: f64,
        tags: String,
        text: String,
    ) -> ActionResult {
        assert_eq!([text, tags], ["a\"b\\", "[1,2]"]);
        step.ctx.order_total = step.id().parse().unwrap();
        Ok(())
    }

    async fn run_rollback(&self, _: &mut Step<FlowOption>) -> ActionResult {
        Ok(())
    }

    async fn clone(&self, _: &mut Step<FlowOption>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test]
async fn conditions_are_read_after_their_node_has_acted() {
    let kit = TestKit::new();
    let flows = kit.start(|store| FlowOption::engine(store, Totals)).await.unwrap();
    for (total, vip, rate, end) in [
        ("100", false, 0.6, FlowOptionState::Node3DSecure),
        ("101", true, 0.6, FlowOptionState::Node3DSecure),
        ("102", false, 0.6, FlowOptionState::Err2),
        ("103", false, 0.0, FlowOptionState::CloneDone),
        ("104", false, 0.5, FlowOptionState::NodeUnmatched),
    ] {
        let ctx = FlowOptionContext { vip, rate, ..FlowOptionContext::default() };
        assert_eq!(flows.create(total, ctx).await.unwrap().state, end, "{total}");
    }
}

impl OnboardingActions for Totals {
    async fn score(&self, _: &mut Step<Onboarding>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test]
async fn a_join_waits_for_every_branch_of_its_split_unless_one_leaves() {
    use OnboardingEvent::{Address, Passport, Review};
    use OnboardingState::{Checks, Opened, Refused};
    let kit = TestKit::new();
    let flows = kit.start(|store| Onboarding::engine(store, Totals)).await.unwrap();
    flows.create("doubtful", OnboardingContext { risk: 50 }).await.unwrap();
    for (event, state) in [(Address, Checks), (Review, Checks), (Passport, Opened)] {
        assert_eq!(flows.fire("doubtful", event).await.unwrap().state, state);
    }
    assert_eq!(flows.create("risky", OnboardingContext { risk: 90 }).await.unwrap().state, Refused);
}

#[test]
fn an_edge_from_an_inner_branch_to_the_outer_join_ends_only_the_outer_branch() {
    let shortcut = r#"{ "from": "passport", "to": "checked", "condition": "known" }, { "from": "checked""#;
    let output = Shell::with(&[("flow.json", &ONBOARDING.replace(r#"{ "from": "checked""#, shortcut))])
        .output("import flow.json");
    assert!(output.stdout.contains("Passport + Passport => PapersEnded { guard: ctx.known }"), "{output:#?}");
    assert!(output.status == 0 && output.stderr.contains(r#"leaves node "papers", and so stops"#), "{output:#?}");
}

#[test]
fn a_flow_gives_the_same_table_however_it_was_saved() {
    let (shell, flow) = (Shell::new(), serde_json::from_str::<Value>(RISK).unwrap());
    for text in [
        format!("\u{feff}{}", RISK.replace('\n', "\r\n")),
        flow.to_string(),
        RISK.replace(r#""provider": "acme", "#, "").replace(r#""SMS_001""#, r#""SMS_001", "provider": "acme""#),
        RISK.replace("5000", "5000.0").replace("2000", "\"2000\"").replace("300000", "3e5"),
        RISK.replace("nodeId", "node_id").replace("\"action\"", "\" Action \""),
        RISK.replace("riskScore > 80", "80<riskScore").replace("\"priority\": 3", "\"condition\": null"),
    ] {
        shell.write("risk.json", &text);
        assert_eq!(shell.stdout("import risk.json"), include_str!("flows/risk.rs"), "{text}");
    }
}

fn decision(conditions: &[&str]) -> String {
    let edges: Vec<_> = conditions.iter().map(|text| json!({ "from": "a", "to": "b", "condition": text })).collect();
    json!({ "nodes": [{ "id": "a", "type": "decision" }, { "id": "b", "type": "end" }], "edges": edges }).to_string()
}

#[test]
fn a_condition_is_parsed_or_else_named() {
    let (shell, deep) = (Shell::new(), "(".repeat(400) + "a" + &")".repeat(400));
    for (condition, guard) in [
        ("a >= -5", Some("ctx.a >= -5")),
        ("2.5 >= a or a = 3", Some("ctx.a <= 2.5 || ctx.a == 3.0")),
        ("a || b && c", Some("ctx.a || (ctx.b && ctx.c)")),
        ("not a <> 'x\"y'", Some(r#"!(ctx.a != "x\"y")"#)),
        ("isVip === false", Some("!ctx.is_vip")),
        ("!a == b", None),
        ("a > 010", None),
        ("a > 1,000", None),
        ("a == null", None),
        ("a > 'x'", None),
        ("a && a > 1", None),
        ("a + 1 > 2", None),
        ("std::process::exit(1)", None),
        (&deep, None),
    ] {
        shell.write("flow.json", decision(&[condition]));
        let output = shell.output("import flow.json");
        let row = format!("A => B {{ guard: {} }}", guard.unwrap_or("ctx.takes_edge_1"));
        assert!(output.status == 0 && output.stdout.contains(&row), "{condition}: {output:#?}");
        assert_eq!(output.stderr.contains("is left out"), guard.is_none(), "{condition}");
    }
}

#[test]
fn a_flow_with_a_mistake_is_printed_and_so_is_the_mistake() {
    let mut shell = Shell::with(&[("flow.json", &decision(&["n > 40", "n > 80", "else"]))]);
    shell.run("import flow.json", 1);
    shell.snapshot("import_mistake");
}

#[test]
fn what_is_not_a_flow_is_refused() {
    let mut shell = Shell::new();
    for (name, text) in [
        ("empty", String::new()),
        ("cut", RISK[..60].into()),
        ("list", "[]".into()),
        ("no-edges", RISK.replace("\"edges\"", "\"links\"")),
        ("no-such-node", RISK.replace("\"to\": \"allow\"", "\"to\": \"alow\"")),
        ("no-such-type", RISK.replace("\"event\"", "\"script\"")),
        ("no-join", ONBOARDING.replace("\"join\"", "\"decision\"")),
        ("lone-branch", RISK.replace("\"event\"", "\"split\"")),
        ("shared-node", ONBOARDING.replace(r#""review", "to": "checked""#, r#""review", "to": "papers""#)),
        ("stray-branch", ONBOARDING.replace(r#""address", "to": "papers_in""#, r#""address", "to": "refused""#)),
        ("split-condition", ONBOARDING.replace(r#""to": "score""#, r#""to": "score", "condition": "vip""#)),
        ("node-twice", RISK.replace("\"nodeId\": \"allow\"", "\"nodeId\": \"send_sms\"")),
        ("edge-twice", RISK.replace("\"e6\"", "\"e5\"")),
        ("key-twice", RISK.replace("\"priority\": 3", "\"to\": \"send_sms\"")),
        ("idle", decision(&[])),
        ("many", decision(&[""; 5001])),
        ("large", " ".repeat(1 << 20) + RISK),
        ("deep", "[".repeat(500_000)),
    ] {
        shell.write(&format!("{name}.json"), text);
        shell.run(&format!("import {name}.json"), 2);
    }
    shell.snapshot("import_refused");
}
