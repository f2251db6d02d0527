//! Wakes the engines of other processes, through `NOTIFY`.
//!
//! A transaction that notifies holds a lock on the whole server while it commits. So the store's own transactions never
//! do: a notification follows in a statement of its own, which has nothing to sync, and stands for all that came meanwhile.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use machine_sql::Tables;
use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const CHANNEL: &str = "machine_mail";
/// The least time between two notifications of one store.
const PAUSE: Duration = Duration::from_millis(5);
const PAUSE_AFTER_AN_ERROR: Duration = Duration::from_secs(1);
/// A server that has vanished sends no error. A connection that is silent for this long is replaced.
const SILENCE: Duration = Duration::from_secs(60);

type Wake = Weak<dyn Fn() + Send + Sync>;

/// Its tasks start when they are first needed, and end with it.
pub(crate) struct Bell {
    shared: Arc<Shared>,
    ringing: Once,
    listening: Once,
    tasks: Mutex<JoinSet<()>>,
}

struct Shared {
    pool: PgPool,
    /// A payload is the tables, the machine and the sender, with spaces between them.
    tables: String,
    sender: String,
    unrung: Mutex<BTreeSet<Arc<str>>>,
    rung: Notify,
    engines: Mutex<Vec<(String, Wake)>>,
}

impl Bell {
    /// It has two connections of its own, which are opened as those of `model` are.
    pub fn beside(model: &PgPool, tables: &Tables) -> Self {
        let options = model.options().clone().min_connections(0).max_connections(2).test_before_acquire(false);
        let shared = Shared {
            pool: options.connect_lazy_with((*model.connect_options()).clone()),
            tables: tables.to_string(),
            sender: format!("{:016x}", RandomState::new().hash_one(())),
            unrung: Mutex::default(),
            rung: Notify::new(),
            engines: Mutex::default(),
        };
        Self { shared: Arc::new(shared), ringing: Once::new(), listening: Once::new(), tasks: Mutex::default() }
    }

    pub fn ring(&self, machine: &Arc<str>) {
        self.ringing.call_once(|| drop(locked(&self.tasks).spawn(self.shared.clone().keep_ringing())));
        if locked(&self.shared.unrung).insert(machine.clone()) {
            self.shared.rung.notify_one();
        }
    }

    pub fn listen(&self, machine: &str, wake: Wake) {
        let mut engines = locked(&self.shared.engines);
        engines.retain(|(_, wake)| wake.strong_count() > 0);
        engines.push((machine.to_owned(), wake));
        self.listening.call_once(|| drop(locked(&self.tasks).spawn(self.shared.clone().keep_listening())));
    }
}

/// Engines also poll, so a notification that is lost only costs time.
impl Shared {
    async fn keep_ringing(self: Arc<Self>) {
        loop {
            self.rung.notified().await;
            let machines = std::mem::take(&mut *locked(&self.unrung));
            let notify = |machine| {
                let payload = format!("{} {machine} {}", self.tables, self.sender);
                let digits: String = payload.bytes().map(|byte| format!("{byte:02x}")).collect();
                // As text it takes one round trip, and needs no prepared statement, which a pooler would lose.
                format!("SELECT pg_notify('{CHANNEL}', convert_from(decode('{digits}', 'hex'), 'UTF8'));")
            };
            let script: String = machines.into_iter().map(notify).collect();
            match timeout(SILENCE, sqlx::raw_sql(sqlx::AssertSqlSafe(script)).execute(&self.pool)).await {
                Ok(Ok(_)) => sleep(PAUSE).await,
                outcome => {
                    tracing::debug!(?outcome, "could not notify other processes of mail");
                    sleep(PAUSE_AFTER_AN_ERROR).await;
                }
            }
        }
    }

    async fn keep_listening(self: Arc<Self>) {
        loop {
            if let Err(error) = self.listen().await {
                tracing::debug!(%error, "could not listen for the mail of other processes");
                sleep(PAUSE_AFTER_AN_ERROR).await;
            }
        }
    }

    async fn listen(&self) -> Result<(), sqlx::Error> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        // Mail may have come while nobody listened.
        self.wake(|_| true);
        while let Ok(received) = timeout(SILENCE, listener.try_recv()).await {
            let Some(notification) = received? else { break };
            let rest = notification.payload().strip_prefix(&self.tables).and_then(|rest| rest.strip_prefix(' '));
            if let Some((machine, _)) = rest.and_then(|rest| rest.rsplit_once(' ')).filter(|(_, by)| *by != self.sender)
            {
                self.wake(|name| name == machine);
            }
        }
        Ok(())
    }

    fn wake(&self, is_wanted: impl Fn(&str) -> bool) {
        let engines = locked(&self.engines).clone();
        for wake in engines.iter().filter(|(name, _)| is_wanted(name)).filter_map(|(_, wake)| wake.upgrade()) {
            wake();
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
