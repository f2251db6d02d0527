use crate::shell::Shell;
use crate::tables::{BOOKING, DOOR, ORDER};

const FAULTY: &str = "\
// Größe: 大
state_machine! {
    durable machine Loan { context: Form, initial: Asked, terminal: [Paid, Refused] }
    actions { pay { undo: recall } }
    transitions {
        Asked + Score => Granted { guard: ctx.risk < 90 }
        Asked + Score => Refused { guard: ctx.risk > 80 }
        Granted + Pay => Granted { action: pay }
        Granted + Close => Paid,
        Appealed + Close => Refused,
    }
    rules { never_twice(pay) }
}
";

#[test]
fn mistakes_are_drawn_as_rustc_draws_them() {
    let mut shell = Shell::with(&[("loan.rs", FAULTY), ("order.rs", ORDER)]);
    shell.write("comma.rs", DOOR.replace("=> Open,", "-> Open,"));
    shell.write("empty.rs", "state_machine! {}");
    shell.write("unclosed.rs", DOOR.replace("[] }", "[ }"));
    shell.run("check order.rs", 0);
    shell.run("check loan.rs order.rs", 1);
    shell.run("check comma.rs empty.rs unclosed.rs", 1);
    shell.snapshot("check");
}

#[test]
fn a_folder_is_searched_but_for_build_output_and_hidden_files() {
    let nested = format!("mod tests {{ fn door() {{ machine_runtime::{DOOR} }} }}");
    let quoted = format!("/* {FAULTY} */ const TEXT: &str = r#\"{FAULTY}\"#;");
    let mut shell = Shell::with(&[
        ("Cargo.toml", ""),
        ("src/booking.rs", BOOKING),
        ("src/target/door.rs", &nested),
        ("src/quoted.rs", &quoted),
        ("src/template.rs", "macro_rules! door { ($name:ident) => { state_machine! { machine $name {} } } }"),
        ("src/notes.txt", FAULTY),
        ("target/loan.rs", FAULTY),
        (".git/loan.rs", FAULTY),
    ]);
    shell.run("check", 0);
    shell.snapshot("check_folder");
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let shell = Shell::with(&[("loan.rs", FAULTY)]);
    let clean = shell.output("check loan.rs");
    for text in [FAULTY.replace('\n', "\r\n"), format!("\u{feff}{FAULTY}"), FAULTY.trim_end().into()] {
        shell.write("loan.rs", text);
        assert_eq!(shell.output("check loan.rs"), clean);
    }
}

#[test]
fn what_cannot_be_checked_does_not_pass() {
    let mut shell = Shell::with(&[("plain.rs", "fn main() {}")]);
    shell.write("wide.rs", DOOR.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    shell.write("huge.rs", " ".repeat(16 << 20) + DOOR);
    for file in ["plain.rs", "missing.rs", "wide.rs", "huge.rs"] {
        shell.run(&format!("check {file}"), 2);
    }
    shell.snapshot("check_trouble");
}

#[test]
fn a_file_with_too_many_rows_is_refused_before_it_is_parsed() {
    // Parsing would find the stray bracket first.
    let shell = Shell::with(&[("long.rs", &format!(") {}", DOOR.replace("=> Open,", &"=>B,".repeat(500_001))))]);
    let output = shell.output("check long.rs");
    assert!(output.status == 1 && output.stderr.contains("over 500000 rows"), "{output:?}");
    assert!(output.stderr.contains("[limit]") && output.stderr.contains("long.rs"), "{output:?}");
}

#[test]
fn what_only_a_build_can_confirm_is_said() {
    let table = "state_machine! { machine M { context: Data, initial: A, terminal: [Z] } transitions {
        A + E => Z { guard: ctx.op == READ }
        A + E => _ { guard: ctx.op == WRITE }
    } }";
    let output = Shell::with(&[("m.rs", table)]).output("check m.rs");
    let note = "only a build can confirm that the values of `READ` and `WRITE` keep the rows apart";
    assert!(
        output.status == 0 && output.stderr.starts_with("note: m.rs:") && output.stderr.contains(note),
        "{output:?}"
    );
}

#[test]
fn deep_brackets_do_not_overflow_the_stack() {
    let deep = "(".repeat(50_000) + &")".repeat(50_000);
    let shell = Shell::with(&[("beside.rs", &format!("const A: () = {deep};\n{DOOR}"))]);
    assert_eq!(shell.output("check beside.rs").stderr, "0 mistakes in 1 table\n");
    shell.write("inside.rs", DOOR.replace("=> Open,", &format!("=> Open {{ guard: {deep} }}")));
    let output = shell.output("check inside.rs");
    assert!(output.status == 1 && output.stderr.contains("[limit]"), "{output:?}");
}

#[test]
fn control_characters_in_the_source_stay_text() {
    let shell =
        Shell::with(&[("door.rs", &DOOR.replace("Pull => Shut }", "Pull => Shot } // \u{1b}[2J \u{9b} \u{202e}"))]);
    let output = shell.output("check door.rs");
    assert!(output.stderr.contains("// ␛[2J"), "{}", output.stderr);
}
