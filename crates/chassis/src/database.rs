//! A service's own database.

use std::time::Duration;

use anyhow::Context;
use contracts::ServiceName;
use opentelemetry::{KeyValue, global};
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

const SESSION: [(&str, &str); 5] = [
    // Nothing may wait for a lock, or hold one while idle, for long.
    ("lock_timeout", "2s"),
    ("idle_in_transaction_session_timeout", "4s"),
    ("statement_timeout", "30s"),
    // Every query here goes by an index. Plan each once, and never for a table that looked empty.
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
];

/// Waits for Postgres for as long as it takes, and brings the tables up to date.
pub async fn open(service: ServiceName, url: &str, migrator: &Migrator) -> anyhow::Result<PgPool> {
    let options: PgConnectOptions =
        url.parse().context("SAGASHOP_DATABASE_URL is not a Postgres URL")?;
    let options = options.application_name(service.into()).disable_statement_logging();

    let mut last_cause = String::new();
    let mut connection = loop {
        let cause = match tokio::time::timeout(Duration::from_secs(3), options.connect()).await {
            Ok(Ok(connection)) => break connection,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        if cause != last_cause {
            tracing::warn!(cause, "waiting for postgres");
        }
        last_cause = cause;
        tokio::time::sleep(Duration::from_millis(250)).await;
    };

    // A bitmap scan never marks dead index entries, so a hot table would slow down until its next
    // vacuum. Web's search index can be read in no other way.
    let bitmap_scans =
        ("enable_bitmapscan", if service == ServiceName::Web { "on" } else { "off" });
    let pool = PgPoolOptions::new()
        .max_connections(8)
        .idle_timeout(Duration::from_secs(10))
        .acquire_timeout(Duration::from_secs(3))
        .connect_lazy_with(options.options(SESSION).options([bitmap_scans]));
    // First, because a service's migration may move its rows into the bus's tables.
    sagabus::migrate(&pool).await.context("cannot migrate the bus's tables")?;
    migrator
        .run_direct(None, &mut connection, false)
        .await
        .context("cannot migrate the database")?;
    connection.close().await?;
    observe(service, pool.clone());
    Ok(pool)
}

fn observe(service: ServiceName, pool: PgPool) {
    let name = KeyValue::new("db.client.connection.pool.name", <&str>::from(service));
    global::meter("sagashop")
        .i64_observable_up_down_counter("db.client.connection.count")
        .with_description("Connections in the pool")
        .with_callback(move |connections| {
            let idle = pool.num_idle() as i64;
            for (state, count) in [("idle", idle), ("used", i64::from(pool.size()) - idle)] {
                connections.observe(
                    count,
                    &[name.clone(), KeyValue::new("db.client.connection.state", state)],
                );
            }
        })
        .build();
}
