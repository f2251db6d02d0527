//! Any tokens as a table: reading, proving and drawing it must neither panic nor hang.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use machine_graph::{analyze, diagram, limits};

fuzz_target!(|text: &str| -> Corpus {
    let Ok(tokens) = text.parse::<proc_macro2::TokenStream>() else { return Corpus::Reject };
    let analysis = analyze(tokens);
    for error in analysis.errors.iter() {
        assert!(error.help.is_some(), "no help: {error}");
    }
    analysis.errors.to_compile_errors().into_iter().for_each(drop);
    if !analysis.errors.is_empty() {
        return Corpus::Keep;
    }
    let table = analysis.table.expect("a table without mistakes was read");
    for graph in &analysis.graphs {
        assert!((0..graph.states.len()).all(|state| graph.ancestry(state).count() <= limits::STATE_DEPTH));
        assert!(diagram::mermaid(&table, graph).starts_with("stateDiagram-v2"));
    }
    assert!(diagram::rustdoc(&table, &analysis.graphs).contains("<svg"));
    Corpus::Keep
});
