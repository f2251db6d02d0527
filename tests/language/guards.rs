//! Groups that the proofs accept with no `priority` or `else`, so that rustc confirms what they assumed of each type.

use machine_runtime::state_machine;

#[derive(Clone, Copy, PartialEq)]
enum Tier {
    Free,
    Paid,
}

struct Claim {
    risk: u8,
    appeals: u32,
    tier: Tier,
    country: String,
}

state_machine! {
    machine Review { context: Claim, initial: Filed, terminal: [Approved, Denied] }

    events { Score, Offer(u32), Route, Locate }

    transitions {
        Filed + Score => Denied { guard: ctx.risk > 80 }
        Filed + Score => Counting { guard: ctx.risk <= 80 }
        Counting => Approved { guard: ctx.appeals == 0 }
        Counting => Denied { guard: ctx.appeals > 0 }
        Filed + Offer(n) => Approved { guard: *n < ctx.appeals }
        Filed + Offer(n) => Denied { guard: *n > ctx.appeals }
        Filed + Route => Approved { guard: matches!(ctx.tier, Tier::Paid) }
        Filed + Route => Denied { guard: matches!(ctx.tier, Tier::Free) }
        Filed + Locate => Approved { guard: ctx.country == "NO" || ctx.country == "SE" }
        #[allow(clippy::nonminimal_bool)]
        Filed + Locate => Denied { guard: !(ctx.country == "NO") && ctx.country != "SE" }
    }
}

use ReviewEvent::{Locate, Offer, Route, Score};
use ReviewState::{Approved, Denied};

fn claim() -> Claim {
    Claim { risk: 80, appeals: 0, tier: Tier::Free, country: "SE".into() }
}

fn decide(claim: Claim, event: ReviewEvent) -> Option<ReviewState> {
    Review::new(claim).fire(event).ok()
}

#[test]
fn ranges_of_one_integer() {
    assert_eq!(decide(claim(), Score), Some(Approved));
    assert_eq!(decide(Claim { risk: 81, ..claim() }, Score), Some(Denied));
    assert_eq!(decide(Claim { appeals: 1, ..claim() }, Score), Some(Denied));
}

#[test]
fn the_order_of_two_subjects() {
    let offers = [1, 2, 3].map(|n| decide(Claim { appeals: 2, ..claim() }, Offer(n)));
    assert_eq!(offers, [Some(Approved), None, Some(Denied)]);
}

#[test]
fn variants_and_strings() {
    assert_eq!(
        [Tier::Paid, Tier::Free].map(|tier| decide(Claim { tier, ..claim() }, Route)),
        [Some(Approved), Some(Denied)]
    );
    let countries = ["SE", "DK"].map(|country| decide(Claim { country: country.into(), ..claim() }, Locate));
    assert_eq!(countries, [Some(Approved), Some(Denied)]);
}

struct Opcode;

impl Opcode {
    const READ: u8 = 1;
    const WRITE: u8 = 2;
}

state_machine! {
    machine Decoder { context: u8, initial: Idle, terminal: [Reading, Writing] }
    transitions {
        Idle + Decode => Reading { guard: *ctx == Opcode::READ }
        Idle + Decode => Writing { guard: *ctx == Opcode::WRITE }
    }
}

#[test]
fn associated_constants_of_another_type_are_told_apart() {
    assert_eq!(Decoder::next(DecoderState::Idle, &DecoderEvent::Decode, &2), Ok(DecoderState::Writing));
}
