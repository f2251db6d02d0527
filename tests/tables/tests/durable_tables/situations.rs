//! What a walk came across.

use machine_random_tables::ledger::{Fate, Request};
use machine_runtime::{Cause, EntryKind};

use crate::scene::{Ending, Happening, Outcome, Scene};

pub fn of(scene: &Scene) -> Vec<(&'static str, bool)> {
    let an_entry = |kind| scene.entries().any(|entry| entry.kind == kind);
    let parked_by = |test: fn(&Cause) -> bool| {
        scene.entries().any(|entry| entry.kind == EntryKind::Parked && entry.cause.as_ref().is_some_and(test))
    };
    let fired = |timer| scene.entries().any(|entry| entry.event.as_ref().is_some_and(|event| event.starts_with(timer)));
    let an_attempt = |test: fn(&Request, Outcome) -> bool| {
        scene
            .story
            .iter()
            .any(|it| matches!(it, Happening::Attempt { request, outcome, .. } if test(request, *outcome)))
    };
    let skipped = |undo: bool| {
        let skipped = scene.entries().filter(|entry| entry.kind == EntryKind::Skipped);
        skipped.filter_map(|entry| entry.action.as_deref()).any(|name| matches!(name, "refund" | "free") == undo)
    };
    vec![
        ("a permanent failure", an_attempt(|_, outcome| outcome.fate == Fate::Refused)),
        ("a lost request", an_attempt(|_, outcome| outcome.fate == Fate::LostRequest)),
        ("an action's lost answer", an_attempt(|request, it| request.undoes.is_none() && it.fate == Fate::LostAnswer)),
        ("an undo's lost answer", an_attempt(|request, it| request.undoes.is_some() && it.fate == Fate::LostAnswer)),
        ("an action's timeout", an_attempt(|_, outcome| outcome.ending == Ending::TimesOut)),
        ("a takeover after a crash", an_entry(EntryKind::TakenOver)),
        ("a retried attempt", an_entry(EntryKind::AttemptFailed)),
        ("a doubt's key on a later call", repeats_a_doubt(scene)),
        ("an undo that ran", an_entry(EntryKind::Undone)),
        ("an undo that gave up", an_entry(EntryKind::UndoFailed)),
        ("a guard that refused", an_entry(EntryKind::Rejected)),
        ("a failure state taken", an_entry(EntryKind::Diverted)),
        ("a deferred letter", an_entry(EntryKind::Deferred)),
        ("an `after` timer that fired", fired("after")),
        ("an `at` timer that fired", fired("at")),
        ("a state that timed out", parked_by(|cause| matches!(cause, Cause::StateTimedOut { .. }))),
        ("the step limit", parked_by(|cause| matches!(cause, Cause::Limit { .. }))),
        ("an operator's retry", an_entry(EntryKind::Retried)),
        ("a skipped action", skipped(false)),
        ("a skipped undo", skipped(true)),
        ("a migration", an_entry(EntryKind::Migrated)),
    ]
}

/// Whether the first attempt after an action was given up in doubt has a key that was seen before.
fn repeats_a_doubt(scene: &Scene) -> bool {
    let mut follows_doubt = false;
    scene.story.iter().any(|happening| match happening {
        Happening::Attempt { repeats_key, .. } => std::mem::take(&mut follows_doubt) && *repeats_key,
        Happening::Entry(entry) => {
            follows_doubt |= entry.kind == EntryKind::InDoubt;
            false
        }
        _ => false,
    })
}
