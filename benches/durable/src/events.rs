//! The work that most programs do: a call for each event, with a key and a payload.

use std::sync::Arc;

use anyhow::{Result, ensure};
use machine_mongodb::MongodbStore;
use machine_mysql::MysqlStore;
use machine_postgres::PostgresStore;
use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Builder, Engine, Machine, Step, state_machine};
use machine_sqlite::SqliteStore;
use mongodb::bson::doc;

use crate::database::{Database, Kind};
use crate::load::{Contender, new_id, race, sized};
use crate::order::{Basket, STEPS};
use crate::proxy::Proxy;
use crate::{peers, report};

const CROWD: usize = 32;
const LEDGER: &str = "CREATE TABLE ledger (id varchar(40), cents bigint)";

/// Three machines that differ only in the kind of their action, which adds the payload to the context.
macro_rules! machines {
    ($($machine:ident { $($action:tt)* })*) => {
        $(state_machine! {
            durable machine $machine { context: Basket, initial: New, terminal: [Closed] }

            events { Step(u64) }

            actions { $($action)* }

            transitions {
                New + Step(cents) => Reserved { action: add(cents) }
                Reserved + Step(cents) => Paid { action: add(cents) }
                Paid + Step(cents) => Packed { action: add(cents) }
                Packed + Step(cents) => Shipped { action: add(cents) }
                Shipped + Step(cents) => Closed { action: add(cents) }
            }
        })*
    };
}

machines! {
    Inline { add(cents: u64) => ctx.total += cents }
    Posted { add(cents: u64) { transactional: true } }
    Ordinary { add(cents: u64) }
}

#[derive(Clone)]
enum Typed {
    Sqlite(SqliteStore),
    Postgres(PostgresStore),
    Mysql(MysqlStore),
    Mongodb(MongodbStore),
}

impl Typed {
    async fn connect(kind: Kind, url: &str) -> Result<Self> {
        Ok(match kind {
            Kind::Sqlite => Self::Sqlite(SqliteStore::open(url).await?),
            Kind::Postgres => Self::Postgres(PostgresStore::connect(url).await?),
            Kind::Mysql => Self::Mysql(MysqlStore::connect(url).await?),
            Kind::Mongodb => Self::Mongodb(MongodbStore::connect(url).await?),
        })
    }

    fn store(&self) -> Arc<dyn Store> {
        match self.clone() {
            Self::Sqlite(store) => Arc::new(store),
            Self::Postgres(store) => Arc::new(store),
            Self::Mysql(store) => Arc::new(store),
            Self::Mongodb(store) => Arc::new(store),
        }
    }
}

impl OrdinaryActions for Typed {
    async fn add(&self, step: &mut Step<Ordinary>, cents: u64) -> ActionResult {
        step.ctx.total += cents;
        Ok(())
    }
}

impl PostedActions for Typed {
    async fn add(&self, step: &mut Step<Posted>, cents: u64) -> ActionResult {
        step.ctx.total += cents;
        let (id, cents) = (step.id().to_owned(), cents.cast_signed());
        match self {
            Self::Sqlite(store) => {
                store
                    .transaction(step)
                    .await?
                    .prepare_cached("INSERT INTO ledger VALUES (?, ?)")?
                    .execute((id, cents))?;
            }
            Self::Postgres(store) => {
                let mut tx = store.transaction(step).await?;
                sqlx::query("INSERT INTO ledger VALUES ($1, $2)").bind(id).bind(cents).execute(&mut *tx).await?;
            }
            Self::Mysql(store) => {
                let mut tx = store.transaction(step).await?;
                sqlx::query("INSERT INTO ledger VALUES (?, ?)").bind(id).bind(cents).execute(&mut *tx).await?;
            }
            Self::Mongodb(store) => {
                let (ledger, mut tx) = (store.database().collection("ledger"), store.transaction(step).await?);
                ledger.insert_one(doc! { "id": id, "cents": cents }).session(&mut *tx).await?;
            }
        }
        Ok(())
    }
}

/// A contender that creates an order, and then makes a call for each of its steps.
macro_rules! contender {
    ($name:literal, $callers:expr, $engine:expr, $event:path) => {{
        let engine = $engine.clone();
        Contender::new($name, $callers, move |_| {
            let (engine, id) = (engine.clone(), new_id());
            async move {
                engine.create(&id, Basket::new()).await?;
                for (key, state) in STEPS {
                    let outcome = engine.fire(&id, $event(5)).key(key).await?;
                    ensure!(outcome.state.to_string() == state, "an order stopped in {}", outcome.state);
                }
                Ok(())
            }
        })
    }};
}

struct Shop {
    typed: Typed,
    inline: Engine<Inline>,
    posted: Engine<Posted>,
    ordinary: Engine<Ordinary>,
}

impl Shop {
    async fn connect(kind: Kind, url: &str, polls: bool) -> Result<Self> {
        async fn start<M: Machine>(builder: Builder<M>, polls: bool) -> Result<Engine<M>> {
            Ok(if polls { builder } else { builder.client_only() }.start().await?)
        }
        let typed = Typed::connect(kind, url).await?;
        Ok(Self {
            inline: start(Inline::engine(typed.store(), ()), polls).await?,
            posted: start(Posted::engine(typed.store(), typed.clone()), polls).await?,
            ordinary: start(Ordinary::engine(typed.store(), typed.clone()), polls).await?,
            typed,
        })
    }

    async fn close(self) {
        tokio::join!(self.inline.shutdown(), self.posted.shutdown(), self.ordinary.shutdown());
    }

    /// Gives the inline action's rate as a multiple of that by hand.
    async fn race(&self, title: &str, callers: usize, by_hand: Contender, dbos: Option<Contender>) -> Result<f64> {
        report::heading(&format!("{title}, an event a call, {callers} in flight"));
        let mut contenders = vec![
            by_hand,
            contender!("machine, an inline action", callers, self.inline, InlineEvent::Step),
            contender!("machine, a transactional action that adds a row", callers, self.posted, PostedEvent::Step),
            contender!("machine, an ordinary action", callers, self.ordinary, OrdinaryEvent::Step),
        ];
        contenders.extend(dbos);
        let samples = race(&contenders).await?;
        contenders.iter().zip(&samples).for_each(|(contender, sample)| report::sample(contender.name, sample));
        report::figure("transactional, times by hand", samples[2].rate / samples[0].rate);
        report::figure("ordinary, times by hand", samples[3].rate / samples[0].rate);
        if let Some(dbos) = samples.get(4) {
            report::figure("ordinary, times DBOS", samples[3].rate / dbos.rate);
        }
        Ok(samples[1].rate / samples[0].rate)
    }
}

/// With a `delay`, that many milliseconds are added to each round trip of every contender.
pub async fn compare(kind: Kind, delay: Option<u64>) -> Result<()> {
    for (callers, target) in [(1, 0.7), (CROWD, 1.5)] {
        let (database, other_file) = (Database::create(kind).await?, Database::create(Kind::Sqlite).await?);
        database.create_table("ledger", LEDGER).await?;
        let proxy = delay.map(|delay| Proxy::to(&database.url, delay)).transpose()?;
        let url = proxy.as_ref().map_or(&database.url, |proxy| &proxy.url);
        let mut dbos = None;
        let by_hand = match kind {
            Kind::Sqlite => peers::sqlite::by_hand(&other_file.url, "by hand, a transaction a step", 1)?,
            Kind::Mysql => peers::mysql::by_hand(url, callers).await?,
            Kind::Mongodb => peers::mongodb::by_hand(url, callers).await?[0].clone(),
            Kind::Postgres => {
                dbos = Some(peers::dbos::Dbos::launch(url).await?);
                peers::postgres::create_tables(url).await?;
                peers::postgres::by_hand(url, callers).await?
            }
        };
        let (shop, title) =
            (Shop::connect(kind, url, true).await?, delay.map_or(kind.to_string(), |ms| format!("{kind} +{ms} ms")));
        let ratio =
            shop.race(&title, callers, by_hand, dbos.as_ref().map(|dbos| dbos.a_workflow_an_event(callers))).await?;
        match (kind, delay) {
            (Kind::Postgres, None) => report::at_least("inline, times by hand", ratio, target),
            _ => report::figure("inline, times by hand", ratio),
        }
        shop.close().await;
        if let Some(dbos) = dbos {
            dbos.shutdown().await;
        }
        database.remove().await?;
    }
    Ok(())
}

/// The median call's round trips, on engines that do not poll.
pub async fn round_trips(kind: Kind) -> Result<()> {
    println!("\n{kind}, round trips for an event");
    let database = Database::create(kind).await?;
    database.create_table("ledger", LEDGER).await?;
    let proxy = Proxy::to(&database.url, 0)?;
    let shop = Shop::connect(kind, &proxy.url, false).await?;
    let other = Inline::engine(shop.typed.store(), ()).client_only().start().await?;
    macro_rules! count {
        ($name:literal, $creator:expr, $engine:expr, $event:path) => {
            let mut counts = Vec::new();
            for _ in 0..sized(200).max(15) {
                let id = new_id();
                $creator.create(&id, Basket::new()).await?;
                let before = proxy.round_trips();
                $engine.fire(&id, $event(5)).key("key").await?;
                counts.push(proxy.round_trips() - before);
            }
            counts.sort_unstable();
            report::figure($name, counts[counts.len() / 2] as f64);
        };
    }
    count!("inline, on an instance that this engine wrote last", shop.inline, shop.inline, InlineEvent::Step);
    count!("inline, on any other", other, shop.inline, InlineEvent::Step);
    count!("transactional, with the action's own one", shop.posted, shop.posted, PostedEvent::Step);
    count!("ordinary", shop.ordinary, shop.ordinary, OrdinaryEvent::Step);
    tokio::join!(other.shutdown(), shop.close());
    database.remove().await
}
