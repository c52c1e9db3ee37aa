//! The life of one service's process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use contracts::{EXCHANGE, Fault, ServiceName, subscriptions};
use sagabus::{Broker, Bus, Config, Source, Topology};
use sqlx::migrate::Migrator;
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::http::{MAX_BODY_BYTES, Problem, Upstream};
use crate::settings::Relay;
use crate::telemetry::{self, Telemetry};
use crate::{Settings, database, faults, operations, token};

/// How long requests in progress get at shutdown.
const GRACE: Duration = Duration::from_secs(3);

/// Everything that a service is built on. Clones share it.
#[derive(Clone)]
pub struct Chassis {
    pub service: ServiceName,
    pub settings: Arc<Settings>,
    pub bus: Bus,
    pub operator_token: Arc<str>,
    /// The faults in force. Always empty outside lab mode.
    pub faults: watch::Receiver<Vec<Fault>>,
    /// Cancelled on SIGTERM or Ctrl-C.
    pub stopping: CancellationToken,
    telemetry: Arc<Telemetry>,
}

impl Chassis {
    pub async fn start(service: ServiceName, migrator: Migrator) -> anyhow::Result<Self> {
        let settings = Arc::new(Settings::from_env()?);
        let telemetry = Arc::new(Telemetry::start(service)?);
        let operator_token: Arc<str> = token::operator_token(&settings)?.into();
        let database_url = settings.database_url.as_deref().context("set SAGASHOP_DATABASE_URL")?;
        let config = bus_config(service, &settings)?;
        let bus = Bus::start(database::open(service, database_url, &migrator).await?, config);

        let (announce, faults) = watch::channel(Vec::new());
        if settings.lab {
            let web = Upstream::new(ServiceName::Web, &settings, &operator_token)?;
            tokio::spawn(faults::follow(web, service, bus.clone(), announce));
        }
        let stopping = CancellationToken::new();
        Ok(Self { service, settings, bus, operator_token, faults, stopping, telemetry })
    }

    pub fn upstream(&self, service: ServiceName) -> anyhow::Result<Upstream> {
        Upstream::new(service, &self.settings, &self.operator_token)
    }

    /// Serves routes that only web may call, beside those that every service has.
    pub async fn serve_internal(self, routes: Router) -> anyhow::Result<()> {
        let routes = self.internal(routes).layer(from_fn(telemetry::continue_trace));
        let readiness = operations::readiness(self.clone());
        self.serve(routes.merge(readiness)).await
    }

    /// Adds the journal, status and failed-message routes, and puts all behind the operator token.
    pub fn internal(&self, routes: Router) -> Router {
        let guard = from_fn_with_state(self.operator_token.clone(), require_token);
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

    /// Serves the routes of a process that is not one of the shop's own.
    pub async fn serve_outsider(self, routes: Router) -> anyhow::Result<()> {
        let readiness = operations::readiness(self.clone());
        self.serve(routes.layer(from_fn(telemetry::continue_trace)).merge(readiness)).await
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

/// The whole shop's exchanges, queues and bindings.
pub fn topology() -> Topology {
    let empty = Topology::new(EXCHANGE).packed();
    subscriptions()
        .fold(empty, |topology, row| topology.subscribe(row.service.to_string(), row.routing_key()))
}

fn bus_config(service: ServiceName, settings: &Settings) -> anyhow::Result<Config> {
    let mut config = Config::new(service.to_string());
    config.max_batch = settings.max_batch;
    config.workers = settings.workers;
    config.handlers = settings.workers;
    config.source = match settings.relay {
        Relay::Handover => Source::Handover,
        Relay::Cdc => Source::Cdc,
    };
    config.retention = settings.retention;
    config.patience = Duration::from_secs(4);
    if service != ServiceName::Provider {
        let mut broker =
            Broker::new(settings.amqp_url.first().context("set SAGASHOP_AMQP_URL")?, topology());
        broker.urls = settings.amqp_url.clone();
        let ca_certificate =
            settings.amqp_ca_file.as_ref().map(std::fs::read_to_string).transpose();
        broker.ca_certificate = ca_certificate.context("cannot read SAGASHOP_AMQP_CA_FILE")?;
        config.broker = Some(broker);
    }
    Ok(config)
}

async fn require_token(State(secret): State<Arc<str>>, request: Request, next: Next) -> Response {
    match token::has_bearer(request.headers(), &secret) {
        true => next.run(request).await,
        false => Problem::unauthorized().into_response(),
    }
}
