use machine_graph::Graph;
use machine_graph::graph::{Call, Row};

use crate::{durable, read};

fn graphs(sections: &str) -> Vec<Graph> {
    let (_, graphs, errors) = read(&durable(sections));
    assert!(errors.is_empty(), "{errors:#?}");
    graphs
}

fn calls(calls: &[Call]) -> String {
    calls.iter().map(|call| format!(" {}", call.written)).collect()
}

fn describe(graph: &Graph, row: &Row) -> String {
    let name = |state: Option<usize>| state.map_or("_", |state| &graph.states[state].name.text);
    format!(
        "{}+{}>{}{}",
        name(Some(row.source)),
        machine_graph::graph::trigger_text(graph, row.trigger),
        name(row.target),
        calls(&row.calls)
    )
}

fn rows(graph: &Graph) -> Vec<String> {
    graph.rows.iter().map(|row| describe(graph, row)).collect()
}

#[test]
fn a_wildcard_covers_the_states_without_a_row_of_their_own() {
    let graph = &graphs("transitions { _ except C + E => Z, A + E => B, B + F => C, C + F => A }")[0];
    assert_eq!(rows(graph), ["A+E>B", "B+E>Z", "B+F>C", "C+F>A"]);
}

#[test]
fn a_group_is_tried_by_priority_then_text_and_else_last() {
    let graph = &graphs(
        "transitions { A => Z { guard: else } A => B { guard: b, priority: 2 } A => C { guard: z, priority: 1 }
                       A => D { guard: a, priority: 2 } }",
    )[0];
    assert_eq!(rows(graph), ["A+>C", "A+>D", "A+>B", "A+>Z"]);
}

#[test]
fn commas_inside_an_expression_do_not_end_it() {
    let (table, _, errors) = read(&durable(
        "transitions { A + E => Z { guard: [f::<u8, u16>(), a < b, c > d, x.any(|a, b| a || b), [1, 2].contains(n),
         <M<A, B>>::OK, p || q, r << 1 | s], id: \"e\" } A + F => Z { guard: [1, 2].contains(n) } }",
    ));
    assert!(errors.is_empty(), "{errors:#?}");
    let table = table.unwrap();
    let texts =
        |row: usize| table.rows[row].conditions().iter().map(|c| c.text.clone()).collect::<Vec<_>>().join(" ; ");
    assert_eq!(
        texts(0),
        "f::<u8, u16>() ; a < b ; c > d ; x.any(|a, b| a || b) ; [1, 2].contains(n) ; <M<A, B>>::OK ; p || q ; r << 1 | s"
    );
    assert_eq!(texts(1), "[1, 2].contains(n)");
}

#[test]
fn each_version_has_its_own_rows_states_and_declarations() {
    let graphs = graphs(
        "states { Z { entry: greet, versions: 2.. } }
         transitions { A + E => Z { versions: ..=1 } A + E => B { versions: 2.. } B => Z { versions: 2 } }",
    );
    assert_eq!(rows(&graphs[0]), ["A+E>Z"]);
    assert_eq!(rows(&graphs[1]), ["A+E>B", "B+>Z greet"]);
    assert_eq!((graphs[0].states.len(), graphs[1].states.len()), (2, 3));
}

const NESTED: &str = "states {
    P { initial: A, entry: in_p, exit: out_p, states { A { entry: in_a, exit: out_a } B { entry: in_b } } }
    Q { initial: C, entry: in_q, exit: out_q, states { C { entry: in_c } D { entry: in_d } } }
}";

#[test]
fn the_innermost_row_decides_and_only_a_row_to_itself_leaves_a_parent() {
    let graph = &graphs(&format!("{NESTED} transitions {{ P + E => P, B + E => P, A + F => B }}"))[0];
    assert_eq!(rows(graph), ["A+E>A out_a out_p in_p in_a", "A+F>B out_a in_b", "B+E>A in_a"]);
    assert_eq!(calls(&graph.start), " in_p in_a");
}

#[test]
fn a_parents_timer_is_one_timer_for_all_its_children() {
    let rows = "P + after(1min) => Z { guard: a } P + after(60s) => Z { guard: else } B + after(1min) => A";
    let graph = &graphs(&format!("{NESTED} transitions {{ {rows} }}"))[0];
    let owners: Vec<_> = graph.timers.iter().map(|timer| &*graph.states[timer.state].name.text).collect();
    assert_eq!(owners, ["P", "B"]);
    assert_eq!((graph.groups.len(), graph.rows.len()), (3, 5));
}

#[test]
fn a_failure_edge_balances_exits_and_entries_however_far_the_row_came() {
    let routes = |state: &str| {
        let graph =
            &graphs(&format!("{NESTED} transitions {{ A + E => Q {{ action: act, fail_state: {state} }} }}"))[0];
        assert_eq!(rows(graph), ["A+E>C out_a out_p act in_q in_c"]);
        let failure = graph.rows[0].on_error.clone().unwrap();
        [0, 1, 2, 3, 4].map(|completed| calls(&failure.route(completed).calls))
    };
    assert_eq!(routes("B"), [" out_a in_b", " in_b", " in_p in_b", " in_p in_b", " out_q in_p in_b"]);
    assert_eq!(routes("D"), [" out_a out_p in_q in_d", " out_p in_q in_d", " in_q in_d", " in_q in_d", " in_d"]);
    assert_eq!(routes("Z"), [" out_a out_p", " out_p", "", "", " out_q"]);
}
