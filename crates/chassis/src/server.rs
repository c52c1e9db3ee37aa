//! A service's HTTP port, from listening to shutdown.

use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::serve::Listener;
use contracts::ServiceName;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use sagabus::admin;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use crate::http::{MAX_BODY_BYTES, Problem};
use crate::{Chassis, operations, telemetry, token};

/// How long requests in progress get at shutdown.
const GRACE: Duration = Duration::from_secs(3);
const MAX_HEAD_BYTES: usize = 32 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

impl Chassis {
    /// Serves routes that only web may call, beside those that every service has.
    pub async fn serve_internal(self, routes: Router) -> anyhow::Result<()> {
        let routes = self.internal(routes);
        self.serve_traced(routes).await
    }

    /// Serves routes that check credentials of their own, as part of their callers' traces.
    pub async fn serve_traced(self, routes: Router) -> anyhow::Result<()> {
        let readiness = operations::readiness(self.clone());
        self.serve(routes.layer(from_fn(telemetry::continue_trace)).merge(readiness)).await
    }

    /// Adds the status route and the bus's own, and puts all but its empty page behind the operator token.
    pub fn internal(&self, routes: Router) -> Router {
        let guard = from_fn_with_state(self.operator_token.clone(), token::require);
        let bus = admin::api(self.bus.clone()).route_layer(guard.clone()).merge(admin::page());
        routes.merge(operations::routes(self.clone())).route_layer(guard).nest("/sagabus", bus)
    }

    /// Serves until told to stop; then finishes what was accepted, and flushes the telemetry.
    pub async fn serve(self, routes: Router) -> anyhow::Result<()> {
        let telemetry = self.telemetry.clone();
        let routes = routes
            .route("/healthz", get(async || "alive\n"))
            .route("/metrics", get(async move || telemetry.metrics_text()))
            .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
            })
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));

        let address = self.settings.listen;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket
            .bind(address)
            .with_context(|| format!("cannot listen on {address}; set SAGASHOP_LISTEN"))?;
        // A long backlog, so that a crowd which connects at once is not made to retry.
        let listener = socket.listen(4096)?;
        tracing::info!(%address, "listening");

        let connections = GracefulShutdown::new();
        tokio::select! {
            () = self.accept(listener, routes, &connections) => {}
            signal = terminated() => signal?,
        }
        self.stopping.cancel();
        let _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
        self.bus.shutdown().await;
        tokio::task::spawn_blocking(move || self.telemetry.flush()).await?;
        tracing::info!("stopped");
        Ok(())
    }

    /// Takes HTTP/1.1, and HTTP/2 without TLS, which carries all of one service's requests to another.
    async fn accept(
        &self,
        mut listener: TcpListener,
        routes: Router,
        connections: &GracefulShutdown,
    ) {
        let streams = if self.service == ServiceName::Web { 128 } else { 8192 };
        let mut server = Builder::new(TokioExecutor::new());
        server
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        server
            .http2()
            .max_concurrent_streams(streams)
            .max_pending_accept_reset_streams(streams as usize);
        // Finishes the routes once, and not again for each request.
        let service = TowerToHyperService::new(routes.with_state(()));
        loop {
            let (connection, _) = Listener::accept(&mut listener).await;
            let _ = connection.set_nodelay(true);
            let serving = server.serve_connection(TokioIo::new(connection), service.clone());
            tokio::spawn(connections.watch(serving.into_owned()));
        }
    }
}

/// Resolves on SIGTERM or Ctrl-C.
pub async fn terminated() -> std::io::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
