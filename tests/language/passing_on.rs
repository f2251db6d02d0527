//! `super`, `reenter`, and which rows a nested state has for an event.

use machine_runtime::state_machine;

use crate::{Log, noted};

state_machine! {
    machine Robot { context: u8, initial: On, terminal: [Off, Halted, Parked] }

    events { Halt, Kill, Move, Rest, Beep }

    states { On { initial: Idle, states { Idle, Busy { initial: Moving, states { Moving, Lifting } } } } }

    transitions {
        Idle + Move => Busy,
        Moving + Move => Lifting,

        Moving + Halt => _ { guard: *ctx == 0 }
        Moving + Halt => super { guard: else }
        Busy + Halt => Idle { guard: *ctx <= 1 }
        Busy + Halt => super { guard: else }
        On + Halt => Halted { guard: *ctx <= 2 }
        _ + Halt | Kill => Off,
        Stuck + Rest => Off,

        On + Rest => Parked,
        Lifting + _ => Stuck,
        Lifting + Kill => super,
    }
}

use RobotEvent::{Beep, Halt, Kill, Move, Rest};
use RobotState::{Halted, Idle, Lifting, Moving, Off, Parked, Stuck};

#[test]
fn super_tries_the_parents_rows_and_then_the_wildcards() {
    let ends = [0, 1, 2, 3].map(|level| Robot::restore(Moving, level).fire(Halt).unwrap());
    assert_eq!(ends, [Moving, Idle, Halted, Off]);
    assert_eq!([0, 1, 2, 3].map(|level| Robot::next(Moving, &Halt, &level).unwrap()), ends);
}

#[test]
fn without_super_a_group_that_refuses_is_the_last_word() {
    assert!(Robot::restore(Idle, 3).fire(Halt).is_err());
}

#[test]
fn an_underscore_yields_to_a_parents_row_and_to_super_but_not_to_the_wildcard() {
    let ends = [Beep, Move, Rest, Kill].map(|event| Robot::restore(Lifting, 0).fire(event).unwrap());
    assert_eq!(ends, [Stuck, Stuck, Parked, Off]);
}

state_machine! {
    machine Lift { context: Log, initial: Top, terminal: [], error: String }

    states { Parent { initial: Child, entry: enter, exit: leave, states { Child { entry: arrive } } } }

    transitions {
        Top + Go => Parent,
        Child + Up => Parent,
        Parent + Down => Child,
        Child + Restart => Parent { reenter: true }
        Parent + Reset => Child { reenter: true }
    }
}

impl LiftActions for Log {
    noted!(enter leave arrive);
}

#[test]
fn a_row_between_a_parent_and_its_child_leaves_the_parent_only_with_reenter() {
    let ran = [LiftEvent::Up, LiftEvent::Down, LiftEvent::Restart, LiftEvent::Reset].map(|event| {
        let mut lift = Lift::restore(LiftState::Child, Log::default());
        lift.fire(event).unwrap();
        lift.into_ctx().take()
    });
    assert_eq!(ran, ["arrive", "arrive", "leave enter arrive", "leave enter arrive"]);
}
