//! The engine's metrics. No label holds an id or an error's text, so their number is bounded by the table.

#![cfg_attr(not(feature = "metrics"), allow(unused_variables))]

use std::borrow::Cow;
use std::time::Duration;

use tokio::time::Instant;

use super::admin::FeedLag;
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::graph::Graph;
use crate::store::Status;

/// The reasons why an instance is not served.
pub(super) const UNKNOWN_VERSION: &str = "unknown_version";
pub(super) const UNREADABLE: &str = "unreadable";

/// Calls a macro of the `metrics` facade, or nothing without the feature. Each release of the facade has a recorder of
/// its own, and nothing tells an exporter that it listens to the wrong one, so both releases in use are called.
macro_rules! facade {
    ($($call:tt)*) => {{
        #[cfg(feature = "metrics")]
        {
            use ::metrics as facade;
            facade::$($call)*;
        }
        #[cfg(feature = "metrics")]
        {
            use ::metrics_024 as facade;
            facade::$($call)*;
        }
    }};
}

macro_rules! emit {
    ($kind:ident $name:literal { $($label:ident: $value:expr),* } $($call:tt)*) => {
        facade!($kind!($name $(, stringify!($label) => $value)*)$($call)*)
    };
}

#[cfg(feature = "metrics")]
fn describe() {
    for (name, description) in [
        ("machine_transitions_total", "Transitions, by result: success, failure, timeout or rejected."),
        ("machine_guard_rejections_total", "Rejected transitions, by the first guard that did not hold."),
        ("machine_compensations_total", "Undos that completed (success) or gave up (failure)."),
        ("machine_retries_total", "Failed attempts at an action or undo that another attempt follows."),
        ("machine_takeovers_total", "Actions taken over from an engine whose lease ran out."),
        ("machine_conflicts_total", "Calls turned away because their instance was busy."),
        ("machine_dropped_mail_total", "Letters that were dropped, for any cause."),
        ("machine_expired_mail_total", "Letters that no instance took the value of within their lifetime."),
        ("machine_feed_failures_total", "Times that a feed's handler failed."),
        ("machine_parked_total", "Times that an instance was parked."),
    ] {
        facade!(describe_counter!(name, facade::Unit::Count, description));
    }
    for (name, description) in [
        ("machine_transition_duration_seconds", "Time that a transition took in this process, with its commits."),
        ("machine_compensation_duration_seconds", "Time that the last attempt at an undo took, with its commit."),
        ("machine_timer_lag_seconds", "Time from a timer's deadline until an engine took it up."),
    ] {
        facade!(describe_histogram!(name, facade::Unit::Seconds, description));
    }
    for (name, description) in [
        ("machine_parked_instances", "Parked instances in the whole store, up to 1,000 a status."),
        ("machine_unserved_instances", "Instances that no running program can serve, by reason."),
        ("machine_feed_changes", "Changes that wait for a feed's handler, in the whole store."),
        ("machine_saturated", "1 while work of this kind has waited over two seconds for its turn."),
    ] {
        facade!(describe_gauge!(name, facade::Unit::Count, description));
    }
    facade!(describe_gauge!("machine_feed_lag_seconds", facade::Unit::Seconds, "Age of a feed's oldest change."));
}

/// Describes the metrics, and starts the counters of rare events at zero. A series that is born at 1 shows no
/// increase, so an alert would miss the first failure, which may be the only one.
pub(super) fn register(graph: &'static Graph) {
    #[cfg(feature = "metrics")]
    describe();
    let machine = graph.name;
    emit!(counter "machine_conflicts_total" { machine: machine }.increment(0));
    emit!(counter "machine_dropped_mail_total" { machine: machine }.increment(0));
    emit!(counter "machine_parked_total" { machine: machine }.increment(0));
    if graph.indexes.iter().any(|index| index.unique) {
        expired_mail(machine, 0);
    }
    unserved(machine, UNREADABLE, 0);
    unserved(machine, UNKNOWN_VERSION, 0);
    for action in graph.actions {
        emit!(counter "machine_retries_total" { machine: machine, action: action.name }.increment(0));
        emit!(counter "machine_takeovers_total" { machine: machine, action: action.name }.increment(0));
    }
    for undo in graph.actions.iter().filter_map(|action| action.undo) {
        for result in ["success", "failure"] {
            emit!(counter "machine_compensations_total" { machine: machine, action: undo, result: result }.increment(0));
        }
    }
}

pub(super) fn record(graph: &'static Graph, entry: &Entry, transition_began: Instant, attempt_began: Instant) {
    let (machine, known) = (graph.name, entry.row_index.and_then(|index| graph.rows.get(index)));
    let source = || label(Some(&entry.source), known.map(|row| row.source));
    let target = || entry.target.as_ref().map_or_else(source, |it| label(Some(it), known.and_then(|row| row.target)));
    let event = || label(entry.event.as_ref(), known.map(|row| graph.trigger_text(row.trigger)));
    let action = || entry.action.clone().unwrap_or_default();
    let transition = |result: &'static str| {
        let row = || label(entry.row.as_ref(), known.and_then(|row| row.id));
        emit!(counter "machine_transitions_total"
            { machine: machine, source: source(), target: target(), event: event(), row: row(), result: result }
            .increment(1));
        emit!(histogram "machine_transition_duration_seconds"
            { machine: machine, source: source(), target: target(), event: event(), result: result }
            .record(transition_began.elapsed()));
    };
    let compensation = |result: &'static str| {
        emit!(counter "machine_compensations_total" { machine: machine, action: action(), result: result }.increment(1));
        emit!(histogram "machine_compensation_duration_seconds" { machine: machine, action: action(), result: result }
            .record(attempt_began.elapsed()));
    };
    match (entry.kind, &entry.cause) {
        (EntryKind::Completed, _) => transition("success"),
        (EntryKind::Failed, Some(cause)) if cause.is_timeout() => transition("timeout"),
        (EntryKind::Failed, _) => transition("failure"),
        (EntryKind::Rejected, Some(Cause::GuardRejected { guard })) => {
            transition("rejected");
            emit!(counter "machine_guard_rejections_total"
                { machine: machine, source: source(), event: event(), guard: guard.clone() }.increment(1));
        }
        (EntryKind::Undone, _) => compensation("success"),
        (EntryKind::UndoFailed, _) => compensation("failure"),
        (EntryKind::AttemptFailed, _) => {
            emit!(counter "machine_retries_total" { machine: machine, action: action() }.increment(1));
        }
        (EntryKind::TakenOver, _) => {
            emit!(counter "machine_takeovers_total" { machine: machine, action: action() }.increment(1));
        }
        (EntryKind::Dropped, _) => emit!(counter "machine_dropped_mail_total" { machine: machine }.increment(1)),
        (EntryKind::Parked, _) => parked(machine),
        _ => {}
    }
}

/// A label must own its text, unless that is `likely` one of the graph's, as it is for most transitions.
fn label(text: Option<&String>, likely: Option<&'static str>) -> Cow<'static, str> {
    let text = text.map_or("", String::as_str);
    likely.filter(|&likely| likely == text).map_or_else(|| text.to_owned().into(), Cow::Borrowed)
}

pub(super) fn parked(machine: &str) {
    emit!(counter "machine_parked_total" { machine: machine.to_owned() }.increment(1));
}

pub(super) fn expired_mail(machine: &str, letters: usize) {
    emit!(counter "machine_expired_mail_total" { machine: machine.to_owned() }.increment(letters as u64));
}

pub(super) fn feed_failures(machine: &str, feed: &str, failures: u64) {
    emit!(counter "machine_feed_failures_total" { machine: machine.to_owned(), feed: feed.to_owned() }.increment(failures));
}

pub(super) fn feed_lag(machine: &str, lag: &FeedLag) {
    let FeedLag { name, changes, behind } = lag;
    emit!(gauge "machine_feed_lag_seconds" { machine: machine.to_owned(), feed: name.clone() }.set(*behind));
    emit!(gauge "machine_feed_changes" { machine: machine.to_owned(), feed: name.clone() }.set(*changes as f64));
}

pub(super) fn conflict(machine: &str) {
    emit!(counter "machine_conflicts_total" { machine: machine.to_owned() }.increment(1));
}

pub(super) fn timer_fired(machine: &str, lag: Duration) {
    emit!(histogram "machine_timer_lag_seconds" { machine: machine.to_owned() }.record(lag));
}

pub(super) fn parked_now(machine: &str, status: Status, instances: u32) {
    emit!(gauge "machine_parked_instances" { machine: machine.to_owned(), status: status.as_str() }.set(instances));
}

pub(super) fn unserved(machine: &str, reason: &'static str, instances: usize) {
    emit!(gauge "machine_unserved_instances" { machine: machine.to_owned(), reason: reason }.set(instances as f64));
}

pub(super) fn saturated(machine: &str, work: &'static str, saturated: bool) {
    emit!(gauge "machine_saturated" { machine: machine.to_owned(), work: work }.set(u8::from(saturated)));
}
