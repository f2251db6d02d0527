//! Calls that were given up and may have taken effect.
//!
//! One that has an undo is undone. Any other hands its key on, so that a service which honours keys acts once.

use super::Stepper;
use crate::configuration::{Attempt, Doubt, Effect, Key, Task, Work};
use crate::graph::{ActionId, Details, Nature, Rule, StateId};
use crate::{Data, Host, News, Obstacle};

const MAX_DOUBTS: usize = 1000;

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Ends the attempt for good. If that leaves an effect that must be undone, returns its key.
    pub(super) fn give_up(&mut self, work: &mut Work<T>) -> Option<Key> {
        let is_in_doubt = |attempt: &Attempt| attempt.in_doubt && self.graph.nature(attempt.action) == Nature::Ordinary;
        let in_doubt = work.attempt.as_ref().is_some_and(is_in_doubt);
        if in_doubt && matches!(work.tasks.front(), Some(Task::Act { undo: None, .. })) {
            self.tell(News::InDoubt(work));
        }
        let Attempt { key, undoes, .. } = work.attempt.take().filter(|_| in_doubt)?;
        match work.tasks.pop_front()? {
            Task::Act { action, arguments, undo: Some(undo) } => {
                let region = work.scope.home;
                let effect = Effect { action, undo, arguments, key, in_doubt: true, undo_in_doubt: None, region };
                self.instance.effects.push(effect);
                return Some(key);
            }
            Task::Act { action, arguments, undo: None } => self.remember_doubt(action, &arguments, key),
            _ => self.instance.effects.iter_mut().rfind(|effect| Some(effect.key) == undoes)?.undo_in_doubt = Some(key),
        }
        None
    }

    /// A tool with no table takes any attempt that it ends to be in doubt.
    pub(super) fn drop_needless_doubts(&mut self) {
        let graph = self.graph;
        self.instance.effects.retain(|effect| !effect.in_doubt || graph.nature(effect.action) == Nature::Ordinary);
    }

    fn remember_doubt(&mut self, action: ActionId, arguments: &T::Arguments, key: Key) {
        let from_here = self.host.name_call(action, Some((self.instance.state, arguments)));
        let from_anywhere = self
            .is_never_twice(action)
            .then(|| [self.host.name_arguments(action, arguments), self.host.name_call(action, None)]);
        let doubts = &mut self.instance.doubts;
        doubts.retain(|doubt| doubt.key != key);
        doubts
            .extend([from_here].into_iter().chain(from_anywhere.into_iter().flatten()).map(|call| Doubt { call, key }));
        if doubts.len() > MAX_DOUBTS {
            let promised = self.keys_under_never_twice(None);
            if let Some(oldest) = self.instance.doubts.iter().position(|doubt| !promised.contains(&doubt.key)) {
                self.instance.doubts.remove(oldest);
            }
        }
    }

    /// The key of the call in doubt that this one repeats: from the same state, or under `never_twice` from any.
    pub(super) fn doubted_key(&self, action: ActionId, arguments: &T::Arguments) -> Result<Option<Key>, Obstacle> {
        if self.instance.doubts.is_empty() {
            return Ok(None);
        }
        let from = |state| self.key_of(self.host.name_call(action, Some((state, arguments))));
        if !self.is_never_twice(action) {
            return Ok(from(self.instance.state));
        }
        // Release 0.1.0 notes only the call from its state.
        let same_call = self.key_of(self.host.name_arguments(action, arguments));
        match same_call.or_else(|| (0..self.graph.states.len()).find_map(from)) {
            None if self.key_under_never_twice(action).is_some() => Err(Obstacle::OtherArguments(action)),
            key => Ok(key),
        }
    }

    /// After `settle`, the next call of an action under `never_twice` is a new one. A call that the same row goes on to
    /// make keeps its key from this state, since the row may only be being repeated.
    pub(super) fn settle_doubts(&mut self, work: &Work<T>) {
        if self.instance.doubts.is_empty() {
            return;
        }
        let from_here = |task: &Task<T>| match task {
            Task::Act { action, arguments, .. } => {
                Some(self.host.name_call(*action, Some((self.instance.state, arguments))))
            }
            _ => None,
        };
        let settled = self.keys_under_never_twice(work.scope.home);
        let to_come: Vec<_> = work.tasks.iter().filter_map(from_here).collect();
        self.instance.doubts.retain(|doubt| !settled.contains(&doubt.key) || to_come.contains(&doubt.call));
    }

    fn is_never_twice(&self, action: ActionId) -> bool {
        self.graph.rules.contains(&Rule::NeverTwice(action))
    }

    fn key_under_never_twice(&self, action: ActionId) -> Option<Key> {
        self.key_of(self.host.name_call(action, None))
    }

    /// Those of the actions that run only in `region`.
    fn keys_under_never_twice(&self, region: Option<StateId>) -> Vec<Key> {
        let key = |rule: &Rule| match *rule {
            Rule::NeverTwice(action) if self.graph.is_confined(action, region) => self.key_under_never_twice(action),
            _ => None,
        };
        self.graph.rules.iter().filter_map(key).collect()
    }

    fn key_of(&self, call: u64) -> Option<Key> {
        self.instance.doubts.iter().find(|doubt| doubt.call == call).map(|doubt| doubt.key)
    }
}
