//! A table as it was drawn. The ledger reads this, and never what `machine-graph` makes of its text.

/// The name of a state, an event or an action.
pub type Name = &'static str;

/// The events. Only the last has a payload.
pub const EVENTS: [Name; 5] = ["Go", "Back", "Stop", "Poke", PAY];
/// The event whose payload can be an action's argument.
pub const PAY: Name = "Pay";
/// The states in which a machine can wait or pass through. The first is the initial one.
pub const LEAVES: [Name; 5] = ["A", "B", "C", "D", "E"];
/// A state that only a failure leads to, and from which the failed action is called again.
pub const AGAIN: Name = "Again";
/// The states that hold others, the second within the first.
pub const PARENTS: [Name; 2] = ["Outer", "Inner"];
/// The terminal states.
pub const ENDS: [Name; 2] = ["Done", "Void"];
/// Each action, with the undo that it may have.
pub const ACTIONS: [(Name, Option<Name>); 5] =
    [("charge", Some("refund")), ("hold", Some("free")), ("book", Some("free")), ("ship", None), ("notify", None)];
/// The action that follows each `settle`, which a service cannot see.
pub const SETTLED: Name = "settled";

/// The state, event, action or undo that is written so.
///
/// # Panics
/// If no table has it.
#[must_use]
pub fn name(text: &str) -> Name {
    let actions = ACTIONS.into_iter().flat_map(|(action, undo)| [action].into_iter().chain(undo));
    let mut names = actions.chain([SETTLED, AGAIN]).chain(LEAVES).chain(ENDS).chain(PARENTS).chain(EVENTS);
    names.find(|name| *name == text).unwrap_or_else(|| panic!("no table has `{text}`"))
}

/// Whether some action may have this one as its undo.
#[must_use]
pub fn is_undo(action: Name) -> bool {
    ACTIONS.iter().any(|(_, undo)| *undo == Some(action))
}

/// How a machine is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// By `fire`.
    Plain,
    /// By an awaited `fire`.
    Async,
    /// By an engine.
    Durable,
}

/// A whole table. `Display` gives its text.
#[derive(Clone, Debug)]
pub struct Table {
    /// How it is run.
    pub kind: Kind,
    /// Whether its actions can fail.
    pub can_fail: bool,
    /// Its newest version, which is 1 or 2.
    pub versions: u32,
    /// The `step_limit` of a plain or async machine that sets one.
    pub step_limit: Option<u32>,
    /// The rules that it claims.
    pub rules: Vec<Rule>,
    pub(crate) states: Vec<State>,
    pub(crate) actions: Vec<Action>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub name: Name,
    pub parent: Option<Name>,
    pub entry: Vec<Call>,
    pub exit: Vec<Call>,
    pub has_timeout: bool,
    pub defers: Option<Name>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Action {
    pub name: Name,
    pub undo: Option<Name>,
    /// The one version that has the undo, if the other does not.
    pub undo_version: Option<u32>,
    pub has_parameter: bool,
    pub has_timeout: bool,
    pub retries: u32,
    /// Whether the engine lets go of the instance between attempts.
    pub has_long_backoff: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub name: Name,
    pub argument: Option<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Constant(u8),
    Payload,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// `_` for a wildcard.
    pub source: Name,
    pub trigger: Trigger,
    /// `None` for a row that stays.
    pub target: Option<Name>,
    pub guard: Guard,
    pub calls: Vec<Call>,
    pub fail_state: Option<Name>,
    pub error_state: Option<Name>,
    pub timeout_state: Option<Name>,
    pub auto_event: Option<Name>,
    pub fail_auto_event: Option<Name>,
    /// The one version that has it, if the other does not.
    pub version: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Trigger {
    #[default]
    Arrival,
    Event(Name),
    After,
    At,
}

/// A guard's expression tells the proofs nothing, so the test is free to answer it either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Guard {
    #[default]
    None,
    Alone,
    Ranked(u32),
    Else,
}

/// One item of `rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `never_twice(action)`
    NeverTwice(Name),
    /// `needs(action, needed)`
    Needs(Name, Name),
    /// `clean(state)`
    Clean(Name),
}

impl Table {
    /// The undo that `action` has in `version`.
    #[must_use]
    pub fn undo_of(&self, action: &str, version: u32) -> Option<Name> {
        let action = self.actions.iter().find(|declared| declared.name == action)?;
        action.undo.filter(|_| action.undo_version.is_none_or(|only| only == version))
    }

    /// Whether the `start` of a plain or async machine returns a `Result`.
    #[must_use]
    pub fn start_can_fail(&self) -> bool {
        self.can_fail || self.step_limit.is_some()
    }

    /// Whether an attempt at `action` can time out.
    #[must_use]
    pub fn has_timeout(&self, action: &str) -> bool {
        self.actions.iter().any(|declared| declared.name == action && declared.has_timeout)
    }

    /// Whether `leaf` is `state`, or is nested in it.
    #[must_use]
    pub fn is_in(&self, leaf: &str, state: &str) -> bool {
        let parent = self.states.iter().find(|declared| declared.name == leaf).and_then(|declared| declared.parent);
        leaf == state || parent.is_some_and(|parent| self.is_in(parent, state))
    }

    /// `name`, and every action or undo that is tied to it by an undo.
    pub(crate) fn sharing_an_undo_with(&self, name: &str) -> impl Iterator<Item = Name> {
        let named = self.actions.iter().find(|action| action.name == name || action.undo == Some(name));
        let undo = named.and_then(|action| action.undo);
        let is_tied = move |action: &&Action| action.name == name || (undo.is_some() && action.undo == undo);
        self.actions.iter().filter(is_tied).map(|action| action.name).chain(undo)
    }

    pub(crate) fn call_lists(&self) -> impl Iterator<Item = &Vec<Call>> {
        let of_states = self.states.iter().flat_map(|state| [&state.entry, &state.exit]);
        self.rows.iter().map(|row| &row.calls).chain(of_states)
    }

    pub(crate) fn runs(&self, action: Name) -> bool {
        self.call_lists().flatten().any(|call| call.name == action)
    }

    /// Each feature that a table of this kind can have, and whether this one has it.
    #[must_use]
    pub fn features(&self) -> Vec<(&'static str, bool)> {
        let a_row = |test: fn(&Row) -> bool| self.rows.iter().any(test);
        let a_state = |test: fn(&State) -> bool| self.states.iter().any(test);
        let an_action = |test: fn(&Action) -> bool| self.actions.iter().any(test);
        let a_rule = |test: fn(&Rule) -> bool| self.rules.iter().any(test);
        let an_argument = |argument| self.call_lists().flatten().any(|call| call.argument == Some(argument));
        let undos: Vec<_> = self.actions.iter().filter_map(|action| action.undo).collect();
        let mut features = vec![
            ("nested states", a_state(|state| state.parent.is_some())),
            ("a parent in a parent", a_state(|state| state.name == "Inner")),
            ("an entry", a_state(|state| !state.entry.is_empty())),
            ("an exit", a_state(|state| !state.exit.is_empty())),
            ("a second try from a failure state", a_state(|state| state.name == AGAIN)),
            ("a wildcard", a_row(|row| row.source == "_")),
            ("a row that stays", a_row(|row| row.target.is_none())),
            ("a triggerless row", a_row(|row| row.trigger == Trigger::Arrival)),
            ("ranked guards", a_row(|row| matches!(row.guard, Guard::Ranked(_)))),
            ("an `else`", a_row(|row| row.guard == Guard::Else)),
            ("a `fail_state`", a_row(|row| row.fail_state.is_some())),
            ("an `error_state`", a_row(|row| row.error_state.is_some())),
            ("an `auto_event`", a_row(|row| row.auto_event.is_some())),
            ("a `fail_auto_event`", a_row(|row| row.fail_auto_event.is_some())),
            ("a shared undo", (1..undos.len()).any(|index| undos[..index].contains(&undos[index]))),
            ("a named undo", undos.iter().any(|undo| self.runs(undo))),
            ("a constant argument", an_argument(Argument::Constant(1))),
            ("a payload as an argument", an_argument(Argument::Payload)),
            ("a `never_twice` that holds", a_rule(|rule| matches!(rule, Rule::NeverTwice(_)))),
            ("a `needs` that holds", a_rule(|rule| matches!(rule, Rule::Needs(..)))),
            ("a `clean` that holds", a_rule(|rule| matches!(rule, Rule::Clean(_)))),
        ];
        if self.kind == Kind::Durable {
            features.extend([
                ("a `rollback`", self.runs("rollback")),
                ("a `settle`", self.runs("settle")),
                ("a `timeout_state`", a_row(|row| row.timeout_state.is_some())),
                ("an `after` timer", a_row(|row| row.trigger == Trigger::After)),
                ("an `at` timer", a_row(|row| row.trigger == Trigger::At)),
                ("a state's `timeout`", a_state(|state| state.has_timeout)),
                ("a `defer`", a_state(|state| state.defers.is_some())),
                ("retries", an_action(|action| action.retries > 0)),
                ("a row of one version", a_row(|row| row.version.is_some())),
                ("an undo of one version", an_action(|action| action.undo_version.is_some())),
            ]);
        } else {
            features.push(("actions that cannot fail", !self.can_fail));
        }
        features
    }
}
