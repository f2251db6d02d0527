//! What a machine has beside its instances: indexes, feeds, and mail that waits for a value.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use machine_runtime::admin::{EarlyMail, FeedLag, IndexStatus};
use serde::Deserialize;
use serde_json::json;

use super::graphs::Subject;
use super::instance::millis;
use super::refusal::Answer;
use crate::extras::unless_absent;

const MOST_LETTERS: usize = 5;

#[derive(Deserialize)]
pub(super) struct BacklogQuery {
    machine: String,
}

pub(super) async fn backlog(State(subject): State<Arc<Subject>>, Query(query): Query<BacklogQuery>) -> Answer {
    let admin = subject.admin(&query.machine)?;
    let (indexes, feeds, letters) = tokio::join!(admin.indexes(), admin.feeds(), admin.early_mail(MOST_LETTERS));
    let index = |IndexStatus { name, incomplete, .. }| json!({ "name": name, "incomplete": incomplete });
    let feed = |FeedLag { name, changes, behind, .. }| json!({ "name": name, "changes": changes, "behind": behind.as_secs_f64() * 1000.0 });
    let letter = |EarlyMail { index, value, mail, .. }| json!({ "index": index, "value": value, "event": mail.event, "at": millis(mail.sent_at) });
    Ok(Json(json!({
        "indexes": Vec::from_iter(unless_absent(indexes)?.into_iter().map(index)),
        "feeds": Vec::from_iter(unless_absent(feeds)?.into_iter().map(feed)),
        "early_mail": Vec::from_iter(unless_absent(letters)?.into_iter().map(letter)),
    })))
}
