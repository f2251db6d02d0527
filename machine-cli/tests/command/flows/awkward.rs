// To review:
// - the flow: "owner" is left out; it was "payments"
// - node "self": "huge" is passed as JSON text, in `huge`
// - node "self": "tags" is passed as JSON text, in `tags`
// - the `retryPolicy` of node "self": "jitter" is left out; it was 0.2
// - node "begin": "position" is left out; it was {"x":10,"y":20}
// - node "rollback": `timeout` is left out, since -1 is not a number of milliseconds from 1 to a hundred years
// - edge "second" is left out: an instance takes one edge, and edge "first" comes first with no condition
// - node "3-d secure": its edges get new priorities, by those given and then by the file's order
// - the path "order.total" is one flat field, `order_total`
// - edge "code\"}": the condition "true } compile_error!(\"condition\"); {" is left out, since it tests no field; `takes_code` stands in for it
// - node "self" is the state `NodeSelf`
// - node "审核" is the state `Node`
// - node "审核": if no condition holds, the instance ends in `NodeUnmatched`
// - node "3-d secure" is the state `Node3DSecure`
// - node "Err" is the state `Err2`

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What the flow's conditions read. The types are guessed from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlowOptionContext {
    #[serde(rename = "order.total")]
    pub order_total: i64,
    #[serde(rename = "type")]
    pub field_type: String,
    pub vip: bool,
    pub rate: f64,
    // Stands in for "true } compile_error!(\"condition\"); {".
    pub takes_code: bool,
    pub tries: i64,
    pub limit: i64,
}

state_machine! {
    pub durable machine FlowOption {
        context: FlowOptionContext,
        initial: Begin,
        terminal: [NodeUnmatched, Err, Err2, CloneDone],
        name: "Option",
        versions: 3..=3,
    }

    states {
        NodeSelf { label: "\"} compile_error!(\"label\"); /* \u{1b}[2J\u{202e}" }
        Begin { label: "प्रारंभ, it's" }
        Node { label: "审核" }
        Node3DSecure { label: "3-d secure", timeout: 90s }
        Err2 { label: "Err" }
    }

    actions {
        node_self(ctx: bool, huge: String, setting_step: f64, tags: String, setting_type: String) {
            timeout: 1500ms,
            retries: 2,
            backoff: fixed(250ms),
        }
    }

    transitions {
        NodeSelf => NodeSelfDecision {
            action: node_self(true, "18446744073709551616".to_owned(), 1.5, "[1,2]".to_owned(), "a\"b\\".to_owned()),
        }
        NodeSelfDecision => Node { guard: ctx.order_total > 100 && !(ctx.field_type == "gift" || ctx.vip), id: "big" }
        NodeSelfDecision => Node3DSecure { guard: else, id: "fallback" }
        Begin => NodeSelf { id: "in" }
        Node => Rollback { guard: ctx.rate > 0.5, priority: 7, id: "high" }
        Node => Clone { guard: ctx.rate <= 0.0, priority: 9, id: "low" }
        Node => NodeUnmatched { guard: else }
        Rollback => Err2 { action: run_rollback, id: "first" }
        Node3DSecure + Node3DSecure => Err { guard: ctx.takes_code, priority: 1, id: "code\"}" }
        Node3DSecure + Node3DSecure => Begin { guard: ctx.tries < ctx.limit, priority: 2, id: "again" }
        Clone => CloneDone { action: clone }
    }
}
