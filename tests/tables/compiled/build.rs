//! Writes a module for each seed's table, which `tests/compiled_tables/machines.rs` includes.

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use machine_graph::Graph;
use machine_graph::graph::{StateId, Trigger};
use machine_random_tables::Sample;
use machine_random_tables::chart::Chart;
use machine_random_tables::survey::seeds;
use machine_random_tables::table::Kind;

fn main() {
    println!("cargo::rerun-if-env-changed=COMPILED_TABLES");
    println!("cargo::rerun-if-env-changed=COMPILED_CHARTS");
    let (seeds, chart_seeds) = (seeds("COMPILED_TABLES", 0..300), seeds("COMPILED_CHARTS", 0..24));
    let starts = |prefix, seeds: Range<u64>| seeds.map(|seed| format!("{prefix}_{seed}::start, ")).collect::<String>();
    let modules: String = seeds.clone().map(table_module).chain(chart_seeds.clone().map(chart_module)).collect();
    let source = format!(
        "{modules}
        pub const SEEDS: Range<u64> = {seeds:?};
        pub const CHART_SEEDS: Range<u64> = {chart_seeds:?};
        const STARTS: &[Start] = &[{}];
        const CHART_STARTS: &[Start] = &[{}];",
        starts("table", seeds.clone()),
        starts("chart", chart_seeds.clone()),
    );
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    fs::write(folder.join("machines.rs"), source).expect("that folder can be written to");
}

fn table_module(seed: u64) -> String {
    let Sample { accepted: table, accepted_analysis: analysis, .. } = Sample::to_compile(seed);
    module(&format!("table_{seed}"), &table.to_string(), &analysis.graphs[0], table.kind, table.start_can_fail())
}

fn chart_module(seed: u64) -> String {
    let (chart, graph) = Chart::to_compile(seed);
    module(&format!("chart_{seed}"), &chart.to_string(), &graph, chart.kind, true)
}

fn module(name: &str, table: &str, graph: &Graph, kind: Kind, start_can_fail: bool) -> String {
    let (function, run) = if kind == Kind::Async { ("async fn", "finish") } else { ("fn", "identity") };
    let can_fail = graph.kind == machine_graph::graph::Kind::Fallible;
    let (output, act) = if can_fail { (" -> Result<(), ()>", "attempt") } else { ("", "act") };

    let actions = graph.actions.iter().map(|action| {
        let (parameter, argument) = if action.parameters.is_empty() { ("", "None") } else { (", n: u8", "Some(n)") };
        format!("{function} {0}(&mut self{parameter}){output} {{ self.{act}(\"{0}\", {argument}) }}\n", action.name)
    });
    let actions: String = actions.collect();
    let events = graph.events.iter().map(|event| {
        let payload = if event.payload().is_some() { "(PAYLOAD)" } else { "" };
        format!("\"{0}\" => ended({run}(self.fire(RandomEvent::{0}{payload}))),\n", event.name)
    });
    let events: String = events.collect();

    let start = match (starts_idle(graph, graph.initial) && graph.start.is_empty(), start_can_fail) {
        (true, _) => "Some(Random::new(context))".into(),
        (false, true) => format!("{run}(Random::start(context)).ok()"),
        (false, false) => format!("Some({run}(Random::start(context)))"),
    };
    let has_resume = graph.groups.iter().any(|group| group.trigger.is_automatic());
    let leaves = if graph.has_regions() { "self.active()" } else { "std::iter::once(self.state())" };
    let resume = if has_resume { format!("Some(ended({run}(self.resume())))") } else { "None".into() };
    format!(
        "mod {name} {{
            use super::*;
            state_machine! {{ {table} }}
            impl RandomActions for Context {{ {actions} }}
            impl Compiled for Random {{
                fn leaf(&self) -> &'static str {{ self.state().name() }}
                fn leaves(&self) -> Vec<String> {{ {leaves}.map(|state| state.to_string()).collect() }}
                fn fire_named(&mut self, event: &str) -> End {{
                    match event {{ {events} _ => unreachable!() }}
                }}
                fn try_resume(&mut self) -> Option<End> {{ {resume} }}
            }}
            pub fn start(context: Context) -> Option<Box<dyn Compiled>> {{
                let machine = {start};
                Some(Box::new(machine?))
            }}
        }}\n"
    )
}

/// Whether nothing runs on the way into `state`, or follows by itself there.
fn starts_idle(graph: &Graph, state: StateId) -> bool {
    let inner = graph.states[state].regions.iter().chain(&graph.states[state].initial);
    graph.states[state].entry.is_empty()
        && graph.group(state, Trigger::Arrival).is_none()
        && inner.into_iter().all(|&inner| starts_idle(graph, inner))
}
