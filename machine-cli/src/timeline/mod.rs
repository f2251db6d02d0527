//! A journal as a story, with a chapter for each transition. The console and `machine history` both tell it.

#[cfg(test)]
mod tests;
mod words;

use std::collections::HashMap;

use machine_runtime::{Entry, EntryKind as Kind};

pub use self::words::{Heading, Note, Tone};

/// Entries that belong together.
pub struct Chapter<'a> {
    /// Never empty.
    pub entries: Vec<&'a Entry>,
    pub subject: Subject,
}

/// What a chapter is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The instance's creation, with the entry actions of its first state.
    Creation,
    /// One attempt at a row.
    Transition,
    /// The rest of a creation, after a parking.
    CreationContinued,
    /// The rest of a transition, after a parking or where the entries given begin.
    TransitionContinued,
    /// One entry that runs no action, such as an operator's.
    Other,
}

/// The creation or transition that has begun and not arrived. It outlasts a parking, and so its chapter.
#[derive(Clone, Copy)]
struct UnderWay<'a> {
    is_creation: bool,
    has_failed: bool,
    latest: &'a Entry,
}

/// What one region, or the part of the instance that is in none, is in the middle of.
#[derive(Default)]
struct Thread<'a> {
    /// The index of its latest chapter, unless something has come between.
    chapter: Option<usize>,
    under_way: Option<UnderWay<'a>>,
}

/// Splits entries, oldest first, into chapters, in the order that those begin. The chapters of regions may overlap.
pub fn chapters(entries: &[Entry]) -> Vec<Chapter<'_>> {
    let (mut chapters, mut threads) = (Vec::<Chapter>::new(), HashMap::<_, Thread>::new());
    for entry in entries {
        match entry.kind {
            Kind::Moved | Kind::Migrated => threads.clear(),
            Kind::Retried | Kind::Skipped => threads.values_mut().for_each(|thread| thread.chapter = None),
            _ => {}
        }
        let thread = threads.entry(entry.region.as_deref()).or_default();
        let before = thread.under_way.filter(|&work| goes_on(work, entry));
        let takes_it =
            |open: &Chapter| (before.is_some() && open.subject != Subject::Other) || drops_rejected(open, entry);
        let index = thread.chapter.filter(|&index| takes_it(&chapters[index])).unwrap_or_else(|| {
            chapters.push(Chapter { entries: Vec::new(), subject: subject(before, entry) });
            chapters.len() - 1
        });
        chapters[index].entries.push(entry);
        thread.chapter = Some(index);
        thread.under_way = match (entry.kind, chapters[index].subject) {
            (Kind::Completed | Kind::Diverted, _) => None,
            (_, Subject::Other) => thread.under_way,
            (kind, subject) => Some(UnderWay {
                is_creation: matches!(subject, Subject::Creation | Subject::CreationContinued),
                has_failed: matches!(kind, Kind::Failed | Kind::Rejected | Kind::Cut)
                    || before.is_some_and(|work| work.has_failed),
                latest: entry,
            }),
        };
    }
    chapters
}

/// Whether an entry of this kind is only ever written after the start of its transition.
fn is_midway(kind: Kind) -> bool {
    use Kind::{ActionCompleted, ActionFailed, AttemptFailed, Cut, Failed, InDoubt, TakenOver, UndoFailed, Undone};
    matches!(
        kind,
        ActionCompleted | AttemptFailed | ActionFailed | InDoubt | Undone | UndoFailed | TakenOver | Failed | Cut
    )
}

/// A transition with no action has no `Started` entry, and one that fails has no entry for its end. So an arrival
/// belongs to the work before it only if that can still arrive there.
fn goes_on(work: UnderWay, entry: &Entry) -> bool {
    let latest = work.latest;
    match entry.kind {
        Kind::Completed => {
            let is_same = (&latest.source, &latest.event) == (&entry.source, &entry.event);
            is_same && !work.is_creation && !work.has_failed
        }
        kind => kind == Kind::Diverted || is_midway(kind),
    }
}

/// Mail that no guard lets through is rejected and dropped in one step.
fn drops_rejected(chapter: &Chapter, entry: &Entry) -> bool {
    let last = chapter.last();
    (last.kind, entry.kind) == (Kind::Rejected, Kind::Dropped) && (last.step, &last.event) == (entry.step, &entry.event)
}

/// The subject of the chapter that `entry` begins, as a part of the work `before` or not.
fn subject(before: Option<UnderWay>, entry: &Entry) -> Subject {
    let enters_first_state = entry.event.is_none() && entry.target.as_ref() == Some(&entry.source);
    match (before, entry.kind) {
        (Some(UnderWay { is_creation: true, .. }), _) => Subject::CreationContinued,
        (Some(_), _) | (None, Kind::Diverted) => Subject::TransitionContinued,
        (None, Kind::Created) => Subject::Creation,
        (None, Kind::Started | Kind::Completed | Kind::Rejected) => Subject::Transition,
        (None, kind) if is_midway(kind) && enters_first_state => Subject::CreationContinued,
        (None, kind) if is_midway(kind) => Subject::TransitionContinued,
        (None, _) => Subject::Other,
    }
}

impl<'a> Chapter<'a> {
    pub fn first(&self) -> &'a Entry {
        self.entries[0]
    }

    pub fn last(&self) -> &'a Entry {
        self.entries[self.entries.len() - 1]
    }

    /// The last step before any of its actions changed the context, if one can have.
    ///
    /// That is not always the step before its first, since one commit can end a transition and start the next.
    pub fn unchanged_at(&self) -> Option<u64> {
        self.entries.iter().copied().find_map(step_before_change)
    }
}

/// The step before this entry's, if it is of a kind that can change the context.
fn step_before_change(entry: &Entry) -> Option<u64> {
    matches!(entry.kind, Kind::ActionCompleted | Kind::Undone).then(|| entry.step.saturating_sub(1))
}
