//! One mistake gives one error, and what only looks like a mistake gives none.

use crate::{analyzed, messages, tags};

/// Each case is what follows `initial: Start` in the header, the sections, the tags, and words of the message.
fn assert_cases(cases: &[(&str, &str, &str, &str)]) {
    for (header, sections, wanted, text) in cases {
        let analysis = analyzed(&format!("durable machine M {{ initial: Start, {header} }} {sections}"));
        let messages = messages(&analysis);
        assert!(
            tags(&analysis) == *wanted && messages.contains(text),
            "{sections}\nwanted [{wanted}] {text:?} in:\n{messages}"
        );
    }
}

const DONE: &str = "terminal: [Done]";
const VERSIONED: &str = "terminal: [Done], versions: 1..=3";

#[test]
fn a_misspelt_name_is_one_error() {
    assert_cases(&[
        (
            DONE,
            "transitions { Start + Pay => Payed, Paid + Ship => Sent, Sent + Sign => Done }",
            "dead-end",
            "mean `Paid`",
        ),
        (
            DONE,
            "transitions { Start + Pay => Paid, Start + Gift => Paid, Payd + Ship => Done }",
            "unreachable",
            "mean `Paid`",
        ),
        (
            DONE,
            "transitions { Start + Pay => Payed, Paid + Ship => Done, _ + Cancel => Done }",
            "dead-end",
            "mean `Paid`",
        ),
        (DONE, "transitions { Start + Go => Doen }", "dead-end", "mean `Done`"),
        (DONE, "transitions { Strat + Go => Done }", "dead-end", "mean `Strat`"),
        ("terminal: [Doen]", "transitions { Start + Go => Done, Start + Skip => Done }", "unreachable", "mean `Done`"),
        (
            DONE,
            "transitions { Start + Pay => Payed { auto_event: Ship } Paid + Ship => Done }",
            "dead-end",
            "mean `Paid`",
        ),
        (
            DONE,
            "transitions { Start + Pay => Paid { auto_event: Shp } Paid + Ship => Done }",
            "auto-event",
            "mean `Ship`",
        ),
        (DONE, "events { Pay } transitions { Start + Charge => Done }", "unknown-name", ""),
        (DONE, "states { Strat { label: \"x\" } } transitions { Start + Go => Done }", "unused", "mean `Start`"),
        (
            DONE,
            "actions { reserve { undo: free } } transitions { Start + Go => Done { action: [resrve, ship] } }
             rules { needs(ship, reserve) }",
            "unused",
            "mean `reserve`",
        ),
    ]);
}

#[test]
fn sources_wildcards_and_versions_share_an_error() {
    let three = "Start + Go => Left, Left + Go => Right, Right + Go => Done,";
    assert_cases(&[
        (VERSIONED, &format!("transitions {{ {three} _ + Stop => Done, _ + Stop => _ }}"), "nondeterministic", ""),
        (VERSIONED, &format!("transitions {{ {three} Left | Right => Done {{ guard: ctx.a }} }}"), "not-total", ""),
        (VERSIONED, &format!("transitions {{ {three} _ + Stop => Done {{ guard: false }} }}"), "dead-row", ""),
        (VERSIONED, &format!("transitions {{ {three} _ + Stop => _ {{ auto_event: Nope }} }}"), "auto-event", ""),
        (VERSIONED, &format!("transitions {{ {three} _ + Stop => Lost, _ + Quit => Done }}"), "dead-end", "only once"),
        (
            VERSIONED,
            "transitions { Start + Go => Done, Start + Wait => Held, Held + Go => Done { versions: 3.. } }",
            "dead-end",
            "versions 1 and 2",
        ),
    ]);
}

#[test]
fn nothing_follows_from_a_mistake() {
    assert_cases(&[
        (DONE, "transitions { Start + Go => Done, Lost + Go => Next, Next + Go => Done }", "unreachable", "off `Next`"),
        (DONE, "transitions { Start + Go => Done, Start + In => Hall, Hall + Go => Cell }", "dead-end", "`Cell`"),
        (DONE, "transitions { Start + Go => Done { fail_state: Failed } Failed + Go => Done }", "dead-row", ""),
        ("terminal: [Done, Gone]", "transitions { Start + Go => Done, _ + Go => Gone }", "dead-row", "wildcard"),
        (DONE, "transitions { Start + Go => Done, Start + In => Ping, Ping => Pong, Pong => Ping }", "auto-loop", ""),
        (DONE, "transitions { Start + Go => Done, Done + Go => Again, Again + Go => Done }", "terminal-exit", ""),
        (DONE, "transitions { Start + Go => Done { guard: ctx.a, rank: 1 } Start + Go => _ }", "unknown-name", ""),
        (
            DONE,
            "transitions { Start + Go => Done, Start + In => Hall, Hall + Go => Ping, Ping + Go => Pong, Pong + Go => Ping }",
            "trap",
            "states `Ping` and `Pong` lead",
        ),
    ]);
}

#[test]
fn separate_mistakes_come_in_one_build() {
    assert_cases(&[(
        "terminal: [Done, Ghost]",
        "events { Go, Halt, Idle } actions { charge }
         transitions { Start + Go => Done, Start + Go => Stuck, Start + Hlat => Done, Done + Go => Start }",
        "dead-end nondeterministic terminal-exit unknown-name unreachable unused unused",
        "",
    )]);
}

#[test]
fn sound_tables_pass() {
    assert_cases(&[
        ("terminal: []", "transitions { Start + Tick => _ }", "", ""),
        (DONE, "transitions { Start + Go => Done, Done + Late => _ }", "", ""),
        (DONE, "transitions { Start => Done { guard: ctx.a } Start => Start { guard: else } }", "", ""),
        (DONE, "transitions { Start => _ { action: greet } Start + Go => Done }", "", ""),
        (DONE, "transitions { Start => Done { guard: ctx.a, fail_state: Done } }", "", ""),
        (DONE, "states { Held } transitions { Start + Hold => Held, _ + Stop => Done }", "", ""),
        (DONE, "states { Old { external: true } } transitions { Start | Old + Go => Done }", "", ""),
        (VERSIONED, "transitions { Start + Go => Done { versions: ..=2 } _ + Go => Done }", "", ""),
        (
            DONE,
            "transitions { Start + In => Other, Start + Go => Done { guard: ctx.a, priority: 1 }
                           Start | Other + Go => Done { guard: ctx.a && ctx.b, priority: 2 } }",
            "",
            "",
        ),
    ]);
}

#[test]
fn rules_follow_the_engine() {
    let with = |rows: &str, rule: &str| {
        format!("actions {{ charge {{ undo: refund }} }} transitions {{ {rows} }} rules {{ {rule} }}")
    };
    let reminder = |timer| {
        format!(
            "transitions {{ Start + {timer} => _ {{ action: mail }} Start + Go => Done }} rules {{ never_twice(mail) }}"
        )
    };
    assert_cases(&[
        (DONE, &with("Start + Go => Done { action: [charge, ship] }", "never_twice(charge)"), "", ""),
        (DONE, &with("Start + Go => Done { action: [ship, charge] }", "never_twice(ship)"), "rule", "charge fails"),
        (DONE, &with("Start => Done { action: [ship, charge] }", "never_twice(ship)"), "", ""),
        (DONE, &with("Start + Go => Done { action: [charge, settle] }", "clean(Done)"), "", ""),
        (
            DONE,
            &with(
                "Start + Go => Paid { action: charge, auto_event: Ship } Paid + Ship => Done { action: settle } _ + Stop => Done",
                "clean(Done)",
            ),
            "",
            "",
        ),
        (
            DONE,
            &with("Start + Pay => _ { action: charge } Start + Go => Done { action: refund }", "clean(Done)"),
            "rule",
            "3. Start + Pay => _: runs charge\nnote: 4. Start + Go => Done: runs refund\nnote: `refund` undoes only the newest",
        ),
        (
            DONE,
            &with("Start + Pay => _ { action: charge } Start + Go => Done { action: rollback }", "clean(Done)"),
            "",
            "",
        ),
        (DONE, &with("Start + Go => Done { action: [charge, refund] }", "never_twice(refund)"), "misuse", ""),
        (DONE, &reminder("after(1h)"), "", ""),
        (DONE, &reminder("at(ctx.due)"), "rule", ""),
    ]);
}

#[test]
fn a_row_that_never_gets_its_turn_is_no_way_out() {
    assert_cases(&[
        (DONE, "transitions { Start + Go => Hall, Hall => Start, Hall + End => Done }", "trap", "`Hall + End` never"),
        (DONE, "transitions { Start + after(1d) => Start, Start + after(3d) => Done }", "trap", "shorter timer"),
        (DONE, "transitions { Start + after(1d) => _ { action: remind } Start + after(3d) => Done }", "", ""),
        (DONE, "transitions { Start + after(1d) => Start { guard: ctx.a } Start + after(3d) => Done }", "", ""),
        (
            DONE,
            "transitions { Start + Go => Hall { auto_event: End } Start + In => Hall, Hall => Start, Hall + End => Done }",
            "",
            "",
        ),
        (DONE, "transitions { Start + Go => Hall, Hall => Start, _ + End => Done }", "", ""),
    ]);
}

#[test]
fn a_rule_that_only_a_mishap_breaks_is_a_warning_if_running_code_can_get_there() {
    let warning = |kind: &str, body: &str| {
        let error = if kind == "durable" { "" } else { "error: E," };
        let analysis = analyzed(&format!(
            "{kind} machine M {{ {error} initial: A, terminal: [Z] }} actions {{ pay {{ undo: refund }} }} {body}"
        ));
        assert_eq!(tags(&analysis), "", "{body}");
        analysis.errors.warnings().iter().map(ToString::to_string).collect::<String>()
    };
    let resumed = "transitions { A + Go => B, B => Z { action: [mail, pay] } } rules { never_twice(mail) }";
    assert!(warning("", resumed).contains("4. on `resume`, B => Z: starts mail"));
    assert_eq!(warning("durable", resumed), "");
    assert_eq!(warning("", "transitions { A => Z { action: [mail, pay] } } rules { never_twice(mail) }"), "");

    let undo_fails = "transitions { A + Go => Z { action: [pay, mail] } } rules { never_twice(pay) }";
    assert!(warning("", undo_fails).contains("runs pay, mail fails, refund fails"));
    assert_eq!(warning("durable", undo_fails), "");

    let undo_in_doubt = "transitions {
        A + Go => B { action: pay } B + Stop => Z { action: refund, error_state: B } B + Go => Z { action: ship }
    } rules { needs(ship, pay) }";
    assert!(warning("durable", undo_in_doubt).contains("refund fails and may have taken effect"));
}
