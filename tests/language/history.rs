//! Shallow and deep history in a plain machine, and saving it.

use std::time::Duration;

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

use crate::{Log, noted};
use PlayerEvent::{Deep, Faster, Mute, Next, Power, Shallow};
use PlayerState::{Audible, Fast, Menu, Muted, Off, Slow};

state_machine! {
    machine Player { context: u32, initial: Off, terminal: [], saved: [Serialize, Deserialize] }

    #[derive(Serialize, Deserialize)]
    states {
        On {
            regions {
                Playback { initial: Menu, states { Menu, Playing { initial: Slow, entry: count, states { Slow, Fast } } } }
                Sound { initial: Audible, states { Audible, Muted } }
            }
        }
    }

    actions { count => *ctx += 1 }

    transitions {
        Off + Shallow => On.history,
        Off + Deep => On.deep_history,
        On + Power => Off,
        Menu + Next => Playing.history,
        Playing + Next | after(1min) => Menu,
        Slow + Faster => Fast,
        Audible + Mute => Muted,
    }
}

fn after(player: &mut Player, events: impl IntoIterator<Item = PlayerEvent>) -> Vec<PlayerState> {
    events.into_iter().for_each(|event| _ = player.fire(event).unwrap());
    player.active().collect()
}

#[test]
fn with_nothing_remembered_a_history_enters_the_initial_state() {
    assert_eq!(after(&mut Player::new(0), [Deep, Next]), [Slow, Audible]);
}

#[test]
fn a_shallow_history_enters_the_child_and_a_deep_one_the_leaves() {
    let left = || [Deep, Next, Faster, Mute, Power];
    assert_eq!(after(&mut Player::new(0), left().into_iter().chain([Shallow])), [Slow, Muted]);
    assert_eq!(after(&mut Player::new(0), left().into_iter().chain([Deep])), [Fast, Muted]);
    assert_eq!(after(&mut Player::new(0), [Deep, Next, Faster, Next, Next]), [Fast, Audible]);
}

#[test]
fn entries_run_and_timers_start_again() {
    let mut player = Player::new(0);
    after(&mut player, [Deep, Next]);
    player.elapse(Duration::from_secs(50)).unwrap();
    after(&mut player, [Power, Deep]);
    assert_eq!((*player.ctx(), player.next_timeout()), (2, Some(Duration::from_mins(1))));
}

#[test]
fn what_is_remembered_is_saved_and_next_follows_it() {
    let mut player = Player::new(0);
    assert_eq!(after(&mut player, [Deep, Next, Faster, Next, Power]), [Off]);
    let saved: PlayerSaved = serde_json::from_str(&serde_json::to_string(&player.save()).unwrap()).unwrap();
    let mut player = Player::restore(saved, 0);
    assert_eq!(after(&mut player, [Deep]), [Menu, Audible]);
    assert_eq!(Player::next(&player.save(), &Next, &0), Ok(Fast));
}

#[test]
fn a_saved_machine_whose_states_do_not_fit_together_is_put_in_order() {
    let mut saved = PlayerSaved::of(&[]);
    (saved.active, saved.progress) = ([Some(Fast), Some(Off), Some(Menu)], [u32::MAX; 3]);
    saved.history.fill(Some(Off));
    let mut player = Player::restore(saved, 0);
    assert_eq!((player.active().collect(), player.next_timeout()), (vec![Fast, Audible], Some(Duration::from_mins(1))));
    assert_eq!(after(&mut player, [Power, Shallow]), [Slow, Audible]);
}

state_machine! {
    machine Till { context: Log, error: String, initial: Closed, terminal: [Done] }
    states { Open { initial: Counting, entry: unlock, states { Counting { exit: tally }, Jammed } } }
    transitions {
        Closed + Start => Open.history,
        Counting + End => Done { action: print, error_state: Jammed }
        Jammed + End => Done,
    }
}

impl TillActions for Log {
    noted!(unlock tally print);
}

#[test]
fn a_failure_does_not_enter_again_a_parent_that_the_row_had_not_left() {
    let mut till = Till::new(Log::failing(&["print"]));
    till.fire(TillEvent::Start).unwrap();
    assert_eq!(till.fire(TillEvent::End).unwrap_err().state(), TillState::Jammed);
    assert_eq!(till.ctx_mut().take(), "unlock tally print");
}
