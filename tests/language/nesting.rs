//! Nested states, exits and entries.

use machine_runtime::{FireError, state_machine};

use crate::{Log, noted};

state_machine! {
    machine Player { context: Log, initial: On, terminal: [Off], error: String }

    states {
        On { initial: Stopped, entry: power_up, exit: power_down, states {
            Stopped { entry: park, exit: unpark }
            Running { initial: Playing, entry: spin_up, exit: spin_down, states {
                Playing { entry: unmute, exit: mute }
                Paused,
            } }
        } }
        Broken { entry: alarm }
    }

    transitions {
        Stopped + Play => Running { action: load, fail_state: Broken }
        Playing + Pause => Paused,
        Playing + Skip => Playing { action: load }
        Playing + Louder => _ { action: load }
        Paused + Stop => Playing,
        Running + Stop => Stopped,
        On + Reset => On,
        On | Broken + Unplug => Off,
    }
}

impl PlayerActions for Log {
    noted!(power_up power_down park unpark spin_up spin_down unmute mute alarm load);
}

use PlayerEvent::{Louder, Pause, Play, Reset, Skip, Stop, Unplug};
use PlayerState::{Broken, Off, Paused, Playing, Stopped};

fn step(from: PlayerState, event: PlayerEvent, failing: &[&'static str]) -> (PlayerState, String) {
    let mut player = Player::restore(from, Log::failing(failing));
    assert_eq!(player.fire(event).is_ok(), failing.is_empty());
    (player.state(), player.ctx_mut().take())
}

#[test]
fn starting_enters_from_the_outside_in() {
    let mut player = Player::start(Log::default()).unwrap();
    assert_eq!((player.state(), &*player.ctx_mut().take()), (Stopped, "power_up park"));
    assert!(matches!(Player::start(Log::failing(&["park"])), Err(FireError::ActionFailed { action: "park", .. })));
}

#[test]
fn the_order_is_exit_action_entry() {
    assert_eq!(step(Stopped, Play, &[]), (Playing, "unpark load spin_up unmute".into()));
    assert_eq!(step(Playing, Unplug, &[]), (Off, "mute spin_down power_down".into()));
    assert_eq!(step(Playing, Pause, &[]), (Paused, "mute".into()));
}

#[test]
fn a_row_to_its_own_source_leaves_it_and_staying_does_not() {
    assert_eq!(step(Playing, Skip, &[]), (Playing, "mute load unmute".into()));
    assert_eq!(step(Playing, Louder, &[]), (Playing, "load".into()));
    assert_eq!(step(Paused, Reset, &[]), (Stopped, "spin_down power_down power_up park".into()));
}

#[test]
fn the_innermost_state_with_a_row_decides() {
    assert_eq!((step(Paused, Stop, &[]).0, step(Playing, Stop, &[]).0), (Playing, Stopped));
}

#[test]
fn a_failure_edge_runs_the_exits_still_due_then_the_entries() {
    assert_eq!(step(Stopped, Play, &["load"]), (Broken, "unpark load power_down alarm".into()));
    assert_eq!(
        step(Stopped, Play, &["unmute"]),
        (Broken, "unpark load spin_up unmute spin_down power_down alarm".into())
    );
}

#[test]
fn a_failure_on_the_way_to_a_failure_state_stays_in_the_source() {
    assert_eq!(step(Stopped, Play, &["load", "alarm"]).0, Stopped);
}

#[test]
fn the_enum_holds_leaves_which_know_their_parents() {
    let inside = |parent| PlayerState::ALL.into_iter().filter(|state| state.is_in(parent)).collect::<Vec<_>>();
    assert_eq!(PlayerState::ALL, [Stopped, Broken, Playing, Paused, Off]);
    assert_eq!(inside(PlayerParent::On), [Stopped, Playing, Paused]);
    assert_eq!(inside(PlayerParent::Running), [Playing, Paused]);
}
