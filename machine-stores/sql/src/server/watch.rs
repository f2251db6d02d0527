//! Keeps a connection that was given up in its pool's count until its session has left the server.
//!
//! Closing a connection does not end a session that is waiting, as for an absent standby. If each such connection were
//! replaced, the store would soon hold every session that the server allows.

use std::pin::pin;
use std::sync::Weak;
use std::time::Duration;

use futures_util::future::{Either, select};
use sqlx::pool::PoolConnection;
use sqlx::{Connection as _, Pool};
use tokio::time::sleep;

use super::lanes::SidePool;
use super::{Server, release, within};
use crate::Failure;

/// How long a connection has to answer before the server is asked about its session.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(250);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Asks the server about sessions, on a connection that does nothing else and so is never stuck with them.
pub(super) struct Watch<S: Server>(SidePool<S>);

impl<S: Server> Watch<S> {
    pub fn beside(pool: &Pool<S::Database>) -> Self {
        Self(SidePool::beside(pool))
    }

    /// Closes the connection once it answers, or once the script `find_session` selects no row.
    pub async fn retire(watch: Weak<Self>, mut connection: PoolConnection<S::Database>, find_session: Option<String>) {
        let until_gone = async |first_pause| {
            sleep(first_pause).await;
            while let Some((watch, script)) = watch.upgrade().zip(find_session.as_deref())
                && watch.may_linger(script).await
            {
                sleep(PAUSE).await;
            }
        };
        let is_cut =
            matches!(select(pin!(connection.ping()), pin!(until_gone(GRACE))).await, Either::Left((Err(_), _)));
        // The server may not have noticed the cut.
        if is_cut {
            until_gone(Duration::ZERO).await;
        }
    }

    /// A server that cannot be reached may still have the session. One that refuses the question will never say.
    async fn may_linger(&self, script: &str) -> bool {
        let Ok(mut connection) = self.0.refreshed().acquire().await else { return true };
        match within(ANSWER_TIMEOUT, S::script(&mut connection, script.to_owned())).await {
            Ok(answer) => {
                release(connection).await;
                !answer.rows.is_empty()
            }
            Err(failure) => {
                connection.close_on_drop();
                matches!(failure, Failure::Unknown(_))
            }
        }
    }
}
