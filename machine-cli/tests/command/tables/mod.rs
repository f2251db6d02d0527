//! Tables that are both compiled into the tests and given to the command as files.

#[allow(dead_code, reason = "only its graph is used")]
pub mod booking;
pub mod order;

pub const BOOKING: &str = include_str!("booking.rs");
pub const ORDER: &str = include_str!("order.rs");

pub const DOOR: &str = "\
state_machine! {
    machine Door { initial: Shut, terminal: [] }
    transitions { Shut + Push => Open, Open + Pull => Shut }
}
";

/// The command builds each graph anew, and every answer of `diff` and `paths` rests on its being the macro's.
#[test]
fn the_command_reads_the_graph_that_the_macro_generates() {
    // A `code` selects generated Rust, which the command does not have.
    let without_codes = |graph| {
        let text = format!("{graph:#?}");
        text.lines().filter(|line| !line.trim().starts_with("code: ")).map(String::from).collect::<Vec<_>>()
    };
    let (order, booking) = (order::Order::GRAPH, booking::Booking::GRAPH);
    for (source, graph) in [(ORDER, order), (BOOKING, booking), (&BOOKING.replace('\n', "\r\n"), booking)] {
        assert_eq!(without_codes(machine_cli::graph_of(source).unwrap()), without_codes(graph));
    }
}
