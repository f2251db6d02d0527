//! Prints what a plain machine costs to run and to compile, beside hand-written code and other crates.
//!
//! `cargo run --release --manifest-path benches/peers/Cargo.toml [dispatch] [check] [build]`

mod compile;
mod dispatch;
mod graph;
mod report;
mod source;

#[allow(warnings, clippy::all, reason = "generated")]
mod contenders {
    include!(concat!(env!("OUT_DIR"), "/contenders.rs"));
}

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result {
    let parts = match arguments {
        [dispatch::UNDER_CALLGRIND, work, contender] => return dispatch::run_once(work.parse()?, contender.parse()?),
        [] => &["dispatch", "check", "build"],
        parts => parts,
    };
    let parts = parts.iter().map(|part| match *part {
        "dispatch" => Ok(dispatch::report as fn() -> Result),
        "check" => Ok(compile::report_checks as _),
        "build" => Ok(compile::report_builds as _),
        _ => Err(format!("there is no part {part:?}: name `dispatch`, `check` or `build`, or nothing for all three")),
    });
    parts.collect::<std::result::Result<Vec<_>, _>>()?.into_iter().try_for_each(|part| part())
}
