//! The store on more than one server. `scripts/mongodb-cluster-tests` runs these.

mod failover;
mod shards;

use std::time::Duration;

use mongodb::bson::{Document, doc};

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
