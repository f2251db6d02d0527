//! `machine diff`: what an engine built from NEW would make of a store that holds OLD.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use machine_graph::print;
use machine_runtime::Status;
use machine_runtime::admin::Admin;
use machine_runtime::definition::Definition;
use machine_runtime::store::Count;
use serde::Serialize;

use super::origin::{Machine, Origin};
use crate::database::Tables;
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct Diff {
    /// What runs now: a source file or folder, exported JSON, or a database
    old: String,
    /// What is to be deployed, in any of the same forms
    new: String,
    /// Compare only this machine of NEW
    #[arg(long, short, value_name = "NAME")]
    machine: Option<String>,
    /// Print each version as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: Tables,
}

/// What becomes of one version.
#[derive(Serialize)]
struct Finding<'a> {
    machine: &'a str,
    version: u32,
    change: Change,
    verdict: Verdict,
    summary: String,
    lines: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    Unchanged,
    Changed,
    Added,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Starts,
    Warns,
    /// It depends on instances, which only a database has.
    Unknown,
    Refuses,
}

impl Diff {
    pub async fn run(self) -> Result<ExitCode> {
        let (old, new) = (Origin::read(&self.old, &self.tables).await?, Origin::read(&self.new, &self.tables).await?);
        let chosen = self.machine.as_deref().map(|name| new.choose(Some(name))).transpose()?;
        // A database never holds a plain machine.
        let has_store = old.store.is_some() || new.store.is_some();
        let all = old.machines.iter().chain(&new.machines).filter(|machine| !has_store || machine.is_durable());
        let names: BTreeSet<_> = chosen
            .map_or_else(|| all.collect(), |one| vec![one])
            .into_iter()
            .map(|machine| &machine.stored_name)
            .collect();

        let (mut findings, mut has_engine) = (Vec::new(), false);
        for name in names {
            let after = if chosen.is_some() { chosen } else { stored_as(&new, name, None)? };
            let before = stored_as(&old, name, after)?;
            let counts = match &old.store {
                Some(store) => Some(Admin::new(store.clone(), name).counts().await?),
                None => None,
            };
            has_engine |= after.is_some_and(Machine::is_durable);
            findings.extend(Pair { name, before, after, counts }.findings());
        }

        let verdict = findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Starts);
        if self.json {
            findings.iter().try_for_each(terminal::json)?;
        } else {
            for Finding { machine, version, summary, lines, .. } in &findings {
                terminal::line(&format!("{machine}, version {version}: {summary}"))?;
                lines.iter().try_for_each(|line| terminal::line(&format!("  {line}")))?;
            }
            terminal::lines(if has_engine { verdict.text() } else { "\nNo engine runs a machine of NEW." })?;
        }
        Ok(if verdict == Verdict::Refuses { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Among several of one stored name, the one in the same module as `like`.
fn stored_as<'a>(origin: &'a Origin, name: &str, like: Option<&Machine>) -> Result<Option<&'a Machine>> {
    let all: Vec<_> = origin.machines.iter().filter(|machine| machine.stored_name == name).collect();
    let alike: Vec<_> = all.iter().filter(|machine| like.is_some_and(|like| like.name() == machine.name())).collect();
    match (&*all, &*alike) {
        ([], _) => Ok(None),
        ([only], _) | (_, &[only]) => Ok(Some(only)),
        _ => Err(origin.ambiguity(&all)),
    }
}

impl Verdict {
    fn text(self) -> &'static str {
        match self {
            Self::Starts => "\nAn engine would start.",
            Self::Warns => "\nAn engine would start, with a warning.",
            Self::Unknown => {
                "\nAn engine would start only if no unfinished instance is on a dropped version. To find out, give the \
                 database as OLD."
            }
            Self::Refuses => {
                "\nAn engine would refuse to start. Keep each published version as it was, for as long as it has \
                 unfinished instances,\nand put the change in a new one, with `versions:` in the header and on the rows."
            }
        }
    }
}

/// One machine on both sides.
struct Pair<'a> {
    name: &'a str,
    before: Option<&'a Machine>,
    after: Option<&'a Machine>,
    /// Those of OLD, if it is a database.
    counts: Option<Vec<Count>>,
}

impl<'a> Pair<'a> {
    fn findings(&self) -> Vec<Finding<'a>> {
        let [old, new] = [self.before, self.after].map(|side| side.map_or(&[][..], |machine| &machine.versions));
        let numbers: BTreeSet<_> = old.iter().chain(new).map(|definition| definition.version).collect();
        let finding = |version| match [old, new].map(|side| side.iter().find(|each| each.version == version)) {
            [Some(old), Some(new)] => self.kept(old, new),
            [None, Some(added)] => self.added(
                added,
                new.iter().chain(old).filter(|each| each.version < version).max_by_key(|each| each.version),
            ),
            [_, None] => self.removed(version, new.first()),
        };
        numbers.into_iter().map(finding).collect()
    }

    fn finding(&self, version: u32, change: Change, verdict: Verdict, summary: &str) -> Finding<'a> {
        let verdict = if self.after.is_some_and(Machine::is_durable) { verdict } else { Verdict::Starts };
        Finding { machine: self.name, version, change, verdict, summary: summary.into(), lines: Vec::new() }
    }

    fn kept(&self, old: &Definition, new: &Definition) -> Finding<'a> {
        let (difference, lines) = (old.difference(new), changes(old, new));
        let (verdict, summary) = if lines.is_empty() {
            return self.finding(new.version, Change::Unchanged, Verdict::Starts, "unchanged");
        } else if self.before.is_some_and(|machine| machine.drafts.contains(&old.version)) {
            (Verdict::Starts, "the draft is replaced")
        } else if !difference.structure.is_empty() {
            (Verdict::Refuses, "its structure has changed")
        } else if !difference.expressions.is_empty() {
            (Verdict::Warns, "expressions have changed")
        } else {
            (Verdict::Starts, "settings have changed")
        };
        Finding { lines, ..self.finding(new.version, Change::Changed, verdict, summary) }
    }

    fn added(&self, new: &Definition, previous: Option<&Definition>) -> Finding<'a> {
        let lines = previous.map(|old| changes(old, new)).unwrap_or_default();
        let summary = match previous {
            None => "new".into(),
            Some(old) if lines.is_empty() => format!("new, and the same as version {}", old.version),
            Some(old) => format!("new; against version {}:", old.version),
        };
        Finding { lines, ..self.finding(new.version, Change::Added, Verdict::Starts, &summary) }
    }

    fn removed(&self, version: u32, oldest_kept: Option<&Definition>) -> Finding<'a> {
        let is_unfinished = |count: &&Count| count.version == version && count.status != Status::Finished;
        let unfinished = self.counts.as_ref().map(|all| all.iter().filter(is_unfinished).map(|count| count.instances));
        let (verdict, summary) = match (oldest_kept, unfinished.map(Iterator::sum::<u64>)) {
            (None, Some(left @ 1..)) => {
                let left = counted(left, "unfinished instance");
                (Verdict::Starts, format!("NEW does not have this machine, which has {left}"))
            }
            (None, _) => (Verdict::Starts, "NEW does not have this machine".into()),
            (Some(kept), _) if kept.version < version => (Verdict::Starts, "left to a newer program".into()),
            (_, None) => (Verdict::Unknown, "dropped".into()),
            (_, Some(0)) => (Verdict::Starts, "dropped, with no unfinished instance".into()),
            (_, Some(left)) => (Verdict::Refuses, format!("dropped, with {}", counted(left, "unfinished instance"))),
        };
        self.finding(version, Change::Removed, verdict, &summary)
    }
}

fn changes(old: &Definition, new: &Definition) -> Vec<String> {
    let (difference, before, after) = (old.difference(new), settings(old), settings(new));
    let removed = before.difference(&after).map(|line| format!("- {line}"));
    let mut settings: Vec<_> = removed.chain(after.difference(&before).map(|line| format!("+ {line}"))).collect();
    // Each setting's old value goes just above its new one.
    settings.sort_by_cached_key(|line| line[1..].split(':').next().map(String::from));
    [difference.structure, difference.expressions, settings].concat()
}

/// What a definition holds, and an engine does not compare.
fn settings(definition: &Definition) -> BTreeSet<String> {
    let timeout = |millis: i64| format!("timeout: {}", print::duration(Duration::from_millis(millis.unsigned_abs())));
    let states = definition.states.iter().flat_map(|state| {
        let label = state.label.as_ref().map(|label| format!("label: {label:?}"));
        let options = [label, state.timeout_ms.map(timeout), state.external.then(|| "external: true".into())];
        options.into_iter().flatten().map(move |option| format!("state {} {{ {option} }}", state.name))
    });
    let actions = definition.actions.iter().flat_map(|action| {
        let options = [action.timeout_ms.map(timeout), action.retries.map(|retries| format!("retries: {retries}"))];
        options.into_iter().flatten().map(move |option| format!("action {} {{ {option} }}", action.name))
    });
    let ids = definition.rows.iter().filter_map(|row| {
        let trigger = row.trigger.text().map(|text| format!(" + {text}")).unwrap_or_default();
        let target = row.target.as_deref().unwrap_or("_");
        Some(format!("{}{trigger} => {target} {{ id: {:?} }}", row.source, row.id.as_ref()?))
    });
    states.chain(actions).chain(ids).collect()
}
