//! What is said of tables with regions, history, interrupts and children. The page of errors has each message in full.

use crate::{analyzed, messages};

const STATES: &str = "states { Both { regions {
    Left { initial: A, terminal: [B], states { A, B } }
    Right { initial: X, terminal: [Y], states { X, Y } }
} } }";

/// A durable table with two regions, which is sound as long as `rows` lead from `A` to `B` and from `X` to `Y`.
fn both(rows: &str, rest: &str) -> String {
    format!(
        "durable machine M {{ initial: Both, terminal: [Z] }} {STATES} transitions {{ Both + done => Z, {rows} }} {rest}"
    )
}

/// An empty text stands for no error.
fn assert_one_error(table: &str, expected: &str) {
    let analysis = analyzed(table);
    let (said, count) = (messages(&analysis), usize::from(!expected.is_empty()));
    assert!(analysis.errors.len() == count && said.contains(expected), "{table}\n{said}");
    assert!(
        analysis.errors.warnings().is_empty() && analysis.errors.iter().all(|error| error.help.is_some()),
        "{table}"
    );
}

#[test]
fn mistakes_in_rows() {
    for (rows, expected) in [
        ("A + E => Y", "into its sibling `Right` [cross-region]"),
        ("A + E => Right", "[cross-region]"),
        ("A + E => _ { action: a, error_state: X }", "[cross-region]"),
        ("A + E => B.history", "`B` has no states to go back to"),
        ("A + E => Left.histroy", "write `history`"),
        ("A + E => B { action: a, error_state: Left.history }", "a failure cannot enter a history"),
        ("Left + done => Z", "`Left` has no regions"),
        ("B => _ { interrupts: true }", "only an event or a timer"),
        ("_ except A + E => Z", "covers `Both` as a whole"),
        ("A + E => B { guard: in(Lef) }", "did you mean `Left`?"),
        ("A + E => B { guard: in(X) || ctx.ok }", "only with `&&`"),
        ("A + E => B { guard: in(X) == ctx.ok }", "only with `&&`"),
        ("A + E => B { guard: in(X | Y) }", "name one state in each"),
        ("A + E => B { guard: in(B) }", "can never hold"),
        ("A + E => B { guard: in(X) && in(Y) }", "can never hold"),
        ("A + E => B { guard: in(X) } A + E => _ { guard: in(Right) }", "both hold when in(X) = true"),
        ("A + E => B { guard: in(X) } A + E => _ { guard: in(Y) }", ""),
        ("A + E => B { guard: ctx.a && in(X) && ctx.b } A + E => _ { guard: !(in(X) || in(Z)) }", ""),
        ("A + E => B { guard: ctx.all(|n| { for m in (0..n) {} true }) }", ""),
        ("A + ended(Parcel, parcel) => B", "`Parcel` is not in `children`"),
        ("A + E => B { action: cancel(Parcel) }", "`Parcel` is not in `children`"),
        ("A + done => B", ""),
    ] {
        assert_one_error(&both(&format!("A + L => B, X + R => Y, {rows}"), ""), expected);
    }
}

#[test]
fn rows_that_one_event_selects_together_need_priorities_only_if_one_leaves() {
    let unranked = "can be selected together";
    for (rows, expected) in [
        ("A + E => B, X + E => Y", ""),
        ("A + E => Z, X + E => Y", unranked),
        ("A + E => Z, X + E => Z", unranked),
        ("A + E => Both, X + E => _", unranked),
        ("A + E => Left, X + E => _", ""),
        ("A + E => Z { priority: 1 } X + E => Y", unranked),
        ("A + E => Z { priority: 1 } X + E => Y { priority: 1 }", unranked),
        ("A + E => Z { priority: 1 } X + E => Y { priority: 2 }", ""),
        ("A + E => Z { guard: ctx.n > 1 } X + E => Y { guard: ctx.n <= 1 }", ""),
        ("A + E => Z { guard: ctx.n > 1 } X + E => Y { guard: ctx.n <= 2 }", unranked),
        ("A + E => Z { guard: in(Y) } X + E => Y", ""),
        ("A + E => B { guard: ctx.ok, fail_state: Z } X + E => Y", "gives way to a row with a `priority`"),
        ("A + E => B { guard: ctx.ok, fail_state: Z } X + E => Y { priority: 1 }", ""),
        ("A + E => B { guard: ctx.ok } A + E => Z { guard: else, priority: 1 } X + E => Y { priority: 2 }", ""),
    ] {
        assert_one_error(&both(&format!("A + L => B, X + R => Y, {rows}"), ""), expected);
    }
}

#[test]
fn the_proofs_follow_every_interleaving() {
    let needs = "rules { needs(ship, charge) }";
    for (rows, rest, expected) in [
        ("A => B { guard: in(Y) } X => Y { guard: in(B) }", "", "[deadlock]"),
        ("A => B { guard: in(Y) } X + R => Y", "", ""),
        ("A + L => B { guard: in(X) } X + R => Y", "", "can be neither left nor done [trap]"),
        ("A + L => B { guard: in(X) } X + R => Y, Both + Quit => Z", "", ""),
        ("A + L => B { guard: in(X) } X + R => Y { guard: in(A) } Both + Quit => Z", "", "never all in one at once"),
        ("A => B { action: charge } X => Y { action: ship }", needs, "`guard: in(B)`"),
        ("A => B { action: charge } X => Y { guard: in(B), action: ship }", needs, ""),
    ] {
        assert_one_error(&both(rows, rest), expected);
    }
}

#[test]
fn a_state_that_no_combination_reaches_is_unreachable() {
    let table = "machine M { initial: Both, terminal: [] }
        states { Both { regions { Left { initial: A, states { A, B, C } } Right { initial: X, states { X, Y } } } } }
        transitions { A + Go => B, X + Go => Y, A + Slip => C { guard: in(Y) } }";
    assert_one_error(table, "state `C` cannot be reached");
}

#[test]
fn an_interrupt_is_an_edge_of_the_proofs() {
    let table = |wait: &str| {
        format!(
            "durable machine M {{ initial: A, terminal: [Z] }} rules {{ never_twice(charge) }}
             transitions {{ A + Pay => Z {{ action: [charge, log], error_state: Z }} A + Wait => {wait} }}"
        )
    };
    assert_one_error(&table("A"), "");
    assert_one_error(&table("A { interrupts: true }"), "is cut");
    assert_one_error(&table("_ { interrupts: true }"), "is cut");
}

#[test]
fn a_history_is_an_edge_of_the_proofs() {
    let table = |target: &str| {
        format!(
            "machine M {{ initial: Out, terminal: [] }} states {{ In {{ initial: First, states {{ First, Second {{ entry: use_it }} }} }} }}
             actions {{ take {{ undo: give }} }} rules {{ needs(use_it, take) }}
             transitions {{ Out + Go => {target}, First + Go => Second {{ action: take }} In + Leave => Out {{ action: give }} }}"
        )
    };
    assert_one_error(&table("In"), "");
    assert_one_error(&table("In.history"), "against `needs(use_it, take)`");
}

#[test]
fn mistakes_in_declarations() {
    let region = "R { initial: A, states { A } }";
    for (state, expected) in [
        (format!("regions {{ {region} }}"), ""),
        (format!("initial: A, regions {{ {region} }}"), "no `initial` of its own"),
        (format!("regions {{ {region} }} states {{ B }}"), "and not both"),
        ("regions {}".into(), "no region here"),
        ("regions { R { states { A } } }".into(), "needs `initial` and `states`"),
        ("regions { R { initial: A, terminal: [Z], states { A } } }".into(), "`Z` is not a state of region `R`"),
        ("regions { R { initial: A, writes: [ctx.a], states { A } } }".into(), "name a field of the context alone"),
        ("regions { R { initial: A, external: true, states { A } } }".into(), "unknown region option"),
        (
            "regions { R { initial: A, writes: [a.b], states { A } } S { initial: B, writes: [a, ab], states { B } } }"
                .into(),
            "both write `a.b` [shared-field]",
        ),
    ] {
        let table = format!("durable machine M {{ initial: F, terminal: [Z] }} states {{ F {{ {state} }} }}");
        assert_one_error(&format!("{table} transitions {{ F + E => Z }}"), expected);
    }
    let ending_in =
        |state| format!("machine M {{ initial: Z, terminal: [{state}] }} {STATES} transitions {{ Z + E => Both }}");
    assert_one_error(&ending_in("A"), "cannot end in `A`");
    assert_one_error(&ending_in("Both"), "cannot hold regions");
}

#[test]
fn mistakes_with_data_in_regions() {
    for (rows, expected) in [
        ("Off + Go(n) => On(1, 2)", ""),
        ("Off + Go(n) => On(1)", "needs `port`, `tries`"),
        ("Off + Go(n) => On.history(1)", "no value for the data of `A`"),
        ("Off + Go(n) => On(1, 2), A + Go(n) => A(n), X + Go(n) => _ { action: take(n) }", "which `X + Go` needs too"),
        ("Off + Go(n) => On(1, 2), X + Go(n) => _ { action: take(tries) }", "`tries` does not exist in `X`"),
    ] {
        let table = format!(
            "machine M {{ initial: Off, terminal: [] }} events {{ Go(u8), Stop }} actions {{ take(n: u8) }}
             states {{ On(port: u8) {{ regions {{ L {{ initial: A, states {{ A(tries: u8) }} }} R {{ initial: X, states {{ X }} }} }} }} }}
             transitions {{ On + Stop => Off {{ action: take(port) }} {rows} }}"
        );
        assert_one_error(&table, expected);
    }
}

#[test]
fn a_parent_must_join_cancel_or_detach_its_children() {
    for (child, rows, expected) in [
        ("", "B + all_ended(Parcel) => Z", ""),
        ("", "B + all_ended(Parcel) => Z, B + Quit => Z", "[orphan]"),
        ("{ cancel: Stop }", "B + Quit => Z", ""),
        ("{ detach: true }", "B + Quit => Z", ""),
        ("", "B + Quit => _ { action: cancel(Parcel) } B + all_ended(Parcel) => Z", "has no `cancel` event"),
        ("", "B + all_ended(Parcel, last) => Z", "tells of no one child"),
        ("", "B + all_ended(Parcel) => Z { guard: ctx.ok }", "[not-total]"),
        ("", "B + all_ended(Parcl) => Z", "did you mean `Parcel`?"),
    ] {
        let table = format!(
            "durable machine M {{ initial: A, terminal: [Z] }} actions {{ split {{ spawns: Parcel }} }}
             transitions {{ A + Go => B {{ action: split }} {rows} }} children {{ Parcel {child} }}"
        );
        assert_one_error(&table, expected);
    }
}

#[test]
fn the_words_for_children_and_regions_are_ordinary_names_elsewhere() {
    let table =
        "machine M { initial: A, terminal: [Z] } events { done, ended(u8, u8) } actions { cancel(what: Parcel) }
        transitions { A + done => Z { action: cancel(Parcel) } A + ended(x, y) => Z }";
    assert_one_error(table, "");
}

#[test]
fn a_new_version_with_an_interrupt_does_not_turn_an_old_warning_into_an_error() {
    let table = |versions: &str| {
        format!(
            "durable machine M {{ initial: A, terminal: [Z, T], versions: {versions} }}
             transitions {{ A + Go => B, B => Z, B + Abort => T, A + Quit => Z {{ interrupts: true, versions: 2 }} }}"
        )
    };
    let counts =
        ["1..=2", "2"].map(|versions| analyzed(&table(versions)).errors).map(|it| (it.len(), it.warnings().len()));
    assert_eq!(counts, [(0, 1), (1, 0)]);
}

/// Regions that each go round a ring of states, on events of their own. If they are `linked`, each asks about the next.
fn rings(regions: usize, states: usize, linked: bool) -> String {
    let (mut declared, mut rows) = (String::new(), String::new());
    for region in 0..regions {
        let names: Vec<_> = (0..states).map(|state| format!("S{region}x{state}")).collect();
        declared +=
            &format!("R{region} {{ initial: {0}, terminal: [{0}], states {{ {1} }} }}", names[0], names.join(", "));
        for (state, name) in names.iter().enumerate() {
            let guard = if linked { format!("{{ guard: !in(S{}x1) }}", (region + 1) % regions) } else { ",".into() };
            rows += &format!("{name} + E{region} => {} {guard}", names[(state + 1) % states]);
        }
    }
    format!(
        "durable machine M {{ initial: F, terminal: [Z] }} states {{ F {{ regions {{ {declared} }} }} }}
         transitions {{ {rows} F + done => _, F + Quit => Z }}"
    )
}

#[test]
fn independent_regions_do_not_multiply_the_search_and_too_many_dependent_ones_are_refused() {
    assert_one_error(&rings(10, 10, false), "");
    assert_one_error(&rings(10, 10, true), "too many combinations of states to prove [limit]");
}

#[test]
fn passing_an_event_on_hides_no_mistake() {
    let table = |states: &str, rows: &str| {
        format!(
            "machine M {{ initial: A, terminal: [Z] }} states {{ {states} }} transitions {{ A + E => super {{ guard: else }} {rows} }}"
        )
    };
    let parent = "P { initial: A, states { A } }";
    let shared = "A | B + E => Z { guard: ctx.0 } P | B + E => _ { guard: ctx.1 } A + Go => B";
    assert_one_error(&table(parent, shared), "two rows of `B + E`");
    let ranked = "A + E => Z { guard: ctx.0, priority: 1 } A + E => _ { guard: ctx.1 } P + E => Z { guard: ctx.2 }";
    assert_one_error(&table(parent, ranked), "has no `priority`, but others do");

    let regions = "F { regions { L { initial: A, states { A } } R { initial: X, states { X } } } }";
    let rows = |priority| {
        format!("A + E => Z {{ guard: ctx.0, {priority} }} L + E => _ {{ guard: ctx.1 }} X + E => _ {{ priority: 5 }}")
    };
    assert_one_error(&table(regions, &rows("")), "can be selected together");
    let graph = analyzed(&table(regions, &rows("priority: 9"))).graphs.remove(0);
    assert_eq!(graph.rows.iter().filter_map(|row| row.priority).collect::<Vec<_>>(), [9, 5]);
}

#[test]
fn an_automatic_event_needs_a_row_wherever_a_history_may_lead() {
    let table = |target: &str| {
        format!(
            "machine M {{ initial: I, terminal: [] }} states {{ P {{ initial: A, states {{ A, Q {{ initial: B, states {{ B, C }} }} }} }} }}
             transitions {{ I + Go => {target} {{ auto_event: E }} A | B + E => _, A + Go => B, B + Go => C, P + Out => I }}"
        )
    };
    assert_one_error(&table("P.history"), "");
    assert_one_error(&table("P.deep_history"), "`E` is fired in `C`");
}
