//! A connection whose transaction has begun: the store's own, or an action's.

use machine_runtime::store::{Enqueued, Letter, Verdict, Write};

use super::{Connection, Server};
use crate::extras::Executor;
use crate::{Answer, Failure, Statement};

/// Who began a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The store, with its own settings.
    Store,
    /// The store, for an action: with the pool's settings, and each statement sees what was committed before it.
    Action,
    /// A user, at any level of isolation.
    User,
}

pub(super) struct Joined<'a, S: Server> {
    pub server: &'a S,
    pub connection: &'a mut Connection<S>,
    pub host: Host,
}

impl<S: Server> Executor for Joined<'_, S> {
    type Dialect = S;

    async fn run(&mut self, statement: Statement) -> Result<Answer, Failure> {
        self.server.run(self.connection, self.host, &statement).await
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        self.server.apply(self.connection, self.host, writes).await
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
        self.server.enqueue(self.connection, self.host, letter, capacity).await
    }
}
