//! The `machine` command.

fn main() -> std::process::ExitCode {
    machine_cli::main()
}
