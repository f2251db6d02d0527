//! Hand-written code on MongoDB, with the store's write concern: a majority, and the journal synced.

use anyhow::{Context, Result, ensure};
use mongodb::bson::{DateTime, Document, doc};
use mongodb::options::{Acknowledgment, ClientOptions, WriteConcern};
use mongodb::{Client, Collection};

use crate::load::{Contender, new_id};
use crate::order::{Basket, STEPS};

/// With a journal collection, and with the journal inside the order, which needs no transaction but ends at 16 MiB.
pub async fn by_hand(url: &str, callers: usize) -> Result<[Contender; 2]> {
    let mut options = ClientOptions::parse(url).await?;
    options.write_concern = Some(WriteConcern::builder().w(Acknowledgment::Majority).journal(true).build());
    options.max_pool_size = Some(callers.try_into()?);
    let database = Client::with_options(options)?.default_database().context("the URL names no database")?;
    for name in ["orders", "journal"] {
        database.create_collection(name).await?;
    }
    let (orders, journal) = (database.collection("orders"), database.collection("journal"));
    let whole_orders = orders.clone();
    Ok([
        Contender::new("by hand, a transaction a step", callers, move |_| transact(orders.clone(), journal.clone())),
        Contender::new("by hand, the journal inside the order", callers, move |_| embed(whole_orders.clone())),
    ])
}

async fn create(orders: &Collection<Document>) -> Result<String> {
    let id = new_id();
    orders.insert_one(doc! { "_id": &id, "revision": 0, "state": "New", "context": Basket::json()? }).await?;
    Ok(id)
}

fn advance(revision: i32, state: &str) -> Document {
    doc! { "$set": { "revision": revision + 1, "state": state, "updated_at": DateTime::now() } }
}

async fn transact(orders: Collection<Document>, journal: Collection<Document>) -> Result<()> {
    let (id, mut session) = (create(&orders).await?, orders.client().start_session().await?);
    for (revision, (event, state)) in (0..).zip(STEPS) {
        session.start_transaction().await?;
        let update = orders.update_one(doc! { "_id": &id, "revision": revision }, advance(revision, state));
        ensure!(update.session(&mut session).await?.modified_count == 1, "a step was stale");
        let key = doc! { "order": &id, "revision": revision + 1 };
        let entry = doc! { "_id": key, "event": event, "state": state, "at": DateTime::now() };
        journal.insert_one(entry).session(&mut session).await?;
        session.commit_transaction().await?;
    }
    Ok(())
}

async fn embed(orders: Collection<Document>) -> Result<()> {
    let id = create(&orders).await?;
    for (revision, (event, state)) in (0..).zip(STEPS) {
        let mut update = advance(revision, state);
        update.insert("$push", doc! { "journal": { "event": event, "state": state, "at": DateTime::now() } });
        let done = orders.update_one(doc! { "_id": &id, "revision": revision }, update).await?;
        ensure!(done.modified_count == 1, "a step was stale");
    }
    Ok(())
}
