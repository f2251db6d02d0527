//! The life of a loan application.

use machine_runtime::{ActionResult, Step, state_machine};
use serde::{Deserialize, Serialize};

/// The sums of one application.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Funds {
    pub requested: u64,
    pub reserved: u64,
    pub paid_out: u64,
}

state_machine! {
    /// A loan application, from submission to funding.
    pub durable machine Loan {
        context: Funds,
        initial: Submitted,
        terminal: [Funded, Declined, Cancelled],
    }

    #[derive(Clone, Copy)]
    events { PartlySubmit, Preaccept, Accept, Finalize, Approve, Register, Activate, Decline, Cancel }

    states {
        // These three come in any order, and together fund the loan.
        Finalized {
            regions {
                Approval { initial: Unapproved, terminal: [Approved], states { Unapproved, Approved } }
                Registration { initial: Unregistered, terminal: [Registered], states { Unregistered, Registered } }
                Activation { initial: Inactive, terminal: [Activated], states { Inactive, Activated } }
            }
        }
        Funded { entry: [pay_out, settle] }
    }

    actions {
        reserve_funds { undo: release_funds }
    }

    transitions {
        Submitted + PartlySubmit => PartlySubmitted,
        PartlySubmitted + Preaccept => Preaccepted,
        Preaccepted + Accept => Accepted { action: reserve_funds }
        Accepted + Finalize => Finalized,

        Unapproved + Approve => Approved,
        Unregistered + Register => Registered,
        Inactive + Activate => Activated,
        Finalized + done => Funded,

        _ except Submitted + Decline => Declined { action: rollback }
        _ except Submitted + Cancel => Cancelled { action: rollback }
    }

    rules { needs(pay_out, reserve_funds), never_twice(pay_out), clean(Declined), clean(Cancelled) }
}

/// Keeps the books in the context. A real lender would call its ledger here.
pub struct Lender;

impl LoanActions for Lender {
    async fn reserve_funds(&self, step: &mut Step<Loan>) -> ActionResult {
        step.ctx.reserved = step.ctx.requested;
        Ok(())
    }

    async fn release_funds(&self, step: &mut Step<Loan>) -> ActionResult {
        step.ctx.reserved = 0;
        Ok(())
    }

    async fn pay_out(&self, step: &mut Step<Loan>) -> ActionResult {
        step.ctx.paid_out = std::mem::take(&mut step.ctx.reserved);
        Ok(())
    }
}
