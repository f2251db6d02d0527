//! `machine diff` between files. `database::versions` holds its verdicts against a real engine's.

use crate::shell::Shell;
use crate::tables::{DOOR, ORDER};

pub fn changed(changes: &[(&str, &str)]) -> String {
    changes.iter().fold(ORDER.into(), |text: String, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

#[test]
fn each_kind_of_change_has_its_verdict() {
    let mut shell = Shell::with(&[("old.rs", ORDER)]);
    let (header, row) = ("Cancelled] }", "Paid + Ship => Packing,");
    for (name, status, changes) in [
        ("reordered", 0, &[(row, ""), ("transitions {", "transitions { Paid+Ship=>Packing, /* first */")][..]),
        ("settings", 0, &[("retries: 1", "retries: 5"), ("Paid in full", "Settled")]),
        ("guard", 0, &[("*cents > 0", "*cents > 99")]),
        ("row", 1, &[(row, "Paid + Ship => Shipped, Paid + Pay => Packing,")]),
        (
            "versioned",
            0,
            &[
                (header, "Cancelled], versions: 1..=2 }"),
                (row, "Paid + Ship => Packing, Paid + Pay => _ { versions: 2 }"),
            ],
        ),
        ("dropped", 0, &[(header, "Cancelled], versions: 2..=2 }")]),
        ("renamed", 0, &[(header, "Cancelled], name: \"orders\" }")]),
    ] {
        shell.write(&format!("{name}.rs"), changed(changes));
        shell.run(&format!("diff old.rs {name}.rs"), status);
    }
    shell.run("diff versioned.rs old.rs", 0);
    shell.run("diff old.rs row.rs --json", 1);
    shell.snapshot("diff");
}

#[test]
fn exported_json_stands_in_for_its_source() {
    let shell = Shell::with(&[("old.rs", ORDER), ("new.rs", &changed(&[("[print_label, settle]", "print_label")]))]);
    shell.stdout("diagram old.rs --output old.json");
    shell.stdout("diagram new.rs --output new.json");
    let expected = shell.output("diff old.rs new.rs");
    assert_eq!(expected.status, 1);
    for line in ["diff old.json new.rs", "diff old.rs new.json", "diff old.json new.json"] {
        assert_eq!(shell.output(line), expected, "{line}");
    }
}

#[test]
fn a_plain_machine_may_change_freely() {
    let mut shell = Shell::with(&[("old/door.rs", DOOR), ("new/door.rs", &DOOR.replace("Push", "Kick"))]);
    shell.run("diff old new", 0);
    shell.write("old/order.rs", ORDER);
    shell.write("new/moved/order.rs", ORDER);
    shell.run("diff old new", 0);
    shell.run("diff old new --machine Order", 0);
    shell.snapshot("diff_folders");
}

#[test]
fn an_export_that_cannot_be_trusted_is_refused() {
    let mut shell = Shell::with(&[("order.rs", ORDER)]);
    let export = shell.stdout("diagram order.rs --format json");
    let version = export.trim().trim_matches(['[', ']']);
    shell.write("cut.json", &export[..100]);
    shell.write("twice.json", format!("[{version}, {version}]"));
    shell.write("newer.json", export.replace("\"format\": 1", "\"format\": 99"));
    shell.write("none.json", "[]");
    for file in ["cut.json", "twice.json", "newer.json", "none.json", "missing.json"] {
        shell.run(&format!("diff {file} order.rs"), 2);
    }
    shell.snapshot("diff_trouble");
}
