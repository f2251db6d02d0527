// To review:
// - the `retryPolicy` of node "send_sms" gives no `delay`, so 100ms is assumed

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What the flow's conditions read. The types are guessed from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RiskCheckContext {
    #[serde(rename = "riskScore")]
    pub risk_score: i64,
}

state_machine! {
    pub durable machine RiskCheck {
        context: RiskCheckContext,
        initial: ScoreUser,
        terminal: [SendAlertDone, AllowDone],
        name: "risk_check",
    }

    states {
        ScoreUser { label: "计算风险分" }
        CheckUser { label: "判断风险等级" }
        SendAlert { label: "发送告警" }
        SendSms { label: "发送验证短信" }
        AwaitCode { label: "等待验证码", timeout: 5min }
        Allow { label: "放行" }
    }

    actions {
        score_user { timeout: 2s }
        send_sms(provider: String, template_id: String) { timeout: 5s, retries: 3, backoff: exponential(100ms) }
    }

    transitions {
        ScoreUser => CheckUser { action: score_user, id: "e1" }
        CheckUser => SendAlert { guard: ctx.risk_score > 80, priority: 1, id: "e2" }
        CheckUser => SendSms { guard: ctx.risk_score > 40, priority: 2, id: "e3" }
        CheckUser => Allow { guard: else, id: "e4" }
        SendAlert => SendAlertDone { action: send_alert }
        SendSms => AwaitCode { action: send_sms("acme".to_owned(), "SMS_001".to_owned()), id: "e5" }
        AwaitCode + AwaitCode => Allow { id: "e6" }
        Allow => AllowDone { action: allow }
    }
}
