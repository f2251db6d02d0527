//! What the diagram of a table says. The browser tests check how it looks, and that Mermaid reads it.

mod random;

use machine_graph::diagram::{Diagram, Outline, Setting};

fn diagram(header: &str, sections: &str) -> Diagram {
    let analysis = machine_graph::analyze(format!("durable machine M {{ {header} }} {sections}").parse().unwrap());
    assert!(analysis.errors.is_empty(), "{:?}", analysis.errors);
    Diagram::new(&Outline::of(&analysis.table.unwrap(), analysis.graphs.last().unwrap()))
}

/// Each edge as `from kind to: captions`, sorted.
fn edges(diagram: &Diagram) -> Vec<String> {
    let line = |edge: &machine_graph::diagram::Edge| {
        let [from, to] = [edge.from, edge.to].map(|node| &diagram.nodes()[node].label);
        let captions: Vec<String> = edge.captions.iter().map(ToString::to_string).collect();
        format!("{from} {} {to}: {}", edge.kind.name(), captions.join("; ")).trim().to_owned()
    };
    let mut lines: Vec<String> = diagram.edges().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn an_event_is_automatic_only_if_every_way_in_fires_it() {
    let rows = "transitions {
        A + Rush => B { auto_event: Go }
        A + Wait => B,
        B + Go => C { auto_event: End }
        C + End => D,
    }";
    assert_eq!(
        edges(&diagram("initial: A, terminal: [D]", rows)),
        ["A event B: Rush then Go; Wait", "B event C: Go", "C automatic D: End", "start A:"]
    );
}

#[test]
fn each_way_to_fail_is_named() {
    let sections = "actions { pay { timeout: 1s } } transitions {
        A + Pay => B { guard: ctx.ok, action: pay, fail_state: Failed, timeout_state: Slow }
        B => Done { action: ship, error_state: Failed }
    }";
    assert_eq!(
        edges(&diagram("initial: A, terminal: [Done, Failed, Slow]", sections)),
        [
            "A event B: Pay [ctx.ok] / pay",
            "A failure Failed: Pay rejected or failed",
            "A timeout Slow: Pay timed out",
            "B automatic Done: / ship",
            "B failure Failed: ship failed",
            "start A:",
        ]
    );
}

#[test]
fn a_row_leaves_a_parent_only_if_every_child_has_it() {
    let sections = "states { P { initial: A, exit: tidy, states { A, B } } } transitions {
        A + Go => B,
        P + Stop => Done { action: halt }
        P + Ping => _,
        P + Quit => Done,
        B + Quit => Lost,
    }";
    assert_eq!(
        edges(&diagram("initial: P, terminal: [Done, Lost]", sections)),
        [
            "A event B: Go",
            "A event Done: Quit / tidy",
            "B event Lost: Quit / tidy",
            "P event Done: Stop / tidy, halt",
            "P event P: Ping",
            "start A:"
        ]
    );
}

#[test]
fn children_that_run_different_actions_keep_their_own_edges() {
    let sections = "states { Open { initial: Placed, states { Placed { exit: tidy }, Paid } } } transitions {
        Placed + Pay => Paid,
        Placed + Cancel => Cancelled { action: release }
        Paid + Cancel => Cancelled { action: [refund, release] }
        Open + Expire => Cancelled,
    }";
    assert_eq!(
        edges(&diagram("initial: Open, terminal: [Cancelled]", sections)),
        [
            "Paid event Cancelled: Cancel / refund, release; Expire",
            "Placed event Cancelled: Cancel / tidy, release; Expire / tidy",
            "Placed event Paid: Pay / tidy",
            "start Placed:"
        ]
    );
}

#[test]
fn an_edge_from_any_state_names_its_exceptions_and_keeps_its_rows() {
    let chain: String = (0..8).map(|state| format!("S{state} + Next => S{},", state + 1)).collect();
    let diagram =
        diagram("initial: S0, terminal: [S8, Off]", &format!("transitions {{ {chain} _ except S3 + Stop => Off }}"));
    assert!(edges(&diagram).contains(&"any state except S3 event Off: Stop".to_owned()));
    assert_eq!(diagram.edges().iter().map(|edge| edge.rows.len()).sum::<usize>(), 8 + 7);
}

#[test]
fn an_external_state_has_a_start_of_its_own() {
    let sections = "states { Old { external: true } } transitions { A | Old + Go => B }";
    assert!(edges(&diagram("initial: A, terminal: [B]", sections)).contains(&"start Old: adopt".to_owned()));
}

#[test]
fn quotes_and_control_characters_stay_inside_their_label() {
    let sections = r#"states { A { label: "\"]; x -> y \\N <b>&amp;\0\u{1b}" } } transitions { A + Go => B }"#;
    let diagram = diagram("initial: A, terminal: [B]", sections);
    assert!(diagram.dot().contains(r#"[label="\"]; x -> y \\N <b>&amp;amp;  "]"#), "{}", diagram.dot());
    let svg = diagram.svg(Setting::File);
    assert!(svg.contains(r"&quot;]; x -&gt; y \N &lt;b&gt;&amp;amp;  </text>"), "{svg}");
    assert!(!svg.contains(char::is_control));
}

#[test]
fn regions_history_and_children_are_drawn() {
    let sections = "children { Parcel { cancel: Stop } } actions { split { spawns: Parcel } }
    states { F { regions {
        L { initial: A, terminal: [B], states { A, B } }
        R { initial: X, terminal: [X], states { X } }
    } } }
    transitions {
        Off + Go => L.history,
        A + Go => B { guard: in(X), action: split }
        B + Again => F,
        F + ended(Parcel, parcel) => _ { action: cancel(Parcel) }
        F + Pause => Off { interrupts: true }
        F + done => Z,
    }";
    let diagram = diagram("initial: Off, terminal: [Z]", sections);
    assert_eq!(
        edges(&diagram),
        [
            "A event B: Go [in(X)] / split (spawns Parcel)",
            "B event F: in B: Again",
            "F automatic Z: done",
            "F event F: ended(Parcel) / cancel(Parcel)",
            "F event Off: Pause (interrupts)",
            "H start A:",
            "Off event H: Go",
            "start A:",
            "start Off:",
            "start X:",
        ]
    );
    let (mermaid, dot, svg) = (diagram.mermaid(), diagram.dot(), diagram.svg(Setting::File));
    assert_eq!(mermaid.lines().filter(|line| line.trim() == "--").count(), 1, "{mermaid}");
    assert_eq!([dot.matches("rounded,dashed").count(), svg.matches("node parent region").count()], [2, 2]);
}
