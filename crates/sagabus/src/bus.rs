use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::broker::relay::{self, Outgoing};
use crate::error::describe;
use crate::handler::Plain;
use crate::health::{DATABASE, PUBLISHER};
use crate::metrics::Metrics;
use crate::stage::Stage;
use crate::store::journal;
use crate::{Broker, Config, Failure, Handler, Health, Requests, Service, work};

/// How often the tables are searched for rows that have come due.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// How long housekeeping waits for Postgres.
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

/// One service's connection to its database and the broker. Clones share everything.
///
/// It runs until [`shutdown`](Self::shutdown), even if it is dropped.
#[derive(Clone)]
pub struct Bus(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub config: Config,
    pub pool: PgPool,
    pub health: Health,
    pub metrics: Metrics,
    pub outgoing: mpsc::Sender<Outgoing>,
    pub sweep_now: Notify,
    pub paused: watch::Sender<bool>,
    // Stopped in this order, so that what is committed can still be sent.
    pub work: Stage,
    pub sweep: Stage,
    pub transport: Stage,
}

impl Bus {
    /// Starts the relay and the housekeeping. It returns at once and connects in the background,
    /// for as long as it takes; [`health`](Self::health) tells how that is going.
    ///
    /// The tables must exist: see [`migrate`](crate::migrate). Call it inside a Tokio runtime.
    pub fn start(pool: PgPool, config: Config) -> Self {
        let (outgoing, rows) = mpsc::channel(relay::BUFFER);
        let bus = Self(Arc::new(Shared {
            config,
            pool,
            health: Health::default(),
            metrics: Metrics::new(),
            outgoing,
            sweep_now: Notify::new(),
            paused: watch::Sender::new(false),
            work: Stage::default(),
            sweep: Stage::default(),
            transport: Stage::default(),
        }));
        relay::start(&bus, rows);
        bus.0.work.spawn(bus.clone().keep_house());
        bus
    }

    /// Starts giving messages, promises and requests to a load, decide, save service.
    /// A bus runs one service or one handler.
    pub fn serve<S: Service>(&self, service: S) -> Requests<S> {
        work::start(self, service, self.0.config.workers, self.0.config.max_batch)
    }

    /// Starts giving messages to a plain handler. A bus runs one service or one handler.
    pub fn consume(&self, handler: impl Handler) {
        work::start(self, Plain { handler, bus: self.clone() }, self.0.config.handlers, 1);
    }

    /// Stops or resumes taking messages from the queue. Requests, promises and the relay go on.
    pub fn pause(&self, paused: bool) {
        self.0.paused.send_if_modified(|current| std::mem::replace(current, paused) != paused);
    }

    /// Finishes the inputs already taken, sends what they published, and stops, within 7 seconds.
    /// What is left then stays in a table or the queue.
    pub async fn shutdown(&self) {
        self.0.work.finish(Duration::from_secs(3)).await;
        self.0.sweep.finish(Duration::from_secs(1)).await;
        self.0.transport.finish(Duration::from_secs(3)).await;
    }

    /// What is down, for a readiness probe.
    pub fn health(&self) -> &Health {
        &self.0.health
    }

    /// Whether the relay can reach the broker. While it cannot, what is published waits in the outbox.
    pub fn is_sending(&self) -> bool {
        !self.health().is_down(PUBLISHER)
    }

    /// The pool that the bus was started with.
    pub fn pool(&self) -> &PgPool {
        &self.0.pool
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.config.name
    }

    /// The broker, if this service has a queue on it.
    pub(crate) fn broker_with_queue(&self) -> Option<&Broker> {
        self.0.config.broker.as_ref().filter(|broker| broker.topology.has_queue(self.name()))
    }

    /// Runs a background query, which doubles as the probe of Postgres.
    pub(crate) async fn query<T, E: Into<Failure>>(
        &self,
        query: impl Future<Output = Result<T, E>>,
    ) -> Option<T> {
        let cause = match timeout(QUERY_TIMEOUT, query).await {
            Ok(Ok(value)) => {
                self.health().up(DATABASE);
                return Some(value);
            }
            Ok(Err(error)) => describe(&error.into()),
            Err(_) => format!("no answer within {QUERY_TIMEOUT:?}"),
        };
        self.health().down(DATABASE, cause);
        None
    }

    /// Runs a query until it succeeds.
    pub(crate) async fn insist<T, F: Future<Output = sqlx::Result<T>>>(
        &self,
        query: impl Fn() -> F,
    ) -> T {
        loop {
            match self.query(query()).await {
                Some(value) => return value,
                None => sleep(POLL).await,
            }
        }
    }

    async fn keep_house(self) {
        loop {
            self.query(self.backlog()).await;
            let more_to_expire =
                self.query(journal::expire(self.pool(), self.0.config.retention)).await;
            sleep(Duration::from_millis(if more_to_expire == Some(true) { 20 } else { 2000 }))
                .await;
        }
    }
}
