//! Which row is taken, and what is said when none is.

use machine_runtime::{Permission, Reason, state_machine};

struct Till {
    open: bool,
    limit: u32,
    prices: Vec<u32>,
}

state_machine! {
    machine Sale { context: Till, initial: Cart, terminal: [Done] }

    events { Pay(u32), Rate { stars: u8, by: String }, Hold, Late }

    transitions {
        /// A doc comment on a row.
        Cart | Held + Pay(amount) => Paid { guard: [ctx.open, *amount <= ctx.limit] }
        Cart + Hold => Held { guard: ctx.prices[0] > 5, priority: 2 }
        Cart + Hold => Done { guard: ctx.prices.is_empty(), priority: 1 }
        Paid + Rate { stars: n, .. } => Done { guard: *n >= 3 }
        Paid + Rate { by, .. } => Held { guard: else }
        Done + Late => _,
    }
}

use SaleEvent::{Hold, Late, Pay, Rate};
use SaleState::{Cart, Done, Held, Paid};

fn till(open: bool) -> Till {
    Till { open, limit: 10, prices: vec![1] }
}

#[test]
fn a_rejection_quotes_the_first_condition_that_fails_and_not_the_state() {
    let reason = |open| Sale::next(Cart, &Pay(11), &till(open)).unwrap_err().reason();
    assert_eq!(reason(false), Reason::GuardRejected("ctx.open"));
    assert_eq!(reason(true), Reason::GuardRejected("*amount <= ctx.limit"));
}

#[test]
fn a_rejected_machine_keeps_its_state_and_goes_on() {
    let mut sale = Sale::new(till(true));
    assert_eq!(
        sale.fire(Pay(11)).unwrap_err().to_string(),
        "`Pay` is refused in `Cart`: the guard `*amount <= ctx.limit` does not hold (the machine is in `Cart`)"
    );
    assert_eq!(sale.fire(Late).unwrap_err().rejection().unwrap().reason(), Reason::InvalidTransition);
    assert_eq!(sale.fire(Pay(10)), Ok(Paid));
}

#[test]
fn a_guard_runs_only_if_those_that_outrank_it_fail() {
    assert_eq!(Sale::new(Till { prices: vec![], ..till(true) }).fire(Hold), Ok(Done));
    assert_eq!(Sale::new(Till { prices: vec![6], ..till(true) }).fire(Hold), Ok(Held));
    assert_eq!(Sale::next(Cart, &Hold, &till(true)).unwrap_err().guard(), Some("ctx.prices.is_empty()"));
}

#[test]
fn else_is_taken_when_no_other_row_is() {
    let rate = |stars| Sale::restore(Paid, till(true)).fire(Rate { stars, by: "Ann".into() });
    assert_eq!((rate(3), rate(2)), (Ok(Done), Ok(Held)));
}

#[test]
fn a_terminal_state_absorbs_only_what_it_has_a_row_for() {
    let mut sale = Sale::restore(Done, till(true));
    assert_eq!(sale.fire(Late), Ok(Done));
    assert_eq!(sale.fire(Hold).unwrap_err().rejection().unwrap().reason(), Reason::Finished);
}

#[test]
fn permitted_says_as_much_as_it_can_without_a_payload() {
    let summary = |state, open| {
        Sale::permitted(state, &till(open)).map(|permit| match permit.permission {
            Permission::Allowed => format!("{} yes", permit.event),
            Permission::DependsOnPayload => format!("{} maybe", permit.event),
            Permission::Refused(why) => format!("{} {}", permit.event, why.guard().unwrap_or("no")),
        })
    };
    assert_eq!(summary(Cart, true), ["Pay maybe", "Rate no", "Hold ctx.prices.is_empty()", "Late no"]);
    assert_eq!(summary(Held, false), ["Pay ctx.open", "Rate no", "Hold no", "Late no"]);
    assert_eq!(summary(Paid, true), ["Pay no", "Rate yes", "Hold no", "Late no"]);
}

#[test]
fn states_print_and_parse_by_name() {
    assert_eq!(SaleState::ALL, [Cart, Held, Paid, Done]);
    assert_eq!(SaleState::ALL.map(|state| state.to_string().parse()), SaleState::ALL.map(Ok));
    assert_eq!(SaleState::ALL.map(SaleState::is_terminal), [false, false, false, true]);
    let error = "paid".parse::<SaleState>().unwrap_err();
    assert_eq!(error.to_string(), "not a state of `Sale`, whose states are `Cart`, `Held`, `Paid`, `Done`");
}

#[test]
fn a_row_of_its_own_beats_a_wildcard_in_either_order() {
    state_machine! {
        machine Before { initial: A, terminal: [Fault] }
        transitions { A + E => B, _ + E => Fault, B + Wait => _ }
    }
    state_machine! {
        machine After { initial: A, terminal: [Fault] }
        transitions { _ + E => Fault, A + E => B, B + Wait => _ }
    }
    let (mut before, mut after) = (Before::new(()), After::new(()));
    assert_eq!([(); 2].map(|()| before.fire(BeforeEvent::E)), [Ok(BeforeState::B), Ok(BeforeState::Fault)]);
    assert_eq!([(); 2].map(|()| after.fire(AfterEvent::E)), [Ok(AfterState::B), Ok(AfterState::Fault)]);
}
