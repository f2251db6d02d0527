//! `machine skip` and `machine move`, which change the course of one instance.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use machine_runtime::Status;

use super::operator::{Actor, Consent};
use super::show::headline;
use super::{Found, Scope, lineage, places};
use crate::terminal::choices;

#[derive(Args)]
pub struct Skip {
    /// The parked instance's id
    id: String,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
pub struct Move {
    /// The instance's id
    id: String,
    /// The state to put it in
    state: String,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

impl Skip {
    pub async fn run(self) -> Result<ExitCode> {
        let found = Found::among(&self.scope.machines().await?, &self.id).await?;
        ensure!(
            found.instance.status.is_parked(),
            "{}; only a parked instance has something to skip",
            headline(&found)
        );
        confirm(&self.consent, &found, vec!["It will go on as if that had succeeded.".into()]).await?;
        self.actor.on(&found.machine).skip(&self.id).await.map_err(|error| found.machine.explain(error))?;
        self.scope.done(
            &found.machine,
            &self.id,
            "skipped",
            "will go on without it, as soon as an engine takes it up",
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Move {
    pub async fn run(self) -> Result<ExitCode> {
        let found = Found::among(&self.scope.machines().await?, &self.id).await?;
        let (definition, instance, state) = (found.definition().await?, &found.instance, &self.state);
        ensure!(instance.status != Status::Finished, "{}, and cannot be moved", headline(&found));
        let known: Vec<_> = places(&definition).collect();
        ensure!(known.contains(&&**state), "{} cannot be in `{state}`; {}", found.title(), choices(state, &known));

        let mut effects = vec![format!("It will be put in {state}, with no exit, entry or undo run.")];
        let around: Vec<_> = lineage(&definition, state).collect();
        let regions = around.iter().flat_map(|state| &state.regions);
        for region in regions.filter(|&region| around.iter().all(|state| state.name != *region)) {
            effects.push(format!(
                "The region {region} starts from its first state, even if it has run its actions before."
            ));
        }
        if !instance.effects.is_empty() {
            effects.push(format!("These stay in effect: {}.", instance.effects.join(", ")));
        }
        if definition.states.iter().any(|each| each.name == *state && each.terminal) {
            effects.push(format!("{state} is terminal, so it can never be moved again."));
        }
        confirm(&self.consent, &found, effects).await?;
        self.actor.on(&found.machine).move_to(&self.id, state).await.map_err(|error| found.machine.explain(error))?;
        self.scope.done(&found.machine, &self.id, "moved", &format!("was moved from {} to {state}", instance.state))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A question can stay open for minutes, and the answer holds only for the instance as it was shown.
async fn confirm(consent: &Consent, found: &Found, mut lines: Vec<String>) -> Result<()> {
    lines.insert(0, headline(found));
    consent.ask(&lines)?;
    let now = found.machine.admin.get(&found.instance.id).await?;
    ensure!(now.step == found.instance.step, "nothing was changed: {} has moved on meanwhile", found.title());
    Ok(())
}
