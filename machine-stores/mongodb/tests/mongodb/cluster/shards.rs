use std::collections::BTreeSet;
use std::process::Command;

use futures_util::TryStreamExt;
use machine_mongodb::MongodbStore;
use machine_runtime::conformance;
use mongodb::bson::{Document, doc};

use super::replica_set;
use crate::faults::outlive_a_dead_worker;
use crate::process::Process;

/// Two shards behind a router, with the instances of the database `shop` spread over them.
struct Sharded {
    url: String,
    shards: Vec<Process>,
    _router: Process,
    _config: Vec<Process>,
}

impl Sharded {
    async fn start() -> Self {
        let config = replica_set("config", 1, &["--configsvr"]).await;
        let router = Process::start("mongos", &["--configdb", &format!("config/{}", config[0].address)]).await;
        let admin = router.database("admin").await;
        let mut shards = Vec::new();
        for name in ["left", "right"] {
            let shard = replica_set(name, 1, &["--shardsvr"]).await.remove(0);
            admin.run_command(doc! { "addShard": format!("{name}/{}", shard.address) }).await.unwrap();
            shards.push(shard);
        }
        let url = format!("mongodb://{}/shop", router.address);
        MongodbStore::connect(&url).await.unwrap();
        let shard = doc! { "shardCollection": "shop.machine_instances", "key": { "_id.id": "hashed" } };
        admin.run_command(shard).await.unwrap();
        Self { url, shards, _router: router, _config: config }
    }
}

#[tokio::test]
#[ignore = "needs a MongoDB cluster: scripts/mongodb-cluster-tests"]
async fn it_conforms_on_two_shards() {
    let cluster = Sharded::start().await;
    conformance::store(&MongodbStore::connect(&cluster.url).await.unwrap()).await;
    for shard in &cluster.shards {
        let instances = shard.database("shop").await.collection::<Document>("machine_instances");
        assert!(instances.estimated_document_count().await.unwrap() > 100, "a shard took no part");
    }
    outlive_a_dead_worker(&cluster.url).await;
}

#[tokio::test]
#[ignore = "needs a MongoDB cluster and the loan log: scripts/mongodb-cluster-tests"]
async fn the_loan_log_leaves_each_instance_on_one_shard() {
    let setting = |name| std::env::var(name).expect("run this through scripts/mongodb-cluster-tests");
    let mut replay = Command::new(setting("MACHINE_TEST_LOANS"));
    replay.arg(setting("MACHINE_TEST_LOAN_LOG"));
    let cluster = Sharded::start().await;
    let output = replay.arg(&cluster.url).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout).unwrap();
    println!("{report}");
    assert_eq!(report.lines().last(), Some("funded=2246 declined=7635 cancelled=2807 open=399 refused=0"));

    let mut elsewhere = BTreeSet::new();
    for shard in &cluster.shards {
        let instances = shard.database("shop").await.collection::<Document>("machine_instances");
        let documents = instances.find(doc! {}).projection(doc! { "state": 1 }).await.unwrap();
        let documents: Vec<Document> = documents.try_collect().await.unwrap();
        let id = |document: &Document| document.get_document("_id").unwrap().get_str("id").unwrap().to_owned();
        let owners: BTreeSet<_> = documents.iter().map(id).collect();
        let records: BTreeSet<_> = documents.iter().filter(|document| document.contains_key("state")).map(id).collect();
        println!("a shard has {} instances in {} documents", records.len(), documents.len());
        assert!(records.len() > 5000, "the instances are not spread");
        assert!(owners == records, "a page or receipt is away from its record");
        assert!(owners.is_disjoint(&elsewhere), "an instance is on both shards");
        elsewhere.extend(owners);
    }
    assert_eq!(elsewhere.len(), 2246 + 7635 + 2807 + 399);
}
