//! A table as it was written. Every item keeps its tokens, so that an error can underline what was typed.

mod actions;
mod application;
mod argument;
mod cursor;
mod declarations;
mod fragment;
mod header;
mod in_guard;
mod parser;
mod pattern;
mod regions;
mod rows;
mod scope;
mod trigger;
mod validate;
mod values;

use std::fmt;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};

use crate::Location;

pub use actions::{Action, Backoff, Rate};
pub use application::{Child, Index};
pub(crate) use application::{meant_child, unknown_child};
pub use argument::Passing;
pub use in_guard::InTest;
pub(crate) use parser::parse;
pub use pattern::{Binding, Pattern};
pub use regions::Region;
pub(crate) use regions::done_without_regions;
pub use values::{Constant, Quantity, Value};

/// One `state_machine!` call.
#[derive(Clone, Debug)]
pub struct Table {
    /// The attributes and doc comments of the header.
    pub attributes: TokenStream,
    /// `pub`, `pub(crate)` or nothing.
    pub visibility: TokenStream,
    /// How it runs.
    pub kind: Kind,
    /// The identifier after `machine`.
    pub name: Name,
    /// Its generic and lifetime parameters.
    pub generics: Generics,
    /// The `context` type.
    pub context: Option<Setting<Fragment>>,
    /// The `error` type.
    pub error: Option<Setting<Fragment>>,
    /// The `reply` type.
    pub reply: Option<Fragment>,
    /// The `io` type, which each call lends to its actions.
    pub io: Option<Setting<Fragment>>,
    /// `observer`: the method that is told of each transition.
    pub observer: Option<Name>,
    /// `send`: whether the futures of its actions are `Send`.
    pub send: bool,
    /// `saved`: the traits that the machine's saved form derives, if it has one.
    pub saved: Option<Vec<Fragment>>,
    /// The `initial` state. Missing only from an incomplete table.
    pub initial: Option<Setting<Name>>,
    /// The data that the initial state starts with.
    pub initial_values: Vec<Fragment>,
    /// The `terminal` states. `terminal: []` is `Some` of an empty list.
    pub terminal: Option<Setting<Vec<Name>>>,
    /// What the store calls the machine: `name`, or else the identifier.
    pub stored_name: String,
    /// The versions that the table holds.
    pub versions: RangeInclusive<u32>,
    /// `strict`: whether warnings are errors.
    pub strict: bool,
    /// `step_limit`: the most automatic steps that one call of a plain machine takes.
    pub step_limit: Option<Setting<u32>>,
    /// The attributes before `events`.
    pub event_attributes: TokenStream,
    /// The `events` section, if there is one.
    pub events: Option<Vec<Rc<Event>>>,
    /// The attributes before `states`.
    pub state_attributes: TokenStream,
    /// The `states` section, flat, with each parent before its children.
    pub states: Vec<Rc<State>>,
    /// The `actions` section.
    pub actions: Vec<Rc<Action>>,
    /// The `transitions` section, with a row for each alternative of a trigger, and without those that lead to `super`.
    pub rows: Vec<Rc<Row>>,
    /// The rows that lead to `super`. They become no row of a graph: they choose which others its groups have.
    pub passes: Vec<Rc<Row>>,
    /// The `rules` section.
    pub rules: Vec<Rule>,
    /// The `indexes` section.
    pub indexes: Vec<Index>,
    /// The `children` section.
    pub children: Vec<Child>,
    /// The constants that stand in its options.
    pub constants: Vec<Constant>,
    /// How many different names it has.
    pub symbols: usize,
    /// The span to which every `ctx` in an expression resolves.
    pub ctx: Span,
    /// Whether a reported mistake cost the table a row, an option or a declaration, so that it lacks edges or uses.
    pub incomplete: bool,
}

impl Table {
    /// Whether an action can fail: always in a durable machine, and otherwise only with an `error` type.
    #[must_use]
    pub fn actions_can_fail(&self) -> bool {
        self.kind == Kind::Durable || self.error.is_some()
    }

    /// Whether any state has data.
    #[must_use]
    pub fn has_data(&self) -> bool {
        self.states.iter().any(|state| !state.data.is_empty())
    }

    /// Whether it has regions, history or `in(..)`, so that one state does not say where a machine is.
    #[must_use]
    pub fn has_configurations(&self) -> bool {
        self.states.iter().any(|state| state.has_regions)
            || self.rows.iter().any(|row| row.history.is_some() || row.in_test.is_some())
    }

    /// The states that `terminal` lists.
    #[must_use]
    pub fn terminal_names(&self) -> &[Name] {
        self.terminal.as_ref().map_or(&[], |terminal| &terminal.value)
    }
}

/// The `<..>` and `where` clause of the header.
#[derive(Clone, Debug, Default)]
pub struct Generics {
    /// The parameters, in order.
    pub parameters: Vec<GenericParameter>,
    /// The bounds of the parameters, such as `T: Clone`, then those of the `where` clause.
    pub predicates: Vec<Fragment>,
}

/// A lifetime, type or constant parameter.
#[derive(Clone, Debug)]
pub struct GenericParameter {
    /// Its name, without the `'` of a lifetime.
    pub name: Name,
    /// The parameter as an argument: `'a`, `T` or `N`.
    pub argument: TokenStream,
    /// Whether it is a lifetime, a type or a constant.
    pub kind: GenericKind,
    /// The parameter with no bounds: `T` or `const N: usize`.
    pub bare: TokenStream,
    /// `= DEFAULT`, or nothing.
    pub default: TokenStream,
}

/// What a generic parameter stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GenericKind {
    /// `'a`
    Lifetime,
    /// `T`
    Type,
    /// `const N: usize`
    Constant,
}

/// The three kinds of machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `machine`
    Plain,
    /// `async machine`
    Async,
    /// `durable machine`
    Durable,
}

/// One mention of a state, event, action or binding. Names are equal when their text is.
#[derive(Clone, Debug)]
pub struct Name {
    /// The token.
    pub ident: Ident,
    /// Its text, without any `r#`.
    pub text: Rc<str>,
    /// A number below [`Table::symbols`] that stands for the text. Macros run unoptimised, where hashing is slow.
    pub symbol: usize,
}

impl Name {
    /// Where it stands.
    #[must_use]
    pub fn span(&self) -> Span {
        self.ident.span()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.symbol == other.symbol
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<&Name> for Location {
    fn from(name: &Name) -> Self {
        name.span().into()
    }
}

/// `key: value`.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    /// From the key to the end of the value.
    pub location: Location,
    /// The value.
    pub value: T,
}

/// A Rust expression or type. It is not parsed, so a half-typed one passes through to rustc and the editor.
#[derive(Clone, Debug)]
pub struct Fragment {
    /// The tokens. In an expression, invisible groups are parentheses and each `ctx` resolves to [`Table::ctx`].
    pub tokens: TokenStream,
    /// The tokens as [`crate::print`] gives them.
    pub text: String,
    /// Where they stand.
    pub location: Location,
}

impl Fragment {
    /// Whether `word` stands in it as a whole word. A string counts, since a format string can capture a name.
    #[must_use]
    pub fn mentions(&self, word: &str) -> bool {
        self.text.match_indices(word).any(|(start, _)| {
            let (before, after) = (&self.text[..start], &self.text[start + word.len()..]);
            let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
            let is_member = before.ends_with('.') && !before.ends_with("..");
            !is_member && !before.ends_with(in_word) && !after.starts_with(in_word)
        })
    }
}

/// The `versions` of a row or declaration; `None` stands for all.
pub type Versions = Option<Setting<RangeInclusive<u32>>>;

/// Whether `version` has the row or declaration with these `versions`.
#[must_use]
pub fn in_version(versions: &Versions, version: u32) -> bool {
    versions.as_ref().is_none_or(|versions| versions.value.contains(&version))
}

/// An item of `events`.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its attributes and doc comments.
    pub attributes: TokenStream,
    /// Its name.
    pub name: Name,
    /// The payload with its brackets, if it has one. The text leaves out attributes.
    pub payload: Option<Fragment>,
    /// The payload's fields.
    pub fields: Vec<Field>,
}

/// A field of a payload or of a state's data, or a parameter of an action.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its attributes and doc comments.
    pub attributes: TokenStream,
    /// `None` in a tuple payload.
    pub name: Option<Name>,
    /// Its type.
    pub ty: Fragment,
}

/// An item of `states`. A state may have several, for versions that do not overlap.
#[derive(Clone, Debug)]
pub struct State {
    /// Its attributes and doc comments.
    pub attributes: TokenStream,
    /// Its name.
    pub name: Name,
    /// The state in whose `states` it stands.
    pub parent: Option<Name>,
    /// Whether it has `states` of its own.
    pub is_parent: bool,
    /// Whether it has `regions`. Each of those is a parent, whose own parent is this state.
    pub has_regions: bool,
    /// What it has as an item of `regions`, if it is one.
    pub region: Option<Region>,
    /// The data that exists in it: that of its parents, outermost first, and then its own.
    pub data: Vec<Field>,
    /// `label`
    pub label: Option<String>,
    /// `external`
    pub external: bool,
    /// `timeout`
    pub timeout: Option<Setting<Value<Duration>>>,
    /// `entry`
    pub entry: Vec<Rc<Call>>,
    /// `exit`
    pub exit: Vec<Rc<Call>>,
    /// `defer`
    pub defer: Vec<Name>,
    /// `initial`
    pub initial: Option<Name>,
    /// `versions`, narrowed to those of its parent.
    pub versions: Versions,
}

/// An item of `transitions`.
#[derive(Clone, Debug)]
pub struct Row {
    /// Its place in [`Table::rows`].
    pub index: usize,
    /// The index of the first row that was written together with it, as in `A + Stop | Abort => B`.
    pub first_alternative: usize,
    /// Its doc comment, with lines joined by `\n`.
    pub doc: String,
    /// Its other attributes, which apply to its guard.
    pub attributes: TokenStream,
    /// From the source to the target.
    pub location: Location,
    /// What stands before the trigger.
    pub source: Source,
    /// What stands after `+`.
    pub trigger: Trigger,
    /// What stands after `=>`; `None` for `_`.
    pub target: Option<Name>,
    /// `.history` or `.deep_history` after the target.
    pub history: Option<Setting<History>>,
    /// The expressions after the target, which give the data of the states that it enters.
    pub values: Vec<Fragment>,
    /// The names that its guard may read: those of the trigger's pattern, and then the data of its source.
    pub scope: Vec<Binding>,
    /// Where it says `reenter: true`.
    pub reenter: Option<Location>,
    /// Where it says `interrupts: true`.
    pub interrupts: Option<Location>,
    /// `guard`. If the trigger's pattern can fail to match, that test is its first condition.
    pub guard: Option<Setting<Guard>>,
    /// What the guard asks with `in(..)`, which is then its last condition.
    pub in_test: Option<InTest>,
    /// `priority`
    pub priority: Option<Setting<u32>>,
    /// `action`
    pub actions: Vec<Rc<Call>>,
    /// `fail_state`
    pub fail_state: Option<Setting<Name>>,
    /// `error_state`
    pub error_state: Option<Setting<Name>>,
    /// `timeout_state`
    pub timeout_state: Option<Setting<Name>>,
    /// `auto_event`
    pub auto_event: Option<Setting<Name>>,
    /// `fail_auto_event`
    pub fail_auto_event: Option<Setting<Name>>,
    /// `id`
    pub id: Option<Setting<String>>,
    /// `versions`
    pub versions: Versions,
}

impl Row {
    /// The expressions that must all hold. Empty with no guard, and with `else`.
    #[must_use]
    pub fn conditions(&self) -> &[Fragment] {
        match &self.guard {
            Some(Setting { value: Guard::All(conditions), .. }) => conditions,
            _ => &[],
        }
    }

    /// Its index and its priority. `super` gives a row another priority in each group that it joins.
    #[must_use]
    pub fn identity(&self) -> (usize, Option<u32>) {
        (self.index, self.priority.as_ref().map(|priority| priority.value))
    }

    /// The conditions that are Rust, and not about states.
    #[must_use]
    pub fn rust_conditions(&self) -> &[Fragment] {
        let conditions = self.conditions();
        &conditions[..conditions.len().saturating_sub(usize::from(self.in_test.is_some()))]
    }

    /// Whether the guard is `else`.
    #[must_use]
    pub fn is_else(&self) -> bool {
        matches!(self.guard, Some(Setting { value: Guard::Else, .. }))
    }

    /// The names that its guard may read, each a reference.
    #[must_use]
    pub fn bindings(&self) -> &[Binding] {
        &self.scope
    }

    /// What follows the name of its event.
    #[must_use]
    pub fn pattern(&self) -> Option<&Pattern> {
        if let Trigger::Event { pattern, .. } = &self.trigger { pattern.as_ref() } else { None }
    }

    /// The names that the trigger gives to the payload or its parts.
    pub fn payload_names(&self) -> impl Iterator<Item = &Name> {
        let bound = self.pattern().into_iter().flat_map(|pattern| &pattern.bindings).map(|binding| &binding.name);
        bound.chain(self.notice().map(|(_, name)| name))
    }

    /// The child whose notice it binds, and the name that it gives that.
    #[must_use]
    pub fn notice(&self) -> Option<(usize, &Name)> {
        let Trigger::Child(trigger) = &self.trigger else { return None };
        Some((trigger.child, trigger.binding.as_ref()?))
    }

    /// Whether it hands `name` to an action with `move`.
    #[must_use]
    pub fn moves(&self, name: &Name) -> bool {
        self.arguments().any(|argument| argument.passes() == Some((Passing::Moved, &name.text)))
    }

    /// Whether it takes its event apart, to move the payload into an action or a state.
    #[must_use]
    pub fn takes_payload(&self) -> bool {
        self.payload_names().any(|name| self.moves(name) || self.values.iter().any(|value| value.mentions(&name.text)))
    }

    /// The data of its source that it names.
    pub fn data_names(&self) -> impl Iterator<Item = &Name> {
        let in_pattern = self.pattern().map_or(0, |pattern| pattern.bindings.len() + pattern.subjects.len());
        self.scope[in_pattern + usize::from(self.notice().is_some())..].iter().map(|binding| &binding.name)
    }

    /// Whether its trigger or target is written in a way that release 0.1.0 refused.
    #[must_use]
    pub fn has_new_syntax(&self) -> bool {
        matches!(self.trigger, Trigger::AnyEvent | Trigger::Done | Trigger::Child(_))
            || self.history.is_some()
            || self.interrupts.is_some()
            || self.in_test.is_some()
            || self.pattern().is_some_and(|pattern| pattern.test.is_some())
            || self.index != self.first_alternative
            || self.reenter.is_some()
            || !self.values.is_empty()
            || self.data_names().next().is_some()
    }

    /// The arguments of its actions, in order.
    pub fn arguments(&self) -> impl Iterator<Item = &Fragment> {
        self.actions.iter().flat_map(|call| &call.arguments)
    }

    /// The failure states that it names.
    pub fn failure_states(&self) -> impl Iterator<Item = &Setting<Name>> {
        [&self.fail_state, &self.error_state, &self.timeout_state].into_iter().flatten()
    }
}

/// The states that a row leaves.
#[derive(Clone, Debug)]
pub enum Source {
    /// `A` or `A | B`
    States(Vec<Name>),
    /// `_` or `_ except A | B`
    Wildcard {
        /// The `_`.
        span: Span,
        /// The states left out.
        except: Vec<Name>,
    },
}

/// What fires a row.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every row has the large one")]
pub enum Trigger {
    /// `+ Event`, `+ Event(x, _)` or `+ Event { x, .. }`
    Event {
        /// The event.
        name: Name,
        /// What follows the name.
        pattern: Option<Pattern>,
    },
    /// `+ _`
    AnyEvent,
    /// `+ after(..)` or `+ at(..)`
    Timer(Rc<Timer>),
    /// No trigger.
    Arrival,
    /// `+ done`, from a state with regions.
    Done,
    /// `+ ended(Parcel, parcel)`, `+ parked(Parcel, parcel)` or `+ all_ended(Parcel)`
    Child(Rc<ChildTrigger>),
}

/// What children have done, as a row's trigger.
#[derive(Clone, Debug)]
pub struct ChildTrigger {
    /// Which of the three it is.
    pub kind: ChildNews,
    /// An index of [`Table::children`].
    pub child: usize,
    /// The name that it gives the notice.
    pub binding: Option<Name>,
    /// The trigger without that name, such as `ended(Parcel)`.
    pub text: String,
}

/// What a parent can hear of its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildNews {
    /// `ended`
    Ended,
    /// `parked`
    Parked,
    /// `all_ended`
    AllEnded,
}

impl ChildNews {
    fn named(word: &str) -> Option<Self> {
        match word {
            "ended" => Some(Self::Ended),
            "parked" => Some(Self::Parked),
            "all_ended" => Some(Self::AllEnded),
            _ => None,
        }
    }
}

/// How much of its past a state goes back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// `.history`
    Shallow,
    /// `.deep_history`
    Deep,
}

impl History {
    /// The word after the dot.
    #[must_use]
    pub fn word(self) -> &'static str {
        if self == Self::Deep { "deep_history" } else { "history" }
    }
}

/// A timer as a row's trigger.
#[derive(Clone, Debug)]
pub struct Timer {
    /// The whole trigger, such as `after(15min)`.
    pub text: String,
    /// Where it stands.
    pub location: Location,
    /// When it fires.
    pub deadline: Deadline,
}

/// When a timer fires.
#[derive(Clone, Debug)]
pub enum Deadline {
    /// `after(15min)`
    Fixed(Duration),
    /// `after(ctx.window)`
    After(Fragment),
    /// `at(ctx.renews_at)`
    At(Fragment),
}

/// The value of `guard`.
#[derive(Clone, Debug)]
pub enum Guard {
    /// One or more expressions that must all hold.
    All(Vec<Fragment>),
    /// `else`
    Else,
}

/// An item of `action`, `entry` or `exit`.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its number among all the calls of the table.
    pub index: usize,
    /// An action, an undo, `rollback` or `settle`.
    pub name: Name,
    /// The expressions in its parentheses.
    pub arguments: Vec<Fragment>,
    /// The `Parcel` of the built-in `cancel(Parcel)`, which then has no arguments.
    pub child: Option<Name>,
}

impl Call {
    /// The arguments as written, without parentheses.
    #[must_use]
    pub fn arguments_text(&self) -> String {
        self.arguments.iter().map(|argument| &*argument.text).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.child {
            Some(child) => write!(f, "{}({child})", self.name),
            None if self.arguments.is_empty() => self.name.fmt(f),
            None => write!(f, "{}({})", self.name, self.arguments_text()),
        }
    }
}

/// An item of `rules`. Its names are not resolved: the proofs do that.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The whole rule.
    pub location: Location,
    /// What it demands.
    pub kind: RuleKind,
}

/// What a rule demands.
#[derive(Clone, Debug)]
pub enum RuleKind {
    /// `never_twice(action)`
    NeverTwice(Name),
    /// `needs(action, action)`
    Needs(Name, Name),
    /// `clean(State)`
    Clean(Name),
}
