//! Regions, interrupts and history in the engine.

mod children;
mod history;
mod interrupts;
mod regions;
mod stopping;
mod transactions;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::{ActionError, ActionResult, Machine, Step};
use tokio::sync::watch;

/// A service whose actions a test can hold up or fail, and which notes their starts and ends.
#[derive(Default)]
struct Desk {
    log: Mutex<Vec<String>>,
    moods: watch::Sender<HashMap<&'static str, Mood>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    /// It waits until its mood is another.
    Hangs,
    /// The same, unless it is cancelled first.
    Listens,
    Errs,
    Declines,
}

impl Desk {
    fn with(moods: &[(&'static str, Mood)]) -> Arc<Self> {
        Arc::new(Self { moods: watch::Sender::new(moods.iter().copied().collect()), ..Self::default() })
    }

    fn set(&self, action: &'static str, mood: Mood) {
        self.moods.send_modify(|moods| _ = moods.insert(action, mood));
    }

    fn mend(&self, action: &str) {
        self.moods.send_modify(|moods| _ = moods.remove(action));
    }

    /// What has happened since the last call: `a` is a start, `+a` a completion, and `-a` a cancellation.
    fn take(&self) -> String {
        std::mem::take(&mut *self.log.lock().unwrap()).join(" ")
    }

    fn note(&self, line: String) {
        self.log.lock().unwrap().push(line);
    }

    async fn act<M: Machine>(&self, action: &'static str, step: &mut Step<M>) -> ActionResult {
        self.note(action.into());
        let (mut moods, cancelled) = (self.moods.subscribe(), step.cancelled());
        let listens = moods.borrow().get(action) == Some(&Mood::Listens);
        let goes_on = moods.wait_for(|moods| !matches!(moods.get(action), Some(Mood::Hangs | Mood::Listens)));
        let mood = tokio::select! {
            biased;
            () = cancelled, if listens => {
                self.note(format!("-{action}"));
                return Err(ActionError::permanent("cancelled"));
            }
            moods = goes_on => moods.unwrap().get(action).copied(),
        };
        match mood {
            Some(Mood::Errs) => Err("it is down".into()),
            Some(_) => Err(ActionError::permanent("declined")),
            None => {
                self.note(format!("+{action}"));
                Ok(())
            }
        }
    }
}

/// Implements each action by the desk, followed by what it does to the context.
macro_rules! desk_actions {
    ($actions:ident for $machine:ident: $($name:ident $(|$ctx:ident| $change:expr)?),* $(,)?) => {
        impl $actions for super::Desk {
            $(async fn $name(&self, step: &mut machine_runtime::Step<$machine>) -> machine_runtime::ActionResult {
                self.act(stringify!($name), step).await?;
                $(let $ctx = &mut step.ctx; $change;)?
                Ok(())
            })*
        }
    };
}
use desk_actions;

/// Lets every task do what it can, and every engine poll. The clock is paused, so it takes no time.
async fn a_moment() {
    tokio::time::sleep(Duration::from_millis(600)).await;
}
