//! A table as the text that `state_machine!` takes.

use std::fmt::{self, Display, Formatter};

use crate::table::{Action, Argument, Call, EVENTS, Guard, Kind, LEAVES, Name, PAY, Row, Rule, State, Table, Trigger};

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Plain => "",
            Kind::Async => "async ",
            Kind::Durable => "durable ",
        };
        let terminal = if self.states.iter().any(|state| state.name == "Void") { "[Done, Void]" } else { "[Done]" };
        let header = Options::default()
            .with("context", Some("Context"))
            .with("initial", Some(LEAVES[0]))
            .with("terminal", Some(terminal))
            .with("error", (self.can_fail && self.kind != Kind::Durable).then_some("()"))
            .with("step_limit", self.step_limit)
            .with("versions", (self.versions > 1).then_some("1..=2"));
        writeln!(f, "{kind}machine Random{header}")?;

        let events = EVENTS.iter().filter(|&&event| self.rows.iter().any(|row| row.trigger == Trigger::Event(event)));
        writeln!(f, "events {{ {} }}", list(events.map(|&event| if event == PAY { "Pay(u8)" } else { event })))?;
        writeln!(f, "states {{ {} }}", self.states_in(None))?;
        writeln!(f, "actions {{ {} }}", list(&self.actions))?;
        writeln!(f, "transitions {{")?;
        for (index, row) in self.rows.iter().enumerate() {
            writeln!(f, "    {},", row.text(index))?;
        }
        writeln!(f, "}}\nrules {{ {} }}", list(&self.rules))
    }
}

impl Table {
    fn states_in(&self, parent: Option<Name>) -> String {
        list(self.states.iter().filter(|state| state.parent == parent).map(|state| self.declaration(state)))
    }

    fn declaration(&self, state: &State) -> String {
        let first_child = self.states.iter().find(|child| child.parent == Some(state.name));
        let mut options = Options::default()
            .with("initial", first_child.map(|child| child.name))
            .with("entry", calls(&state.entry))
            .with("exit", calls(&state.exit))
            .with("timeout", state.has_timeout.then_some("20h"))
            .with("defer", state.defers.map(|event| format!("[{event}]")));
        options.0.extend(first_child.map(|_| format!("states {{ {} }}", self.states_in(Some(state.name)))));
        format!("{}{options}", state.name)
    }
}

impl Row {
    /// A guard names its row by `index`, so that the test knows which one it is asked about.
    fn text(&self, index: usize) -> String {
        let trigger = match self.trigger {
            Trigger::Arrival => String::new(),
            Trigger::Event(PAY) if self.calls.iter().any(|call| call.argument == Some(Argument::Payload)) => {
                " + Pay(amount)".into()
            }
            Trigger::Event(event) => format!(" + {event}"),
            Trigger::After => " + after(ctx.wait)".into(),
            Trigger::At => " + at(ctx.alarm)".into(),
        };
        let guard = match self.guard {
            Guard::None => None,
            Guard::Alone | Guard::Ranked(_) => Some(format!("ctx.holds({index})")),
            Guard::Else => Some("else".into()),
        };
        let options = Options::default()
            .with("guard", guard)
            .with("priority", if let Guard::Ranked(rank) = self.guard { Some(rank) } else { None })
            .with("action", calls(&self.calls))
            .with("fail_state", self.fail_state)
            .with("error_state", self.error_state)
            .with("timeout_state", self.timeout_state)
            .with("auto_event", self.auto_event)
            .with("fail_auto_event", self.fail_auto_event)
            .with("versions", self.version);
        format!("{}{trigger} => {}{options}", self.source, self.target.unwrap_or("_"))
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters = if self.has_parameter { "(amount: u8)" } else { "" };
        let backoff = if self.has_long_backoff { "fixed(2100ms)" } else { "fixed(1ms)" };
        let declaration = |undo: Option<Name>, version: Option<u32>| {
            let options = Options::default()
                .with("undo", undo)
                .with("timeout", self.has_timeout.then_some("10ms"))
                .with("retries", (self.retries > 0).then_some(self.retries))
                .with("backoff", (self.retries > 0).then_some(backoff))
                .with("versions", version);
            format!("{}{parameters}{options}", self.name)
        };
        f.write_str(&declaration(self.undo, self.undo_version))?;
        self.undo_version.iter().try_for_each(|version| write!(f, ", {}", declaration(None, Some(3 - version))))
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.argument {
            None => f.write_str(self.name),
            Some(Argument::Constant(amount)) => write!(f, "{}({amount})", self.name),
            Some(Argument::Payload) => write!(f, "{}(amount)", self.name),
        }
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverTwice(action) => write!(f, "never_twice({action})"),
            Self::Needs(action, needed) => write!(f, "needs({action}, {needed})"),
            Self::Clean(state) => write!(f, "clean({state})"),
        }
    }
}

/// What stands between the braces after a name. With nothing there, the braces are left out too.
#[derive(Default)]
struct Options(Vec<String>);

impl Options {
    fn with(mut self, key: &str, value: Option<impl Display>) -> Self {
        self.0.extend(value.map(|value| format!("{key}: {value}")));
        self
    }
}

impl Display for Options {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, " {{ {} }}", self.0.join(", ")) }
    }
}

fn calls(calls: &[Call]) -> Option<String> {
    (!calls.is_empty()).then(|| format!("[{}]", list(calls)))
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
