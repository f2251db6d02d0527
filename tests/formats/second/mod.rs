//! Records of format 2 and the rows beside them: indexes, early mail, answers, a feed, limits, regions and children.

mod flow;
mod newer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow::SaleEvent::{Answer, Cancel, Check, Close, Hold, Intend, Notify, Quote, Resume, Split};
use flow::{Basket, Declined, Parcel, ParcelEvent, ParcelState, Sale, SaleState, Shop};
use machine_runtime::{Change, Engine, Filter};

use crate::databases::Database;
use crate::dump;
use crate::flow::until;
use crate::writer::{WAIT, keeps_fixtures};

const FORMAT: u32 = 2;
const CENTURY: Duration = Duration::from_secs(36_500 * 86_400);

pub async fn the_second_fixture_is_read_and_finished(database: Database) {
    dump::restore(&database, FORMAT).await;
    read_and_finish(&database).await;
}

pub async fn what_this_release_writes_in_format_2_is_read_and_finished(database: Database) {
    write(&database).await;
    if keeps_fixtures(FORMAT) {
        std::fs::write(dump::path(&database, FORMAT), dump::take(&database).await).unwrap();
    }
    read_and_finish(&database).await;
}

fn of(customer: u64) -> Basket {
    Basket { customer, ..Basket::default() }
}

async fn write(database: &Database) {
    let (store, shop) = (database.store().await, Shop { hangs: true, ..Shop::default() });
    let builder = Sale::engine(store.clone(), shop.clone()).lease(Duration::from_secs(2)).client_only();
    let sales = builder.feed_elsewhere("audit").early_mail_lifetime(CENTURY).start().await.unwrap();
    let parcels = Parcel::engine(store, ()).start().await.unwrap();

    sales.create("indexed", of(7)).fire(Intend("pi_1".into())).await.unwrap();
    sales.ask("indexed", Quote(true)).key("good").await.unwrap();
    sales.ask("indexed", Quote(false)).key("bad").await.unwrap_err();
    sales.create("awaited", of(7)).await.unwrap();
    sales.send_by("intent", "pi_2", Close).key("webhook").await.unwrap();
    sales.create("purged", of(7)).fire(Close).await.unwrap();
    sales.purge("purged").await.unwrap();
    sales.create("held", of(1)).fire(Check).await.unwrap();
    for event in [Answer, Hold] {
        sales.fire("held", event).await.unwrap();
    }
    sales.create("parent", of(1)).fire(Split).await.unwrap();
    parcels.fire("ended", ParcelEvent::Ship).wait(WAIT).await.unwrap();

    let cut_short = async {
        tokio::join!(sales.create("mid-regions", of(1)).fire(Check), sales.create("mid-limit", of(1)).fire(Notify))
    };
    let meanwhile = async {
        until("both hang", async || shop.calls().iter().filter(|(id, ..)| id.starts_with("mid-")).count() == 2).await;
        sales.fire("mid-regions", Answer).await.unwrap();
        assert!(sales.create("queued", of(1)).fire(Notify).await.unwrap().backing_off);
    };
    tokio::select! {
        ended = cut_short => panic!("{ended:?}"),
        () = meanwhile => {}
    }
    sales.adopt("witness", SaleState::Done, Basket { calls: shop.calls(), ..of(0) }).await.unwrap();
    sales.crash();
    parcels.crash();
}

async fn ids(sales: &Engine<Sale>, filter: Filter) -> Vec<String> {
    sales.list(&filter, None, 100).await.unwrap().into_iter().map(|sale| sale.id).collect()
}

async fn read_and_finish(database: &Database) {
    let (store, shop, changes) = (database.store().await, Shop::default(), Arc::<Mutex<Vec<_>>>::default());
    let seen = changes.clone();
    let feed = move |change: Change<SaleState, Basket>| {
        seen.lock().unwrap().push((change.id, change.state, change.purged));
        async { Ok(()) }
    };
    let sales = Sale::engine(store.clone(), shop.clone()).feed("audit", feed).start().await.unwrap();
    let parcels = Parcel::engine(store, ()).start().await.unwrap();
    let fire = async |id, event| sales.fire(id, event).wait(WAIT).await.unwrap();

    assert_eq!(ids(&sales, Filter::default().index("customer", 7)).await, ["awaited", "indexed"]);
    assert_eq!(ids(&sales, Filter::default().state(SaleState::Answered)).await, ["mid-regions"]);
    assert!(sales.fire("awaited", Intend("pi_1".into())).await.is_err(), "a unique value was free");
    assert!(sales.send_by("intent", "pi_2", Close).key("webhook").await.unwrap().duplicate);
    let again = sales.ask("indexed", Quote(true)).key("good").await.unwrap();
    assert_eq!((again.outcome.duplicate, again.reply.as_deref()), (true, Some("7 €")));
    assert_eq!(sales.ask("indexed", Quote(false)).key("bad").await.unwrap_err().typed(), Some(Declined(43)));

    fire("awaited", Intend("pi_2".into())).await;
    sales.send_by("intent", "pi_1", Close).await.unwrap();
    fire("held", Resume).await;
    assert_eq!(sales.get("held").await.unwrap().active, [SaleState::Charged, SaleState::Answered]);
    for (id, event) in [("held", Answer), ("mid-regions", Answer), ("parent", Cancel)] {
        fire(id, event).await;
    }
    for id in ids(&sales, Filter::default()).await {
        sales.wait_for(&id, SaleState::Done, WAIT).await.unwrap();
    }
    assert_eq!(sales.get("parent").await.unwrap().ctx.heard, ["ended", "live"]);
    assert_eq!(parcels.get("live").await.unwrap().state, ParcelState::Stopped);
    assert!(sales.get("mid-regions").await.unwrap().ctx.is_charged);

    let (before, mut calls) = (sales.get("witness").await.unwrap().ctx.calls, shop.calls());
    calls.sort();
    let calls: Vec<_> = calls.iter().map(|call| (&*call.0, &*call.1, before.contains(call))).collect();
    assert_eq!(calls, [("mid-limit", "notify", true), ("mid-regions", "charge", true), ("queued", "notify", false)]);
    let of_purged = || {
        let changes = changes.lock().unwrap();
        changes.iter().filter(|(id, ..)| id == "purged").map(|&(_, state, purged)| (state, purged)).collect::<Vec<_>>()
    };
    until("the feed tells of the purge", async || of_purged().contains(&(SaleState::Done, true))).await;
    assert_eq!(of_purged(), [(SaleState::Done, false), (SaleState::Done, true)]);
    tokio::join!(sales.shutdown(), parcels.shutdown());
}
