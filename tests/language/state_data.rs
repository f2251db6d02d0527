//! Data that lives in a state.

use std::rc::Rc;

use machine_runtime::state_machine;

use crate::{Log, noted};

/// Not `Clone`. Its `Rc` shows when it is dropped.
struct Socket {
    port: u16,
    _alive: Rc<()>,
}

state_machine! {
    machine Session { context: Log, initial: Waiting(0), terminal: [Gone], error: String }

    events { Open(Socket), Retry, Login(String), Bump, Quit, Drop }

    states {
        Waiting(tries: u8),
        Online(socket: Socket) {
            initial: Guest,
            exit: close(socket.port),
            states { Guest, Barred, Member(user: String, port: u16) { entry: greet } }
        }
        Closing(socket: Socket),
    }

    actions {
        close(port: u16),
        check(user: String),
        set(socket: &mut Socket, port: u16) => socket.port = port,
    }

    transitions {
        Waiting + Retry => Waiting(tries + 1) { guard: *tries < 2 }
        Waiting + Retry => Gone { guard: *tries >= 2 }
        Waiting + Open(socket) => Online(socket),
        Online + Open(socket) => Online(socket),
        Guest + Login(user) => Member(user, socket.port) { action: check(user), error_state: Barred }
        Online + Bump => _ { guard: socket.port < 3, action: set(&mut socket, socket.port + 1) }
        Online + Quit => Closing(socket) { action: wave }
        Online | Closing + Drop => Gone { guard: socket.port > 0 }
    }
}

impl SessionActions for Log {
    noted!(greet wave);

    fn close(&mut self, port: u16) -> Result<(), String> {
        self.note(&format!("close:{port}"))
    }

    fn check(&mut self, user: String) -> Result<(), String> {
        self.note(&user)
    }
}

use SessionEvent::{Bump, Drop, Login, Open, Quit, Retry};
use SessionState::{Barred, Closing, Gone, Guest, Waiting};

fn online(failing: &[&'static str]) -> (Session, Rc<()>) {
    let (mut session, alive) = (Session::new(Log::failing(failing)), Rc::new(()));
    assert_eq!(session.fire(Open(Socket { port: 1, _alive: alive.clone() })), Ok(Guest));
    (session, alive)
}

#[test]
fn new_data_is_built_from_the_old() {
    let mut session = Session::new(Log::default());
    assert_eq!([Retry, Retry, Retry].map(|event| session.fire(event).unwrap()), [Waiting, Waiting, Gone]);
}

#[test]
fn a_parents_data_stays_while_its_children_change() {
    let (mut session, _) = online(&[]);
    assert_eq!(
        [Bump, Login("ada".into()), Bump, Bump].map(|event| session.fire(event).is_ok()),
        [true, true, true, false]
    );
    let SessionData::Member { socket, user, port } = session.data() else { panic!("it is in {}", session.state()) };
    assert_eq!((socket.port, &**user, *port), (3, "ada", 2));
    assert_eq!(Session::next(session.data(), &Bump, session.ctx()).unwrap_err().guard(), Some("socket.port < 3"));
}

#[test]
fn data_is_handed_on_or_dropped_on_leaving() {
    let (mut session, alive) = online(&[]);
    assert_eq!((session.fire(Quit), Rc::strong_count(&alive)), (Ok(Closing), 2));
    assert_eq!((session.fire(Drop), Rc::strong_count(&alive)), (Ok(Gone), 1));
    assert_eq!(session.into_ctx().take(), "close:1 wave");
}

#[test]
fn a_binding_hides_data_of_its_name_from_the_row_but_not_from_an_exit() {
    let (mut session, alive) = online(&[]);
    session.fire(Open(Socket { port: 9, _alive: Rc::new(()) })).unwrap();
    assert!(matches!(session.data(), SessionData::Guest { socket: Socket { port: 9, .. } }));
    assert_eq!((Rc::strong_count(&alive), &*session.into_ctx().take()), (1, "close:1"));
}

#[test]
fn a_row_that_fails_keeps_the_old_data() {
    let (mut session, alive) = online(&["wave", "greet"]);
    assert_eq!(session.fire(Quit).unwrap_err().state(), Guest);
    assert_eq!(session.fire(Login("ada".into())).unwrap_err().state(), Barred);
    assert!(matches!(session.data(), SessionData::Barred { socket: Socket { port: 1, .. } }));
    assert_eq!(Rc::strong_count(&alive), 2);
}

#[test]
fn data_may_be_generic_and_borrowed() {
    state_machine! {
        machine Holder<'a, T> { initial: Empty, terminal: [] }
        events { Put(&'a T), Clear }
        states { Full(item: &'a T) }
        transitions { Empty + Put(item) => Full(item), Full + Clear => Empty }
    }
    let (item, mut holder) = (5, Holder::new(()));
    holder.fire(HolderEvent::Put(&item)).unwrap();
    assert!(matches!(holder.data(), HolderData::Full { item: 5 }));
    assert_eq!(
        Holder::<u8>::restore(HolderData::Full { item: &1 }, ()).fire(HolderEvent::Clear),
        Ok(HolderState::Empty)
    );
}

#[test]
fn a_closure_may_use_a_name_that_is_data_elsewhere() {
    state_machine! {
        machine Picker { context: [u8; 1], initial: Idle, terminal: [Picked] }
        states { Picked(id: u8) }
        transitions { Idle + Pick => Picked(0) { guard: ctx.iter().any(|id| *id > 3) } }
    }
    assert_eq!([3, 4].map(|id| Picker::new([id]).fire(PickerEvent::Pick).is_ok()), [false, true]);
}
