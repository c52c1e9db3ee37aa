//! A database and a virtual host for one test, each behind a proxy that can fail.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use devstack::{Postgres, Proxy, RabbitMq};
use sagabus::{Broker, Bus, Config, Context, Source, Topology};
use sqlx::PgPool;
use uuid::Uuid;

use super::recorder::{Note, Recorder, Running};
use crate::harness::{SharedServers, servers, unique, until};

pub const EXCHANGE: &str = "notes";
pub const QUEUE: &str = "recorder";
pub const EVENTS_IN_OUTBOX: &str = "sagabus.outbox, regexp_matches(body, 'specversion', 'g')";

pub struct Rig {
    pub servers: Arc<SharedServers>,
    pub name: String,
    /// For the buses that are started from now on.
    pub config: Config,
    pub postgres: Proxy,
    pub rabbitmq: Proxy,
    // These three go round the proxies.
    pub db: PgPool,
    pub database_url: String,
    pub amqp_url: String,
}

/// The recorder hears every note that has no label.
pub fn topology() -> Topology {
    Topology::new(EXCHANGE).subscribe(QUEUE, "*")
}

pub fn new_saga() -> Context {
    Context::new(Uuid::new_v4())
}

/// Publishes in a transaction of its own.
pub async fn publish(
    bus: &Bus,
    context: &Context,
    notes: impl IntoIterator<Item = Note>,
) -> Result<()> {
    let mut tx = bus.pool().begin().await?;
    for note in notes {
        bus.publish(&mut tx, &note, context).await?;
    }
    Ok(tx.commit().await?)
}

pub async fn until_ready(bus: &Bus) -> Result<()> {
    let ready = until(|| async { Ok(bus.health().problems().is_empty()) }).await;
    ready.with_context(|| format!("not ready: {:?}", bus.health().problems()))
}

/// Waits until the part is down for a cause that holds this text.
pub async fn until_down(bus: &Bus, part: &str, text: &str) -> Result<()> {
    let is_down = || {
        bus.health()
            .problems()
            .get(part)
            .is_some_and(|cause| cause != "starting" && cause.contains(text))
    };
    let down = until(|| async { Ok(is_down()) }).await;
    down.with_context(|| format!("{part} should be down: {:?}", bus.health().problems()))
}

impl Rig {
    pub async fn new() -> Result<Self> {
        let servers = servers().await?;
        Self::on(&servers.postgres, &servers.rabbitmq).await
    }

    pub async fn with_source(source: Source) -> Result<Self> {
        let mut rig = Self::new().await?;
        rig.config.source = source;
        Ok(rig)
    }

    pub async fn on(postgres: &Postgres, rabbitmq: &RabbitMq) -> Result<Self> {
        let name = unique();
        let (database_url, amqp_url) =
            tokio::try_join!(postgres.database(&name), rabbitmq.virtual_host(&name))?;
        let (postgres, rabbitmq) =
            tokio::try_join!(Proxy::start(postgres.port), Proxy::start(rabbitmq.port))?;
        let config =
            Config::new(QUEUE).with_broker(Broker::new(rabbitmq.reroute(&amqp_url), topology()));
        let db = PgPool::connect(&database_url).await?;
        sagabus::migrate(&db).await?;
        let rig = Self {
            servers: servers().await?,
            name,
            config,
            postgres,
            rabbitmq,
            db,
            database_url,
            amqp_url,
        };
        // It has no key, so that whatever is handled twice shows.
        rig.execute("CREATE TABLE recorded (number integer NOT NULL)").await?;
        Ok(rig)
    }

    pub fn broker(&mut self) -> &mut Broker {
        self.config.broker.as_mut().expect("a rig starts with a broker")
    }

    /// A bus that handles nothing yet, and may not be ready.
    pub fn bus(&self) -> Result<Bus> {
        let pool = PgPool::connect_lazy(&self.postgres.reroute(&self.database_url))?;
        Ok(Bus::start(pool, self.config.clone()))
    }

    /// A ready bus that runs a recorder.
    pub async fn start(&self) -> Result<Running> {
        let running = Recorder::serve(self.bus()?);
        until_ready(&running.bus).await?;
        Ok(running)
    }

    pub async fn execute(&self, sql: &'static str) -> Result<()> {
        sqlx::raw_sql(sql).execute(&self.db).await?;
        Ok(())
    }

    /// Counts the rows of `SELECT … FROM <rows>`.
    pub async fn count(&self, rows: &str) -> Result<i64> {
        let query = sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {rows}"));
        Ok(sqlx::query_scalar(query).fetch_one(&self.db).await?)
    }

    pub async fn until_count(&self, rows: &str, expected: i64) -> Result<()> {
        let reached = until(|| async { Ok(self.count(rows).await? == expected) }).await;
        reached.with_context(|| format!("there should be {expected} of {rows}"))
    }

    pub async fn recorded(&self) -> Result<Vec<i32>> {
        Ok(sqlx::query_scalar("SELECT number FROM recorded ORDER BY 1").fetch_all(&self.db).await?)
    }

    /// Waits for as many numbers as these, and asserts that they are these.
    pub async fn assert_records(&self, numbers: impl IntoIterator<Item = i32>) -> Result<()> {
        let expected: Vec<_> = numbers.into_iter().collect();
        let waited = until(|| async { Ok(self.recorded().await?.len() >= expected.len()) }).await;
        assert_eq!(self.recorded().await?, expected);
        waited
    }
}
