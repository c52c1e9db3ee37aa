//! A service's HTTP port, from listening to shutdown.

use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};

use crate::http::{MAX_BODY_BYTES, Problem};
use crate::{Chassis, operations, telemetry, token};

/// How long requests in progress get at shutdown.
const GRACE: Duration = Duration::from_secs(3);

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

    /// Adds the journal, status and failed-message routes, and puts all behind the operator token.
    pub fn internal(&self, routes: Router) -> Router {
        let guard = from_fn_with_state(self.operator_token.clone(), token::require);
        routes.merge(operations::routes(self.clone())).route_layer(guard)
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
        let listener = socket.listen(4096)?.tap_io(|connection| drop(connection.set_nodelay(true)));
        tracing::info!(%address, "listening");

        // Without `into_make_service`, axum builds every route again for each connection.
        let server = axum::serve(listener, routes.into_make_service())
            .with_graceful_shutdown(self.stopping.clone().cancelled_owned());
        let server = tokio::spawn(server.into_future());
        terminated().await?;
        self.stopping.cancel();
        let _ = tokio::time::timeout(GRACE, server).await;
        self.bus.shutdown().await;
        tokio::task::spawn_blocking(move || self.telemetry.flush()).await?;
        tracing::info!("stopped");
        Ok(())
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
