//! Only the edges that can be taken count. Release 0.1.0 accepted these tables, so their faults are warnings.

use crate::{analyzed, messages};

const TOTAL: &str = "Start + Go => Start { guard: ctx.n < 3 } Start + Go => _ { guard: ctx.n >= 3 }";

/// The warnings about a durable table, which must have them as errors if it is strict.
fn warnings(terminal: &str, sections: &str) -> String {
    let table =
        |strict| format!("durable machine M {{ initial: Start, terminal: [{terminal}], strict: {strict} }} {sections}");
    let analysis = analyzed(&table(false));
    assert_eq!(messages(&analysis), "", "{sections}");
    let warnings: String = analysis.errors.warnings().iter().map(|warning| format!("error: {warning}\n")).collect();
    assert_eq!(warnings, messages(&analyzed(&table(true))), "{sections}");
    warnings
}

fn assert_warns(terminal: &str, tag: &str, cases: &[(&str, &str)]) {
    for (sections, text) in cases {
        let sections = sections.replace("TOTAL", TOTAL);
        let sections =
            if sections.contains("transitions") { sections } else { format!("transitions {{ {sections} }}") };
        let found = warnings(terminal, &sections);
        let is_one = found.matches("error: ").count() == 1 && found.contains(&format!("[{tag}]"));
        assert!(is_one && found.contains(text), "{sections}\nwanted [{tag}] {text:?} in:\n{found}");
    }
}

#[test]
fn a_state_whose_ways_in_are_never_taken_is_unreachable() {
    assert_warns(
        "Done, Other",
        "unreachable",
        &[
            ("Start + Go => Hall, Hall => Done, Hall + Abort => Other", "`Hall + Abort` never fires"),
            ("Start + Go => Hall, Hall => Done, _ except Start + Abort => Other", "triggerless rows always leave"),
            ("Start + Go => Hall { auto_event: On } Hall + On => Done, Hall => Other", "automatic event"),
            ("Start + after(1s) => Done, Start + after(2s) => Other", "shorter timer"),
            ("TOTAL Start + Go => Other { guard: else } Start + End => Done", "the `else` of `Start + Go`"),
        ],
    );
}

#[test]
fn a_way_out_that_is_never_taken_is_none() {
    assert_warns(
        "Done",
        "trap",
        &[
            (
                "Start + Go => Hall, Hall => Start { guard: ctx.n < 3 } Hall => Start { guard: ctx.n >= 3 } Hall => Done { guard: else }",
                "the `else` of `Hall`",
            ),
            ("TOTAL Start + Go => Done { guard: else }", "cover every case"),
            (
                "Start + Go => Start { guard: ctx.o.is_some() } Start + Go => _ { guard: ctx.o.is_none() } Start + Go => Done { guard: else }",
                "`else`",
            ),
            (
                "Start + Go => _ { guard: ctx.a, fail_state: Done } Start + Go => _ { guard: !ctx.a }",
                "the `fail_state` of",
            ),
            (
                "Start + Go => _ { guard: true } Start + Go => Done { guard: else, action: a, error_state: Done }",
                "`else`",
            ),
            (
                "Start + Go => _ { guard: matches!(ctx.o, Some(1..)), priority: 1 } Start + Go => Done { guard: ctx.o == Some(2), priority: 2 }",
                "outranks",
            ),
            ("Start + Go => Done { guard: matches!(ctx.o, Some(1)) && matches!(ctx.o, Some(2)) }", "can never hold"),
            ("Start + Go => Hall { auto_event: Back } Hall + Back => Start, Hall + End => Done", "`Hall + End` never"),
            ("Start + Go => Hall, Hall => Start { action: may_fail } Hall + End => Done", "`Hall + End` never"),
            (
                "Start + after(1s) => Start { guard: ctx.a } Start + after(1s) => Start { guard: !ctx.a } Start + after(2s) => Done",
                "shorter timer",
            ),
            (
                "states { Outer { initial: Start, states { Start } } } transitions { Outer + after(1s) => Outer, Start + after(2s) => Done }",
                "shorter timer",
            ),
            (
                "Start + In => Hall, Start + In2 => Loop, Loop + Go => Hall { auto_event: Back } Hall + Back => Loop, Hall + End => Done",
                "`Hall` and `Loop`",
            ),
        ],
    );
}

#[test]
fn guards_that_all_lead_round_again_end_no_loop() {
    assert_warns(
        "",
        "auto-loop",
        &[("Start => Hall { guard: ctx.a } Start => Hall { guard: else } Hall => Start", "`Hall` and `Start`")],
    );
}

#[test]
fn what_nothing_depends_on_is_harmless() {
    for rows in [
        "TOTAL Start + Go => Done { guard: else } Start + End => Done",
        "Start + Go => Hall, Hall => Done, _ + Abort => Done",
        "Start + Go => _ { guard: ctx.x < 0.5 } Start + Go => _ { guard: ctx.x >= 0.5 } Start + Go => Done { guard: else }",
        "Start + Go => _ { guard: ctx.n == 0 } Start + Go => _ { guard: ctx.n > 0 } Start + Go => Done { guard: else }",
        "Start + after(1s) => Done { guard: ctx.a }",
        "Start + after(1s) => Start, Start + at(ctx.due) => Done",
        "Start + Poll => Start { action: poll, error_state: Done }",
    ] {
        let sections = format!("transitions {{ {} }}", rows.replace("TOTAL", TOTAL));
        assert_eq!(warnings("Done", &sections), "", "{rows}");
    }
}
