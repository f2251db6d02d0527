//! `machine history`

use std::io;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use heck::ToSnakeCase;
use machine_runtime::Entry;
use serde::Serialize;

use super::time::{self, Time};
use super::{Scope, owner};
use crate::timeline::{self, Chapter, Heading, Note};
use crate::{json, terminal};

/// How many steps are read, and aligned, at a time.
const PAGE: usize = 1000;

#[derive(Args)]
pub struct History {
    /// The instance's id
    id: String,
    /// Only the last N steps
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<NonZeroUsize>,
    /// Group the entries by transition, as the console does
    #[arg(long, conflicts_with = "json")]
    timeline: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Line<'a> {
    step: u64,
    at: Time,
    #[serde(flatten)]
    entry: &'a Entry,
}

impl History {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        let admin = &owner(&machines, &self.id).await?.admin;
        let history = || admin.history(&self.id);
        if self.timeline {
            let entries = self.last.map_or_else(history, |steps| history().last(steps.get())).await?;
            timeline::chapters(&entries).iter().try_for_each(tell)?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut entries = self.last.map_or_else(|| history().first(PAGE), |steps| history().last(steps.get())).await?;
        while let Some(step) = entries.last().map(|entry| entry.step) {
            if self.scope.json {
                let mut lines = entries.iter().map(|entry| Line { step: entry.step, at: Time(entry.at), entry });
                lines.try_for_each(|line| terminal::json(&line))?;
            } else {
                print(&entries)?;
            }
            if self.last.is_some() {
                break;
            }
            entries = history().steps(step.saturating_add(1)..).first(PAGE).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn print(entries: &[Entry]) -> io::Result<()> {
    let row = |entry: &Entry| {
        let what = format!("{:?}", entry.kind).to_snake_case().replace('_', " ");
        let event = entry.event.as_ref().map(|event| format!(" + {event}")).unwrap_or_default();
        let target = entry.target.as_ref().map(|target| format!(" => {target}")).unwrap_or_default();
        let details = [
            entry.cause.as_ref().map(ToString::to_string).or_else(|| entry.action.clone()),
            entry.attempt.filter(|&attempt| attempt > 1 || entry.cause.is_some()).map(|n| format!("attempt {n}")),
            entry.version.map(|version| format!("version {version}")),
            entry.payload.as_ref().map(|payload| brief(payload.as_str())),
            entry.row.as_ref().map(|id| format!("row {id}")),
            entry.actor.as_ref().map(|actor| format!("by {actor}")),
        ];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join("; ");
        [entry.step.to_string(), time::absolute(entry.at), what, format!("{}{event}{target}", entry.source), details]
    };
    terminal::table(["STEP", "TIME", "WHAT", "WHERE", "DETAILS"], &Vec::from_iter(entries.iter().map(row)))
}

fn tell(chapter: &Chapter) -> io::Result<()> {
    let (first, Heading { title, way, cause, .. }) = (chapter.first(), chapter.heading());
    let because = |cause: Option<String>| cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    let actor = first.actor.as_ref().map(|actor| format!(" (by {actor})")).unwrap_or_default();
    terminal::line(&format!("{}  {title}, {way}{actor}{}", time::absolute(first.at), because(cause)))?;
    chapter.notes().try_for_each(|Note { text, attempt, cause, .. }| {
        let attempt = attempt.map(|attempt| format!(" (attempt {attempt})")).unwrap_or_default();
        terminal::line(&format!("    {text}{attempt}{}", because(cause)))
    })
}

/// The start of a payload, which may be a megabyte long. `--json` has the rest.
pub(super) fn brief(payload: &str) -> String {
    const LONGEST: usize = 200;
    let text = json::compact(payload);
    text.char_indices().nth(LONGEST).map(|(end, _)| format!("{}…", &text[..end])).unwrap_or(text)
}
