use super::Fate::{Done, LostAnswer, LostRequest, Refused};
use super::*;
use crate::table::{Action, Kind};

fn ledger(rule: Rule) -> Ledger {
    let actions = [("charge", Some("refund")), ("ship", None)];
    let actions = actions.map(|(name, undo)| Action { name, undo, ..Action::default() }).into();
    let (rules, states, rows) = (vec![rule], Vec::new(), Vec::new());
    let kind = Kind::Durable;
    Ledger::new(Table { kind, can_fail: true, versions: 1, step_limit: None, rules, states, actions, rows }, 1)
}

/// Each attempt is an action and its key, or `refund` and the key that it undoes.
fn breaches(rule: Rule, attempts: &[(Name, &str, Fate)]) -> Vec<Breach> {
    let mut ledger = ledger(rule);
    for &(action, key, fate) in attempts {
        let undoes = (action == "refund").then(|| key.into());
        ledger.serve(&Request { action, argument: None, key: key.into(), undoes }, fate);
    }
    ledger.arrive(Some("A"), "Void");
    ledger.breaches
}

#[test]
fn a_call_whose_answer_was_lost_may_be_repeated_only_under_its_key() {
    let rule = Rule::NeverTwice("ship");
    assert_eq!(breaches(rule, &[("ship", "1", LostAnswer), ("ship", "1", Done)]), []);
    assert_eq!(breaches(rule, &[("ship", "1", LostAnswer), ("ship", "2", Refused)]), [Breach::Rule(rule)]);
    assert_eq!(breaches(rule, &[("ship", "1", Done), ("ship", "1", Done)]), [Breach::KeyReused("ship")]);
    assert_eq!(breaches(rule, &[("ship", "1", Done), (SETTLED, "2", Done), ("ship", "3", Done)]), []);
}

#[test]
fn an_undo_whose_answer_was_lost_has_still_ended_the_effect() {
    let rule = Rule::Needs("ship", "charge");
    let ship_after = |fate| breaches(rule, &[("charge", "1", Done), ("refund", "1", fate), ("ship", "2", Done)]);
    assert_eq!(ship_after(LostRequest), []);
    assert_eq!(ship_after(LostAnswer), [Breach::Rule(rule)]);
}

#[test]
fn an_undo_is_for_a_call_in_effect_or_in_doubt() {
    let (rule, stray) = (Rule::Clean("Void"), Breach::StrayUndo("refund"));
    assert_eq!(breaches(rule, &[("charge", "1", LostAnswer)]), [Breach::Rule(rule)]);
    assert_eq!(breaches(rule, &[("charge", "1", LostRequest), ("refund", "1", Done)]), []);
    assert_eq!(breaches(rule, &[("charge", "1", Refused), ("refund", "1", Done)]), [stray]);
    assert_eq!(breaches(rule, &[("charge", "1", Done), ("refund", "1", Done), ("refund", "1", Done)]), [stray]);
}
