//! `machine show`

use std::io;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use machine_runtime::admin::WaitingMail;
use machine_runtime::definition::{Definition, Trigger};
use machine_runtime::store::Count;
use machine_runtime::{Activity, Instance, Json, Status};
use serde::Serialize;
use serde_json::{Value, json};

use super::time::{self, Time};
use super::{Found, Scope, active_states, history, indexes};
use crate::extras::{Relations, family_json};
use crate::json::{compact, indented};
use crate::terminal::{self, counted};

const LETTERS: usize = 20;
const STEPS: usize = 5;
/// Work that has waited this long is not just behind a busy engine or a clock that is off.
const OVERDUE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Show {
    /// The instance's id
    id: String,
    /// Take ID to be a value in this index, and show the instance that has it
    #[arg(long, value_name = "NAME")]
    index: Option<String>,
    /// As this step of its history left it
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    #[command(flatten)]
    scope: Scope,
}

/// A `Value` would round the large numbers of a context or payload, so they go beside it.
#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    facts: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    inbox: Option<Vec<Letter<'a>>>,
    context: &'a Json,
}

#[derive(Serialize)]
struct Letter<'a> {
    event: &'a str,
    payload: Option<&'a Json>,
    key: &'a str,
    actor: Option<&'a str>,
    sent_at: Time,
    deferred: bool,
}

impl Show {
    pub async fn run(self) -> Result<ExitCode> {
        let machines = self.scope.machines().await?;
        let found = match &self.index {
            Some(index) => indexes::find(machines, index, &self.id).await?,
            None => Found::among(&machines, &self.id).await?,
        };
        let (admin, id) = (&found.machine.admin, &found.instance.id);
        if let Some(step) = self.step {
            self.past(&found, step).await?;
        } else if self.scope.json {
            terminal::json(&report(&found, &Relations::of(admin, id).await?, &admin.inbox(id, usize::MAX).await?))?;
        } else {
            let inbox = admin.inbox(id, LETTERS).await?;
            describe(&found, &found.definition().await?, &Relations::of(admin, id).await?, &inbox)?;
            terminal::line("")?;
            history::print(&admin.history(id).last(STEPS).await?)?;
            advice(&found, &inbox).into_iter().try_for_each(terminal::lines)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn past(&self, found: &Found, step: u64) -> Result<()> {
        let past = found.machine.admin.at_step(&found.instance.id, step).await?;
        if self.scope.json {
            let facts = json!({
                "machine": found.machine.name,
                "id": found.instance.id,
                "state": past.state,
                "active": past.active,
                "entering": past.entering,
                "status": past.status,
                "version": past.version,
                "step": past.step,
                "updated_at": Time(past.at),
            });
            return Ok(terminal::json(&Report { facts, inbox: None, context: &past.ctx })?);
        }
        terminal::line(&format!("{} after step {step}", found.title()))?;
        field("state", &state(&past.state, past.entering.as_deref()))?;
        regions(&past.state, &past.active)?;
        field("status", past.status.as_str())?;
        field("version", &past.version.to_string())?;
        field("changed", &time::both(past.at))?;
        Ok(context(&past.ctx)?)
    }
}

fn regions(state: &str, active: &[String]) -> io::Result<()> {
    if active == [state] { Ok(()) } else { field("regions", &active.join(", ")) }
}

fn describe(found: &Found, definition: &Definition, relations: &Relations, inbox: &[WaitingMail]) -> io::Result<()> {
    let instance = &found.instance;
    terminal::line(&headline(found))?;
    field("state", &state(&instance.state, instance.entering.as_deref()))?;
    regions(&instance.state, &instance.active)?;
    field("status", instance.status.as_str())?;
    field("version", &instance.version.to_string())?;
    field("created", &time::both(instance.created_at))?;
    field("changed", &time::both(instance.updated_at))?;
    describe_relations(relations)?;
    instance.activities.iter().try_for_each(|each| field("action", &activity(each)))?;
    for timer in &instance.timers {
        field("timer", &format!("{} of {}, due {}", timer.trigger, timer.state, time::both(timer.due)))?;
    }
    for mail in inbox {
        let event = mail.payload.as_ref().map_or(mail.event.clone(), |payload| history::brief(payload.as_str()));
        let actor = mail.actor.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default();
        let deferred = if mail.deferred { ", deferred" } else { "" };
        field("mail", &format!("{event}, sent {}{actor}{deferred}", time::relative(mail.sent_at)))?;
    }
    if let more @ 1.. = (instance.inbox_len as usize).saturating_sub(inbox.len()) {
        field("mail", &format!("and {more} more"))?;
    }
    field("in effect", &instance.effects.join(", "))?;
    if instance.status == Status::Running && instance.entering.is_none() {
        let events = definition.events.iter().filter(|event| takes(definition, instance, &event.name));
        let events: Vec<_> = events.map(|event| signature(&event.name, &event.payload)).collect();
        field("takes", &events.join(", "))?;
    }
    context(&instance.ctx)
}

fn describe_relations(Relations { indexes, family }: &Relations) -> io::Result<()> {
    for (index, values) in indexes {
        values.iter().try_for_each(|value| field("index", &format!("{index}={value}")))?;
    }
    family.parent.iter().try_for_each(|parent| field("parent", &format!("{} {:?}", parent.machine, parent.id)))?;
    for children in &family.children {
        let count = |count: &Count| {
            let parked = if count.status.is_parked() { "parked " } else { "" };
            format!("{} {parked}in {}", count.instances, count.state)
        };
        let counts: Vec<_> = children.counts.iter().map(count).collect();
        field("children", &format!("{}: {}", children.machine, counts.join(", ")))?;
    }
    Ok(())
}

/// What the instance is doing, in a sentence.
pub(super) fn headline(found: &Found) -> String {
    let (title, instance, state) = (found.title(), &found.instance, &found.instance.state);
    match (&instance.cause, &instance.activity) {
        (Some(cause), _) => format!("{title} is parked in {state}: {cause}"),
        _ if instance.status == Status::Finished => format!("{title} has finished in {state}"),
        (_, Some(Activity { action, retry_at: Some(_), .. })) => format!("{title} waits to try `{action}` again"),
        (_, Some(Activity { action, .. })) => format!("{title} is at the action `{action}`"),
        _ => format!("{title} is in {state}"),
    }
}

/// Whether a state that the instance is in has a row for the event.
pub(super) fn takes(definition: &Definition, instance: &Instance<String, Json>, event: &str) -> bool {
    let mut rows = definition.rows.iter().filter(|row| matches!(&row.trigger, Trigger::Event(name) if name == event));
    rows.any(|row| active_states(definition, instance).any(|state| state.name == row.source))
}

/// `Pay(u32)` or `Confirm { by: String }`
pub(super) fn signature(name: &str, payload: &str) -> String {
    format!("{name}{}{}", if payload.trim().starts_with('{') { " " } else { "" }, payload.trim())
}

fn state(state: &str, entering: Option<&str>) -> String {
    entering.map_or(state.into(), |target| format!("{state}, on its way to {target}"))
}

fn activity(activity: &Activity) -> String {
    let parts = [
        Some(activity.action.clone()),
        (activity.failures > 0).then(|| counted(activity.failures, "failed attempt")),
        (activity.takeovers > 0).then(|| counted(activity.takeovers, "takeover")),
        activity.leased_until.map(|end| format!("leased until {}", time::both(end))),
        activity.retry_at.map(|next| format!("next attempt {}", time::both(next))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn advice(Found { instance, .. }: &Found, inbox: &[WaitingMail]) -> Option<&'static str> {
    if instance.status.is_parked() {
        return Some("\nIt waits for you: `machine retry`, `machine skip` or `machine move`.");
    }
    // Timers and mail are held while an action is under way.
    let due: Vec<SystemTime> = match &instance.activity {
        Some(activity) => activity.leased_until.into_iter().chain(activity.retry_at).collect(),
        None => {
            let mail = inbox.iter().filter(|mail| !mail.deferred).map(|mail| mail.sent_at);
            instance.timers.iter().map(|timer| timer.due).chain(mail).collect()
        }
    };
    let is_overdue = due.iter().any(|time| time.elapsed().is_ok_and(|late| late > OVERDUE));
    is_overdue.then_some("\nIts work is overdue. Is an engine running that has this version?")
}

fn field(name: &str, value: &str) -> io::Result<()> {
    if value.is_empty() { Ok(()) } else { terminal::line(&format!("  {name:10} {value}")) }
}

fn context(context: &Json) -> io::Result<()> {
    const WIDTH: usize = 100;
    let text = Some(compact(context.as_str())).filter(|text| text.len() <= WIDTH);
    let text = text.unwrap_or_else(|| indented(context.as_str()));
    text.lines().enumerate().try_for_each(|(index, line)| field(if index == 0 { "context" } else { "" }, line))
}

fn report<'a>(Found { machine, instance }: &'a Found, relations: &Relations, inbox: &'a [WaitingMail]) -> Report<'a> {
    let activity = |activity: &Activity| {
        json!({
            "action": activity.action,
            "failures": activity.failures,
            "takeovers": activity.takeovers,
            "leased_until": activity.leased_until.map(Time),
            "retry_at": activity.retry_at.map(Time),
        })
    };
    let timers = instance.timers.iter();
    let timers = timers.map(|timer| json!({ "state": timer.state, "trigger": timer.trigger, "due": Time(timer.due) }));
    let facts = json!({
        "machine": machine.name,
        "id": instance.id,
        "state": instance.state,
        "entering": instance.entering,
        "status": instance.status,
        "cause": instance.cause,
        "version": instance.version,
        "step": instance.step,
        "created_at": Time(instance.created_at),
        "updated_at": Time(instance.updated_at),
        "active": instance.active,
        "activity": instance.activity.as_ref().map(activity),
        "activities": Vec::from_iter(instance.activities.iter().map(activity)),
        "timers": timers.collect::<Vec<_>>(),
        "effects": instance.effects,
        "indexes": relations.indexes,
        "family": family_json(&relations.family),
    });
    let letters = inbox.iter().map(|mail| Letter {
        event: &mail.event,
        payload: mail.payload.as_ref(),
        key: &mail.key,
        actor: mail.actor.as_deref(),
        sent_at: Time(mail.sent_at),
        deferred: mail.deferred,
    });
    Report { facts, inbox: Some(letters.collect()), context: &instance.ctx }
}
