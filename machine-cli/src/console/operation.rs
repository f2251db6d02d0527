//! The one request that changes anything.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::graphs::Subject;
use super::refusal::{Answer, Refusal};

#[derive(Deserialize)]
pub(super) struct Operation {
    machine: String,
    id: String,
    #[serde(flatten)]
    command: Command,
}

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Command {
    Retry { only_at_step: Option<u64> },
    Skip { step: u64 },
    Move { step: u64, state: String },
    Send { event: String, payload: Option<String>, key: Option<String> },
}

pub(super) async fn operate(State(subject): State<Arc<Subject>>, Json(operation): Json<Operation>) -> Answer {
    let (admin, id) = (subject.admin(&operation.machine)?, &operation.id);
    // A dialog can stay open for minutes, and its answer holds only for the instance as it was shown.
    if let Command::Retry { only_at_step: Some(step) } | Command::Skip { step } | Command::Move { step, .. } =
        operation.command
        && admin.get(id).await?.step != step
    {
        return Err(Refusal(StatusCode::CONFLICT, "nothing was changed: the instance has moved on meanwhile".into()));
    }
    match operation.command {
        Command::Retry { .. } => admin.retry(id).await?,
        Command::Skip { .. } => admin.skip(id).await?,
        Command::Move { state, .. } => admin.move_to(id, &state).await?,
        Command::Send { event, payload, key } => {
            let unfit = |error| Refusal(StatusCode::BAD_REQUEST, format!("the payload is not JSON: {error}"));
            let parse = |text: String| text.parse::<machine_runtime::Json>().map_err(unfit);
            let (name, payload) = (json!(event), payload.map(parse).transpose()?);
            let event = parse(payload.map_or(name.to_string(), |payload| format!("{{{name}:{payload}}}")))?;
            admin.send(id, event, key.as_deref()).await?;
        }
    }
    Ok(Json(json!({})))
}
