//! What all commands share: help, mistyped arguments, passwords and pipes.

use std::process::Stdio;

use crate::shell::{PROGRAM, Shell};
use crate::tables::DOOR;

#[test]
fn each_command_has_help() {
    let mut shell = Shell::new();
    shell.run("--help", 0);
    for command in "check diagram paths diff import list show history send retry skip move definitions purge".split(' ')
    {
        shell.run(&format!("{command} --help"), 0);
    }
    shell.snapshot("help");
}

#[test]
fn a_mistyped_argument_is_explained() {
    let mut shell = Shell::new();
    for line in [
        "lsit",
        "list",
        "list --db missing.db",
        "list --db redis://127.0.0.1",
        "list --limit 0",
        "list --idle soon",
        "purge --finished 6m",
        "purge",
        "purge o-1 --finished 90d",
        "retry o-1 --state Paid",
        "diagram door.rs --format png",
    ] {
        shell.run(line, 2);
    }
    shell.snapshot("arguments");
    assert!(!shell.path("missing.db").exists());
}

#[test]
fn no_message_repeats_a_password() {
    let mut shell = Shell::with(&[("door.rs", DOOR)]);
    // Neither address can be connected to: one has no valid port, and the other names no store.
    for url in ["postgres://user:s3cret@127.0.0.1:port/shop", "postgress://127.0.0.1/shop?password=s3cret"] {
        for line in ["list --db URL", "list --db=URL", "list URL", "URL", "diff URL door.rs", "check URL", "import URL"]
        {
            let output = shell.output(&line.replace("URL", url));
            assert_eq!(output.status, 2, "{line}");
            assert!(output.stderr.starts_with("error: ") && !output.stderr.contains("s3cret"), "{}", output.stderr);
        }
        shell.variables.push(("MACHINE_DB", url.into()));
        assert!(!shell.output("list").stderr.contains("s3cret"));
        assert!(!shell.stdout("list --help").contains("s3cret"));
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let shell = Shell::with(&[("door.rs", DOOR)]);
    // More than a pipe holds, in case another test's child has inherited the reader for a moment.
    shell.write(
        "door.rs",
        DOOR.replace("transitions", &format!("states {{ Shut {{ label: {:?} }} }} transitions", "x".repeat(1 << 20))),
    );
    let mut command = shell.command(PROGRAM);
    let output =
        command.args(["diagram", "door.rs", "--format=json"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(141), &[][..]));
}
