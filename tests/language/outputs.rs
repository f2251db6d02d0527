//! `io`, actions written in the table, payloads that move or are lent, and the observer.

use std::fmt::Display;

use machine_runtime::state_machine;

use crate::Log;

/// Not `Clone`.
struct Parcel(u8);

struct Belt<'a>(&'a mut Vec<String>);

state_machine! {
    machine Depot<'call> { context: Log, io: Belt<'call>, initial: Open, terminal: [Shut], error: String }

    events { Post(Parcel), Fill(&'call mut [u8]), Label(&'call dyn Display), Close }

    states { Open { entry: announce("open") } }

    actions {
        weigh(parcel: &Parcel),
        ship(parcel: Parcel),
        fill(buffer: &mut [u8]) => buffer.fill(7),
        label(text: &dyn Display) => io.0.push(text.to_string()),
        announce(text: &'static str) { undo: retract } => { io.0.push(text.into()) }
        retract => ctx.ran.push(format!("not {text}")),
    }

    transitions {
        Open + Post(parcel) => _ { action: [weigh(parcel), weigh(&parcel), ship(move parcel)] }
        Open + Fill(buffer) => _ { action: fill(move buffer) }
        Open + Label(text) => _ { action: label(text) }
        Open + Close => Closing { action: [announce("closing"), lock] }
        Closing => Shut { action: sweep }
    }
}

impl DepotActions for Log {
    fn weigh(&mut self, _: &mut Belt, parcel: &Parcel) -> Result<(), String> {
        self.note(&format!("weigh:{}", parcel.0))
    }

    fn ship(&mut self, io: &mut Belt, parcel: Parcel) -> Result<(), String> {
        io.0.push(format!("parcel {}", parcel.0));
        Ok(())
    }

    fn lock(&mut self, _: &mut Belt) -> Result<(), String> {
        self.note("lock")
    }

    fn sweep(&mut self, io: &mut Belt) -> Result<(), String> {
        io.0.push("dust".into());
        self.note("sweep")
    }
}

#[test]
fn each_call_lends_io_to_its_actions() {
    let mut out = Vec::new();
    let mut depot = Depot::start(Log::failing(&["sweep"]), &mut Belt(&mut out)).unwrap();
    depot.fire(DepotEvent::Post(Parcel(3)), &mut Belt(&mut out)).unwrap();
    depot.fire(DepotEvent::Label(&5), &mut Belt(&mut out)).unwrap();
    depot.fire(DepotEvent::Close, &mut Belt(&mut out)).unwrap_err();
    depot.ctx_mut().failing.clear();
    assert_eq!(depot.resume(&mut Belt(&mut out)), Ok(DepotState::Shut));
    assert_eq!(out, ["open", "parcel 3", "5", "closing", "dust", "dust"]);
    assert_eq!(depot.into_ctx().take(), "weigh:3 weigh:3 lock sweep sweep");
}

#[test]
fn a_mutable_borrow_can_be_moved_to_an_action() {
    let (mut depot, mut buffer) = (Depot::restore(DepotState::Open, Log::default()), [0; 2]);
    depot.fire(DepotEvent::Fill(&mut buffer), &mut Belt(&mut Vec::new())).unwrap();
    assert_eq!(buffer, [7, 7]);
}

#[test]
fn an_action_in_the_table_is_undone_like_any_other() {
    let mut depot = Depot::restore(DepotState::Open, Log::failing(&["lock"]));
    depot.fire(DepotEvent::Close, &mut Belt(&mut Vec::new())).unwrap_err();
    assert_eq!(depot.into_ctx().take(), "lock not closing");
}

state_machine! {
    machine Kettle { context: Log, initial: Cold, terminal: [Broken], error: String, observer: moved }

    transitions {
        Cold + Press => Heating,
        Cold + Tap => _,
        Heating => Hot { action: heat, error_state: Broken }
        Hot + after(1min) => Cold,
    }
}

impl KettleActions for Log {
    crate::noted!(heat);

    fn moved(&mut self, source: KettleState, trigger: &'static str, target: KettleState) {
        self.ran.push(format!("{source}+{trigger}={target}"));
    }
}

#[test]
fn the_observer_is_told_of_each_transition_and_of_no_refusal() {
    let mut kettle = Kettle::new(Log::default());
    assert_eq!(
        [KettleEvent::Tap, KettleEvent::Press, KettleEvent::Tap].map(|it| kettle.fire(it).is_ok()),
        [true, true, false]
    );
    kettle.elapse(std::time::Duration::from_secs(60)).unwrap();
    assert_eq!(kettle.ctx_mut().take(), "Cold+Tap=Cold Cold+Press=Heating heat Heating+=Hot Hot+after(1min)=Cold");
    kettle.ctx_mut().failing.push("heat");
    kettle.fire(KettleEvent::Press).unwrap_err();
    assert_eq!(kettle.ctx_mut().take(), "Cold+Press=Heating heat Heating+=Broken");
}

state_machine! {
    machine Splitter<'a> { io: Vec<&'a [u8]>, initial: Reading, terminal: [] }
    events { Read(&'a [u8]) }
    actions { deliver(bytes: &'a [u8]), repeat(bytes: &'a [u8]) => io.push(&bytes[1..]) }
    transitions { Reading + Read(bytes) => _ { action: [deliver(bytes), repeat(bytes)] } }
}

impl SplitterActions for () {
    fn deliver<'a>(&mut self, io: &mut Vec<&'a [u8]>, bytes: &'a [u8]) {
        io.push(bytes);
    }
}

#[test]
fn an_output_may_borrow_from_the_payload() {
    let (mut splitter, datagram, mut io) = (Splitter::new(()), [1, 2], Vec::new());
    splitter.fire(SplitterEvent::Read(&datagram), &mut io).unwrap();
    assert_eq!(io, [&[1, 2][..], &[2]]);
}
