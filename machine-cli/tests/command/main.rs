//! The `machine` command, run as a user runs it. `INSTA_UPDATE=always` rewrites the snapshots.

mod arguments;
mod check;
mod database;
mod diagram;
mod diff;
mod import;
mod paths;
mod shell;
mod tables;
