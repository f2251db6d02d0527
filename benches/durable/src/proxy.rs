//! A relay on loopback that stands for the distance to a server. It uses threads, since tokio's timers are too coarse.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// It lasts as long as the process.
pub struct Proxy {
    /// The server's URL, by way of the proxy.
    pub url: String,
    round_trips: Arc<AtomicU64>,
}

impl Proxy {
    /// Each request reaches the server `delay` milliseconds late.
    pub fn to(url: &str, delay: u64) -> Result<Self> {
        let server = url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:"));
        let server = server.context("only a server on loopback can be put behind the proxy")?.to_owned();
        let (listener, round_trips) = (TcpListener::bind("127.0.0.1:0")?, Arc::<AtomicU64>::default());
        // MongoDB's driver would ask the replica set for its own address, and go round the proxy.
        let url = url
            .replace(&server, &listener.local_addr()?.to_string())
            .replace("replicaSet=machine", "directConnection=true");
        let counter = round_trips.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // The client hears of a failure when its connection closes.
                drop(relay(client, &server, Duration::from_millis(delay), counter.clone()));
            }
        });
        Ok(Self { url, round_trips })
    }

    /// How often a server has begun to answer a request.
    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(SeqCst)
    }
}

fn relay(client: TcpStream, server: &str, delay: Duration, round_trips: Arc<AtomicU64>) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut to_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    let (is_asked, (in_flight, arrivals)) = (Arc::<AtomicBool>::default(), mpsc::channel());
    let asks = is_asked.clone();
    thread::spawn(move || {
        read_all(client, |bytes| in_flight.send((Instant::now() + delay, bytes.to_vec())).map_err(io::Error::other))
    });
    thread::spawn(move || {
        for (arrival, bytes) in arrivals {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            asks.store(true, SeqCst);
            to_server.write_all(&bytes)?;
        }
        to_server.shutdown(Shutdown::Both)
    });
    thread::spawn(move || {
        let ended = read_all(server, |bytes| {
            round_trips.fetch_add(is_asked.swap(false, SeqCst).into(), SeqCst);
            to_client.write_all(bytes)
        });
        to_client.shutdown(Shutdown::Both).and(ended)
    });
    Ok(())
}

fn read_all(mut from: TcpStream, mut pass: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut bytes = vec![0; 1 << 16];
    loop {
        match from.read(&mut bytes)? {
            0 => return Ok(()),
            length => pass(&bytes[..length])?,
        }
    }
}
