//! Writes a module for each seed's table, which `tests/compiled_tables/machines.rs` includes.

use std::path::PathBuf;
use std::{env, fs};

use machine_graph::graph::Trigger;
use machine_random_tables::Sample;
use machine_random_tables::survey::seeds;
use machine_random_tables::table::Kind;

fn main() {
    println!("cargo::rerun-if-env-changed=COMPILED_TABLES");
    let seeds = seeds("COMPILED_TABLES", 0..300);
    let modules: String = seeds.clone().map(module).collect();
    let starts: String = seeds.clone().map(|seed| format!("table_{seed}::start, ")).collect();
    let source = format!("{modules}pub const SEEDS: Range<u64> = {seeds:?};\nconst STARTS: &[Start] = &[{starts}];\n");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    fs::write(folder.join("machines.rs"), source).expect("that folder can be written to");
}

fn module(seed: u64) -> String {
    let Sample { accepted: table, accepted_analysis: analysis, .. } = Sample::to_compile(seed);
    let graph = &analysis.graphs[0];
    let (function, run) = if table.kind == Kind::Async { ("async fn", "finish") } else { ("fn", "identity") };
    let (output, act) = if table.can_fail { (" -> Result<(), ()>", "attempt") } else { ("", "act") };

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

    let start = match (graph.start.is_empty() && graph.group(graph.initial, Trigger::Arrival).is_none(), table.start_can_fail())
    {
        (true, _) => "Some(Random::new(context))".into(),
        (false, true) => format!("{run}(Random::start(context)).ok()"),
        (false, false) => format!("Some({run}(Random::start(context)))"),
    };
    let has_resume = graph.groups.iter().any(|group| group.trigger == Trigger::Arrival);
    let resume = if has_resume { format!("Some(ended({run}(self.resume())))") } else { "None".into() };
    format!(
        "mod table_{seed} {{
            use super::*;
            state_machine! {{ {table} }}
            impl RandomActions for Context {{ {actions} }}
            impl Compiled for Random {{
                fn leaf(&self) -> &'static str {{ self.state().name() }}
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
