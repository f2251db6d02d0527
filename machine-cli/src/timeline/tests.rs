//! The chapters of real journals, against what the engine told a listener while it wrote them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Cause, Engine, Listener, Step, Transition, state_machine};

use super::{Chapter, Heading, Kind, Subject, Tone, chapters};

state_machine! {
    durable machine Trip { context: u8, initial: Quoted, terminal: [Dropped] }

    states {
        Quoted { entry: notify }
        Review { timeout: 9d, defer: [Cancel] }
        Held { initial: Paying, exit: notify, states { Paying, Declined, Paid } }
    }

    actions {
        hold { undo: release }
        charge { undo: refund, timeout: 5s, retries: 1 }
        release { retries: 0 }
    }

    transitions {
        Quoted + Book => Held { guard: ctx.is_multiple_of(2), priority: 1, action: [hold, notify] }
        Quoted + Book => Review { guard: ctx.is_multiple_of(3), priority: 2 }
        Quoted + Ask => _ { guard: ctx.is_multiple_of(2), action: notify }
        Quoted + Ask => _ { guard: else }
        Quoted + Cancel => Review,
        Quoted + after(1d) => _ { guard: ctx.is_multiple_of(3) }
        Review + Book => Held { action: hold, fail_state: Cancelling }
        Paying => Paid { action: charge, error_state: Declined, timeout_state: Review }
        Declined + Book => Paying { guard: ctx.is_multiple_of(2), fail_state: Review }
        Paid + Ask => Declined { action: refund }
        Held + after(5d) => Dropped,
        Held + Cancel => Cancelling,
        Cancelling => Quoted { action: rollback }
    }
}

struct Agency;

macro_rules! count_calls {
    ($($action:ident),*) => {
        impl TripActions for Agency {
            $(async fn $action(&self, step: &mut Step<Trip>) -> ActionResult {
                step.ctx = step.ctx.wrapping_add(1);
                Ok(())
            })*
        }
    };
}
count_calls!(notify, hold, release, charge, refund);

/// Each start and each arrival, in order.
#[derive(Default)]
struct Witness(Mutex<Vec<String>>);

impl Witness {
    fn saw(&self, what: &str, Transition { source, trigger, target, .. }: &Transition<'_, Trip>) {
        self.0.lock().unwrap().push(format!("{what} {source} {trigger:?} {target}"));
    }
}

impl Listener<Trip> for Witness {
    fn on_start(&self, transition: &Transition<'_, Trip>) {
        self.saw("start", transition);
    }

    fn on_success(&self, transition: &Transition<'_, Trip>) {
        self.saw("arrive", transition);
    }

    fn on_failure_state(&self, transition: &Transition<'_, Trip>, _: &Cause) {
        self.saw("divert", transition);
    }
}

/// What a reader of the chapter learns, in the witness's words.
fn told(chapter: &Chapter) -> Vec<String> {
    let (first, last) = (chapter.first(), chapter.last());
    let (source, event) = (&first.source, first.event.as_deref());
    let line =
        |what, target: &Option<String>| format!("{what} {source} {event:?} {}", target.as_ref().unwrap_or(source));
    let Heading { way, tone, .. } = chapter.heading();
    let has_arrived = matches!(chapter.subject, Subject::Transition | Subject::TransitionContinued)
        && way == Heading::arrival(source, last.target.as_deref());
    let start = (chapter.subject == Subject::Transition).then(|| line("start", &first.target));
    let end = has_arrived.then(|| line(if tone == Tone::Good { "arrive" } else { "divert" }, &last.target));
    start.into_iter().chain(end).collect()
}

/// Whatever is refused is simply not a part of this history.
async fn disturb(kit: &TestKit, trips: &Engine<Trip>, random: &mut Rng) {
    for action in Trip::GRAPH.actions {
        kit.mend(action.name);
        let faults = [Fault::Error, Fault::Permanent, Fault::Timeout, Fault::LostAnswer];
        faults.get(random.usize(..16)).into_iter().for_each(|&fault| kit.fail(action.name, fault));
    }
    let admin = trips.admin();
    let is_parked = admin.get("trip").await.is_ok_and(|trip| trip.status.is_parked());
    match random.u8(..8) {
        0..4 if is_parked => drop(admin.retry("trip").await),
        4..7 if is_parked => drop(admin.skip("trip").await),
        7 if is_parked => drop(admin.move_to("trip", "Quoted").await),
        0 => kit.advance(Duration::from_secs(4 * 86_400)).await,
        _ => {
            let events = [TripEvent::Book, TripEvent::Book, TripEvent::Ask, TripEvent::Cancel];
            drop(trips.send("trip", random.choice(events).unwrap()).await);
        }
    }
    kit.advance(Duration::from_secs(60)).await;
}

#[tokio::test]
async fn each_transition_is_told_once_and_none_is_made_up() {
    let (mut continued, mut abandoned) = (0, 0);
    for seed in 0..60 {
        let (kit, witness, mut random) = (TestKit::new(), Arc::new(Witness::default()), Rng::with_seed(seed));
        let trips = kit.start(|store| Trip::engine(store, Agency).listener(witness.clone())).await.unwrap();
        if seed % 5 == 0 {
            kit.fail("notify", Fault::Permanent);
        }
        drop(trips.create("trip", random.u8(..)).await);
        for _ in 0..25 {
            disturb(&kit, &trips, &mut random).await;
        }

        let entries = trips.admin().history("trip").await.unwrap();
        let chapters = chapters(&entries);
        assert_eq!(chapters.iter().flat_map(told).collect::<Vec<_>>(), *witness.0.lock().unwrap(), "seed {seed}");
        assert!(chapters.iter().flat_map(|chapter| chapter.entries.clone()).eq(&entries), "seed {seed}");
        for chapter in &chapters {
            let first = chapter.first();
            let is_alike = |entry: &super::Entry| (&entry.event, &entry.actor) == (&first.event, &first.actor);
            assert!(chapter.entries.iter().copied().all(is_alike), "seed {seed}: {:#?}", chapter.entries);
            continued += usize::from(chapter.subject == Subject::TransitionContinued);
            abandoned += usize::from(chapter.last().kind == Kind::Failed);
        }
    }
    assert!(continued > 5 && abandoned > 5, "only {continued} were continued and {abandoned} abandoned");
}

#[tokio::test]
async fn a_failed_event_and_the_actionless_one_after_it_are_two_chapters() {
    let kit = TestKit::new();
    let trips = kit.start(|store| Trip::engine(store, Agency)).await.unwrap();
    trips.create("trip", 1).await.unwrap();
    kit.fail("hold", Fault::Permanent);
    trips.fire("trip", TripEvent::Book).await.unwrap_err();
    trips.fire("trip", TripEvent::Cancel).await.unwrap();

    let entries = trips.admin().history("trip").await.unwrap();
    let headings = chapters(&entries).iter().map(Chapter::heading).collect::<Vec<_>>();
    assert_eq!(
        headings.iter().map(|Heading { title, way, tone, .. }| format!("{title} {way}: {tone:?}")).collect::<Vec<_>>(),
        ["Created in Quoted: Good", "Book Quoted → Paying, not reached: Bad", "Cancel Quoted → Review: Good"]
    );
}

state_machine! {
    durable machine Pair { initial: Both, terminal: [Over] }
    states {
        Both { regions {
            Left { initial: A, terminal: [B], states { A, B } }
            Right { initial: C, terminal: [D], states { C, D } }
        } }
    }
    actions { second { retries: 9, backoff: fixed(1d) } third { undo: fifth } }
    transitions {
        A => B { action: [first, second] }
        C => D { action: [third, fourth] }
        Both + Stop => Over { interrupts: true }
        Both + done => Over,
    }
}

impl PairActions for Agency {
    async fn first(&self, _: &mut Step<Pair>) -> ActionResult {
        Ok(())
    }

    async fn second(&self, _: &mut Step<Pair>) -> ActionResult {
        Err("it is down".into())
    }

    async fn third(&self, _: &mut Step<Pair>) -> ActionResult {
        Ok(())
    }

    async fn fourth(&self, _: &mut Step<Pair>) -> ActionResult {
        Ok(())
    }

    async fn fifth(&self, _: &mut Step<Pair>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test]
async fn the_rows_of_regions_are_told_apart_and_a_cut_one_says_so() {
    let kit = TestKit::new();
    let pairs = kit.start(|store| Pair::engine(store, Agency)).await.unwrap();
    pairs.create("pair", ()).await.unwrap();
    pairs.fire("pair", PairEvent::Stop).await.unwrap();

    let entries = pairs.admin().history("pair").await.unwrap();
    let tell = |chapter: &Chapter| {
        let notes: Vec<_> = chapter.notes().map(|note| note.text).collect();
        format!("{}: {}", chapter.heading().way, notes.join("; "))
    };
    assert_eq!(
        chapters(&entries).iter().map(tell).collect::<Vec<_>>(),
        [
            "in Both: ",
            "A → B, not reached: `first` completed; `second` failed, and will be tried again; `second` was cut short by another row; `second` may have taken effect, and has no undo",
            "C → D: `third` completed; `fourth` completed",
            "Both → Over: ",
        ]
    );
}
