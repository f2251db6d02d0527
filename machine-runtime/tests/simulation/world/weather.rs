//! Which faults a seed has, and how often. Each seed leaves most kinds out, so that the rest get to go deep.

use fastrand::Rng;

/// Chances in a thousand.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    // At each call on the store, or each leg of one.
    pub refusal: u32,
    pub lost_request: u32,
    pub lost_answer: u32,
    pub late_write: u32,
    pub stall: u32,
    pub torn_load: u32,
    pub lock_failure: u32,
    pub crash: u32,
    // At each run of an action.
    pub slow_action: u32,
    pub stuck_action: u32,
    pub failed_action: u32,
    pub failed_undo: u32,
    pub listener_panic: u32,
    // At each call of a client.
    pub outage: u32,
    pub pause: u32,
    pub stop: u32,
    pub clock_step: u32,
    pub dropped_call: u32,
    pub operator: u32,
    pub purge: u32,
    pub reading: u32,
    pub flood: u32,
    /// An event goes by mail, beyond the usual share that do.
    pub mail: u32,
}

impl Weather {
    pub fn new(rng: &mut Rng) -> Self {
        let kinds_in_ten = rng.u32(1..=6);
        let mut up_to = |most: u32| if rng.u32(..10) < kinds_in_ten { rng.u32(most / 4..=most) } else { 0 };
        Self {
            refusal: up_to(150),
            lost_request: up_to(100),
            lost_answer: up_to(200),
            late_write: up_to(150),
            stall: up_to(60),
            torn_load: up_to(500),
            lock_failure: up_to(800),
            crash: up_to(30),
            slow_action: up_to(300),
            failed_action: up_to(400).max(up_to(400)),
            failed_undo: up_to(900),
            listener_panic: up_to(100),
            outage: up_to(150),
            pause: up_to(250),
            stop: up_to(200),
            clock_step: up_to(300),
            dropped_call: up_to(400),
            operator: up_to(300),
            purge: up_to(300),
            reading: up_to(400),
            ..Self::default()
        }
    }

    /// Nothing is wrong with the engines or the store, so nothing excuses a delay. Instances are slow and fail a lot.
    pub fn crowded(rng: &mut Rng) -> Self {
        let (stuck_action, failed_action, flood) = (rng.u32(200..700), rng.u32(..500), rng.u32(..15));
        Self { stuck_action, failed_action, flood, mail: 800, ..Self::default() }
    }
}
