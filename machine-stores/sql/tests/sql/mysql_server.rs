//! What MySQL and its driver do that a store must allow for: gap locks, rights, and the log of statements.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use machine_mysql::MysqlStore;
use machine_runtime::Error;
use sqlx::MySqlPool;
use tracing::field::Field;
use tracing::instrument::WithSubscriber;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::database::{Database, open};
use crate::flow::{OrderEvent, Shop};
use crate::writes::{apply, record, write};

on!(mysql Mysql [ignore = "needs MySQL: use scripts/with-servers"]
    mail_to_a_missing_id_blocks_no_creation
    set_up_needs_no_right_to_drop
    no_logged_statement_holds_a_context);

async fn mail_to_a_missing_id_blocks_no_creation(database: Database) {
    let pool = MySqlPool::connect(&database.url).await.unwrap();
    let store = MysqlStore::from_pool(pool.clone()).await.unwrap();
    let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
    let mut open = pool.begin().await.unwrap();
    let refusal = store.send_in(&mut open, orders.send("missing", OrderEvent::Pay)).await;
    assert!(matches!(refusal, Err(Error::NotFound { .. })), "{refusal:?}");
    for id in ["a", "missing", "z"] {
        apply(&store, write(id, 1)).await;
    }
}

async fn set_up_needs_no_right_to_drop(database: Database) {
    let url = database.user_with("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE VIEW").await;
    apply(&open(&url, "machine_").await.unwrap(), write("a", 1)).await;
    // As a set-up leaves it that is killed just before its end.
    database.execute("DELETE FROM machine_format").await;
    apply(&open(&url, "machine_").await.unwrap(), write("a", 2)).await;
    assert_eq!(database.texts("SELECT state FROM machine_overview").await, ["Open"]);
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, value: &dyn Debug| self.0.lock().unwrap().push_str(&format!("{value:?}\n")));
    }
}

/// sqlx logs every statement at `DEBUG` as it does a slow one at `WARN`.
async fn no_logged_statement_holds_a_context(database: Database) {
    let (store, log) = (database.store().await, Log::default());
    // With one subscriber alone, tracing would ask whichever thread first meets a call site whether it is wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let mut secret = write("a", 1);
    (secret.context, secret.body, secret.page) = (Some(b"zzzz".into()), b"zzzz".into(), b"zzzz".into());
    apply(&store, secret).with_subscriber(tracing_subscriber::registry().with(log.clone())).await;
    assert_eq!(record(&store, "a").await.unwrap().unwrap().context, b"zzzz");
    let log = log.0.lock().unwrap();
    assert!(log.contains("INSERT INTO machine_instances") && !log.contains("7a7a7a") && !log.contains("zzz"), "{log}");
}
