use std::collections::BTreeSet;

use crate::shell::Shell;
use crate::tables::booking::Booking;
use crate::tables::{BOOKING, DOOR, ORDER};

#[test]
fn the_plan_is_printed_for_people_and_for_scripts() {
    let mut shell = Shell::with(&[("order.rs", ORDER), ("booking.rs", BOOKING), ("door.rs", DOOR)]);
    shell.run("paths order.rs", 0);
    shell.run("paths booking.rs --version 1", 0);
    shell.run("paths door.rs --json", 0);
    shell.stdout("diagram door.rs --output door.json");
    shell.run("paths door.json", 2);
    shell.snapshot("paths");
}

#[test]
fn the_paths_are_connected_and_take_every_row() {
    let (shell, mut taken) = (Shell::with(&[("booking.rs", BOOKING)]), BTreeSet::new());
    for path in shell.json("paths booking.rs") {
        let mut state = &path["start"];
        for step in path["steps"].as_array().unwrap() {
            assert_eq!(step["source"], *state);
            state = &step["target"];
            taken.insert([&step["source"], state].map(|name| name.as_str().unwrap().to_owned()));
        }
        assert_eq!(path["end"], *state);
    }
    for row in Booking::GRAPH.rows {
        let failures = [row.on_error, row.on_timeout].into_iter().flatten().map(|edge| edge.target);
        for target in failures.chain([row.target.unwrap_or(row.source)]) {
            assert!(taken.contains(&[row.source.into(), target.into()]), "{} to {target}", row.source);
        }
    }
}
