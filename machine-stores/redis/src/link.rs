//! A connection that is either up or known to be down, so that no call waits for it to come back.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use machine_runtime::store::{StoreError, StoreErrorKind};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisError};

use crate::script::Claim;

/// How long Redis may take to connect or to answer before it counts as down.
const TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_EVERY: Duration = Duration::from_millis(250);
/// Past this many, locks that could not be released are left to run out.
const MAX_UNRELEASED: usize = 4096;

pub(crate) struct Link {
    client: Client,
    state: Mutex<State>,
}

struct State {
    connection: Result<Connection, StoreError>,
    /// Locks that nobody wants any more, and that Redis may still hold.
    unreleased: Vec<Claim>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    driver: MultiplexedConnection,
    /// Keeps a late failure of an earlier connection from taking this one down.
    number: u64,
}

impl Link {
    pub(crate) async fn connect(url: &str) -> Result<Arc<Self>, StoreError> {
        // By default the driver lets TCP hold a command back until the one before is acknowledged.
        let prompt = TcpSettings::default().set_nodelay(true);
        let client = url.into_connection_info().and_then(|info| Client::open(info.set_tcp_settings(prompt)));
        let client = client.map_err(|cause| {
            let form =
                "redis://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ / ? # % in the password percent-encoded";
            StoreError::new(StoreErrorKind::Configuration, format!("Redis: {cause}: the URL must be {form}"))
        })?;
        if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            // Without a default, the driver panics in a program that has two providers. `Err` says that there is one.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let driver = open(&client).await.map_err(|cause| failure(&cause))?;
        let state = State { connection: Ok(Connection { driver, number: 0 }), unreleased: Vec::new() };
        Ok(Arc::new(Self { client, state: Mutex::new(state) }))
    }

    /// The connection, or why it is down.
    pub(crate) fn connection(&self) -> Result<Connection, StoreError> {
        self.state().connection.clone()
    }

    /// Any failure takes the link down: after a failover even a server that answers may be the wrong one.
    pub(crate) async fn run(self: &Arc<Self>, mut connection: Connection, command: &Cmd) -> Result<bool, StoreError> {
        command.query_async(&mut connection.driver).await.map_err(|cause| {
            let error = failure(&cause);
            let mut state = self.state();
            if state.connection.as_ref().is_ok_and(|current| current.number == connection.number) {
                state.connection = Err(error.clone());
                tokio::spawn(reconnect(Arc::downgrade(self), connection.number + 1));
            }
            error
        })
    }

    pub(crate) fn release_later(&self, claim: Claim) {
        let unreleased = &mut self.state().unreleased;
        if unreleased.len() < MAX_UNRELEASED {
            unreleased.push(claim);
        }
    }

    /// Releases what the outage left locked before any new lock is asked for.
    async fn recover(&self, number: u64) -> Result<(), RedisError> {
        let mut driver = open(&self.client).await?;
        loop {
            let mut releases = redis::pipe();
            {
                let mut state = self.state();
                if state.unreleased.is_empty() {
                    state.connection = Ok(Connection { driver, number });
                    return Ok(());
                }
                for claim in state.unreleased.drain(..) {
                    releases.add_command(claim.release());
                }
            }
            releases.exec_async(&mut driver).await?;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs until the link is up, or dropped.
async fn reconnect(link: Weak<Link>, number: u64) {
    while let Some(link) = link.upgrade() {
        match link.recover(number).await {
            Ok(()) => return,
            Err(cause) => link.state().connection = Err(failure(&cause)),
        }
        drop(link);
        tokio::time::sleep(RECONNECT_EVERY).await;
    }
}

async fn open(client: &Client) -> Result<MultiplexedConnection, RedisError> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT)).set_response_timeout(Some(TIMEOUT));
    let mut driver = client.get_multiplexed_async_connection_with_config(&config).await?;
    // Redis checks a user's right to a command only when a script reaches it.
    let probe = Claim::probe();
    for command in [probe.acquire(TIMEOUT), probe.renew(TIMEOUT), probe.release()] {
        command.exec_async(&mut driver).await?;
    }
    Ok(driver)
}

fn failure(cause: &RedisError) -> StoreError {
    let (kind, what) = match (cause.kind(), cause.code()) {
        // The driver takes nearly any refusal of `AUTH` for a wrong password.
        _ if ["max number of clients", "quota exceeded"].iter().any(|limit| cause.to_string().contains(limit)) => {
            return StoreError::new(StoreErrorKind::Unavailable, "Redis takes no more clients for now");
        }
        // A server that lacks `AUTH` quotes the command in its answer, password and all.
        (ErrorKind::AuthenticationFailed, _) => {
            return StoreError::new(StoreErrorKind::Configuration, "Redis refused the user or password");
        }
        (_, Some("NOAUTH" | "WRONGPASS")) => (StoreErrorKind::Configuration, "refused the user or password"),
        (_, Some("READONLY")) => (StoreErrorKind::Configuration, "is a replica, and the lock needs the primary"),
        (_, Some("ERR" | "NOPERM")) => (StoreErrorKind::Configuration, "refused a command that the lock needs"),
        (_, Some("MOVED")) => (StoreErrorKind::Configuration, "is a cluster, and the lock needs a single primary"),
        _ if cause.to_string().contains("peer certificate") => {
            (StoreErrorKind::Configuration, "has a certificate that neither the system nor SSL_CERT_FILE vouches for")
        }
        _ => (StoreErrorKind::Unavailable, "is unavailable"),
    };
    StoreError::new(kind, format!("Redis {what}: {cause}"))
}
