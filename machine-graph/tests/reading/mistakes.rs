use crate::{durable, read};

/// Each table has one mistake, and gets one error that says what to do.
fn assert_one_error(cases: &[(&str, &str)], table: impl Fn(&str) -> String) {
    for (text, expected) in cases {
        let (_, _, errors) = read(&table(text));
        let messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
        assert!(messages.len() == 1 && messages[0].contains(expected), "{text}\n{messages:#?}");
        assert!(errors[0].help.is_some(), "{text}");
    }
}

#[test]
fn mistakes_in_a_row() {
    let cases = [
        ("A + E => Z { failState: Z }", "unknown row option `failState` [unknown-name]\nhelp: write `fail_state`"),
        ("A + E => Z { when: x, action: a }", "write one of `guard`"),
        ("A + E -> Z", "arrow is `=>`"),
        ("A + E => B B + E => Z", "comma is missing"),
        ("A + E => B; B + E => Z", "separated by commas"),
        ("A + E => Z { guard: x > 1 action: a }", "comma is missing"),
        ("A + E | F => Z { action: a } A + G => Z", "a row for each event"),
        ("A + E { x } if x => Z { action: a } A + G => Z", "after the target"),
        ("A + E { x } [x] / a => Z", "after the target"),
        ("A, B + E => Z", "join several states with `|`"),
        ("A + E => State::Z", "without `State::`"),
        ("A + type => Z", "`r#type`"),
        ("A | A + E => Z", "listed twice"),
        ("#[cfg(test)] A + E => Z", "`#[cfg]` cannot"),
        ("#[cfg_attr(a, cfg(b))] A + E => Z", "`#[cfg]` cannot"),
        ("A + after(15m) => Z", "one integer and one unit"),
        ("A + after(1.5h) => Z", "one integer and one unit"),
        ("A + after(15 min) => Z", "one integer and one unit"),
        ("A + after(99999999999999999999999d) => Z", "hundred years"),
        ("A + E(0) => Z", "test them in a `guard`"),
        ("A + E(None) => Z", "cannot match on `None`"),
        ("A + E(x) => Z", "no payload"),
        ("A + E => Z { action: a, action: b }", "`action: [a, b]`"),
        ("A + E => Z { action: a(1) }", "takes 0 arguments, but is given 1"),
        ("A + E => Z { guard: [] }", "no condition"),
        ("A + E => Z { priority: -1 }", "whole number"),
        ("A + E => Z { versions: 3.. }", "no version 3"),
        ("A + E => Z { versions: 2..2 }", "holds no version"),
        ("A + E => Z { id: \"x\" } A + F => Z { id: \"x\" }", "two rows have the id"),
        ("A + E => Busy, _ except Bussy + F => Z", "did you mean `Busy`?"),
        ("A + E => ALL", "cannot be named `ALL`"),
    ];
    assert_one_error(&cases, |rows| durable(&format!("transitions {{ {rows} }}")));
}

#[test]
fn mistakes_in_declarations() {
    let cases = [
        ("events { Pai(u32) }", "did you mean `Pai`?"),
        ("events { Pay(u32), Pay }", "declared twice"),
        ("events { Pay(u32, u8) }", "does not fit the payload"),
        ("events { Pay { n: u32 } }", "does not fit the payload"),
        ("events { Pay(n: u32) }", "go in braces"),
        ("#[serde(tag = \"t\")] events { Pay(u32) }", "`serde(tag)`"),
        ("event { Pay(u32) }", "write `events`"),
    ];
    assert_one_error(&cases, |events| durable(&format!("{events} transitions {{ A + Pay(n) => Z }}")));
    let cases = [
        ("actions { a(n: u32) }", "takes 1 argument, but is given 0"),
        ("actions { a { undo: a } }", "is an undo"),
        ("actions { b(n: u8) { undo: u } c(n: u16) { undo: u } }", "cannot take both"),
        ("actions { rollback }", "built in"),
        ("actions { a { backoff: linear(1s) } }", "`exponential` or `fixed`"),
        ("actions { a { timeout: 0s } }", "zero"),
        ("states { B { states { C } } }", "has no `initial`"),
        ("states { B { initial: A, states { C } } }", "not a child"),
        ("states { B, B }", "declared twice"),
        ("states { B { initial: B, states { B } } }", "declared twice"),
        ("states { B(u32) }", "carries no data"),
        ("states { B { defer: [Later] } }", "no row has the event"),
        ("rules { needs(a) }", "two names"),
    ];
    assert_one_error(&cases, |section| durable(&format!("{section} transitions {{ A + E => B {{ action: a }} }}")));
}

#[test]
fn mistakes_in_the_header() {
    let cases = [
        ("", "expected `machine`"),
        ("machine M { terminal: [Z] }", "no `initial`"),
        ("machine M { initial: A }", "no `terminal`"),
        ("durable machine M<T> { initial: A, terminal: [Z] }", "cannot be generic"),
        ("durable machine M { initial: A, terminal: [Z], error: E }", "no `error` type"),
        ("durable async machine M { initial: A, terminal: [Z] }", "async already"),
        ("durable machine M { initial: A, terminal: [Z], name: \"\" }", "1 to 255 bytes"),
        ("durable machine M { initial: A, terminal: [Z], versions: 1.. }", "at most 100 versions"),
    ];
    assert_one_error(&cases, |header| format!("{header} transitions {{ A + E => Z }}"));
}

#[test]
fn what_takes_an_engine_says_so() {
    let cases = [
        "transitions { A + after(1s) => Z }",
        "transitions { A + E => Z { action: rollback } }",
        "transitions { A + E => Z { versions: 2.. } }",
        "transitions { A + E => Z { timeout_state: Z } }",
        "states { A { defer: [E] } } transitions { A + E => Z }",
        "actions { a { retries: 1 } } transitions { A + E => Z { action: a } }",
    ];
    let cases = cases.map(|text| (text, "needs a durable machine"));
    assert_one_error(&cases, |sections| format!("machine M {{ initial: A, terminal: [Z] }} {sections}"));
}

#[test]
fn every_mistake_is_reported_and_the_rest_is_kept() {
    let (table, _, errors) = read(&durable("transitions { A + => B { action: a } B + E => C, C + E => , C + F => Z }"));
    let table = table.unwrap();
    assert_eq!((errors.len(), table.rows.len(), table.incomplete), (2, 2, true));
}

#[test]
fn tables_past_a_limit_are_refused() {
    let nest = |depth: usize| {
        let open: String = (1..depth).map(|level| format!("P{level} {{ states {{ ")).collect();
        format!("states {{ {open} A {} }} transitions {{ A + E => Z }}", "} }".repeat(depth - 1))
    };
    assert_eq!(read(&durable(&nest(16))).1[0].states.len(), 17);
    let guard = format!("transitions {{ A => Z {{ guard: {}x{} }} }}", "(".repeat(5000), ")".repeat(5000));
    let sources: Vec<_> = (0..600).map(|n| format!("S{n} + E{n} => Z")).collect();
    let wildcards: Vec<_> =
        (0..1000).map(|n| format!("_ except A + E{n} => Z {{ action: [a, b, c, d, e, f, g] }}")).collect();
    let flat = format!("transitions {{ {}, {} }}", sources.join(","), wildcards.join(","));
    assert_one_error(&[(&nest(17), "[limit]"), (&guard, "[limit]"), (&flat, "too large [limit]")], durable);
}
