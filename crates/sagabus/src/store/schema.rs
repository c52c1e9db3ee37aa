use sqlx::migrate::Migrator;
use sqlx::{PgConnection, PgPool};

use crate::error::Error;

static MIGRATOR: Migrator = sqlx::migrate!();

/// Creates or upgrades the `sagabus` schema. Replicas may call it at the same time.
pub async fn migrate(pool: &PgPool) -> Result<(), Error> {
    let mut migrator = Migrator::with_migrations(MIGRATOR.iter().cloned().collect());
    migrator.create_schema("sagabus");
    migrator.dangerous_set_table_name("sagabus.migrations");
    // A lock that ends with the transaction also works through a transaction pooler.
    migrator.set_locking(false).set_ignore_missing(true);
    let mut tx = pool.begin().await?;
    lift_timeouts(&mut tx).await?;
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('sagabus.migrations'))")
        .execute(&mut *tx)
        .await?;
    migrator.run_direct(None, &mut *tx, false).await?;
    Ok(tx.commit().await?)
}

/// The version and SQL of each migration, in order, for teams that run migrations themselves.
pub fn migrations() -> impl Iterator<Item = (i64, &'static str)> {
    MIGRATOR.iter().map(|migration| (migration.version, migration.sql.as_str()))
}

/// Gives this service the rows that were stored before rows named their service.
pub(crate) async fn adopt(pool: &PgPool, service: &str) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    lift_timeouts(&mut tx).await?;
    sqlx::query("SELECT sagabus.adopt($1)").bind(service).execute(&mut *tx).await?;
    tx.commit().await
}

/// Rewriting a large table takes as long as it takes, and so does waiting for a replica that does it.
async fn lift_timeouts(tx: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::raw_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
        .execute(tx)
        .await
        .map(drop)
}
