//! What a diagram is drawn from: one version's states and flat rows, all by name.

/// One version of a machine, from a table or from a stored definition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// The machine's name.
    pub name: String,
    /// The state in which an instance starts.
    pub initial: String,
    /// The states, parents included. One that only the rows name is drawn too.
    pub states: Vec<State>,
    /// The rows, each with one source.
    pub rows: Vec<Row>,
    /// Each action that spawns children, with their machines.
    pub spawners: Vec<(String, Vec<String>)>,
}

/// A state, or a parent of states.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// Its name.
    pub name: String,
    /// What to show instead of the name.
    pub label: Option<String>,
    /// The state that it is nested in.
    pub parent: Option<String>,
    /// Whether an instance ends here.
    pub terminal: bool,
    /// Whether instances are adopted here.
    pub external: bool,
    /// Whether its children are regions.
    pub has_regions: bool,
    /// The child that a row to it enters. Only a region's is drawn.
    pub initial: Option<String>,
    /// Whether its region is complete here.
    pub completes: bool,
}

/// One way out of one state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// The state that it leaves.
    pub source: String,
    /// What fires it.
    pub trigger: Trigger,
    /// The state that it enters, or `None` if it stays.
    pub target: Option<String>,
    /// The parent whose history it enters in place of the target, and whether that is the deep one.
    pub history: Option<(String, bool)>,
    /// Whether it is taken even while the instance is busy.
    pub interrupts: bool,
    /// The expressions that must all hold.
    pub guard: Vec<String>,
    /// Whether the guard is `else`.
    pub otherwise: bool,
    /// Its rank in its group.
    pub priority: Option<u32>,
    /// The names of the actions that it runs.
    pub actions: Vec<String>,
    /// The event fired on arrival in the target.
    pub auto_event: Option<String>,
    /// Where it goes if no guard of its group holds.
    pub on_reject: Option<Failure>,
    /// Where it goes if an action fails.
    pub on_error: Option<Failure>,
    /// Where it goes if an action times out. This may repeat `on_error`, and then shares its edge.
    pub on_timeout: Option<Failure>,
}

/// What fires a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Trigger {
    /// The event of this name, or a child's notice: `ended(Parcel)`.
    Event(String),
    /// A timer, as written: `after(15min)`.
    Timer(String),
    /// What fires by itself on coming true: `done` or `all_ended(Parcel)`.
    Condition(String),
    /// Arrival in the source.
    #[default]
    Arrival,
}

/// A row's edge to a failure state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// The state that it enters.
    pub target: String,
    /// The event fired on arrival there.
    pub auto_event: Option<String>,
}

/// How an attempt at a row ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// In its target.
    Taken,
    /// No guard of its group held.
    Rejected,
    /// An action failed.
    Failed,
    /// An action timed out.
    TimedOut,
}

impl Trigger {
    /// The trigger as written; empty on arrival.
    pub fn text(&self) -> &str {
        match self {
            Self::Event(text) | Self::Timer(text) | Self::Condition(text) => text,
            Self::Arrival => "",
        }
    }
}

impl Row {
    /// Each way that the row can lead somewhere: how it ends, the state that it is in then, and the event fired there.
    pub fn ends(&self) -> impl Iterator<Item = (Outcome, &str, Option<&str>)> {
        let taken = (Outcome::Taken, self.target.as_deref().unwrap_or(&self.source), self.auto_event.as_deref());
        let failures = [
            (Outcome::Rejected, &self.on_reject),
            (Outcome::Failed, &self.on_error),
            (Outcome::TimedOut, &self.on_timeout),
        ];
        let failures = failures.into_iter().filter_map(|(outcome, failure)| {
            failure.as_ref().map(|failure| (outcome, failure.target.as_str(), failure.auto_event.as_deref()))
        });
        [taken].into_iter().chain(failures)
    }
}
