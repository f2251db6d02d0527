//! What a user's crate costs to check and to build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::graph::Graph;
use crate::source::{Library, Source};
use crate::{Result, report};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// A library crate that holds one graph and fires events at it.
struct User {
    folder: PathBuf,
    source: String,
}

/// Seconds.
#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    wall: f64,
}

impl User {
    fn new(name: &str, library: Library, graph: &Graph) -> Result<Self> {
        let runtime = Path::new(PACKAGE).join("../../machine-runtime");
        let dependency = match library {
            Library::Table | Library::ByHand => String::new(),
            Library::Machine => format!("machine-runtime = {{ path = {runtime:?}, default-features = false }}"),
            Library::Durable => format!("machine-runtime = {{ path = {runtime:?} }}"),
            Library::Smlang => "smlang = \"0.8\"".into(),
            Library::Statig => "statig = \"0.4\"".into(),
            Library::RustFsm => "rust-fsm = \"0.8\"".into(),
        };
        let name = format!("{name}-{}", library as u8);
        let folder = Path::new(PACKAGE).join("../target/users").join(&name);
        fs::create_dir_all(folder.join("src"))?;
        let manifest =
            format!("[package]\nname = {name:?}\nedition = \"2024\"\n[workspace]\n[dependencies]\n{dependency}\n");
        fs::write(folder.join("Cargo.toml"), manifest)?;

        let Source { items, new, fire, .. } = library.source(graph);
        let source = format!(
            "#![allow(unused)]\n{items}
            pub fn taken(events: &[Event]) -> usize {{
                let mut machine = {new};
                events.iter().copied().filter(|&event| {fire}).count()
            }}"
        );
        let user = Self { folder, source };
        user.edit()?;
        user.cargo(&["fetch"])?;
        Ok(user)
    }

    fn edit(&self) -> Result {
        Ok(fs::write(self.folder.join("src/lib.rs"), &self.source)?)
    }

    /// With no cache of any kind, and the profile that a new crate has.
    fn cargo(&self, arguments: &[&str]) -> Result<Cost> {
        let cpu =
            || getrusage(UsageWho::RUSAGE_CHILDREN).map(|usage| usage.user_time().num_microseconds() as f64 / 1e6);
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).current_dir(&self.folder);
        cargo.envs([("CARGO_INCREMENTAL", "0"), ("RUSTC_WRAPPER", "")]);
        let (before, start) = (cpu()?, Instant::now());
        report::output(&mut cargo)?;
        Ok(Cost { cpu: cpu()? - before, wall: start.elapsed().as_secs_f64() })
    }

    /// The dependencies are kept, in a folder that all users share.
    fn check(&self) -> Result<Cost> {
        self.edit()?;
        self.cargo(&["check", "--offline", "--target-dir", "../checked"])
    }

    fn build_from_nothing(&self) -> Result<Cost> {
        self.cargo(&["clean", "--offline", "--target-dir", "built"])?;
        self.cargo(&["build", "--offline", "--target-dir", "built"])
    }
}

/// Each user's lowest cost, from rounds in which they take turns.
fn best(users: &[&User], rounds: usize, measure: fn(&User) -> Result<Cost>) -> Result<Vec<Cost>> {
    let mut costs = vec![Cost { cpu: f64::INFINITY, wall: f64::INFINITY }; users.len()];
    for _ in 0..rounds {
        for (user, best) in users.iter().zip(&mut costs) {
            let cost = measure(user)?;
            *best = Cost { cpu: best.cpu.min(cost.cpu), wall: best.wall.min(cost.wall) };
        }
    }
    Ok(costs)
}

pub fn report_checks() -> Result {
    use Library::{ByHand, Durable, Machine, RustFsm, Smlang, Statig};
    const LIBRARIES: [Library; 6] = [Machine, Durable, ByHand, Statig, RustFsm, Smlang];
    let shapes: [(_, _, &[Library]); _] = [
        ("small", Graph::large(100), &LIBRARIES),
        ("large", Graph::large(1000), &LIBRARIES),
        ("guarded", Graph::large(1000).guarded(), &[Machine, ByHand, Statig]),
    ];
    let mut cases = Vec::new();
    for (column, (name, graph, libraries)) in shapes.iter().enumerate() {
        for &library in *libraries {
            cases.push(((library, column), User::new(name, library, graph)?));
        }
    }
    // The first round also builds the dependencies.
    let costs = best(&cases.iter().map(|(_, user)| user).collect::<Vec<_>>(), 3, User::check)?;
    let seconds = |library, column| Some(costs[cases.iter().position(|(case, _)| *case == (library, column))?].cpu);

    report::heading("`cargo check`, three rows a state, CPU seconds", &["100 states", "1,000 states", "with guards"]);
    for library in LIBRARIES {
        let cell = |column| seconds(library, column).map_or(String::new(), |seconds| format!("{seconds:.2}"));
        report::row(library.name(), &[0, 1, 2].map(cell));
    }
    let seconds = |library, column| seconds(library, column).expect("every library has the first two shapes");
    report::target("1,000 states, of statig's", seconds(Machine, 1) / seconds(Statig, 1), 1.0);
    report::target("durable, of plain", seconds(Durable, 1) / seconds(Machine, 1), 2.0);
    report::target("1,000 states, of 100", seconds(Machine, 1) / seconds(Machine, 0), 12.0);
    Ok(())
}

pub fn report_builds() -> Result {
    let libraries = [Library::Machine, Library::Smlang, Library::Statig, Library::RustFsm];
    let users =
        libraries.iter().map(|&library| User::new("tcp", library, &Graph::tcp())).collect::<Result<Vec<_>>>()?;
    let costs = best(&users.iter().collect::<Vec<_>>(), 2, User::build_from_nothing)?;

    report::heading("A clean `cargo build` of the TCP graph's crate, seconds", &["CPU", "wall"]);
    for (library, cost) in libraries.iter().zip(&costs) {
        report::row(library.name(), &[cost.cpu, cost.wall].map(|seconds| format!("{seconds:.1}")));
    }
    report::target("CPU, of smlang's", costs[0].cpu / costs[1].cpu, 1.25);
    Ok(())
}
