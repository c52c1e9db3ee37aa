//! One service's view of its database. Every part of a bus is built on it.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};

use super::schema;
use super::tasks::Task;
use crate::clock::Clock;
use crate::config::Config;
use crate::error::{Failure, describe};
use crate::health::{DATABASE, Health};
use crate::metrics::Metrics;

/// How often the tables are searched for rows that have come due.
pub const POLL: Duration = Duration::from_millis(250);
/// How long background work waits for Postgres.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Database {
    pub config: Config,
    pub pool: PgPool,
    pub name: String,
    pub health: Health,
    pub metrics: Metrics,
    clock: Clock,
    opened: SetOnce<()>,
}

impl Database {
    pub fn new(pool: PgPool, config: Config) -> Self {
        let health = Health::default();
        health.starting(DATABASE);
        let name = pool.connect_options().get_database().unwrap_or("postgres").to_owned();
        Self {
            config,
            pool,
            name,
            health,
            metrics: Metrics::new(),
            clock: Clock::new(),
            opened: SetOnce::new(),
        }
    }

    pub fn service(&self) -> &str {
        &self.config.name
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.clock.now()
    }

    /// Makes the first contact, for as long as it takes. All other background work waits for it.
    pub async fn open(&self) {
        loop {
            if self.report(self.attempt(|db| self.read_clock(db)).await).is_some() {
                let adopted = schema::adopt(&self.pool, self.service()).await;
                if self.report(adopted.map_err(Into::into)).is_some() {
                    break;
                }
            }
            sleep(POLL).await;
        }
        let _ = self.opened.set(());
        self.health.up(DATABASE);
    }

    pub fn is_open(&self) -> bool {
        self.opened.initialized()
    }

    /// Runs a background query, which doubles as the probe of Postgres.
    pub async fn run<T, F>(&self, query: impl FnOnce(Connection) -> F) -> Option<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        self.opened.wait().await;
        self.report(self.attempt(query).await).inspect(|_| self.health.up(DATABASE))
    }

    /// Runs a query until it succeeds.
    pub async fn retry<T, F>(&self, query: impl Fn(Connection) -> F) -> T
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        loop {
            match self.run(&query).await {
                Some(value) => return value,
                None => sleep(POLL).await,
            }
        }
    }

    pub async fn read_clock(&self, mut db: Connection) -> sqlx::Result<()> {
        let asked = Instant::now();
        let reading = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(&mut *db).await?;
        self.clock.adjust(asked, reading);
        Ok(())
    }

    pub fn report_dead_letter(&self, task: &Task) {
        self.metrics.count("parked", 1);
        let (id, correlation_id, trace_id) = (task.id, task.correlation_id, task.trace_id());
        tracing::error!(%id, %correlation_id, trace_id, cause = task.cause, "a message has failed, and waits for an operator");
    }

    async fn attempt<T, F>(&self, query: impl FnOnce(Connection) -> F) -> Result<T, Failure>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let running = async {
            let mut connection = self.pool.acquire().await?;
            // After a failover it may be a session that can only read. Only a new one finds the primary.
            if self.is_open() && self.health.is_down(DATABASE) {
                connection.close_on_drop();
            }
            query(connection).await
        };
        Ok(timeout(QUERY_TIMEOUT, running)
            .await
            .map_err(|_| format!("no answer within {QUERY_TIMEOUT:?}"))??)
    }

    fn report<T>(&self, outcome: Result<T, Failure>) -> Option<T> {
        outcome.inspect_err(|failure| self.health.down(DATABASE, describe(failure))).ok()
    }
}

pub type Connection = PoolConnection<Postgres>;
