//! The routes, and the socket.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;

use super::graphs::{self, Subject};
use super::guard::{self, Guard};
use super::{backlog, causes, census, files, instance, operation, simulation, times};

const USUAL_PORT: u16 = 7411;

/// A console that has its port, and has yet to answer.
pub(super) struct Server {
    listener: TcpListener,
    guard: Guard,
    subject: Subject,
}

impl Server {
    /// With no port asked for, a second console takes any that is free.
    pub async fn bind(subject: Subject, port: Option<u16>) -> io::Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match bind(port.unwrap_or(USUAL_PORT)).await {
            Err(_) if port.is_none() => bind(0).await,
            bound => bound,
        }?;
        let guard = Guard::new(subject.is_writable()).map_err(io::Error::other)?;
        Ok(Self { listener, guard, subject })
    }

    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/{}/", self.listener.local_addr()?, self.guard.token))
    }

    pub async fn run(self) -> io::Result<()> {
        let page = Redirect::temporary(&format!("/{}/", self.guard.token));
        let routes = Router::new()
            .route("/{token}", get(page))
            .route("/{token}/", get(files::page))
            .route("/{token}/{file}", get(files::file))
            .route("/{token}/api/about", get(graphs::about))
            .route("/{token}/api/graph", get(graphs::graph))
            .route("/{token}/api/picture", get(graphs::picture))
            .route("/{token}/api/simulation", get(simulation::simulation))
            .route("/{token}/api/census", get(census::census))
            .route("/{token}/api/instances", get(census::instances))
            .route("/{token}/api/causes", get(causes::causes))
            .route("/{token}/api/overdue", get(census::overdue))
            .route("/{token}/api/times", get(times::times))
            .route("/{token}/api/instance", get(instance::instance))
            .route("/{token}/api/family", get(instance::family))
            .route("/{token}/api/backlog", get(backlog::backlog))
            .route("/{token}/api/history", get(instance::history))
            .route("/{token}/api/context", get(instance::context))
            .route("/{token}/api/operate", post(operation::operate))
            .layer(middleware::from_fn_with_state(Arc::new(self.guard), guard::admit))
            .with_state(Arc::new(self.subject));
        axum::serve(self.listener, routes).await
    }
}
