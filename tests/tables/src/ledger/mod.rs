//! The service behind a table's actions. It honours keys, knows which calls have really had their effect, and judges
//! the rules on that. It knows nothing of rows, and uses none of the code that it judges.

use std::collections::HashMap;
use std::fmt;

use crate::table::{Name, Rule, SETTLED, Table};

/// An idempotency key.
pub type Key = String;

/// One attempt at an action or an undo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The action or undo.
    pub action: Name,
    /// Its argument, if it has a parameter.
    pub argument: Option<u8>,
    /// What makes two attempts the same call.
    pub key: Key,
    /// In an undo, the key of the call to undo.
    pub undoes: Option<Key>,
}

/// What became of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It had its effect, and the caller knows.
    Done,
    /// It had no effect, and the caller knows.
    Refused,
    /// It had no effect, and the caller cannot tell.
    LostRequest,
    /// It had its effect, and the caller cannot tell.
    LostAnswer,
}

/// Something that should never have been asked of the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// One of the table's rules is broken.
    Rule(Rule),
    /// A key stands for two different calls, or is used again after its call had completed or been undone.
    KeyReused(Name),
    /// An undo runs for a call that is neither in effect nor in doubt, or is not given that call's argument.
    StrayUndo(Name),
}

/// What the caller knows of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Known {
    DidNothing,
    InDoubt,
    Completed,
    /// It was undone, or settled after it completed.
    Closed,
}

struct Call {
    action: Name,
    argument: Option<u8>,
    /// The undo that the action had in the version that called it.
    undo: Option<Name>,
    known: Known,
}

/// The books of one instance.
pub struct Ledger {
    table: Table,
    /// The version that the instance is on.
    pub version: u32,
    /// All that has gone wrong.
    pub breaches: Vec<Breach>,
    calls: HashMap<Key, Call>,
    /// The calls that are in effect, oldest first.
    effects: Vec<Key>,
    /// The actions and undos for which an operator has taken the responsibility.
    skipped: Vec<Name>,
}

impl Ledger {
    /// Empty books.
    #[must_use]
    pub fn new(table: Table, version: u32) -> Self {
        Self { table, version, breaches: Vec::new(), calls: HashMap::new(), effects: Vec::new(), skipped: Vec::new() }
    }

    /// The table whose rules are judged.
    #[must_use]
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Whether this key has been seen before.
    #[must_use]
    pub fn knows(&self, key: &str) -> bool {
        self.calls.contains_key(key)
    }

    /// The key of the newest effect that `undo` would end.
    #[must_use]
    pub fn newest_effect(&self, undo: &str) -> Option<Key> {
        self.effects.iter().rfind(|key| self.calls[*key].undo == Some(undo)).cloned()
    }

    /// Judges an attempt as it starts, and books its fate.
    pub fn serve(&mut self, request: &Request, fate: Fate) {
        if request.action == SETTLED {
            self.settle();
            return;
        }
        self.judge_start(request);
        match &request.undoes {
            Some(undone) => self.undo(request, undone, fate),
            None => self.act(request, fate),
        }
    }

    /// The instance has entered `leaf`, and those of its parents that do not hold the state `from`.
    pub fn arrive(&mut self, from: Option<&str>, leaf: &str) {
        let is_entered = |state: Name| {
            state == leaf || (self.table.is_in(leaf, state) && from.is_none_or(|from| !self.table.is_in(from, state)))
        };
        let is_undoable = |call: &Call| call.undo.is_some() && !self.skipped.contains(&call.action);
        if self.effects.iter().any(|key| is_undoable(&self.calls[key])) {
            let broken = self.table.rules.iter().filter(|rule| matches!(rule, Rule::Clean(state) if is_entered(state)));
            self.breaches.extend(broken.copied().map(Breach::Rule));
        }
    }

    /// An operator has left out this action or undo, so no rule speaks of it or of those that share its undo.
    pub fn skip(&mut self, action: &str) {
        self.skipped.extend(self.table.sharing_an_undo_with(action));
    }

    fn judge_start(&mut self, request: &Request) {
        let has_other_effect =
            |action: Name| self.effects.iter().any(|key| self.calls[key].action == action && *key != request.key);
        // An undo may run for an action that is only in doubt.
        let undone = request.undoes.as_ref().and_then(|key| self.calls.get(key)).map(|call| call.action);
        let is_broken = |rule: &&Rule| match **rule {
            Rule::NeverTwice(action) => {
                action == request.action && has_other_effect(action) && !self.skipped.contains(&action)
            }
            Rule::Needs(action, needed) => {
                action == request.action
                    && !has_other_effect(needed)
                    && undone != Some(needed)
                    && !self.skipped.contains(&needed)
            }
            Rule::Clean(_) => false,
        };
        self.breaches.extend(self.table.rules.iter().filter(is_broken).copied().map(Breach::Rule));
    }

    fn act(&mut self, request: &Request, fate: Fate) {
        let Request { action, argument, ref key, .. } = *request;
        let undo = self.table.undo_of(action, self.version);
        let call = self.calls.entry(key.clone()).or_insert(Call { action, argument, undo, known: Known::DidNothing });
        if call.action != action || call.argument != argument || matches!(call.known, Known::Completed | Known::Closed)
        {
            self.breaches.push(Breach::KeyReused(action));
        }
        call.known = match fate {
            Fate::Done => Known::Completed,
            Fate::Refused => call.known,
            Fate::LostRequest | Fate::LostAnswer => Known::InDoubt,
        };
        if matches!(fate, Fate::Done | Fate::LostAnswer) && !self.effects.contains(key) {
            self.effects.push(key.clone());
        }
    }

    fn undo(&mut self, request: &Request, undone: &Key, fate: Fate) {
        let is_owed = |call: &&mut Call| {
            matches!(call.known, Known::Completed | Known::InDoubt)
                && call.undo == Some(request.action)
                && request.argument.is_none_or(|argument| call.argument == Some(argument))
        };
        let Some(call) = self.calls.get_mut(undone).filter(is_owed) else {
            return self.breaches.push(Breach::StrayUndo(request.action));
        };
        if fate == Fate::Done {
            call.known = Known::Closed;
        }
        if matches!(fate, Fate::Done | Fate::LostAnswer) {
            self.effects.retain(|key| key != undone);
        }
    }

    fn settle(&mut self) {
        self.effects.clear();
        for call in self.calls.values_mut().filter(|call| call.known == Known::Completed) {
            call.known = Known::Closed;
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(rule) => write!(f, "`{rule}` is broken"),
            Self::KeyReused(action) => write!(f, "`{action}` is called under a key that is used up"),
            Self::StrayUndo(undo) => write!(f, "`{undo}` runs for a call that is not its to undo"),
        }
    }
}

#[cfg(test)]
mod tests;
