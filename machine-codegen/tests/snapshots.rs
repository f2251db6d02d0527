//! The code that each kind of table gets, laid out by rustfmt and without its docs.
//! `INSTA_UPDATE=always` accepts new output.

use std::io::Write;
use std::process::{Command, Stdio};

use machine_codegen::Host;

fn expanded(table: &str) -> String {
    let input = format!("runtime {{ {table} }}").parse().expect("a table is Rust tokens");
    let code = machine_codegen::expand(input, Host { has_engine: true, lex: |code| code.parse().ok() });
    let mut rustfmt = Command::new("rustfmt");
    // rustfmt gives up on a whole item if one string in it is wider than the page.
    rustfmt.args(["--edition=2024", "--config=max_width=1000,fn_call_width=100,array_width=100,struct_lit_width=100"]);
    let mut rustfmt = rustfmt.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("rustfmt is installed");
    write!(rustfmt.stdin.take().unwrap(), "{code}").unwrap();
    let output = rustfmt.wait_with_output().unwrap();
    assert!(output.status.success(), "the code is not Rust: {code}");
    let code = String::from_utf8(output.stdout).unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("#[doc =")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn a_bare_table() {
    insta::assert_snapshot!(expanded(
        "machine Door { initial: Shut, terminal: [] }
         transitions { Shut + Push => Open, Open + Pull => Shut }"
    ));
}

#[test]
fn guards_undos_and_automatic_steps() {
    insta::assert_snapshot!(expanded(
        "machine Till { context: Cash, error: Jam, initial: Idle, terminal: [Done] }
         events { Pay(u32) }
         actions { take(cents: u32) { undo: give } }
         transitions {
             Idle + Pay(cents) => Paid { guard: *cents > 0, action: [take(cents), print] }
             Paid => Done,
         }
         rules { never_twice(take) }"
    ));
}

#[test]
fn a_durable_table() {
    insta::assert_snapshot!(expanded(
        "durable machine Hold { initial: Held, terminal: [Gone] }
         actions { free { retries: 2 } }
         transitions { Held + Drop => Gone { action: free } Held + after(1h) => Gone }"
    ));
}

#[test]
fn state_data_and_timers() {
    insta::assert_snapshot!(expanded(
        "machine Link { io: Port, initial: Off, terminal: [] }
         events { Opened(Socket), Send(Frame) }
         states { Online(socket: Socket) }
         actions { write(socket: &mut Socket, frame: Frame) }
         transitions {
             Off + Opened(socket) => Online(socket),
             Online + Send(frame) => _ { action: write(&mut socket, move frame) }
             Online + after(5s) => Off,
         }"
    ));
}

#[test]
fn regions_and_history() {
    insta::assert_snapshot!(expanded(
        "machine Lamp { initial: Off, terminal: [] }
         states { On { regions { Light { initial: Dim, states { Dim, Bright { entry: glow } } } } } }
         transitions { Off + Power => On.history, On + Power => Off, Dim + Up => Bright { action: click } }"
    ));
}
