use machine_runtime::definition::Definition;

use crate::shell::Shell;
use crate::tables::booking::Booking;
use crate::tables::order::Order;
use crate::tables::{BOOKING, DOOR, ORDER};

#[test]
fn each_format_is_printed() {
    let mut shell = Shell::with(&[("order.rs", ORDER), ("door.rs", DOOR)]);
    assert_eq!(shell.stdout("diagram order.rs").trim_end(), Order::MERMAID.trim_end());
    assert!(shell.stdout("diagram door.rs --format dot").starts_with("digraph"));
    let svg = shell.stdout("diagram order.rs --format SVG");
    assert!(svg.starts_with("<svg") && svg.contains("Paid in full") && svg.ends_with("</svg>\n"), "{svg}");
    shell.run("diagram door.rs", 0);
    shell.run("diagram door.rs --format json", 0);
    shell.snapshot("diagram");
}

#[test]
fn exported_json_is_the_stored_definition_and_draws_the_same() {
    let shell = Shell::with(&[("booking.rs", BOOKING)]);
    shell.stdout("diagram booking.rs --output booking.json");
    let exported: Vec<Definition> = serde_json::from_str(&shell.read("booking.json")).unwrap();
    assert_eq!(exported, Booking::GRAPH.versions().map(Definition::of).collect::<Vec<_>>());
    let [first, second] = [1, 2].map(|version| {
        let drawn = shell.stdout(&format!("diagram booking.rs --version {version}"));
        assert_eq!(shell.stdout(&format!("diagram booking.json --version {version}")), drawn);
        drawn
    });
    assert!(!first.contains("ctx.window") && second.contains("ctx.window"));
}

#[test]
fn one_of_several_machines_must_be_chosen() {
    let twins = format!("mod front {{ {DOOR} }}\nmod back {{ {} }}", DOOR.replace("Push", "Kick"));
    let mut shell = Shell::with(&[("doors.rs", &twins), ("booking.rs", BOOKING)]);
    assert!(shell.stdout("diagram . --machine back::Door").contains("Kick"));
    assert_eq!(shell.stdout("diagram . --machine bookings"), shell.stdout("diagram booking.rs"));
    shell.write("faulty.txt", DOOR.replace("Open + Pull => Shut", ""));
    shell.write("flow.json", include_str!("flows/risk.json"));
    for line in [
        "diagram doors.rs",
        "diagram doors.rs -m Door",
        "diagram booking.rs -m Boking",
        "diagram booking.rs --version 3",
        "diagram faulty.txt",
        "diagram flow.json",
        "diagram booking.rs --output booking.rs",
    ] {
        shell.run(line, 2);
    }
    shell.snapshot("diagram_trouble");
    assert_eq!(shell.read("booking.rs"), BOOKING);
}

#[test]
fn check_tells_whether_a_file_is_current() {
    let mut shell = Shell::with(&[("door.rs", DOOR)]);
    shell.run("diagram door.rs --output door.svg --check", 1);
    assert!(!shell.path("door.svg").exists());
    shell.run("diagram door.rs --output door.svg", 0);
    assert_eq!(shell.read("door.svg"), shell.stdout("diagram door.rs --format svg"));
    shell.run("diagram door.rs --output door.svg --check", 0);
    shell.write("door.rs", DOOR.replace("Push", "Kick"));
    shell.run("diagram door.rs --output door.svg --check", 1);
    shell.snapshot("diagram_output");
}

const PAGE: &str = "\
# Doors

~~~
<!-- machine diagram Example -->
~~~

- The door:
  <!-- machine diagram Door -->
BLOCK  <!-- machine end -->

The end, with no line break.";

#[test]
fn a_marked_block_is_refreshed_and_every_other_byte_is_kept() {
    let shell = Shell::with(&[("door.rs", DOOR)]);
    let block = format!("```mermaid\n{}```", shell.stdout("diagram door.rs"));
    let block: String = block.lines().map(|line| format!("  {line}\n")).collect();
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let page = |block| format!("{start}{}", PAGE.replace("BLOCK", block).replace('\n', line_end));
        shell.write("README.md", page("  stale\n"));
        assert_eq!(shell.output("diagram door.rs --update README.md --check").status, 1);
        assert_eq!(shell.read("README.md"), page("  stale\n"));
        shell.stdout("diagram door.rs --update README.md");
        assert_eq!(shell.read("README.md"), page(&block));
        shell.stdout("diagram door.rs --update README.md --check");
    }
}

#[test]
fn a_page_with_a_broken_marker_is_left_alone() {
    let mut shell = Shell::with(&[("door.rs", DOOR)]);
    for (name, page) in [
        ("none.md", "# Doors\n"),
        ("open.md", "<!-- machine diagram Door -->\nText that must not be lost.\n"),
        ("twice.md", "<!-- machine diagram Door -->\nText.\n<!-- machine diagram Door -->\n<!-- machine end -->\n"),
        ("other.md", "\n<!-- machine diagram Dor -->\n<!-- machine end -->\n"),
    ] {
        shell.write(name, page);
        shell.run(&format!("diagram door.rs --update {name}"), 2);
        assert_eq!(shell.read(name), page);
    }
    shell.snapshot("diagram_markers");
}
