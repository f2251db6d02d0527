//! `machine send`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use machine_runtime::definition::Definition;
use machine_runtime::{Json, Status};

use super::operator::{Actor, Consent};
use super::show::{signature, takes};
use super::{Found, Scope, active_states, payload};
use crate::terminal::{self, choices};

#[derive(Args)]
pub struct SendEvent {
    /// The instance's id
    id: String,
    /// The event's name
    event: String,
    /// Its payload as JSON: 5 for Pay(u32), [1, 2] for two fields, {"by": "Kim"} for named ones
    #[arg(allow_negative_numbers = true)]
    payload: Option<String>,
    /// Makes the command safe to repeat: a key sends its event once
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

impl SendEvent {
    pub async fn run(self) -> Result<ExitCode> {
        let found = Found::among(&self.scope.machines().await?, &self.id).await?;
        let (definition, instance, name) = (found.definition().await?, &found.instance, &self.event);
        let event = self.event(&definition)?;
        let is_at_rest = instance.cause.is_none() && instance.activity.is_none() && instance.inbox_len == 0;
        let fits = takes(&definition, instance, name)
            || active_states(&definition, instance).any(|state| state.defer.contains(name));
        // A repeat under the same key finds the instance moved on, and must still succeed.
        if (is_at_rest || instance.status == Status::Finished) && !fits && self.key.is_none() {
            let (title, state) = (found.title(), &instance.state);
            self.consent.ask(&[format!("{title} is in {state}, which has no row for {name}: it would be dropped.")])?;
        }
        if self.actor.on(&found.machine).send(&self.id, event, self.key.as_deref()).await?.duplicate {
            self.scope.done(&found.machine, &self.id, "duplicate", "already had this key; nothing was sent")?;
        } else {
            self.scope.done(
                &found.machine,
                &self.id,
                "sent",
                &format!("has {name} in its inbox, for an engine to apply"),
            )?;
            if instance.status.is_parked() {
                terminal::remark("it is parked, so its mail waits until you retry, skip or move it");
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The event as serde writes its enum.
    fn event(&self, definition: &Definition) -> Result<Json> {
        let name = &self.event;
        let declared = definition.events.iter().find(|event| event.name == *name).with_context(|| {
            let known: Vec<_> = definition.events.iter().map(|event| event.name.as_str()).collect();
            format!(
                "version {} of {} has no event `{name}`; {}",
                definition.version,
                definition.machine,
                choices(name, &known)
            )
        })?;
        let (quoted, signature) = (serde_json::to_string(name)?, signature(name, &declared.payload));
        let text = match &self.payload {
            None if declared.payload.is_empty() => quoted,
            None => bail!("{signature} needs its payload, as JSON after the name"),
            Some(_) if declared.payload.is_empty() => bail!("{name} takes no payload"),
            Some(text) => {
                let hint = || format!("the payload of {signature} is not JSON (a string needs quotes: '\"text\"')");
                let json = crate::json::compact(text.parse::<Json>().with_context(hint)?.as_str());
                if let Some(doubt) = payload::doubt(&declared.payload, &json) {
                    self.consent.ask(&[format!("No engine could read this payload of {signature}: {doubt}.")])?;
                }
                format!("{{{quoted}:{json}}}")
            }
        };
        Ok(text.parse()?)
    }
}
