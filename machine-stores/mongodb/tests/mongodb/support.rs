use machine_mongodb::MongodbStore;
use machine_runtime::store::{InstanceKey, Read, Stamp, Store, Write};
use mongodb::bson::Document;
use mongodb::{Client, Collection, Database};
use tokio::sync::{Mutex, MutexGuard};

/// An empty database on the shared server. One test has it at a time, since some make the server fail.
pub struct Scratch {
    pub url: String,
    pub database: Database,
    _turn: MutexGuard<'static, ()>,
}

impl Scratch {
    pub async fn new() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let url = std::env::var("MACHINE_TEST_MONGODB_URL").expect("run this under scripts/with-servers");
        let url = url.replace("/machine?", &format!("/scratch_{}?", fastrand::u64(..)));
        let _turn = TURN.lock().await;
        let database = Client::with_uri_str(&url).await.unwrap().default_database().unwrap();
        Self { url, database, _turn }
    }

    pub async fn store(&self) -> MongodbStore {
        MongodbStore::connect(&self.url).await.unwrap()
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }

    pub async fn admin(&self, command: Document) -> Document {
        self.database.client().database("admin").run_command(command).await.unwrap()
    }
}

pub fn write(id: &str, revision: u64) -> Write {
    let mut write = Write::default();
    write.instance = InstanceKey::new("Order", id);
    write.stamp = Stamp::new(1, revision);
    write.listing.version = 1;
    write.listing.state = "Open".into();
    write.context = Some(b"{}".into());
    write
}

pub async fn revision(store: &MongodbStore, id: &str) -> Option<u64> {
    let loaded = store.load(&[Read::new(write(id, 1).instance, None)]).await.unwrap().remove(0);
    loaded.record.map(|record| record.stamp.revision)
}
