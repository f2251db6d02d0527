//! Tables and targets on the terminal, and the programs that are run for them.

use std::process::{Command, Output};

use crate::Result;

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}");
    row("", columns);
}

pub fn row(name: &str, cells: &[impl AsRef<str>]) {
    print!("  {name:<26}");
    cells.iter().for_each(|cell| print!("{:>16}", cell.as_ref()));
    println!();
}

/// Says whether `figure` is at most `limit`.
pub fn target(what: &str, figure: f64, limit: f64) {
    println!("  {} {what}: {figure:.2}, at most {limit}", if figure <= limit { "met:   " } else { "MISSED:" });
}

pub fn output(command: &mut Command) -> Result<Output> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(output)
}
