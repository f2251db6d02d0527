//! Requests about one instance. Contexts and payloads go as text, since JavaScript would round their numbers.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::{Query, State};
use machine_runtime::store::Timestamp;
use machine_runtime::{Activity, Entry, EntryKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::chart::Way;
use super::graphs::Subject;
use super::refusal::Answer;
use crate::extras::{Relations, family_json};
use crate::timeline::{self, Chapter};

const STEPS_A_PAGE: usize = 100;
const MOST_LETTERS: usize = 20;

pub(super) fn millis(time: SystemTime) -> i64 {
    Timestamp::from(time).millis()
}

#[derive(Deserialize)]
pub(super) struct InstanceQuery {
    machine: String,
    id: String,
}

pub(super) async fn instance(State(subject): State<Arc<Subject>>, Query(query): Query<InstanceQuery>) -> Answer {
    let admin = subject.admin(&query.machine)?;
    let id = &query.id;
    let (instance, inbox, relations) =
        tokio::try_join!(admin.get(id), admin.inbox(id, MOST_LETTERS), Relations::of(&admin, id))?;
    let activity = |activity: &Activity| {
        json!({
            "action": activity.action,
            "failures": activity.failures,
            "takeovers": activity.takeovers,
            "retry_at": activity.retry_at.map(millis),
            "leased_until": activity.leased_until.map(millis),
        })
    };
    let timers = instance.timers.iter();
    let timers =
        timers.map(|timer| json!({ "trigger": timer.trigger, "state": timer.state, "due": millis(timer.due) }));
    let inbox = inbox.iter().map(|mail| {
        json!({
            "event": mail.event,
            "payload": mail.payload.as_ref().map(|payload| payload.as_str()),
            "actor": mail.actor,
            "deferred": mail.deferred,
            "at": millis(mail.sent_at),
        })
    });
    Ok(Json(json!({
        "id": instance.id,
        "state": instance.state,
        "entering": instance.entering,
        "status": instance.status,
        "cause": instance.cause.map(|cause| cause.to_string()),
        "context": instance.ctx.as_str(),
        "version": instance.version,
        "step": instance.step,
        "created_at": millis(instance.created_at),
        "updated_at": millis(instance.updated_at),
        "active": instance.active,
        "activity": instance.activity.as_ref().map(activity),
        "activities": Vec::from_iter(instance.activities.iter().map(activity)),
        "timers": timers.collect::<Vec<_>>(),
        "effects": instance.effects,
        "inbox_len": instance.inbox_len,
        "inbox": inbox.collect::<Vec<_>>(),
        "indexes": Vec::from_iter(&relations.indexes),
        "family": family_json(&relations.family),
    })))
}

pub(super) async fn family(State(subject): State<Arc<Subject>>, Query(query): Query<InstanceQuery>) -> Answer {
    Ok(Json(family_json(&subject.admin(&query.machine)?.family(&query.id).await?)))
}

#[derive(Deserialize)]
pub(super) struct HistoryQuery {
    machine: String,
    id: String,
    /// The version on whose edges to put the entries.
    version: u32,
    before: Option<u64>,
    /// How many steps to go back.
    steps: Option<usize>,
}

pub(super) async fn history(State(subject): State<Arc<Subject>>, Query(query): Query<HistoryQuery>) -> Answer {
    let (admin, chart) = (subject.admin(&query.machine)?, subject.chart(&query.machine, query.version).await?);
    let before = |step| admin.history(&query.id).steps(..step);
    let entries = before(query.before.unwrap_or(u64::MAX)).last(query.steps.unwrap_or(STEPS_A_PAGE)).await?;
    let more = !before(entries.first().map_or(0, |entry| entry.step)).first(1).await?.is_empty();

    let edges = chart.edges();
    let line = |entry: &Entry| {
        let (event, target) = (entry.event.as_deref(), entry.target.as_deref());
        let way = Way { source: &entry.source, event, target, failure: entry.kind == EntryKind::Diverted };
        json!({
            "step": entry.step,
            "at": millis(entry.at),
            "kind": entry.kind,
            "source": entry.source,
            "target": target,
            "event": event,
            "payload": entry.payload.as_ref().map(|payload| payload.as_str()),
            "action": entry.action,
            "attempt": entry.attempt,
            "cause": entry.cause.as_ref().map(ToString::to_string),
            "version": entry.version,
            "actor": entry.actor,
            "edge": edges.get(&way).filter(|_| way.failure || entry.kind == EntryKind::Completed),
        })
    };
    Ok(Json(json!({
        "entries": entries.iter().map(line).collect::<Vec<_>>(),
        "chapters": timeline::chapters(&entries).iter().map(chapter).collect::<Vec<_>>(),
        "more": more,
        "trimmed": !more && entries.first().is_some_and(|first| first.step > 1),
    })))
}

fn chapter(chapter: &Chapter) -> Value {
    let first = chapter.first();
    let takes_mail = chapter.subject == timeline::Subject::Transition || first.kind == EntryKind::Dropped;
    json!({
        "heading": chapter.heading(),
        "notes": chapter.notes().collect::<Vec<_>>(),
        "at": millis(first.at),
        "first_step": first.step,
        "step": chapter.last().step,
        "unchanged_at": chapter.unchanged_at(),
        "consumes": first.event.as_ref().filter(|_| takes_mail),
        "actor": first.actor,
        "payload": chapter.entries.iter().find_map(|entry| Some(entry.payload.as_ref()?.as_str())),
    })
}

#[derive(Deserialize)]
pub(super) struct ContextQuery {
    machine: String,
    id: String,
    step: u64,
}

pub(super) async fn context(State(subject): State<Arc<Subject>>, Query(query): Query<ContextQuery>) -> Answer {
    Ok(Json(subject.admin(&query.machine)?.at_step(&query.id, query.step).await?.ctx.as_str().into()))
}
