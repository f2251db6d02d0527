//! `machine list`

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use machine_runtime::{Filter, Status, Summary};
use serde_json::json;

use super::time::{self, Time};
use super::{Machine, Scope, indexes, only, overdue, owner, places};
use crate::terminal::{self, choices};

/// How many instances are read, and aligned, at a time.
const PAGE: usize = 1000;

#[derive(Args)]
pub struct List {
    /// Only those that wait for an operator: the failed and the timed out
    #[arg(long, conflicts_with = "status")]
    parked: bool,
    /// Only those with this status
    #[arg(long, ignore_case = true)]
    status: Option<StatusName>,
    /// Only those in this state
    #[arg(long)]
    state: Option<String>,
    /// Only those on this version
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Only those that have not changed for this long, such as 2h
    #[arg(long, value_name = "AGE", value_parser = time::ago)]
    idle: Option<SystemTime>,
    /// Only those with this value in an index, such as customer=7; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = indexes::name_and_value)]
    index: Vec<(String, String)>,
    /// Only the children of this instance; --machine then names its machine
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Start after this id
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    /// How many of each machine [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// No limit
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Count them by version, state and status instead
    #[arg(long, conflicts_with_all = ["idle", "index", "parent", "after", "limit"])]
    count: bool,
    /// Only those with work that no engine has taken up for this long, longest first
    #[arg(long, value_name = "AGE", value_parser = time::age, num_args = 0..=1, default_missing_value = "30s")]
    #[arg(conflicts_with_all = ["parked", "status", "state", "version", "idle", "index", "parent", "after", "count"])]
    overdue: Option<Duration>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum StatusName {
    Running,
    Finished,
    Failed,
    TimedOut,
    Parked,
}

pub(super) const PARKED: &[Status] = &[Status::Failed, Status::TimedOut];

impl List {
    pub async fn run(self) -> Result<ExitCode> {
        let (mut machines, mut parent) = (self.scope.machines().await?, None);
        if let Some(id) = &self.parent {
            let owner = owner(&machines, id).await?.clone();
            let (store, family) = (self.scope.database.open().await?, owner.admin.family(id).await?);
            machines = family.children.into_iter().map(|children| Machine::new(&store, children.machine)).collect();
            if machines.is_empty() {
                terminal::remark(&format!("{} has no children", owner.title(id)));
                return Ok(ExitCode::SUCCESS);
            }
            parent = Some((owner, id.as_str()));
        }
        for (index, _) in &self.index {
            machines = indexes::having(machines, index).await?;
        }
        check_state(&machines, self.state.as_deref()).await?;
        if self.after.is_some() {
            only(&machines)?;
        }
        let mut any = false;
        if let Some(age) = self.overdue {
            any = overdue::list(&machines, age, self.limit(), self.scope.json).await?;
        } else {
            for machine in &machines {
                let parent = parent.as_ref().map(|(machine, id)| (machine, *id));
                any |=
                    if self.count { self.count(machine, any).await? } else { self.list(machine, parent, any).await? };
            }
        }
        if !any && !self.scope.json {
            terminal::remark("no instance matches");
        }
        Ok(ExitCode::SUCCESS)
    }

    /// A script that got only some would not notice.
    fn limit(&self) -> usize {
        self.limit.map_or(if self.all || self.scope.json { usize::MAX } else { 50 }, NonZeroUsize::get)
    }

    /// Empty for any status.
    fn statuses(&self) -> &'static [Status] {
        match if self.parked { Some(StatusName::Parked) } else { self.status } {
            None => &[],
            Some(StatusName::Running) => &[Status::Running],
            Some(StatusName::Finished) => &[Status::Finished],
            Some(StatusName::Failed) => &[Status::Failed],
            Some(StatusName::TimedOut) => &[Status::TimedOut],
            Some(StatusName::Parked) => PARKED,
        }
    }

    /// Says whether it printed anything.
    async fn list(&self, machine: &Machine, parent: Option<(&Machine, &str)>, is_later: bool) -> Result<bool> {
        let mut filter = self.index.iter().fold(Filter::default(), |filter, (name, value)| filter.index(name, value));
        (filter.state, filter.version) = (self.state.clone(), self.version);
        filter.updated_before = self.idle.map(Into::into);
        let mut pages = Pages { after: self.after.clone(), parent, ..Pages::new(machine, &filter, self.statuses()) };
        let limit = self.limit();
        let mut shown = 0;
        while let Some(page) = pages.next(limit - shown).await? {
            self.print(machine, &page, is_later || shown > 0)?;
            shown += page.len();
        }
        if shown == limit && !self.scope.json && pages.next(1).await?.is_some() {
            terminal::remark(&format!("these are the first {limit} of {}; --all lists the rest", machine.name));
        }
        Ok(shown > 0)
    }

    fn print(&self, machine: &Machine, page: &[Summary], is_later: bool) -> std::io::Result<()> {
        if self.scope.json {
            return page.iter().try_for_each(|each| {
                terminal::json(&json!({
                    "machine": machine.name,
                    "id": each.id,
                    "state": each.state,
                    "entering": each.entering,
                    "status": each.status,
                    "version": each.version,
                    "created_at": Time(each.created_at),
                    "updated_at": Time(each.updated_at),
                }))
            });
        }
        let row = |each: &Summary| {
            let state = each.entering.as_ref().map_or(each.state.clone(), |next| format!("{} => {next}", each.state));
            let (status, version) = (each.status.to_string(), each.version.to_string());
            [machine.name.clone(), each.id.clone(), state, status, version, time::relative(each.updated_at)]
        };
        gap(is_later)?;
        terminal::table(
            ["MACHINE", "ID", "STATE", "STATUS", "VERSION", "CHANGED"],
            &Vec::from_iter(page.iter().map(row)),
        )
    }

    async fn count(&self, machine: &Machine, is_later: bool) -> Result<bool> {
        let (mut counts, statuses) = (machine.admin.counts().await?, self.statuses());
        // Otherwise an instance with regions would be counted more than once.
        if self.state.is_some() {
            counts.extend(machine.admin.active_counts().await?);
        }
        counts.retain(|count| {
            count.instances > 0
                && (statuses.is_empty() || statuses.contains(&count.status))
                && self.state.as_ref().is_none_or(|state| *state == count.state)
                && self.version.is_none_or(|version| version == count.version)
        });
        let mut rows = Vec::new();
        for count in &counts {
            let (name, version, state, status) = (&machine.name, count.version, &count.state, count.status);
            if self.scope.json {
                terminal::json(&json!({
                    "machine": name, "version": version, "state": state, "status": status, "instances": count.instances,
                }))?;
            } else {
                let instances = count.instances.to_string();
                rows.push([name.clone(), version.to_string(), state.clone(), status.to_string(), instances]);
            }
        }
        if !rows.is_empty() {
            gap(is_later)?;
            terminal::table(["MACHINE", "VERSION", "STATE", "STATUS", "INSTANCES"], &rows)?;
        }
        Ok(!counts.is_empty())
    }
}

fn gap(is_wanted: bool) -> std::io::Result<()> {
    if is_wanted { terminal::line("") } else { Ok(()) }
}

/// A mistyped state must not pass for one that is empty.
pub(super) async fn check_state(machines: &[Machine], state: Option<&str>) -> Result<()> {
    let Some(state) = state else { return Ok(()) };
    let mut known = Vec::new();
    for machine in machines {
        let versions = machine.admin.versions().await?;
        known.extend(versions.iter().flat_map(|version| places(&version.definition)).map(String::from));
    }
    let mut known: Vec<_> = known.iter().map(String::as_str).collect();
    known.sort_unstable();
    known.dedup();
    ensure!(known.contains(&state), "no instance can be in `{state}`; {}", choices(state, &known));
    Ok(())
}

/// The instances that match, by ascending id.
pub(super) struct Pages<'a> {
    machine: &'a Machine,
    filters: Vec<Filter>,
    after: Option<String>,
    /// The instance whose children they must be.
    parent: Option<(&'a Machine, &'a str)>,
}

impl<'a> Pages<'a> {
    pub fn new(machine: &'a Machine, filter: &Filter, statuses: &[Status]) -> Self {
        let each = statuses.iter().map(|&status| filter.clone().status(status));
        let filters = if statuses.is_empty() { vec![filter.clone()] } else { each.collect() };
        Self { machine, filters, after: None, parent: None }
    }

    pub async fn next(&mut self, limit: usize) -> Result<Option<Vec<Summary>>> {
        let (mut page, limit) = (Vec::new(), limit.min(PAGE));
        for filter in self.filters.iter().filter(|_| limit > 0) {
            let (machine, after) = (self.machine, self.after.as_deref());
            page.extend(match self.parent {
                Some((parent, id)) => parent.admin.children(id, &machine.name, filter, after, limit).await?,
                None => machine.admin.list(filter, after, limit).await?,
            });
        }
        page.sort_by(|first, second| first.id.cmp(&second.id));
        page.dedup_by(|first, second| first.id == second.id);
        page.truncate(limit);
        let Some(last) = page.last() else { return Ok(None) };
        self.after = Some(last.id.clone());
        Ok(Some(page))
    }
}
