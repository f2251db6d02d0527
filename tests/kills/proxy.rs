//! A relay on loopback that stands for the network between a client and its server, and fails as a network does.

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;

/// What becomes of the connections that are open. New ones work.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// Both ends hear of it.
    Closed,
    /// Half open: the server keeps the session, with any transaction and its locks.
    ServerNotTold,
    /// Half open: the client waits for answers that never come.
    ClientNotTold,
    /// The server does all that it is asked, and the client never hears of it.
    AnswersLost,
}

/// Dropping it closes every connection.
pub struct Proxy {
    /// The server's URL, by way of the proxy.
    pub url: String,
    network: Arc<Network>,
    _listener: JoinSet<()>,
}

struct Network {
    server: watch::Sender<String>,
    is_partitioned: watch::Sender<bool>,
    cuts: broadcast::Sender<Cut>,
    commits_to_spoil: AtomicUsize,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let network = Arc::new(Network {
            server: watch::Sender::new(address(url).to_owned()),
            is_partitioned: watch::Sender::new(false),
            cuts: broadcast::Sender::new(16),
            commits_to_spoil: AtomicUsize::new(0),
        });
        let url = url.replace(address(url), &listener.local_addr().unwrap().to_string());
        // MongoDB's driver would ask the replica set for its own address, and go round the proxy.
        let url = url.replace("replicaSet=machine", "directConnection=true");
        Self { url, network: network.clone(), _listener: JoinSet::from_iter([accept(listener, network)]) }
    }

    /// Those that no cut has touched.
    pub fn connections(&self) -> usize {
        self.network.cuts.receiver_count()
    }

    pub fn cut(&self, cut: Cut) {
        self.network.cuts.send(cut).expect("no connection is open");
    }

    /// Holds up all bytes and all new connections. As with TCP, they arrive late, even if their sender has given up.
    pub fn partition(&self) {
        self.network.is_partitioned.send_replace(true);
    }

    pub fn heal(&self) {
        self.network.is_partitioned.send_replace(false);
    }

    /// Cuts the client off from its next commits. The server gets each at once, or late, or never.
    pub fn spoil_commits(&self, count: usize) {
        self.network.commits_to_spoil.store(count, SeqCst);
    }

    pub fn is_spoiling(&self) -> bool {
        self.network.commits_to_spoil.load(SeqCst) > 0
    }

    /// Sends new connections to another server.
    pub fn redirect(&self, url: &str) {
        self.network.server.send_replace(address(url).to_owned());
    }
}

fn address(url: &str) -> &str {
    url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:")).expect("the server is on loopback")
}

async fn accept(listener: TcpListener, network: Arc<Network>) {
    let mut relays = JoinSet::new();
    loop {
        tokio::select! {
            client = listener.accept() => drop(relays.spawn(network.clone().relay(client.unwrap().0))),
            // An error only means that an end has gone.
            Some(ended) = relays.join_next() => drop(ended.unwrap()),
        }
    }
}

/// A statement of PostgreSQL or MySQL has five bytes before its text.
fn is_commit(request: &[u8]) -> bool {
    request.get(5..).is_some_and(|text| text.starts_with(b"COMMIT"))
        || request.get(26..).is_some_and(|field| field.starts_with(b"commitTransaction"))
}

async fn deliver_unanswered(commit: Option<Vec<u8>>, mut server: TcpStream) -> io::Result<()> {
    let Some(commit) = commit.filter(|_| fastrand::u8(..3) > 0) else { return Ok(()) };
    if fastrand::bool() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    server.write_all(&commit).await?;
    server.read_u8().await.map(drop)
}

impl Network {
    async fn relay(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let mut cuts = self.cuts.subscribe();
        self.healed().await;
        let address = self.server.borrow().clone();
        let mut server = TcpStream::connect(address).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = server.split();
        let cut = tokio::select! {
            ended = self.pass(&mut from_client, &mut to_server) => {
                drop(client);
                return deliver_unanswered(ended?, server).await;
            }
            ended = self.pass(&mut from_server, &mut to_client) => return ended.map(drop),
            cut = cuts.recv() => cut.unwrap(),
        };
        drop(cuts);
        match cut {
            Cut::Closed => {}
            Cut::ServerNotTold => {
                drop(client);
                copy(&mut server, &mut sink()).await?;
            }
            Cut::ClientNotTold => {
                drop(server);
                copy(&mut client, &mut sink()).await?;
            }
            Cut::AnswersLost => {
                let lose_answers = async {
                    drop(copy(&mut from_server, &mut sink()).await);
                    pending().await
                };
                tokio::select! {
                    ended = self.pass(&mut from_client, &mut to_server) => drop(ended?),
                    () = lose_answers => {}
                }
            }
        }
        Ok(())
    }

    /// Ends when the sender does, or with a commit that it has held back.
    async fn pass(&self, from: &mut ReadHalf<'_>, to: &mut WriteHalf<'_>) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = vec![0; 1 << 16];
        loop {
            let length = from.read(&mut bytes).await;
            self.healed().await;
            match length? {
                0 => return Ok(None),
                length if is_commit(&bytes[..length]) && self.spoils_one() => {
                    return Ok(Some(bytes[..length].to_vec()));
                }
                length => to.write_all(&bytes[..length]).await?,
            }
        }
    }

    fn spoils_one(&self) -> bool {
        self.commits_to_spoil.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok()
    }

    async fn healed(&self) {
        self.is_partitioned.subscribe().wait_for(|is_partitioned| !is_partitioned).await.unwrap();
    }
}
