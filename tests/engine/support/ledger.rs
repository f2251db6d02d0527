//! A service that honours keys.

use std::sync::{Arc, Mutex};

use machine_runtime::StepKey;

/// Clones share their lines.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Vec<(&'static str, StepKey)>>>);

impl Ledger {
    pub fn post(&self, action: &'static str, key: StepKey) {
        let mut lines = self.0.lock().unwrap();
        if lines.iter().all(|(_, known)| *known != key) {
            lines.push((action, key));
        }
    }

    /// Each action that has taken effect, once for each key.
    pub fn lines(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().iter().map(|(action, _)| *action).collect()
    }
}

/// Implements each action as one that is posted to the ledger.
macro_rules! ledger_actions {
    ($actions:ident for $machine:ident: $($name:ident $(($parameter:ty))?),*) => {
        impl $actions for $crate::support::Ledger {
            $(async fn $name(&self, step: &mut machine_runtime::Step<$machine> $(, _: $parameter)?) -> machine_runtime::ActionResult {
                self.post(stringify!($name), step.key());
                Ok(())
            })*
        }
    };
}
pub(crate) use ledger_actions;
