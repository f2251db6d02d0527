//! Servers of a test's own, for shapes other than the shared replica set of one.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mongodb::{Client, Database};
use tempfile::TempDir;

/// A `mongod` or `mongos` on loopback, which is killed when this is dropped.
pub struct Process {
    pub address: String,
    child: Child,
    _home: TempDir,
}

impl Process {
    pub async fn mongod(arguments: &[&str]) -> Self {
        Self::start("mongod", &[arguments, &["--dbpath", ".", "--wiredTigerCacheSizeGB", "0.5"]].concat()).await
    }

    pub async fn start(program: &str, arguments: &[&str]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-servers");
        let found = Command::new(script).args(["--where", "mongodb"]).stderr(Stdio::inherit()).output().unwrap();
        assert!(found.status.success(), "there is no mongod");
        let program = Path::new(String::from_utf8(found.stdout).unwrap().trim()).with_file_name(program);

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let home = TempDir::new().unwrap();
        let mut command = Command::new(program);
        command.args(["--bind_ip", "127.0.0.1", "--port", &address.port().to_string(), "--nounixsocket"]);
        command.args(["--logpath", "log"]).args(arguments);
        let child = command.current_dir(&home).stdout(Stdio::null()).spawn().unwrap();
        let log = home.path().join("log");
        let mut process = Self { address: address.to_string(), child, _home: home };
        loop {
            let log = std::fs::read_to_string(&log).unwrap_or_default();
            if log.contains("Waiting for connections") {
                return process;
            }
            assert!(process.child.try_wait().unwrap().is_none(), "the server ended:\n{log}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// A database of this very process, whatever set it is a member of.
    pub async fn database(&self, name: &str) -> Database {
        let url = format!("mongodb://{}/?directConnection=true", self.address);
        Client::with_uri_str(url).await.unwrap().database(name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("the server could not be killed");
    }
}
