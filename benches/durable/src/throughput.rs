//! Orders a second on each store, beside its peers.

use std::sync::Arc;

use anyhow::Result;
use machine_runtime::MemoryStore;

use crate::database::{Database, Kind};
use crate::load::{Contender, race};
use crate::order::Shop;
use crate::peers::python::Script;
use crate::{peers, report};

const CROWD: usize = 32;

/// Races the shop against its peers, and gives its rate as a multiple of each one's.
async fn compare<const N: usize>(title: &str, shop: Shop, contenders: [Contender; N]) -> Result<[f64; N]> {
    report::heading(title);
    let samples = race(&contenders).await?;
    contenders.iter().zip(&samples).for_each(|(contender, sample)| report::sample(contender.name, sample));
    let costs = shop.close().await;
    report::figure("commits a batch", costs.commits_a_batch);
    report::at_most("commits an order", costs.commits_an_order, 6.0);
    Ok(std::array::from_fn(|index| samples[0].rate / samples[index].rate))
}

pub async fn memory() -> Result<()> {
    for callers in [1, CROWD] {
        let shop = Shop::open(Arc::new(MemoryStore::new())).await?;
        let contenders = [shop.contender(callers)];
        compare(&format!("MemoryStore, {callers} in flight"), shop, contenders).await?;
    }
    Ok(())
}

pub async fn sqlite() -> Result<()> {
    let file = || Database::create(Kind::Sqlite);
    let files = [file().await?, file().await?, file().await?];
    let one_by_one = peers::sqlite::by_hand(&files[1].url, "by hand, a transaction a step", 1)?;

    let shop = Shop::connect(&files[0].url).await?;
    let contenders = [shop.contender(1), one_by_one.clone()];
    let [_, of_plain] = compare("SQLite, 1 in flight", shop, contenders).await?;
    report::figure("times a transaction a step", of_plain);

    let shop = Shop::connect(&files[0].url).await?;
    let batched = peers::sqlite::by_hand(&files[2].url, "by hand, 32 steps a transaction (the limit)", CROWD)?;
    let contenders = [shop.contender(CROWD), one_by_one, batched];
    let [_, of_plain, of_limit] = compare("SQLite, 32 in flight", shop, contenders).await?;
    report::at_least("times a transaction a step", of_plain, 8.0);
    report::at_least("times the limit", of_limit, 0.5);
    Ok(())
}

pub async fn postgres() -> Result<()> {
    let database = Database::create(Kind::Postgres).await?;
    let url = &database.url;
    peers::postgres::create_tables(url).await?;
    let dbos = peers::dbos::Dbos::launch(url).await?;

    let shop = Shop::connect(url).await?;
    let contenders = [shop.contender(1), peers::postgres::by_hand(url, 1).await?, dbos.contender(1)];
    let [_, of_plain, of_dbos] = compare("PostgreSQL, 1 in flight", shop, contenders).await?;
    report::at_least("times hand-written SQL", of_plain, 0.8);
    report::figure("times DBOS", of_dbos);

    let shop = Shop::connect(url).await?;
    let (plain, batched) = (peers::postgres::by_hand(url, CROWD).await?, peers::postgres::batched(url, CROWD).await?);
    let contenders = [shop.contender(CROWD), plain, dbos.contender(CROWD), batched];
    let [_, of_plain, of_dbos, of_limit] = compare("PostgreSQL, 32 in flight", shop, contenders).await?;
    report::at_least("times hand-written SQL", of_plain, 2.0);
    report::at_least("times DBOS", of_dbos, 7.0);
    report::figure("times the limit", of_limit);
    dbos.shutdown().await;
    database.remove().await
}

pub async fn mysql() -> Result<()> {
    let database = Database::create(Kind::Mysql).await?;
    let shop = Shop::connect(&database.url).await?;
    let contenders = [shop.contender(CROWD), peers::mysql::by_hand(&database.url, CROWD).await?];
    let [_, of_plain] = compare("MySQL, 32 in flight", shop, contenders).await?;
    report::at_least("times hand-written SQL", of_plain, 1.0);
    database.remove().await
}

pub async fn mongodb() -> Result<()> {
    let database = Database::create(Kind::Mongodb).await?;
    let shop = Shop::connect(&database.url).await?;
    let [transactions, embedded] = peers::mongodb::by_hand(&database.url, CROWD).await?;
    let contenders = [shop.contender(CROWD), transactions, embedded];
    let [_, of_plain, of_embedded] = compare("MongoDB, 32 in flight", shop, contenders).await?;
    report::at_least("times a transaction a step", of_plain, 1.0);
    report::figure("times a journal inside the order", of_embedded);
    database.remove().await
}

pub async fn dbos_python() -> Result<()> {
    beside_script(Kind::Postgres, "DBOS for Python", "dbos_orders.py").await
}

pub async fn temporal() -> Result<()> {
    beside_script(Kind::Sqlite, "Temporal's development server", "temporal_orders.py").await
}

async fn beside_script(kind: Kind, name: &'static str, script: &str) -> Result<()> {
    let (ours, theirs) = (Database::create(kind).await?, Database::create(kind).await?);
    let script = Script::start(name, script, &theirs.url)?;
    for callers in [1, CROWD] {
        let shop = Shop::connect(&ours.url).await?;
        let contenders = [shop.contender(callers), script.contender(callers)];
        let [_, of_peer] = compare(&format!("{kind}, {callers} in flight"), shop, contenders).await?;
        report::figure(&format!("times {name}"), of_peer);
    }
    script.stop().await?;
    theirs.remove().await?;
    ours.remove().await
}
