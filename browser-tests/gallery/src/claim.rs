//! Thirty states.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What a claim knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClaimData {
    /// What is claimed.
    pub amount: u64,
    /// How likely it is to be fraud, in percent.
    pub risk: u8,
    /// Whether the policy covers it.
    pub covered: bool,
}

state_machine! {
    /// An insurance claim.
    pub durable machine Claim {
        context: ClaimData,
        initial: Reported,
        terminal: [Closed, Denied, Withdrawn, Lapsed, Referred],
    }

    actions {
        transfer { timeout: 30s }
    }

    transitions {
        Reported + Submit => CheckingPolicy,
        Reported + after(30d) => Lapsed,
        CheckingPolicy => Scoring { guard: ctx.covered, fail_state: Rejected }
        Scoring => Triage { action: score, error_state: ManualTriage }
        Triage => FastTrack { guard: ctx.risk < 20 }
        Triage => AwaitingPapers { guard: else }
        Triage => Investigating { guard: ctx.risk > 80 }
        ManualTriage + Assign => AwaitingPapers,
        AwaitingPapers + Upload => CheckingPapers,
        AwaitingPapers + after(14d) => Reminded,
        Reminded + Upload => CheckingPapers,
        Reminded + after(14d) => Lapsed,
        CheckingPapers + Incomplete => AwaitingPapers,
        CheckingPapers + Complete => Inspecting,
        Investigating + Clear => Inspecting,
        Investigating + Suspect => FraudReview,
        FraudReview + Clear => Inspecting,
        FraudReview + Confirm => Referred,
        Inspecting + Report => Estimating,
        Estimating => Offered { guard: ctx.amount <= 10_000 }
        Estimating => SeniorReview { guard: else }
        SeniorReview + Approve => Offered,
        SeniorReview + Reject => Rejected,
        FastTrack => Offered { action: price }
        Offered + Accept => Paying,
        Offered + Dispute => Negotiating,
        Negotiating + Revise => Offered,
        Negotiating + Escalate => Arbitration,
        Arbitration + Award => Paying,
        Arbitration + Dismiss => Denied,
        Rejected + Appeal => Appealed,
        Rejected + after(60d) => Denied,
        Appealed + Uphold => Denied,
        Appealed + Overturn => Arbitration,
        Paying => Paid { action: transfer, error_state: PaymentFailed, timeout_state: Reconciling }
        PaymentFailed + NewAccount => Paying,
        Reconciling + Found => Paid,
        Reconciling + Lost => PaymentFailed,
        Paid + Recover => Recovering,
        Paid + after(90d) => Closed,
        Recovering + Sue => Litigating,
        Recovering | Litigating + Recovered => Closed,
        _ except Paid | Recovering | Litigating + Withdraw => Withdrawn,
    }
}
