//! The store on more than one server. `scripts/mongodb-cluster-tests` runs these.

use std::time::Duration;

use machine_mongodb::MongodbStore;
use machine_runtime::conformance;
use mongodb::bson::{Document, doc};

use crate::faults::outlive_a_dead_worker;
use crate::process::Process;

/// Starts a replica set and waits for its primary. Returns its members.
async fn replica_set(name: &str, size: usize, role: &[&str]) -> Vec<Process> {
    let mut members = Vec::new();
    for _ in 0..size {
        members.push(Process::mongod(&[&["--replSet", name], role].concat()).await);
    }
    let hosts: Vec<Document> =
        (0..).zip(&members).map(|(n, member)| doc! { "_id": n, "host": &member.address }).collect();
    let config = doc! { "_id": name, "members": hosts, "configsvr": role.contains(&"--configsvr") };
    members[0].database("admin").await.run_command(doc! { "replSetInitiate": config }).await.unwrap();
    primary(&members).await;
    members
}

async fn primary(members: &[Process]) -> usize {
    for _ in 0..600 {
        for (place, member) in members.iter().enumerate() {
            let hello = member.database("admin").await.run_command(doc! { "hello": 1 }).await.unwrap();
            if hello.get_bool("isWritablePrimary").unwrap() {
                return place;
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("no primary was elected");
}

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
