//! A store of orders at each stage of life, and a shell whose environment names it.

use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::Store;
use machine_runtime::{ActionError, ActionResult, Engine, Status, Step};
use tokio::sync::Notify;

use crate::shell::Shell;
use crate::tables::order::{Basket, Order, OrderActions, OrderEvent, OrderState};

pub const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Kind {
    Sqlite,
    Postgres,
    Mysql,
    Mongodb,
}

pub struct Shop {
    pub shell: Shell,
    pub store: Arc<dyn Store>,
    pub url: String,
}

pub enum Printer {
    Works,
    Jams,
    /// Says that it has begun, and never ends.
    Hangs(Arc<Notify>),
}

impl OrderActions for Printer {
    async fn charge(&self, step: &mut Step<Order>, cents: u32) -> ActionResult {
        step.ctx.cents += u128::from(cents);
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Order>, cents: u32) -> ActionResult {
        step.ctx.cents -= u128::from(cents);
        Ok(())
    }

    async fn print_label(&self, step: &mut Step<Order>) -> ActionResult {
        step.ctx.note = "printed".into();
        match self {
            Self::Works => Ok(()),
            Self::Hangs(begun) => {
                begun.notify_one();
                std::future::pending().await
            }
            Self::Jams => Err(ActionError::from("paper jam\n\u{1b}[31min tray 2")),
        }
    }
}

pub fn ship() -> OrderEvent {
    OrderEvent::Ship { carrier: "post".into() }
}

impl Shop {
    /// An empty store. Those on a server share a database, and differ in their prefix.
    pub async fn open(kind: Kind) -> Self {
        let (mut shell, prefix) = (Shell::new(), format!("command_{:x}_", fastrand::u64(..)));
        let server =
            |name| std::env::var(format!("MACHINE_TEST_{name}_URL")).expect("run this under scripts/with-servers");
        let url = match kind {
            Kind::Sqlite => "shop.db".into(),
            Kind::Postgres => server("POSTGRES"),
            Kind::Mysql => server("MYSQL"),
            Kind::Mongodb => server("MONGODB"),
        };
        let store: Arc<dyn Store> = match kind {
            Kind::Sqlite => Arc::new(machine_sqlite::SqliteStore::open(shell.path(&url)).await.unwrap()),
            Kind::Postgres => Arc::new(machine_postgres::PostgresStore::connect_prefixed(&url, &prefix).await.unwrap()),
            Kind::Mysql => Arc::new(machine_mysql::MysqlStore::connect_prefixed(&url, &prefix).await.unwrap()),
            Kind::Mongodb => Arc::new(machine_mongodb::MongodbStore::connect_prefixed(&url, &prefix).await.unwrap()),
        };
        shell.variables.push(("MACHINE_DB", url.clone()));
        shell.variables.extend((!matches!(kind, Kind::Sqlite)).then_some(("MACHINE_PREFIX", prefix)));
        Self { shell, store, url }
    }

    pub async fn engine(&self, printer: Printer) -> Engine<Order> {
        let orders = Order::engine(self.store.clone(), printer).poll_interval(Duration::from_millis(50));
        orders.store_timeout(PATIENCE).start().await.unwrap()
    }

    /// Leaves `cart`, `paid`, `cancelled`, and `jam-1` to `jam-3`, which are parked. No engine runs afterwards.
    pub async fn stock(&self) {
        let orders = self.engine(Printer::Jams).await;
        orders.create("cart", Basket::default()).await.unwrap();
        for id in ["paid", "cancelled", "jam-1", "jam-2", "jam-3"] {
            orders.create(id, Basket::default()).await.unwrap();
            orders.fire(id, OrderEvent::Pay(250)).actor("checkout").await.unwrap();
        }
        assert_eq!(orders.fire("cancelled", OrderEvent::Cancel).await.unwrap().state, OrderState::Cancelled);
        for id in ["jam-1", "jam-2", "jam-3"] {
            _ = orders.fire(id, ship()).await;
            assert_eq!(orders.get(id).await.unwrap().status, Status::Failed);
        }
        orders.shutdown().await;
    }

    /// The ids that `machine list` gives with these options.
    pub fn ids(&self, options: &str) -> Vec<String> {
        self.shell.json(&format!("list {options}")).iter().map(|each| each["id"].as_str().unwrap().into()).collect()
    }
}
