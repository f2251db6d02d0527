//! Attributes, sections in any order, rules and external states.

use std::collections::BTreeSet;

use machine_runtime::state_machine;

state_machine! {
    #[derive(Clone, Debug, Default, PartialEq)]
    machine Loan { context: u32, initial: Shelved, terminal: [Lost] }

    rules { never_twice(lend), needs(remind, lend), clean(Shelved) }

    transitions {
        Shelved + Lend => Lent { action: lend }
        Lent + Remind => _ { action: remind }
        Lent + Return => Shelved { action: take_back }
        Donated + Catalogue => Shelved,
        _ except Donated + Lose => Lost,
    }

    actions {
        /// Hands the book over.
        lend { undo: take_back }
    }

    #[derive(Default, PartialOrd, Ord)]
    #[repr(u16)]
    states {
        #[default]
        Shelved { label: "On the shelf" }
        Donated { external: true }
    }

    #[derive(Clone, Debug, serde::Serialize)]
    #[serde(rename_all = "lowercase")]
    events { Lend, Remind, Return, Catalogue, #[serde(rename = "gone")] Lose }
}

impl LoanActions for u32 {
    fn lend(&mut self) {
        *self += 1;
    }

    fn take_back(&mut self) {
        *self -= 1;
    }

    fn remind(&mut self) {}
}

use LoanEvent::{Catalogue, Lend, Lose, Remind, Return};
use LoanState::{Donated, Lent, Lost, Shelved};

#[test]
fn attributes_reach_the_machine_its_enums_and_their_variants() {
    assert_eq!(Loan::default(), Loan::new(0));
    assert_eq!((size_of::<LoanState>(), BTreeSet::from(LoanState::ALL).first()), (2, Some(&Shelved)));
    assert_eq!(serde_json::json!([Lend, Lose]), serde_json::json!(["lend", "gone"]));
}

#[test]
fn a_table_that_keeps_its_rules_runs() {
    let mut loan = Loan::new(0);
    assert_eq!([Lend, Remind, Return, Lend].map(|event| loan.fire(event)), [Lent, Lent, Shelved, Lent].map(Ok));
    assert_eq!(loan.into_ctx(), 1);
}

#[test]
fn an_external_state_needs_no_way_in() {
    let mut loan = Loan::restore(Donated, 0);
    assert!(loan.fire(Lose).is_err());
    assert_eq!([Catalogue, Lose].map(|event| loan.fire(event)), [Ok(Shelved), Ok(Lost)]);
}

#[test]
fn the_diagram_shows_labels() {
    assert!(Loan::MERMAID.starts_with("stateDiagram-v2") && Loan::MERMAID.contains("\"On the shelf\""));
}

state_machine! {
    machine Parcel { initial: New, terminal: [Done] }
    #[derive(PartialOrd)]
    states { New, Paid, Shipped, Done }
    transitions { _ + Cancel => Done, Paid + Ship => Shipped, New + Pay => Paid, Shipped + Sign => Done }
}

#[test]
fn a_full_list_of_states_sets_their_order() {
    assert_eq!(ParcelState::ALL.map(ParcelState::name), ["New", "Paid", "Shipped", "Done"]);
    assert!(ParcelState::Paid < ParcelState::Done);
    let mut parcel = Parcel::new(());
    assert_eq!(parcel.fire(ParcelEvent::Pay), Ok(ParcelState::Paid));
    assert_eq!(parcel.fire(ParcelEvent::Cancel), Ok(ParcelState::Done));
}
