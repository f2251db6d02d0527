//! `machine list --overdue`

use std::time::Duration;

use anyhow::Result;
use machine_runtime::admin::Overdue;
use serde_json::json;

use super::Machine;
use super::time::{self, Time};
use crate::terminal;

/// The most that a store is asked for.
const MOST: usize = 10_000;

/// Prints the instances whose work no engine has taken up for `age`, and says whether there are any.
pub(super) async fn list(machines: &[Machine], age: Duration, limit: usize, as_json: bool) -> Result<bool> {
    let (limit, mut found) = (limit.min(MOST), Vec::new());
    for Machine { name, admin } in machines {
        let overdue = admin.overdue(age, limit).await?;
        if overdue.len() == limit {
            terminal::remark(&format!("these are the {limit} of {name} that have waited longest; there may be more"));
        }
        found.extend(overdue.into_iter().map(|each| (name, each)));
    }
    if as_json {
        for (machine, Overdue { id, state, version, since, unreadable, .. }) in &found {
            terminal::json(&json!({
                "machine": machine,
                "id": id,
                "state": state,
                "version": version,
                "due_since": Time(*since),
                "unreadable": unreadable,
            }))?;
        }
    } else if !found.is_empty() {
        let row = |(machine, each): &(&String, Overdue)| {
            let (due, why) = (time::relative(each.since), each.unreadable.clone().unwrap_or_default());
            [(*machine).clone(), each.id.clone(), each.state.clone(), each.version.to_string(), due, why]
        };
        let headings = ["MACHINE", "ID", "STATE", "VERSION", "DUE", "UNREADABLE"];
        terminal::table(headings, &Vec::from_iter(found.iter().map(row)))?;
        terminal::remark("no engine has taken these up; is one running that has their version, and can read them?");
    }
    Ok(!found.is_empty())
}
