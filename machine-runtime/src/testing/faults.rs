//! Making a named action fail or wait, for all instances or for one.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use tokio::sync::watch;

use super::gate::{Gate, Latch};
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

/// An action, and the id of the one instance that is meant, if only one is.
type Target = (&'static str, Option<String>);

#[derive(Default)]
pub(super) struct Script {
    actions: BTreeSet<&'static str>,
    inline: BTreeSet<&'static str>,
    /// Each fault, and how many attempts are still to get it.
    faults: BTreeMap<Target, (Fault, u32)>,
    gates: Vec<(Target, Latch)>,
    /// The id and action of each attempt.
    attempts: Vec<(String, &'static str)>,
    /// The instances that have an attempt at a gate, by machine and id.
    pub held: watch::Sender<Vec<(&'static str, String, Latch)>>,
}

impl Script {
    pub fn learn(&mut self, graph: &'static Graph) {
        for action in graph.versions().flat_map(|version| version.actions) {
            if action.inline { &mut self.inline } else { &mut self.actions }.insert(action.name);
        }
    }

    fn target(&self, action: &str, id: Option<&str>) -> Result<Target, String> {
        match self.actions.get(action) {
            Some(action) => Ok((action, id.map(Into::into))),
            None if self.inline.contains(action) => Err(format!("`{action}` is inline, so it neither fails nor waits")),
            None => {
                let known = Vec::from_iter(&self.actions);
                Err(format!("no machine that the kit has started has an action `{action}`; they have {known:?}"))
            }
        }
    }

    pub fn has_gates(&self) -> bool {
        self.gates.iter().any(|(_, latch)| !latch.is_released())
    }

    /// An instance's own fault goes before one for all.
    fn attempt(&mut self, action: &str, id: &str) -> (Option<Fault>, Option<Latch>) {
        let Some(&action) = self.actions.get(action) else { return (None, None) };
        self.attempts.push((id.to_owned(), action));
        let targets = [(action, Some(id.to_owned())), (action, None)];
        let fault = targets.iter().find_map(|target| {
            let (fault, left) = self.faults.get_mut(target)?;
            *left = left.checked_sub(1)?;
            Some(*fault)
        });
        self.gates.retain(|(_, latch)| !latch.is_released());
        (fault, self.gates.iter().find(|(target, _)| targets.contains(target)).map(|(_, latch)| latch.clone()))
    }
}

/// The faults and attempts of the instances that have one id. [`TestKit::instance`](super::TestKit::instance) gives it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub(super) script: &'a Mutex<Script>,
    /// `None` stands for all instances.
    pub(super) id: Option<&'a str>,
}

impl Scope<'_> {
    /// As [`TestKit::fail`](super::TestKit::fail).
    #[track_caller]
    pub fn fail(self, action: &str, fault: Fault) {
        self.fail_next(action, fault, u32::MAX);
    }

    /// As [`TestKit::fail_next`](super::TestKit::fail_next).
    #[track_caller]
    pub fn fail_next(self, action: &str, fault: Fault, attempts: u32) {
        let target = self.target(action);
        locked(self.script).faults.insert(target, (fault, attempts));
    }

    /// Ends the fault that was set here. One that was set for all instances stays.
    #[track_caller]
    pub fn mend(self, action: &str) {
        self.fail_next(action, Fault::Error, 0);
    }

    /// As [`TestKit::hold`](super::TestKit::hold).
    #[track_caller]
    pub fn hold(self, action: &str) -> Gate {
        let (target, latch) = (self.target(action), Latch::default());
        locked(self.script).gates.push((target, latch.clone()));
        Gate(latch)
    }

    /// As [`TestKit::take_attempts`](super::TestKit::take_attempts). Those of other instances stay.
    #[allow(clippy::must_use_candidate, reason = "it is also called only to forget them")]
    pub fn take_attempts(self) -> Vec<&'static str> {
        let attempts = &mut locked(self.script).attempts;
        attempts.extract_if(.., |(id, _)| self.id.is_none_or(|ours| ours == id)).map(|(_, action)| action).collect()
    }

    #[track_caller]
    fn target(self, action: &str) -> Target {
        let target = locked(self.script).target(action, self.id);
        match target {
            Ok(target) => target,
            Err(mistake) => panic!("{mistake}"),
        }
    }
}

impl std::fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scope").field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) struct FaultyActions<M: Machine> {
    pub machine: &'static str,
    pub actions: Box<dyn Actions<M>>,
    pub script: Arc<Mutex<Script>>,
}

impl<M: Machine> Actions<M> for FaultyActions<M> {
    fn start<'a>(&'a self, name: &str, step: &'a mut Step<M>, arguments: &str) -> Result<ActionFuture<'a>, String> {
        const MESSAGE: &str = "the test kit failed it";
        let id = step.id().to_owned();
        let (fault, latch) = locked(&self.script).attempt(name, &id);
        let attempt: ActionFuture = match fault {
            None => self.actions.start(name, step, arguments)?,
            Some(Fault::Error) => Box::pin(ready(Err(MESSAGE.into()))),
            Some(Fault::Permanent) => Box::pin(ready(Err(ActionError::permanent(MESSAGE)))),
            Some(Fault::Timeout) => Box::pin(ready(Err(ActionError::timed_out()))),
            Some(Fault::LostAnswer) => {
                Box::pin(self.actions.start(name, step, arguments)?.map(|_| Err(MESSAGE.into())))
            }
        };
        let Some(latch) = latch else { return Ok(attempt) };
        locked(&self.script).held.send_modify(|held| held.push((self.machine, id, latch.clone())));
        Ok(Box::pin(async move {
            latch.pass().await;
            attempt.await
        }))
    }
}
