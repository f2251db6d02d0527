//! An expense approval with daily reminders, an escalation, and two versions that run side by side.
//!
//! It runs on the test kit, whose clock skips the days. In a service, use `Approval::engine(store, ..).start()`.

use std::time::{Duration, SystemTime};

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Step, state_machine};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Expense {
    amount: u64,
}

#[derive(Debug, Serialize, Deserialize)]
enum Approver {
    Manager,
    Director,
    Finance,
}

state_machine! {
    /// An expense claim. Since version 2, finance must agree to a large one as well.
    durable machine Approval {
        context: Expense,
        initial: WithManager,
        terminal: [Paid, Rejected],
        versions: 1..=2,
    }

    events { Approve, Reject }

    states {
        // A parent's timers run on while its child is left and entered again.
        WithManager { initial: Asked, entry: [earmark, ask(Approver::Manager)], states { Asked } }
        WithDirector { entry: ask(Approver::Director) }
        WithFinance { versions: 2.., entry: ask(Approver::Finance) }
        Paid { entry: [pay, settle] }
        Rejected { entry: rollback }
    }

    actions {
        earmark { undo: free_budget }
        ask(whom: Approver) { retries: 5 }
    }

    transitions {
        // Entering a state again restarts its own timer, which makes the reminder daily.
        Asked + after(1d) => Asked { action: remind }
        WithManager + after(60h) => WithDirector,
        WithDirector + after(7d) => Rejected,

        WithManager | WithDirector + Approve => Paid { versions: ..=1 }
        WithManager | WithDirector + Approve => Paid { versions: 2.., guard: ctx.amount <= 1000 }
        WithManager | WithDirector + Approve => WithFinance { versions: 2.., guard: ctx.amount > 1000 }
        WithFinance + Approve => Paid { versions: 2.. }

        _ + Reject => Rejected,
    }

    // Each version is proved on its own.
    rules { needs(pay, earmark), never_twice(earmark), clean(Rejected) }
}

struct Office {
    opened: SystemTime,
}

impl Office {
    fn say(&self, step: &Step<Approval>, what: &str) -> ActionResult {
        let days = step.now().duration_since(self.opened)?.div_duration_f64(DAY);
        println!("   day {days:>4.1}  {}: {what}", step.id());
        Ok(())
    }
}

impl ApprovalActions for Office {
    async fn earmark(&self, step: &mut Step<Approval>) -> ActionResult {
        self.say(step, &format!("earmark ${}", step.ctx.amount))
    }

    async fn free_budget(&self, step: &mut Step<Approval>) -> ActionResult {
        self.say(step, &format!("free ${}", step.ctx.amount))
    }

    async fn ask(&self, step: &mut Step<Approval>, whom: Approver) -> ActionResult {
        self.say(step, &format!("ask {whom:?}"))
    }

    async fn remind(&self, step: &mut Step<Approval>) -> ActionResult {
        self.say(step, "remind Manager")
    }

    async fn pay(&self, step: &mut Step<Approval>) -> ActionResult {
        self.say(step, &format!("pay ${}", step.ctx.amount))
    }
}

const DAY: Duration = Duration::from_hours(24);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let kit = TestKit::new();
    let office = Office { opened: kit.now() };
    // Version 2 is deployed as a draft: new claims take version 1 until it is published.
    let claims = kit.start(|store| Approval::engine(store, office).draft(2)).await?;

    println!("1. Nobody answers: two reminders, an escalation, and at last a rejection.");
    claims.create("taxi", Expense { amount: 40 }).await?;
    kit.advance(10 * DAY).await;

    println!("\n2. One large claim is made before version 2 is published, and one after.");
    claims.create("laptop", Expense { amount: 2000 }).await?;
    claims.publish(2).await?;
    claims.create("server", Expense { amount: 2000 }).await?;

    println!("\n3. The manager approves both, and each follows its own version.");
    for id in ["laptop", "server"] {
        claims.fire(id, ApprovalEvent::Approve).actor("manager").await?;
    }
    kit.advance(DAY).await;
    claims.fire("server", ApprovalEvent::Approve).actor("finance").await?;

    println!("\n4. The journal says who approved.");
    for id in ["taxi", "laptop", "server"] {
        let claim = claims.get(id).await?;
        let history = claims.history(id).await?;
        let moves = history.iter().filter(|entry| entry.entered().is_some());
        let approvers: Vec<_> = moves.filter_map(|entry| entry.actor.as_deref()).collect();
        println!("   {id}: {} on version {}, approved by {approvers:?}", claim.state, claim.version);
    }
    Ok(())
}
