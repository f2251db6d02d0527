use machine_runtime::{ActionResult, Step, state_machine};

use super::shop::{PATIENCE, Shop};

state_machine! {
    durable machine Stage { initial: Waiting, terminal: [Over] }
    transitions { Waiting + End => Over }
}

state_machine! {
    durable machine Tour { context: (u64, String), initial: Planning, terminal: [Toured] }
    children { Stage }
    indexes { band: ctx.0, unique code: ctx.1 }
    states {
        Planning { regions {
            Money { initial: Unfunded, terminal: [Funded], states { Unfunded, Funded } }
            Venues { initial: Unbooked, terminal: [Booked], states { Unbooked, Booked } }
        } }
    }
    actions { announce { spawns: Stage } }
    transitions {
        Unfunded + Fund => Funded,
        Unbooked + Book => Booked,
        Planning + done => Touring { action: announce }
        Touring + all_ended(Stage) => Toured,
    }
}

struct Agent;

impl TourActions for Agent {
    async fn announce(&self, step: &mut Step<Tour>) -> ActionResult {
        ["a", "b"].into_iter().try_for_each(|town| step.spawn::<Stage>(format!("{}/{town}", step.id()), ()))
    }
}

pub async fn indexes_regions_children_and_feeds_are_found(mut shop: Shop) {
    shop.stock().await;
    shop.shell.run("indexes", 0);
    shop.shell.run("feeds", 0);
    let tours = Tour::engine(shop.store.clone(), Agent).feed_elsewhere("news").start().await.unwrap();
    let stages = Stage::engine(shop.store.clone(), ()).start().await.unwrap();
    for (id, band) in [("spring", 7), ("summer", 7), ("winter", 8)] {
        tours.create(id, (band, format!("{id}=1"))).fire(TourEvent::Fund).await.unwrap();
    }
    tours.fire("winter", TourEvent::Book).wait(PATIENCE).await.unwrap();
    stages.fire("winter/b", StageEvent::End).wait(PATIENCE).await.unwrap();
    tours.send_by("code", "autumn=1", TourEvent::Book).key("early").await.unwrap();
    tokio::join!(tours.shutdown(), stages.shutdown());

    assert_eq!(shop.ids("--index band=7"), ["spring", "summer"]);
    assert_eq!(shop.ids("--index band=7 --index code=summer=1"), ["summer"]);
    assert_eq!(shop.ids("--state Unbooked"), ["spring", "summer"]);
    assert_eq!(shop.ids("--parent winter"), ["winter/a", "winter/b"]);
    assert_eq!(shop.ids("--parent winter --status running"), ["winter/a"]);
    assert_eq!(shop.ids("--parent spring --state Waiting"), [""; 0]);
    assert_eq!(shop.shell.json("show winter/a")[0]["family"]["parent"]["id"], "winter");
    assert!(shop.shell.stdout("show winter").contains("Stage: 1 in Over, 1 in Waiting"));
    assert!(shop.shell.json("feeds")[0]["changes"].as_u64() >= Some(4));
    for line in ["indexes", "indexes --mail", "list --count --state Funded", "show --index code spring=1"] {
        shop.shell.run(line, 0);
    }
    for line in [
        "list --index bnad=7",
        "list --index band",
        "show --index band 7",
        "show --index code x",
        "send spring Fund",
        "move spring Booked",
    ] {
        shop.shell.run(line, 2);
    }
    shop.shell.run("indexes --refill", 0);
    shop.shell.run("list --index band=7", 2);
    shop.shell.snapshot("relations");
}
