//! Regions in plain and async machines.

use std::time::Duration;

use machine_runtime::{FireError, Permission, state_machine};

use crate::{Log, noted};

state_machine! {
    machine Order { context: Log, error: String, observer: moved, initial: Cart, terminal: [Sent, Cancelled] }

    states {
        Checking {
            entry: open,
            exit: close,
            regions {
                Payment {
                    initial: Charging,
                    terminal: [Charged],
                    states { Charging { entry: hold, exit: stop_charging }, Charged }
                }
                Packing {
                    initial: Waiting,
                    terminal: [Packed],
                    entry: wake,
                    exit: sleep,
                    states { Waiting, Picking { entry: pick }, Packed }
                }
            }
        }
    }

    actions { hold { undo: free }, open { undo: shut } }

    transitions {
        Cart + Check => Checking,
        Cart + Rush => Picking { error_state: Cancelled }

        Charging + Pay => Charged { action: charge }
        Charging + Nudge => _ { action: remind }
        Charging + Abort => Cancelled { priority: 2 }
        Charged + Refund => Charging,

        Waiting => Picking { guard: in(Charged) }
        Waiting + Nudge => _ { action: hurry }
        Picking + Pack => Packed,
        Picking + Abort => Waiting { priority: 1 }

        Checking + Nudge => _ { action: shrug }
        Checking + done => Sent,
        _ + Cancel => Cancelled,
    }
}

impl OrderActions for Log {
    noted!(open shut close hold free stop_charging wake sleep pick charge remind hurry shrug);

    fn moved(&mut self, source: OrderState, trigger: &'static str, target: OrderState) {
        self.ran.push(format!("({source} {trigger} {target})"));
    }
}

fn order(states: &[OrderState], failing: &[&'static str]) -> Order {
    Order::restore(OrderSaved::of(states), Log::failing(failing))
}

/// What runs, and where the machine then is.
fn fired(order: &mut Order, event: OrderEvent) -> String {
    let result = order.fire(event);
    assert_eq!(result.as_ref().map_or_else(FireError::state, |state| *state), order.state());
    format!("{} -> {:?}", order.ctx_mut().take(), order.active().collect::<Vec<_>>())
}

#[test]
fn regions_are_entered_and_left_in_the_order_declared() {
    let mut order = Order::new(Log::default());
    assert_eq!(fired(&mut order, OrderEvent::Check), "open hold wake (Cart Check Checking) -> [Charging, Waiting]");
    assert_eq!(order.state(), OrderState::Checking);
    assert_eq!(
        fired(&mut order, OrderEvent::Cancel),
        "stop_charging sleep close (Checking Cancel Cancelled) -> [Cancelled]"
    );
}

#[test]
fn a_row_into_one_region_enters_the_others_at_their_start() {
    assert_eq!(
        fired(&mut order(&[], &[]), OrderEvent::Rush),
        "open hold wake pick (Cart Rush Picking) -> [Charging, Picking]"
    );
}

#[test]
fn an_event_goes_to_every_region_and_only_then_to_the_state() {
    let nudged = |states| fired(&mut order(states, &[]), OrderEvent::Nudge);
    let both = "remind (Charging Nudge Charging) hurry (Waiting Nudge Waiting) -> [Charging, Waiting]";
    assert_eq!(nudged(&[OrderState::Checking]), both);
    assert_eq!(
        nudged(&[OrderState::Charged, OrderState::Picking]),
        "shrug (Checking Nudge Checking) -> [Charged, Picking]"
    );
}

#[test]
fn a_row_waits_for_its_sibling_and_done_for_them_all() {
    let mut order = order(&[OrderState::Checking], &[]);
    let paid = "stop_charging charge (Charging Pay Charged) pick (Waiting  Picking) -> [Charged, Picking]";
    assert_eq!(fired(&mut order, OrderEvent::Pay), paid);
    assert_eq!(fired(&mut order, OrderEvent::Pack), "(Picking Pack Packed) sleep close (Checking done Sent) -> [Sent]");
}

#[test]
fn the_lower_priority_wins_where_a_row_would_leave_the_state() {
    let aborted = |states| fired(&mut order(states, &[]), OrderEvent::Abort);
    assert_eq!(aborted(&[OrderState::Picking]), "(Picking Abort Waiting) -> [Charging, Waiting]");
    assert_eq!(aborted(&[OrderState::Waiting]), "stop_charging sleep close (Charging Abort Cancelled) -> [Cancelled]");
}

#[test]
fn a_failure_in_one_region_does_not_stop_the_next() {
    let mut order = order(&[OrderState::Checking], &["remind"]);
    assert!(matches!(order.fire(OrderEvent::Nudge), Err(FireError::ActionFailed { action: "remind", .. })));
    assert_eq!(order.ctx_mut().take(), "remind hurry (Waiting Nudge Waiting)");
}

#[test]
fn a_failed_entry_undoes_those_before_it_or_exits_what_was_entered() {
    assert_eq!(fired(&mut order(&[], &["wake"]), OrderEvent::Check), "open hold wake free shut -> [Cart]");
    let diverted = "open hold wake pick sleep stop_charging close (Cart Rush Cancelled) -> [Cancelled]";
    assert_eq!(fired(&mut order(&[], &["pick"]), OrderEvent::Rush), diverted);
    let error = order(&[], &["wake", "free"]).fire(OrderEvent::Check);
    assert!(matches!(error, Err(FireError::UndoFailed { action: "wake", undo: "free", .. })));
}

#[test]
fn next_and_permitted_take_a_configuration() {
    let (saved, log) = (OrderSaved::of(&[OrderState::Picking]), Log::default());
    assert_eq!(Order::next(&saved, &OrderEvent::Pack, &log), Ok(OrderState::Packed));
    let allowed = Order::permitted(&saved, &log).into_iter().filter(|permit| permit.permission == Permission::Allowed);
    assert_eq!(allowed.map(|permit| permit.event).collect::<Vec<_>>(), ["Pay", "Nudge", "Abort", "Pack", "Cancel"]);
}

#[derive(Debug, PartialEq)]
struct Socket(u16);

state_machine! {
    async machine Link<'a> { io: Vec<String>, initial: Off, terminal: [] }

    events { Open(Socket), Send(&'a mut [u8]), Ack, Close }

    states {
        Online(socket: Socket) {
            exit: say(format!("close {}", socket.0)),
            regions {
                Sending { initial: Idle, states { Idle, Unacknowledged(length: usize, tries: u8) } }
                Heartbeat { initial: Alive, states { Alive(beats: u8) } }
            }
        }
    }

    actions {
        say(text: String) => io.push(text),
        clear(frame: &'a mut [u8]) => frame.fill(0),
    }

    transitions {
        Off + Open(socket) => Online(socket, 0),
        Online + Close => Off,
        Online + after(1min) => Off,

        Idle + Send(frame) => Unacknowledged(usize::from(socket.0), 1) { action: clear(move frame) }
        Unacknowledged + after(2s) => Unacknowledged(length, tries + 1) {
            guard: [*tries < 3, socket.0 > 0],
            action: say(format!("again {tries}")),
        }
        Unacknowledged + Ack => Idle,

        Alive + after(3s) => Alive(beats + 1) { guard: !in(Unacknowledged) || in(Online), action: say(format!("beat {beats}")) }
    }
}

#[tokio::test]
async fn each_region_has_its_own_data_and_timers() {
    let (mut link, mut io, mut frame) = (Link::new(()), Vec::new(), [7]);
    link.fire(LinkEvent::Open(Socket(9)), &mut io).await.unwrap();
    link.fire(LinkEvent::Send(&mut frame), &mut io).await.unwrap();
    link.elapse(Duration::from_secs(7), &mut io).await.unwrap();
    assert_eq!((frame, link.data().Unacknowledged, link.data().Alive), ([0], Some((9, 3)), Some(2)));
    assert_eq!(link.next_timeout(), Some(Duration::from_secs(2)));

    let (saved, ()) = link.into_saved();
    let mut link = Link::restore(saved, ());
    assert_eq!(link.next_timeout(), Some(Duration::from_secs(2)));
    link.fire(LinkEvent::Ack, &mut io).await.unwrap();
    assert_eq!((link.data().Unacknowledged, &link.data().Online), (None, &Some(Socket(9))));
    link.fire(LinkEvent::Close, &mut io).await.unwrap();
    assert_eq!((link.next_timeout(), &link.data().Online), (None, &None));
    assert_eq!(io, ["again 1", "beat 0", "again 2", "beat 1", "close 9"]);
}

state_machine! {
    machine Count { context: u32, step_limit: 5, initial: Both, terminal: [] }

    states {
        Both {
            regions {
                Left { initial: Adding, terminal: [Added], states { Adding, Added } }
                Right { initial: Still, terminal: [Still], states { Still } }
            }
        }
    }

    actions { add => *ctx += 1 }

    transitions {
        Adding => Added { action: add }
        Both + done => Both { guard: *ctx % 4 != 1 }
        Both + done => _ { guard: else }
        Both + Again => Both,
        Still + _ => _,
        Added + Poke => _,
    }
}

#[test]
fn done_fires_once_each_time_that_it_becomes_true_and_counts_as_a_step() {
    let mut count = Count::start(0).unwrap();
    assert_eq!((count.fire(CountEvent::Poke), *count.ctx()), (Ok(CountState::Both), 1));
    assert!(matches!(count.fire(CountEvent::Again), Err(FireError::StepLimit { limit: 5, .. })));
    assert_eq!((count.fire(CountEvent::Poke), *count.ctx()), (Ok(CountState::Both), 4));
    assert_eq!((count.resume(), *count.ctx()), (Ok(CountState::Both), 5));
}
