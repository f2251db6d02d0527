//! Async machines.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use machine_runtime::state_machine;

use crate::Log;

#[derive(Default)]
struct Line {
    stalled: bool,
    sent: Rc<Cell<u32>>,
}

state_machine! {
    async machine Upload { context: Line, initial: Idle, terminal: [Sent], error: &'static str }

    events { Send(u32) }
    states { Idle { entry: send(1) } }
    actions { send(bytes: u32) }

    transitions {
        Idle + Send(bytes) => Flushing { action: send(bytes) }
        Flushing => Sent { action: send(1) }
    }
}

impl UploadActions for Line {
    async fn send(&mut self, bytes: u32) -> Result<(), &'static str> {
        let sent = Rc::clone(&self.sent);
        std::future::poll_fn(|_| if self.stalled { Poll::Pending } else { Poll::Ready(()) }).await;
        sent.set(sent.get() + bytes);
        if bytes == 0 { Err("nothing to send") } else { Ok(()) }
    }
}

/// No executor is needed, and an `Rc` is held across an await.
fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn dropped_midway_it_stays_in_the_source_state() {
    let Poll::Ready(Ok(mut upload)) = poll_once(Upload::start(Line::default())) else { panic!("it starts") };
    upload.ctx_mut().stalled = true;
    assert!(poll_once(upload.fire(UploadEvent::Send(5))).is_pending());
    assert_eq!(upload.state(), UploadState::Idle);

    upload.ctx_mut().stalled = false;
    assert!(matches!(poll_once(upload.fire(UploadEvent::Send(0))), Poll::Ready(Err(_))));
    assert_eq!(poll_once(upload.fire(UploadEvent::Send(5))), Poll::Ready(Ok(UploadState::Sent)));
    assert_eq!(upload.ctx().sent.get(), 7);
}

#[tokio::test]
async fn with_a_context_that_is_send_it_can_be_spawned() {
    state_machine! {
        async machine Lamp { context: u32, initial: Dark, terminal: [] }
        transitions { Dark + Flip => Lit { action: count } Lit + Flip => Dark }
    }
    impl LampActions for u32 {
        async fn count(&mut self) {
            tokio::task::yield_now().await;
            *self += 1;
        }
    }
    let task = tokio::spawn(async { Lamp::new(0).fire(LampEvent::Flip).await });
    assert_eq!(task.await.unwrap(), Ok(LampState::Lit));
}

#[test]
fn undos_and_failure_states_are_awaited_too() {
    state_machine! {
        async machine Move<'log> { context: &'log mut Log, initial: Here, terminal: [There, Stuck], error: String }
        states { Stuck { entry: call } }
        actions { pack { undo: unpack } }
        transitions {
            Here + Drive => There { action: [pack, travel] }
            Here + Fly => There { action: [pack, travel], error_state: Stuck }
        }
    }
    impl MoveActions for &mut Log {
        async fn pack(&mut self) -> Result<(), String> {
            self.note("pack")
        }
        async fn unpack(&mut self) -> Result<(), String> {
            self.note("unpack")
        }
        async fn travel(&mut self) -> Result<(), String> {
            self.note("travel")
        }
        async fn call(&mut self) -> Result<(), String> {
            self.note("call")
        }
    }
    let mut log = Log::failing(&["travel"]);
    let mut machine = Move::new(&mut log);
    let ends = [MoveEvent::Drive, MoveEvent::Fly].map(|event| poll_once(machine.fire(event)).map_err(|e| e.state()));
    assert_eq!(ends, [MoveState::Here, MoveState::Stuck].map(|state| Poll::Ready(Err(state))));
    assert_eq!(log.take(), "pack travel unpack pack travel call");
}

#[tokio::test]
async fn a_generic_machine_can_be_spawned() {
    state_machine! {
        async machine Pump<T> { context: Vec<T>, initial: Ready, terminal: [] }
        events { Push(T) }
        actions { keep(item: T) }
        transitions { Ready + Push(item) => Ready { action: keep(move item) } }
    }
    impl<T> PumpActions<T> for Vec<T> {
        async fn keep(&mut self, item: T) {
            self.push(item);
        }
    }
    fn spawn<T: Send + 'static>(item: T) -> tokio::task::JoinHandle<bool> {
        tokio::spawn(async { Pump::new(Vec::new()).fire(PumpEvent::Push(item)).await.is_ok() })
    }
    assert!(spawn("item").await.unwrap());
}

#[tokio::test]
async fn with_send_it_can_be_spawned_for_any_context_that_has_its_actions() {
    state_machine! {
        async machine Relay<'line, C> { context: C, io: Vec<String>, initial: Idle, terminal: [], error: (), send: true }
        events { Line(&'line str) }
        actions { pass(line: &'line str) }
        transitions {
            Idle + Line(line) => Busy { action: pass(line) }
            Busy + after(1s) => Idle { action: pass("idle") }
        }
    }
    impl RelayActions for u8 {
        async fn pass(&mut self, io: &mut Vec<String>, line: &str) -> Result<(), ()> {
            tokio::task::yield_now().await;
            io.push(format!("{self} {line}"));
            Ok(())
        }
    }
    fn spawn<C: RelayActions + Send + 'static>(context: C) -> tokio::task::JoinHandle<Vec<String>> {
        tokio::spawn(async {
            let (mut relay, mut io) = (Relay::new(context), Vec::new());
            relay.fire(RelayEvent::Line(&String::from("hello")), &mut io).await.unwrap();
            relay.elapse(std::time::Duration::from_secs(1), &mut io).await.unwrap();
            io
        })
    }
    assert_eq!(spawn(7).await.unwrap(), ["7 hello", "7 idle"]);
}
