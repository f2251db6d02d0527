//! Making a named action fail.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;

use crate::engine::program::{ActionFuture, Actions};
use crate::graph::Graph;
use crate::sync::locked;
use crate::{ActionError, Machine, Step};

/// How [`TestKit::fail`](super::TestKit::fail) makes an attempt fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The action is not called, and the attempt fails with an ordinary error.
    Error,
    /// The action is not called, and the attempt fails with [`ActionError::permanent`].
    Permanent,
    /// The action is not called, and the attempt times out at once.
    Timeout,
    /// The action runs, and then the attempt fails as if the service's answer had been lost.
    LostAnswer,
}

#[derive(Default)]
pub(super) struct Script {
    /// Each known action's fault, and how many attempts are still to get it.
    faults: BTreeMap<&'static str, (Fault, u32)>,
    pub attempts: Vec<&'static str>,
}

impl Script {
    pub fn learn(&mut self, graph: &'static Graph) {
        for action in graph.versions().flat_map(|version| version.actions) {
            self.faults.entry(action.name).or_insert((Fault::Error, 0));
        }
    }

    pub fn plan(&mut self, action: &str, fault: Fault, attempts: u32) -> Result<(), String> {
        let known: Vec<_> = self.faults.keys().copied().collect();
        let unknown = || format!("no machine that the kit has started has an action `{action}`; they have {known:?}");
        *self.faults.get_mut(action).ok_or_else(unknown)? = (fault, attempts);
        Ok(())
    }

    fn attempt(&mut self, action: &str) -> Option<Fault> {
        self.attempts.push(self.faults.get_key_value(action)?.0);
        let (fault, left) = self.faults.get_mut(action)?;
        *left = left.checked_sub(1)?;
        Some(*fault)
    }
}

pub(super) struct FaultyActions<M: Machine> {
    pub actions: Box<dyn Actions<M>>,
    pub script: Arc<Mutex<Script>>,
}

impl<M: Machine> Actions<M> for FaultyActions<M> {
    fn start<'a>(&'a self, name: &str, step: &'a mut Step<M>, arguments: &str) -> Result<ActionFuture<'a>, String> {
        const MESSAGE: &str = "the test kit failed it";
        let fault = locked(&self.script).attempt(name);
        Ok(match fault {
            None => self.actions.start(name, step, arguments)?,
            Some(Fault::Error) => Box::pin(ready(Err(MESSAGE.into()))),
            Some(Fault::Permanent) => Box::pin(ready(Err(ActionError::permanent(MESSAGE)))),
            Some(Fault::Timeout) => Box::pin(ready(Err(ActionError::timed_out()))),
            Some(Fault::LostAnswer) => {
                Box::pin(self.actions.start(name, step, arguments)?.map(|_| Err(MESSAGE.into())))
            }
        })
    }
}
