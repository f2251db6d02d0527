//! What a test's engines log at WARN and above.

use std::sync::{Arc, Mutex};

use tracing::subscriber::DefaultGuard;
use tracing::{Dispatch, Event, Level};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

pub struct Log {
    lines: Lines,
    _subscribed: DefaultGuard,
    /// With one subscriber alone, tracing lets another test's thread cache that nobody wants an event.
    _second: Dispatch,
}

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<String>>>);

impl Log {
    /// Listens on this thread, which is where a test's runtime runs its tasks.
    pub fn start() -> Self {
        let (lines, second) = (Lines::default(), Dispatch::new(Registry::default()));
        let subscribed = tracing::subscriber::set_default(Registry::default().with(lines.clone()));
        Self { lines, _subscribed: subscribed, _second: second }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.lines.0.lock().unwrap())
    }
}

impl Layer<Registry> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, Registry>) {
        let level = *event.metadata().level();
        if level <= Level::WARN {
            let mut line = level.to_string();
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                line += &format!(" {field}={value:?}");
            });
            self.0.lock().unwrap().push(line);
        }
    }
}
