//! What a service's process sets up before its own work begins.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use contracts::{EXCHANGE, Fault, ServiceName, subscriptions};
use sagabus::{Broker, Bus, CallLimit, Config, Source, Topology};
use sqlx::migrate::Migrator;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::http::Upstream;
use crate::settings::Relay;
use crate::telemetry::Telemetry;
use crate::{Settings, database, faults, token};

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
    pub(crate) telemetry: Arc<Telemetry>,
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
    // High, so that slow cards do not hold up quick ones.
    config.call_limit = CallLimit::concurrency(2048);
    config.secret_fields = vec!["payment_method".to_owned()];
    if service != ServiceName::Provider {
        let mut broker =
            Broker::new(settings.amqp_url.first().context("set SAGASHOP_AMQP_URL")?, topology());
        broker.urls = settings.amqp_url.clone();
        // Orders repeat themselves until they are settled, so lost messages cost less than a dead queue.
        broker.replace_dead_queue = true;
        let ca_certificate =
            settings.amqp_ca_file.as_ref().map(std::fs::read_to_string).transpose();
        broker.ca_certificate = ca_certificate.context("cannot read SAGASHOP_AMQP_CA_FILE")?;
        config.broker = Some(broker);
    }
    Ok(config)
}
