//! `machine indexes`, and finding instances by an index.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use machine_runtime::Filter;
use machine_runtime::admin::{EarlyMail, IndexStatus};
use serde_json::json;

use super::time::{self, Time};
use super::{Found, Machine, Scope};
use crate::extras::unless_absent;
use crate::terminal::{self, choices};

/// The most that a store is asked for.
const MOST_LETTERS: usize = 10_000;

#[derive(Args)]
pub struct Indexes {
    /// List the letters that wait for an instance to take their value instead
    #[arg(long)]
    mail: bool,
    /// Have the running engines go through all instances, and put their values right
    #[arg(long, conflicts_with = "mail")]
    refill: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Indexes {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        if self.mail {
            return self.list_mail(&machines).await;
        }
        let mut found = Vec::new();
        for machine in &machines {
            if self.refill && !unless_absent(machine.admin.indexes().await)?.is_empty() {
                machine.admin.refill_indexes().await?;
            }
            found.extend(unless_absent(machine.admin.indexes().await)?.into_iter().map(|index| (&machine.name, index)));
        }
        let mut rows = Vec::new();
        for (machine, IndexStatus { name, text, unique, incomplete, .. }) in found {
            if self.scope.json {
                terminal::json(&json!({
                    "machine": machine, "index": name, "text": text, "unique": unique, "incomplete": incomplete,
                }))?;
            } else {
                let unique = if unique { "yes" } else { "no" };
                rows.push([machine.clone(), name, text, unique.into(), incomplete.unwrap_or_default()]);
            }
        }
        self.scope.table(["MACHINE", "INDEX", "EXPRESSION", "UNIQUE", "INCOMPLETE"], &rows, "there is no index")
    }

    async fn list_mail(&self, machines: &[Machine]) -> Result<ExitCode> {
        let mut rows = Vec::new();
        for Machine { name, admin } in machines {
            let letters = unless_absent(admin.early_mail(MOST_LETTERS).await)?;
            if letters.len() == MOST_LETTERS {
                terminal::remark(&format!("these are {MOST_LETTERS} of the letters for {name}; there may be more"));
            }
            for EarlyMail { index, value, mail, .. } in letters {
                if self.scope.json {
                    terminal::json(&json!({
                        "machine": name, "index": index, "value": value, "event": mail.event, "key": mail.key,
                        "sent_at": Time(mail.sent_at),
                    }))?;
                } else {
                    rows.push([name.clone(), index, value, mail.event, time::relative(mail.sent_at)]);
                }
            }
        }
        self.scope.table(["MACHINE", "INDEX", "VALUE", "EVENT", "SENT"], &rows, "no letter waits for a value")
    }
}

/// An argument such as `customer=7`.
pub(super) fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE, such as customer=7")?;
    Ok((name.into(), value.into()))
}

/// Those of the machines that have an index of this name. Never none.
pub(super) async fn having(machines: Vec<Machine>, index: &str) -> Result<Vec<Machine>> {
    let (mut having, mut known) = (Vec::new(), Vec::new());
    for machine in machines {
        let names: Vec<_> = unless_absent(machine.admin.indexes().await)?.into_iter().map(|it| it.name).collect();
        having.extend(names.iter().any(|name| name == index).then_some(machine));
        known.extend(names);
    }
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    ensure!(!having.is_empty(), "there is no index `{index}`; {}", choices(index, &known));
    Ok(having)
}

/// The one instance that has this value.
pub(super) async fn find(machines: Vec<Machine>, index: &str, value: &str) -> Result<Found> {
    let mut found = Vec::new();
    for machine in having(machines, index).await? {
        let page = machine.admin.list(&Filter::default().index(index, value), None, 2).await?;
        found.extend(page.into_iter().map(|line| (machine.clone(), line.id)));
    }
    if found.len() > 1 {
        bail!("several instances have {value:?} in `{index}`; `machine list --index` lists them");
    }
    let (machine, id) = found.pop().with_context(|| format!("no instance has {value:?} in `{index}`"))?;
    Found::among(&[machine], &id).await
}
