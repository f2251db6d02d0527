//! `machine retry` and `machine purge`, which take many instances at once.

use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use machine_runtime::{Error, Filter, Status};

use super::list::{PARKED, Pages, check_state};
use super::operator::{Actor, Consent};
use super::show::headline;
use super::{Found, Machine, Scope, only, owner, time};
use crate::terminal::{self, counted};

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Retry {
    /// The instances' ids
    #[arg(value_name = "ID", group = "which", conflicts_with = "state")]
    ids: Vec<String>,
    /// Every parked instance of the machine
    #[arg(long, group = "which")]
    parked: bool,
    /// With --parked, only those in this state
    #[arg(long)]
    state: Option<String>,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Purge {
    /// The instances' ids
    #[arg(value_name = "ID", group = "which")]
    ids: Vec<String>,
    /// Every instance of the machine that finished at least this long ago, such as 90d
    #[arg(long, value_name = "AGE", value_parser = time::ago, group = "which")]
    finished: Option<SystemTime>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

type Targets<'a> = Vec<(&'a Machine, String)>;

impl Retry {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        let mut targets = named(&machines, &self.ids).await?;
        if self.parked {
            let machine = only(&machines)?;
            check_state(&machines, self.state.as_deref()).await?;
            let filter = self.state.iter().fold(Filter::default(), Filter::state);
            targets = matching(machine, &filter, PARKED).await?;
            if !targets.is_empty() {
                let count = counted(targets.len(), "parked instance");
                self.consent.ask(&[format!("{count} of {} will try again.", machine.name)])?;
            }
        }
        let retry = async |machine: &Machine, id: &str| self.actor.on(machine).retry(id).await;
        sweep(&self.scope, targets, ["retried", "will try again, as soon as an engine takes it up"], retry).await
    }
}

impl Purge {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        let (mut targets, mut lines) = (named(&machines, &self.ids).await?, Vec::new());
        for (machine, id) in &targets {
            // One that cannot be read is all the more likely to be purged.
            let found = Found::among(std::slice::from_ref(*machine), id).await;
            lines.push(found.map_or_else(|error| error.to_string(), |found| headline(&found)));
        }
        if let Some(time) = self.finished {
            let machine = only(&machines)?;
            targets = matching(machine, &Filter::default().updated_before(time), &[Status::Finished]).await?;
            lines.push(format!(
                "These are the instances of {} that finished before {}.",
                machine.name,
                time::absolute(time)
            ));
        }
        if !targets.is_empty() {
            let count = counted(targets.len(), "instance");
            lines.push(format!("{count} will be deleted for good, with journal, keys and mail. No undo is run."));
            self.consent.ask(&lines)?;
        }
        let purge = async |machine: &Machine, id: &str| machine.admin.purge(id).await;
        sweep(&self.scope, targets, ["purged", "was deleted"], purge).await
    }
}

/// All are looked up first, so that a mistyped id changes nothing.
async fn named<'a>(machines: &'a [Machine], ids: &[String]) -> Result<Targets<'a>> {
    let (mut targets, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for id in ids.iter().filter(|id| seen.insert(*id)) {
        targets.push((owner(machines, id).await?, id.clone()));
    }
    Ok(targets)
}

/// All are listed first, so that only those that were counted in the question are changed.
async fn matching<'a>(machine: &'a Machine, filter: &Filter, statuses: &[Status]) -> Result<Targets<'a>> {
    let (mut targets, mut pages) = (Vec::new(), Pages::new(machine, filter, statuses));
    while let Some(page) = pages.next(usize::MAX).await? {
        targets.extend(page.into_iter().map(|summary| (machine, summary.id)));
    }
    Ok(targets)
}

/// One instance that refuses does not hold up the rest, but a store that fails does.
async fn sweep(
    scope: &Scope,
    targets: Targets<'_>,
    [result, text]: [&str; 2],
    change: impl AsyncFn(&Machine, &str) -> Result<(), Error>,
) -> Result<ExitCode> {
    if targets.is_empty() {
        terminal::remark("no instance matches");
    }
    let mut refused = 0;
    for (machine, id) in &targets {
        match change(machine, id).await {
            Ok(()) => scope.done(machine, id, result, text)?,
            Err(error @ (Error::Store { .. } | Error::OutcomeUnknown { .. })) => return Err(error.into()),
            Err(error) if targets.len() == 1 => return Err(machine.explain(error)),
            Err(error) => {
                terminal::remark(&format!("error: {}", machine.explain(error)));
                refused += 1;
            }
        }
    }
    ensure!(refused == 0, "{refused} of {} could not be {result}", targets.len());
    Ok(ExitCode::SUCCESS)
}
