//! A risk check on a payment: a decision node, a text message with retries, and a wait with a timeout.
//!
//! It runs on the test kit, whose clock skips the waits. In a service, use `RiskCheck::engine(store, ..).start()`.

use std::time::Duration;

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Cause, Listener, Step, Transition, state_machine};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Payment {
    score: u8,
    phone: String,
    /// Drawn before the instance is created, so that each attempt at the text sends the same one.
    code: u32,
    wrong_codes: u8,
}

state_machine! {
    /// Lets a payment through, blocks it, or asks its owner for a code first.
    durable machine RiskCheck {
        context: Payment,
        initial: Scoring,
        terminal: [Approved, Blocked],
    }

    events { Answer { code: u32 }, Clear, Block }

    actions {
        hold_funds { undo: release_funds }
        send_code { timeout: 5s, retries: 2, backoff: exponential(10s) }
    }

    states {
        Scoring { entry: hold_funds }
        Approved { entry: [capture_funds, settle] }
        Blocked { entry: rollback }
    }

    transitions {
        // A decision node. The compiler checks that each score has exactly one row.
        Scoring => Approved { guard: ctx.score < 30 }
        Scoring => Texting { guard: ctx.score >= 30 && ctx.score < 80 }
        Scoring => Blocked { guard: ctx.score >= 80 }

        // An action node.
        Texting => AwaitingCode { action: send_code, error_state: Review }

        // An event node. `=> _` stays, so a wrong code does not restart the five minutes.
        AwaitingCode + Answer { code } => Approved { guard: *code == ctx.code, priority: 1 }
        AwaitingCode + Answer { .. } => _ { guard: ctx.wrong_codes < 2, priority: 2, action: count_wrong_code }
        AwaitingCode + Answer { .. } => Blocked { guard: else }
        AwaitingCode + after(5min) => Blocked,

        Review + Clear => Approved,
        Review + Block => Blocked,
    }

    rules { needs(capture_funds, hold_funds), never_twice(send_code), clean(Blocked) }
}

struct Services;

impl RiskCheckActions for Services {
    async fn hold_funds(&self, _: &mut Step<RiskCheck>) -> ActionResult {
        println!("     bank: hold the funds");
        Ok(())
    }

    async fn release_funds(&self, _: &mut Step<RiskCheck>) -> ActionResult {
        println!("     bank: release the funds");
        Ok(())
    }

    async fn capture_funds(&self, _: &mut Step<RiskCheck>) -> ActionResult {
        println!("     bank: capture the funds");
        Ok(())
    }

    async fn send_code(&self, step: &mut Step<RiskCheck>) -> ActionResult {
        let gets_through = match step.ctx.phone.as_str() {
            "flaky" => step.attempt() > 1,
            phone => phone != "dead",
        };
        println!("     sms: attempt {} {}", step.attempt(), if gets_through { "is delivered" } else { "fails" });
        if gets_through { Ok(()) } else { Err("the carrier does not answer".into()) }
    }

    async fn count_wrong_code(&self, step: &mut Step<RiskCheck>) -> ActionResult {
        step.ctx.wrong_codes += 1;
        println!("     wrong codes: {}", step.ctx.wrong_codes);
        Ok(())
    }
}

struct Narrator;

impl Listener<RiskCheck> for Narrator {
    fn on_success(&self, transition: &Transition<'_, RiskCheck>) {
        let trigger = transition.trigger.map(|trigger| format!(" + {trigger}")).unwrap_or_default();
        if transition.source != transition.target {
            println!("   {}{trigger} -> {}", transition.source, transition.target);
        }
    }

    fn on_failure_state(&self, transition: &Transition<'_, RiskCheck>, cause: &Cause) {
        println!("   {} -> {}, because {cause}", transition.source, transition.target);
    }
}

const CODE: u32 = 481_516;

fn payment(score: u8, phone: &str) -> Payment {
    Payment { score, phone: phone.into(), code: CODE, wrong_codes: 0 }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let kit = TestKit::new();
    let checks = kit.start(|store| RiskCheck::engine(store, Services).listener(Narrator)).await?;

    println!("1. A low score goes straight through.");
    checks.create("low", payment(10, "good")).await?;

    println!("\n2. A middling score needs a code. The first text fails, and the first answer is wrong.");
    checks.create("middling", payment(50, "flaky")).await?;
    kit.advance(Duration::from_mins(1)).await;
    checks.fire("middling", RiskCheckEvent::Answer { code: 111_111 }).await?;
    checks.fire("middling", RiskCheckEvent::Answer { code: CODE }).await?;

    println!("\n3. Nobody answers for five minutes.");
    checks.create("silent", payment(50, "good")).await?;
    kit.advance(Duration::from_mins(5)).await;

    println!("\n4. Somebody guesses.");
    checks.create("guessed", payment(50, "good")).await?;
    for code in [1, 2, 3] {
        checks.fire("guessed", RiskCheckEvent::Answer { code }).await?;
    }

    println!("\n5. No text gets through, so a person decides.");
    checks.create("unreachable", payment(50, "dead")).await?;
    kit.advance(Duration::from_mins(2)).await;
    checks.fire("unreachable", RiskCheckEvent::Clear).actor("reviewer").await?;
    Ok(())
}
