//! Orders over HTTP. Any number of these processes may share a store.

mod books;
mod order;
mod problem;
mod routes;
mod updates;

use std::net::SocketAddr;
use std::time::Duration;

use axum::{Router, routing::get};
use clap::Parser;
use machine_runtime::Engine;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use books::Books;
use order::{Order, Shop};
use updates::Updates;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// In seconds. Without buckets the exporter makes summaries, which cannot be added up across processes.
const BUCKETS: &[f64] =
    &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];
/// How long open requests may hold up a shutdown.
const GRACE: Duration = Duration::from_secs(15);

/// Serves orders over HTTP, and their metrics at /metrics.
#[derive(Parser)]
struct Options {
    /// A SQLite file or, with `--features servers`, the URL of a database
    #[arg(long, env = "ORDERS_STORE", hide_env_values = true, default_value = "orders.db")]
    store: String,

    /// The URL of a Redis to keep locks in; needs `--features redis`
    #[arg(long, env = "ORDERS_REDIS", hide_env_values = true)]
    redis: Option<String>,

    /// The address to listen on. The service has no authentication.
    #[arg(long, env = "ORDERS_LISTEN", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
}

fn install_metrics() -> Fallible<PrometheusHandle> {
    let metrics = PrometheusBuilder::new().set_buckets(BUCKETS)?.install_recorder()?;
    let handle = metrics.clone();
    // Samples pile up in memory until they are scraped or folded in.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            handle.run_upkeep();
        }
    });
    Ok(metrics)
}

async fn start_engine(options: &Options, updates: Updates) -> Fallible<Engine<Order>> {
    let books = Books::open(&options.store).await?;
    let builder = Order::engine(books.store(), Shop { books }).feed("updates", move |change| {
        updates.publish(change);
        async { Ok(()) }
    });
    let builder = match &options.redis {
        None => builder,
        #[cfg(feature = "redis")]
        Some(url) => builder.lock(machine_redis::RedisLock::connect(url).await?),
        #[cfg(not(feature = "redis"))]
        Some(_) => return Err("this program was built without Redis: build it with `--features redis`".into()),
    };
    Ok(builder.start().await?)
}

/// Listens from now on for Ctrl-C, and on Unix for SIGTERM.
fn stop_signal() -> Fallible<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

async fn serve(listener: TcpListener, app: Router) -> Fallible {
    let signal = stop_signal()?;
    println!("listening on http://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, app).with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
    let server = tokio::spawn(server.into_future());
    signal.await;
    drop(stop);
    match tokio::time::timeout(GRACE, server).await {
        Ok(served) => served??,
        Err(_) => tracing::warn!("stopping with requests still open"),
    }
    Ok(())
}

async fn run(options: Options) -> Fallible {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let address = options.listen;
    let listener = TcpListener::bind(address).await.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    // The recorder comes first, since an engine registers its metrics as it starts.
    let metrics = install_metrics()?;
    let updates = Updates::new();
    let orders = start_engine(&options, updates.clone()).await?;
    let app = routes::router(orders.clone(), updates).route("/metrics", get(async move || metrics.render()));
    serve(listener, app).await?;
    orders.shutdown().await;
    Ok(())
}

#[tokio::main]
async fn main() {
    if let Err(error) = run(Options::parse()).await {
        eprintln!("order-service: {error}");
        std::process::exit(1);
    }
}
