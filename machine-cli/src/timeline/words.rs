//! How a chapter reads. Names of code stand between backticks.

use heck::ToSnakeCase;
use machine_runtime::{Entry, EntryKind as Kind};
use serde::Serialize;

use super::{Chapter, Subject, is_midway, step_before_change};

/// How something went, which the console shows as a colour and a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Undo,
    Operator,
    /// It has not ended.
    Open,
}

/// A chapter in one line.
#[derive(Debug, Serialize)]
pub struct Heading {
    /// What happened: `Pay`, `Parked`.
    pub title: String,
    /// Where: `Cart → Paid`, `in Cart`.
    pub way: String,
    pub tone: Tone,
    /// Why, unless the chapter's notes say so.
    pub cause: Option<String>,
}

/// What one action or guard did.
#[derive(Debug, Serialize)]
pub struct Note {
    pub text: String,
    pub tone: Tone,
    /// The attempt's number, unless it is of no interest.
    pub attempt: Option<u32>,
    pub cause: Option<String>,
    pub step: u64,
    /// The step to compare the context with, if it can have changed.
    pub unchanged_at: Option<u64>,
}

impl Heading {
    /// The words for an arrival in `target`, or for a row that stays.
    pub fn arrival(source: &str, target: Option<&str>) -> String {
        target.map_or_else(|| format!("stays in {source}"), |target| format!("{source} → {target}"))
    }
}

impl Chapter<'_> {
    pub fn heading(&self) -> Heading {
        let (first, here) = (self.first(), format!("in {}", self.first().source));
        let event = first.event.as_deref().unwrap_or("Automatic step");
        let unless_failed = |tone| if self.has_failure() { Tone::Bad } else { tone };
        let (title, (way, tone)) = match self.subject {
            Subject::Creation => ("Created".into(), (here, unless_failed(Tone::Good))),
            Subject::CreationContinued => ("Entry actions, continued".into(), (here, unless_failed(Tone::Good))),
            Subject::Transition => (event.into(), self.way()),
            Subject::TransitionContinued => (format!("{event}, continued"), self.way()),
            Subject::Other => {
                let (title, tone) = title(first);
                let way = first.target.as_deref().map(|target| Heading::arrival(&first.source, Some(target)));
                (title, (way.unwrap_or(here), tone))
            }
        };
        let cause = self.last().cause.as_ref().filter(|_| !self.entries.iter().copied().any(has_note));
        Heading { title, way, tone, cause: cause.map(ToString::to_string) }
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> {
        self.entries.iter().copied().filter(|entry| has_note(entry)).map(note)
    }

    fn has_failure(&self) -> bool {
        let is_failure = |kind| matches!(kind, Kind::Rejected | Kind::Failed | Kind::ActionFailed | Kind::UndoFailed);
        self.entries.iter().any(|entry| is_failure(entry.kind))
    }

    fn way(&self) -> (String, Tone) {
        let (Entry { source, target, .. }, last) = (self.first(), self.last());
        let unreached = match target {
            Some(target) => format!("{source} → {target}, not reached"),
            None => format!("in {source}"),
        };
        match last.kind {
            Kind::Completed => (Heading::arrival(source, last.target.as_deref()), Tone::Good),
            Kind::Diverted => (Heading::arrival(source, last.target.as_deref()), Tone::Bad),
            _ if self.entries.iter().any(|entry| entry.kind == Kind::Cut) => (unreached, Tone::Warn),
            _ => (unreached, if self.has_failure() { Tone::Bad } else { Tone::Open }),
        }
    }
}

fn title(entry: &Entry) -> (String, Tone) {
    let event = entry.event.as_deref().unwrap_or("A letter");
    match (entry.kind, &entry.action, entry.version) {
        (Kind::Adopted, ..) => ("Adopted".into(), Tone::Good),
        (Kind::Parked, ..) => ("Parked".into(), Tone::Bad),
        (Kind::Deferred, ..) => (format!("{event} was deferred"), Tone::Warn),
        (Kind::Dropped, ..) => (format!("{event} was dropped"), Tone::Warn),
        (Kind::Noticed, ..) => (format!("{event} was heard, and no row took it"), Tone::Good),
        (Kind::Skipped, Some(action), _) => (format!("Skipped {action}"), Tone::Operator),
        (Kind::Migrated, _, Some(version)) => (format!("Migrated to version {version}"), Tone::Operator),
        (Kind::Retried | Kind::Skipped | Kind::Moved | Kind::Migrated, ..) => {
            (format!("{:?}", entry.kind), Tone::Operator)
        }
        (kind, ..) => (format!("{event}: {}", format!("{kind:?}").to_snake_case().replace('_', " ")), Tone::Warn),
    }
}

/// The heading and the failed action's own note tell all that a `Failed` entry does.
fn has_note(entry: &Entry) -> bool {
    entry.kind == Kind::Rejected || (is_midway(entry.kind) && entry.kind != Kind::Failed)
}

fn note(entry: &Entry) -> Note {
    let (words, tone) = match entry.kind {
        Kind::ActionCompleted => ("completed", Tone::Good),
        Kind::AttemptFailed => ("failed, and will be tried again", Tone::Warn),
        Kind::InDoubt => ("may have taken effect, and has no undo", Tone::Warn),
        Kind::Undone => ("completed, as an undo", Tone::Undo),
        Kind::UndoFailed => ("failed, as an undo", Tone::Bad),
        Kind::TakenOver => ("was taken over from a dead engine", Tone::Warn),
        Kind::Rejected => ("was rejected", Tone::Bad),
        Kind::Cut => ("was cut short by another row", Tone::Warn),
        _ => ("failed", Tone::Bad),
    };
    let name = match &entry.action {
        Some(action) => format!("`{action}`"),
        None => entry.event.clone().unwrap_or_else(|| "The step".into()),
    };
    let cause = entry.cause.as_ref().filter(|_| entry.kind != Kind::Cut).map(ToString::to_string);
    Note {
        cause: cause.map(|cause| cause.strip_prefix(&format!("{name} failed: ")).unwrap_or(&cause).to_owned()),
        text: format!("{name} {words}"),
        tone,
        attempt: entry.attempt.filter(|&attempt| attempt > 1 || !matches!(tone, Tone::Good | Tone::Undo)),
        step: entry.step,
        unchanged_at: step_before_change(entry),
    }
}
