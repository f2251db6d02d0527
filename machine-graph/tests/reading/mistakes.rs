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
        ("A + _ | F => Z { action: a } A + G => Z", "`_` stands alone"),
        ("A + E | E => Z", "listed twice"),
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
        ("A + E(0) => Z", "no payload"),
        ("A + E(ref x) => Z", "write the name alone"),
        ("A + E(x if y) => Z", "in the row's `guard`"),
        ("A + E { 0 } => Z", "expected a field"),
        ("A + E(None) => Z { guard: else }", "cannot be `else`"),
        ("A + E => Z { reenter: true }", "has no effect"),
        ("A + E => Z, A + E => super", "never passes anything on"),
        ("A + E => Z, _ + E => super", "nothing to pass"),
        ("A + E => Z, A + after(1s) => super", "timer cannot be passed on"),
        ("A + E => super { guard: x }", "no guard but `else`"),
        ("A + E => Z, A + F => super", "no row has the event `F`"),
        ("A + E => Z(1)", "`Z` has no data"),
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
        ("actions { a { retries: 1 } => () }", "not for an action whose body is in the table"),
        ("actions { a { versions: 1 } => x(), a { versions: 2 } }", "same body in all versions"),
        ("actions { a { transactional: true, undo: u } u => () }", "so it is transactional too"),
        ("actions { a { transactionl: true } }", "write `transactional`"),
        ("actions { a { concurrency: 0 } }", "would never run"),
        ("actions { a { rate: 10 } }", "has no time"),
        ("actions { a { rate: 10/s } }", "one integer and one unit"),
        ("actions { a { rate: 10/0s } }", "cannot be zero"),
        ("actions { a { rate: 10 per 1s } }", "`10/1s`"),
        ("actions { a { retries: ctx.tries } }", "the same for every instance"),
        ("actions { a { backoff: exponential(1h, 1s) } }", "shorter than the first"),
        ("actions { a { backoff: fixed(1s, 1h) } }", "expected `)`"),
        ("actions { a { spawns: Parcl } } children { Parcel }", "did you mean `Parcel`?"),
        ("children { Parcel }", "no action spawns `Parcel`"),
        ("indexes { id: ctx.a, unique id: ctx.b }", "listed twice"),
        ("indexes { uniq id: ctx.a }", "`unique intent: ctx.intent`"),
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
fn mistakes_with_data_and_moves() {
    let cases = [
        ("A + E => On", "entering `On` needs `port`"),
        ("A + E => Up(1)", "needs `port`, `tries`"),
        ("A + E => On(ctx.port)", "cannot be built from `ctx`"),
        ("Down + E => On(1)", "add `reenter: true`"),
        ("A + E => Z { guard: x, fail_state: On }", "a failure has no value for `port`"),
        ("On + E => Z { action: [a, a], error_state: Down }", "a failure has no value for `port`"),
        ("A + E => Up(1, 2) { error_state: Z }", "an exit on `port` before it is built"),
        ("A | On + E => Z { guard: *port > 0 }", "`port` does not exist in `A`"),
        ("_ + E => Z { action: take(port) }", "every state that `_` covers"),
        ("On + E => Z { action: take(move port) }", "only a binding of the row's trigger"),
        ("A + E(n) => Z { action: hold(move n) }", "`hold` has an undo"),
        ("A + E(n) => Z { action: [hold(n), take(move n)] }", "undo would need `n`"),
        ("A + E(n) => Z { action: [take(move n), take(n)] }", "used after it is moved"),
        ("A + E(n) => On(n) { action: take(move n) }", "used after it is moved"),
    ];
    let table = |states: &str, rows: &str| {
        format!(
            "machine M {{ initial: A, terminal: [Z], error: () }} events {{ E(u8) }} states {{ {states} }}
             actions {{ take(n: u8), hold(n: u8) {{ undo: free }} }} transitions {{ {rows} }}"
        )
    };
    let on = "On(port: u8) { initial: Down, entry: a, exit: take(port), states { Down, Up(tries: u8) { entry: a } } }";
    assert_one_error(&cases, |rows| table(on, rows));
    let cases = [
        ("On(port: u8) { entry: take(port) }", "an entry cannot see `port`"),
        ("On(port: u8), A { exit: take(port) }", "`port` does not exist in `A`"),
        ("On(port: u8) { initial: Up, states { Up(port: u8) } }", "listed twice"),
        ("On(port: u8), A(tries: u8)", "entering `A` needs `tries`"),
    ];
    assert_one_error(&cases, |states| table(states, "A + E => On(1)"));
    let cases = [("A + E => On(1), On + after(pause(port)) => A", "a timer's delay cannot see `port`")];
    assert_one_error(&cases, |rows| table("On(port: u8)", rows));
}

#[test]
fn a_thousand_timers_are_within_the_limits() {
    let rows: String =
        (1..=1000).map(|seconds| format!("A + after({seconds}s) => Z, _ + after({seconds}min) => Z,")).collect();
    let (_, graphs, errors) = read(&durable(&format!("transitions {{ {rows} }}")));
    // Sixteen of the wildcard's minutes are among `A`'s own seconds.
    assert_eq!((errors.len(), graphs[0].timers.len()), (0, 2000 - 16));
}

#[test]
fn mistakes_in_the_header() {
    let cases = [
        ("", "expected `machine`"),
        ("machine M { terminal: [Z] }", "no `initial`"),
        ("machine M { initial: A }", "no `terminal`"),
        ("durable machine M<T> { initial: A, terminal: [Z] }", "cannot be generic"),
        ("durable machine M { initial: A, terminal: [Z], error: E }", "no `error` type"),
        ("durable machine M { initial: A, terminal: [Z], io: Port }", "not for a durable machine"),
        ("machine M { initial: A, terminal: [Z], send: true }", "only for an async machine"),
        ("machine M { initial: A, terminal: [Z], step_limit: 0 }", "would allow no step"),
        ("durable async machine M { initial: A, terminal: [Z] }", "async already"),
        ("durable machine M { initial: A, terminal: [Z], name: \"\" }", "1 to 255 bytes"),
        ("durable machine M { initial: A, terminal: [Z], versions: 1.. }", "at most 100 versions"),
    ];
    assert_one_error(&cases, |header| format!("{header} transitions {{ A + E => Z }}"));
}

#[test]
fn what_takes_an_engine_says_so() {
    let cases = [
        "transitions { A + at(ctx.due) => Z }",
        "transitions { A + E => Z { action: rollback } }",
        "transitions { A + E => Z { versions: 2.. } }",
        "transitions { A + E => Z { timeout_state: Z } }",
        "indexes { id: ctx.id } transitions { A + E => Z }",
        "children { Parcel } transitions { A + E => Z }",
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
