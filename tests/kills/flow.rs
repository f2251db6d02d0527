//! A transfer, which has each kind of work that a crash can cut short: actions, an undo, a timer, and mail both ways.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

pub const ACCOUNTS: usize = 10;
/// The bank refuses to credit this account.
pub const CLOSED_ACCOUNT: usize = 0;
pub const BRANCHES: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payment {
    pub number: usize,
    pub from: usize,
    pub to: usize,
    pub amount: i64,
    /// The key of each action that has completed.
    pub keys: Vec<String>,
}

impl Payment {
    pub fn numbered(number: usize) -> Self {
        let mut dice = fastrand::Rng::with_seed(number as u64);
        let (from, to, amount) = (dice.usize(..ACCOUNTS), dice.usize(..ACCOUNTS), dice.i64(1..1000));
        Self { number, from, to, amount, keys: Vec::new() }
    }

    pub fn bounces(&self) -> bool {
        self.to == CLOSED_ACCOUNT
    }
}

state_machine! {
    pub durable machine Transfer {
        context: Payment,
        initial: New,
        terminal: [Closed],
    }

    actions { debit { undo: refund } }

    transitions {
        New + Begin => Debited { action: debit }
        Debited => Paid { action: credit, fail_state: Bounced }
        Bounced => Refunded { action: refund }
        Paid | Refunded + Confirm => Clearing,
        Clearing + after(20ms) => Closed { action: report }
    }
}

state_machine! {
    /// Its journal lists the transfers that reported to it.
    pub durable machine Branch {
        initial: Open,
        terminal: [],
    }

    events { Report(usize) }

    transitions {
        Open + Report(_) => _,
    }
}
